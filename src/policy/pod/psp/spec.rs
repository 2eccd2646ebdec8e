//! The fields of a PodSecurityPolicy, as `policy/v1beta1` had them in Kubernetes 1.24.

use std::fmt;

use serde::Deserialize;

use crate::yaml::{Str, Value};

/// Stands for every name in a list of them.
pub(crate) const ANY: &str = "*";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec {
    #[serde(default)]
    pub privileged: bool,
    #[serde(default)]
    pub host_network: bool,
    #[serde(default, rename = "hostPID")]
    pub host_pid: bool,
    #[serde(default, rename = "hostIPC")]
    pub host_ipc: bool,
    #[serde(default)]
    pub host_ports: Ranges,
    #[serde(default)]
    pub default_add_capabilities: Names,
    #[serde(default)]
    pub required_drop_capabilities: Names,
    #[serde(default)]
    pub allowed_capabilities: Names,
    #[serde(default)]
    pub volumes: Names,
    #[serde(default)]
    pub allowed_host_paths: Vec<HostPath>,
    #[serde(default)]
    pub allowed_flex_volumes: Vec<FlexVolume>,
    #[serde(default, rename = "allowedCSIDrivers")]
    pub allowed_csi_drivers: Vec<CsiDriver>,
    pub se_linux: SeLinux,
    pub run_as_user: Ids,
    #[serde(default)]
    pub run_as_group: Ids,
    pub supplemental_groups: Ids,
    pub fs_group: Ids,
    #[serde(default)]
    pub read_only_root_filesystem: bool,
    pub default_allow_privilege_escalation: Option<bool>,
    allow_privilege_escalation: Option<bool>,
    #[serde(default)]
    pub allowed_unsafe_sysctls: Names,
    #[serde(default)]
    pub forbidden_sysctls: Names,
    #[serde(default)]
    pub(super) allowed_proc_mount_types: Names,
    pub runtime_class: Option<RuntimeClass>,
}

impl Spec {
    pub fn allows_escalation(&self) -> bool {
        self.allow_privilege_escalation.unwrap_or(true)
    }

    /// The `allowPrivilegeEscalation` that a container gets when it has none.
    pub fn default_escalation(&self) -> Option<bool> {
        self.default_allow_privilege_escalation.or((!self.allows_escalation()).then_some(false))
    }

    /// Each host namespace by its field, and whether pods may share it.
    pub fn host_namespaces(&self) -> [(&'static str, bool); 3] {
        [("hostNetwork", self.host_network), ("hostPID", self.host_pid), ("hostIPC", self.host_ipc)]
    }

    /// The rules for user and group ids, by the field that they govern.
    pub fn id_rules(&self) -> [(&'static str, &Ids); 4] {
        [
            ("runAsUser", &self.run_as_user),
            ("runAsGroup", &self.run_as_group),
            ("fsGroup", &self.fs_group),
            ("supplementalGroups", &self.supplemental_groups),
        ]
    }

    /// The capabilities that a container may add, unless it may add any.
    pub fn addable_capabilities(&self) -> Option<impl Iterator<Item = &str> + Clone> {
        let listed = self.allowed_capabilities.iter().chain(self.default_add_capabilities.iter());
        (!self.allowed_capabilities.has(ANY)).then_some(listed)
    }

    pub fn proc_mounts(&self) -> impl Iterator<Item = &str> + Clone {
        let listed = &self.allowed_proc_mount_types;
        listed.iter().chain(listed.is_empty().then_some("Default"))
    }

    /// The volume sources allowed, spelled as pods spell them, unless all are.
    pub fn volume_sources(&self) -> Option<impl Iterator<Item = &str> + Clone> {
        let sources = self.volumes.iter().map(|name| if name == "cephFS" { "cephfs" } else { name });
        (!self.volumes.has(ANY)).then_some(sources)
    }

    pub fn allows_volume(&self, source: &str) -> bool {
        self.volume_sources().is_none_or(|mut sources| sources.any(|allowed| allowed == source))
    }

    /// Whether a pod may mount its ServiceAccount's token.
    pub fn allows_token(&self) -> bool {
        self.allows_volume("projected") || self.allows_volume("secret")
    }

    /// For a volume source that has drivers: the field that lists them, and that list. An empty one allows all.
    pub fn drivers(&self, source: &str) -> Option<(&'static str, Vec<&str>)> {
        match source {
            "flexVolume" => {
                Some(("allowedFlexVolumes", self.allowed_flex_volumes.iter().map(|it| &*it.driver).collect()))
            }
            "csi" => Some(("allowedCSIDrivers", self.allowed_csi_drivers.iter().map(|it| &*it.name).collect())),
            _ => None,
        }
    }

    /// Each allowed volume source whose drivers are limited, with the field that limits them and its list.
    pub fn driver_limits(&self) -> impl Iterator<Item = (&'static str, &'static str, Vec<&str>)> {
        let allowed = ["flexVolume", "csi"].into_iter().filter(|source| self.allows_volume(source));
        let limits = allowed.filter_map(|source| self.drivers(source).map(|(field, drivers)| (source, field, drivers)));
        limits.filter(|(_, _, drivers)| !drivers.is_empty())
    }

    pub fn allows_every_host_port(&self) -> bool {
        self.host_ports.0.iter().any(|range| range.min <= 1 && range.max >= 65535)
    }

    pub fn allows_every_proc_mount(&self) -> bool {
        ["Default", "Unmasked"].into_iter().all(|mount| self.allowed_proc_mount_types.has(mount))
    }

    /// The SELinux options that pods must have, if the policy demands any.
    pub fn required_selinux(&self) -> Option<&SeLinuxOptions> {
        self.se_linux.se_linux_options.as_ref().filter(|_| self.se_linux.rule == Rule::MustRunAs)
    }

    pub fn default_runtime_class(&self) -> Option<&str> {
        self.runtime_class.as_ref()?.default_runtime_class_name.as_deref()
    }

    /// The runtime classes that a pod may name, unless it may name any.
    pub fn runtime_classes(&self) -> Option<&Names> {
        self.runtime_class.as_ref().map(|class| &class.allowed_runtime_class_names).filter(|names| !names.has(ANY))
    }
}

/// A list of names. It displays with commas, or as "none".
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Names(pub Vec<Str>);

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(Str::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|listed| listed == name)
    }

    /// Whether `name` is listed, or starts as an entry that ends in `*` does.
    pub fn matches(&self, name: &str) -> bool {
        self.iter().any(|pattern| matches_prefix_pattern(pattern, name))
    }
}

pub(super) fn matches_prefix_pattern(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listed(self.iter()))
    }
}

/// `items` with commas between them, or "none".
pub(crate) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

/// Whole numbers from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Range {
    pub min: i64,
    pub max: i64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Ranges(pub Vec<Range>);

impl Ranges {
    pub fn contains(&self, number: i64) -> bool {
        self.0.iter().any(|range| (range.min..=range.max).contains(&number))
    }

    pub(super) fn admits(&self, number: &Value) -> bool {
        number.as_i64().is_some_and(|number| self.contains(number))
    }
}

impl fmt::Display for Ranges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |&Range { min, max }: &Range| if min == max { min.to_string() } else { format!("{min}-{max}") };
        f.write_str(&listed(self.0.iter().map(text)))
    }
}

/// How a policy treats an id or the SELinux options. Not every field takes every rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Rule {
    #[default]
    RunAsAny,
    MustRunAs,
    MayRunAs,
    MustRunAsNonRoot,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Ids {
    pub rule: Rule,
    #[serde(default)]
    pub ranges: Ranges,
}

impl Ids {
    pub fn is_ranged(&self) -> bool {
        matches!(self.rule, Rule::MustRunAs | Rule::MayRunAs)
    }

    /// The id that a pod gets when it has none: from the first range as written, not the lowest.
    pub(super) fn default_id(&self) -> Option<i64> {
        self.ranges.0.first().filter(|_| self.rule == Rule::MustRunAs).map(|range| range.min)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SeLinux {
    pub rule: Rule,
    se_linux_options: Option<SeLinuxOptions>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct SeLinuxOptions {
    pub user: Str,
    pub role: Str,
    #[serde(rename = "type")]
    pub kind: Str,
    pub level: Str,
}

impl SeLinuxOptions {
    pub fn entries(&self) -> [(&'static str, &str); 4] {
        [("user", &self.user), ("role", &self.role), ("type", &self.kind), ("level", &self.level)]
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HostPath {
    pub(super) path_prefix: Str,
    #[serde(default)]
    pub read_only: bool,
}

impl HostPath {
    /// The prefix with one slash after it, so that it matches whole segments of a path that has one too.
    pub fn folder(&self) -> String {
        format!("{}/", self.path_prefix.strip_suffix('/').unwrap_or(&self.path_prefix))
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct FlexVolume {
    pub(super) driver: Str,
}

#[derive(Debug, Deserialize)]
pub(crate) struct CsiDriver {
    pub(super) name: Str,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RuntimeClass {
    #[serde(default)]
    pub(super) allowed_runtime_class_names: Names,
    pub(super) default_runtime_class_name: Option<Str>,
}
