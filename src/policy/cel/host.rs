//! Answers an expression's questions from the request, the manifests and the mocks. The rest is undecided.

use std::cell::OnceCell;

use crate::expr::cel::{self, Check, Dialect, Error, Field, Global, Question};
use crate::policy::{Lookup, Request, View};
use crate::resource::rbac::{Access, service_account_groups, service_account_user};
use crate::resource::split_api_version;
use crate::yaml::{Map, Str, Value, path};

static NULL: Value = Value::Null;

pub(super) struct Host<'a> {
    pub request: &'a Request<'a>,
    dialect: Dialect,
    pub object: &'a Value,
    pub params: &'a Value,
    /// What the matching exceptions allow. Null for nothing.
    pub exceptions: &'a Value,
    /// A namespaced policy sees no other.
    pub home: &'a str,
    /// Whether `oldObject` is an empty map on creation, as in a ValidatingPolicy, and not null.
    pub has_empty_old_object: bool,
    /// The globals that are built when they are first read.
    built: [OnceCell<Value>; 4],
}

impl<'a> Host<'a> {
    pub fn new(request: &'a Request<'a>, dialect: Dialect) -> Self {
        let (object, built) = (&request.object, Default::default());
        Self {
            request,
            dialect,
            object,
            params: &NULL,
            exceptions: &NULL,
            home: "",
            has_empty_old_object: false,
            built,
        }
    }

    /// The same for another state of the object, or for a target.
    pub fn with_object<'b>(&'b self, object: &'b Value) -> Host<'b> {
        Host { object, built: self.built.clone(), ..*self }
    }

    fn is_cli(&self) -> bool {
        self.request.cluster.view == View::KyvernoCli
    }

    /// In Kyverno's CLI what is not mocked does not exist.
    fn unknown(&self, what: String, remedy: &str) -> Error {
        if self.is_cli() {
            Error::Failed(format!("{what} is not mocked"))
        } else {
            Error::Undecided(format!("{what} is not known offline: {remedy}"))
        }
    }

    /// As Go writes it: without the fields that are empty.
    fn admission(&self) -> Value {
        let admission = self.request.admission();
        let is_kept = |(key, value): &(&Str, &Value)| *key == "uid" || **value != "".into();
        let mut fields: Map =
            admission.entries().filter(is_kept).map(|(key, value)| (key.clone(), value.clone())).collect();
        if !fields.contains_key("userInfo") {
            fields.insert("userInfo", Map::new());
        }
        // A server takes a Namespace to be in itself.
        if super::matching::is_namespace(self.request.kind) && !fields.contains_key("namespace") {
            fields.insert("namespace", self.request.name.clone());
        }
        fields.into()
    }

    fn namespace(&self, fields: &[Field]) -> cel::Result<&Value> {
        let name = &self.request.namespace;
        let named = || Map::from_iter([("metadata", Map::from_iter([("name", name.clone())]))]).into();
        let reads_name = fields.iter().map(|field| field.name.as_str()).eq(["metadata", "name"]);
        let namespace = match self.request.namespace_object() {
            Lookup::Found(namespace) => namespace,
            Lookup::Unknown if !reads_name => return Err(Error::Undecided(unknown_namespace(name))),
            Lookup::Absent if name.is_empty() || self.dialect == Dialect::Kyverno => Value::Null,
            Lookup::Unknown | Lookup::Absent => named(),
        };
        Ok(self.built[0].get_or_init(|| namespace))
    }

    /// The group and kind of a resource, and the namespace to look in.
    fn address<'q>(
        &'q self,
        api_version: &'q str,
        resource: &str,
        namespace: Option<&'q str>,
    ) -> cel::Result<(&'q str, Str, &'q str)> {
        let (group, _) = split_api_version(api_version);
        if !self.home.is_empty() && namespace.is_some_and(|namespace| namespace != self.home) {
            return Err(Error::failed("a namespaced policy can only read its own namespace"));
        }
        let kind = self.request.cluster.kind_of_plural(group, resource);
        let kind = kind.ok_or_else(|| {
            self.unknown(format!("the resource `{resource}`"), "add its CRD and objects to the input")
        })?;
        Ok((group, kind, namespace.unwrap_or(self.home)))
    }

    fn allows(&self, check: &Check) -> cel::Result<Value> {
        let (request, cluster) = (self.request, self.request.cluster);
        let (user, groups) = match (&check.service_account, cluster.requester()) {
            (Some((namespace, name)), _) => {
                (service_account_user(namespace, name), service_account_groups(namespace).to_vec())
            }
            (None, Some(requester)) => {
                let groups = requester.user_info["groups"].items().iter().map(|group| group.text().into());
                (requester.user_info["username"].text().into(), groups.collect())
            }
            (None, None) => return Err(unknown_requester()),
        };
        let own = |text: &'a Str| if check.of_request { text.as_str() } else { "" };
        let access = Access {
            verb: &check.verb,
            group: if check.of_request { &request.kind.group } else { &check.group },
            resource: if check.of_request { &request.kind.plural } else { &check.resource },
            subresource: check.subresource.as_deref().unwrap_or(own(&request.kind.subresource)),
            name: check.name.as_deref().unwrap_or(own(&request.name)),
            namespace: check.namespace.as_deref().unwrap_or(own(&request.namespace)),
        };
        let (is_allowed, what) = match check.path.as_str() {
            "" => (cluster.rbac().allows(&user, &groups, &access), access.resource),
            path => (cluster.rbac().allows_path(&user, &groups, access.verb, path), path),
        };
        if is_allowed || self.is_cli() {
            return Ok(is_allowed.into());
        }
        let verb = access.verb;
        Err(Error::Undecided(format!(
            "no binding in the input lets `{user}` {verb} `{what}`, but one in the cluster may"
        )))
    }
}

pub(super) fn unknown_namespace(name: &str) -> String {
    format!("Namespace `{name}` is not in the input: add it, or give its labels in a values file")
}

fn unknown_requester() -> Error {
    Error::Undecided("this depends on who sends the object: name them with `--as`".into())
}

impl cel::Host for Host<'_> {
    fn global(&self, global: Global, fields: &[Field]) -> cel::Result<&Value> {
        Ok(match global {
            Global::Object => self.object,
            Global::Params => self.params,
            Global::NamespaceObject => self.namespace(fields)?,
            Global::OldObject if self.has_empty_old_object && self.request.old_object.is_null() => {
                self.built[1].get_or_init(|| Map::new().into())
            }
            Global::OldObject => &self.request.old_object,
            Global::Request => {
                let may_read_user = fields.first().is_none_or(|field| field.name == "userInfo");
                if may_read_user && !self.is_cli() && self.request.cluster.requester().is_none() {
                    return Err(unknown_requester());
                }
                self.built[2].get_or_init(|| self.admission())
            }
            Global::Exceptions if self.exceptions.is_null() => {
                self.built[3].get_or_init(|| super::exceptions::allowing(&[]))
            }
            Global::Exceptions => self.exceptions,
        })
    }

    /// Kyverno's CLI reads every number in an object as a double, and suites may count on that.
    fn mixes_numbers(&self) -> bool {
        self.is_cli()
    }

    fn ask(&self, question: Question<'_>) -> cel::Result<Value> {
        const MOCK: &str = "mock it in a context file";
        const TEST: &str = "only a test suite can mock it";
        let (request, cluster) = (self.request, self.request.cluster);
        match question {
            Question::Now => Ok(cluster.now.to_string().into()),
            Question::Seed => Ok(format!("{}/{}/{}", request.kind.name, request.namespace, request.name).into()),
            Question::Plural { api_version, kind } => Ok(cluster.kind(api_version, kind).plural.into()),
            Question::Allowed(check) => self.allows(check),
            Question::Get { api_version, resource, namespace, name } => {
                let (group, kind, namespace) = self.address(api_version, resource, namespace)?;
                match cluster.get(group, &kind, namespace, name) {
                    Lookup::Found(object) => Ok(object),
                    Lookup::Absent => {
                        Err(Error::failed(format_args!("failed to get resource: {resource} {name:?} not found")))
                    }
                    Lookup::Unknown => {
                        Err(self.unknown(format!("{kind} `{name}`"), "add it to the input or to a context file"))
                    }
                }
            }
            Question::List { api_version, resource, namespace } => {
                let (group, kind, namespace) = self.address(api_version, resource, namespace)?;
                // Kyverno's CLI cannot list a resource that the context file has no object of.
                let is_listable =
                    cluster.answers_api_calls() || cluster.list(group, &kind, "").is_some_and(|all| !all.is_empty());
                let all = cluster.list(group, &kind, namespace).filter(|_| is_listable).map(Value::from);
                all.ok_or_else(|| self.unknown(format!("the list of {resource}"), MOCK))
            }
            Question::Image(image) => cluster
                .image(image)
                .cloned()
                .ok_or_else(|| self.unknown(format!("the metadata of image `{image}`"), MOCK)),
            Question::Http { method, url } => {
                let response = cluster
                    .response(method, url)
                    .ok_or_else(|| self.unknown(format!("the answer of `{url}`"), TEST))?;
                let mut body = response.body.clone();
                if body.as_map().is_some() {
                    _ = body.set(&path!["statusCode"], response.status);
                }
                Ok(body)
            }
            Question::GlobalContext { name, projection } => {
                let data = cluster
                    .global_entry(name)
                    .ok_or_else(|| self.unknown(format!("GlobalContextEntry `{name}`"), TEST))?;
                let projected = if projection.is_empty() { Some(data) } else { data.get(projection) };
                projected
                    .cloned()
                    .ok_or_else(|| self.unknown(format!("the projection `{projection}` of `{name}`"), TEST))
            }
        }
    }
}
