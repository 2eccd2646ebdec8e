//! CEL policies through the binary. What the real tools answer is recorded under `cases/`.

use precast::yaml::Value;

use crate::scenario::{Answers, Scenario};

fn precast_agrees(scenario: &Scenario) {
    let run = scenario.files().precast(&["check", ".", "--format", "json"]).exits(1);
    let report = Value::from(serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap());
    let is_blocking =
        |result: &&Value| !matches!(result["result"].text(), "pass" | "skip") && result["action"].text() != "audit";
    let denial = |result: &Value| (result["resource"]["name"].text().to_owned(), result["message"].text().to_owned());
    // A server stops at the first denial.
    scenario.expect(&report["results"].items().iter().filter(is_blocking).rev().map(denial).collect::<Answers>());
}

#[test]
fn expressions_have_the_servers_values() {
    precast_agrees(&Scenario::of_expressions("kubernetes"));
}

#[test]
fn expressions_have_kyvernos_values() {
    precast_agrees(&Scenario::of_expressions("kyverno"));
}

#[test]
fn policies_see_the_servers_defaults() {
    precast_agrees(&Scenario::named("defaults"));
}

#[test]
fn admission_policies_give_the_servers_verdicts() {
    precast_agrees(&Scenario::named("admission"));
}

#[test]
fn admission_policies_make_the_servers_mutations() {
    precast_agrees(&Scenario::named("mutation"));
}
