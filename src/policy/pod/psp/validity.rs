//! Why kube-apiserver 1.24 refuses to store a PodSecurityPolicy.

use std::fmt::Display;

use super::spec::{ANY, Names, Range, Rule, Spec, matches_prefix_pattern};
use super::{ALLOWED_PROFILES, APPARMOR_ANNOTATIONS, DEFAULT_PROFILE, SECCOMP_ANNOTATIONS};
use crate::diagnostic::closest;
use crate::policy::pod::profile::{DOCKER_DEFAULT, LOCALHOST, RUNTIME_DEFAULT, UNCONFINED};
use crate::policy::pod::view::{Violation, annotation_path};
use crate::resource::names::is_dns_subdomain;
use crate::yaml::{Path, Value, path};

const VOLUMES: &str = "* awsElasticBlockStore azureDisk azureFile cephFS cinder configMap csi downwardAPI emptyDir \
    ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath iscsi nfs persistentVolumeClaim \
    photonPersistentDisk portworxVolume projected quobyte rbd scaleIO secret storageos vsphereVolume";

/// The decoder would take one value for a list of one; the API server does not.
const LISTS: &str = "hostPorts defaultAddCapabilities requiredDropCapabilities allowedCapabilities volumes \
    allowedHostPaths allowedFlexVolumes allowedCSIDrivers allowedUnsafeSysctls forbiddenSysctls allowedProcMountTypes \
    runAsUser.ranges runAsGroup.ranges fsGroup.ranges supplementalGroups.ranges runtimeClass.allowedRuntimeClassNames";

/// Our own limit on a list: lists are compared with each other, and scanned for every pod.
const MOST_ENTRIES: usize = 1000;

/// Problems, each with its remedy.
#[derive(Default)]
struct Problems(Vec<(Violation, String)>);

/// The problems of `object`, whose `spec` is given if it decoded.
pub(super) fn problems(object: &Value, spec: Option<&Spec>) -> Vec<(Violation, String)> {
    let (mut problems, mut is_too_long) = (Problems::default(), false);
    problems.annotations(&object["metadata"]["annotations"]);
    for path in LISTS.split(' ').map(|field| Path::from_iter(["spec"].into_iter().chain(field.split('.')))) {
        match &object[&path] {
            Value::List(items) if items.len() > MOST_ENTRIES => {
                is_too_long = true;
                problems.add(path, format_args!("has more than {MOST_ENTRIES} entries"), "use ranges or patterns");
            }
            Value::Null | Value::List(_) => {}
            _ => problems.add(path, "must be a list", "put the value in brackets"),
        }
    }
    if let Some(spec) = spec.filter(|_| !is_too_long) {
        problems.rules(spec);
        problems.privileges(spec);
        problems.volumes(spec);
        problems.sysctls(spec);
        problems.runtime_classes(spec);
    }
    problems.0
}

impl Problems {
    fn add(&mut self, path: Path, problem: impl Display, remedy: impl Into<String>) {
        self.0.push((Violation::new(path, problem), remedy.into()));
    }

    /// Adds a problem for each entry of the list `field` that is bad.
    fn each(&mut self, field: &str, names: &Names, is_bad: impl Fn(&str) -> bool, problem: &str, remedy: &str) {
        for (index, name) in names.iter().enumerate().filter(|(_, name)| is_bad(name)) {
            let path = Path::from_iter(["spec"].into_iter().chain(field.split('.'))).child(index);
            self.add(path, format_args!("({name:?}) {problem}"), remedy);
        }
    }

    fn annotations(&mut self, annotations: &Value) {
        for (key, value) in annotations.entries() {
            let (text, seccomp) = (value.text(), key.strip_prefix(SECCOMP_ANNOTATIONS));
            let (names, is_list): (Vec<_>, _) = match seccomp.or(key.strip_prefix(APPARMOR_ANNOTATIONS)) {
                Some(ALLOWED_PROFILES) if !text.is_empty() => (text.split(',').collect(), true),
                Some(DEFAULT_PROFILE) if !text.is_empty() => (vec![text], false),
                _ => continue,
            };
            let is_valid = |name: &str| match (name, name.strip_prefix(LOCALHOST)) {
                (RUNTIME_DEFAULT | UNCONFINED, _) => true,
                (_, Some(file)) => seccomp.is_none() || !(file.starts_with('/') || has_parent_step(file)),
                _ if seccomp.is_some() => name == DOCKER_DEFAULT || is_list && name == ANY,
                _ => name.is_empty(),
            };
            for name in names.into_iter().filter(|name| !is_valid(name)) {
                let remedy =
                    "use runtime/default, unconfined or localhost/NAME, with commas and no spaces between them";
                self.add(annotation_path(key), format_args!("holds {name:?}, which is not a profile"), remedy);
            }
        }
    }

    fn rules(&mut self, spec: &Spec) {
        if !matches!(spec.se_linux.rule, Rule::RunAsAny | Rule::MustRunAs) {
            self.add(path!["spec", "seLinux", "rule"], "is not a rule for SELinux", "use RunAsAny or MustRunAs");
        }
        for (field, ids) in spec.id_rules() {
            let (third, wrong) = match field {
                "runAsUser" => (Rule::MustRunAsNonRoot, Rule::MayRunAs),
                _ => (Rule::MayRunAs, Rule::MustRunAsNonRoot),
            };
            if ids.rule == wrong {
                let remedy = format!("use RunAsAny, MustRunAs or {third:?}");
                self.add(path!["spec", field, "rule"], format_args!("must not be {wrong:?}"), remedy);
            }
            for (index, _) in
                ids.ranges.0.iter().enumerate().filter(|(_, range)| range.min < 0 || range.min > range.max)
            {
                self.add(path!["spec", field, "ranges", index], "is not a range of ids", "keep to 0 <= min <= max");
            }
        }
        let group = &spec.run_as_group;
        if group.is_ranged() == group.ranges.0.is_empty() {
            let remedy = "give ranges with MustRunAs or MayRunAs, and none with RunAsAny";
            self.add(path!["spec", "runAsGroup", "ranges"], format_args!("does not suit {:?}", group.rule), remedy);
        }
    }

    fn privileges(&mut self, spec: &Spec) {
        let dropped = &spec.required_drop_capabilities;
        if spec.allowed_capabilities.has(ANY) && !dropped.is_empty() {
            let problem = "must be empty when allowedCapabilities holds \"*\"";
            self.add(path!["spec", "requiredDropCapabilities"], problem, "list the allowed capabilities by name");
        }
        let added = [
            ("allowedCapabilities", &spec.allowed_capabilities),
            ("defaultAddCapabilities", &spec.default_add_capabilities),
        ];
        for (field, names) in added {
            self.each(
                field,
                names,
                |name| dropped.has(name),
                "is in requiredDropCapabilities too",
                "keep it in one list",
            );
        }
        if spec.default_allow_privilege_escalation == Some(true) && !spec.allows_escalation() {
            let problem = "must not be true when allowPrivilegeEscalation is false";
            self.add(path!["spec", "defaultAllowPrivilegeEscalation"], problem, "remove it, or allow escalation");
        }
        let is_huge = |range: &Range| [range.min, range.max].into_iter().any(|port| i32::try_from(port).is_err());
        if let Some(index) = spec.host_ports.0.iter().position(is_huge) {
            self.add(path!["spec", "hostPorts", index], "is not a range of ports", "keep to 0 to 65535");
        }
        let is_unknown = |name: &str| !matches!(name, "Default" | "Unmasked");
        let types = &spec.allowed_proc_mount_types;
        self.each("allowedProcMountTypes", types, is_unknown, "is not a mount type", "use Default or Unmasked");
    }

    fn volumes(&mut self, spec: &Spec) {
        for (index, name) in
            spec.volumes.iter().enumerate().filter(|(_, name)| !VOLUMES.split(' ').any(|it| it == *name))
        {
            let remedy = match closest(name, VOLUMES.split(' ')) {
                Some(known) => format!("did you mean `{known}`?"),
                None => "remove it; `*` allows every type".into(),
            };
            self.add(path!["spec", "volumes", index], format_args!("({name:?}) is not a volume type"), remedy);
        }
        for (index, entry) in spec.allowed_host_paths.iter().enumerate() {
            if entry.path_prefix.is_empty() || has_parent_step(&entry.path_prefix) {
                let path = path!["spec", "allowedHostPaths", index, "pathPrefix"];
                self.add(path, "must not be empty or hold `..`", "give an absolute path");
            }
        }
        for (field, drivers) in ["flexVolume", "csi"].into_iter().filter_map(|source| spec.drivers(source)) {
            for (index, _) in drivers.iter().enumerate().filter(|(_, driver)| driver.is_empty()) {
                self.add(path!["spec", field, index], "names no driver", "name one, or remove the entry");
            }
        }
        for (index, driver) in spec.allowed_csi_drivers.iter().enumerate().filter(|(_, it)| !it.name.is_empty()) {
            if driver.name.len() > 63 || !is_dns_subdomain(&driver.name.to_lowercase()) {
                let remedy = "use a DNS name of at most 63 characters";
                self.add(path!["spec", "allowedCSIDrivers", index, "name"], "is not a driver's name", remedy);
            }
        }
    }

    fn sysctls(&mut self, spec: &Spec) {
        let (allowed, forbidden) = (&spec.allowed_unsafe_sysctls, &spec.forbidden_sysctls);
        for (field, names) in [("allowedUnsafeSysctls", allowed), ("forbiddenSysctls", forbidden)] {
            let remedy = "write a name such as net.core.somaxconn, or a prefix and `*`";
            self.each(field, names, |name| !is_sysctl_pattern(name), "is not a sysctl pattern", remedy);
            self.each(field, names, |name| name == ANY && names.0.len() > 1, "must stand alone", "remove the others");
        }
        let overlaps = |name: &str| {
            forbidden.iter().any(|it| matches_prefix_pattern(it, name) || matches_prefix_pattern(name, it))
        };
        self.each("allowedUnsafeSysctls", allowed, overlaps, "overlaps forbiddenSysctls", "narrow one of the two");
    }

    fn runtime_classes(&mut self, spec: &Spec) {
        let Some(class) = &spec.runtime_class else { return };
        let (field, names) = ("runtimeClass.allowedRuntimeClassNames", &class.allowed_runtime_class_names);
        let is_invalid = |name: &str| if name == ANY { names.0.len() > 1 } else { !is_dns_subdomain(name) };
        self.each(field, names, is_invalid, "is not a RuntimeClass name", "list DNS names, or `*` alone");
        let is_repeated = |name: &str| names.iter().filter(|other| *other == name).count() > 1;
        self.each(field, names, is_repeated, "is repeated", "list it once");
        if spec
            .default_runtime_class()
            .is_some_and(|name| !is_dns_subdomain(name) || !(names.has(name) || names.has(ANY)))
        {
            let path = path!["spec", "runtimeClass", "defaultRuntimeClassName"];
            self.add(path, "is not an allowed RuntimeClass", "add it to allowedRuntimeClassNames");
        }
    }
}

fn has_parent_step(path: &str) -> bool {
    path.split('/').any(|step| step == "..")
}

fn is_sysctl_pattern(pattern: &str) -> bool {
    let is_end = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_segment = |segment: &str| {
        segment.starts_with(is_end)
            && segment.ends_with(is_end)
            && segment.chars().all(|c| is_end(c) || c == '-' || c == '_')
    };
    // The star stands where the name's last character would.
    let name = pattern.strip_suffix('*').map_or_else(|| pattern.to_owned(), |prefix| format!("{prefix}x"));
    name.len() <= 253 && name.split('.').all(is_segment)
}
