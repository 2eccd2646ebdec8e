//! The violation record, and the baseline that is read from it.

use crate::common::{Scratch, documents};
use crate::support::{config_map, owner_policy, policy, results};

/// `m/one/a.yaml` and `m/two/b.yaml` each hold a violation.
fn two_violations() -> Scratch {
    let (a, b) = (config_map("a", "x"), config_map("b", "x"));
    Scratch::new(&[("p.yaml", &owner_policy("Enforce")), ("m/one/a.yaml", &a), ("m/two/b.yaml", &b)])
}

/// Updates the record, and gives its entries as `RESOURCE FILE`.
#[track_caller]
fn record(scratch: &Scratch, args: &[&str]) -> Vec<String> {
    let fixed = ["check", "--policy", "p.yaml", "--record", "state/v.yaml", "--fail-on", "never", "--allow-empty"];
    scratch.precast(&[&fixed, args].concat()).ok();
    let record = documents(&scratch.read("state/v.yaml")).remove(0);
    let entries = record["policies"].items().iter().flat_map(|policy| policy["status"]["violations"].items());
    entries.map(|entry| format!("{} {}", entry["resource"].text(), entry["file"].text())).collect()
}

const A: &str = "shop/a ../m/one/a.yaml";
const B: &str = "shop/b ../m/two/b.yaml";

#[test]
fn an_entry_is_updated_and_never_repeated() {
    let scratch = two_violations();
    assert_eq!(record(&scratch, &["m"]), [A, B]);
    let (text, written) =
        (scratch.read("state/v.yaml"), || scratch.path("state/v.yaml").metadata().unwrap().modified().unwrap());
    let first_written = written();
    assert_eq!(record(&scratch, &["."]), [A, B]);
    assert_eq!((scratch.read("state/v.yaml"), written()), (text, first_written));
    std::fs::rename(scratch.path("m/one/a.yaml"), scratch.path("m/two/a.yaml")).unwrap();
    assert_eq!(record(&scratch, &["m/two"]), ["shop/a ../m/two/a.yaml", B]);
}

#[test]
fn an_entry_leaves_when_its_object_passes_or_is_gone() {
    for replacement in
        [Some(config_map("a", "team-a")), Some(config_map("other", "team-a")), Some("# none\n".into()), None]
    {
        let scratch = two_violations();
        record(&scratch, &["m"]);
        match &replacement {
            Some(text) => scratch.write("m/one/a.yaml", text),
            None => std::fs::remove_dir_all(scratch.path("m/one")).unwrap(),
        }
        assert_eq!(record(&scratch, &["m/two"]), [A, B], "{replacement:?} was not seen");
        assert_eq!(record(&scratch, &["m"]), [B], "{replacement:?}");
    }
}

#[test]
fn what_was_not_judged_stays() {
    let scratch = two_violations();
    record(&scratch, &["m"]);
    assert_eq!(record(&scratch, &["m", "--exclude", "a.yaml"]), [A, B]);
    scratch.write("overlay/a.yaml", config_map("a", "team-a"));
    assert_eq!(record(&scratch, &["overlay"]), [A, B], "a namesake in another overlay");
    scratch.write("p.yaml", policy("other", "Service", "validate: {deny: {}}"));
    assert_eq!(record(&scratch, &["m"]), [A, B], "another policy");
    scratch.write(
        "p.yaml",
        owner_policy("Enforce").replace("[ConfigMap]", "[ConfigMap], namespaceSelector: {matchLabels: {a: b}}"),
    );
    assert_eq!(record(&scratch, &["m"]), [A, B], "undecided");
    scratch.write("p.yaml", owner_policy("Enforce").replace("[ConfigMap]", "[ConfigMap], names: [b]"));
    assert_eq!(record(&scratch, &["m"]), [B], "the rule no longer matches");
}

#[test]
fn a_baseline_tolerates_what_it_lists_and_nothing_new() {
    let scratch = two_violations();
    record(&scratch, &["m"]);
    let args = ["m", "--policy", "p.yaml", "--baseline", "state/v.yaml"];
    assert!(results(&scratch, &args, 0).iter().all(|result| result["result"] == "fail" && result["baseline"] == true));
    assert_eq!(scratch.precast(&[&["render"], &args[..]].concat()).exits(0).stderr, "");
    scratch.write("m/c.yaml", config_map("c", "x"));
    scratch.write(
        "precast.yaml",
        "apiVersion: precast/v1\nkind: Render\nspec: {policies: [p.yaml], baseline: state/v.yaml}",
    );
    let text = scratch.precast(&["check"]).exits(1).stdout;
    assert!(text.contains("shop/c") && !text.contains("shop/a"), "{text}");
    assert!(text.ends_with("3 fail; 2 in the baseline; 1 blocking\n"), "{text}");
}

#[test]
fn a_rule_that_errs_on_old_objects_can_be_adopted_too() {
    let scratch = two_violations();
    scratch.write("p.yaml", owner_policy("Enforce").replace("team-*", "'{{ request.object.data.team }}'"));
    assert_eq!(record(&scratch, &["m"]), [A, B]);
    let found = results(&scratch, &["m", "--policy", "p.yaml", "--baseline", "state/v.yaml"], 0);
    assert_eq!([&found[0]["result"], &found[1]["result"]], ["error"; 2]);
}

#[test]
fn a_pod_security_entry_leaves_too() {
    let pod =
        "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {hostPID: true, containers: [{name: c, image: i}]}\n";
    let scratch = Scratch::new(&[("p.yaml", &owner_policy("Audit")), ("m/p.yaml", pod)]);
    assert_eq!(record(&scratch, &["m", "--pod-security", "baseline"]), ["p ../m/p.yaml"]);
    scratch.write("m/p.yaml", pod.replace("true", "false"));
    assert_eq!(record(&scratch, &["m"]), ["p ../m/p.yaml"]);
    assert_eq!(record(&scratch, &["m", "--pod-security", "baseline"]), [""; 0]);
}

#[test]
fn a_baseline_must_exist_unless_the_run_writes_it() {
    let scratch = two_violations();
    scratch
        .precast(&["check", "m", "--policy", "p.yaml", "--baseline", "state/v.yaml"])
        .refuses("cannot read state/v.yaml");
    assert_eq!(record(&scratch, &["m", "--baseline", "state/v.yaml"]), [A, B]);
}

#[test]
fn another_file_or_a_failed_run_is_never_written() {
    let scratch = two_violations();
    let check = ["check", "m", "--policy", "p.yaml", "--record", "v.yaml"];
    for text in ["apiVersion: precast/v2\nkind: ViolationRecord\n", "notes: mine\n", "<<<<<<< HEAD\na: b\n=======\n"] {
        scratch.write("v.yaml", text);
        scratch.precast(&check).refuses("v.yaml");
        assert_eq!(scratch.read("v.yaml"), text);
    }
    scratch.write("v.yaml", "");
    scratch.write("m/broken.yaml", "kind: [");
    scratch.precast(&check).refuses("broken.yaml");
    assert_eq!(scratch.read("v.yaml"), "");
}

#[test]
fn runs_at_the_same_time_lose_no_entry() {
    let scratch = Scratch::new(&[("p.yaml", &owner_policy("Audit"))]);
    let parts: Vec<_> = (0..8).map(|at| format!("part{at}")).collect();
    parts.iter().for_each(|part| scratch.write(&format!("{part}/a.yaml"), config_map(part, "x")));
    std::thread::scope(|scope| parts.iter().for_each(|part| drop(scope.spawn(|| record(&scratch, &[part])))));
    assert_eq!(record(&scratch, &["part0"]).len(), parts.len());
}
