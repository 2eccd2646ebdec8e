//! No Secret's value shows in what policies say.

use crate::support::{
    GIVEN, SET_OWNER, config_map, generate, lookup_policy, owner_policy, policy, repository, results, run,
};

#[test]
fn no_message_holds_a_secret_value_in_any_encoding() {
    const SECRET: &str = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: shop}\n\
                          data: {password: aHVudGVyMg==}\nstringData: {token: hunter3}\n";
    let denying = |name: &str, message: &str, key: &str| {
        let condition = format!("{{key: '{key}', operator: Equals, value: aHVudGVyMg==}}");
        policy(name, "Secret", &format!("validate: {{message: '{message}', deny: {{conditions: [{condition}]}}}}"))
    };
    let password = "{{ request.object.data.password }}";
    let policies = [
        denying("plain", "{{ request.name }} holds {{ request.object.data.password }}", "aHVudGVyMg=="),
        denying("changed", "{{ to_upper(base64_decode(request.object.data.password)) }}", "aHVudGVyMg=="),
        denying("whole", "{{ request.object }} is refused", password),
        denying("harmless", "{{ request.name }} is refused", "aHVudGVyMg=="),
        lookup_policy("/api/v1/namespaces/shop/secrets/db", "base64_decode(data.password)"),
        policy(
            "writes",
            "Namespace",
            "generate: {apiVersion: v1, kind: Secret, name: s, namespace: shop, data: {stringData: {k: hunter4}}}",
        ),
    ];
    let scratch = repository(&policies.concat(), &(config_map("a", "b") + SECRET));
    for format in ["text", "json", "sarif", "junit", "github", "policy-report", "policy-status"] {
        let said = run(&scratch, "check", &["--format", format]).exits(1);
        let said = (said.stdout + &said.stderr).to_lowercase();
        // The policies themselves spell the encoded password, and `policy-status` prints them.
        assert!(
            !said.contains("hunter") && (format == "policy-status" || !said.contains("ahvudgvy")),
            "{format}: {said}"
        );
    }
    let found = results(&scratch, &GIVEN, 1);
    let message = |name: &str| found.iter().find(|it| it["policy"] == name).unwrap()["message"].as_str().unwrap();
    assert_eq!(message("plain"), "db holds [redacted]");
    assert_eq!(message("harmless"), "db is refused");
    assert_eq!(message("lookup"), "found [redacted]");
}

#[test]
fn a_secret_value_that_a_rule_copies_stays_out_of_messages() {
    let secret =
        "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: shop}\nstringData: {key: hunter2}\n";
    let lookup = "context: [{name: s, apiCall: {urlPath: /api/v1/namespaces/shop/secrets/db}}]";
    let copying = [
        policy(
            "copy",
            "ConfigMap",
            &format!("{lookup}, {}", SET_OWNER.replace("team-a", "'{{ base64_decode(s.data.key) }}'")),
        ),
        generate("copy", "Secret", "made").replace("nobody", "'{{ base64_decode(request.object.data.key) }}'"),
    ];
    let quoting = owner_policy("Audit").replace("name a team", "'not {{ request.object.data.owner }}'");
    for deployed in copying {
        let scratch = repository(&quoting, &[&deployed, secret, &config_map("a", "team-a")].concat());
        let said = run(&scratch, "check", &["--format", "json"]).exits(1).stdout;
        assert!(said.contains("not {{ request.object.data.owner }}") && !said.contains("hunter"), "{said}");
    }
}

#[test]
fn a_finding_on_a_secrets_data_points_into_its_string_data() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  key: short\n";
    let scratch = repository(&policy("p", "Secret", "validate: {pattern: {data: {key: '????????????*'}}}"), secret);
    assert_eq!(results(&scratch, &GIVEN, 1)[0]["line"], 5);
}

#[test]
fn a_secret_value_stays_out_of_field_paths_and_diffs() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {key: hunter2}\n";
    let value = "'{{ base64_decode(request.object.data.key) }}'";
    let scratch =
        repository(&policy("p", "Secret", &format!("validate: {{pattern: {{data: {{{value}: x}}}}}}")), secret);
    assert_eq!(results(&scratch, &GIVEN, 1)[0]["field"], "data");
    let annotate = format!("mutate: {{patchStrategicMerge: {{metadata: {{annotations: {{copy: {value}}}}}}}}}");
    for copying in [policy("p", "Secret", &annotate), generate("p", "Secret", "made").replace("nobody", value)] {
        scratch.write("p.yaml", copying);
        let diff = run(&scratch, "diff", &["--label", "a=b"]).ok();
        assert!(diff.contains("may show a Secret @@ policy p/r") && !diff.contains("hunter"), "{diff}");
        for target in ["--output=out", "--in-place"] {
            let diff = run(&scratch, "render", &[target, "--check"]).exits(1).stdout;
            assert!(diff.contains("may show a Secret") && !diff.contains("hunter"), "{diff}");
        }
    }
}
