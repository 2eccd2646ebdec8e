//! Clones the rules for Pods into rules for their controllers, by rewriting them as Kyverno does.

use crate::policy::filters::kind_selector;
use crate::yaml::{Map, Path, Value, path};

const ANNOTATION: &str = "pod-policies.kyverno.io/autogen-controllers";
const CONTROLLERS: &str = "DaemonSet,Deployment,Job,ReplicaSet,ReplicationController,StatefulSet,CronJob";
const MOST_NAME_BYTES: usize = 63;
pub(super) const PREFIX: &str = "autogen-";

/// The clones of a policy's rules, each with the position of its original.
pub(super) fn clones(policy: &Value) -> Vec<(usize, Value)> {
    let rules = policy["spec"]["rules"].items();
    let controllers = match policy["metadata"]["annotations"][ANNOTATION].as_str() {
        None | Some("all") => CONTROLLERS,
        Some(listed) => listed,
    };
    if controllers == "none" || !rules.iter().all(allows_autogen) {
        return Vec::new();
    }
    let (cron, others): (Vec<_>, Vec<_>) =
        controllers.split(',').filter(|kind| !kind.is_empty()).partition(|kind| *kind == "CronJob");
    let families = [
        Family { prefix: PREFIX, kinds: others, template: "spec.template" },
        Family { prefix: "autogen-cronjob-", kinds: cron, template: "spec.jobTemplate.spec.template" },
    ];
    let mut clones = Vec::new();
    for (at, rule) in rules.iter().enumerate().filter(|(_, rule)| is_for_pods(rule)) {
        clones.extend(
            families.iter().filter(|family| !family.kinds.is_empty()).map(|family| (at, family.clone_of(rule))),
        );
    }
    clones
}

/// The paths of the `resources` in a rule's `match` or `exclude`.
fn descriptions(rule: &Value, block: &str) -> Vec<Path> {
    let listed =
        |list: &'static str| (0..rule[block][list].items().len()).map(move |at| path![block, list, at, "resources"]);
    listed("any").chain(listed("all")).chain([path![block, "resources"]]).collect()
}

fn has_pod(resources: &Value) -> bool {
    resources["kinds"].items().iter().any(|kind| kind_selector(kind.text())[2..] == ["Pod", ""])
}

fn allows_autogen(rule: &Value) -> bool {
    let is_specific = |path: &Path| {
        let resources = &rule[path];
        !resources["name"].text().is_empty()
            || !resources["names"].items().is_empty()
            || ["selector", "annotations"].iter().any(|key| !resources[*key].is_null())
            || resources["kinds"].items().len() > 1 && has_pod(resources)
    };
    let mut mutations = rule["mutate"]["foreach"].items().iter().chain([&rule["mutate"]]);
    rule["generate"].entries().next().is_none()
        && mutations.all(|mutation| mutation["patchesJson6902"].text().is_empty())
        && !["match", "exclude"].iter().any(|block| descriptions(rule, block).iter().any(is_specific))
}

fn is_for_pods(rule: &Value) -> bool {
    let names_pod = |block| descriptions(rule, block).iter().any(|path| has_pod(&rule[path]));
    let excludes_kinds = descriptions(rule, "exclude").iter().any(|path| !rule[path]["kinds"].items().is_empty());
    !rule["name"].text().starts_with(PREFIX)
        && rule["mutate"]["targets"].items().is_empty()
        && names_pod("match")
        && (!excludes_kinds || names_pod("exclude"))
}

/// The controllers that keep their pod template in one place.
struct Family<'a> {
    prefix: &'a str,
    kinds: Vec<&'a str>,
    template: &'a str,
}

impl Family<'_> {
    fn clone_of(&self, rule: &Value) -> Value {
        let mut clone = self.rewrite(rule, if rule["validate"]["cel"].is_null() { "request." } else { "" });
        let name = format!("{}{}", self.prefix, rule["name"].text());
        _ = clone.set(&path!["name"], &name[..name.floor_char_boundary(MOST_NAME_BYTES)]);
        for path in ["match", "exclude"].iter().flat_map(|block| descriptions(rule, block)) {
            // Kyverno turns every listed filter of the CronJob rule to CronJobs, whatever it was for.
            if has_pod(&rule[&path]) || self.kinds == ["CronJob"] && path.len() > 2 {
                _ = clone.set(&path.child("kinds"), self.kinds.iter().copied().map(Value::from).collect::<Value>());
            }
        }
        let any_patterns =
            (0..rule["validate"]["anyPattern"].items().len()).map(|at| path!["validate", "anyPattern", at]);
        let asserted = ["object", "oldObject"].map(|key| path!["validate", "assert", key]);
        let mut nested: Vec<_> = any_patterns.chain(asserted).chain([path!["validate", "pattern"]]).collect();
        find_overlays(&rule["mutate"], &path!["mutate"], &mut nested);
        for path in nested.iter().filter(|path| !rule[*path].is_null()) {
            let inner = clone[path].clone();
            _ = clone
                .set(path, self.template.rsplit('.').fold(inner, |inner, key| Map::from_iter([(key, inner)]).into()));
        }
        clone
    }

    /// Points `object.spec` and `object.metadata` at the template by plain replacement, so other spellings are missed.
    fn rewrite(&self, value: &Value, root: &str) -> Value {
        let text = |text: &str| {
            let pairs = ["spec", "metadata"].into_iter().flat_map(|part| [("object", part), ("oldObject", part)]);
            pairs.filter(|_| text.contains("bject.")).fold(text.to_owned(), |text, (object, part)| {
                text.replace(&format!("{root}{object}.{part}"), &format!("{root}{object}.{}.{part}", self.template))
            })
        };
        match value {
            Value::Str(written) => text(written).into(),
            Value::List(items) => items.iter().map(|item| self.rewrite(item, root)).collect(),
            Value::Map(map) => {
                map.iter().map(|(key, item)| (text(key), self.rewrite(item, root))).collect::<Map>().into()
            }
            _ => value.clone(),
        }
    }
}

fn find_overlays(mutation: &Value, path: &Path, found: &mut Vec<Path>) {
    found.push(path.child("patchStrategicMerge"));
    for (at, inner) in mutation["foreach"].items().iter().enumerate() {
        find_overlays(inner, &path.join(&path!["foreach", at]), found);
    }
}
