//! CEL policies in `precast test`.

use crate::common::{Scratch, documents};
use crate::support::{POD, demanding, policy};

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
