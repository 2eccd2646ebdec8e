//! The object that admission sees: the manifest with the defaults of kube-apiserver 1.34, less its zero values.
//!
//! This view is for policies alone. [`carry`] takes a mutation of it back to the manifest.

mod builtin;
mod carry;
mod pods;
mod shape;

pub(crate) use carry::{carry, spell_out};
pub(crate) use pods::mounts_token;

use super::{ResourceSet, split_api_version};
use crate::yaml::Value;

/// `object` as a cluster would hand it to a policy. `manifests` supply ServiceAccounts and CRDs.
pub(crate) fn defaulted(object: &Value, manifests: &ResourceSet) -> Value {
    let ((group, version), kind) = (split_api_version(object["apiVersion"].text()), object["kind"].text());
    let mut view = builtin::shape_of(group, version, kind).apply(object).unwrap_or_else(|| object.clone());
    if (group, kind) == ("", "Pod") {
        pods::admit(&mut view, manifests);
    } else if manifests.kinds().is_custom(group, kind) {
        let name = format!("{}.{group}", manifests.kinds().plural(group, kind));
        let definition = manifests.find("apiextensions.k8s.io", "CustomResourceDefinition", "", &name);
        let versions = definition.map_or(&[][..], |definition| definition.value()["spec"]["versions"].items());
        if let Some(served) = versions.iter().find(|served| served["name"].text() == version) {
            view = with_schema_defaults(&view, &served["schema"]["openAPIV3Schema"]);
        }
    }
    view
}

/// A null counts as absent unless the schema allows it.
fn with_schema_defaults(value: &Value, schema: &Value) -> Value {
    match value {
        _ if schema.as_map().is_none() => value.clone(),
        Value::List(items) => items.iter().map(|item| with_schema_defaults(item, &schema["items"])).collect(),
        Value::Map(map) => {
            let schema_of = |key: &str| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            let counts = |key: &str, value: &Value| {
                !value.is_null() || schema_of(key).as_map().is_none() || schema_of(key)["nullable"] == true.into()
            };
            let written = map.iter().filter(|(key, value)| counts(key, value));
            let absent =
                schema["properties"].entries().filter(|(key, _)| !map.get(key).is_some_and(|it| counts(key, it)));
            let defaults = absent.filter_map(|(key, property)| Some((key, property.get("default")?)));
            let entries =
                written.chain(defaults).map(|(key, value)| (key.clone(), with_schema_defaults(value, schema_of(key))));
            Value::Map(entries.collect())
        }
        _ => value.clone(),
    }
}
