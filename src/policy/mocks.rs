//! What a user says about the cluster beside the manifests, in the side files of Kyverno's CLI.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Requester, Values};
use crate::resource::kinds::Kinds;
use crate::resource::{Cause, Identity, ResourceSet};
use crate::yaml::{Str, Value};

/// The answer to an HTTP or API call.
#[derive(Clone, Debug)]
pub(crate) struct Response {
    /// Empty for any.
    pub method: Str,
    /// A URL, or the path of an API call.
    pub url: Str,
    pub status: i64,
    pub body: Value,
}

/// Everything that stands in for a cluster, but for the manifests.
#[derive(Clone, Default)]
pub(crate) struct Mocks {
    pub values: Values,
    /// From a UserInfo file.
    pub requester: Option<Requester>,
    /// Context, parameter, target and clone resources.
    pub(super) objects: ResourceSet,
    /// The group and name of each kind of which the cluster holds nothing but these objects.
    pub(super) complete_kinds: BTreeSet<(Str, Str)>,
    /// What the CRDs among the objects declare.
    pub(super) kinds: Kinds,
    /// Whether a ClusterResource file is among them, which makes Kyverno's CLI answer API calls.
    pub has_cluster: bool,
    /// A Context file's `images`.
    pub images: Vec<Value>,
    pub responses: Vec<Response>,
    /// The data of each GlobalContextEntry.
    pub global_entries: HashMap<Str, Value>,
}

impl Mocks {
    /// Adds an object, unless one of its identity is there.
    pub fn add_object(&mut self, object: &Value) {
        if self.objects.id_of(&self.objects.identify(object)).is_some() {
            return;
        }
        if object["kind"].text() == "CustomResourceDefinition" {
            self.kinds.learn(object);
        }
        self.objects.add(&Cause::new("a mock", None), object.clone());
    }

    /// Adds an object of a Context file, which is taken to list all of its kind.
    pub(super) fn add_context(&mut self, object: &Value) {
        let Identity { group, kind, .. } = Identity::stated_by(object);
        self.complete_kinds.insert((group, kind));
        self.add_object(object);
    }
}
