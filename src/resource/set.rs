//! The objects of a run, in input order, with an index.

use std::collections::hash_map::Entry;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use rayon::prelude::*;

use super::kinds::Kinds;
use super::load::load;
use super::{Cause, Identity, Origin, Resource};
use crate::diagnostic::Diagnostic;
use crate::yaml::{Document, Str, Value, path};

/// An object's position in its set. It never changes.
pub(crate) type Id = usize;

/// Input objects in their order, then derived ones. A clone shares all bodies and texts.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResourceSet {
    resources: Vec<Resource>,
    /// The documents of every manifest file, those that hold only comments too.
    documents: Arc<Vec<Arc<Document>>>,
    by_kind: HashMap<Str, Vec<Id>>,
    /// Built on first use: many runs never look an object up.
    by_identity: OnceLock<HashMap<Identity, Id>>,
    kinds: Kinds,
    assumed_namespace: Str,
}

impl ResourceSet {
    /// The objects in `files`, each of which is one source's documents.
    ///
    /// `namespace` is assumed where an object names none. Repeated identities are not looked for.
    pub fn new(files: Vec<Vec<Arc<Document>>>, namespace: Option<&str>, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut set = Self { assumed_namespace: namespace.unwrap_or_default().into(), ..Self::default() };
        let loaded: Vec<_> = files.into_par_iter().with_min_len(64).map(load).collect();
        let mut documents = Vec::with_capacity(loaded.iter().map(|file| file.documents.len()).sum());
        set.resources.reserve(loaded.iter().map(|file| file.resources.len()).sum());
        for file in loaded {
            documents.extend(file.documents);
            set.resources.extend(file.resources);
            diagnostics.extend(file.diagnostics);
        }
        set.documents = Arc::new(documents);
        for definition in
            set.resources.iter().filter(|found| found.is("apiextensions.k8s.io", "CustomResourceDefinition"))
        {
            set.kinds.learn(definition.value());
        }
        (0..set.resources.len()).for_each(|id| set.enter(id));
        set
    }

    /// The identity that `object` has in this set.
    pub fn identify(&self, object: &Value) -> Identity {
        self.scoped(Identity::stated_by(object))
    }

    fn scoped(&self, mut identity: Identity) -> Identity {
        if self.kinds.get(&identity.group, &identity.kind).is_some_and(|info| !info.namespaced) {
            identity.namespace = Str::default();
        } else if identity.namespace.is_empty() {
            identity.namespace = self.assumed_namespace.clone();
        }
        identity
    }

    fn enter(&mut self, id: Id) {
        let stated = std::mem::take(&mut self.resources[id].identity);
        let identity = self.scoped(stated);
        self.by_kind.entry(identity.kind.clone()).or_default().push(id);
        if let Some(index) = self.by_identity.get_mut() {
            index.insert(identity.clone(), id);
        }
        self.resources[id].identity = identity;
    }

    /// Makes room for derived objects, where doubling the set would waste it.
    pub fn reserve(&mut self, more: usize) {
        self.resources.reserve_exact(more);
    }

    /// Adds a derived object. The writers place it so that one `kubectl apply` succeeds.
    pub fn add(&mut self, cause: &Cause, value: Value) -> Id {
        self.resources.push(Resource::new(value, Origin::Derived(cause.clone())));
        self.enter(self.resources.len() - 1);
        self.resources.len() - 1
    }

    /// The object, for `replace`, `omit` or `remove`. After a change of name or namespace, call `reindex`.
    pub fn get_mut(&mut self, id: Id) -> &mut Resource {
        &mut self.resources[id]
    }

    /// Runs `edit` on every object in parallel, and gathers what it returns in order.
    pub fn edit_all<T: Send, I: IntoIterator<Item = T>>(
        &mut self,
        edit: impl Fn(&mut Resource) -> I + Sync + Send,
    ) -> Vec<T> {
        let present = self.resources.par_iter_mut().with_min_len(64).filter(|resource| resource.removed_by().is_none());
        present.flat_map_iter(edit).collect()
    }

    /// Brings the index up to date with edits that may have changed an identity.
    pub fn reindex(&mut self) {
        let moved = |resource: &Resource| {
            !resource.changes().is_empty() && self.identify(resource.value()) != resource.identity
        };
        if self.resources.par_iter().with_min_len(256).any(moved) {
            self.by_kind.clear();
            self.by_identity.take();
            for id in 0..self.resources.len() {
                self.resources[id].identity = Identity::stated_by(self.resources[id].value());
                self.enter(id);
            }
        }
    }

    /// Every object, removed ones too, by [`Id`].
    pub fn all(&self) -> &[Resource] {
        &self.resources
    }

    /// The objects that were not removed.
    pub fn iter(&self) -> impl Iterator<Item = (Id, &Resource)> + Clone {
        self.resources.iter().enumerate().filter(|(_, resource)| resource.removed_by().is_none())
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> impl Iterator<Item = (Id, &Resource)> + Clone {
        let found = self.by_kind.get(kind).into_iter().flatten().map(|&id| (id, &self.resources[id]));
        found.filter(move |(_, resource)| resource.identity.group == group && resource.removed_by().is_none())
    }

    pub fn id_of(&self, identity: &Identity) -> Option<Id> {
        self.by_kind.get(&identity.kind)?;
        let index = self
            .by_identity
            .get_or_init(|| self.iter().map(|(id, resource)| (resource.identity.clone(), id)).collect());
        index.get(identity).copied().filter(|&id| self.resources[id].removed_by().is_none())
    }

    /// The object of this identity. `namespace` is empty for a cluster-scoped one.
    pub fn find(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Option<&Resource> {
        self.id_of(&Identity::new(group, kind, namespace, name)).map(|id| &self.resources[id])
    }

    pub fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    pub fn documents(&self) -> &[Arc<Document>] {
        &self.documents
    }

    /// An error for each object that repeats an earlier one's identity. Helm's hooks may.
    pub fn repeated_identities(&self) -> Vec<Diagnostic> {
        let mut seen = HashMap::with_capacity_and_hasher(self.resources.len(), Default::default());
        let is_hook = |resource: &Resource| resource.annotation("helm.sh/hook").is_some();
        let repeats = self.iter().filter(|(_, resource)| !resource.name().is_empty() && !is_hook(resource));
        let repeats = repeats.filter_map(|(_, resource)| match seen.entry(&resource.identity) {
            Entry::Occupied(first) => Some((*first.get(), resource)),
            Entry::Vacant(free) => {
                free.insert(resource);
                None
            }
        });
        let report = |(first, second): (&Resource, &Resource)| {
            let name = path!["metadata", "name"];
            Diagnostic::error("repeated-object", format!("{} is defined twice", second.identity))
                .at(second.locate(&name))
                .related(first.locate(&name), "first defined here")
                .help("rename or remove one; if they are for different clusters, render their folders one at a time")
        };
        repeats.map(report).collect()
    }
}

impl Index<Id> for ResourceSet {
    type Output = Resource;

    fn index(&self, id: Id) -> &Resource {
        &self.resources[id]
    }
}
