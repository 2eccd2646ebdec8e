//! The stand-in cluster: what a policy can learn about anything but the object before it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use foldhash::{HashMap, HashSet};

use super::{Kind, Mocks, Response, Values, secrets};
use crate::resource::defaults::defaulted;
use crate::resource::kinds::KindInfo;
use crate::resource::rbac::{Rbac, or_default};
use crate::resource::{Id, Identity, KubeVersion, Resource, ResourceSet, split_api_version};
use crate::yaml::{Str, Value, path};

/// Whose behaviour a run predicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum View {
    /// A cluster's: objects have their API defaults, and what is not known is undecided.
    #[default]
    Cluster,
    /// That of `kyverno test`: no defaults, a namespace on every object, and what is not mocked does not exist.
    KyvernoCli,
}

/// Who sends the objects.
#[derive(Clone, Debug)]
pub(crate) struct Requester {
    /// `username`, `uid`, `groups` and `extra`.
    pub user_info: Value,
    /// As `NAMESPACE:NAME`.
    pub roles: Vec<Str>,
    pub cluster_roles: Vec<Str>,
    /// False if the roles are those that the input's bindings give, as the cluster may hold more.
    pub knows_all_roles: bool,
}

/// The answer to a request for one object.
#[derive(Clone, Debug)]
pub(crate) enum Lookup {
    Found(Value),
    /// The cluster has no such object.
    Absent,
    /// It is not in the input, but the cluster may have it: whatever depends on it is undecided.
    Unknown,
}

/// The manifests and mocks, read as a cluster. Objects come out with their namespace and defaults filled in.
#[derive(Clone)]
pub(crate) struct Cluster<'a> {
    pub view: View,
    pub now: jiff::Timestamp,
    pub version: Option<KubeVersion>,
    pub manifests: &'a ResourceSet,
    mocks: &'a Mocks,
    requester: Option<Requester>,
    masks_secrets: bool,
    learnt: Arc<Learnt>,
}

/// What is worked out on first use.
#[derive(Default)]
pub(crate) struct Learnt {
    namespaces: OnceLock<HashMap<Str, Value>>,
    rbac: OnceLock<Rbac>,
    /// The group and name of each kind that has objects, sorted.
    present_kinds: OnceLock<Vec<(Str, Str)>>,
    /// The name of each kind, by its group and plural.
    plurals: OnceLock<HashMap<(Str, Str), Str>>,
    /// By group and kind.
    shelves: RwLock<HashMap<(Str, Str), Arc<Shelf>>>,
    has_served_secret: AtomicBool,
}

/// Where the objects of one kind are, by namespace, and all of them under the empty one.
type Shelf = HashMap<Str, Vec<Place>>;

#[derive(Clone, Copy)]
struct Place {
    is_mock: bool,
    id: Id,
}

impl<'a> Cluster<'a> {
    pub fn new(view: View, now: jiff::Timestamp, manifests: &'a ResourceSet, mocks: &'a Mocks) -> Self {
        let requester = mocks.requester.clone();
        Self { view, now, version: None, manifests, mocks, requester, masks_secrets: false, learnt: Arc::default() }
    }

    /// The same, but sharing what it learns. That holds while no object is added, removed or renamed.
    pub fn sharing(self, learnt: &Arc<Learnt>) -> Self {
        Self { learnt: Arc::clone(learnt), ..self }
    }

    /// The same cluster, but that its Secrets have lost their values.
    pub(super) fn masked(&self) -> Self {
        Self { masks_secrets: true, ..self.clone() }
    }

    /// Whether any request may have read a Secret. One that did, did so on its own thread before it asks.
    pub(super) fn has_served_secret(&self) -> bool {
        self.learnt.has_served_secret.load(Ordering::Relaxed)
    }

    /// With none, a rule that depends on it is undecided; in Kyverno's CLI view the requester is then nobody.
    pub fn requester(&self) -> Option<&Requester> {
        self.requester.as_ref()
    }

    /// Names the requester by its UserInfo, with the roles that the manifests bind to it. A UserInfo file for the same
    /// user, or for no user in particular, still gives the roles.
    pub fn set_requester(&mut self, user_info: &Value) {
        let name = user_info["username"].text();
        let described = self.requester.take().filter(|it| ["", name].contains(&it.user_info["username"].text()));
        self.requester = Some(match described {
            Some(described) => Requester { user_info: user_info.clone(), ..described },
            None => {
                let groups: Vec<_> = user_info["groups"].items().iter().map(Value::text).collect();
                let (roles, cluster_roles) = self.rbac().roles(name, &groups);
                Requester { user_info: user_info.clone(), roles, cluster_roles, knows_all_roles: false }
            }
        });
    }

    /// The roles and bindings among the manifests.
    pub fn rbac(&self) -> &Rbac {
        self.learnt.rbac.get_or_init(|| Rbac::new(self.manifests))
    }

    pub fn values(&self) -> &'a Values {
        &self.mocks.values
    }

    /// Whether a ClusterPolicy's `apiCall` and `configMap` entries are looked up, and not left undefined.
    pub fn answers_api_calls(&self) -> bool {
        self.view == View::Cluster || self.mocks.has_cluster
    }

    /// The kind of an object with this `apiVersion` and `kind`. One that no CRD declares counts as namespaced.
    pub fn kind(&self, api_version: &str, name: &str) -> Kind {
        let (group, version) = split_api_version(api_version);
        let kinds = self.manifests.kinds();
        let known = self.declared(group, name);
        Kind {
            group: group.into(),
            version: version.into(),
            name: name.into(),
            plural: known.map_or_else(|| kinds.plural(group, name), |info| info.plural.clone()),
            is_namespaced: known.is_none_or(|info| info.namespaced),
            subresource: Str::default(),
        }
    }

    fn declared(&self, group: &str, kind: &str) -> Option<&KindInfo> {
        self.manifests.kinds().get(group, kind).or_else(|| self.mocks.kinds.get(group, kind))
    }

    /// The kind of a request for `object`, which the values may declare to be a subresource of another kind.
    pub fn kind_of(&self, object: &Value) -> Kind {
        let own = self.kind(object["apiVersion"].text(), object["kind"].text());
        let parts = |resource: &'a Value| ["group", "version", "kind"].map(|key| resource[key].text());
        let mut declared = self.values().subresources.iter();
        let Some(found) = declared.find(|it| parts(&it.subresource) == [&own.group, &own.version, &own.name]) else {
            return own;
        };
        let [group, version, name] = parts(&found.parent_resource);
        let subresource = found.subresource["name"].text().split_once('/').unwrap_or_default().1.into();
        Kind { subresource, ..self.kind(&format!("{group}/{version}"), name) }
    }

    /// The name of the kind that has this plural.
    pub fn kind_of_plural(&self, group: &str, plural: &str) -> Option<Str> {
        let gather = || {
            let kinds = self.manifests.kinds();
            let guessed = self
                .known_kinds()
                .into_iter()
                .map(|(group, kind)| ((group.into(), kinds.plural(group, kind)), kind.into()));
            let entry = |info: &KindInfo| ((info.group.clone(), info.plural.clone()), info.kind.clone());
            guessed.chain(self.mocks.kinds.all().chain(kinds.all()).map(entry)).collect()
        };
        self.learnt.plurals.get_or_init(gather).get(&(group.into(), plural.into())).cloned()
    }

    fn sets(&self) -> [&'a ResourceSet; 2] {
        [&self.mocks.objects, self.manifests]
    }

    /// Whether the input says what the cluster holds of this kind.
    fn knows_all(&self, group: &str, kind: &str) -> bool {
        self.view == View::KyvernoCli || self.mocks.complete_kinds.contains(&(group.into(), kind.into()))
    }

    /// One object. `namespace` is ignored for a cluster-scoped kind.
    pub fn get(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Lookup {
        let scope = if self.is_cluster_scoped(group, kind) { "" } else { namespace };
        let find = |set: &'a ResourceSet| {
            set.find(group, kind, scope, name)
                .or_else(|| set.find(group, kind, "", name).filter(|_| scope == "default"))
        };
        match self.sets().into_iter().find_map(find) {
            Some(resource) => Lookup::Found(self.stored(resource)),
            None if self.knows_all(group, kind) => Lookup::Absent,
            None => Lookup::Unknown,
        }
    }

    /// All objects of a kind in a namespace, or in any if that is empty. `None`, so undecided, unless they are mocked.
    pub fn list(&self, group: &str, kind: &str, namespace: &str) -> Option<Vec<Value>> {
        // Kyverno's CLI puts a suite's own resources into the cluster that it fakes.
        self.knows_all(group, kind).then(|| self.shelved(group, kind, namespace, self.mocks.has_cluster))
    }

    /// The objects of a kind that the input has, which may not be all: for targets, parameters and clone sources.
    pub fn known(&self, group: &str, kind: &str, namespace: &str) -> Vec<Value> {
        self.shelved(group, kind, namespace, true)
    }

    /// The group and name of each kind that `known` has objects of, sorted.
    pub fn known_kinds(&self) -> Vec<(&str, &str)> {
        let gather = || {
            let identities = self.sets().into_iter().flat_map(ResourceSet::all).map(Resource::identity);
            let kinds: BTreeSet<_> = identities.map(|Identity { group, kind, .. }| (group, kind)).collect();
            kinds.into_iter().map(|(group, kind)| (group.clone(), kind.clone())).collect()
        };
        self.learnt
            .present_kinds
            .get_or_init(gather)
            .iter()
            .map(|(group, kind)| (group.as_str(), kind.as_str()))
            .collect()
    }

    fn shelved(&self, group: &str, kind: &str, namespace: &str, with_manifests: bool) -> Vec<Value> {
        let (key, shelves) = ((group.into(), kind.into()), &self.learnt.shelves);
        let known = shelves.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned();
        let shelf = known.unwrap_or_else(|| {
            let mut shelves = shelves.write().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(shelves.entry(key).or_insert_with(|| Arc::new(self.gather_shelf(group, kind))))
        });
        let places = shelf.get(namespace).into_iter().flatten().filter(|place| place.is_mock || with_manifests);
        let set = |place: &Place| if place.is_mock { &self.mocks.objects } else { self.manifests };
        places.map(|place| self.stored(&set(place)[place.id])).collect()
    }

    fn gather_shelf(&self, group: &str, kind: &str) -> Shelf {
        let (mut shelf, mut seen) = (Shelf::default(), HashSet::default());
        for (set, is_mock) in self.sets().into_iter().zip([true, false]) {
            for (id, resource) in set.of_kind(group, kind) {
                let namespace = or_default(resource.namespace());
                if seen.insert((namespace, resource.name())) {
                    for key in ["", namespace] {
                        shelf.entry(key.into()).or_default().push(Place { is_mock, id });
                    }
                }
            }
        }
        shelf
    }

    fn is_cluster_scoped(&self, group: &str, kind: &str) -> bool {
        self.declared(group, kind).is_some_and(|info| !info.namespaced)
    }

    fn stored(&self, resource: &Resource) -> Value {
        let (mut object, Identity { group, kind, namespace, .. }) = (resource.value().clone(), resource.identity());
        if object["metadata"]["namespace"].text().is_empty() && !self.is_cluster_scoped(group, kind) {
            _ = object.set(&path!["metadata", "namespace"], or_default(namespace));
        }
        if self.view == View::Cluster {
            object = defaulted(&object, self.manifests);
        }
        if !secrets::is_secret(&object) {
            return object;
        }
        self.learnt.has_served_secret.store(true, Ordering::Relaxed);
        if self.masks_secrets { secrets::masked(&object) } else { object }
    }

    /// A Namespace from the values, the mocks or the manifests. Kyverno's CLI mostly reads the values alone.
    ///
    /// In the cluster view it has the label `kubernetes.io/metadata.name`.
    pub fn namespace(&self, name: &str) -> Lookup {
        match self.learnt.namespaces.get_or_init(|| self.gather_namespaces()).get(name) {
            Some(namespace) => Lookup::Found(namespace.clone()),
            None if self.view == View::KyvernoCli => Lookup::Absent,
            None => Lookup::Unknown,
        }
    }

    fn gather_namespaces(&self) -> HashMap<Str, Value> {
        let is_cluster = self.view == View::Cluster;
        let [mocked, written] = self.sets().map(|set| set.of_kind("", "Namespace").map(|(_, found)| found.value()));
        let all = written.chain(mocked).filter(|_| self.answers_api_calls());
        let entry = |namespace: &Value| {
            let name = Str::from(namespace["metadata"]["name"].text());
            let mut namespace = namespace.clone();
            if is_cluster {
                _ = namespace.set(&path!["metadata", "labels", "kubernetes.io/metadata.name"], name.clone());
            }
            (name, namespace)
        };
        all.chain(&self.values().namespaces).map(entry).collect()
    }

    /// A Context file's entry for an image: `resolvedImage`, `manifest`, `config` and the rest.
    pub fn image(&self, reference: &str) -> Option<&'a Value> {
        self.mocks.images.iter().find(|entry| entry["image"].text() == reference)
    }

    /// The mocked answer to a call to a URL or an API path.
    pub fn response(&self, method: &str, url: &str) -> Option<&'a Response> {
        let find = |method: &str| {
            self.mocks.responses.iter().find(|it| it.url == url && it.method.eq_ignore_ascii_case(method))
        };
        find(method).or_else(|| find(""))
    }

    /// The mocked data of a GlobalContextEntry.
    pub fn global_entry(&self, name: &str) -> Option<&'a Value> {
        self.mocks.global_entries.get(name)
    }
}
