//! `matchConstraints` and `matchResources`: which requests a policy or a binding is for.

use super::expression::Stop;
use super::host::unknown_namespace;
use super::reader::{Part, Reader};
use crate::policy::{Kind, Lookup, Request, View};
use crate::resource::Selector;
use crate::yaml::{Map, Str, Value};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// With nothing set, everything matches.
#[derive(Default)]
pub(super) struct Constraints {
    rules: Vec<ResourceRule>,
    excluded: Vec<ResourceRule>,
    objects: Selector,
    namespaces: Selector,
    /// The requirements of `namespaces` that a name alone can answer, and whether there are others.
    by_name: (Selector, bool),
    /// `matchPolicy: Exact`.
    is_exact: bool,
}

struct ResourceRule {
    groups: Vec<Str>,
    versions: Vec<Str>,
    /// Each with its subresource.
    resources: Vec<(Str, Str)>,
    operations: Vec<Str>,
    names: Vec<Str>,
    scope: &'static str,
}

pub(super) fn is_namespace(kind: &Kind) -> bool {
    kind.group.is_empty() && kind.name == "Namespace"
}

fn covers(patterns: &[Str], wanted: &str) -> bool {
    patterns.iter().any(|pattern| pattern == wanted || pattern == "*")
}

impl ResourceRule {
    fn read(part: &Part<'_>, reader: &mut Reader<'_>) -> Self {
        for operation in reader.list(&part.get("operations")) {
            reader.choice(&operation, &["*", "CREATE", "UPDATE", "DELETE", "CONNECT"]);
        }
        let mut texts = |key| reader.list(&part.get(key)).iter().map(|item| item.text().into()).collect::<Vec<Str>>();
        let split = |resource: &Str| {
            resource.split_once('/').map_or((resource.clone(), "".into()), |(a, b)| (a.into(), b.into()))
        };
        Self {
            groups: texts("apiGroups"),
            versions: texts("apiVersions"),
            resources: texts("resources").iter().map(split).collect(),
            operations: texts("operations"),
            names: texts("resourceNames"),
            scope: reader.choice(&part.get("scope"), &["*", "Cluster", "Namespaced"]),
        }
    }

    /// Whether it is for this kind, in some version.
    fn names_kind(&self, kind: &Kind) -> bool {
        let fits = |pattern: &Str, name: &Str| pattern == name || pattern == "*";
        self.resources.iter().any(|(resource, sub)| fits(resource, &kind.plural) && fits(sub, &kind.subresource))
            && covers(&self.groups, &kind.group)
            && self.scope != if kind.is_namespaced { "Cluster" } else { "Namespaced" }
    }

    fn applies(&self, kind: &Kind, name: &str, operation: Option<&str>) -> bool {
        operation.is_none_or(|operation| covers(&self.operations, operation))
            && self.names_kind(kind)
            && (self.names.is_empty() || self.names.iter().any(|own| own == name))
    }
}

impl Constraints {
    pub fn read(part: &Part<'_>, reader: &mut Reader<'_>) -> Self {
        reader.keys(part, "resourceRules excludeResourceRules namespaceSelector objectSelector matchPolicy expression");
        let mut rules = |key| {
            let rules =
                reader.records(&part.get(key), "apiGroups apiVersions resources operations resourceNames scope");
            rules.iter().map(|rule| ResourceRule::read(rule, reader)).collect()
        };
        Self {
            rules: rules("resourceRules"),
            excluded: rules("excludeResourceRules"),
            objects: selector(&part.get("objectSelector"), reader),
            namespaces: selector(&part.get("namespaceSelector"), reader),
            by_name: by_name(&part.value["namespaceSelector"]),
            is_exact: reader.choice(&part.get("matchPolicy"), &["Equivalent", "Exact"]) == "Exact",
        }
    }

    /// A policy's own, which must name something.
    pub fn required(part: &Part<'_>, reader: &mut Reader<'_>) -> Self {
        if !part.is_set() {
            reader.refuse(
                part,
                "the policy has no `matchConstraints`",
                "list the resources that it is for under `resourceRules`",
            );
        }
        Self::read(part, reader)
    }

    pub fn could_match(&self, kind: &Kind) -> bool {
        self.rules.is_empty() || self.rules.iter().any(|rule| rule.names_kind(kind))
    }

    /// Whether it is for core pods and nothing else, with nothing that a controller would answer differently.
    pub fn is_for_all_pods(&self) -> bool {
        let is_plain = |rule: &ResourceRule| {
            rule.groups == [""]
                && rule.versions == ["v1"]
                && rule.resources == [("pods".into(), "".into())]
                && rule.names.is_empty()
        };
        matches!(&self.rules[..], [rule] if is_plain(rule))
            && self.excluded.is_empty()
            && self.objects.is_empty()
            && self.namespaces.is_empty()
    }

    pub fn has_operation(&self, request: &Request<'_>) -> bool {
        self.rules.iter().any(|rule| covers(&rule.operations, request.operation.name()))
    }

    pub fn matches(&self, request: &Request<'_>) -> Result<bool, Stop> {
        self.judge(request, Some(request.operation.name()))
    }

    /// For an object that is there already, so that operations play no part.
    pub fn selects(&self, request: &Request<'_>) -> Result<bool, Stop> {
        self.judge(request, None)
    }

    fn judge(&self, request: &Request<'_>, operation: Option<&str>) -> Result<bool, Stop> {
        let is_selected = |object: &Value| !object.is_null() && self.objects.matches(&object["metadata"]["labels"]);
        if !self.objects.is_empty() && !is_selected(&request.object) && !is_selected(&request.old_object) {
            return Ok(false);
        }
        let included = if self.rules.is_empty() { Ok(true) } else { self.any_applies(&self.rules, request, operation) };
        let excluded = self.any_applies(&self.excluded, request, operation);
        if matches!(included, Ok(false)) || matches!(excluded, Ok(true)) {
            return Ok(false);
        }
        Ok(self.namespace_matches(request)? && included? && !excluded?)
    }

    fn any_applies(
        &self,
        rules: &[ResourceRule],
        request: &Request<'_>,
        operation: Option<&str>,
    ) -> Result<bool, Stop> {
        let mut applying = rules.iter().filter(|rule| rule.applies(request.kind, &request.name, operation));
        if applying.clone().any(|rule| covers(&rule.versions, &request.kind.version)) {
            return Ok(true);
        }
        match applying.next() {
            Some(rule) if !self.is_exact && request.cluster.view == View::Cluster => {
                is_equivalent(&rule.versions, request)
            }
            _ => Ok(false),
        }
    }

    fn namespace_matches(&self, request: &Request<'_>) -> Result<bool, Stop> {
        if self.namespaces.is_empty() {
            return Ok(true);
        }
        if is_namespace(request.kind) {
            return Ok(self.namespaces.matches(&request.subject()["metadata"]["labels"]));
        }
        let name = || Map::from_iter([(NAME_LABEL, request.namespace.clone())]).into();
        match request.namespace_object() {
            _ if request.namespace.is_empty() => Ok(true),
            Lookup::Found(namespace) => Ok(self.namespaces.matches(&namespace["metadata"]["labels"])),
            Lookup::Absent => Ok(self.namespaces.matches(&name())),
            Lookup::Unknown => match (self.by_name.0.matches(&name()), self.by_name.1) {
                (true, true) => Err(Stop::Undecided(unknown_namespace(&request.namespace))),
                (matches, _) => Ok(matches),
            },
        }
    }
}

/// A server converts an object to another version that a rule names, if it serves that version.
fn is_equivalent(versions: &[Str], request: &Request<'_>) -> Result<bool, Stop> {
    let (kind, manifests) = (request.kind, request.cluster.manifests);
    let name = format!("{}.{}", kind.plural, kind.group);
    let is_served = |version: &Value| covers(versions, version["name"].text()) && version["served"] != false.into();
    let may_convert = match manifests
        .find("apiextensions.k8s.io", "CustomResourceDefinition", "", &name)
        .map(|it| &it.value()["spec"])
    {
        Some(spec) if spec["conversion"]["strategy"].text() != "Webhook" => {
            return Ok(spec["versions"].items().iter().any(is_served));
        }
        Some(spec) => spec["versions"].items().iter().any(is_served),
        None if kind.name == "HorizontalPodAutoscaler" => covers(versions, "v1") || covers(versions, "v2"),
        None => manifests.kinds().get(&kind.group, &kind.name).is_none(),
    };
    let reason =
        || format!("the policy names another version of {}, to which only a cluster can convert this one", kind.plural);
    if may_convert { Err(Stop::Undecided(reason())) } else { Ok(false) }
}

pub(super) fn selector(part: &Part<'_>, reader: &mut Reader<'_>) -> Selector {
    reader.keys(part, "matchLabels matchExpressions");
    Selector::from_value(part.value).unwrap_or_else(|why| {
        reader.refuse(part, why, "correct the operator");
        Selector::default()
    })
}

fn by_name(selector: &Value) -> (Selector, bool) {
    let (labels, expressions) = (&selector["matchLabels"], selector["matchExpressions"].items());
    let own_labels: Map = labels.get(NAME_LABEL).map(|name| (NAME_LABEL, name.clone())).into_iter().collect();
    let own_expressions: Vec<_> = expressions.iter().filter(|it| it["key"].text() == NAME_LABEL).cloned().collect();
    let has_others = own_labels.len() < labels.entries().count() || own_expressions.len() < expressions.len();
    let own = Map::from_iter([("matchLabels", Value::from(own_labels)), ("matchExpressions", own_expressions.into())]);
    (Selector::from_value(&own.into()).unwrap_or_default(), has_others)
}
