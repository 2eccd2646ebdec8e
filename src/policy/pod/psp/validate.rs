//! What a PodSecurityPolicy holds against a pod as it stands.
//!
//! A missing default is a violation too. It cannot occur under PSP admission, which fills defaults in first, and it
//! is what a translated policy refuses.

use std::borrow::Cow;
use std::fmt::Display;

use super::spec::{Ids, Rule, SeLinuxOptions, Spec, listed};
use super::{LAST_PSP_MINOR, Profiles, Psp, Server};
use crate::policy::pod::profile::{self, APPARMOR_FIELD, DOCKER_DEFAULT, RUNTIME_DEFAULT, SECCOMP_FIELD};
use crate::policy::pod::standards::safe_sysctls;
use crate::policy::pod::view::{Pod, Scope, Violation, Volume, annotation_path, is_on, sysctl_path};
use crate::yaml::{Path, Value, path};

struct Judge<'a> {
    psp: &'a Psp,
    spec: &'a Spec,
    pod: Pod<'a>,
    server: Server,
    found: Vec<Violation>,
}

/// Where a pod names a profile.
#[derive(Clone, Copy)]
enum Holder<'a> {
    Field(Scope<'a>, &'static str),
    Annotation(&'a str),
}

impl Psp {
    pub(in crate::policy::pod) fn violations(&self, pod: Pod, server: Server) -> Vec<Violation> {
        if let Some(field) = self.incomplete_rule() {
            return vec![Violation::new(
                path!["spec"],
                format_args!("cannot meet the policy's incomplete {field} rule"),
            )];
        }
        let mut judge = Judge { psp: self, spec: &self.spec, pod, server, found: Vec::new() };
        judge.pod_fields();
        judge.volumes();
        judge.sysctls();
        for container in pod.containers() {
            judge.container_fields(container);
            judge.capabilities(container);
            judge.host_ports(container);
            judge.identity(container);
            judge.seccomp(container);
            judge.apparmor(container);
        }
        // Containers that inherit a bad value all blame the pod's field.
        let mut seen = foldhash::HashSet::default();
        if judge.found.len() > 1 {
            judge.found.retain(|violation| seen.insert(violation.message.clone()));
        }
        judge.found
    }
}

impl<'a> Judge<'a> {
    fn refuse(&mut self, path: Path, problem: impl Display) {
        self.found.push(Violation::new(path, problem));
    }

    fn pod_fields(&mut self) {
        let (spec, pod) = (self.spec, self.pod);
        for (field, _) in
            spec.host_namespaces().into_iter().filter(|(field, allowed)| !allowed && is_on(&pod.spec[*field]))
        {
            self.refuse(path!["spec", field], "must not be true");
        }
        self.ids(pod.own, "fsGroup", &spec.fs_group);
        self.ids(pod.own, "supplementalGroups", &spec.supplemental_groups);
        self.selinux(pod.own);
        self.seccomp(pod.own);
        let class = &pod.spec["runtimeClassName"];
        match (spec.default_runtime_class(), spec.runtime_classes()) {
            (Some(default), _) if class.is_null() => {
                self.refuse(path!["spec", "runtimeClassName"], format_args!("must be set, as to {default}"));
            }
            (_, Some(allowed)) if !class.is_null() && !allowed.has(class.text()) => {
                self.refuse(
                    path!["spec", "runtimeClassName"],
                    format_args!("must not be {class} (allowed: {allowed})"),
                );
            }
            _ => {}
        }
    }

    fn container_fields(&mut self, container: Scope) {
        let (spec, security) = (self.spec, container.security);
        let mut refuse = |field: &str, problem: &str| self.refuse(container.security_path(field), problem);
        if !spec.privileged && is_on(&security["privileged"]) {
            refuse("privileged", "must not be true");
        }
        if spec.read_only_root_filesystem && security["readOnlyRootFilesystem"].as_bool() != Some(true) {
            refuse("readOnlyRootFilesystem", "must be true");
        }
        match security["allowPrivilegeEscalation"].as_bool() {
            None | Some(true) if !spec.allows_escalation() => refuse("allowPrivilegeEscalation", "must be false"),
            None if spec.default_escalation() == Some(false) => refuse("allowPrivilegeEscalation", "must be set"),
            _ => {}
        }
        let mount = security["procMount"].as_str().unwrap_or("Default");
        if !spec.proc_mounts().any(|allowed| allowed == mount) {
            refuse("procMount", &format!("must not be {mount} (allowed: {})", listed(spec.proc_mounts())));
        }
    }

    fn capabilities(&mut self, container: Scope) {
        let spec = self.spec;
        if let Some(allowed) = spec.addable_capabilities() {
            let extra: Vec<_> =
                container.capabilities("add").filter(|name| !allowed.clone().any(|it| it == *name)).collect();
            if !extra.is_empty() {
                let problem = format!("must not hold {} (allowed: {})", listed(extra), listed(allowed));
                self.refuse(container.security_path("capabilities.add"), problem);
            }
        }
        if !spec.required_drop_capabilities.iter().all(|name| container.capabilities("drop").any(|it| it == name)) {
            let problem = format_args!("must hold {}", spec.required_drop_capabilities);
            self.refuse(container.security_path("capabilities.drop"), problem);
        }
    }

    fn host_ports(&mut self, container: Scope) {
        let (allowed, on_host) = (&self.spec.host_ports, is_on(&self.pod.spec["hostNetwork"]));
        let is_set = |port: &Value| !matches!(port, Value::Null | Value::Int(0));
        for (index, port) in container.value["ports"].items().iter().enumerate() {
            // On the host's network, every container port is a host port.
            let field = if on_host && !is_set(&port["hostPort"]) { "containerPort" } else { "hostPort" };
            if is_set(&port[field]) && !allowed.admits(&port[field]) {
                let problem = format_args!("must not take host port {} (allowed: {allowed})", port[field]);
                self.refuse(container.path(&path!["ports", index, field]), problem);
            }
        }
    }

    fn identity(&mut self, container: Scope<'a>) {
        let (spec, pod) = (self.spec, self.pod);
        self.ids(pod.setter(container, "runAsUser"), "runAsUser", &spec.run_as_user);
        self.ids(pod.setter(container, "runAsGroup"), "runAsGroup", &spec.run_as_group);
        if !container.security["seLinuxOptions"].is_null() {
            self.selinux(container);
        }
        if spec.run_as_user.rule != Rule::MustRunAsNonRoot {
            return;
        }
        let (user, non_root) = (pod.effective(container, "runAsUser"), pod.effective(container, "runAsNonRoot"));
        if !user.is_null() && user.as_i64().is_none_or(|id| id == 0) {
            self.refuse(pod.setter(container, "runAsUser").security_path("runAsUser"), "must not be 0");
        }
        if non_root.as_bool() != Some(true) && (user.is_null() || !non_root.is_null()) {
            self.refuse(pod.setter(container, "runAsNonRoot").security_path("runAsNonRoot"), "must be true");
        }
    }

    /// Checks a field that holds one id or a list of them.
    fn ids(&mut self, scope: Scope, field: &str, rule: &Ids) {
        if !rule.is_ranged() {
            return;
        }
        let ids = match &scope.security[field] {
            Value::Null => &[],
            Value::List(ids) => &ids[..],
            id => std::slice::from_ref(id),
        };
        if let Some(id) = ids.iter().find(|id| !rule.ranges.admits(id)) {
            self.refuse(scope.security_path(field), format_args!("must not be {id} (allowed: {})", rule.ranges));
        } else if ids.is_empty() && rule.rule == Rule::MustRunAs {
            self.refuse(scope.security_path(field), format_args!("must be set (allowed: {})", rule.ranges));
        }
    }

    fn selinux(&mut self, scope: Scope) {
        let Some(required) = self.spec.required_selinux() else { return };
        let options = &scope.security["seLinuxOptions"];
        if options.is_null() {
            return self.refuse(scope.security_path("seLinuxOptions"), "must be set");
        }
        for (key, wanted) in required.entries() {
            let found = options[key].text();
            if found != wanted && !(key == "level" && required.has_level(found)) {
                self.refuse(scope.security_path("seLinuxOptions").child(key), format_args!("must be {wanted:?}"));
            }
        }
    }

    fn annotation(&self, key: impl FnOnce() -> Cow<'static, str>) -> Option<(Holder<'a>, Cow<'a, str>)> {
        let annotations = self.pod.annotations.as_map()?;
        let (key, name) = annotations.get_index(annotations.index_of(&key())?)?;
        Some((Holder::Annotation(key), name.as_str().filter(|name| !name.is_empty())?.into()))
    }

    fn field(scope: Scope<'a>, field: &'static str) -> Option<(Holder<'a>, Cow<'a, str>)> {
        Some((Holder::Field(scope, field), profile::name_of(&scope.security[field])?))
    }

    /// A container with no profile of its own has the pod's, which is judged once.
    fn seccomp(&mut self, scope: Scope<'a>) {
        let (server, rule) = (self.server, &self.psp.seccomp);
        let field = Self::field(scope, SECCOMP_FIELD).filter(|_| server.has_seccomp_fields());
        match field.or_else(|| self.annotation(|| profile::seccomp_annotation(scope)).filter(|_| server.has_psp)) {
            Some((holder, name)) => {
                self.profile(rule, holder, if name == DOCKER_DEFAULT { RUNTIME_DEFAULT } else { &name })
            }
            None if scope.is_pod() && rule.is_required() => self.profile(rule, Holder::Field(scope, SECCOMP_FIELD), ""),
            None => {}
        }
    }

    fn apparmor(&mut self, container: Scope<'a>) {
        let rule = &self.psp.apparmor;
        if rule.allowed.is_none() && !rule.is_required() {
            return;
        }
        let (has_fields, key) = (self.server.has_apparmor_fields(), profile::apparmor_annotation(container));
        let field = |scope| Self::field(scope, APPARMOR_FIELD).filter(|_| has_fields);
        match field(container).or_else(|| self.annotation(|| key.clone().into())).or_else(|| field(self.pod.own)) {
            Some((holder, name)) => self.profile(rule, holder, &name),
            None if has_fields => self.profile(rule, Holder::Field(container, APPARMOR_FIELD), ""),
            None => self.profile(rule, Holder::Annotation(&key), ""),
        }
    }

    /// Judges the profile `name`; an empty one is missing.
    fn profile(&mut self, rule: &Profiles, holder: Holder, name: &str) {
        if !name.is_empty() && rule.allows(name) {
            return;
        }
        let path = match holder {
            Holder::Field(scope, field) => scope.security_path(field),
            Holder::Annotation(key) => annotation_path(key),
        };
        match &rule.allowed {
            None => self.refuse(path, "must be set"),
            Some(allowed) if allowed.has("") => {
                self.refuse(path, "must not be set (no allowedProfileNames annotation)")
            }
            Some(allowed) if name.is_empty() => self.refuse(path, format_args!("must be set (allowed: {allowed})")),
            Some(allowed) => self.refuse(path, format_args!("must not be {name} (allowed: {allowed})")),
        }
    }

    fn sysctls(&mut self) {
        let spec = self.spec;
        for (index, written) in self.pod.sysctls() {
            let name = written.replace('/', ".");
            if spec.forbidden_sysctls.matches(&name) {
                self.refuse(sysctl_path(index), format_args!("must not be the forbidden {written}"));
            } else if !safe_sysctls(LAST_PSP_MINOR).any(|safe| safe == name)
                && !spec.allowed_unsafe_sysctls.matches(&name)
            {
                let problem =
                    format_args!("must not be the unsafe {written} (allowed: {})", spec.allowed_unsafe_sysctls);
                self.refuse(sysctl_path(index), problem);
            }
        }
    }

    fn volumes(&mut self) {
        let spec = self.spec;
        let allows_token = spec.allows_token();
        if self.server.adds_token && !allows_token {
            let problem = "must be false: the policy allows no projected volume for the account's token";
            self.refuse(path!["spec", "automountServiceAccountToken"], problem);
        }
        let mut read_only = foldhash::HashSet::default();
        for volume in self.pod.volumes() {
            if !(spec.allows_volume(volume.kind) || allows_token && is_token(&volume)) {
                self.refuse(volume.path(), format_args!("is not allowed (allowed: {})", spec.volumes));
            } else if volume.kind == "hostPath" {
                read_only.extend(self.must_be_read_only(&volume).then_some(volume.name));
            } else if let Some((_, drivers)) = spec.drivers(volume.kind) {
                let driver = volume.source["driver"].text();
                if !drivers.is_empty() && !drivers.contains(&driver) {
                    let problem = format_args!("must not be {driver} (allowed: {})", listed(drivers));
                    self.refuse(volume.path().child("driver"), problem);
                }
            }
        }
        for container in self.pod.containers().filter(|_| !read_only.is_empty()) {
            for (index, mount) in container.value["volumeMounts"].items().iter().enumerate() {
                if read_only.contains(mount["name"].text()) && mount["readOnly"].as_bool() != Some(true) {
                    self.refuse(
                        container.path(&path!["volumeMounts", index, "readOnly"]),
                        "must be true for this host path",
                    );
                }
            }
        }
    }

    /// Refuses a host path outside the allowed ones, and tells whether it is allowed only for reading.
    fn must_be_read_only(&mut self, volume: &Volume) -> bool {
        let (allowed, path) = (&self.spec.allowed_host_paths, volume.source["path"].text());
        let folder = format!("{path}/");
        let matching: Vec<_> = allowed.iter().filter(|entry| folder.starts_with(&entry.folder())).collect();
        if matching.is_empty() && !allowed.is_empty() {
            let prefixes = listed(allowed.iter().map(|entry| &entry.path_prefix));
            self.refuse(volume.path().child("path"), format_args!("must not be {path} (allowed under: {prefixes})"));
        }
        !matching.is_empty() && matching.iter().all(|entry| entry.read_only)
    }
}

impl SeLinuxOptions {
    /// Whether `level` is the required one with its categories in another order.
    fn has_level(&self, level: &str) -> bool {
        fn parts(level: &str) -> Option<(&str, Vec<&str>)> {
            let (sensitivity, categories) = level.split_once(':')?;
            let mut categories: Vec<_> = categories.split(',').collect();
            categories.sort_unstable();
            Some((sensitivity, categories))
        }
        parts(level).is_some_and(|found| Some(found) == parts(&self.level))
    }
}

/// Whether a volume projects only what ServiceAccount admission would: that needs no more than `secret`.
fn is_token(volume: &Volume) -> bool {
    let is_namespace = |item: &Value| {
        let field = &item["fieldRef"];
        item["path"].text() == "namespace"
            && field["fieldPath"].text() == "metadata.namespace"
            && matches!(field["apiVersion"].text(), "" | "v1")
    };
    let is_injected = |projection: &Value| {
        let (token, ca, downward) =
            (&projection["serviceAccountToken"], &projection["configMap"], &projection["downwardAPI"]);
        token["path"].text() == "token" && token["audience"].text().is_empty()
            || ca["name"].text() == "kube-root-ca.crt"
            || !downward.is_null() && downward["items"].items().iter().all(is_namespace)
    };
    volume.kind == "projected" && volume.source["sources"].items().iter().all(is_injected)
}

/// The field that the API server refuses beside `allowPrivilegeEscalation: false`, if the container sets one.
pub(super) fn needs_escalation(container: Scope) -> Option<&'static str> {
    let privileged = is_on(&container.security["privileged"]).then_some("privileged");
    privileged
        .or_else(|| container.capabilities("add").any(|name| name == "CAP_SYS_ADMIN").then_some("capabilities.add"))
}

/// What API validation holds against a pod that has its policy's defaults.
pub(in crate::policy::pod) fn conflicts(pod: Pod) -> Vec<Violation> {
    const LINUX_ONLY: [&str; 9] = [
        "allowPrivilegeEscalation",
        "capabilities",
        "fsGroup",
        "readOnlyRootFilesystem",
        "runAsGroup",
        "runAsUser",
        "seLinuxOptions",
        SECCOMP_FIELD,
        "supplementalGroups",
    ];
    let mut found = Vec::new();
    for scope in pod.scopes() {
        if scope.security["allowPrivilegeEscalation"].as_bool() == Some(false)
            && let Some(field) = needs_escalation(scope)
        {
            found.push(Violation::new(scope.security_path(field), "conflicts with allowPrivilegeEscalation: false"));
        }
        if pod.is_windows() {
            let set = LINUX_ONLY.into_iter().filter(|field| !scope.security[*field].is_null());
            found.extend(set.map(|field| Violation::new(scope.security_path(field), "is not valid for a Windows pod")));
        }
    }
    found
}
