//! Past each limit on a policy, a refusal that names it, in less than 1 GiB.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::{self, Scratch};

fn rule(mut rule: Value) -> Value {
    rule["name"] = "r".into();
    rule["match"] = json!({"any": [{"resources": {"kinds": ["ConfigMap"]}}]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": {"rules": [rule]}})
}

fn reading(text: &str) -> Value {
    rule(json!({"validate": {"deny": {"conditions": [{"key": text, "operator": "Equals", "value": "x"}]}}}))
}

fn cel(kind: &str, mut spec: Value) -> Value {
    spec["matchConstraints"] = json!({});
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec})
}

fn demanding(expression: &str) -> Value {
    cel("ValidatingPolicy", json!({"validations": [{"expression": expression}]}))
}

#[track_caller]
fn assert_refused(policy: Value, limit: &str) {
    let object = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "shop"},
        "numbers": Vec::from_iter(0..2000),
        "data": {"big": "a".repeat(400_000), "own": "{{request.object.data.own}}x"},
    });
    let scratch = Scratch::new(&[("policy.json", &policy.to_string()), ("object.json", &object.to_string())]);
    let script = r#"ulimit -v 1048576; exec "$0" render object.json --policy policy.json --fail-on audit"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, common::BINARY]).env("RAYON_NUM_THREADS", "2").current_dir(scratch.path(""));
    let run = common::run(&mut shell, "").says(limit);
    assert!(matches!(run.status, 1 | 2) && run.stdout.is_empty(), "{run:?}");
}

#[test]
fn the_steps_of_a_rule() {
    let each = |body: Value| json!([{"list": "request.object.numbers", "foreach": body}]);
    let pattern = json!([{"list": "[`1`]", "pattern": {"numbers": [">=0"]}}]);
    assert_refused(rule(json!({"validate": {"foreach": each(each(pattern))}})), "4000000 steps");
    let copies =
        Vec::from_iter((0..60).map(|at| json!({"op": "copy", "from": "/data", "path": format!("/data/k{at}")})));
    assert_refused(rule(json!({"mutate": {"patchesJson6902": json!(copies).to_string()}})), "too large");
}

#[test]
fn the_mutations_of_a_cel_policy_together() {
    let doubling = "[JSONPatch{op: 'add', path: '/twice', value: [object, object]}]";
    let mutations = vec![json!({"patchType": "JSONPatch", "jsonPatch": {"expression": doubling}}); 40];
    assert_refused(cel("MutatingPolicy", json!({"mutations": mutations})), "4000000 steps");
}

#[test]
#[ignore = "needs an optimised build"]
fn the_cost_of_an_expression() {
    let cubic = "object.numbers.all(a, object.numbers.all(b, object.numbers.all(c, a + b + c >= 0)))";
    assert_refused(demanding(cubic), "cost limit exceeded");
    assert_refused(demanding("object.numbers.map(a, object.data.big + object.data.big) != []"), "operation cancelled");
}

#[test]
#[ignore = "needs an optimised build"]
fn regular_expressions() {
    assert_refused(reading(&format!("{{{{ regex_match('{}', 'a') }}}}", "a".repeat(17_000))), "16 KiB");
    assert_refused(demanding("'a'.matches('(a{1000}){1000}')"), "2 MiB");
    let compiling = "object.numbers.all(a, !'a'.matches('[a-z]{900}[0-9]{900}' + string(a)))";
    assert_refused(demanding(compiling), "too many values");
}

#[test]
#[ignore = "needs an optimised build"]
fn a_search_that_reads_all_the_text_for_each_match() {
    assert_refused(reading("{{ regex_replace_all('a*b|a', request.object.data.big, 'x') }}"), "4000000 steps");
    assert_refused(demanding("object.data.big.findAll('a*b|a') != []"), "too many values");
}

#[test]
fn depth_and_recursion() {
    assert_refused(reading("x{{request.object.data.own}}"), "16 levels");
    assert_refused(reading(&format!("{{{{ {}a{} }}}}", "(".repeat(9000), ")".repeat(9000))), "400 operators");
    let wrap = |at| json!({"name": format!("v{}", at + 1), "variable": {"jmesPath": format!("[[[[[[v{at}]]]]]]")}});
    let mut deep = reading("{{ v50 }}");
    deep["spec"]["rules"][0]["context"] = (0..50).map(wrap).collect();
    assert_refused(deep, "levels deep");
}

#[test]
fn the_size_of_what_is_generated() {
    let each = json!({
        "list": "`[1, 2, 3, 4, 5]`", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop",
        "name": "{{request.name}}-{{element}}", "data": {"data": {"big": "x{{request.object.data.big}}"}},
    });
    assert_refused(rule(json!({"generate": {"foreach": [each]}})), "more than 10020 objects");
}
