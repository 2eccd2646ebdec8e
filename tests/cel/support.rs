//! Small policies and objects, and ways to run them.

use precast::yaml::Value;

use crate::common::{Run, Scratch, documents};

pub const PODS: &str =
    r#"{resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}"#;

pub const POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  containers:
  - name: app
    image: shop/app:1 # pinned
";

pub const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  template:
    spec:
      containers: [{name: app, image: shop/api:latest}]
";

/// A policy named `rule` that is for pods, unless `spec` has its own constraints.
pub fn policy(kind: &str, spec: &str) -> String {
    let group = if kind.contains("Admission") { "admissionregistration.k8s.io" } else { "policies.kyverno.io" };
    let constraints =
        if spec.contains("matchConstraints") { String::new() } else { format!("  matchConstraints: {PODS}\n") };
    let namespace = if kind.starts_with("Namespaced") { ", namespace: shop" } else { "" };
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "---\napiVersion: {group}/v1\nkind: {kind}\nmetadata: {{name: rule{namespace}}}\nspec:\n{constraints}{spec}"
    )
}

pub fn demanding(kind: &str, expression: &str) -> String {
    policy(kind, &format!("validations:\n- expression: |-\n    {expression}"))
}

pub fn mutating(kind: &str, patch_type: &str, expression: &str) -> String {
    let key = if patch_type == "JSONPatch" { "jsonPatch" } else { "applyConfiguration" };
    policy(kind, &format!("mutations:\n- patchType: {patch_type}\n  {key}:\n    expression: |-\n      {expression}"))
}

pub fn given(command: &[&str], policies: &str, manifests: &[&str]) -> Run {
    let files = Scratch::new(&[("policy.yaml", policies), ("in/all.yaml", &manifests.join("---\n"))]);
    files.precast(&[command, &["in", "--policy", "policy.yaml"]].concat())
}

/// Each result as `NAME RESULT: MESSAGE`.
pub fn results_with(flags: &[&str], policies: &str, manifests: &[&str]) -> Vec<String> {
    let run = given(&[&["check", "--format", "json"], flags].concat(), policies, manifests);
    assert!(run.status < 2, "{}", run.stderr);
    let line =
        |it: &Value| format!("{} {}: {}", it["resource"]["name"].text(), it["result"].text(), it["message"].text());
    documents(&run.stdout)[0]["results"].items().iter().map(|it| line(it).trim_end_matches(": ").to_owned()).collect()
}

pub fn results(policies: &str, manifests: &[&str]) -> Vec<String> {
    results_with(&[], policies, manifests)
}

#[track_caller]
pub fn assert_starts(results: &[String], expected: &[&str]) {
    let fits = results.len() == expected.len()
        && results.iter().zip(expected).all(|(result, start)| result.starts_with(start));
    assert!(fits, "{results:#?}");
}
