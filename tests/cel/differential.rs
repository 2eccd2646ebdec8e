//! Holds the recorded CEL cases, and precast, against kube-apiserver 1.34 and the Kyverno CLI 1.17.

use crate::common::{offline, run, with_apiserver};
use crate::scenario::{Answers, Scenario};

/// Policies take effect a moment after they are stored, and their parameters a moment later.
const DRY_RUN: &str = "
    kubectl apply -f setup.yaml >/dev/null || { sleep 2; kubectl apply -f setup.yaml >/dev/null; }
    before=none
    for attempt in $(seq 20); do
        sleep 2
        now=$(kubectl create --dry-run=server -f subjects.yaml 2>&1 | sed 's/kube-api-access-...../kube-api-access-xxxxx/g' || :)
        [[ $now == \"$before\" && $now == *denied* ]] && break
        before=$now
    done
    echo \"$now\"";

fn server_agrees(scenario: &Scenario) {
    let files = scenario.files();
    let output = run(with_apiserver("1.34", DRY_RUN).current_dir(files.path("")), "").ok();
    let denial = |line: &str| {
        let (head, message) = line.split_once(" denied request: ").unwrap_or_else(|| panic!("{line}"));
        // A mutating policy's denial names only the policy.
        let mut names = head.split(['"', '\'']).map(|word| word.trim_start_matches("for-"));
        (names.find(|name| scenario.recorded.contains_key(*name)).unwrap().to_owned(), message.to_owned())
    };
    let refusals = output.lines().filter(|line| !line.ends_with("(server dry run)") && !line.starts_with("Warning:"));
    scenario.expect(&refusals.map(denial).collect());
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_gives_the_recorded_values() {
    server_agrees(&Scenario::of_expressions("kubernetes"));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_gives_the_recorded_defaults() {
    server_agrees(&Scenario::named("defaults"));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_gives_the_recorded_verdicts() {
    server_agrees(&Scenario::named("admission"));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_gives_the_recorded_mutations() {
    server_agrees(&Scenario::named("mutation"));
}

#[test]
#[ignore = "needs kyverno"]
fn kyverno_gives_the_recorded_values() {
    let mut scenario = Scenario::of_expressions("kyverno");
    scenario.setup.retain(|object| object["kind"].text() == "ValidatingPolicy");
    let files = scenario.files();
    let arguments = ["apply", "setup.yaml", "-r", "subjects.yaml", "-p", "--output-format", "json"];
    let output = run(offline("kyverno").args(arguments).current_dir(files.path("")), "");
    let report: serde_json::Value =
        serde_json::from_str(output.stdout.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
    let denial = |result: &serde_json::Value| {
        let message = result["message"]
            .as_str()
            .unwrap()
            .trim_start_matches("failed to load context: ")
            .trim_start_matches("error: ");
        (result["policy"].as_str().unwrap().to_owned(), message.to_owned())
    };
    scenario.expect(&report["results"].as_array().unwrap().iter().map(denial).collect::<Answers>());
}
