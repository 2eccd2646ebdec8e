//! What precast does where Kyverno would ask a cluster, and what it refuses.

use serde_json::{Value, json};

use crate::common::{Run, Scratch};
use crate::tools::{parse, policy, stream, text, widget};

const DENY: &str = "validate: {failureAction: Enforce, deny: {}}";

/// One rule, in YAML's flow style without its braces, on a Widget `shop/web` and some `others`.
fn run(rule: &str, others: &str, args: &[&str]) -> Run {
    let rule = parse(&format!("{{{rule}}}")).remove(0);
    let mut policy = policy("test", rule.clone());
    if !rule["match"].is_null() {
        policy["spec"]["rules"][0]["match"] = rule["match"].clone();
    }
    let objects =
        stream(&[widget("web", json!({"count": 3, "parts": [{"name": "a"}, {"name": "b"}]}))]) + "---\n" + others;
    let scratch = Scratch::new(&[("policy.yaml", &format!("{policy:#}")), ("objects.yaml", &objects)]);
    scratch.precast(&[args, &["objects.yaml", "--policy", "policy.yaml"]].concat())
}

#[track_caller]
fn result(rule: &str, others: &str, args: &[&str]) -> Value {
    let run = run(rule, others, &[&["check", "--format", "json"], args].concat());
    serde_json::from_str::<Value>(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr))["results"][0].clone()
}

#[track_caller]
fn assert_result(rule: &str, others: &str, outcome: &str, words: &str) {
    let found = result(rule, others, &[]);
    assert!(text(&found["result"]) == outcome && text(&found["message"]).contains(words), "{rule}\n{found}");
}

fn deny_if(key: &str, value: &str) -> String {
    format!(
        "validate: {{deny: {{conditions: {{all: [{{key: \"{{{{ {key} }}}}\", operator: Equals, value: {value}}}]}}}}}}"
    )
}

#[test]
fn what_needs_a_cluster_is_undecided_even_with_a_fallback() {
    let entries = [
        ("configMap: {name: limits, namespace: shop}", "ConfigMap `shop/limits`"),
        ("apiCall: {urlPath: /api/v1/namespaces/shop/pods, default: 0}", "GET /api/v1/namespaces/shop/pods"),
        ("apiCall: {method: POST, service: {url: 'https://scanner.example'}}", "POST https://scanner.example"),
        ("imageRegistry: {reference: nginx}", "registry"),
        ("globalReference: {name: all}", "GlobalContextEntry `all`"),
        ("variable: {jmesPath: request.userInfo.username, default: x}", "--as"),
        ("variable: {jmesPath: \"is_external_url('https://shop.example')\", default: x}", "DNS"),
    ];
    for (entry, reason) in entries {
        assert_result(
            &format!("context: [{{name: it, {entry}}}], {}", deny_if("it[] || 'none'", "x")),
            "",
            "undecided",
            reason,
        );
    }
    assert_result(&deny_if("serviceAccountName", "x"), "", "undecided", "--as");
    assert_result(&deny_if("random('[a-z]')", "x"), "", "undecided", "random");
    assert_result("validate: {manifests: {attestors: []}}", "", "undecided", "signature");
    assert_result("validate: {patern: {kind: Widget}}", "", "undecided", "did you mean `pattern`");
    assert_result("validate: {pattern: {kind: Widget}}, future: true", "", "undecided", "spec.rules[0].future");
}

#[test]
fn an_unknown_that_cannot_change_the_verdict_does_not_matter() {
    let unknown = "{key: '{{ serviceAccountName }}', operator: Equals, value: x}";
    let known = |value| format!("{{key: 1, operator: Equals, value: {value}}}");
    assert_result(&format!("validate: {{deny: {{conditions: {{all: [{unknown}, {}]}}}}}}", known(2)), "", "pass", "");
    assert_result(&format!("validate: {{deny: {{conditions: {{any: [{unknown}, {}]}}}}}}", known(1)), "", "fail", "");
    let exclude = "exclude: {any: [{clusterRoles: [admin]}]}";
    assert_result(&format!("{exclude}, validate: {{pattern: {{kind: Widget}}}}"), "", "pass", "");
    assert_result(&format!("{exclude}, {DENY}"), "", "undecided", "--as");
}

#[test]
fn the_input_answers_for_namespaces_and_single_objects() {
    let selected = |label| {
        format!(
            "match: {{any: [{{resources: {{kinds: [Widget], namespaceSelector: {{matchLabels: {{{label}}}}}}}}}]}}, {DENY}"
        )
    };
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: prod}}}";
    assert_result(&selected("env: prod"), "", "undecided", "namespace `shop`");
    assert_result(&selected("env: prod"), namespace, "fail", "");
    assert_result(&selected("kubernetes.io/metadata.name: shop"), "", "fail", "");
    assert_eq!(result(&selected("env: test"), namespace, &[]), Value::Null);
    let call = "context: [{name: it, apiCall: {urlPath: '/api/v1/namespaces/{{request.namespace}}', jmesPath: metadata.labels.env}}]";
    assert_result(&format!("{call}, {}", deny_if("it", "prod")), namespace, "fail", "");
    let config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: shop}, data: {most: '3'}}";
    let entry = "context: [{name: it, configMap: {name: limits, namespace: shop}}]";
    assert_result(&format!("{entry}, {}", deny_if("it.data.most", "'3'")), config, "fail", "");
}

#[test]
fn overrides_decide_what_blocks() {
    let status = |overrides: &str| {
        let rule = format!("validate: {{failureAction: Enforce, failureActionOverrides: [{overrides}], deny: {{}}}}");
        run(&rule, "", &["render"]).status
    };
    assert_eq!(status("{action: Audit, namespaces: ['sh*']}"), 0);
    assert_eq!(status("{action: Audit, namespaces: [lab]}"), 1);
    assert_eq!(status("{action: Audit, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}"), 0);
    assert_eq!(status("{action: Audit, namespaceSelector: {matchLabels: {unknown: label}}}"), 1);
}

#[test]
fn images_are_undecided_only_where_a_registry_is_needed() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}, spec: {containers: [{name: a, image: 'r.example/a:1'}]}}";
    let rule = |check| format!("match: {{any: [{{resources: {{kinds: [Pod]}}}}]}}, verifyImages: [{{{check}}}]");
    assert_result(&rule("imageReferences: ['r.example/*']"), pod, "undecided", "r.example/a:1");
    assert_result(&rule("imageReferences: ['*'], required: false, mutateDigest: false"), pod, "fail", "missing digest");
    assert_eq!(result(&rule("imageReferences: ['other/*']"), pod, &[]), Value::Null);
}

#[test]
fn time_is_an_input_and_chance_is_never_written() {
    let stamp = "mutate: {patchStrategicMerge: {spec: {at: '{{ time_now_utc() }}'}}}";
    assert_eq!(
        parse(&run(stamp, "", &["render", "--now", "2030-01-02"]).ok())[0]["spec"]["at"],
        "2030-01-02T00:00:00Z"
    );
    let drawn = run("mutate: {patchStrategicMerge: {spec: {token: \"{{ random('[a-z]{8}') }}\"}}}", "", &["render"])
        .says("random");
    assert!(!drawn.stdout.contains("token"), "{}", drawn.stdout);
}

#[test]
fn generate_makes_objects_and_mutate_reaches_its_targets() {
    let source = "{apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: lab, uid: u, labels: {a: b}}, data: {k: v}}";
    let find = |rule: &str, namespace: &str, name: &str| {
        let is_it = |object: &Value| object["metadata"]["name"] == name && object["metadata"]["namespace"] == namespace;
        parse(&run(rule, source, &["render"]).ok()).into_iter().find(is_it).unwrap_or_default()
    };
    let head = "apiVersion: v1, kind: ConfigMap, namespace: '{{request.namespace}}'";
    let copy =
        find(&format!("generate: {{{head}, name: copy, clone: {{namespace: lab, name: base}}}}"), "shop", "copy");
    assert_eq!((&copy["data"], &copy["metadata"]["uid"]), (&json!({"k": "v"}), &Value::Null));
    let listed = "generate: {namespace: shop, cloneList: {namespace: lab, kinds: [v1/ConfigMap], selector: {matchLabels: {a: b}}}}";
    assert_eq!(find(listed, "shop", "base")["data"]["k"], "v");
    let each = format!(
        "generate: {{foreach: [{{list: request.object.spec.parts, {head}, name: '{{{{element.name}}}}', data: {{data: {{at: 'x{{{{elementIndex}}}}'}}}}}}]}}"
    );
    assert_eq!(find(&each, "shop", "b")["data"]["at"], "x1");
    let targets = "mutate: {targets: [{apiVersion: v1, kind: ConfigMap, name: 'b*'}], patchStrategicMerge: {data: {by: '{{target.data.k}}-{{request.name}}'}}}";
    assert_eq!(find(targets, "lab", "base")["data"]["by"], "v-web");
    assert_result(
        &format!("generate: {{{head}, name: copy, clone: {{namespace: lab, name: none}}}}"),
        source,
        "undecided",
        "lab/none",
    );
}

#[test]
fn a_failure_points_at_the_field() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: shop}\nspec:\n  containers:\n  - name: a\n    image: a\n  - name: b\n    image: b\n";
    let checks = [
        "pattern: {spec: {containers: [{image: a}]}}",
        "foreach: [{list: 'request.object.spec.[containers][]', pattern: {image: a}}]",
        "foreach: [{list: request.object.spec.containers, deny: {conditions: [{key: '{{element.image}}', operator: Equals, value: b}]}}]",
    ];
    for check in checks {
        let found = result(&format!("match: {{resources: {{kinds: [Pod]}}}}, validate: {{{check}}}"), pod, &[]);
        assert_eq!(found["line"], 12, "{check}");
    }
}

#[test]
fn a_policy_that_does_not_compile_is_refused_at_its_line() {
    let cases = [
        (deny_if("request.object.[", "x"), "syntax error"),
        (deny_if("lenght(request)", "x"), "did you mean `length`"),
        (deny_if("length()", "x"), "takes 1 argument"),
        (deny_if(&"!".repeat(500), "x"), "more than 400 operators"),
        ("validate: {deny: {conditions: [{key: a, operator: Is, value: a}]}}".into(), "AnyNotIn"),
        ("validate: {deny: {}, pattern: {}}".into(), "exactly one"),
        ("validate: {pattern: {a: $(NAME)}}".into(), "reference"),
        ("validate: {failureAction: Block, deny: {}}".into(), "Enforce"),
        ("mutate: {patchesJson6902: '- {op: put, path: /a}'}".into(), "operation 1"),
        (format!("match: {{any: [{{resources: {{kinds: Widget}}}}]}}, {DENY}"), "expected a list"),
        (format!("match: {{}}, {DENY}"), "selects nothing"),
    ];
    for (rule, reason) in cases {
        run(&rule, "", &["check"]).refuses(reason).says("bad-policy").says("policy.yaml:");
    }
}

#[test]
fn evaluation_stops_at_its_limits() {
    let doubling = format!("request.object{}", " | [@, @]".repeat(60));
    let endless = "context: [{name: it, variable: {jmesPath: \"join('', ['{', '{it}', '}!'])\"}}]";
    let chain: String = (0..200).map(|at| format!(", {{name: v{}, variable: {{jmesPath: v{at}}}}}", at + 1)).collect();
    let cases = [
        (deny_if(&doubling, "x"), "4000000 steps"),
        (deny_if(&format!("'aa'{}", " | replace_all(@, 'a', @)".repeat(9)), "x"), "4000000 steps"),
        (format!("validate: {{foreach: [{{list: '{doubling}', deny: {{}}}}]}}"), "4000000 steps"),
        (format!("{endless}, validate: {{pattern: {{kind: 'a{{{{it}}}}'}}}}"), "16 levels"),
        (format!("context: [{{name: v0, variable: {{value: 1}}}}{chain}], {}", deny_if("v200", "x")), "512 levels"),
        (deny_if("regex_match('(a{1000}){1000}', 'a')", "x"), "2 MiB"),
        ("mutate: {patchesJson6902: '- {op: add, path: /a/999999999999/b, value: 1}'}".into(), "4000000 steps"),
    ];
    for (rule, reason) in cases {
        assert_result(&rule, "", "error", reason);
    }
}
