//! Replays one captured AdmissionReview through the pipeline.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::diagnostic::{Diagnostic, any_error};
use crate::patch::json_patch_between;
use crate::pipeline::Outcome;
use crate::resource::{Cause, Id, ResourceSet};
use crate::session::Session;
use crate::source::Source;
use crate::yaml::{self, Document, Map, Path, Value, path};

const API_VERSIONS: [&str; 2] = ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];

pub(crate) struct Review(Arc<Document>);

impl Review {
    pub fn read(source: &Arc<Source>) -> Result<Self, Vec<Diagnostic>> {
        let mut diagnostics = Vec::new();
        let mut documents = yaml::read(source, &mut diagnostics);
        documents.retain(|document| !document.value().is_null());
        if any_error(&diagnostics) {
            return Err(diagnostics);
        }
        let malformed = |message: &str| {
            Diagnostic::error("bad-review", message).help("pass one AdmissionReview, as the API server sends it")
        };
        let [document] = &documents[..] else {
            return Err(malformed("standard input does not hold exactly one document").into());
        };
        let (review, request) = (document.value(), &document.value()["request"]);
        let is_object = |key: &str| matches!(request[key], Value::Map(_) | Value::Null);
        let (at, flaw) =
            if review["kind"].text() != "AdmissionReview" || !API_VERSIONS.contains(&review["apiVersion"].text()) {
                (path!["kind"], "this is no AdmissionReview of admission.k8s.io/v1 or v1beta1")
            } else if request.as_map().is_none() {
                (Path::default(), "the review has no `request`")
            } else if !is_object("object") || !is_object("oldObject") {
                (path!["request", "object"], "the request's object is not a mapping")
            } else {
                return Ok(Self(document.clone()));
            };
        Err(malformed(flaw).at(document.locate(&at)).into())
    }

    fn request(&self) -> &Value {
        &self.0.value()["request"]
    }

    /// The object as it was sent, or for a deletion the one that goes.
    fn subject(&self) -> &Value {
        Some(&self.request()["object"]).filter(|object| !object.is_null()).unwrap_or(&self.request()["oldObject"])
    }

    /// What the request says of the object and the object itself does not.
    fn implied(&self) -> Vec<(Path, Value)> {
        let (request, kind) = (self.request(), &self.request()["kind"]);
        let slash = if kind["group"].text().is_empty() { "" } else { "/" };
        let is_namespace = kind["kind"].text() == "Namespace";
        let mut implied = vec![
            (path!["apiVersion"], format!("{}{slash}{}", kind["group"].text(), kind["version"].text()).into()),
            (path!["kind"], kind["kind"].clone()),
            (path!["metadata", "name"], request["name"].clone()),
            (path!["metadata", "namespace"], if is_namespace { Value::Null } else { request["namespace"].clone() }),
        ];
        // Reviews and other objects that are never stored have no name at all.
        if request["name"].text().is_empty() && self.subject()["metadata"]["name"].text().is_empty() {
            implied.push((path!["metadata", "generateName"], "unnamed-".into()));
        }
        implied.retain(|(at, value)| !value.text().is_empty() && self.subject()[at].is_null());
        implied
    }

    /// Puts the request's object in the set, in place of any of its identity, and tells the session who sent it.
    pub fn enter(&self, set: &mut ResourceSet, session: &mut Session) -> Id {
        let mut object = self.subject().clone();
        self.implied().into_iter().for_each(|(at, value)| drop(object.set(&at, value)));
        let cause = Cause::new("the request", self.0.locate(&path!["request", "object"]));
        if let Some(stored) = set.id_of(&set.identify(&object)) {
            set.get_mut(stored).remove(&cause);
        }
        let id = set.add(&cause, object);
        session.diagnostics.extend(set[id].problems());
        session.read_certificates(set);
        let context = &mut session.settings.plan.context;
        context.admission = Some((self.request().clone(), id));
        if self.request()["userInfo"].entries().next().is_some() {
            context.requester = self.request()["userInfo"].clone();
        }
        id
    }

    pub fn respond(&self, outcome: &Outcome, id: Id) -> Value {
        let (denials, warnings): (Vec<_>, Vec<_>) =
            crate::report::findings::diagnostics(&outcome.findings).into_iter().partition(Diagnostic::is_error);
        let is_allowed = !outcome.findings.blocks();
        let mut response =
            Map::from_iter([("uid", Value::from(self.request()["uid"].text())), ("allowed", is_allowed.into())]);
        let patch = self.patch(outcome.set[id].as_written());
        if !is_allowed {
            let reasons: Vec<_> = denials.iter().map(|denial| denial.message.as_str()).collect();
            response
                .insert("status", Map::from_iter([("code", Value::Int(403)), ("message", reasons.join("; ").into())]));
        } else if !patch.is_empty() {
            response.insert("patchType", "JSONPatch");
            response.insert("patch", BASE64_STANDARD.encode(Value::from(patch).to_string()));
        }
        if !warnings.is_empty() {
            response.insert(
                "warnings",
                warnings.into_iter().map(|warning| Value::from(warning.message)).collect::<Value>(),
            );
        }
        let review = self.0.value();
        Map::from_iter([
            ("apiVersion", review["apiVersion"].clone()),
            ("kind", review["kind"].clone()),
            ("response", response.into()),
        ])
        .into()
    }

    /// The operations that turn the sent object into `rendered`. As Juju does, it adds an empty map and then its labels.
    fn patch(&self, mut rendered: Value) -> Vec<Value> {
        let mut sent = self.request()["object"].clone();
        if sent.is_null() || matches!(self.request()["operation"].text(), "DELETE" | "CONNECT") {
            return Vec::new();
        }
        for (at, implied) in self.implied() {
            if rendered[&at] == implied {
                rendered.remove(&at);
            }
        }
        if sent["metadata"].is_null() && rendered["metadata"].entries().next().is_none() {
            rendered.remove(&path!["metadata"]);
            sent.remove(&path!["metadata"]);
        }
        let mut operations = Vec::new();
        for at in [path!["metadata"], path!["metadata", "labels"]] {
            if sent[&at].entries().next().is_none()
                && rendered[&at].entries().next().is_some()
                && sent.set(&at, Map::new()).is_ok()
            {
                operations.push(
                    Map::from_iter([
                        ("op", Value::from("add")),
                        ("path", at.to_pointer().into()),
                        ("value", Map::new().into()),
                    ])
                    .into(),
                );
            }
        }
        operations.extend(json_patch_between(&sent, &rendered));
        operations
    }
}
