//! Given and deployed policies in `check` and `render`: what is written, and what blocks.

use precast::yaml::Value;

use crate::common::{Scratch, checkout, config, documents};
use crate::support::{
    GIVEN, NAMESPACE, SET_OWNER, config_map, generate, lookup_policy, outcomes, owner_policy, policy, repository, run,
};

#[test]
fn the_action_and_fail_on_decide_the_exit_status() {
    for (action, flag, render, check) in [
        ("Enforce", None, 1, 1),
        ("Audit", None, 0, 1),
        ("Audit", Some("audit"), 1, 1),
        ("Audit", Some("enforce"), 0, 0),
        ("Enforce", Some("never"), 0, 0),
    ] {
        let scratch = repository(&owner_policy(action), &config_map("a", "nobody"));
        let flags: Vec<_> = flag.into_iter().flat_map(|level| ["--fail-on", level]).collect();
        let rendered = run(&scratch, "render", &flags).exits(render).says("m/a.yaml:8:3");
        assert_eq!(rendered.stdout.is_empty(), render == 1, "{action} {flag:?}");
        run(&scratch, "check", &flags).exits(check);
    }
}

#[test]
fn the_config_names_policies_and_flags_override_it() {
    let scratch = repository(&owner_policy("Audit"), &config_map("a", "nobody"));
    scratch.write("precast.yaml", "apiVersion: precast/v1\nkind: Render\nspec: {policies: [p.yaml], failOn: audit}\n");
    scratch.precast(&["render"]).exits(1);
    assert_eq!(
        documents(&scratch.precast(&["render", "--fail-on", "never"]).ok()).len(),
        1,
        "the policy is not output"
    );
}

#[test]
fn a_given_mutation_is_written_with_its_cause_before_any_validation() {
    let manifest = config_map("a", "nobody # stays");
    let scratch = repository(&(owner_policy("Enforce") + &policy("fill", "ConfigMap", SET_OWNER)), &manifest);
    assert!(run(&scratch, "render", &[]).ok().ends_with("  owner: team-a # stays\n"));
    assert!(run(&scratch, "diff", &[]).ok().contains("policy fill/r at p.yaml:14"));
}

#[test]
fn a_deployed_mutation_is_only_simulated() {
    let manifests = policy("fill", "ConfigMap", SET_OWNER) + &config_map("a", "nobody");
    let scratch = repository(&owner_policy("Enforce"), &manifests);
    assert_eq!(documents(&run(&scratch, "render", &[]).ok()), documents(&manifests));
    assert_eq!(outcomes(&scratch, &GIVEN, 0), ["fill a pass", "owner a pass"]);
}

#[test]
fn api_defaults_and_the_assumed_namespace_are_seen_but_never_written() {
    let seen = "{{ request.object.spec.type }}-{{ request.object.metadata.namespace }}";
    let label = policy(
        "p",
        "Service",
        &format!("mutate: {{patchStrategicMerge: {{metadata: {{labels: {{seen: '{seen}'}}}}}}}}"),
    );
    let service = "apiVersion: v1\nkind: Service\nspec:\n  ports:\n  - port: 80\nmetadata:\n  name: a\n";
    let rendered = run(&repository(&label, service), "render", &["--namespace", "shop"]).ok();
    assert_eq!(rendered, format!("{service}  labels:\n    seen: ClusterIP-shop\n"));
}

#[test]
fn a_field_that_a_rule_sets_to_its_default_is_written() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - name: a\n    image: app\n";
    let rendered = |field: &str| {
        let body = format!("mutate: {{patchStrategicMerge: {{spec: {{containers: [{{name: a, {field}}}]}}}}}}");
        run(&repository(&policy("p", "Pod", &body), pod), "render", &[]).ok()
    };
    assert_eq!(rendered("imagePullPolicy: Always"), format!("{pod}    imagePullPolicy: Always\n"));
    assert_eq!(rendered("+(imagePullPolicy): Never"), pod, "a cluster has filled the field in by then");
}

#[test]
fn generated_objects_are_labelled_mutated_and_stable() {
    let policies =
        generate("make", "Namespace", "made") + &policy("fill", "ConfigMap", SET_OWNER) + &owner_policy("Enforce");
    let scratch = repository(&policies, NAMESPACE);
    let first = run(&scratch, "render", &["--label", "env=prod"]).ok();
    let made = &documents(&first)[1];
    assert_eq!((made["data"]["owner"].text(), made["metadata"]["labels"]["env"].text()), ("team-a", "prod"));
    scratch.write("m/a.yaml", &first);
    assert_eq!(run(&scratch, "render", &["--label", "env=prod"]).ok(), first);
}

#[test]
fn what_a_deployed_policy_generates_is_judged_but_not_output() {
    let scratch = repository(&owner_policy("Audit"), &(generate("make", "Namespace", "made") + NAMESPACE));
    assert_eq!(outcomes(&scratch, &GIVEN, 1), ["make shop pass", "owner made fail"]);
    assert_eq!(documents(&run(&scratch, "render", &[]).says("generated for this object").ok()).len(), 2);
}

#[test]
fn in_place_refreshes_and_removes_what_it_generated() {
    let scratch = repository(&generate("make", "Namespace", "one"), NAMESPACE);
    run(&scratch, "render", &["--in-place"]).ok();
    run(&scratch, "render", &["--in-place", "--check"]).ok();
    scratch.write("p.yaml", generate("make", "Namespace", "two"));
    run(&scratch, "render", &["--in-place"]).ok();
    let generated = documents(&scratch.read("m/zz_generated.precast.yaml"));
    assert_eq!(generated.iter().map(|it| it["metadata"]["name"].text()).collect::<Vec<_>>(), ["two"]);
}

#[test]
fn endless_generation_is_refused() {
    let scratch =
        repository(&generate("echo", "ConfigMap", "{{ request.object.metadata.name }}x"), &config_map("a", "b"));
    run(&scratch, "render", &[]).refuses("more than 8 rules in a row");
    let many = (0..30).map(|at| generate(&format!("p{at}"), "ConfigMap", &format!("{{{{ request.name }}}}-{at}")));
    scratch.write("p.yaml", many.collect::<String>());
    run(&scratch, "render", &[]).refuses("generate more than 10020 objects");
}

#[test]
fn every_trigger_leaves_its_mark_on_a_target() {
    let body = "mutate: {targets: [{apiVersion: v1, kind: Namespace, name: shop}], \
                patchStrategicMerge: {metadata: {labels: {'{{ request.object.metadata.name }}': here}}}}";
    let scratch = repository(
        &policy("p", "ConfigMap", body),
        &[NAMESPACE, &config_map("a", "x"), &config_map("b", "x")].concat(),
    );
    assert_eq!(
        documents(&run(&scratch, "render", &[]).ok())[0]["metadata"]["labels"].to_string(),
        r#"{"a":"here","b":"here"}"#
    );
}

#[test]
fn a_mutation_that_never_settles_warns_and_is_refused_in_place() {
    let append = "mutate: {patchStrategicMerge: {data: {owner: '{{ request.object.data.owner }}x'}}}";
    let scratch = repository(&policy("grow", "ConfigMap", append), &config_map("a", "b"));
    assert!(run(&scratch, "render", &[]).says("warning[not-idempotent]").ok().contains("owner: bx\n"));
    run(&scratch, "render", &["--in-place"]).refuses("error[not-idempotent]");
    assert_eq!(scratch.read("m/a.yaml"), config_map("a", "b"));
}

#[test]
fn a_random_value_is_never_written() {
    let random = "mutate: {patchStrategicMerge: {data: {token: \"{{ random('[a-z]{8}') }}\"}}}";
    let scratch = repository(&policy("dice", "ConfigMap", random), &config_map("a", "b"));
    run(&scratch, "render", &[]).exits(1).says("random value");
    assert!(!run(&scratch, "render", &["--undecided", "warn"]).ok().contains("token"));
}

#[test]
fn an_undecided_rule_blocks_only_if_it_is_given() {
    let lookup = lookup_policy("/api/v1/namespaces", "length(items)");
    let scratch = repository(&lookup, &(config_map("a", "b") + NAMESPACE));
    assert_eq!(outcomes(&scratch, &GIVEN, 1), ["lookup a undecided"], "Git may hold only some Namespaces");
    run(&scratch, "render", &[]).exits(1);
    run(&scratch, "render", &["--undecided", "warn"]).says("warning[undecided]").ok();
    assert_eq!(outcomes(&scratch, &["."], 0), ["lookup a undecided"]);
    scratch.write(
        "context.yaml",
        "kind: Context\nspec: {resources: [{apiVersion: v1, kind: Namespace, metadata: {name: x}}]}",
    );
    assert_eq!(outcomes(&scratch, &[&GIVEN[..], &["--context-file", "context.yaml"]].concat(), 0), ["lookup a pass"]);
}

#[test]
fn side_files_and_manifests_answer_for_the_cluster() {
    let deny = "validate: {failureAction: Enforce, deny: {}}";
    let selecting = |more: &str| policy("p", "ConfigMap", deny).replace("[ConfigMap]}", more);
    let scratch =
        repository(&selecting("[ConfigMap], namespaceSelector: {matchLabels: {env: prod}}}"), &config_map("a", "b"));
    let outcome = |more: &[&str], status| outcomes(&scratch, &[&GIVEN[..], more].concat(), status).concat();
    assert_eq!(outcome(&[], 1), "p a undecided");
    scratch.write("values.yaml", "namespaceselector: [{name: shop, labels: {env: prod}}]");
    assert_eq!(outcome(&["-f", "values.yaml"], 1), "p a fail");
    scratch.write("m/b.yaml", NAMESPACE);
    assert_eq!(outcome(&[], 0), "");

    scratch.write("p.yaml", selecting("[ConfigMap]}, clusterRoles: [admin]"));
    assert_eq!(outcome(&[], 1), "p a undecided");
    scratch.write("user.yaml", "clusterRoles: [admin]");
    assert_eq!(outcome(&["--userinfo", "user.yaml"], 1), "p a fail");
    scratch.write("user.yaml", "clusterRole: [admin]");
    run(&scratch, "check", &["--userinfo", "user.yaml"]).refuses("did you mean `clusterRoles`");
}

#[test]
fn only_deployed_policies_honour_resource_filters() {
    let scratch = repository(&owner_policy("Enforce"), &config_map("a", "b").replace("shop", "kube-system"));
    assert_eq!(outcomes(&scratch, &GIVEN, 1), ["owner a fail"]);
    assert_eq!(outcomes(&scratch, &["."], 0), [""; 0]);
    let own = config_map("kyverno", "b").replace("owner: b", "resourceFilters: '[ConfigMap,shop,kyv*]'");
    scratch.write("m/kyverno.yaml", own);
    assert_eq!(outcomes(&scratch, &["."], 1), ["owner a fail"]);
}

#[test]
fn a_namespaced_policy_keeps_to_its_namespace() {
    let namespaced = owner_policy("Audit")
        .replace("ClusterPolicy", "Policy")
        .replace("{name: owner}", "{name: owner, namespace: shop}");
    let scratch = repository(&namespaced, &(config_map("a", "b") + &config_map("c", "d").replace("shop", "other")));
    assert_eq!(outcomes(&scratch, &GIVEN, 1), ["shop/owner a fail"]);
    scratch.write("p.yaml", namespaced.replace(", namespace: shop", ""));
    assert_eq!(outcomes(&scratch, &[&GIVEN[..], &["--namespace", "other"]].concat(), 1), ["other/owner c fail"]);
}

#[test]
fn an_unscored_policy_warns_but_is_still_enforced() {
    for (action, status) in [("Audit", 0), ("Enforce", 1)] {
        let unscored = owner_policy(action)
            .replace("{name: owner}", "{name: owner, annotations: {policies.kyverno.io/scored: 'false'}}");
        assert_eq!(outcomes(&repository(&unscored, &config_map("a", "b")), &GIVEN, status), ["owner a warn"]);
    }
}

#[test]
fn a_policy_that_cannot_be_used_is_never_passed_over() {
    let good = owner_policy("Audit");
    for (text, complaint) in [
        (good.replace("kind: ClusterPolicy", "kind: ClusterPolcy") + &good, "p.yaml:3:1"),
        (good.replace("kyverno.io/v1", "kyverno.i0/v1") + &good, "belongs to the API group `kyverno.io`"),
        (good.replace("name a team", "'{{ a[ }}'"), "p.yaml:7"),
        (good.replace("spec:", "spec: ["), "error[syntax]"),
        (config_map("a", "b"), "found no policy in `p.yaml`"),
    ] {
        run(&repository(&text, &config_map("a", "team-a")), "check", &[]).refuses(complaint);
    }
}

#[test]
fn admit_judges_the_real_request_and_nothing_else() {
    let changed =
        "{key: '{{ request.oldObject.data.owner }}', operator: NotEquals, value: '{{ request.object.data.owner }}'}";
    let body = format!(
        "validate: {{failureAction: Enforce, allowExistingViolations: false, \
         message: '{{{{ request.userInfo.username }}}} may not {{{{ request.operation }}}}', deny: {{conditions: [{changed}]}}}}"
    );
    let scratch = repository(&policy("fixed", "ConfigMap", &body), &config_map("context", "b"));
    let review = |owner: &str| {
        let [old, new] = ["b", owner].map(|owner| documents(&config_map("a", owner)).remove(0));
        let review = serde_json::json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "1", "operation": "UPDATE", "name": "a", "namespace": "shop", "userInfo": {"username": "ci"},
            "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
            "resource": {"group": "", "version": "v1", "resource": "configmaps"}, "object": new, "oldObject": old,
        }});
        documents(&scratch.precast_with_stdin(&[&["admit"], &GIVEN[..]].concat(), review.to_string()).stdout).remove(0)
    };
    assert_eq!(review("b")["response"]["allowed"].as_bool(), Some(true));
    let refused = review("c");
    assert_eq!(refused["response"]["allowed"].as_bool(), Some(false));
    assert!(refused["response"]["status"]["message"].text().contains("ci may not UPDATE"), "{refused}");
}

/// Renders with `config`, and asserts that the output comes back from a second render as it is.
#[track_caller]
fn settled(scratch: &Scratch, spec: &str) -> Vec<Value> {
    scratch.write("ca/shop/hook.crt", std::fs::read(checkout("examples/platform/ca/metrics.pem")).unwrap());
    scratch.write("precast.yaml", config(&format!("inputs: [m]\npolicies: [p.yaml]\n{spec}")));
    let first = scratch.precast(&["render"]).ok();
    scratch.write("m/a.yaml", &first);
    assert_eq!(scratch.precast(&["render"]).ok(), first);
    documents(&first)
}

#[test]
fn what_a_policy_generates_or_annotates_gets_its_ca() {
    let asking = "metadata: {annotations: {cert-manager.io/inject-ca-from: shop/hook}}";
    let hooks = "webhooks: [{name: a.example.com, clientConfig: {service: {name: a, namespace: shop}}}]";
    let (group, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    let make = format!("generate: {{apiVersion: {group}, kind: {kind}, name: made, data: {{{asking}, {hooks}}}}}");
    let policies = policy("make", "Namespace", &make)
        + &policy("ask", kind, &format!("mutate: {{patchStrategicMerge: {{{asking}}}}}"));
    let own = format!("---\napiVersion: {group}\nkind: {kind}\nmetadata: {{name: own}}\n{hooks}\n");
    let output = settled(&repository(&policies, &format!("{NAMESPACE}{own}")), "ca: {dir: ca}");
    let bundles = output.iter().filter(|it| it["webhooks"][0]["clientConfig"]["caBundle"].text().starts_with("LS0t"));
    assert_eq!(bundles.count(), 2);
}

#[test]
fn a_generated_service_account_gets_its_pod_security_binding() {
    let make = "generate: {apiVersion: v1, kind: ServiceAccount, name: made, namespace: shop, data: {}}";
    let scratch = repository(&policy("make", "Namespace", make), NAMESPACE);
    let output = settled(&scratch, "podSecurity: {defaultTemplate: restricted}\nlabels: [{set: {env: prod}}]");
    let binding = output.iter().find(|it| it["subjects"][0]["name"].text() == "made").unwrap();
    assert_eq!(binding["metadata"]["labels"]["env"].text(), "prod");
}

#[test]
fn a_mutation_that_a_label_rule_would_answer_is_reported() {
    let mark = policy("mark", "Namespace", "mutate: {patchStrategicMerge: {metadata: {labels: {tier: web}}}}");
    let scratch = repository(&mark, NAMESPACE);
    scratch.write("rules.yaml", config("labels: [{set: {env: prod}, match: {selector: tier=web}}]"));
    run(&scratch, "render", &["--config", "rules.yaml"]).says("warning[unstable-rule]").ok();
}
