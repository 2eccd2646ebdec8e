//! One object, where it came from, and what was done to it.

use std::sync::Arc;

use super::{Cause, GENERATED_FILE, Identity};
use crate::source::Location;
use crate::yaml::{Document, Map, Path, Step, Value, path};

/// A Kubernetes object as the pipeline leaves it.
#[derive(Clone, Debug)]
pub struct Resource {
    value: Value,
    pub(super) identity: Identity,
    origin: Origin,
    changes: Vec<Change>,
    omitted: bool,
    removed_by: Option<Cause>,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// A document, or one of its `items`.
    Input {
        document: Arc<Document>,
        item: Option<usize>,
    },
    Derived(Cause),
}

/// One edit. What it gave is the next one's `before`, or the object's value.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub cause: Cause,
    pub before: Value,
}

/// Whether a host keeps its own books in this annotation. Rules never see those, and all go back.
fn is_bookkeeping(key: &str) -> bool {
    key.starts_with("internal.config.kubernetes.io/")
        || key.starts_with("postrenderer.helm.sh/")
        || key.starts_with("kustomize.config.k8s.io/")
        || matches!(key, "config.k8s.io/id" | "config.kubernetes.io/index" | "config.kubernetes.io/path")
}

impl Resource {
    pub(super) fn new(mut value: Value, origin: Origin) -> Self {
        let annotations = &value["metadata"]["annotations"];
        if annotations.entries().any(|(key, _)| is_bookkeeping(key)) {
            let visible = annotations.entries().filter(|(key, _)| !is_bookkeeping(key));
            let visible: Map = visible.map(|(key, value)| (key.clone(), value.clone())).collect();
            let at = path!["metadata", "annotations"];
            if visible.is_empty() { drop(value.remove(&at)) } else { drop(value.set(&at, visible)) }
        }
        let omitted = value["metadata"]["annotations"]["config.kubernetes.io/local-config"].text() == "true";
        Self { identity: Identity::stated_by(&value), value, origin, changes: Vec::new(), omitted, removed_by: None }
    }

    /// The object's body.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Which object it is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Why it was added or changed, in order.
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        let added = if let Origin::Derived(cause) = &self.origin { Some(cause) } else { None };
        added.into_iter().chain(self.changes.iter().map(|change| &change.cause))
    }

    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        self.identity.kind == kind && self.identity.group == group
    }

    pub(crate) fn api_version(&self) -> &str {
        self.value["apiVersion"].text()
    }

    pub(crate) fn kind(&self) -> &str {
        &self.identity.kind
    }

    pub(crate) fn name(&self) -> &str {
        &self.identity.name
    }

    /// Its own or the assumed namespace; empty if it has none or none is known.
    pub(crate) fn namespace(&self) -> &str {
        &self.identity.namespace
    }

    pub(crate) fn labels(&self) -> &Value {
        &self.value["metadata"]["labels"]
    }

    /// An annotation's value. A null one is empty.
    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.value["metadata"]["annotations"].get(key).map(Value::text)
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(crate) fn document(&self) -> Option<&Arc<Document>> {
        if let Origin::Input { document, .. } = &self.origin { Some(document) } else { None }
    }

    /// Whether it was read from the file in which precast keeps what it derived.
    pub(crate) fn is_in_generated_file(&self) -> bool {
        let file = self.document().and_then(|document| document.source().path()?.file_name());
        file.is_some_and(|name| name == GENERATED_FILE)
    }

    pub(crate) fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The body before any change.
    pub(crate) fn original(&self) -> &Value {
        self.changes.first().map_or(&self.value, |change| &change.before)
    }

    /// Replaces the body, and records why. An equal body is no change.
    pub(crate) fn replace(&mut self, cause: &Cause, value: Value) {
        if value != self.value {
            // Most objects change once, and a first push would make room for four.
            self.changes.reserve_exact(usize::from(self.changes.is_empty()));
            self.changes.push(Change { cause: cause.clone(), before: std::mem::replace(&mut self.value, value) });
        }
    }

    /// Leaves it out of the output, as `local-config` objects are. In-place and KRM runs keep it.
    pub(crate) fn omit(&mut self) {
        self.omitted = true;
    }

    /// Whether it is only context, and never reaches the cluster.
    pub(crate) fn is_omitted(&self) -> bool {
        self.omitted
    }

    /// Deletes it, from the sources too in an in-place run.
    pub(crate) fn remove(&mut self, cause: &Cause) {
        self.removed_by = Some(cause.clone());
    }

    pub(crate) fn removed_by(&self) -> Option<&Cause> {
        self.removed_by.as_ref()
    }

    /// The object as its document has it.
    pub(crate) fn as_read(&self) -> Option<&Value> {
        let Origin::Input { document, item } = &self.origin else { return None };
        Some(item.map_or(document.value(), |index| &document.value()["items"][index]))
    }

    /// The body with the host's annotations back in it.
    pub(crate) fn as_written(&self) -> Value {
        let mut value = self.value.clone();
        let read = self.as_read().map(|read| read["metadata"]["annotations"].entries());
        for (key, hidden) in read.into_iter().flatten().filter(|(key, _)| is_bookkeeping(key)) {
            _ = value.set(&path!["metadata", "annotations", key], hidden.clone());
        }
        value
    }

    /// `path` as counted from the document's root.
    fn in_document(&self, path: &[Step]) -> Option<(&Document, Path)> {
        let Origin::Input { document, item } = &self.origin else { return None };
        Some((document, item.map_or_else(|| path.into(), |index| path!["items", index].join(path))))
    }

    /// Where a field of the current body stands in the source, or else its nearest ancestor.
    ///
    /// A derived object stands where its cause does.
    pub fn locate(&self, path: &[Step]) -> Option<Location> {
        match &self.origin {
            Origin::Derived(cause) => cause.location(),
            Origin::Input { .. } => {
                self.in_document(&self.path_as_read(path)).map(|(document, at)| document.locate(&at))
            }
        }
    }

    /// Where the value at `path` stands, all its lines, without its key.
    pub(crate) fn locate_value(&self, path: &[Step]) -> Option<Location> {
        self.in_document(path).map(|(document, at)| document.locate_value(&at)).or_else(|| self.locate(path))
    }

    /// How an unquoted scalar is spelt in the source: `1.30` where the value is 1.3.
    pub(crate) fn spelling(&self, path: &[Step]) -> Option<&str> {
        self.in_document(path).and_then(|(document, at)| document.spelling(&at))
    }

    /// Follows named list items to where they were before patches moved them.
    fn path_as_read(&self, path: &[Step]) -> Path {
        let mut found = Path::default();
        let (mut now, mut then) = (&self.value, self.original());
        for step in path {
            let earlier = match step {
                Step::Index(index)
                    if now[*index].get("name").is_some() && now[*index]["name"] != then[*index]["name"] =>
                {
                    let Some(at) = then.items().iter().position(|item| item["name"] == now[*index]["name"]) else {
                        break;
                    };
                    Step::Index(at)
                }
                _ => step.clone(),
            };
            let below = now.at(std::slice::from_ref(step)).zip(then.at(std::slice::from_ref(&earlier)));
            found.push(earlier);
            let Some(below) = below else { break };
            (now, then) = below;
        }
        found
    }

    /// The last change that wrote the value at `path`.
    pub(crate) fn written_by(&self, path: &[Step]) -> Option<&Cause> {
        let now = self.value.at(path);
        self.changes.iter().rev().find(|change| change.before.at(path) != now).map(|change| &change.cause)
    }
}
