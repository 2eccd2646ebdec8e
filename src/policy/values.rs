//! Kyverno's Values file: variables, mocked context entries, namespaces and subresources.

use foldhash::HashMap;
use serde::Deserialize;

use crate::yaml::{Map, Path, Step, Str, Value};

/// A Values file, or a suite's inline `values`, as it is written.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ValuesFile {
    global_values: Value,
    policies: Vec<PolicyEntry>,
    namespace_selector: Vec<NamespaceLabels>,
    namespaces: Vec<Value>,
    subresources: Vec<Subresource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PolicyEntry {
    name: Str,
    resources: Vec<NamedValues>,
    rules: Vec<NamedValues>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedValues {
    name: Str,
    values: Value,
    foreach_values: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamespaceLabels {
    name: Str,
    labels: Value,
}

/// Says that objects of one kind stand for a subresource of another. Both are `APIResource`s.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Subresource {
    pub subresource: Value,
    pub parent_resource: Value,
}

/// A variable and its value. The dotted key `request.object.spec` is a path of three steps.
pub(crate) type Setting = (Path, Value);

/// What stands in for a rule's context entries.
#[derive(Clone, Default)]
pub(crate) struct RuleValues {
    pub values: Vec<Setting>,
    /// Each value is a list, with an item for each `foreach` element.
    pub foreach_values: Vec<Setting>,
}

#[derive(Clone, Default)]
struct PolicyValues {
    resources: HashMap<Str, Vec<Setting>>,
    rules: HashMap<Str, RuleValues>,
}

/// The values of a run.
#[derive(Clone, Default)]
pub(crate) struct Values {
    global: Vec<Setting>,
    policies: HashMap<Str, PolicyValues>,
    flags: Vec<Setting>,
    /// Namespace objects. Of two with one name the later holds.
    pub(super) namespaces: Vec<Value>,
    pub(super) subresources: Vec<Subresource>,
}

impl Values {
    pub(super) fn add(&mut self, file: ValuesFile) {
        self.global.extend(settings(&file.global_values));
        for entry in file.policies {
            let policy = self.policies.entry(entry.name).or_default();
            for resource in entry.resources {
                policy.resources.entry(resource.name).or_default().extend(settings(&resource.values));
            }
            for rule in entry.rules {
                let values = policy.rules.entry(rule.name).or_default();
                values.values.extend(settings(&rule.values));
                values.foreach_values.extend(settings(&rule.foreach_values));
            }
        }
        self.namespaces.extend(file.namespace_selector.into_iter().map(NamespaceLabels::into_object));
        self.namespaces.extend(file.namespaces);
        self.subresources.extend(file.subresources);
    }

    /// Sets a variable above all others, as `--set` does.
    pub fn set(&mut self, key: &str, value: Value) {
        self.flags.push((dotted(key), value));
    }

    /// What to merge into the variables when `policy` judges the object named `resource`. Later ones win.
    ///
    /// They can replace parts of `request`, its `operation`, `object` and `oldObject` included.
    pub fn settings(&self, policy: &str, resource: &str) -> impl Iterator<Item = &Setting> {
        let own = self.policies.get(policy).and_then(|policy| policy.resources.get(resource));
        self.global.iter().chain(own.into_iter().flatten()).chain(&self.flags)
    }

    /// The mocks for a rule. Those of a Pod rule serve its autogen clones too.
    pub fn rule(&self, policy: &str, rule: &str) -> Option<&RuleValues> {
        let rules = &self.policies.get(policy)?.rules;
        ["", "autogen-", "autogen-cronjob-"].iter().find_map(|prefix| rules.get(rule.strip_prefix(prefix)?))
    }
}

impl NamespaceLabels {
    fn into_object(self) -> Value {
        let labels = Some(("labels", self.labels)).filter(|(_, labels)| !labels.is_null());
        let metadata: Map = [("name", self.name.into())].into_iter().chain(labels).collect();
        Map::from_iter([("apiVersion", "v1".into()), ("kind", "Namespace".into()), ("metadata", Value::Map(metadata))])
            .into()
    }
}

fn settings(values: &Value) -> impl Iterator<Item = Setting> {
    values.entries().map(|(key, value)| (dotted(key), value.clone()))
}

/// Splits at dots, but for those in double quotes.
fn dotted(key: &str) -> Path {
    let mut is_quoted = false;
    let is_separator = move |c| {
        is_quoted ^= c == '"';
        c == '.' && !is_quoted
    };
    key.split(is_separator).map(|part| Step::from(part.trim_matches('"'))).collect()
}
