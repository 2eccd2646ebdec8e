//! Policies crossed with pods: every pod in every namespace, each namespace with its own templates.

use std::collections::{BTreeMap, BTreeSet};

use precast::yaml::{Path, Value};

use crate::common::{Scratch, checkout, documents};
use crate::support::*;

pub struct Cases {
    /// PodSecurityPolicies, to be used as templates.
    pub policies: Vec<Value>,
    /// Each namespace, and the names of its templates.
    pub namespaces: Vec<(String, Vec<String>)>,
    pub pods: Vec<Value>,
}

/// One row of `fixtures/psp/verdicts.tsv`.
pub struct Recorded {
    /// `POLICY/POD`, which is also `NAMESPACE/NAME` in [`Cases::recorded`].
    pub key: String,
    pub is_admitted: bool,
    /// From JSON Pointer to the default that the server wrote.
    pub changes: Value,
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(checkout("fixtures/psp").join(name)).unwrap()
}

pub fn recorded() -> Vec<Recorded> {
    let row = |line: &str| {
        let cells: Vec<_> = line.split('\t').collect();
        let changes = if cells[5] == "-" { Value::Null } else { yaml(cells[5]) };
        Recorded { key: format!("{}/{}", cells[0], cells[1]), is_admitted: cells[2] == "admit", changes }
    };
    let rows: Vec<_> = fixture("verdicts.tsv").lines().skip(1).map(row).collect();
    assert_eq!(rows.len(), 2660);
    rows
}

pub fn recorded_as_admitted() -> BTreeSet<String> {
    recorded().into_iter().filter(|row| row.is_admitted).map(|row| row.key).collect()
}

pub fn key_of(object: &Value) -> String {
    format!("{}/{}", object["metadata"]["namespace"].text(), name_of(object))
}

pub fn is_pod(object: &Value) -> bool {
    object["kind"].text() == "Pod"
}

fn with(object: &Value, keys: &[&str], text: &str) -> Value {
    let mut object = object.clone();
    object.set(&keys.iter().copied().collect::<Path>(), text).unwrap();
    object
}

impl Cases {
    /// The recorded policies and pods, with a namespace named after each policy.
    pub fn recorded() -> Self {
        let policies = documents(&fixture("policies.yaml"));
        let namespaces = policies.iter().map(|it| (name_of(it).to_owned(), vec![name_of(it).to_owned()])).collect();
        Self { policies, namespaces, pods: documents(&fixture("pods.yaml")) }
    }

    /// Every pod, as it is before rendering.
    pub fn placed_pods(&self) -> Vec<Value> {
        let place =
            |name: &str| self.pods.iter().map(|pod| with(pod, &["metadata", "namespace"], name)).collect::<Vec<_>>();
        self.namespaces.iter().flat_map(|(name, _)| place(name)).collect()
    }

    /// A repository for the Rancher cluster `c`.
    pub fn repository(&self) -> Scratch {
        let as_template = |policy| {
            with(&with(policy, &["kind"], "PodSecurityPolicyTemplate"), &["apiVersion"], "management.cattle.io/v3")
        };
        let mut manifests = vec![cluster("c", ""), stream(&self.policies.iter().map(as_template).collect::<Vec<_>>())];
        for class in ["gvisor", "kata", "runc"] {
            manifests.push(object(
                "node.k8s.io/v1",
                "RuntimeClass",
                &format!("name: {class}"),
                &format!("handler: {class}"),
            ));
        }
        for (name, templates) in &self.namespaces {
            manifests.push(namespace(name, &format!("c:{name}")));
            manifests.push(object("v1", "ServiceAccount", &format!("name: default, namespace: {name}"), ""));
            manifests.extend(templates.iter().map(|template| binding(&format!("c:{name}"), template)));
        }
        manifests.push(stream(&self.placed_pods()));
        repository(&manifests)
    }
}

/// What the repository renders to for a version, refused pods included.
pub fn rendered(repository: &Scratch, version: &str) -> Vec<Value> {
    render(repository, &format!("all.yaml --cluster c --kube-version {version} --fail-on never"))
}

/// The pods whose every result is a pass, each with the policy of that result.
pub fn passing(results: &[Value]) -> BTreeMap<String, String> {
    let key = |it: &Value| format!("{}/{}", it["resource"]["namespace"].text(), it["resource"]["name"].text());
    let mut passed: BTreeMap<_, _> = results.iter().map(|it| (key(it), it["policy"].text().to_owned())).collect();
    for result in results.iter().filter(|it| it["result"].text() != "pass") {
        assert_eq!(result["result"].text(), "fail", "{result}");
        passed.remove(&key(result));
    }
    passed
}

/// The pods that precast expects a version to admit.
pub fn predicted(repository: &Scratch, version: &str) -> BTreeSet<String> {
    passing(&results(repository, &format!("all.yaml --cluster c --kube-version {version}"))).into_keys().collect()
}

/// The pods that precast's CEL engine admits under the policies among `objects`.
pub fn admitted_by_cel(objects: &[Value]) -> BTreeSet<String> {
    passing(&results(&repository(&[stream(objects)]), "all.yaml --kube-version 1.34")).into_keys().collect()
}

#[track_caller]
pub fn assert_same(found: &BTreeSet<String>, expected: &BTreeSet<String>) {
    let (extra, missing): (Vec<_>, Vec<_>) =
        (found.difference(expected).collect(), expected.difference(found).collect());
    assert!(extra.is_empty() && missing.is_empty(), "wrongly admitted: {extra:?}\nwrongly refused: {missing:?}");
}

/// Whether 1.24 gave the pod a default that restricts it.
pub fn lacks_protection(row: &Recorded) -> bool {
    let is_protective = |(pointer, value): (&precast::yaml::Str, &Value)| {
        let field = pointer.rsplit('/').next().unwrap();
        !(field == "add"
            || field == "allowPrivilegeEscalation" && *value == true.into()
            || value.text().eq_ignore_ascii_case("unconfined"))
    };
    row.changes.entries().any(is_protective)
}
