//! What the input's Roles and bindings grant. A cluster may grant more, so "no" means "not here".

use foldhash::{HashMap, HashSet};

use super::{Resource, ResourceSet, Selector};
use crate::yaml::{Map, Str, Value};

pub(crate) const GROUP: &str = "rbac.authorization.k8s.io";

/// The namespace that kubectl assumes where none is named.
pub(crate) fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

/// The username of a ServiceAccount.
pub(crate) fn service_account_user(namespace: &str, name: &str) -> String {
    ["system:serviceaccount:", namespace, ":", name].concat()
}

/// The groups of every ServiceAccount in `namespace`.
pub(crate) fn service_account_groups(namespace: &str) -> [Str; 3] {
    let own = ["system:serviceaccounts:", namespace].concat().into();
    [Str::new_static("system:serviceaccounts"), own, Str::new_static("system:authenticated")]
}

/// A request for a resource. What does not apply is empty.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    pub name: &'a str,
    pub namespace: &'a str,
}

/// Whether a rule's list `key` holds `wanted` or `*`.
pub(crate) fn rule_covers(rule: &Value, key: &str, wanted: &str) -> bool {
    rule[key].items().iter().any(|entry| entry.text() == wanted || entry.text() == "*")
}

impl Access<'_> {
    /// Whether one rule of a role allows it.
    pub fn is_allowed_by(&self, rule: &Value) -> bool {
        let is_resource = |entry: &Value| match entry.text().split_once('/') {
            Some((resource, part)) => (resource == self.resource || resource == "*") && part == self.subresource,
            None => entry.text() == "*" || entry.text() == self.resource && self.subresource.is_empty(),
        };
        let names = rule["resourceNames"].items();
        rule_covers(rule, "verbs", self.verb)
            && rule_covers(rule, "apiGroups", self.group)
            && rule["resources"].items().iter().any(is_resource)
            && (names.is_empty() || names.iter().any(|name| name.text() == self.name))
    }
}

/// One subject of one binding.
#[derive(Debug)]
struct Grant {
    /// Empty for a ClusterRoleBinding.
    namespace: Str,
    is_group: bool,
    subject: Str,
    /// The role's namespace, empty for a ClusterRole, and its name.
    role: (Str, Str),
}

impl Grant {
    fn key(&self) -> (bool, &str, &str) {
        (self.is_group, &self.subject, &self.namespace)
    }
}

/// An index over roles and bindings.
#[derive(Debug, Default)]
pub(crate) struct Rbac {
    /// Sorted by key.
    grants: Vec<Grant>,
    /// Each role's list of rules.
    rules: HashMap<(Str, Str), Value>,
}

/// Where an object lives; empty only for the cluster-wide kinds.
fn scope(resource: &Resource) -> Str {
    if resource.kind().starts_with("Cluster") { "" } else { or_default(resource.namespace()) }.into()
}

fn grants(binding: &Resource) -> impl Iterator<Item = Grant> {
    let (namespace, role) = (scope(binding), &binding.value()["roleRef"]);
    let home = if role["kind"].text() == "ClusterRole" { Str::default() } else { or_default(&namespace).into() };
    binding.value()["subjects"].items().iter().filter_map(move |subject| {
        let (kind, name) = (subject["kind"].text(), subject["name"].text());
        let subject = match (kind, subject["namespace"].text()) {
            ("User" | "Group", _) => name.into(),
            ("ServiceAccount", "") => service_account_user(&namespace, name).into(),
            ("ServiceAccount", stated) => service_account_user(stated, name).into(),
            _ => return None,
        };
        let role = (home.clone(), role["name"].text().into());
        Some(Grant { namespace: namespace.clone(), is_group: kind == "Group", subject, role })
    })
}

/// The rules that the aggregation controller would gather for `role`, through other aggregated roles too.
fn aggregated_rules(role: &Resource, set: &ResourceSet) -> Value {
    let selectors = |role: &Resource| -> Vec<Selector> {
        let listed = role.value()["aggregationRule"]["clusterRoleSelectors"].items();
        listed.iter().filter_map(|selector| Selector::from_value(selector).ok()).collect()
    };
    let (mut rules, mut pending, mut seen) = (Vec::new(), selectors(role), HashSet::default());
    while let Some(selector) = pending.pop() {
        for (id, source) in set.of_kind(GROUP, "ClusterRole") {
            if selector.matches(source.labels()) && seen.insert(id) {
                rules.extend_from_slice(source.value()["rules"].items());
                pending.extend(selectors(source));
            }
        }
    }
    rules.into()
}

impl Rbac {
    pub fn new(set: &ResourceSet) -> Self {
        let of_kinds = |kinds: [&'static str; 2]| kinds.into_iter().flat_map(|kind| set.of_kind(GROUP, kind));
        // Every cluster has this role and binding, so no repository holds them.
        let admin = (Str::default(), Str::new_static("cluster-admin"));
        let everything =
            ["verbs", "apiGroups", "resources", "nonResourceURLs"].map(|key| (key, vec![Value::from("*")]));
        let mut rules = HashMap::from_iter([(admin.clone(), vec![Value::from(Map::from_iter(everything))].into())]);
        let masters =
            Grant { namespace: Str::default(), is_group: true, subject: "system:masters".into(), role: admin };

        for (_, role) in of_kinds(["ClusterRole", "Role"]) {
            let is_aggregated = !role.value()["aggregationRule"].is_null();
            let list = if is_aggregated { aggregated_rules(role, set) } else { role.value()["rules"].clone() };
            rules.insert((scope(role), role.name().into()), list);
        }
        let bindings = of_kinds(["ClusterRoleBinding", "RoleBinding"]);
        let mut grants: Vec<_> = bindings.flat_map(|(_, binding)| grants(binding)).chain([masters]).collect();
        grants.sort_by(|a, b| a.key().cmp(&b.key()));
        Self { grants, rules }
    }

    /// The grants to a user and its groups that are made in `namespace`, or else in any.
    fn held<'a>(
        &'a self,
        user: &'a str,
        groups: &'a [impl AsRef<str>],
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Grant> {
        let subjects = [(false, user)].into_iter().chain(groups.iter().map(|group| (true, group.as_ref())));
        subjects.flat_map(move |(is_group, subject)| {
            let start = self.grants.partition_point(|grant| grant.key() < (is_group, subject, namespace.unwrap_or("")));
            self.grants[start..]
                .iter()
                .take_while(move |grant| grant.key() == (is_group, subject, namespace.unwrap_or(&grant.namespace)))
        })
    }

    /// The rules that apply to a user in `namespace`, or cluster-wide if that is empty.
    pub fn rules<'a>(
        &'a self,
        user: &'a str,
        groups: &'a [impl AsRef<str>],
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a Value> {
        let scopes = [""].into_iter().chain(Some(namespace).filter(|namespace| !namespace.is_empty()));
        let grants = scopes.flat_map(move |scope| self.held(user, groups, Some(scope)));
        grants.filter_map(|grant| self.rules.get(&grant.role)).flat_map(Value::items)
    }

    pub fn allows(&self, user: &str, groups: &[impl AsRef<str>], access: &Access) -> bool {
        self.rules(user, groups, access.namespace).any(|rule| access.is_allowed_by(rule))
    }

    /// Whether a user may use `verb` on a URL that is no resource, such as `/healthz`.
    pub fn allows_path(&self, user: &str, groups: &[impl AsRef<str>], verb: &str, path: &str) -> bool {
        let is_path = |entry: &Value| {
            entry.text().strip_suffix('*').map_or(entry.text() == path, |start| path.starts_with(start))
        };
        let allows =
            |rule: &Value| rule_covers(rule, "verbs", verb) && rule["nonResourceURLs"].items().iter().any(is_path);
        self.rules(user, groups, "").any(allows)
    }

    /// The Roles, as `NAMESPACE:NAME`, and the ClusterRoles that are bound to a user anywhere. Both are sorted.
    pub fn roles(&self, user: &str, groups: &[impl AsRef<str>]) -> (Vec<Str>, Vec<Str>) {
        let held: std::collections::BTreeSet<_> = self.held(user, groups, None).map(|grant| &grant.role).collect();
        let (cluster_roles, roles): (Vec<_>, Vec<_>) = held.into_iter().partition(|(home, _)| home.is_empty());
        (
            roles.into_iter().map(|(home, name)| format!("{home}:{name}").into()).collect(),
            cluster_roles.into_iter().map(|(_, name)| name.clone()).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Source;

    const OBJECTS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: List
items:
- {kind: Role, metadata: {name: reader, namespace: shop}, apiVersion: &v rbac.authorization.k8s.io/v1,
   rules: [{verbs: [get], apiGroups: [''], resources: [pods, '*/scale']},
           {verbs: ['*'], apiGroups: [''], resources: [secrets], resourceNames: [own]}]}
- {kind: RoleBinding, metadata: {name: a, namespace: shop}, apiVersion: *v,
   roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: web}]}
- {kind: ClusterRole, metadata: {name: all, labels: {part: all}}, apiVersion: *v,
   aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: all}}]}}
- {kind: ClusterRole, metadata: {name: part, labels: {part: all}}, apiVersion: *v,
   rules: [{verbs: [list], apiGroups: [apps], resources: ['*']}, {verbs: [get], nonResourceURLs: [/logs/*]}]}
- {kind: ClusterRoleBinding, metadata: {name: b}, apiVersion: *v,
   roleRef: {kind: ClusterRole, name: all}, subjects: [{kind: Group, name: 'system:serviceaccounts:shop'}]}
";

    #[test]
    fn grants_follow_subjects_namespaces_and_aggregation() {
        let documents = crate::yaml::read(&Source::new("rbac", OBJECTS).into(), &mut Vec::new());
        let rbac = Rbac::new(&ResourceSet::new(vec![documents], None, &mut Vec::new()));
        let (web, groups) = (service_account_user("shop", "web"), service_account_groups("shop"));
        let get = Access { verb: "get", resource: "pods", namespace: "shop", ..Access::default() };
        for (access, expected) in [
            (get, true),
            (Access { namespace: "other", ..get }, false),
            (Access { namespace: "", ..get }, false),
            (Access { verb: "delete", ..get }, false),
            (Access { subresource: "log", ..get }, false),
            (Access { subresource: "scale", ..get }, true),
            (Access { resource: "secrets", name: "own", ..get }, true),
            (Access { resource: "secrets", ..get }, false),
            (Access { verb: "list", group: "apps", namespace: "other", ..get }, true),
        ] {
            assert_eq!(rbac.allows(&web, &groups, &access), expected, "{access:?}");
        }
        assert!(!rbac.allows(&service_account_user("shop", "api"), &groups, &get));
        assert!(rbac.allows("root", &["system:masters"], &get));
        assert!(
            rbac.allows_path(&web, &groups, "get", "/logs/today") && !rbac.allows_path(&web, &groups, "get", "/log")
        );
        assert_eq!(rbac.roles(&web, &groups), (vec!["shop:reader".into()], vec!["all".into()]));
    }
}
