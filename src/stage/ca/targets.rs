//! Where a CA goes.

use crate::resource::{Id, Resource, ResourceSet};
use crate::yaml::{Path, Value, path};

const KINDS: [(&str, &str); 4] = [
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io", "APIService"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

/// The objects of the kinds that have a `caBundle`, in input order.
pub(super) fn all(set: &ResourceSet) -> Vec<(Id, &Resource)> {
    let mut found: Vec<_> = KINDS.iter().flat_map(|(group, kind)| set.of_kind(group, kind)).collect();
    found.sort_unstable_by_key(|(id, _)| *id);
    found
}

/// The path of each `caBundle` that `object` can have. Its sibling `service` names the server.
pub(crate) fn slots(object: &Value) -> Vec<Path> {
    let (group, version) = crate::resource::split_api_version(object["apiVersion"].text());
    match KINDS.iter().position(|known| *known == (group, object["kind"].text())) {
        Some(0 | 1) => {
            (0..object["webhooks"].items().len()).map(|at| path!["webhooks", at, "clientConfig", "caBundle"]).collect()
        }
        Some(2) => vec![path!["spec", "caBundle"]],
        Some(_) if object["spec"]["conversion"]["strategy"].text() != "Webhook" => Vec::new(),
        Some(_) if version == "v1beta1" => vec![path!["spec", "conversion", "webhookClientConfig", "caBundle"]],
        Some(_) => vec![path!["spec", "conversion", "webhook", "clientConfig", "caBundle"]],
        None => Vec::new(),
    }
}

/// The field that makes the API server refuse any bundle on `object`, and why.
pub(super) fn refusal(object: &Value) -> Option<(Path, &'static str)> {
    if object["kind"].text() != "APIService" {
        None
    } else if object["spec"]["service"].is_null() {
        Some((path!["spec"], "it is local, having no `service`"))
    } else {
        let skips = object["spec"]["insecureSkipTLSVerify"].as_bool() == Some(true);
        skips.then(|| (path!["spec", "insecureSkipTLSVerify"], "it sets `insecureSkipTLSVerify`"))
    }
}
