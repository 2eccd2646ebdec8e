//! Our own suites for every kind of policy and side file, which `precast test` and `kyverno test` must both pass.
//!
//! Each file in `suites/` is a sentence, and then the files of one suite, each under a line `-- NAME --`.

use crate::common::{Scratch, checkout, offline, run};

/// A folder with a folder for each suite.
pub fn unpacked() -> Scratch {
    let scratch = Scratch::new(&[]);
    for archive in std::fs::read_dir(checkout("tests/kyverno/suites")).unwrap().map(|entry| entry.unwrap().path()) {
        for file in std::fs::read_to_string(&archive).unwrap().split("\n-- ").skip(1) {
            let (name, text) = file.split_once(" --\n").unwrap();
            scratch.write(&format!("{}/{name}", archive.file_stem().unwrap().display()), text);
        }
    }
    scratch
}

fn results_met_by_precast(suites: &Scratch) -> usize {
    let report: serde_json::Value = serde_json::from_str(&suites.precast(&["test", "--format", "json"]).ok()).unwrap();
    report["summary"]["results"].as_u64().unwrap() as usize
}

#[test]
fn precast_passes_them() {
    assert!(results_met_by_precast(&unpacked()) > 350);
}

/// A row's reason is `Ok` only if the result is there and equal, so no leniency can hide a difference.
#[test]
#[ignore = "needs kyverno"]
fn kyverno_passes_them_exactly() {
    let suites = unpacked();
    let output = run(offline("kyverno").args(["test", ".", "-o", "json"]).current_dir(suites.path("")), "").ok();
    let reasons = output.lines().filter_map(|line| line.trim().strip_prefix(r#""REASON": "#));
    // It prints an `Excluded` row before each result that comes from autogen.
    let reasons: Vec<_> = reasons.filter(|reason| !reason.contains("Excluded")).collect();
    assert_eq!(reasons, vec![r#""Ok","#; results_met_by_precast(&suites)]);
}
