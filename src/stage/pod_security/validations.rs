//! Each field of a PodSecurityPolicy as CEL, in the language that Kubernetes 1.30 compiles.
//!
//! Where the policy would fill in a protective default, the expression demands the explicit value.

use crate::policy::pod::profile::{APPARMOR_PREFIX, LOCALHOST, RUNTIME_DEFAULT, UNCONFINED};
use crate::policy::pod::psp::{
    ANY, Ids, LAST_PSP_MINOR, Names, Profiles, Psp, Ranges, Rule, SeLinuxOptions, Spec, listed,
};
use crate::policy::pod::standards::safe_sysctls;

/// What the expressions read.
pub(super) const VARIABLES: [(&str, &str); 4] = [
    (
        "containers",
        "object.spec.containers +\nobject.spec.?initContainers.orValue([]) +\nobject.spec.?ephemeralContainers.orValue([])",
    ),
    ("pod", "object.spec.?securityContext.orValue({})"),
    ("volumes", "object.spec.?volumes.orValue([])"),
    ("sysctls", "object.spec.?securityContext.?sysctls.orValue([]).map(s, s.name.replace('/', '.'))"),
];

/// One field's restriction.
pub(super) struct Validation {
    /// The template's field.
    pub field: &'static str,
    pub expression: String,
    /// What a pod must do, in words.
    pub demand: String,
}

impl Validation {
    /// One line, as the API server wants it.
    pub fn message(&self) -> String {
        format!("{}: {}", self.field, self.demand.replace(char::is_control, " ").trim_end())
    }
}

/// A CEL string literal.
pub(super) fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '\\' | '\'' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    });
    format!("'{}'", escaped.collect::<String>())
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", names.into_iter().map(quoted).collect::<Vec<_>>().join(", "))
}

/// Holds if one of `terms` does.
fn any(terms: impl IntoIterator<Item = String>) -> String {
    terms.into_iter().reduce(|all, term| format!("{all} || {term}")).unwrap_or_else(|| "false".into())
}

/// For each range, a test that `number` is in it.
fn in_ranges(number: &str, ranges: &Ranges) -> impl Iterator<Item = String> {
    ranges.0.iter().map(move |range| match range.min == range.max {
        true => format!("{number} == {}", range.min),
        false => format!("{number} >= {} && {number} <= {}", range.min, range.max),
    })
}

fn every_container(test: &str) -> String {
    format!("variables.containers.all(c,\n  {test})")
}

/// A container's security field, or else the pod's, as an optional.
fn effective(field: &str) -> String {
    format!("c.?securityContext.?{field}.or(variables.pod.?{field})")
}

/// Holds if `test` does for every volume `v` of this source.
fn every_volume(source: &str, test: &str) -> String {
    format!("variables.volumes.all(v, !has(v.{source}) ||\n  {test})")
}

#[derive(Default)]
struct Validations(Vec<Validation>);

/// The restrictions of `psp`. There are none if it admits every pod.
pub(super) fn validations(psp: &Psp) -> Vec<Validation> {
    let (spec, mut all) = (&psp.spec, Validations::default());
    if let Some(field) = psp.incomplete_rule() {
        all.add(field, "false".into(), "the template's rule is incomplete, so it admits no pod");
        return all.0;
    }
    all.privileges(spec);
    all.host_access(spec);
    all.capabilities(spec);
    spec.id_rules().into_iter().for_each(|(field, ids)| all.ids(field, ids));
    spec.required_selinux().into_iter().for_each(|options| all.selinux(options));
    all.seccomp(&psp.seccomp);
    all.apparmor(&psp.apparmor);
    all.volumes(spec);
    all.host_paths(spec);
    all.sysctls(spec);
    all.runtime_class(spec);
    all.0
}

impl Validations {
    fn add(&mut self, field: &'static str, expression: String, demand: impl Into<String>) {
        self.0.push(Validation { field, expression, demand: demand.into() });
    }

    fn privileges(&mut self, spec: &Spec) {
        if !spec.privileged {
            let test = every_container("c.?securityContext.?privileged.orValue(false) == false");
            self.add("privileged", test, "no container may set securityContext.privileged");
        }
        if !spec.allows_escalation() {
            let test = every_container("c.?securityContext.?allowPrivilegeEscalation.orValue(true) == false");
            self.add(
                "allowPrivilegeEscalation",
                test,
                "each container must set securityContext.allowPrivilegeEscalation to false",
            );
        } else if spec.default_escalation() == Some(false) {
            let test = every_container("c.?securityContext.?allowPrivilegeEscalation.hasValue()");
            self.add(
                "defaultAllowPrivilegeEscalation",
                test,
                "each container must set securityContext.allowPrivilegeEscalation",
            );
        }
        if spec.read_only_root_filesystem {
            let test = every_container("c.?securityContext.?readOnlyRootFilesystem.orValue(false) == true");
            self.add(
                "readOnlyRootFilesystem",
                test,
                "each container must set securityContext.readOnlyRootFilesystem to true",
            );
        }
        if !spec.allows_every_proc_mount() {
            let test = every_container(&format!(
                "c.?securityContext.?procMount.orValue('Default') in {}",
                list(spec.proc_mounts())
            ));
            self.add(
                "allowedProcMountTypes",
                test,
                format!("securityContext.procMount must be {}", listed(spec.proc_mounts())),
            );
        }
    }

    fn host_access(&mut self, spec: &Spec) {
        for (field, _) in spec.host_namespaces().into_iter().filter(|(_, allowed)| !allowed) {
            self.add(
                field,
                format!("object.spec.?{field}.orValue(false) == false"),
                format!("spec.{field} must not be true"),
            );
        }
        if !spec.allows_every_host_port() {
            let ranges = &spec.host_ports;
            let allowed = any(["port == 0".into()].into_iter().chain(in_ranges("port", ranges)));
            let test =
                every_container(&format!("c.?ports.orValue([]).map(p, p.?hostPort.orValue(0)).all(port, {allowed})"));
            self.add(
                "hostPorts",
                test,
                format!("a container takes a hostPort that is not allowed (allowed: {ranges})"),
            );
        }
    }

    fn capabilities(&mut self, spec: &Spec) {
        if let Some(allowed) = spec.addable_capabilities() {
            let added = "c.?securityContext.?capabilities.?add.orValue([])";
            let test = match allowed.clone().next() {
                Some(_) => format!("{added}.all(name, name in {})", list(allowed.clone())),
                None => format!("size({added}) == 0"),
            };
            let demand = format!(
                "securityContext.capabilities.add holds one that is not allowed (allowed: {})",
                listed(allowed)
            );
            self.add("allowedCapabilities", every_container(&test), demand);
        }
        let dropped = &spec.required_drop_capabilities;
        if !dropped.is_empty() {
            let test = format!(
                "{}.all(name, name in c.?securityContext.?capabilities.?drop.orValue([]))",
                list(dropped.iter())
            );
            let demand = format!("each container must list {dropped} in securityContext.capabilities.drop");
            self.add("requiredDropCapabilities", every_container(&test), demand);
        }
    }

    /// The API takes no negative id, so -1 stands for an unset one.
    fn ids(&mut self, field: &'static str, ids: &Ids) {
        if ids.rule == Rule::MustRunAsNonRoot {
            let (user, non_root) = (effective("runAsUser"), effective("runAsNonRoot"));
            let test = format!("{user}.orValue(-1) != 0 &&\n  {non_root}.orValue(\n    {user}.hasValue()) == true");
            let demand =
                "each container needs securityContext.runAsNonRoot true or a runAsUser, and neither may allow root";
            self.add(field, every_container(&test), demand);
        } else if ids.is_ranged() {
            let values = match field {
                "fsGroup" => "[variables.pod.?fsGroup.orValue(-1)]".into(),
                "supplementalGroups" => "(size(variables.pod.?supplementalGroups.orValue([])) > 0 ? variables.pod.supplementalGroups : [-1])".into(),
                _ => format!("variables.containers\n  .map(c, {}.orValue(-1))", effective(field)),
            };
            let (unset, verb) =
                if ids.rule == Rule::MayRunAs { ("id == -1 || ", "unset or") } else { ("", "set, and") };
            let test = format!("{values}\n  .all(id, {unset}{})", any(in_ranges("id", &ids.ranges)));
            self.add(field, test, format!("securityContext.{field} must be {verb} within {}", ids.ranges));
        }
    }

    fn selinux(&mut self, options: &SeLinuxOptions) {
        let test = |(key, wanted): (&str, &str)| {
            let found = format!("o.?{key}.orValue('')");
            match wanted.split_once(':').filter(|(_, categories)| key == "level" && categories.contains(',')) {
                Some((sensitivity, categories)) => {
                    let (start, wanted) = (quoted(&format!("{sensitivity}:")), list(categories.split(',')));
                    format!(
                        "{found}.startsWith({start}) &&\n  sets.equivalent(o.level.split(':', 2)[1].split(','), {wanted})"
                    )
                }
                None => format!("{found} == {}", quoted(wanted)),
            }
        };
        let own = "variables.containers\n  .filter(c, c.?securityContext.?seLinuxOptions.hasValue())\n  .map(c, c.securityContext.seLinuxOptions)";
        let matches = options.entries().map(test).join(" &&\n  ");
        let expression = format!(
            "has(variables.pod.seLinuxOptions) &&\n([variables.pod.seLinuxOptions] + {own}\n).all(o,\n  {matches})"
        );
        let wanted = listed(options.entries().map(|(key, value)| format!("{key} {value:?}")));
        self.add(
            "seLinux",
            expression,
            format!("the pod must set securityContext.seLinuxOptions, and all must have {wanted}"),
        );
    }

    /// Annotations have no effect from 1.27 on, so only the fields count.
    fn seccomp(&mut self, rule: &Profiles) {
        let mut tests = Vec::from_iter(rule.is_required().then(|| "has(variables.pod.seccompProfile)".to_owned()));
        if let Some(allowed) = &rule.allowed {
            let is_allowed =
                |profile| any([format!("!{profile}.hasValue()")].into_iter().chain(is_among(profile, allowed)));
            let profiles =
                "([variables.pod.?seccompProfile] + variables.containers.map(c, c.?securityContext.?seccompProfile))";
            tests.push(format!("{profiles}\n  .all(p, {})", is_allowed("p")));
        }
        if !tests.is_empty() {
            let demand = match &rule.allowed {
                None => "the pod must set securityContext.seccompProfile".into(),
                Some(allowed) if allowed.has("") => "securityContext.seccompProfile must not be set".into(),
                Some(allowed) => {
                    format!("the pod must set securityContext.seccompProfile, and each must be one of {allowed}")
                }
            };
            self.add("seccomp", tests.join(" &&\n"), demand);
        }
    }

    /// A container's field comes first, then its annotation, then the pod's field, as for the kubelet.
    fn apparmor(&mut self, rule: &Profiles) {
        if !rule.is_required() {
            return;
        }
        let annotation = format!("object.metadata.?annotations[?('{APPARMOR_PREFIX}' + c.name)].orValue('')");
        let Some(allowed) = &rule.allowed else {
            let test = format!("{}.hasValue() ||\n  {annotation} != ''", effective("appArmorProfile"));
            return self.add(
                "appArmor",
                every_container(&test),
                "each container needs a securityContext.appArmorProfile",
            );
        };
        let test = format!(
            "!c.?securityContext.?appArmorProfile.hasValue() &&\n  {annotation} != '' ?\n    {annotation} in {} :\n    [{}].all(p,\n      {})",
            list(allowed.iter()),
            effective("appArmorProfile"),
            any(is_among("p", allowed)),
        );
        self.add(
            "appArmor",
            every_container(&test),
            format!("each container needs a securityContext.appArmorProfile among {allowed}"),
        );
    }

    fn volumes(&mut self, spec: &Spec) {
        if let Some(sources) = spec.volume_sources() {
            let mut test = format!("v.all(key, key in {})", list(["name"].into_iter().chain(sources)));
            if spec.allows_token() && !spec.allows_volume("projected") {
                test.push_str(IS_TOKEN);
            }
            let token = if spec.allows_token() { "" } else { ", as that of the account's token has" };
            let demand = format!("a volume has a type that is not allowed{token} (allowed: {})", spec.volumes);
            self.add("volumes", format!("variables.volumes.all(v,\n  {test})"), demand);
        }
        for (source, field, drivers) in spec.driver_limits() {
            let test = every_volume(source, &format!("v.{source}.driver in {}", list(drivers.iter().copied())));
            self.add(field, test, format!("{source}.driver must be one of {}", listed(drivers)));
        }
    }

    fn host_paths(&mut self, spec: &Spec) {
        let allowed = &spec.allowed_host_paths;
        if allowed.is_empty() || !spec.allows_volume("hostPath") {
            return;
        }
        let is_under = |read_only: bool| {
            let folders: Vec<_> =
                allowed.iter().filter(|entry| entry.read_only == read_only).map(|entry| entry.folder()).collect();
            let test = format!(
                "{}.exists(folder, (v.hostPath.path + '/').startsWith(folder))",
                list(folders.iter().map(|it| &**it))
            );
            folders.first().map(|_| test)
        };
        let mounts = "variables.containers.all(c, c.?volumeMounts.orValue([]).all(m,\n    m.name != v.name || m.?readOnly.orValue(false) == true))";
        let tests: Vec<_> =
            is_under(false).into_iter().chain(is_under(true).map(|test| format!("{test} &&\n  {mounts}"))).collect();
        let entries = allowed
            .iter()
            .map(|entry| format!("{}{}", entry.folder(), if entry.read_only { " (read-only)" } else { "" }));
        let demand = format!("hostPath.path must lie under {}", listed(entries));
        self.add("allowedHostPaths", every_volume("hostPath", &tests.join(" ||\n  ")), demand);
    }

    fn sysctls(&mut self, spec: &Spec) {
        let matches = |pattern: &str| match pattern.strip_suffix('*') {
            Some(prefix) => format!("name.startsWith({})", quoted(prefix)),
            None => format!("name == {}", quoted(pattern)),
        };
        let (forbidden, allowed) = (&spec.forbidden_sysctls, &spec.allowed_unsafe_sysctls);
        if !forbidden.is_empty() {
            let test = format!("!variables.sysctls.exists(name, {})", any(forbidden.iter().map(matches)));
            self.add("forbiddenSysctls", test, format!("securityContext.sysctls must not set {forbidden}"));
        }
        if !allowed.has(ANY) {
            let safe = format!("name in {}", list(safe_sysctls(LAST_PSP_MINOR)));
            let test = format!(
                "variables.sysctls.all(name,\n  {})",
                any([safe].into_iter().chain(allowed.iter().map(matches)))
            );
            self.add(
                "allowedUnsafeSysctls",
                test,
                format!("securityContext.sysctls sets an unsafe one that is not allowed (allowed: {allowed})"),
            );
        }
    }

    fn runtime_class(&mut self, spec: &Spec) {
        let among = spec
            .runtime_classes()
            .map(|names| (format!("object.spec.runtimeClassName in {}", list(names.iter())), names));
        let is_set = "has(object.spec.runtimeClassName)";
        let (test, demand) = match (spec.default_runtime_class(), among) {
            (None, None) => return,
            (Some(_), None) => (is_set.into(), "set".into()),
            (Some(_), Some((test, names))) => (format!("{is_set} && {test}"), format!("one of {names}")),
            (None, Some((test, names))) => (format!("!{is_set} || {test}"), format!("unset or allowed ({names})")),
        };
        self.add("runtimeClass", test, format!("spec.runtimeClassName must be {demand}"));
    }
}

/// Allowing `secret` also allows a projection of only what ServiceAccount admission injects.
const IS_TOKEN: &str = " ||
  has(v.projected) && v.projected.?sources.orValue([]).all(s,
    has(s.serviceAccountToken) && s.serviceAccountToken.path == 'token' && s.serviceAccountToken.?audience.orValue('') == '' ||
    s.?configMap.?name.orValue('') == 'kube-root-ca.crt' ||
    has(s.downwardAPI) && s.downwardAPI.?items.orValue([]).all(item,
      item.path == 'namespace' && item.?fieldRef.?fieldPath.orValue('') == 'metadata.namespace'))";

/// For each of the `allowed` names, a test that the optional profile field `profile` is that one.
fn is_among<'a>(profile: &'a str, allowed: &'a Names) -> impl Iterator<Item = String> {
    let names: indexmap::IndexSet<_> = allowed.iter().collect();
    names.into_iter().filter_map(move |name| {
        let (key, wanted) = match name {
            RUNTIME_DEFAULT => ("type", "RuntimeDefault"),
            UNCONFINED => ("type", "Unconfined"),
            _ => ("localhostProfile", name.strip_prefix(LOCALHOST).filter(|file| !file.is_empty())?),
        };
        Some(format!("{profile}.?{key}.orValue('') == {}", quoted(wanted)))
    })
}
