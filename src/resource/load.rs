//! Finds the objects in documents, as kubectl would, and refuses what it would refuse or lose.

use std::sync::Arc;

use super::{CONFIG_API_VERSION, Origin, Resource, kinds};
use crate::diagnostic::Diagnostic;
use crate::yaml::{Document, Map, Path, Step, Value, path};

/// What one file holds.
#[derive(Default)]
pub(super) struct Loaded {
    pub documents: Vec<Arc<Document>>,
    pub resources: Vec<Resource>,
    pub diagnostics: Vec<Diagnostic>,
}

pub(super) fn load(mut documents: Vec<Arc<Document>>) -> Loaded {
    let mut loaded = Loaded::default();
    if !documents.iter().any(|document| resembles_object(document.value())) {
        if let Some(other) = documents.iter().find(|document| !document.value().is_null()) {
            let message = format!("{} holds no Kubernetes object, and is skipped", other.source().name());
            loaded.diagnostics.push(Diagnostic::note("not-a-manifest", message));
        }
        return loaded;
    }
    documents.retain(|document| !is_config(document.value()));
    if documents.iter().all(|document| document.value().is_null()) {
        return loaded;
    }
    loaded.resources.reserve_exact(documents.len());
    for document in documents.iter().filter(|document| !document.value().is_null()) {
        match document.value().get("items") {
            Some(items) => loaded.open_list(document, items),
            None => loaded.add(document, None, document.value().clone()),
        }
    }
    loaded.documents = documents;
    loaded
}

/// Whether it configures precast or a policy test. No cluster serves those kinds.
fn is_config(value: &Value) -> bool {
    let api_version = value["apiVersion"].text();
    api_version == CONFIG_API_VERSION || api_version.starts_with("cli.kyverno.io/")
}

fn resembles_object(value: &Value) -> bool {
    let is_typed = |value: &Value| value.get("apiVersion").is_some() || value["kind"].as_str().is_some();
    is_typed(value)
        || value["metadata"].get("name").is_some() && ["spec", "data"].iter().any(|key| value.get(key).is_some())
        || value.items().iter().any(|item| is_typed(item) && item.get("metadata").is_some())
}

impl Loaded {
    fn refuse(&mut self, document: &Document, at: &[Step], message: String, help: &str) {
        self.diagnostics.push(Diagnostic::error("bad-object", message).at(document.locate(at)).help(help));
    }

    fn open_list(&mut self, document: &Arc<Document>, items: &Value) {
        let list = document.value();
        let kind = list["kind"].text();
        if kind.is_empty() {
            return self.refuse(document, &[], "this list has no `kind`".into(), "add `kind: List`");
        }
        let holds_objects = items.items().first().is_some_and(|item| item.get("kind").is_some());
        if !kind.ends_with("List") && !holds_objects || !matches!(items, Value::List(_) | Value::Null) {
            let message = format!("kubectl takes this {kind} for a list of objects, as it has a top-level `items`");
            return self.refuse(
                document,
                &path!["items"],
                message,
                "move `items` under another key, or list objects in it",
            );
        }
        for (index, item) in items.items().iter().enumerate().filter(|(_, item)| !is_config(item)) {
            if item.get("items").is_some() {
                let help = "move its items to the outer list";
                self.refuse(
                    document,
                    &path!["items", index, "items"],
                    "kubectl refuses a list inside a list".into(),
                    help,
                );
            } else if item.as_map().is_some() && item.get("kind").is_none() && item.get("apiVersion").is_none() {
                let implied =
                    [("apiVersion", list["apiVersion"].clone()), ("kind", kind.trim_end_matches("List").into())];
                let own = item.entries().map(|(key, value)| (key.as_str(), value.clone()));
                self.add(document, Some(index), implied.into_iter().chain(own).collect::<Map>().into());
            } else {
                self.add(document, Some(index), item.clone());
            }
        }
    }

    fn add(&mut self, document: &Arc<Document>, item: Option<usize>, value: Value) {
        let resource = Resource::new(value, Origin::Input { document: Arc::clone(document), item });
        let problems = resource.problems();
        if problems.is_empty() {
            self.resources.push(resource);
        }
        self.diagnostics.extend(problems);
    }
}

impl Resource {
    /// Why kubectl would refuse this object before it looks at its kind.
    pub(crate) fn problems(&self) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        let mut refuse = |at: Path, message: String, help: &str| {
            problems.push(Diagnostic::error("bad-object", message).at(self.locate(&at)).help(help));
        };
        let (value, metadata) = (self.value(), &self.value()["metadata"]);
        if value.as_map().is_none() {
            let help = "put `---` between objects, or list them under `items` of a `v1` `List`";
            refuse(Path::default(), format!("expected a Kubernetes object, found {}", value.kind_name()), help);
            return problems;
        }
        let is_named =
            !metadata["name"].is_null() && metadata["name"] != "".into() || !metadata["generateName"].text().is_empty();
        let present = [
            ("apiVersion", !self.api_version().is_empty()),
            ("kind", !self.kind().is_empty()),
            ("metadata.name", is_named || self.is_omitted()),
        ];
        if present.iter().any(|(_, is_there)| !is_there) {
            let missing: Vec<_> =
                present.iter().filter(|(_, is_there)| !is_there).map(|(key, _)| format!("`{key}`")).collect();
            let help = "add what is missing; if the file is no manifest, leave it out with `--exclude`";
            refuse(Path::default(), format!("this object has no {}", missing.join(" and no ")), help);
        }
        // No policy would match such a kind, and no server has it.
        let kind = self.kind();
        if let Some(meant) = kinds::miscased(&self.identity.group, kind) {
            refuse(path!["kind"], format!("there is no kind `{kind}`"), &format!("did you mean `{meant}`?"));
        } else if !kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            refuse(path!["kind"], format!("there is no kind `{kind}`"), "a kind has only ASCII letters and digits");
        }
        let is_text = |value: &Value| matches!(value, Value::Str(_) | Value::Null);
        let not_text = |at: &Path| format!("`{at}` reads as {}, but must be a string", value[at].kind_name());
        for key in ["name", "namespace"].into_iter().filter(|key| !is_text(&metadata[*key])) {
            let at = path!["metadata", key];
            refuse(at.clone(), not_text(&at), "put it in quotes");
        }
        for section in ["labels", "annotations"] {
            if !matches!(metadata[section], Value::Map(_) | Value::Null) {
                let message =
                    format!("`metadata.{section}` is {}, but must be a mapping", metadata[section].kind_name());
                refuse(path!["metadata", section], message, "write a `key: value` line for each");
            }
            for (key, _) in metadata[section].entries().filter(|(_, value)| !is_text(value)) {
                let at = path!["metadata", section, key];
                refuse(at.clone(), not_text(&at), "put it in quotes");
            }
        }
        problems
    }
}
