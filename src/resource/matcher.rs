//! Which objects a rule of the config is for.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{Identity, Selector};
use crate::wildcard::any_matches;
use crate::yaml::Value;

/// Objects that fit every field given. A list fits if any entry does; entries may use `*` and `?`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Matcher {
    /// Kinds, such as `Deployment`, in any letter case.
    kinds: Option<Vec<String>>,
    /// API versions, such as `apps/v1` or `*.k8s.io/*`.
    api_versions: Option<Vec<String>>,
    /// Names.
    names: Option<Vec<String>>,
    /// Namespaces. A Namespace object counts as being in itself.
    namespaces: Option<Vec<String>>,
    /// A label selector as kubectl takes it: `tier in (web,api),!canary`.
    #[serde(default, deserialize_with = "selector")]
    #[schemars(with = "Option<String>")]
    selector: Selector,
}

fn selector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Selector, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

impl Matcher {
    fn matches(&self, identity: &Identity, object: &Value) -> bool {
        let fits = |patterns: &Option<Vec<String>>, text: &str| {
            patterns.as_ref().is_none_or(|patterns| any_matches(patterns, text))
        };
        let is_kind = |kinds: &Vec<String>| kinds.iter().any(|kind| kind.eq_ignore_ascii_case(&identity.kind));
        let is_namespace = identity.kind == "Namespace" && identity.group.is_empty();
        let namespace = if is_namespace { &identity.name } else { &identity.namespace };
        (fits(&self.kinds, &identity.kind) || self.kinds.as_ref().is_some_and(is_kind))
            && fits(&self.api_versions, object["apiVersion"].text())
            && fits(&self.names, &identity.name)
            && (self.namespaces.is_none() || !namespace.is_empty() && fits(&self.namespaces, namespace))
            && self.selector.matches(&object["metadata"]["labels"])
    }

    fn is_empty(&self) -> bool {
        [&self.kinds, &self.api_versions, &self.names, &self.namespaces].iter().all(|list| list.is_none())
            && self.selector.is_empty()
    }
}

/// What a rule matches, less what it excludes. The default takes in everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub matched: Matcher,
    pub excluded: Matcher,
}

impl Scope {
    pub fn covers(&self, identity: &Identity, object: &Value) -> bool {
        self.matched.matches(identity, object) && (self.excluded.is_empty() || !self.excluded.matches(identity, object))
    }

    pub fn reads_labels(&self) -> bool {
        !self.matched.selector.is_empty() || !self.excluded.selector.is_empty()
    }
}
