//! `match` and `exclude`: which requests a rule or an exception is for.

use super::spot::Spot;
use crate::policy::filters::kind_selector;
use crate::policy::{Kind, Lookup, Operation, Request, Requester, View};
use crate::resource::Selector;
use crate::wildcard::{any_matches, matches};
use crate::yaml::{Map, Str, Value};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
pub(super) const UNKNOWN_REQUESTER: &str =
    "it depends on who sends the object; say who with `--as` or a user-info file";
pub(super) const UNKNOWN_ROLES: &str = "it depends on the requester's roles, and the cluster may bind more than the input does; list them in a user-info file";

/// Yes, no, or why only a cluster could tell.
pub(super) type Answer = Result<bool, String>;

/// `wanted` if any answer is that; else undecided if any is; else the opposite.
fn settle(wanted: bool, answers: impl IntoIterator<Item = Answer>) -> Answer {
    let mut settled = Ok(!wanted);
    for answer in answers {
        match answer {
            Ok(found) if found == wanted => return Ok(wanted),
            Ok(_) => {}
            undecided => settled = settled.and(undecided),
        }
    }
    settled
}

pub(super) fn both(first: Answer, second: impl FnOnce() -> Answer) -> Answer {
    if first == Ok(false) { first } else { settle(false, [first, second()]) }
}

/// What a block is tried on.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub request: &'a Request<'a>,
    pub object: &'a Value,
    /// Stands in for the cluster's requester: whether every test of the requester is taken as met.
    pub requester_fits: Option<bool>,
}

impl<'a> Candidate<'a> {
    pub fn new(request: &'a Request<'a>, object: &'a Value) -> Self {
        Self { request, object, requester_fits: None }
    }

    /// With no requester, Kyverno's CLI takes tests of one as `fits`.
    pub fn assuming(self, fits: bool) -> Self {
        let cluster = self.request.cluster;
        let is_nobody = cluster.view == View::KyvernoCli && cluster.requester().is_none();
        Self { requester_fits: self.requester_fits.or(is_nobody.then_some(fits)), ..self }
    }
}

/// A `match` or an `exclude`. An empty one selects nothing.
#[derive(Debug)]
pub(super) struct Block {
    needs_all: bool,
    filters: Vec<Filter>,
}

impl Block {
    pub fn read(spot: &Spot<'_>) -> Self {
        let listed = ["any", "all"].into_iter().find(|key| !spot.value[*key].items().is_empty());
        spot.knows("any all resources subjects roles clusterRoles");
        if ["any", "all"].iter().all(|key| !spot.get(key).each(|_| ()).is_empty()) {
            spot.reject("expected `any` or `all`, not both", "keep one of the two lists");
        }
        let filters = match listed {
            Some(key) => {
                spot.get(key).each(|filter| Filter::read(filter.knows("resources subjects roles clusterRoles")))
            }
            None => vec![Filter::read(spot)],
        };
        Self { needs_all: listed == Some("all"), filters }
    }

    pub fn is_empty(&self) -> bool {
        self.filters.iter().all(|filter| filter.is_empty)
    }

    pub fn may_select(&self, kind: &Kind) -> bool {
        let mut fits = self.filters.iter().map(|filter| filter.fits_kind(kind));
        if self.needs_all { fits.all(|fits| fits) } else { fits.any(|fits| fits) }
    }

    pub fn selects(&self, candidate: Candidate<'_>) -> Answer {
        settle(!self.needs_all, self.filters.iter().map(|filter| filter.selects(candidate)))
    }
}

/// A part of a kind's name. Most are exact or `*`, and they are tried on every request.
#[derive(Debug)]
enum Part {
    Any,
    Exact(Str),
    Wildcard(Str),
}

impl Part {
    fn new(text: &str) -> Self {
        match text {
            "*" => Self::Any,
            _ if text.contains(['*', '?']) => Self::Wildcard(text.into()),
            _ => Self::Exact(text.into()),
        }
    }

    fn fits(&self, text: &Str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(exact) => exact == text,
            Self::Wildcard(pattern) => matches(pattern, text),
        }
    }
}

#[derive(Debug)]
struct Filter {
    is_empty: bool,
    kinds: Vec<[Part; 4]>,
    /// `name` and `names` must both fit.
    names: [Vec<Str>; 2],
    namespaces: Vec<Str>,
    operations: Vec<Operation>,
    annotations: Value,
    selector: Option<Labels>,
    namespace_selector: Option<Labels>,
    roles: Vec<Str>,
    cluster_roles: Vec<Str>,
    /// Wildcards for the user's name, and for a group.
    subjects: Option<(Vec<Str>, Vec<Str>)>,
}

impl Filter {
    fn read(spot: &Spot<'_>) -> Self {
        let resources = spot.get("resources");
        resources.knows("kinds name names namespaces annotations selector namespaceSelector operations");
        let operations =
            [Operation::Create, Operation::Update, Operation::Delete, Operation::Connect].map(|it| (it.name(), it));
        let is_set = |value: &Value| !value.items().is_empty() || !value.text().is_empty() || value.as_map().is_some();
        let fields = resources.value.entries().chain(spot.value.entries().filter(|(key, _)| *key != "resources"));
        Self {
            is_empty: !fields.map(|(_, value)| value).any(is_set),
            kinds: resources.get("kinds").each(|kind| kind_selector(&kind.text()).map(Part::new)),
            names: [
                Some(resources.get("name").text()).into_iter().filter(|name| !name.is_empty()).collect(),
                resources.get("names").texts(),
            ],
            namespaces: resources.get("namespaces").texts(),
            operations: resources.get("operations").each(|it| it.choice(&operations).unwrap_or_default()),
            annotations: resources.value["annotations"].clone(),
            selector: resources.present("selector").map(|selector| Labels::read(&selector)),
            namespace_selector: resources.present("namespaceSelector").map(|selector| Labels::read(&selector)),
            roles: spot.get("roles").texts(),
            cluster_roles: spot.get("clusterRoles").texts(),
            subjects: read_subjects(&spot.get("subjects")),
        }
    }

    fn fits_kind(&self, kind: &Kind) -> bool {
        let fits = |[group, version, name, subresource]: &[Part; 4]| {
            // A rule for Pods has always covered their ephemeral containers.
            name.fits(&kind.name)
                && group.fits(&kind.group)
                && version.fits(&kind.version)
                && (subresource.fits(&kind.subresource)
                    || kind.name == "Pod" && kind.subresource == "ephemeralcontainers")
        };
        !self.is_empty && (self.kinds.is_empty() || self.kinds.iter().any(fits))
    }

    fn selects(&self, candidate: Candidate<'_>) -> Answer {
        let request = candidate.request;
        if !self.fits_kind(request.kind) || !self.fits_object(request, &candidate.object["metadata"]) {
            return Ok(false);
        }
        let namespace = match &self.namespace_selector {
            Some(_) if request.kind.name == "Namespace" => Ok(false),
            Some(selector) => selector.fits_namespace(request),
            None => Ok(true),
        };
        both(namespace, || self.fits_requester(candidate))
    }

    fn fits_object(&self, request: &Request<'_>, metadata: &Value) -> bool {
        let name =
            || metadata["name"].as_str().filter(|name| !name.is_empty()).unwrap_or(metadata["generateName"].text());
        let namespace = || if request.kind.name == "Namespace" { name() } else { &request.namespace };
        (self.operations.is_empty() || self.operations.contains(&request.operation))
            && self.names.iter().all(|names| names.is_empty() || any_matches(names, name()))
            && (self.namespaces.is_empty() || any_matches(&self.namespaces, namespace()))
            && self.annotations.entries().all(|wanted| has_entry(&metadata["annotations"], wanted))
            && self.selector.as_ref().is_none_or(|selector| selector.fits(&metadata["labels"]))
    }

    fn fits_requester(&self, candidate: Candidate<'_>) -> Answer {
        if self.roles.is_empty() && self.cluster_roles.is_empty() && self.subjects.is_none() {
            return Ok(true);
        }
        if let Some(fits) = candidate.requester_fits {
            return Ok(fits);
        }
        let Requester { user_info, roles, cluster_roles, knows_all_roles } =
            candidate.request.cluster.requester().ok_or(UNKNOWN_REQUESTER)?;
        let has_role = |wanted: &[Str], held: &[Str]| {
            let is_held = wanted.is_empty() || held.iter().any(|role| any_matches(wanted, role));
            if is_held || *knows_all_roles { Ok(is_held) } else { Err(UNKNOWN_ROLES.into()) }
        };
        let is_subject = self.subjects.as_ref().is_none_or(|(users, groups)| {
            any_matches(users, user_info["username"].text())
                || user_info["groups"].items().iter().any(|group| any_matches(groups, group.text()))
        });
        settle(false, [Ok(is_subject), has_role(&self.roles, roles), has_role(&self.cluster_roles, cluster_roles)])
    }
}

fn read_subjects(spot: &Spot<'_>) -> Option<(Vec<Str>, Vec<Str>)> {
    let (mut users, mut groups) = (Vec::new(), Vec::new());
    let read = spot.each(|subject| {
        let name = subject.knows("apiGroup kind name namespace").get("name").text();
        match subject.get("kind").text().as_str() {
            "User" => users.push(name),
            "Group" => groups.push(name),
            "ServiceAccount" => {
                users.push(format!("system:serviceaccount:{}:{name}", subject.get("namespace").text()).into())
            }
            _ => {}
        }
    });
    (!read.is_empty()).then_some((users, groups))
}

fn has_entry(map: &Value, (key, value): (&Str, &Value)) -> bool {
    map.entries().any(|(found_key, found)| matches(key, found_key) && matches(value.text(), found.text()))
}

/// A label selector whose `matchLabels` may hold wildcards.
#[derive(Debug)]
pub(super) struct Labels {
    exact: Selector,
    wildcards: Map,
    needs_only_name: bool,
}

impl Labels {
    pub fn new(selector: &Value) -> Result<Self, String> {
        let labels = selector["matchLabels"].entries().map(|(key, value)| (key.clone(), value.clone()));
        let (wildcards, exact): (Vec<_>, Vec<_>) =
            labels.partition(|(key, value)| key.contains(['*', '?']) || value.text().contains(['*', '?']));
        let expressions = &selector["matchExpressions"];
        let exact = [("matchLabels", Map::from_iter(exact).into()), ("matchExpressions", expressions.clone())];
        Ok(Self {
            exact: Selector::from_value(&Map::from_iter(exact).into())?,
            wildcards: Map::from_iter(wildcards),
            needs_only_name: selector["matchLabels"].entries().all(|(key, _)| key == NAME_LABEL)
                && expressions.items().iter().all(|expression| expression["key"].text() == NAME_LABEL),
        })
    }

    pub fn read(spot: &Spot<'_>) -> Self {
        spot.knows("matchLabels matchExpressions")
            .get("matchExpressions")
            .each(|it| _ = it.knows("key operator values"));
        Self::new(spot.value).unwrap_or_else(|reason| {
            spot.reject(reason, "correct the selector's operator");
            Self { exact: Selector::default(), wildcards: Map::new(), needs_only_name: true }
        })
    }

    pub fn fits(&self, labels: &Value) -> bool {
        self.exact.matches(labels) && self.wildcards.iter().all(|wanted| has_entry(labels, wanted))
    }

    pub fn fits_namespace(&self, request: &Request<'_>) -> Answer {
        let name = &request.namespace;
        match request.namespace_object() {
            Lookup::Found(namespace) => Ok(self.fits(&namespace["metadata"]["labels"])),
            Lookup::Absent => Ok(self.fits(&Value::Null)),
            Lookup::Unknown if self.needs_only_name => {
                Ok(self.fits(&Map::from_iter([(NAME_LABEL, name.clone())]).into()))
            }
            Lookup::Unknown => Err(unknown_namespace(request)),
        }
    }
}

pub(super) fn unknown_namespace(request: &Request<'_>) -> String {
    let name = &request.namespace;
    format!("it depends on the labels of the namespace `{name}`; add that Namespace to the input or a values file")
}
