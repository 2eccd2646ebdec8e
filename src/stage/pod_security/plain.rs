//! PodSecurityPolicies that the input ships itself, for a target that cannot take them.

use super::Settings;
use super::psp_objects::served_versions;
use crate::diagnostic::Diagnostic;
use crate::policy::pod::PSP_GROUPS;
use crate::resource::rbac::{self, rule_covers};
use crate::resource::{Cause, KubeVersion, ResourceSet};
use crate::yaml::{Value, path};

const RESOURCE: &str = "podsecuritypolicies";

pub(super) fn refuse_or_drop(
    settings: &Settings,
    version: KubeVersion,
    set: &mut ResourceSet,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let served = served_versions(version.minor);
    let policies = PSP_GROUPS.into_iter().flat_map(|group| set.of_kind(group, "PodSecurityPolicy"));
    let unserved = policies.filter(|(_, policy)| !policy.is_omitted() && !served.contains(&policy.api_version()));
    if served.is_empty() && settings.drop_pod_security_policies {
        let cause = Cause::new("`podSecurity.dropPodSecurityPolicies`", settings.location.clone());
        let ids: Vec<_> = unserved.map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| set.get_mut(id).remove(&cause));
        return drop_use_rules(&cause, set);
    }
    let help = match served.first() {
        Some(api_version) => format!("write `apiVersion: {api_version}`"),
        None => "set `podSecurity.dropPodSecurityPolicies: true` in precast.yaml to drop such policies and their `use` rules".into(),
    };
    diagnostics.extend(unserved.map(|(_, policy)| {
        let message =
            format!("Kubernetes {version} does not serve {} as `{}`", policy.identity(), policy.api_version());
        Diagnostic::error("psp-not-served", message).at(policy.locate(&path!["kind"])).help(&help)
    }));
}

/// `rule` without its grant to use policies: nothing, if it names no other resource.
fn without_use(rule: &Value) -> Option<Value> {
    let resources = rule["resources"].items();
    let others: Vec<_> = resources.iter().filter(|name| name.text() != RESOURCE).cloned().collect();
    let is_use =
        rule_covers(rule, "verbs", "use") && PSP_GROUPS.into_iter().any(|group| rule_covers(rule, "apiGroups", group));
    if !is_use || others.len() == resources.len() {
        return Some(rule.clone());
    }
    others.first()?;
    let mut rule = rule.clone();
    rule.set(&path!["resources"], others).ok().map(|()| rule)
}

fn drop_use_rules(cause: &Cause, set: &mut ResourceSet) {
    let roles = ["Role", "ClusterRole"].into_iter().flat_map(|kind| set.of_kind(rbac::GROUP, kind));
    let edited = roles.filter(|(_, role)| !role.is_omitted()).filter_map(|(id, role)| {
        let (rules, mut body) = (role.value()["rules"].as_list()?, role.value().clone());
        body.set(&path!["rules"], rules.iter().filter_map(without_use).collect::<Value>()).ok().map(|()| (id, body))
    });
    for (id, body) in edited.collect::<Vec<_>>() {
        set.get_mut(id).replace(cause, body);
    }
}
