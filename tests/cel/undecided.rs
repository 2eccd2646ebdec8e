//! What only a cluster could tell.

use crate::support::{DEPLOYMENT, POD, PODS, assert_starts, demanding, given, policy, results, results_with};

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
fn an_unknown_field_is_never_a_pass() {
    for kind in ["ValidatingPolicy", "ValidatingAdmissionPolicy"] {
        let misspelt = demanding(kind, "true") + "  matchCondition: []\n";
        given(&["check"], &misspelt, &[POD]).exits(1).says("did you mean `matchConditions`?");
        assert_starts(&results(&misspelt, &[POD]), &[&format!("web undecided: the {kind} has the unknown field")]);
    }
}
