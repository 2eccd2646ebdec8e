//! Finds the parameter objects that a binding or a rule refers to.

use super::expression::Stop;
use super::matching::selector;
use super::reader::{Part, Reader};
use crate::policy::{Lookup, Request, View};
use crate::resource::Selector;
use crate::yaml::{Map, Str, Value};

/// A `paramKind` and a `paramRef`.
pub(super) struct Params {
    api_version: Str,
    kind: Str,
    namespace: Str,
    name: Str,
    selector: Selector,
    allows_none: bool,
}

impl Params {
    /// None unless both are set: the policy then runs once, with null parameters.
    pub fn read(kind: &Value, reference: &Part<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        reader.keys(reference, "name namespace selector parameterNotFoundAction");
        (!kind.is_null() && reference.is_set()).then(|| Self {
            api_version: kind["apiVersion"].text().into(),
            kind: kind["kind"].text().into(),
            namespace: reference.get("namespace").text().into(),
            name: reference.get("name").text().into(),
            selector: selector(&reference.get("selector"), reader),
            allows_none: reader.choice(&reference.get("parameterNotFoundAction"), &["Deny", "Allow"]) == "Allow",
        })
    }

    /// One evaluation's `params` after another.
    pub fn each(this: Option<&Self>, request: &Request<'_>) -> Result<Vec<Value>, Stop> {
        this.map_or(Ok(vec![Value::Null]), |params| params.find(request))
    }

    /// Kyverno's CLI runs an admission policy once, with null if nothing is found and a list for a selector.
    pub fn as_in_cli(this: Option<&Self>, request: &Request<'_>) -> Value {
        let Some(params) = this else { return Value::Null };
        let group = request.cluster.kind(&params.api_version, &params.kind).group;
        let mut found = request
            .cluster
            .known(&group, &params.kind, &params.namespace)
            .into_iter()
            .filter(|it| params.selects(it))
            .peekable();
        match found.peek() {
            Some(_) if params.name.is_empty() => Map::from_iter([("items", found.collect::<Value>())]).into(),
            _ => found.next().unwrap_or_default(),
        }
    }

    fn selects(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        (self.name.is_empty() || metadata["name"].text() == self.name) && self.selector.matches(&metadata["labels"])
    }

    fn find(&self, request: &Request<'_>) -> Result<Vec<Value>, Stop> {
        let cluster = request.cluster;
        let kind = cluster.kind(&self.api_version, &self.kind);
        let is_declared = cluster.manifests.kinds().get(&kind.group, &kind.name).is_some();
        let misconfigured = |why: &str| Err(Stop::Error(format!("failed to configure binding: {why}")));
        let namespace = match (kind.is_namespaced, self.namespace.as_str()) {
            (false, "") => "",
            (false, _) => {
                return misconfigured("paramRef.namespace must not be provided for a cluster-scoped `paramKind`");
            }
            (true, "") if request.namespace.is_empty() && is_declared => {
                return misconfigured(
                    "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
                );
            }
            (true, "") => &request.namespace,
            (true, namespace) => namespace,
        };
        let look_in = |namespace| match self.name.as_str() {
            "" => {
                let found = cluster.known(&kind.group, &kind.name, namespace).into_iter().filter(|it| self.selects(it));
                (found.collect(), cluster.list(&kind.group, &kind.name, namespace).is_some())
            }
            name => match cluster.get(&kind.group, &kind.name, namespace, name) {
                Lookup::Found(object) => (vec![object], true),
                missing => (Vec::new(), matches!(missing, Lookup::Absent)),
            },
        };
        let (mut found, is_certain): (Vec<_>, _) = look_in(namespace);
        // Without its CRD, a parameter that names no namespace may well be cluster-scoped.
        if found.is_empty() && !is_declared && self.namespace.is_empty() {
            let unplaced = cluster.manifests.of_kind(&kind.group, &kind.name).map(|(_, resource)| resource.value());
            found.extend(unplaced.filter(|it| it["metadata"]["namespace"].is_null() && self.selects(it)).cloned());
        }
        match (found.is_empty(), is_certain || cluster.view == View::KyvernoCli) {
            (false, _) => Ok(found),
            (true, false) => {
                let what =
                    if self.name.is_empty() { "that the selector matches".into() } else { format!("`{}`", self.name) };
                Err(Stop::Undecided(format!(
                    "the input has no {} {what} to take the parameters from: add it",
                    self.kind
                )))
            }
            (true, true) if self.allows_none => Err(Stop::Skip),
            (true, true) => misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction"),
        }
    }
}

/// Joins the results for several parameter objects: the gravest counts, and only skips make a skip.
pub(super) fn gravest(results: impl Iterator<Item = Result<(), Stop>>) -> Result<(), Stop> {
    let rank = |result: &Result<(), Stop>| match result {
        Err(Stop::Fail(_)) => 0,
        Err(Stop::Error(_)) => 1,
        Err(Stop::Undecided(_)) => 2,
        Ok(()) => 3,
        Err(Stop::Skip) => 4,
    };
    results.min_by_key(rank).unwrap_or(Ok(()))
}
