//! The order of the output: the input's, with derived objects where one `kubectl apply` takes them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::resource::{Id, Identity, Origin, Resource, ResourceSet};
use crate::yaml::{Document, Value, path};

/// One document of the output.
#[derive(Clone, Copy)]
pub(crate) enum Unit<'a> {
    /// With the objects in it: none in a comment, any number in a List.
    Read(&'a Arc<Document>, &'a [Resource]),
    Derived(&'a Resource),
}

/// Whether objects that only serve as context stay in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    Applied,
    Everything,
}

impl Keep {
    pub fn keeps(self, resource: &Resource) -> bool {
        resource.removed_by().is_none() && (self == Self::Everything || !resource.is_omitted())
    }
}

/// When to apply a kind: after what it lives in and depends on, and webhooks once their servers are there.
pub(crate) fn rank(identity: &Identity) -> u8 {
    match (identity.group.as_str(), identity.kind.as_str()) {
        ("", "Namespace") | ("apiextensions.k8s.io", _) => 0,
        ("", "ServiceAccount" | "ConfigMap" | "Secret" | "LimitRange" | "ResourceQuota")
        | ("rbac.authorization.k8s.io" | "scheduling.k8s.io" | "node.k8s.io" | "storage.k8s.io", _)
        | (_, "PodSecurityPolicy" | "ValidatingAdmissionPolicy" | "ValidatingAdmissionPolicyBinding") => 1,
        (_, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" | "APIService") => 3,
        _ => 2,
    }
}

/// Each derived object with the input object that it goes before, in output order.
pub(crate) fn derived_places(set: &ResourceSet) -> Vec<(Id, &Resource)> {
    let read = set.all().partition_point(|resource| resource.document().is_some());
    let namespaces: HashMap<&str, Id> =
        set.of_kind("", "Namespace").filter(|(id, _)| *id < read).map(|(id, found)| (found.name(), id)).collect();
    let place = |resource: &Resource| match rank(resource.identity()) {
        0 | 1 => namespaces.get(resource.namespace()).map_or(0, |namespace| namespace + 1),
        _ => read,
    };
    let derived = set.all()[read..].iter().filter(|resource| Keep::Applied.keeps(resource));
    let mut places: Vec<_> = derived.map(|resource| (place(resource), resource)).collect();
    places.sort_by_key(|(before, resource)| (*before, rank(resource.identity())));
    places
}

pub(crate) fn units(set: &ResourceSet) -> Vec<Unit<'_>> {
    let mut derived = derived_places(set).into_iter().peekable();
    let mut units = Vec::with_capacity(set.documents().len() + derived.len());
    let mut next = 0;
    for document in set.documents() {
        let is_inside = |resource: &&Resource| resource.document().is_some_and(|own| Arc::ptr_eq(own, document));
        let inside = &set.all()[next..next + set.all()[next..].iter().take_while(is_inside).count()];
        // A comment that heads the output, such as a licence, stays at its head.
        if !inside.is_empty() {
            units.extend(
                std::iter::from_fn(|| derived.next_if(|(before, _)| *before <= next))
                    .map(|(_, found)| Unit::Derived(found)),
            );
        }
        units.push(Unit::Read(document, inside));
        next += inside.len();
    }
    units.extend(derived.map(|(_, resource)| Unit::Derived(resource)));
    units
}

impl<'a> Unit<'a> {
    pub fn resources(self) -> &'a [Resource] {
        match self {
            Self::Read(_, resources) => resources,
            Self::Derived(resource) => std::slice::from_ref(resource),
        }
    }
}

/// The objects of the output, in order.
pub(crate) fn objects(set: &ResourceSet) -> Vec<&Resource> {
    units(set).into_iter().flat_map(Unit::resources).filter(|resource| Keep::Applied.keeps(resource)).collect()
}

/// The `items` of a List document, each with the object that it is. `added` go before the given objects.
pub(crate) fn items(document: &Document, resources: &[Resource], added: &[(Id, &Resource)], keep: Keep) -> Vec<Value> {
    let mut resources = resources.iter().enumerate().peekable();
    let mut added = added.iter().peekable();
    let mut items = Vec::new();
    for (index, read) in document.value()["items"].items().iter().enumerate() {
        let is_here = |(_, resource): &(Id, &Resource)| matches!(resource.origin(), Origin::Input { item, .. } if *item == Some(index));
        let Some((id, resource)) = resources.next_if(is_here) else {
            items.extend((keep == Keep::Everything).then(|| read.clone()));
            continue;
        };
        items.extend(
            std::iter::from_fn(|| added.next_if(|(before, _)| *before <= id)).map(|(_, derived)| derived.as_written()),
        );
        items.extend(keep.keeps(resource).then(|| as_stored(resource)));
    }
    items.extend(added.map(|(_, derived)| derived.as_written()));
    items
}

/// The object as its document should have it: without the type that a typed List implies.
pub(crate) fn as_stored(resource: &Resource) -> Value {
    match resource.as_read() {
        Some(read) if resource.changes().is_empty() => read.clone(),
        read => {
            let mut value = resource.as_written();
            let is_implied =
                |key: &str| read.is_some_and(|read| read.get(key).is_none()) && value[key] == resource.original()[key];
            if is_implied("apiVersion") && is_implied("kind") {
                value.remove(&path!["apiVersion"]);
                value.remove(&path!["kind"]);
            }
            value
        }
    }
}
