//! Kyverno 1.17's autogen: a policy for pods also runs on their controllers, after a plain rewrite of its text.

use super::reader::{Part, Reader};
use crate::policy::Kind;
use crate::resource::pod::template_keys;
use crate::yaml::{Step, Value, path};

const CONTROLLERS: [&str; 6] = ["daemonsets", "deployments", "replicasets", "statefulsets", "jobs", "cronjobs"];

/// The plurals that a policy extends to.
#[derive(Default)]
pub(super) struct Controllers(Vec<&'static str>);

impl Controllers {
    pub fn read(spec: &Part<'_>, reader: &mut Reader<'_>) -> Self {
        let part = spec.get("autogen").get("podControllers").get("controllers");
        let named = reader.list(&part);
        Self(
            CONTROLLERS
                .into_iter()
                .filter(|plural| !part.is_set() || named.iter().any(|it| it.text() == *plural))
                .collect(),
        )
    }

    /// The keys that lead to the pod template, if `kind` is one of them.
    pub fn template(&self, kind: &Kind) -> Option<&'static [&'static str]> {
        let is_named = self.0.contains(&kind.plural.as_str()) && kind.version == "v1" && kind.subresource.is_empty();
        is_named.then(|| template_keys(&kind.group, &kind.name)).flatten()
    }
}

/// A policy's `spec` for the controllers that have their template under `keys`.
///
/// Of a MutatingPolicy, Kyverno rewrites only conditions and apply configurations, and leaves the name and namespace.
pub(super) fn rewritten(spec: &Value, keys: &[&str]) -> Value {
    let template = keys.join(".");
    let redirect = |value: &Value, fields: &[&str]| {
        map_texts(value, &|text| {
            let pairs = fields.iter().flat_map(|field| ["object", "oldObject"].map(|root| (root, field)));
            pairs.fold(text.to_owned(), |text, (root, field)| {
                text.replace(&format!("{root}.{field}"), &format!("{root}.{template}.{field}"))
            })
        })
    };
    if spec["mutations"].is_null() {
        return redirect(spec, &["spec", "metadata"]);
    }
    let mut changed = spec.clone();
    let fields = ["spec", "metadata.labels", "metadata.annotations"];
    let mut change = |place: &[Step]| spec.at(place).map(|value| changed.set(place, redirect(value, &fields)));
    change(&path!["matchConditions"]);
    for at in 0..spec["mutations"].items().len() {
        change(&path!["mutations", at, "applyConfiguration"]);
    }
    changed
}

fn map_texts(value: &Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::Str(text) if text.contains("bject.") => change(text).into(),
        Value::List(items) => items.iter().map(|item| map_texts(item, change)).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (key.clone(), map_texts(value, change))).collect()),
        _ => value.clone(),
    }
}
