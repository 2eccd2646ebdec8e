//! Our own cases, in `cases/`. Each expected file was recorded from the Kyverno CLI 1.17.1.
//!
//! To record again: `SNAPSHOTS=overwrite cargo test --test kyverno recorded::kyverno -- --ignored`.

use serde_json::{Value, json};
use snapbox::{Data, assert_data_eq};

use crate::common::checkout;
use crate::tools::{Results, Trial, parse, policy, text, widget};

/// How one of the two tools is asked.
struct Tool {
    results: fn(&Trial) -> Results,
    objects: fn(&Trial) -> Vec<Value>,
}

const PRECAST: Tool = Tool { results: Trial::ours, objects: Trial::our_objects };
const KYVERNO: Tool = Tool { results: Trial::theirs, objects: Trial::their_objects };

fn read(name: &str) -> String {
    std::fs::read_to_string(checkout("tests/kyverno/cases").join(name)).unwrap()
}

#[track_caller]
fn expect(name: &str, actual: String) {
    assert_data_eq!(actual, Data::read_from(&checkout("tests/kyverno/cases").join(name), None).raw());
}

/// Messages are compared for failures, which are what users read.
fn verdicts(tool: &Tool) {
    for case in ["matching", "validation", "autogen", "exceptions", "update", "delete"] {
        let results = (tool.results)(&Trial::new(&parse(&read(&format!("{case}.yaml")))));
        let line = |(key, (result, message)): (String, (String, String))| {
            format!("{key} {result}{}\n", if result == "fail" { format!(": {message}") } else { String::new() })
        };
        expect(&format!("{case}.txt"), results.into_iter().map(line).collect());
    }
}

/// Each line of the table is an expression on the `spec` below, a tab, and its value as JSON or `error`.
fn expressions(tool: &Tool) {
    let table = read("expressions.tsv");
    let sources: Vec<_> = table.lines().map(|line| line.split('\t').next().unwrap()).collect();
    let spec = json!({"a": {"b": 1, "nil": null, "s": "x"}, "l": [{"x": 2}, {"x": 1}, {"z": 3}], "certificate": read("certificate.pem")});
    let mut documents = vec![widget("data", spec)];
    for (at, source) in sources.iter().enumerate() {
        let source = format!("request.object.spec.{source}");
        let evaluated = json!({"key": format!("{{{{ {source} }}}}"), "operator": "Equals", "value": "never"});
        let deny = json!({"conditions": {"any": [evaluated, {"key": 1, "operator": "Equals", "value": 1}]}});
        let validate = json!({"message": format!("{{{{ to_string([{source}]) }}}}"), "deny": deny});
        documents.push(policy(&format!("p{at}"), json!({"validate": validate})));
    }
    let results = (tool.results)(&Trial::new(&documents));
    let line = |(at, source)| match results.get(&format!("p{at}/rule Widget/data")) {
        Some((result, list)) if result == "fail" => format!("{source}\t{}\n", &list[1..list.len() - 1]),
        other => format!("{source}\t{}\n", other.map_or("no result", |(result, _)| result)),
    };
    expect("expressions.tsv", sources.iter().enumerate().map(line).collect());
}

/// Each rule of `mutations.yaml` on its own copy of the object that comes first there.
fn mutations(tool: &Tool) {
    let cases = parse(&read("mutations.yaml"));
    let (mut documents, mut names) = (Vec::new(), Vec::new());
    let mut rules = cases[1].as_array().unwrap().clone();
    for rule in &mut rules {
        let mut object = cases[0].clone();
        object["metadata"]["name"] = rule["name"].clone();
        rule["match"] = json!({"any": [{"resources": {"kinds": ["Pod"], "names": [rule["name"]]}}]});
        names.push(rule["name"].clone());
        documents.push(object);
    }
    let mut all = policy("all", json!({}));
    all["spec"]["rules"] = rules.into();
    documents.push(all);
    let objects = (tool.objects)(&Trial::new(&documents));
    let line = |name: &Value| {
        let mut object = objects.iter().rfind(|object| object["metadata"]["name"] == *name).unwrap().clone();
        object.sort_all_objects();
        format!("{}: {} {}\n", text(name), object["metadata"]["labels"], object["spec"])
    };
    expect("mutations.txt", names.iter().map(line).collect());
}

#[test]
fn precast_gives_the_recorded_verdicts() {
    verdicts(&PRECAST);
}

#[test]
fn precast_gives_the_recorded_values() {
    expressions(&PRECAST);
}

#[test]
fn precast_makes_the_recorded_mutations() {
    mutations(&PRECAST);
}

#[test]
#[ignore = "needs kyverno"]
fn kyverno_still_gives_what_was_recorded() {
    verdicts(&KYVERNO);
    expressions(&KYVERNO);
    mutations(&KYVERNO);
}
