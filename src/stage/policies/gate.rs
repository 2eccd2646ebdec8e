//! Turns manifests into the requests that an API server would hand to its admission chain.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Run, Settings};
use crate::policy::{Cluster, Kind, Learnt, Operation, Request, Route, View};
use crate::resource::defaults::defaulted;
use crate::resource::rbac::or_default;
use crate::resource::{Id, Resource, ResourceSet};
use crate::stage::Context;
use crate::yaml::{Value, path};

pub(super) fn cluster<'a>(
    settings: &'a Settings,
    context: &Context,
    set: &'a ResourceSet,
    learnt: &Arc<Learnt>,
) -> Cluster<'a> {
    let mut cluster = Cluster::new(View::Cluster, context.now, set, &settings.mocks).sharing(learnt);
    cluster.version = context.kube_version;
    if !context.requester.is_null() {
        cluster.set_requester(&context.requester);
    }
    cluster
}

/// The way in for some objects of a set.
pub(super) struct Gate<'a> {
    cluster: Cluster<'a>,
    /// By `apiVersion` and `kind`.
    routes: HashMap<(&'a str, &'a str), Route>,
    /// The request of an AdmissionReview.
    captured: Option<&'a Value>,
}

impl<'a> Gate<'a> {
    pub fn new(run: &Run<'a>, set: &'a ResourceSet, subjects: &[Id]) -> Self {
        let cluster = cluster(run.settings, run.context, set, &run.learnt.clone().unwrap_or_default());
        let captured = run.context.admission.as_ref().map(|(request, _)| request);
        let mut routes = HashMap::default();
        for resource in subjects.iter().map(|&id| &set[id]) {
            routes.entry((resource.api_version(), resource.kind())).or_insert_with(|| {
                let own = cluster.kind_of(resource.value());
                run.engine.route(captured.map_or(own.clone(), |request| captured_kind(&cluster, request, own)))
            });
        }
        Self { cluster, routes, captured }
    }

    /// The route of one of the subjects that this gate was made for.
    pub fn route(&self, resource: &'a Resource) -> &Route {
        &self.routes[&(resource.api_version(), resource.kind())]
    }

    /// A captured request has them already.
    pub fn with_defaults(&self, route: &Route, object: Value) -> Value {
        if route.needs_defaults && self.captured.is_none() {
            defaulted(&object, self.cluster.manifests)
        } else {
            object
        }
    }

    pub fn request<'r>(&'r self, resource: &Resource, route: &'r Route) -> Request<'r> {
        let stated = self.captured.map_or("", |request| request["namespace"].text());
        let namespace = if stated.is_empty() { or_default(resource.namespace()) } else { stated };
        let mut object = resource.value().clone();
        let at = path!["metadata", "namespace"];
        if !route.kind.is_namespaced {
            object.remove(&at);
        } else if object[&at].text() != namespace {
            _ = object.set(&at, namespace);
        }
        let mut request = Request::new(&self.cluster, &route.kind, self.with_defaults(route, object));
        if let Some(captured) = self.captured {
            request.operation = Operation::named(captured["operation"].text()).unwrap_or_default();
            request.old_object = captured["oldObject"].clone();
            let rest = captured.entries().filter(|(key, _)| !matches!(key.as_str(), "object" | "oldObject"));
            request.captured = Value::Map(rest.map(|(key, value)| (key.clone(), value.clone())).collect());
            if request.name.is_empty() {
                request.name = captured["name"].text().into();
            }
            if request.operation == Operation::Delete {
                request.object = Value::Null;
            }
        }
        request
    }
}

/// The API server says which resource a request is for, which is better than a guess from its object.
fn captured_kind(cluster: &Cluster<'_>, request: &Value, own: Kind) -> Kind {
    let [group, version, plural] = ["group", "version", "resource"].map(|key| request["resource"][key].text());
    if plural.is_empty() {
        return own;
    }
    let name = cluster.kind_of_plural(group, plural).unwrap_or(own.name);
    let known = cluster.kind(&format!("{group}/{version}"), &name);
    let is_guess = cluster.manifests.kinds().get(group, &name).is_none();
    Kind {
        plural: plural.into(),
        subresource: request["subResource"].text().into(),
        is_namespaced: if is_guess { !request["namespace"].text().is_empty() } else { known.is_namespaced },
        ..known
    }
}
