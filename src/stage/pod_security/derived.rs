//! Puts derived objects into the set: adds new ones, refreshes earlier ones, removes stale ones.

use foldhash::{HashMap, HashSet};

use crate::diagnostic::Diagnostic;
use crate::resource::rbac::{self, or_default};
use crate::resource::{Cause, Id, Identity, Resource, ResourceSet};
use crate::yaml::{Map, Value, path};

/// Names the template on everything that is derived from it.
pub(super) const TEMPLATE_ANNOTATION: &str = "serviceaccount.cluster.cattle.io/pod-security";
pub(super) const BINDING_ANNOTATION: &str = "podsecuritypolicy.rbac.user.cattle.io/psptpb-role-binding";

const KINDS: [(&str, &str); 6] = [
    ("policy", "PodSecurityPolicy"),
    ("extensions", "PodSecurityPolicy"),
    (rbac::GROUP, "ClusterRole"),
    (rbac::GROUP, "RoleBinding"),
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"),
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding"),
];

pub(super) type Derived = Vec<(Cause, Value)>;

/// Where an earlier object that is no longer derived may be removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stale {
    Anywhere,
    InGeneratedFiles,
    Nowhere,
}

/// Rancher's own test for an object that it made.
fn was_derived(object: &Resource) -> bool {
    let has = |key| object.annotation(key).is_some_and(|value| !value.is_empty());
    match object.kind() {
        "RoleBinding" => has(BINDING_ANNOTATION) && object.value()["subjects"].items().len() == 1,
        _ => has(TEMPLATE_ANNOTATION),
    }
}

/// An object's identity without its group: both groups serve the same PodSecurityPolicies.
fn key<'a>(kind: &'a str, namespace: &'a str, name: &'a str) -> [&'a str; 3] {
    [kind, or_default(namespace), name]
}

/// `new`, with the labels and other metadata that `old` has gathered. Annotations are rebuilt.
fn refreshed(old: &Value, mut new: Value) -> Value {
    let kept = old["metadata"].entries().filter(|(key, _)| *key != "annotations" || new["metadata"].get(key).is_some());
    let metadata: Map =
        kept.chain(new["metadata"].entries()).map(|(key, value)| (key.clone(), value.clone())).collect();
    new.set(&path!["metadata"], metadata).ok();
    new
}

pub(super) fn reconcile(objects: Derived, stale: Stale, set: &mut ResourceSet, diagnostics: &mut Vec<Diagnostic>) {
    let existing = KINDS.into_iter().flat_map(|(group, kind)| set.of_kind(group, kind));
    let mut existing: HashMap<_, Id> =
        existing.map(|(id, it)| (key(it.kind(), it.namespace(), it.name()), id)).collect();
    let mut seen = HashSet::with_capacity_and_hasher(objects.len(), Default::default());
    let mut places = Vec::with_capacity(objects.len());
    for (cause, object) in &objects {
        let metadata = &object["metadata"];
        let key = key(object["kind"].text(), metadata["namespace"].text(), metadata["name"].text());
        if !seen.insert(key) {
            let error = Diagnostic::error(
                "derived-name-clash",
                format!("{} would be derived twice", Identity::stated_by(object)),
            );
            diagnostics.push(error.at(cause.location()).help("rename a template or a ServiceAccount"));
        }
        places.push(if existing.is_empty() { None } else { existing.remove(&key) });
    }
    let may_go = |object: &Resource| {
        stale == Stale::Anywhere || stale == Stale::InGeneratedFiles && object.is_in_generated_file()
    };
    let gone: Vec<_> = existing.into_values().filter(|&id| was_derived(&set[id]) && may_go(&set[id])).collect();
    drop(seen);

    let unwanted = Cause::new("no pod security template calls for it", None);
    gone.into_iter().for_each(|id| set.get_mut(id).remove(&unwanted));
    set.reserve(places.iter().filter(|place| place.is_none()).count());
    for ((cause, object), place) in objects.into_iter().zip(places) {
        match place {
            None => drop(set.add(&cause, object)),
            Some(id) if was_derived(&set[id]) => {
                let body = refreshed(set[id].value(), object);
                let moves = body["apiVersion"] != set[id].value()["apiVersion"];
                set.get_mut(id).replace(&cause, body);
                if moves {
                    set.reindex();
                }
            }
            Some(_) => {}
        }
    }
}
