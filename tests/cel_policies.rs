//! What CEL policies do in a render or a check: mutation, generation, exceptions, doubt, mistakes and limits.

mod common;

use common::{Run, Scratch, documents};
use precast::yaml::Value;

const PODS: &str =
    r#"{resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}"#;

const POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  containers:
  - name: app
    image: shop/app:1 # pinned
";

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  template:
    spec:
      containers: [{name: app, image: shop/api:latest}]
";

/// A policy named `rule` that is for pods, unless `spec` has its own constraints.
fn policy(kind: &str, spec: &str) -> String {
    let group = if kind.contains("Admission") { "admissionregistration.k8s.io" } else { "policies.kyverno.io" };
    let constraints =
        if spec.contains("matchConstraints") { String::new() } else { format!("  matchConstraints: {PODS}\n") };
    let namespace = if kind.starts_with("Namespaced") { ", namespace: shop" } else { "" };
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "---\napiVersion: {group}/v1\nkind: {kind}\nmetadata: {{name: rule{namespace}}}\nspec:\n{constraints}{spec}"
    )
}

fn demanding(kind: &str, expression: &str) -> String {
    policy(kind, &format!("validations:\n- expression: |-\n    {expression}"))
}

fn mutating(kind: &str, patch_type: &str, expression: &str) -> String {
    let key = if patch_type == "JSONPatch" { "jsonPatch" } else { "applyConfiguration" };
    policy(kind, &format!("mutations:\n- patchType: {patch_type}\n  {key}:\n    expression: |-\n      {expression}"))
}

fn given(command: &[&str], policies: &str, manifests: &[&str]) -> Run {
    let files = Scratch::new(&[("policy.yaml", policies), ("in/all.yaml", &manifests.join("---\n"))]);
    files.precast(&[command, &["in", "--policy", "policy.yaml"]].concat())
}

/// Each result as `NAME RESULT: MESSAGE`.
fn results_with(flags: &[&str], policies: &str, manifests: &[&str]) -> Vec<String> {
    let run = given(&[&["check", "--format", "json"], flags].concat(), policies, manifests);
    assert!(run.status < 2, "{}", run.stderr);
    let line =
        |it: &Value| format!("{} {}: {}", it["resource"]["name"].text(), it["result"].text(), it["message"].text());
    documents(&run.stdout)[0]["results"].items().iter().map(|it| line(it).trim_end_matches(": ").to_owned()).collect()
}

fn results(policies: &str, manifests: &[&str]) -> Vec<String> {
    results_with(&[], policies, manifests)
}

#[track_caller]
fn assert_starts(results: &[String], expected: &[&str]) {
    let fits = results.len() == expected.len()
        && results.iter().zip(expected).all(|(result, start)| result.starts_with(start));
    assert!(fits, "{results:#?}");
}

#[test]
fn a_mutation_writes_its_own_change_and_no_default() {
    let expression = "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{\
        name: c.name, workingDir: '/' + string(c.imagePullPolicy), ?tty: c.?tty})}}";
    for kind in ["MutatingPolicy", "NamespacedMutatingPolicy", "MutatingAdmissionPolicy"] {
        let output = given(&["render"], &mutating(kind, "ApplyConfiguration", expression), &[POD]).ok();
        assert_eq!(output, format!("{POD}    workingDir: /IfNotPresent\n"), "{kind}");
    }
}

#[test]
fn a_patch_sees_what_admission_adds_and_never_writes_it() {
    let expression = "[JSONPatch{op: 'add', path: '/spec/volumes/-', value: {'name': 'tmp'}}, \
        JSONPatch{op: 'add', path: '/spec/tolerations/0', value: {'key': 'spot'}}, \
        JSONPatch{op: 'add', path: '/spec/initContainers', value: [{'name': dyn('init'), 'volumeMounts': object.spec.containers[0].volumeMounts}]}, \
        JSONPatch{op: 'remove', path: '/spec/dnsPolicy'}]";
    let output = given(&["render"], &mutating("MutatingAdmissionPolicy", "JSONPatch", expression), &[POD]).ok();
    let expected = "{containers: [{name: app, image: 'shop/app:1'}], volumes: [{name: tmp}], tolerations: [{key: spot}], \
        initContainers: [{name: init, volumeMounts: []}]}";
    assert_eq!(documents(&output)[0]["spec"], documents(expected)[0]);
}

#[test]
fn patches_follow_the_servers_library() {
    let spec = |expression| {
        documents(&given(&["render"], &mutating("MutatingPolicy", "JSONPatch", expression), &[POD]).ok())[0]["spec"]
            .clone()
    };
    assert_eq!(spec("[JSONPatch{op: 'replace', path: '/spec/hostname', value: 'h'}]")["hostname"], "h".into());
    assert_eq!(
        spec("[JSONPatch{op: 'add', path: '/spec/containers/-1', value: {'name': 'b'}}]")["containers"][1]["name"],
        "b".into()
    );
    let guarded = "[JSONPatch{op: 'test', path: '/kind', value: 'Job'}, JSONPatch{op: 'add', path: '/spec/hostname', value: 'h'}]";
    assert_eq!(spec(guarded), documents(POD)[0]["spec"]);
    let missing = mutating("MutatingPolicy", "JSONPatch", "[JSONPatch{op: 'remove', path: '/spec/hostname'}]");
    assert_starts(&results(&missing, &[POD]), &["web error: JSON Patch"]);
    let atomic =
        mutating("MutatingPolicy", "ApplyConfiguration", "Object{spec: Object.spec{nodeSelector: {'a': 'b'}}}");
    assert!(results(&atomic, &[POD])[0].ends_with("may not mutate atomic arrays, maps or structs: .spec.nodeSelector"));
}

#[test]
fn a_secrets_string_data_is_read_and_changed_as_data() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {a: one, b: two}\n";
    let for_secrets = |policy: String| policy.replace("[pods]", "[secrets]");
    let check = demanding(
        "ValidatingAdmissionPolicy",
        "object.type == 'Opaque' && object.data.a == 'b25l' && !has(object.stringData)",
    );
    assert_eq!(results(&for_secrets(check), &[secret]), ["key pass"]);
    let change = mutating("MutatingPolicy", "ApplyConfiguration", "Object{data: {'a': 'bmV3'}}");
    let output = documents(&given(&["render"], &for_secrets(change), &[secret]).ok()).remove(0);
    assert_eq!(
        (output["data"].to_string(), output["stringData"].to_string()),
        (r#"{"a":"bmV3"}"#.into(), r#"{"b":"two"}"#.into())
    );
    let leak = policy(
        "ValidatingPolicy",
        "validations: [{expression: 'false', messageExpression: 'string(base64.decode(object.data.a)).upperAscii()'}]",
    );
    let said = results(&for_secrets(leak), &[secret]).concat();
    assert!(said.starts_with("key fail") && !said.contains("ONE"), "{said}");
}

#[test]
fn autogen_extends_pod_policies_to_controllers() {
    let cron_job = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, \
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, image: 'a:latest'}]}}}}}}\n";
    let pinned = demanding("ValidatingPolicy", "object.spec.containers.all(c, !c.image.endsWith(':latest'))");
    assert_starts(&results(&pinned, &[POD, DEPLOYMENT, cron_job]), &["web pass", "api fail", "nightly fail"]);
    let narrowed = format!("{pinned}  autogen: {{podControllers: {{controllers: [cronjobs]}}}}\n");
    assert_starts(&results(&narrowed, &[DEPLOYMENT, cron_job]), &["nightly fail"]);
    assert_starts(
        &results(&pinned.replace("[pods]", "[pods], resourceNames: [web]"), &[POD, DEPLOYMENT]),
        &["web pass"],
    );

    let label = mutating(
        "MutatingPolicy",
        "ApplyConfiguration",
        "Object{metadata: Object.metadata{labels: {'first': object.spec.containers[0].name}}}",
    );
    let output = documents(&given(&["render"], &label, &[DEPLOYMENT]).ok()).remove(0);
    assert_eq!(output["spec"]["template"]["metadata"]["labels"]["first"], "app".into());
}

#[test]
fn exceptions_exempt_or_allow() {
    let exception = |rest: &str| {
        let images =
            demanding("ValidatingPolicy", "object.spec.containers.all(c, c.image in exceptions.allowedImages)");
        format!(
            "{images}---\napiVersion: policies.kyverno.io/v1\nkind: PolicyException\nmetadata: {{name: legacy}}\nspec:\n  \
            policyRefs: [{{name: rule, kind: ValidatingPolicy}}]\n  \
            matchConditions: [{{name: api, expression: \"object.metadata.name == 'api'\"}}]\n  {rest}\n"
        )
    };
    let outcome = |rest| results(&exception(rest), &[POD, DEPLOYMENT]);
    assert_starts(&outcome(""), &["web fail", "api skip: rule is skipped due to policy exception: legacy"]);
    assert_starts(&outcome("reportResult: pass"), &["web fail", "api pass"]);
    assert_starts(&outcome("images: ['shop/api:latest', 'shop/app:1']"), &["web fail", "api pass"]);
    assert_starts(&outcome("images: [other]"), &["web fail", "api fail"]);
    assert_starts(&outcome("expiresAt: '2020-01-01T00:00:00Z'"), &["web fail", "api fail"]);
}

#[test]
fn generated_objects_are_written() {
    let source = "{apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: hub, uid: '1'}, data: {a: b}}\n";
    let spec = "generate:
- expression: generator.Apply(object.metadata.namespace, [resource.get('v1', 'configmaps', 'hub', 'base')])
- template:
    interpolate: cel
    value: |
      apiVersion: v1
      kind: Service
      metadata:
        name: (( object.metadata.name ))-(( size(object.spec.containers) ))
        namespace: (( object.metadata.namespace ))
        annotations: {note: \\(( kept ))}
      spec:
        ports: (( [dyn(80)].map(p, {'port':p}) ))";
    let output = documents(&given(&["render"], &policy("GeneratingPolicy", spec), &[POD, source]).ok());
    let expected = "{apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: shop}, data: {a: b}}\n---\n\
        {apiVersion: v1, kind: Service, metadata: {name: web-1, namespace: shop, annotations: {note: (( kept ))}}, spec: {ports: [{port: 80}]}}";
    assert!(output.len() == 4 && documents(expected).iter().all(|object| output.contains(object)), "{output:?}");

    let object = "[{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': 'own'})}]";
    let namespaced = |arguments: &str| {
        policy("NamespacedGeneratingPolicy", &format!("generate:\n- expression: |-\n    generator.Apply({arguments})"))
    };
    let output = documents(&given(&["render"], &namespaced(object), &[POD]).ok());
    assert!(output.iter().any(|it| it["metadata"].to_string() == r#"{"name":"own","namespace":"shop"}"#));
    assert_starts(
        &results(&namespaced(&format!("'hub', {object}")), &[POD]),
        &["web error: a namespaced policy can only generate"],
    );
}

#[test]
fn targets_are_mutated_in_place_of_the_trigger() {
    let mark = mutating(
        "MutatingPolicy",
        "ApplyConfiguration",
        "Object{metadata: Object.metadata{labels: {'for': request.name}}}",
    );
    let targets = "  targetMatchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]}\n";
    let output = documents(&given(&["render"], &format!("{mark}{targets}"), &[POD, DEPLOYMENT]).ok());
    assert_eq!((&output[0], output[1]["metadata"]["labels"]["for"].text()), (&documents(POD)[0], "web"));
}

#[test]
fn what_only_a_cluster_knows_is_undecided() {
    let unknown = [
        "namespaceObject.metadata.labels.env == 'prod'",
        "request.userInfo.username != 'admin'",
        "resource.Get('v1', 'configmaps', 'shop', 'absent').data.a == 'b'",
        "resource.List('v1', 'pods', 'shop').items.size() < 5",
        "http.Get('https://policy.example/allowed').ok",
        "image.GetMetadata('shop/app:1').config.user != ''",
        "globalContext.Get('entry', '').ok",
        "object.missing || authorizer.serviceAccount('shop', 'bot').group('').resource('pods').check('get').allowed()",
    ];
    for expression in unknown {
        assert_starts(&results(&demanding("ValidatingPolicy", expression), &[POD]), &["web undecided"]);
        assert_starts(
            &results(&demanding("ValidatingPolicy", &format!("({expression}) && false")), &[POD]),
            &["web fail"],
        );
        assert_starts(
            &results(&demanding("ValidatingPolicy", &format!("({expression}) || true")), &[POD]),
            &["web pass"],
        );
    }
    let known = demanding(
        "ValidatingAdmissionPolicy",
        "namespaceObject.metadata.name == 'shop' && request.userInfo.username == 'alex'",
    );
    assert_eq!(results_with(&["--as", "alex"], &known, &[POD]), ["web pass"]);
    let images = policy(
        "ImageValidatingPolicy",
        "validations: [{expression: 'verifyImageSignatures(images.containers[0], []) > 0'}]",
    );
    assert_starts(&results(&images, &[POD, DEPLOYMENT]), &["web undecided", "api undecided"]);
    given(&["check"], &policy("DeletingPolicy", "schedule: '* * * * *'"), &[POD])
        .exits(0)
        .says("is not evaluated: it runs on a schedule");
}

#[test]
fn matching_is_undecided_only_where_the_input_falls_short() {
    let selecting = |selector: &str| {
        let constraints = format!("{{namespaceSelector: {{matchLabels: {selector}}}, {}", &PODS[1..]);
        results(&demanding("ValidatingAdmissionPolicy", "false").replace(PODS, &constraints), &[POD])
    };
    assert_starts(&selecting("{env: prod}"), &["web undecided: Namespace `shop` is not in the input"]);
    assert_starts(&selecting("{kubernetes.io/metadata.name: shop}"), &["web fail"]);
    assert_starts(&selecting("{kubernetes.io/metadata.name: lab, env: prod}"), &[]);

    let widget =
        |version| format!("{{apiVersion: example.com/{version}, kind: Widget, metadata: {{name: {version}}}}}\n");
    let widgets =
        demanding("ValidatingPolicy", "false").replace(r#"[""]"#, "[example.com]").replace("[pods]", "[widgets]");
    assert_starts(&results(&widgets, &[&widget("v1"), &widget("v2")]), &["v1 fail", "v2 undecided"]);

    let bound = format!(
        "{}  paramKind: {{apiVersion: v1, kind: ConfigMap}}\n---\n{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, \
        metadata: {{name: b}}, spec: {{policyName: rule, paramRef: {{name: limits, parameterNotFoundAction: Allow}}}}}}\n",
        demanding("ValidatingAdmissionPolicy", "params.data.a == 'b'")
    );
    assert_starts(&results(&bound, &[POD]), &["web undecided: the input has no ConfigMap `limits`"]);
}

#[test]
fn a_deployed_admission_policy_needs_a_binding() {
    let files = Scratch::new(&[("all.yaml", &format!("{POD}{}", demanding("ValidatingAdmissionPolicy", "false")))]);
    files.precast(&["check"]).exits(0);
    let binding = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: b}, \
        spec: {policyName: rule, validationActions: [ACTION]}}";
    for (action, status) in [("Deny", 1), ("Warn", 0)] {
        files.write("binding.yaml", binding.replace("ACTION", action));
        files.precast(&["render"]).exits(status).says("failed expression: false");
    }
}

#[test]
fn the_order_of_keys_never_shows() {
    let keys = policy(
        "ValidatingPolicy",
        "validations: [{expression: 'false', messageExpression: \"object.metadata.labels.map(k, k).join() + {'z': 1, 'y': 2}.map(k, k).join()\"}]",
    );
    let labelled = |labels| POD.replace("  name: web", &format!("  name: web\n  labels: {labels}"));
    for labels in ["{a: x, b: x}", "{b: x, a: x}"] {
        assert_eq!(results(&keys, &[&labelled(labels)]), ["web fail: abyz"]);
    }
}

#[test]
fn mistakes_are_shown_at_their_place() {
    let cases = [
        ("object.kind.startsWiht('P')", "unknown function `startsWiht`", "9:19", "did you mean `startsWith`?"),
        ("'é' != '' &&\n    objekt.kind == 'P'", "unknown name `objekt`", "10:7", "did you mean `object`?"),
        ("'éé' != variables.none", "unknown variable `none`", "9:25", "define it under `variables`"),
        ("object.kind == == 1", "CEL syntax error", "9:22", "check the brackets"),
        ("size(1, 2) > 0", "`size` does not take this many arguments", "9:7", "docs/cel.md"),
        ("object.kind.matches('(')", "the regular expression is not valid", "9:27", "RE2"),
        ("params.a == 1", "`params` is not set", "9:7", "`paramKind`"),
        ("true && sha256('a') != ''", "Kubernetes has no function `sha256`", "9:15", "policies.kyverno.io"),
        ("has(object['a'])", "`has` takes a field selection", "9:7", "'b' in a"),
    ];
    for (expression, message, place, help) in cases {
        let run = given(&["check"], &demanding("ValidatingAdmissionPolicy", expression), &[POD]);
        run.refuses(message).says(&format!("policy.yaml:{place}")).says(help);
    }
    let quoted = policy("ValidatingPolicy", r#"validations: [{expression: "\"a\" == nope"}]"#);
    given(&["check"], &quoted, &[POD]).refuses("unknown name `nope`").says("policy.yaml:7:40");
    let misspelt = policy("ValidatingPolicy", "validation: [{expression: 'false'}]");
    given(&["check"], &misspelt, &[POD]).refuses("there are no `validations`").says("did you mean `validations`?");
}

#[test]
fn runaway_expressions_are_stopped() {
    let doubling = |first: &str, step: &str, last: &str| {
        let steps: String = (1..60)
            .map(|at| {
                format!("- {{name: v{at}, expression: \"{}\"}}\n", step.replace('@', &format!("variables.v{}", at - 1)))
            })
            .collect();
        let spec = format!(
            "variables:\n- {{name: v0, expression: \"{first}\"}}\n{steps}validations: [{{expression: \"{last}\"}}]"
        );
        results(&policy("ValidatingPolicy", &spec), &[POD])
    };
    for result in [
        doubling("'ab'", "@ + @", "variables.v59 != ''"),
        doubling("'ab'", "@.replace('', @)", "variables.v59 != ''"),
        doubling("[1]", "@ + @", "variables.v59 != []"),
        doubling("[1]", "[@, @]", "variables.v59 == variables.v59"),
        results(&demanding("ValidatingPolicy", "lists.range(9223372036854775807).size() > 0 || true"), &[POD]),
    ] {
        assert_starts(&result, &["web error: operation cancelled"]);
    }
}

#[test]
fn deep_expressions_are_evaluated_or_refused() {
    let check = |expression: &str| given(&["check"], &demanding("ValidatingPolicy", expression), &[POD]);
    let shapes: [fn(usize) -> String; 6] = [
        |depth| format!("{}true{}", "(".repeat(depth), ")".repeat(depth)),
        |depth| format!("{}1{} != []", "[".repeat(depth), "]".repeat(depth)),
        |depth| format!("0{} > 0", "+1".repeat(depth)),
        |depth| format!("'a'{} != ''", ".trim()".repeat(depth)),
        |depth| format!("{}true", "false?false:".repeat(depth)),
        |depth| format!("{}true{}", "[1].all(x,".repeat(depth), ")".repeat(depth)),
    ];
    for shape in shapes {
        check(&shape(90)).exits(0);
        check(&shape(8000)).refuses("bad-policy");
    }
    check(&"true || ".repeat(20_000)).refuses("longer than 100000 characters");
    let chain = |length: usize| {
        let steps: String =
            (1..length).map(|at| format!("- {{name: v{at}, expression: variables.v{}}}\n", at - 1)).collect();
        let spec = format!(
            "variables:\n- {{name: v0, expression: 'true'}}\n{steps}validations: [{{expression: variables.v{}}}]",
            length - 1
        );
        given(&["check"], &policy("ValidatingPolicy", &spec), &[POD])
    };
    chain(390).exits(0);
    chain(500).refuses("nest more than 400 deep");
}

/// The outcome that `precast test` finds for a pod.
fn in_a_suite(policies: &str, extra: &str) -> String {
    let suite = format!(
        "apiVersion: cli.kyverno.io/v1alpha1\nkind: Test\nmetadata: {{name: suite}}\npolicies: [policy.yaml]\n\
        resources: [pod.yaml]\nresults: [{{policy: rule, kind: Pod, resources: [web], result: pass}}]\n{extra}"
    );
    let limits = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {use: it}}, data: {most: '3'}}";
    let pod = format!("{POD}  priority: 3\n");
    let files = [("policy.yaml", policies), ("pod.yaml", &pod), ("params.yaml", limits), ("kyverno-test.yaml", &suite)];
    let report = Scratch::new(&files).precast(&["test", ".", "--format", "json"]).stdout;
    documents(&report)[0]["suites"][0]["results"][0]["actual"].text().into()
}

#[test]
fn a_suite_gets_the_view_of_kyvernos_cli() {
    let outcome = |expression| in_a_suite(&demanding("ValidatingPolicy", expression), "");
    assert_eq!(
        outcome("!has(object.spec.dnsPolicy) && namespaceObject == null && !has(request.userInfo.username)"),
        "pass"
    );
    assert_eq!(outcome("object.spec.priority + 1 == 4 && object.spec.priority * 0.5 == 1.5"), "pass");
    assert_eq!(outcome("resource.List('v1', 'configmaps', 'shop').items == []"), "error");
    let mocks = "apiCallResponses: [{url: 'https://policy.example', response: {statusCode: 200, body: {ok: true}}}]\n\
        globalContextEntries: [{name: entry, data: {size: 2}}]";
    let mocked = "http.Client('').Get('https://policy.example').ok && globalContext.Get('entry').size == 2";
    assert_eq!(in_a_suite(&demanding("ValidatingPolicy", mocked), mocks), "pass");

    let deleting = |name| {
        policy("DeletingPolicy", &format!("conditions: [{{name: a, expression: object.metadata.name == '{name}'}}]"))
    };
    assert_eq!([in_a_suite(&deleting("web"), ""), in_a_suite(&deleting("api"), "")], ["pass", "fail"]);

    let selecting = format!(
        "{}  paramKind: {{apiVersion: v1, kind: ConfigMap}}\n---\napiVersion: admissionregistration.k8s.io/v1\n\
        kind: ValidatingAdmissionPolicyBinding\nmetadata: {{name: b}}\n\
        spec: {{policyName: rule, paramRef: {{selector: {{matchLabels: {{use: it}}}}}}}}\n",
        demanding("ValidatingAdmissionPolicy", "params.items[0].data.most == '3'")
            .replace("operations: [CREATE], ", "")
    );
    assert_eq!(in_a_suite(&selecting, "paramResources: [params.yaml]"), "pass");
}
