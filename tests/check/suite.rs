//! `precast test`: the fields of a suite and the strict judge.

use crate::common::{Run, Scratch};
use crate::support::{config_map, owner_policy, policy};

/// Runs a hidden suite on the ConfigMaps `good` and `bad`. `rest` follows its `policies` and `resources`.
#[track_caller]
fn suite(policies: &str, rest: &str, files: &[(&str, &str)]) -> Run {
    let test = format!("policies: [../p.yaml]\nresources: [r.yaml]\n{rest}\n");
    let resources = config_map("good", "team-a") + &config_map("bad", "x");
    let scratch = Scratch::new(&[("p.yaml", policies), (".t/r.yaml", &resources), (".t/kyverno-test.yaml", &test)]);
    files.iter().for_each(|(name, text)| scratch.write(&format!(".t/{name}"), text));
    scratch.precast(&["test"])
}

#[track_caller]
fn mismatch(run: Run, text: &str) {
    let said = run.exits(1).stdout;
    assert!(said.contains(text), "no `{text}` in:\n{said}");
}

fn expecting(fields: &str) -> String {
    format!("results: [{{policy: owner, rule: r, kind: ConfigMap, {fields}}}]")
}

#[test]
fn a_mismatch_shows_expected_beside_actual() {
    let owner = owner_policy("Audit");
    assert!(
        suite(&owner, &expecting("resources: [shop/bad], result: fail"), &[]).ok().contains("1 as expected, 0 not")
    );
    let run = suite(&owner, &expecting("resources: [good, bad], result: pass"), &[]).exits(1);
    assert!(run.stdout.contains("owner/r on ConfigMap bad: expected pass, actual fail"), "{}", run.stdout);
    assert!(run.stdout.contains(".t/kyverno-test.yaml:3:") && run.stdout.contains("name a team"), "{}", run.stdout);
}

#[test]
fn none_of_kyvernos_leniencies_applies() {
    let (owner, good) = (owner_policy("Audit"), expecting("resources: [good], result: pass"));
    mismatch(suite(&owner, &good.replace("rule: r", "rule: typo"), &[]), "no rule `typo`");
    mismatch(suite(&owner, &good.replace("policy: owner", "policy: typo"), &[]), "no policy `typo`");
    mismatch(suite(&owner, &good.replace("pass", "fail"), &[]), "expected fail, actual pass");
    mismatch(suite(&owner, &good.replace("ConfigMap", "Secret"), &[]), "is a ConfigMap");
    mismatch(suite(&owner, &good.replace("good", "typo"), &[]), "no such resource");
    mismatch(suite(&owner, &good.replace("good", "other/good"), &[]), "no such resource");
    mismatch(suite(&owner.replace("[ConfigMap]", "[Pod]"), &good.replace("pass", "skip"), &[]), "not a skip");
    suite(&owner.replace("name a team", "'{{ a[ }}'"), &good, &[]).exits(2).says("bad-policy");
    suite(&owner, "results: []", &[]).exits(2).says("expects nothing");
    suite(&owner, &good.replace("kind:", "kinds:"), &[]).exits(2).says("did you mean `kind`");
    Scratch::new(&[]).precast(&["test"]).refuses("found no kyverno-test.yaml");
}

#[test]
fn older_spellings_and_any_letter_case_are_read() {
    let rest =
        "name: old\nResults: [{Policy: owner, rule: r, kind: ConfigMap, resource: bad, namespace: shop, status: fail}]";
    suite(&owner_policy("Audit"), rest, &[]).ok();
    suite(&owner_policy("Audit"), &rest.replace("shop", "other"), &[]).exits(1);
}

#[test]
fn patched_objects_are_compared() {
    let fill = policy("owner", "ConfigMap", "mutate: {patchStrategicMerge: {data: {owner: team-a}}}");
    let rest = expecting("resources: [bad], result: pass, patchedResource: e.yaml");
    suite(&fill, &rest, &[("e.yaml", &(config_map("bad", "team-a") + "empty: {list: []}\n"))]).ok();
    mismatch(
        suite(&fill, &rest, &[("e.yaml", &config_map("bad", "b"))]),
        r#"data.owner: expected "b", actual "team-a""#,
    );
    mismatch(suite(&fill, &rest, &[("e.yaml", &config_map("other", "team-a"))]), "hold no ConfigMap shop/bad");
}

#[test]
fn targets_and_clones_are_compared_without_showing_secrets() {
    let secret = |name: &str, value: &str| {
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}, namespace: shop}}\ndata: {{key: {value}}}\n")
    };
    let body = "mutate: {targets: [{apiVersion: v1, kind: Secret, name: s}], patchStrategicMerge: {data: {key: bmV3}}}";
    let rest = "targetResources: [s.yaml]\nresults: [{policy: p, rule: r, kind: Secret, resources: [s], result: pass, patchedResources: e.yaml}]";
    let run = |expected| {
        suite(
            &policy("p", "ConfigMap", body),
            rest,
            &[("s.yaml", &secret("s", "b2xk")), ("e.yaml", &secret("s", expected))],
        )
    };
    run("bmV3").ok();
    let said = run("eHl6").exits(1).stdout;
    assert!(said.contains("data.key") && !said.contains("bmV3") && !said.contains("eHl6"), "{said}");

    let body =
        "generate: {apiVersion: v1, kind: Secret, name: copy, namespace: shop, clone: {namespace: shop, name: s}}";
    let rest = expecting("resources: [good], result: pass, cloneSourceResource: s.yaml, generatedResource: e.yaml");
    let run = |expected| {
        suite(
            &policy("owner", "ConfigMap", body),
            &rest,
            &[("s.yaml", &secret("s", "b2xk")), ("e.yaml", &secret("copy", expected))],
        )
    };
    run("b2xk").ok();
    run("eHl6").exits(1);
}

#[test]
fn values_operations_and_mocked_calls_reach_the_policy() {
    let denying = |context: &str, key: &str| {
        let condition = format!("{{key: '{{{{ {key} }}}}', operator: Equals, value: UPDATE}}");
        policy(
            "owner",
            "ConfigMap",
            &format!(
                "context: [{context}], validate: {{allowExistingViolations: false, deny: {{conditions: [{condition}]}}}}"
            ),
        )
    };
    let fails = expecting("resources: [good], result: fail");
    let by_operation = denying("", "request.operation");
    suite(&by_operation, &fails, &[]).exits(1);
    suite(&by_operation, &fails.replace("result:", "operation: UPDATE, result:"), &[]).ok();
    suite(&by_operation, &format!("{fails}\nvalues: {{globalValues: {{request.operation: UPDATE}}}}"), &[]).ok();
    let calls = "apiCallResponses: [{urlPath: /api/v1/x, response: {body: {word: UPDATE}}}]";
    suite(&denying("{name: x, apiCall: {urlPath: /api/v1/x}}", "x.word"), &format!("{fails}\n{calls}"), &[]).ok();
    let entries = "globalContextEntries: [{name: g, data: {a: {b: UPDATE}}, fieldPath: a}]";
    suite(&denying("{name: x, globalReference: {name: g}}", "x.b"), &format!("{fails}\n{entries}"), &[]).ok();
}

#[test]
fn a_json_payload_is_judged() {
    let policy = "apiVersion: policies.kyverno.io/v1\nkind: ValidatingPolicy\nmetadata: {name: p}\n\
                  spec: {evaluation: {mode: JSON}, validations: [{expression: object.size < 3}]}";
    let rest =
        "jsonPayload: x.json\nresults: [{policy: p, isValidatingPolicy: true, resources: [x.json], result: pass}]";
    suite(policy, rest, &[("x.json", r#"{"size": 2}"#)]).ok();
    mismatch(suite(policy, rest, &[("x.json", r#"{"size": 3}"#)]), "actual fail");
}

#[test]
fn checks_assert_on_the_results_that_they_match() {
    let check =
        |name: &str, body: &str| format!("checks: [{{match: {{resource: {{metadata: {{name: {name}}}}}}}, {body}}}]");
    let owner = owner_policy("Audit");
    suite(
        &owner,
        &check("bad", "assert: {status: fail, \"(contains(message, 'team'))\": true}, error: {status: pass}"),
        &[],
    )
    .ok();
    mismatch(suite(&owner, &check("good", "assert: {status: fail}"), &[]), "`assert` does not hold");
    mismatch(suite(&owner, &check("good", "error: {status: pass}"), &[]), "`error` holds");
    mismatch(suite(&owner, &check("typo", "assert: {status: pass}"), &[]), "matches no result");
}

#[test]
fn a_suite_reads_nothing_outside_its_git_repository() {
    let test = format!("policies: [../p.yaml]\n{}", expecting("result: pass"));
    let scratch =
        Scratch::new(&[("p.yaml", &owner_policy("Audit")), ("repo/.git/HEAD", ""), ("repo/kyverno-test.yaml", &test)]);
    scratch.precast(&["test", "repo"]).exits(2).says("outside-repository");
}
