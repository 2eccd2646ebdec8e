//! The formats of `precast check`.

use serde_json::{Value, json};

use crate::common::{Scratch, documents};
use crate::support::{config_map, owner_policy, policy, repository};

const FORMATS: [&str; 7] = ["text", "json", "sarif", "junit", "github", "policy-report", "policy-status"];

fn mixed() -> Scratch {
    repository(
        &owner_policy("Enforce"),
        &[config_map("a", "x"), config_map("b", "team-b"), config_map("c", "x")].concat(),
    )
}

#[track_caller]
fn show(scratch: &Scratch, format: &str, more: &[&str]) -> String {
    scratch.precast(&[&["check", "m", "--policy", "p.yaml", "--format", format], more].concat()).exits(1).stdout
}

#[test]
fn text_points_at_the_field_groups_repeats_and_sums_up() {
    let text = show(&mixed(), "text", &[]);
    assert!(
        text.starts_with("error[policy-violation]: ConfigMap shop/a fails owner/r: validation error: name a team."),
        "{text}"
    );
    assert!(
        text.contains("--> m/a.yaml:8:3") && text.contains("8 |   owner: x") && text.contains("p.yaml:7"),
        "{text}"
    );
    assert!(text.ends_with("    m/a.yaml:24:3: ConfigMap shop/c\n\n3 results: 1 pass, 2 fail; 2 blocking\n"), "{text}");
}

#[test]
fn json_lists_passes_too() {
    let report: Value = serde_json::from_str(&show(&mixed(), "json", &[])).unwrap();
    assert_eq!(report["summary"], json!({"pass": 1, "fail": 2, "warn": 0, "skip": 0, "error": 0, "undecided": 0}));
    let resource = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "b"});
    let pass = json!({"policy": "owner", "rule": "r", "resource": resource, "result": "pass", "message": "", "file": "m/a.yaml", "line": 10});
    assert_eq!(report["results"][1], pass);
    let failure = &report["results"][2];
    assert_eq!(
        [&failure["line"], &failure["field"], &failure["blocking"]],
        [&json!(24), &json!("data.owner"), &json!(true)]
    );
}

#[test]
fn sarif_names_rules_and_regions() {
    let report: Value = serde_json::from_str(&show(&mixed(), "sarif", &[])).unwrap();
    let (run, place) = (
        &report["runs"][0],
        json!({"artifactLocation": {"uri": "m/a.yaml"}, "region": {"startLine": 24, "startColumn": 3}}),
    );
    assert_eq!((&report["version"], &run["tool"]["driver"]["rules"][0]["id"]), (&json!("2.1.0"), &json!("owner/r")));
    assert_eq!(run["results"].as_array().unwrap().len(), 2);
    assert_eq!(
        (&run["results"][1]["level"], &run["results"][1]["locations"][0]["physicalLocation"]),
        (&json!("error"), &place)
    );
}

#[test]
fn junit_and_github_count_each_failure() {
    assert!(show(&mixed(), "junit", &[]).contains(r#"<testsuite name="owner" tests="3" "#));
    assert_eq!(show(&mixed(), "junit", &[]).matches("<failure ").count(), 2);
    assert!(
        show(&mixed(), "github", &[])
            .starts_with("::error file=m/a.yaml,line=8,col=3,title=owner/r::ConfigMap shop/a fails")
    );
}

#[test]
fn policy_reports_come_in_both_groups() {
    for (group, kind) in [("wgpolicyk8s.io", "PolicyReport"), ("openreports.io", "Report")] {
        let reports = documents(&show(&mixed(), "policy-report", &["--report-group", group]));
        let [report] = &reports[..] else { panic!("{reports:?}") };
        assert!(report["apiVersion"].text().starts_with(group));
        assert_eq!((report["kind"].text(), report["metadata"]["namespace"].text()), (kind, "shop"));
        assert_eq!(report["summary"].to_json(), json!({"pass": 1, "fail": 2, "warn": 0, "skip": 0, "error": 0}));
        assert_eq!(report["results"][2]["resources"][0]["name"].text(), "c");
    }
}

#[test]
fn policy_status_is_each_policy_with_its_violations() {
    let scratch = mixed();
    scratch.write("p.yaml", owner_policy("Audit") + &policy("idle", "Service", "validate: {deny: {}}"));
    let policies = documents(&show(&scratch, "policy-status", &[]));
    let entry = |name: &str| json!({"kind": "ConfigMap", "resource": name, "rule": "r"});
    assert_eq!(policies[0]["status"].to_json(), json!({"violations": [entry("shop/a"), entry("shop/c")]}));
    assert_eq!(policies[0]["spec"], documents(&owner_policy("Audit"))[0]["spec"]);
    assert_eq!(policies[1]["status"].to_json(), json!({"violations": []}));
}

#[test]
fn a_clean_run_is_well_formed_in_every_format() {
    let scratch = repository(&policy("idle", "Service", "validate: {deny: {}}"), &config_map("a", "x"));
    for format in FORMATS {
        let text = scratch.precast(&["check", "m", "--policy", "p.yaml", "--format", format]).ok();
        match format {
            "json" | "sarif" => assert!(serde_json::from_str::<Value>(&text).is_ok(), "{text}"),
            "policy-report" | "policy-status" => assert_eq!(documents(&text).len(), 1),
            "junit" => assert!(text.contains(r#"tests="0""#), "{text}"),
            _ => assert_eq!(text, "0 results: no policy matches any object\n"),
        }
    }
}

#[test]
fn every_format_is_the_same_on_any_number_of_threads() {
    let manifests = (0..300)
        .map(|at| config_map(&format!("c{at}"), ["x", "team-a"][at % 2]).replace("shop", &format!("n{}", at % 7)));
    let policies = (0..5).map(|at| owner_policy("Audit").replace("name: owner", &format!("name: p{at}")));
    let scratch = repository(&policies.collect::<String>(), &manifests.collect::<String>());
    for format in FORMATS {
        let [one, many] = [("1", "0"), ("8", "99999")].map(|(threads, time)| {
            let mut command = scratch.command(&["check", "m", "--policy", "p.yaml", "--format", format]);
            crate::common::run(command.env("RAYON_NUM_THREADS", threads).env("SOURCE_DATE_EPOCH", time), "")
                .exits(1)
                .stdout
        });
        assert!(one == many, "{format}");
    }
}

#[test]
fn names_and_messages_stay_text() {
    const TEXT: &str = "a\n::error::b\r\u{1b}[31m</failure><c d=\"]]>%0A\u{ffff}";
    let echo = policy("p", "ConfigMap", "validate: {message: '{{ request.object.data.owner }}', deny: {}}");
    let quoted = serde_json::to_string(TEXT).unwrap().replace('\u{ffff}', "\\uffff");
    let scratch = Scratch::new(&[
        ("p.yaml", &echo),
        ("m/a, b::c.yaml", &(config_map(&quoted, &quoted) + &config_map("b", &quoted))),
    ]);
    for format in FORMATS {
        let text = show(&scratch, format, &[]);
        assert!(!text.contains(['\u{1b}', '\r']), "{format}: {text:?}");
        match format {
            "json" => assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["results"][0]["message"], TEXT),
            "sarif" => assert!(text.contains(r#""uri":"m/a%2C%20b%3A%3Ac.yaml""#), "{text}"),
            "policy-report" => assert_eq!(documents(&text)[0]["results"][0]["message"].text(), TEXT),
            "policy-status" => {
                assert_eq!(documents(&text)[0]["status"]["violations"][0]["resource"].text(), format!("shop/{TEXT}"))
            }
            "junit" => assert!(
                text.matches("</failure>").count() == 2 && !text.contains("<c") && !text.contains('\u{ffff}'),
                "{text}"
            ),
            "github" => assert!(
                text.lines().count() == 3 && text.contains("file=m/a%2C b%3A%3Ac.yaml,") && text.contains("%250A"),
                "{text}"
            ),
            _ => assert!(!text.lines().any(|line| line.trim_start().starts_with("::error")), "{text}"),
        }
    }
}
