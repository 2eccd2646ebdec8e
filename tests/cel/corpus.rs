//! The CEL policies of kyverno/policies on other suites' resources, beside the Kyverno CLI.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use precast::yaml::{Value, to_yaml};
use serde_json::{Value as Json, json};

use crate::common::{Scratch, corpus, documents, offline, run};

const CLASSES: [&str; 4] = ["ValidatingPolicy", "MutatingPolicy", "GeneratingPolicy", "ClusterPolicy.validate.cel"];

/// Kinds that the CLI knows without a CRD. Any other ends its run.
const KINDS: [&str; 12] = [
    "Pod",
    "Deployment",
    "CronJob",
    "Job",
    "StatefulSet",
    "DaemonSet",
    "Service",
    "Ingress",
    "Namespace",
    "ConfigMap",
    "Role",
    "ClusterRoleBinding",
];

fn suites(class: &str) -> Vec<PathBuf> {
    let index = std::fs::read_to_string(corpus("kyverno/suites.tsv")).unwrap();
    let rows = index.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    rows.filter(|row| row.get(1) == Some(&class)).map(|row| corpus("kyverno").join(row[0])).collect()
}

fn read(path: &Path) -> Vec<Value> {
    documents(&std::fs::read_to_string(path).unwrap())
}

/// The documents in the files that the suites of a class list under `key`.
fn listed(class: &str, key: &str) -> Vec<Json> {
    let files = |suite: PathBuf| {
        let test = read(&suite.join("kyverno-test.yaml")).remove(0);
        test[key].items().iter().map(|name| suite.join(name.text())).collect::<Vec<_>>()
    };
    suites(class).into_iter().flat_map(files).flat_map(|path| read(&path)).map(|object| object.to_json()).collect()
}

fn stream(objects: &[Json]) -> String {
    objects.iter().map(|object| format!("---\n{}", to_yaml(&object.clone().into()))).collect()
}

fn name(object: &Json) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// `rounds` objects of each kind and three times as many pods, each with a name of its own.
fn sample(seed: u64, rounds: usize) -> Vec<Json> {
    let mut all: Vec<_> = CLASSES.iter().flat_map(|class| listed(class, "resources")).collect();
    all.retain(|object| {
        object["apiVersion"].as_str().is_some_and(|version| version.ends_with("v1") && !version.contains("openshift"))
    });
    fastrand::Rng::with_seed(seed).shuffle(&mut all);
    let of_kind = |kind: &'static str| {
        all.iter().filter(move |it| it["kind"] == kind).take(if kind == "Pod" { 3 * rounds } else { rounds })
    };
    let mut chosen: Vec<_> = KINDS.into_iter().flat_map(of_kind).cloned().collect();
    for (number, object) in chosen.iter_mut().enumerate() {
        object["metadata"]["name"] = format!("subject-{number}").into();
    }
    chosen
}

fn policies(class: &str) -> Vec<Json> {
    let mut seen = BTreeSet::new();
    listed(class, "policies").into_iter().filter(|policy| seen.insert(name(policy).to_owned())).collect()
}

/// Runs the CLI, and then has precast test a suite that expects what the CLI said. Gives the number of results.
fn cross(policies: &[Json], resources: &[Json]) -> usize {
    let files = Scratch::new(&[("policies.yaml", &stream(policies)), ("resources.yaml", &stream(resources))]);
    let kyverno = |options: &[&str]| {
        run(
            offline("kyverno")
                .args(["apply", "policies.yaml", "-r", "resources.yaml"])
                .args(options)
                .current_dir(files.path("")),
            "",
        )
    };
    let mutates = policies[0]["kind"] == "MutatingPolicy";
    std::fs::create_dir(files.path("out")).unwrap();
    let output = kyverno(&["-p", "--output-format", "json", "-o", "out"]);
    let reports = output.stdout.lines().filter_map(|line| serde_json::from_str::<Json>(&line[line.find('{')?..]).ok());
    let mut outcomes = BTreeMap::new();
    for result in reports.flat_map(|report| report["results"].as_array().cloned().unwrap_or_default()) {
        let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
        let rule = text(&result["rule"]).trim_start_matches("autogen-").trim_start_matches("cronjob-").to_owned();
        outcomes.insert(
            (
                text(&result["policy"]).rsplit('/').next().unwrap().to_owned(),
                rule,
                text(&result["resources"][0]["name"]),
            ),
            text(&result["result"]),
        );
    }
    assert!(!output.stderr.contains("Error: failed") && !output.stderr.contains("panic"), "{}", output.stderr);

    let (mut results, mut expected) = (Vec::new(), Vec::new());
    for (policy, resource) in
        policies.iter().flat_map(|policy| resources.iter().map(move |resource| (policy, resource)))
    {
        let rules = policy["spec"]["rules"]
            .as_array()
            .map(|rules| rules.iter().map(|rule| rule["name"].as_str().unwrap()).collect());
        for rule in rules.unwrap_or(vec![""]) {
            // The CLI names the errors of the kinds without rules `evaluation`, and cuts long autogen names.
            let is_it = |own: &str| rule.is_empty() || own == rule || own.len() > 45 && rule.starts_with(own);
            let found =
                outcomes.iter().find(|((of, own, on), _)| of == name(policy) && on == name(resource) && is_it(own));
            expected.push(found.map_or("no result", |(_, outcome)| outcome.as_str()));
            let outcome = found.map_or("skip", |(_, outcome)| outcome.as_str());
            let mut result = json!({"policy": name(policy), "rule": rule, "kind": resource["kind"], "resources": [name(resource)], "result": outcome});
            if mutates && outcome == "pass" {
                let patched = format!("out/{}-mutated.yaml", name(resource));
                files.write(&patched, to_yaml(read(&files.path(&patched)).last().unwrap()));
                result["patchedResources"] = patched.into();
            }
            results.push(result);
        }
    }
    let suite = json!({
        "apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "metadata": {"name": "crossed"},
        "policies": ["policies.yaml"], "resources": ["resources.yaml"], "results": results,
    });
    files.write("kyverno-test.yaml", stream(&[suite]));
    let report: Json = serde_json::from_str(&files.precast(&["test", ".", "--format", "json"]).stdout).unwrap();
    let rows = report["suites"][0]["results"].as_array().unwrap();
    assert_eq!(rows.len(), expected.len(), "{}", report["suites"][0]["errors"]);
    let differs = |(row, outcome): &(&Json, &str)| {
        if *outcome == "no result" { row["actual"] != *outcome } else { row["ok"] != true }
    };
    let differences: String =
        rows.iter().zip(expected).filter(differs).map(|(row, outcome)| format!("{outcome}: {row}\n")).collect();
    assert!(differences.is_empty(), "\n{differences}");
    println!("{} pairs, {} with a result", rows.len(), outcomes.len());
    outcomes.len()
}

#[test]
#[ignore = "needs the corpus and kyverno"]
fn validating_policies_agree_on_other_resources() {
    assert!(cross(&policies("ValidatingPolicy"), &sample(1, 4)) > 250);
}

#[test]
#[ignore = "needs the corpus and kyverno"]
fn validate_cel_rules_agree_on_other_resources() {
    assert!(cross(&policies("ClusterPolicy.validate.cel"), &sample(2, 3)) > 900);
}

#[test]
#[ignore = "needs the corpus and kyverno"]
fn mutating_policies_agree_on_other_resources() {
    let resources = sample(3, 2);
    let results = policies("MutatingPolicy").into_iter().map(|policy| cross(&[policy], &resources));
    assert!(results.sum::<usize>() > 120);
}
