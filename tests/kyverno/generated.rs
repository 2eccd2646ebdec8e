//! Truth tables and seeded random patterns, against the real CLI.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::tools::{Trial, assert_agree, parse, policy, widget};

const VALUES: &str = r#"[null, true, false, 0, 1, 5, 1.5, -1, 60, 2000000, "", "0", "1", "5", "1.5", "true", "a", "a*", "ab",
    "1m", "60s", "1h", "1Gi", "1024Mi", "2000000", "1.2.3", "1.10.0", "1-5", '["a","1"]', "[1]", [], [a], [a, b], ["a*"], [1, 7],
    ["1"], [true], {a: 1}]"#;

fn list(text: &str) -> Vec<Value> {
    parse(text)[0].as_array().unwrap().clone()
}

#[test]
#[ignore = "needs kyverno"]
fn operators_agree_on_every_pair_of_values() {
    let names = "Equals NotEquals AnyIn AllIn AnyNotIn AllNotIn In NotIn GreaterThan LessThanOrEquals DurationGreaterThanOrEquals";
    let mut documents = Vec::new();
    for name in names.split(' ') {
        let condition =
            json!({"key": "{{request.object.spec.key}}", "operator": name, "value": "{{request.object.spec.value}}"});
        let mut rule = json!({"validate": {"deny": {"conditions": {"all": [condition]}}}});
        if matches!(name, "In" | "NotIn") {
            // The CLI crashes on a list of keys that are not strings.
            let odd_keys = "{{ request.object.spec.key[?type(@) != 'string'] || `[]` }}";
            rule["preconditions"] = json!({"all": [{"key": odd_keys, "operator": "Equals", "value": []}]});
        }
        documents.push(policy(&name.to_lowercase(), rule));
    }
    let values = list(VALUES);
    for (key_at, key) in values.iter().enumerate() {
        let pair = |(at, value)| widget(&format!("k{key_at}-v{at}"), json!({"key": key, "value": value}));
        documents.extend(values.iter().enumerate().map(pair));
    }
    let trial = Trial::new(&documents);
    assert_agree(&trial.ours(), &trial.theirs(), 15_000, |_, _, _| false);
}

#[test]
#[ignore = "needs kyverno"]
fn scalar_patterns_agree_on_every_value() {
    let operators = r#"["*", "?*", "!a", "!a*", "!", ">1", ">=1.5", "< 5", "<=1Gi", ">30s", "!0", "!1m", "a | 1", ">0 & <5", "1!-5",
        "-1-1", "1s-2m", "500Mi-2Gi", "!true", "> a", "a|", "false | 0"]"#;
    let patterns = list(VALUES).into_iter().chain(list(operators)).enumerate();
    let policies =
        patterns.map(|(at, it)| policy(&format!("p{at}"), json!({"validate": {"pattern": {"spec": {"it": it}}}})));
    let objects = list(VALUES).into_iter().enumerate().map(|(at, it)| widget(&format!("v{at}"), json!({"it": it})));
    let trial = Trial::new(&policies.chain(objects).chain([widget("absent", json!({}))]).collect::<Vec<_>>());
    assert_agree(&trial.ours(), &trial.theirs(), 2000, |_, _, _| false);
}

/// Trees in which `a` and `b` hold scalars, `m` a mapping and `l` a list of mappings.
fn tree(rng: &mut Rng, depth: usize, is_pattern: bool) -> Value {
    let mut map = serde_json::Map::new();
    for key in ["a", "b", "l", "m"].into_iter().take(if depth == 0 { 2 } else { 4 }) {
        if rng.u8(..10) < if is_pattern { 5 } else { 2 } {
            continue;
        }
        let value = match key {
            "m" => tree(rng, depth - 1, is_pattern),
            "l" => (0..if is_pattern { 1 } else { rng.u8(..4) }).map(|_| tree(rng, depth - 1, is_pattern)).collect(),
            _ => ["x", "x", "z", "*"][rng.usize(..if is_pattern { 4 } else { 3 })].into(),
        };
        let signs = ["", "=", "=", "<", if key == "l" { "^" } else { "X" }];
        let sign = signs.get(rng.usize(..8)).filter(|_| is_pattern);
        map.insert(sign.map_or(key.into(), |sign| format!("{sign}({key})")), value);
    }
    map.into()
}

#[test]
#[ignore = "needs kyverno"]
fn anchors_agree_on_random_patterns() {
    let rng = &mut Rng::with_seed(4);
    let mut documents: Vec<_> = (0..30).map(|at| widget(&format!("o{at}"), tree(rng, 2, false))).collect();
    for at in 0..500 {
        let mut pattern = || json!({"spec": tree(rng, 1 + at % 2, true)});
        let validate =
            if at % 5 == 0 { json!({"anyPattern": [pattern(), pattern()]}) } else { json!({"pattern": pattern()}) };
        documents.push(policy(&format!("p{at}"), json!({"validate": validate})));
    }
    let trial = Trial::new(&documents);
    assert_agree(&trial.ours(), &trial.theirs(), 14_000, |_, _, _| false);
}
