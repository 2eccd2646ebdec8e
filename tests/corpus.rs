//! Real manifests: kubectl reads the same objects after a render, but for the intended fields.

mod common;

use common::{Scratch, corpus, documents, offline, run};
use precast::yaml::{Step, Value};

fn as_kubectl_reads(text: &str) -> Vec<Value> {
    documents(&run(offline("kubectl").args(["label", "--local", "-f", "-", "none-", "-o", "json"]), text).ok())
}

fn without_intended(value: &Value, depth: usize) -> Value {
    let Some(map) = value.as_map() else {
        return value
            .as_list()
            .map_or(value.clone(), |list| list.iter().map(|item| without_intended(item, depth + 1)).collect());
    };
    let mut kept = Value::Map(
        map.iter()
            .filter(|(key, field)| *key != "caBundle" || field.as_str().is_none())
            .map(|(key, field)| (key.clone(), without_intended(field, depth + 1)))
            .collect(),
    );
    if depth == 0 {
        let labels = [Step::from("metadata"), "labels".into()];
        kept.remove(&[&labels[..], &["env".into()]].concat());
        if kept["metadata"]["labels"].entries().next().is_none() {
            kept.remove(&labels);
        }
    }
    kept
}

/// Returns the number of bundles that were injected.
fn check(folder: &str, flags: &[&str]) -> usize {
    let (scratch, folder) = (Scratch::new(&[]), corpus(folder));
    let render = |path: &str, flags: &[&str], stdin: &str| {
        scratch.precast_with_stdin(&[&["render", path], flags].concat(), stdin).ok()
    };
    let plain = render(folder.to_str().unwrap(), &[], "");
    let mut rest = plain.as_str();
    for entry in walkdir::WalkDir::new(&folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|end| end == "yaml"))
    {
        let text = std::fs::read_to_string(entry.path()).unwrap();
        rest = rest
            .strip_prefix(&text)
            .or_else(|| rest.strip_prefix("---\n")?.strip_prefix(&text))
            .unwrap_or_else(|| panic!("{entry:?} changed"));
    }
    assert_eq!(rest, "");

    let rendered = render(folder.to_str().unwrap(), flags, "");
    assert!(render("-", flags, &rendered) == rendered, "a second render changed something");
    let (before, after) = (as_kubectl_reads(&plain), as_kubectl_reads(&rendered));
    assert_eq!(before.len(), after.len());
    for (before, after) in before.iter().zip(&after) {
        assert_eq!(after["metadata"]["labels"]["env"].text(), "prod");
        assert!(without_intended(before, 0) == without_intended(after, 0), "{}", before["metadata"]);
    }
    let diff = similar::TextDiff::from_lines(&plain, &rendered);
    let changed: Vec<_> = diff
        .iter_all_changes()
        .filter(|change| change.tag() != similar::ChangeTag::Equal)
        .map(|change| change.value().trim())
        .collect();
    let is_intended = |line: &&str| {
        ["env: prod", "labels:", "labels: {}", "labels: null"].contains(line)
            || line.trim_start_matches("- ").starts_with("caBundle:")
    };
    assert_eq!(changed.iter().find(|line| !is_intended(line)), None);
    changed.iter().filter(|line| line.contains("caBundle: LS0t")).count()
}

#[test]
#[ignore = "needs the corpus and kubectl"]
fn kubeflow() {
    assert!(
        check("real/kubeflow", &["--ca-dir", corpus("real/kubeflow-ca").to_str().unwrap(), "--label", "env=prod"]) > 10
    );
}

#[test]
#[ignore = "needs the corpus and kubectl"]
fn kube_prometheus() {
    check("real/kube-prometheus", &["--label", "env=prod"]);
}
