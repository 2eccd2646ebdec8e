//! Small policies and objects for the tests of `check`, its reports and its record.

use serde_json::Value;

use crate::common::{Run, Scratch};

/// A ClusterPolicy with one rule `r` for one kind. `body` is the rest of the rule, in flow style.
pub fn policy(name: &str, kind: &str, body: &str) -> String {
    format!(
        "---\napiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {{name: {name}}}\nspec:\n  rules:\n  \
         - {{name: r, match: {{any: [{{resources: {{kinds: [{kind}]}}}}]}}, {body}}}\n"
    )
}

/// Demands `data.owner: team-*` of every ConfigMap.
pub fn owner_policy(action: &str) -> String {
    let validate =
        format!("validate: {{failureAction: {action}, message: name a team, pattern: {{data: {{owner: team-*}}}}}}");
    policy("owner", "ConfigMap", &validate)
}

/// A ConfigMap in `shop`, of eight lines. The owner is on the last.
pub fn config_map(name: &str, owner: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  namespace: shop\ndata:\n  owner: {owner}\n"
    )
}

/// A repository with `policy` in `p.yaml` and `manifests` in `m/a.yaml`.
pub fn repository(policy: &str, manifests: &str) -> Scratch {
    Scratch::new(&[("p.yaml", policy), ("m/a.yaml", manifests)])
}

/// The results of `precast check --format json`, which must end with `status`.
#[track_caller]
pub fn results(scratch: &Scratch, args: &[&str], status: i32) -> Vec<Value> {
    let run = scratch.precast(&[&["check", "--format", "json"], args].concat()).exits(status);
    serde_json::from_str::<Value>(&run.stdout).unwrap()["results"].as_array().unwrap().clone()
}

/// Each result as `POLICY NAME RESULT`.
#[track_caller]
pub fn outcomes(scratch: &Scratch, args: &[&str], status: i32) -> Vec<String> {
    let brief = |it: &Value| {
        [&it["policy"], &it["resource"]["name"], &it["result"]].map(|part| part.as_str().unwrap()).join(" ")
    };
    results(scratch, args, status).iter().map(brief).collect()
}

pub const GIVEN: [&str; 3] = ["m", "--policy", "p.yaml"];
pub const NAMESPACE: &str = "---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n";
pub const SET_OWNER: &str = "mutate: {patchStrategicMerge: {data: {owner: team-a}}}";

#[track_caller]
pub fn run(scratch: &Scratch, command: &str, more: &[&str]) -> Run {
    scratch.precast(&[&[command], &GIVEN[..], more].concat())
}

pub fn generate(name: &str, trigger: &str, object: &str) -> String {
    let rest = "namespace: shop, data: {data: {owner: nobody}}";
    policy(name, trigger, &format!("generate: {{apiVersion: v1, kind: ConfigMap, name: '{object}', {rest}}}"))
}

pub fn lookup_policy(path: &str, value: &str) -> String {
    let body = format!(
        "context: [{{name: found, apiCall: {{urlPath: '{path}', jmesPath: '{value}'}}}}], validate: {{failureAction: Enforce, \
         message: 'found {{{{ found }}}}', deny: {{conditions: [{{key: '{{{{ found }}}}', operator: NotEquals, value: 1}}]}}}}"
    );
    policy("lookup", "ConfigMap", &body)
}
