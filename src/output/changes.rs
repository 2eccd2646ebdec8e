//! What rendering changed, for each object: as a JSON patch, or as an object for server-side apply.

use rayon::prelude::*;

use super::order::{self, Unit};
use crate::diagnostic::Diagnostic;
use crate::patch::{json_patch_between, minimal_apply};
use crate::resource::{Resource, ResourceSet, split_api_version};
use crate::stage::ca;
use crate::yaml::{Difference, Map, Value, differences};

/// The objects that were added, edited or removed, in output order.
pub(crate) fn changed(set: &ResourceSet) -> Vec<&Resource> {
    let is_changed = |resource: &&Resource| {
        resource.document().is_none() || resource.removed_by().is_some() || resource.value() != resource.original()
    };
    order::units(set)
        .into_iter()
        .flat_map(Unit::resources)
        .filter(|resource| !resource.is_omitted())
        .filter(is_changed)
        .collect()
}

/// A `target`, as kustomize's patches have one, and a `patch`.
pub(crate) fn json_patch(resource: &Resource) -> Value {
    let whole = |op: &str, value: Option<Value>| {
        let fields = [("op", op.into()), ("path", "".into())].into_iter().chain(value.map(|value| ("value", value)));
        vec![fields.collect::<Map>().into()]
    };
    let patch = match resource.as_read() {
        None => whole("add", Some(resource.as_written())),
        Some(_) if resource.removed_by().is_some() => whole("remove", None),
        Some(read) => json_patch_between(read, &order::as_stored(resource)),
    };
    let before = if resource.document().is_some() { resource.original() } else { resource.value() };
    let (group, version) = split_api_version(before["apiVersion"].text());
    let [namespace, name] = ["namespace", "name"].map(|key| before["metadata"][key].text());
    let target = [
        ("group", group),
        ("version", version),
        ("kind", before["kind"].text()),
        ("namespace", namespace),
        ("name", name),
    ];
    let target: Map = target.into_iter().filter(|(_, text)| !text.is_empty()).collect();
    Map::from_iter([("target", Value::from(target)), ("patch", patch.into())]).into()
}

/// The least object whose server-side apply makes the change.
pub(crate) fn apply(resource: &Resource) -> Option<Value> {
    match resource.document() {
        _ if resource.removed_by().is_some() => None,
        None => Some(resource.as_written()),
        Some(_) => minimal_apply(&without_bundles(resource), resource.value()),
    }
}

/// A warning for each object that loses something, since an apply object cannot say so.
pub(crate) fn unapplied_removals(changed: &[&Resource]) -> Vec<Diagnostic> {
    let removes = |resource: &&&Resource| {
        resource.removed_by().is_some()
            || resource.document().is_some()
                && differences(resource.original(), resource.value())
                    .iter()
                    .any(|step| matches!(step, Difference::Remove(_)))
    };
    let warn = |resource: &&Resource| {
        let message = format!("an apply object cannot remove what rendering removes from {}", resource.identity());
        Diagnostic::warning("apply-cannot-remove", message)
            .at(resource.locate(&[]))
            .help("use `--emit json-patch`, or the whole manifest")
    };
    changed.par_iter().with_min_len(64).filter(removes).map(warn).collect()
}

/// The original object. If any bundle changed it has none, since cainjector applies every webhook's.
fn without_bundles(resource: &Resource) -> Value {
    let mut original = resource.original().clone();
    let slots = ca::slots(resource.value());
    if slots.iter().any(|slot| original[slot] != resource.value()[slot]) {
        slots.iter().for_each(|slot| drop(original.remove(slot)));
    }
    original
}
