//! Kyverno's resource filters: the objects that its webhooks let through unseen.

use super::Request;
use crate::resource::ResourceSet;
use crate::wildcard::matches;

/// The Helm chart's defaults, with the filters for Kyverno's own objects folded into a few.
const DEFAULTS: &str = "[*/*,kyverno,*] [*/*,kube-system,*] [*/*,kube-public,*] [*/*,kube-node-lease,*] [Event,*,*]
    [Node/*,*,*] [APIService/*,*,*] [TokenReview,*,*] [SubjectAccessReview,*,*] [SelfSubjectAccessReview,*,*]
    [Binding,*,*] [Pod/binding,*,*] [ReplicaSet/*,*,*] [EphemeralReport,*,*] [ClusterEphemeralReport,*,*]
    [ClusterRole,*,kyverno:*-controller*] [ClusterRoleBinding,*,kyverno:*-controller]";

/// Wildcards for the group, version, kind, subresource, namespace and name.
#[derive(Default)]
pub(super) struct Filters(Vec<[String; 6]>);

impl Filters {
    /// Those of Kyverno's own ConfigMap if that is among the manifests, else the defaults.
    pub fn of(manifests: &ResourceSet) -> Self {
        let configs = manifests.of_kind("", "ConfigMap").filter(|(_, config)| config.name().contains("kyverno"));
        let mut written = configs.filter_map(|(_, config)| config.value()["data"]["resourceFilters"].as_str());
        Self::parse(written.next().unwrap_or(DEFAULTS))
    }

    fn parse(text: &str) -> Self {
        let filter = |entry: &str| {
            let mut parts = entry.split(',').map(str::trim);
            let [selector, namespace, name] = std::array::from_fn(|_| parts.next().unwrap_or_default());
            let [group, version, kind, subresource] = kind_selector(selector);
            [group, version, kind, subresource, namespace, name].map(String::from)
        };
        Self(text.split('[').filter_map(|rest| rest.split_once(']')).map(|(entry, _)| filter(entry)).collect())
    }

    pub fn hide(&self, request: &Request<'_>) -> bool {
        let kind = request.kind;
        let is_namespace = kind.name == "Namespace" && kind.group.is_empty();
        self.0.iter().any(|[wanted @ .., namespace, name]| {
            let is_named = matches(namespace, &request.namespace) && matches(name, &request.name);
            let found = [&kind.group, &kind.version, &kind.name, &kind.subresource];
            (is_named || is_namespace && matches(namespace, &request.name))
                && wanted.iter().zip(found).all(|(wanted, found)| matches(wanted, found))
        })
    }
}

/// Splits `[[GROUP/]VERSION/]KIND[/SUBRESOURCE]`, as Kyverno writes kinds, into its four wildcards.
pub(super) fn kind_selector(selector: &str) -> [&str; 4] {
    let is_version =
        |part: &str| part == "*" || part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    let is_subresource = |part: &str| !part.contains(char::is_uppercase);
    let mut parts: Vec<_> = selector.split('/').collect();
    if let Some((kind, subresource)) = parts.last().and_then(|last| last.split_once('.')) {
        parts.pop();
        parts.extend([kind, subresource]);
    }
    match parts[..] {
        [kind] => ["*", "*", kind, ""],
        ["*", subresource] if is_subresource(subresource) => ["*", "*", "*", subresource],
        [version, kind] if is_version(version) => ["*", version, kind, ""],
        [kind, subresource] => ["*", "*", kind, subresource],
        ["*", "*", kind] if !is_subresource(kind) => ["*", "*", kind, ""],
        [version, kind, subresource] if is_version(version) && !is_version(kind) => ["*", version, kind, subresource],
        [group, version, kind] => [group, version, kind, ""],
        [group, version, kind, subresource] => [group, version, kind, subresource],
        _ => [""; 4],
    }
}
