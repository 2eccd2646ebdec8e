//! One object on its way into a cluster, as a policy sees it.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use super::{Cluster, Lookup};
use crate::yaml::{Map, Str, Value};

/// The kind that a request is for: under a subresource, the parent's. All is empty for a JSON payload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub group: Str,
    pub version: Str,
    pub name: Str,
    pub plural: Str,
    pub is_namespaced: bool,
    /// Such as `status` or `exec`; mostly empty.
    pub subresource: Str,
}

impl Kind {
    /// Whether the object is a suite's `jsonPayload`, and no Kubernetes object.
    pub fn is_payload(&self) -> bool {
        self.name.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    Connect,
}

impl Operation {
    pub fn name(self) -> &'static str {
        ["CREATE", "UPDATE", "DELETE", "CONNECT"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Create, Self::Update, Self::Delete, Self::Connect].into_iter().find(|known| known.name() == name)
    }
}

/// A request for admission. All policies of a phase share one, on one thread.
pub(crate) struct Request<'a> {
    pub cluster: &'a Cluster<'a>,
    pub kind: &'a Kind,
    pub operation: Operation,
    pub name: Str,
    /// Empty for a cluster-scoped object, but in Kyverno's CLI view, which says `default`.
    pub namespace: Str,
    /// With its namespace and, in the cluster view, the API's defaults. Null on DELETE.
    pub object: Value,
    /// Null on CREATE.
    pub old_object: Value,
    /// The request as a real AdmissionReview has it, for `uid`, `options` and the like. Mostly null.
    pub captured: Value,
    /// Whether a rule copied something of a Secret's values into the object, where no mask can find it.
    pub holds_copied_secret: bool,
    memos: RefCell<Vec<Rc<dyn Any>>>,
}

impl<'a> Request<'a> {
    /// A request to create `object`, whose name and namespace are taken as it states them.
    pub fn new(cluster: &'a Cluster<'a>, kind: &'a Kind, object: Value) -> Self {
        Self {
            cluster,
            kind,
            operation: Operation::Create,
            name: object["metadata"]["name"].text().into(),
            namespace: object["metadata"]["namespace"].text().into(),
            object,
            old_object: Value::Null,
            captured: Value::Null,
            holds_copied_secret: false,
            memos: RefCell::default(),
        }
    }

    /// The same request for another state of the object, with nothing remembered.
    pub fn with_object(&self, object: Value) -> Self {
        Self {
            object,
            old_object: self.old_object.clone(),
            captured: self.captured.clone(),
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            memos: RefCell::default(),
            ..*self
        }
    }

    /// The object, or on DELETE the old one: what rules match against.
    pub fn subject(&self) -> &Value {
        if self.object.is_null() { &self.old_object } else { &self.object }
    }

    /// The Namespace that the object is in. A cluster-scoped object has none.
    pub fn namespace_object(&self) -> Lookup {
        if self.namespace.is_empty() { Lookup::Absent } else { self.cluster.namespace(&self.namespace) }
    }

    /// What `make` gives, computed once for this request and shared among all policies. The type is the key.
    pub fn memo<T: 'static>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let known = self.memos.borrow().iter().find_map(|memo| Rc::clone(memo).downcast().ok());
        known.unwrap_or_else(|| {
            let made = Rc::new(make());
            self.memos.borrow_mut().push(Rc::clone(&made) as Rc<dyn Any>);
            made
        })
    }

    /// The `AdmissionRequest` that expressions call `request`. It lacks `userInfo` if the requester is unknown.
    pub fn admission(&self) -> Value {
        struct Admission(Value);
        self.memo(|| Admission(self.build_admission())).0.clone()
    }

    fn build_admission(&self) -> Value {
        let named = |key: &str, name: &Str| {
            let parts = [("group", &self.kind.group), ("version", &self.kind.version), (key, name)];
            Value::Map(parts.into_iter().map(|(key, text)| (key, text.clone())).collect())
        };
        let (kind, resource) = (named("kind", &self.kind.name), named("resource", &self.kind.plural));
        let mut fields = vec![
            ("uid", "".into()),
            ("kind", kind.clone()),
            ("resource", resource.clone()),
            ("requestKind", kind),
            ("requestResource", resource),
            ("name", self.name.clone().into()),
            ("namespace", self.namespace.clone().into()),
            ("operation", self.operation.name().into()),
            ("dryRun", false.into()),
            ("options", Value::Null),
        ];
        if !self.kind.subresource.is_empty() {
            fields.extend(["subResource", "requestSubResource"].map(|key| (key, self.kind.subresource.clone().into())));
        }
        fields.extend(self.captured.entries().map(|(key, value)| (key.as_str(), value.clone())));
        fields.extend(self.cluster.requester().map(|requester| ("userInfo", requester.user_info.clone())));
        fields.extend([("object", self.object.clone()), ("oldObject", self.old_object.clone())]);
        Map::from_iter(fields).into()
    }
}
