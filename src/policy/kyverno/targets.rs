//! The other objects that a rule changes or copies, found among the input.

use super::foreach::Gate;
use super::matching::Labels;
use super::spot::Spot;
use crate::expr::jmespath::{Error, Result, Scope};
use crate::expr::template::Template;
use crate::policy::filters::kind_selector;
use crate::policy::{Cluster, Lookup, View};
use crate::resource::split_api_version;
use crate::wildcard::matches;
use crate::yaml::{Map, Value};

/// An entry of `mutate.targets`.
pub(super) struct Target {
    description: Template,
    pub gate: Gate,
}

impl Target {
    pub fn read(spot: &Spot<'_>) -> Self {
        spot.knows("apiVersion kind name namespace uid selector context preconditions").get("kind").required_text();
        let fields = ["apiVersion", "kind", "name", "namespace", "selector"].map(|key| (key, spot.value[key].clone()));
        Self { description: spot.placeholders_of(&Map::from_iter(fields).into()), gate: Gate::read(spot) }
    }

    /// A namespaced policy reaches only into its `own_namespace`.
    pub fn find(&self, cluster: &Cluster<'_>, own_namespace: &str, scope: &dyn Scope) -> Result<Vec<Value>> {
        let wanted = self.description.render(scope).map_err(|error| error.during("failed to resolve a target"))?;
        let kind = format!("{}/{}", wanted["apiVersion"].as_str().unwrap_or("*"), wanted["kind"].text());
        let namespace = if own_namespace.is_empty() { wanted["namespace"].text() } else { own_namespace };
        let name = wanted["name"].text();
        let found = find(cluster, &kind, namespace, name, &wanted["selector"])?;
        if found.is_empty() && is_exact(name) && cluster.view == View::KyvernoCli {
            return Err(Error::Failed(format!("the target, {} `{name}`, does not exist", wanted["kind"].text())));
        }
        Ok(found)
    }
}

/// The objects of a kind, written as in `match`, that fit two wildcards and a selector. An empty one fits all.
pub(super) fn find(
    cluster: &Cluster<'_>,
    kind: &str,
    namespace: &str,
    name: &str,
    selector: &Value,
) -> Result<Vec<Value>> {
    let [group, _, kind, _] = kind_selector(kind);
    let labels = Labels::new(selector).map_err(Error::Invalid)?;
    let fits = |pattern: &str, text: &Value| pattern.is_empty() || text.is_null() || matches(pattern, text.text());
    let kinds = cluster.known_kinds().into_iter().filter(|known| matches(group, known.0) && matches(kind, known.1));
    let objects = kinds.flat_map(|(group, kind)| match cluster.get(group, kind, namespace, name) {
        Lookup::Found(object) => vec![object],
        _ if is_exact(namespace) && is_exact(name) => Vec::new(),
        _ => cluster.known(group, kind, if is_exact(namespace) { namespace } else { "" }),
    });
    let is_wanted = |object: &Value| {
        let metadata = &object["metadata"];
        fits(name, &metadata["name"]) && fits(namespace, &metadata["namespace"]) && labels.fits(&metadata["labels"])
    };
    Ok(objects.filter(is_wanted).collect())
}

fn is_exact(text: &str) -> bool {
    !text.is_empty() && !text.contains(['*', '?'])
}

/// The group of `apiVersion`.
pub(super) fn group(object: &Value) -> &str {
    split_api_version(object["apiVersion"].text()).0
}
