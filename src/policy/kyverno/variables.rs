//! The variables that every rule starts with: `request`, `images`, the service account and a values file's.

use std::cell::{Cell, OnceCell};

use super::images;
use super::matching::{UNKNOWN_REQUESTER, UNKNOWN_ROLES};
use crate::expr::jmespath::{Error, Meter, Result};
use crate::patch;
use crate::policy::{Operation, Request, Setting, View};
use crate::yaml::{Map, Step, Str, Value, path};

const BUILT_IN: [&str; 4] = ["request", "images", "serviceAccountName", "serviceAccountNamespace"];

/// One evaluation of one rule.
pub(super) struct Run<'a> {
    pub request: &'a Request<'a>,
    pub meter: Meter,
    /// How many stand-ins for random values were drawn.
    pub draws: Cell<usize>,
    /// The variables that a values file sets or changes.
    given: Value,
    built_in: [OnceCell<Option<Value>>; 4],
}

impl<'a> Run<'a> {
    pub fn new(request: &'a Request<'a>, settings: &[Setting]) -> Self {
        let mut run = Self {
            request,
            meter: Meter::default(),
            draws: Cell::new(0),
            given: Value::Null,
            built_in: Default::default(),
        };
        for setting in settings {
            if let Some(Step::Key(name)) = setting.0.first()
                && let Some(value) = run.get(name).cloned()
            {
                _ = run.given.set(&path![name], value);
            }
            merge(&mut run.given, setting);
        }
        run
    }

    pub fn given(&self, name: &str) -> Option<&Value> {
        self.given.get(name)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.given(name).or_else(|| {
            let at = BUILT_IN.iter().position(|known| *known == name)?;
            self.built_in[at].get_or_init(|| self.build(name)).as_ref()
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        BUILT_IN.into_iter().chain(self.given.entries().map(|(name, _)| name.as_str()))
    }

    fn build(&self, name: &str) -> Option<Value> {
        struct RequestVariable(Value);
        let request = self.request;
        match name {
            "request" => Some(request.memo(|| RequestVariable(request_variable(request))).0.clone()),
            "images" => images_variable(request).ok()?,
            _ => {
                let user = request.cluster.requester()?.user_info["username"].text();
                let account = user.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':'));
                let (namespace, account) = account.unwrap_or_default();
                Some(if name == "serviceAccountName" { account } else { namespace }.into())
            }
        }
    }

    /// Refuses to read images that do not parse, or about a requester of whom not enough is known.
    pub fn check_known(&self, path: &[Str]) -> Result<()> {
        let cluster = self.request.cluster;
        let part = path.get(1).map(Str::as_str);
        let is_about_roles = match (path[0].as_str(), part) {
            ("request", None | Some("roles" | "clusterRoles")) => true,
            ("request", Some("userInfo")) | ("serviceAccountName" | "serviceAccountNamespace", _) => false,
            ("images", _) if self.given("images").is_none() => return images_variable(self.request).map(drop),
            _ => return Ok(()),
        };
        let reason = match cluster.requester() {
            None => UNKNOWN_REQUESTER,
            Some(requester) if is_about_roles && !requester.knows_all_roles => UNKNOWN_ROLES,
            Some(_) => return Ok(()),
        };
        let is_given = self
            .given(&path[0])
            .is_some_and(|given| path[0] != "request" || given.get(part.unwrap_or("userInfo")).is_some());
        if is_given || cluster.view == View::KyvernoCli { Ok(()) } else { Err(Error::Undecided(reason.into())) }
    }
}

/// The object as a policy got it.
struct Unpatched(Value);

/// `request` after one of a policy's rules has `patched` its object. As in Kyverno, `images` does not follow.
pub(super) fn after_patch<'a>(request: &Request<'a>, patched: &Value) -> Request<'a> {
    let next = request.with_object(patched.clone());
    next.memo(|| Unpatched(request.subject().clone()));
    next
}

fn images_variable(request: &Request<'_>) -> Result<Option<Value>> {
    struct Images(Result<Option<Value>>);
    request.memo(|| Images(images::variable(&request.memo(|| Unpatched(request.subject().clone())).0))).0.clone()
}

fn request_variable(request: &Request<'_>) -> Value {
    let (admission, requester) = (request.admission(), request.cluster.requester());
    let list = |names: &[Str]| names.iter().cloned().map(Value::Str).collect::<Value>();
    let roles = requester.iter().flat_map(|it| [("roles", list(&it.roles)), ("clusterRoles", list(&it.cluster_roles))]);
    // Kyverno's CLI makes up no more of a request than this.
    let is_in_cli = |key: &str, value: &Value| {
        matches!(key, "operation" | "namespace" | "object" | "oldObject" | "userInfo") && !value.is_null()
    };
    let fields =
        admission.entries().filter(|(key, value)| request.cluster.view == View::Cluster || is_in_cli(key, value));
    fields.map(|(key, value)| (key.as_str(), value.clone())).chain(roles).collect::<Map>().into()
}

fn merge(variables: &mut Value, (path, value): &Setting) {
    if let Ok(place) = variables.place(path) {
        *place = patch::merge(place, value);
    }
}

/// The request as a values file changes it, and the settings that are left for the variables.
pub(super) fn adjust<'a>(request: &Request<'a>, settings: Vec<Setting>) -> (Request<'a>, Vec<Setting>) {
    let is_part = |path: &[Step]| {
        ["operation", "object", "oldObject"].iter().any(|part| path.starts_with(&path!["request", *part]))
    };
    let (parts, others): (Vec<_>, Vec<_>) = settings.into_iter().partition(|(path, _)| is_part(path));
    let named = parts.iter().rev().find(|(path, _)| *path == path!["request", "operation"]);
    let operation = named.and_then(|(_, name)| Operation::named(name.text())).unwrap_or(request.operation);
    let subject = || request.subject().clone();
    let (object, old_object) = match operation {
        _ if operation == request.operation => (request.object.clone(), request.old_object.clone()),
        Operation::Create | Operation::Connect => (subject(), Value::Null),
        Operation::Update => (subject(), subject()),
        Operation::Delete => (Value::Null, subject()),
    };
    let objects = Map::from_iter([("object", object), ("oldObject", old_object)]);
    let mut variables = Map::from_iter([("request", objects)]).into();
    parts.iter().for_each(|setting| merge(&mut variables, setting));
    let objects = &variables["request"];
    let mut adjusted =
        request.with_object(if operation == Operation::Delete { Value::Null } else { objects["object"].clone() });
    adjusted.old_object = objects["oldObject"].clone();
    adjusted.operation = operation;
    // An operation that is none of the four still shows in the variable.
    let odd_operation = named.filter(|(_, name)| name.text() != operation.name()).cloned();
    (adjusted, others.into_iter().chain(odd_operation).collect())
}
