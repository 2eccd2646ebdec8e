//! Kyverno's policy library: its suites in `precast test`, and its pod security policies on a fleet.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{self, Scratch};

/// The expectations that pass in Kyverno's CLI only through its leniencies, by suite.
const FAULTY: [(&str, usize); 5] = [
    ("istio/enforce-ambient-mode-namespace", 5),
    ("kasten/kasten-data-protection-by-label", 1),
    ("other/require-emptydir-requests-limits", 1),
    ("psa-mpol/add-psa-labels", 1),
    ("psa/add-psa-labels", 1),
];

/// Each suite's folder, and whether each of its expectations was met.
fn library_results(root: &std::path::Path) -> BTreeMap<String, Vec<bool>> {
    let run =
        common::run(Command::new(common::BINARY).args(["test", "--format", "json"]).current_dir(root), "").exits(1);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let entry = |suite: &Value| {
        let folder = suite["file"].as_str().unwrap().trim_end_matches("/kyverno-test.yaml");
        (folder.into(), suite["results"].as_array().unwrap().iter().map(|result| result["ok"] == true).collect())
    };
    report["suites"].as_array().unwrap().iter().map(entry).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn the_policy_librarys_suites_pass_but_for_their_faulty_results() {
    let results = library_results(&common::corpus("kyverno"));
    let listed = std::fs::read_to_string(common::corpus("kyverno/suites.tsv")).unwrap();
    let rows = listed.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect::<Vec<_>>());
    let listed: BTreeMap<_, usize> = rows.map(|cells| (cells[0], cells[2].parse().unwrap())).collect();
    assert_eq!(listed.len(), 367);
    assert_eq!(results.iter().map(|(folder, met)| (folder.as_str(), met.len())).collect::<BTreeMap<_, _>>(), listed);
    let missed = results
        .iter()
        .map(|(folder, met)| (folder.trim_end_matches("/.kyverno-test"), met.iter().filter(|met| !**met).count()));
    assert_eq!(missed.filter(|(_, count)| *count > 0).collect::<Vec<_>>(), FAULTY);
}

#[test]
#[ignore = "needs the corpus"]
fn every_expectation_of_the_policy_library_fails_once_it_is_turned_round() {
    let before = library_results(&common::corpus("kyverno"));
    let copy = Scratch::new(&[]);
    common::run(
        Command::new("cp")
            .args(["-R", "--no-preserve=mode"])
            .arg(common::corpus("kyverno").join("."))
            .arg(copy.path("")),
        "",
    )
    .ok();
    for file in before.keys().map(|folder| format!("{folder}/kyverno-test.yaml")) {
        let turned = copy.read(&file).replace("result: pass", "result: FAIL").replace("result: fail", "result: pass");
        copy.write(&file, turned.replace("result: skip", "result: pass").replace("result: FAIL", "result: fail"));
    }
    let after = library_results(&copy.path(""));
    for (folder, met) in &before {
        assert_eq!(met.len(), after[folder].len(), "{folder}");
        assert!(met.iter().zip(&after[folder]).all(|(before, after)| !(*before && *after)), "{folder}");
    }
}

/// The counts are those of `kyverno apply` 1.17.1.
#[test]
#[ignore = "needs the corpus"]
fn the_pod_security_policies_give_kyvernos_counts_on_the_fleet() {
    for (folder, apps, counts) in [("pod-security", "2000", [26_990, 1010]), ("pod-security-vpol", "200", [2294, 106])]
    {
        let scratch = Scratch::new(&[]);
        let mut make = Command::new(common::checkout("tools/make-fleet"));
        common::run(make.arg(scratch.path("fleet")).args(["--apps", apps]), "").ok();
        let mut check = scratch.command(&["check", "fleet/stream.yaml", "--format", "json"]);
        for level in ["baseline", "restricted"] {
            check.arg("--policy").arg(common::corpus("kyverno").join(folder).join(level));
        }
        let report: Value = serde_json::from_str(&common::run(&mut check, "").exits(1).stdout).unwrap();
        let [pass, fail] = counts;
        assert_eq!(
            report["summary"],
            json!({"pass": pass, "fail": fail, "warn": 0, "skip": 0, "error": 0, "undecided": 0})
        );
    }
}
