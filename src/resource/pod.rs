//! Where each workload kind keeps its pod template and its selector.

use crate::yaml::{Path, Value};

/// The keys that lead to a kind's pod template, which has `metadata` and `spec`. A Pod is its own.
pub(crate) fn template_keys(group: &str, kind: &str) -> Option<&'static [&'static str]> {
    Some(match (group, kind) {
        ("", "Pod") => &[],
        ("", "PodTemplate") => &["template"],
        ("batch", "CronJob") => &["spec", "jobTemplate", "spec", "template"],
        ("", "ReplicationController")
        | ("apps" | "extensions", "Deployment" | "DaemonSet" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job")
        | ("apps.openshift.io", "DeploymentConfig")
        | ("argoproj.io", "Rollout") => &["spec", "template"],
        _ => return None,
    })
}

/// The pod template of `object`, and the path to it.
pub(crate) fn template(object: &Value) -> Option<(Path, &Value)> {
    let (group, _) = super::split_api_version(object["apiVersion"].text());
    let keys = template_keys(group, object["kind"].text())?;
    let template = keys.iter().fold(object, |value, key| &value[*key]);
    template.as_map().map(|_| (keys.iter().copied().collect(), template))
}
