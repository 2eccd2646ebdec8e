//! The policies of the corpus on objects they were not written for, against the real CLI.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use crate::common::corpus;
use crate::tools::{Trial, assert_agree, text};

fn documents_under(folder: &Path) -> Vec<Value> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|it| it == "yaml"));
    let read = |file: walkdir::DirEntry| {
        let source = precast::Source::new("corpus", std::fs::read_to_string(file.path()).unwrap());
        precast::yaml::read(&source.into(), &mut Vec::new())
    };
    files.flat_map(read).map(|document| document.value().to_json()).collect()
}

/// The ClusterPolicies whose rules all have `body` and no CEL, each name once.
fn policies(body: &str) -> Vec<Value> {
    let mut names = BTreeSet::new();
    let is_wanted = |policy: &Value| {
        let fits = |rules: &Vec<Value>| rules.iter().all(|rule| rule[body].is_object() && rule[body]["cel"].is_null());
        policy["kind"] == "ClusterPolicy"
            && policy["spec"]["rules"].as_array().is_some_and(fits)
            && names.insert(policy["metadata"]["name"].to_string())
    };
    documents_under(&corpus("kyverno")).into_iter().filter(is_wanted).collect()
}

/// Up to `most` objects of each kind, spread evenly, with names that tell them apart.
fn objects(folder: &str, most: fn(&str) -> usize) -> Vec<Value> {
    let is_object = |object: &Value| {
        let is_kyvernos = text(&object["apiVersion"]).contains("kyverno.io");
        object["metadata"]["name"].is_string()
            && object["kind"].is_string()
            && object["apiVersion"].is_string()
            && !is_kyvernos
    };
    let mut all: Vec<_> = documents_under(&corpus(folder)).into_iter().filter(is_object).collect();
    all.sort_by_cached_key(|object| object["kind"].to_string());
    let kinds = all.chunk_by(|a, b| a["kind"] == b["kind"]);
    let sample = kinds.flat_map(|kind| kind.iter().step_by(kind.len().div_ceil(most(text(&kind[0]["kind"])))));
    let renamed = |(at, object): (usize, &Value)| {
        let mut object = object.clone();
        object["metadata"]["name"] = format!("{}-{at}", text(&object["metadata"]["name"])).into();
        object
    };
    sample.enumerate().map(renamed).collect()
}

/// These read a field that the API server fills in before admission, and the CLI does not.
const SEE_DEFAULTS: [&str; 7] = [
    "limit-hostpath-vols",
    "no-loadbalancer-service",
    "prevent-disabling-injection-pods",
    "prevent-linkerd-pod-injection-override",
    "prevent-linkerd-port-skipping",
    "require-pdb",
    "topologyspreadconstraints-policy",
];

/// `precast test` must give every verdict of the CLI. `precast check` may differ only where it knows better.
fn assert_validation_agrees(objects: Vec<Value>, fewest: usize) {
    let trial = Trial::new(&[policies("validate"), objects].concat());
    let theirs = trial.theirs();
    assert_agree(&trial.ours(), &theirs, fewest, |key, ours, theirs| {
        let sees_defaults = key.split('/').next().is_some_and(|policy| SEE_DEFAULTS.contains(&policy));
        ours == "undecided" || sees_defaults && ours != "none" && theirs != "none"
    });
    trial.assert_suite_passes(&theirs);
}

#[test]
#[ignore = "needs the corpus and kyverno"]
fn validation_agrees_on_the_objects_of_other_suites() {
    let objects = objects("kyverno", |kind| if kind == "Pod" { 120 } else { 25 });
    assert_validation_agrees(objects, 14_000);
}

#[test]
#[ignore = "needs the corpus and kyverno"]
fn validation_agrees_on_kubeflow() {
    let objects = objects("real/kubeflow", |kind| if kind == "CustomResourceDefinition" { 3 } else { usize::MAX });
    assert_validation_agrees(objects, 3000);
}

/// Each policy runs alone, since the CLI gives up on an object at its first error.
#[test]
#[ignore = "needs the corpus and kyverno"]
fn mutation_agrees_on_the_objects_of_other_suites() {
    let objects = objects("kyverno", |kind| match kind {
        "Pod" => 20,
        "Deployment" | "CronJob" | "Namespace" => 5,
        _ => 1,
    });
    let by_name = |objects: Vec<Value>| -> BTreeMap<_, _> {
        let entry = |mut object: Value| {
            // The CLI writes a namespace into every object.
            object["metadata"].as_object_mut()?.remove("namespace");
            Some((object["metadata"]["name"].to_string(), object))
        };
        objects.into_iter().filter_map(entry).collect()
    };
    let (before, mut changed, mut different) = (by_name(objects.clone()), 0, BTreeSet::new());
    for policy in policies("mutate") {
        let trial = Trial::new(&[std::slice::from_ref(&policy), &objects].concat());
        let ours = by_name(trial.our_objects());
        for (name, theirs) in by_name(trial.their_objects()) {
            changed += usize::from(theirs != before[&name] && theirs == ours[&name]);
            if theirs != ours[&name] && different.insert(text(&policy["metadata"]["name"]).to_owned()) {
                println!("{}\n  ours   {}\n  theirs {theirs}", policy["metadata"]["name"], ours[&name]);
            }
        }
    }
    println!("{changed} changed objects agree");
    assert_eq!(Vec::from_iter(different), MUTATE_DIFFERENTLY);
    assert!(changed > 300);
}

/// One adds requests that an API server has copied from the limits by then. One needs an unknown Namespace's labels.
const MUTATE_DIFFERENTLY: [&str; 2] = ["add-default-resources", "add-pod-priorityclassname"];
