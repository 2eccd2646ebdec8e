//! The hosts' protocols, spoken directly: KRM functions, Argo CD's environment and AdmissionReviews.

mod common;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use common::{Scratch, config, documents, object, run};
use precast::yaml::Value;
use serde_json::json;

const ITEM: &str = "\
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      config.kubernetes.io/index: '0'
      internal.config.kubernetes.io/id: '1'
    name: shop
";

fn resource_list(config: &str) -> String {
    format!("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n{ITEM}functionConfig: {config}\n")
}

fn with_spec(spec: &str) -> String {
    resource_list(&format!("{{apiVersion: precast/v1, kind: Render, metadata: {{name: a}}, spec: {spec}}}"))
}

#[test]
fn a_function_returns_kustomize_s_annotations_and_hides_them_from_rules() {
    let input = with_spec(
        "{patches: [{merge: {metadata: {annotations: null, labels: {a: b}}}}], podSecurity: {defaultTemplate: restricted}}",
    );
    for args in [&["fn"][..], &[]] {
        let reply = documents(&Scratch::new(&[]).precast_with_stdin(args, &input).ok()).remove(0);
        let (own, derived): (Vec<_>, Vec<_>) =
            reply["items"].items().iter().partition(|item| item["kind"].text() == "Namespace");
        assert_eq!(own[0]["metadata"]["annotations"], documents(ITEM)[0][0]["metadata"]["annotations"]);
        assert_eq!(own[0]["metadata"]["labels"]["a"].text(), "b");
        assert!(derived.len() == 3 && derived.iter().all(|item| !item.to_string().contains("config.kubernetes.io")));
        assert_eq!(reply["results"][0]["severity"].text(), "info");
    }
}

#[test]
fn a_config_map_gives_flags() {
    let scratch = Scratch::new(&[("conf/base.yaml", &config("labels: [{set: {c: d}}]"))]);
    let call = |data: &str| {
        scratch
            .precast_with_stdin(&["fn"], resource_list(&format!("{{apiVersion: v1, kind: ConfigMap, data: {data}}}")))
    };
    assert_eq!(
        documents(&call("{label: 'a=b, e=f', config: conf/base.yaml}").ok())[0]["items"][0]["metadata"]["labels"]
            .to_string(),
        r#"{"c":"d","a":"b","e":"f"}"#
    );
    assert!(call("{label: a=b, check-only: true}").ok().contains(&format!("items:\n{ITEM}functionConfig")));
    call("{kube-version: 1.3}").refuses("put it in quotes");
    call("{lable: a=b}").refuses("did you mean `label`?");
    call("{kustomize-arg: --enable-exec}").refuses("unknown key");
    call("{ca-dir: /etc}").refuses("leads outside the repository");
}

#[test]
fn a_failing_function_prints_no_items() {
    let scratch = Scratch::new(&[]);
    scratch.precast_with_stdin(&["fn"], with_spec("{kubeVersion: 1.3}")).refuses("put it in quotes");
    scratch.precast_with_stdin(&["fn"], object("Namespace", "a", "")).refuses("not a ResourceList");
    scratch.precast_with_stdin(&["fn"], "").refuses("not a ResourceList");
}

#[test]
fn results_name_their_object() {
    let input = with_spec("{}").replace("name: shop\n", "name: old\n    name: shop\n");
    let reply = documents(&Scratch::new(&[]).precast_with_stdin(&["fn"], input).says("repeated-key").ok()).remove(0);
    assert_eq!(
        reply["results"][0]["resourceRef"].to_string(),
        r#"{"apiVersion":"v1","kind":"Namespace","name":"shop"}"#
    );
}

#[test]
fn argo_cd_s_environment_sets_the_target_and_bounds_the_repository() {
    let scratch = Scratch::new(&[
        (".git/HEAD", ""),
        ("other/a.yaml", &object("ConfigMap", "other", "")),
        ("copy/common/a.yaml", &object("ConfigMap", "a", "")),
    ]);
    let call = |spec: &str, parameters: &str| {
        scratch.write("copy/app/precast.yaml", config(spec));
        let environment = [
            ("ARGOCD_APP_SOURCE_PATH", "./app/"),
            ("ARGOCD_APP_NAMESPACE", "shop"),
            ("KUBE_VERSION", ""),
            ("ARGOCD_APP_PARAMETERS", parameters),
        ];
        run(scratch.command(&["argocd"]).current_dir(scratch.path("copy/app")).envs(environment), "")
    };
    let spec = "inputs: [../common]\noutput: out\nlabels: [{set: {a: b}, match: {namespaces: [shop]}}]";
    let labelled = call(spec, r#"[{"name": "labels", "map": {"a.b/c": "1234e56"}}]"#).ok();
    assert_eq!(labelled, object("ConfigMap", "a", "  labels:\n    a: b\n    a.b/c: \"1234e56\"\n"));
    call("inputs: [../../other]", "null").refuses("leads outside the repository");
    call(spec, r#"[{"name": "config", "string": "/etc/passwd"}]"#).refuses("unknown parameter `config`");
    call(spec, r#"[{"name": "labels", "map": {"a": "--ca-dir=/"}}]"#).refuses("not a label value");
    call("helm: {releaseName: --post-renderer=sh}", "").refuses("not a release name");
}

fn review(request: serde_json::Value) -> String {
    let mut review = json!({"apiVersion": "admission.k8s.io/v1beta1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "namespace": "shop", "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "userInfo": {"username": "system:serviceaccount:shop:op"}, "object": {"metadata": {"name": "c"}},
    }});
    request.as_object().unwrap().iter().for_each(|(key, value)| review["request"][key] = value.clone());
    review.to_string()
}

#[test]
fn admission_follows_juju_with_its_bugs_corrected() {
    let scratch = Scratch::new(&[(
        "a.yaml",
        &object("ServiceAccount", "op", "  namespace: shop\n  uid: u-1\n  labels: {app.kubernetes.io/name: db}\n"),
    )]);
    let patch = |request| {
        let answer = documents(&scratch.precast_with_stdin(&["admit", "."], review(request)).ok()).remove(0);
        let response = &answer["response"];
        assert_eq!(
            (answer["apiVersion"].text(), response["uid"].text(), &response["allowed"]),
            ("admission.k8s.io/v1beta1", "1", &Value::Bool(true))
        );
        assert_eq!(response.get("patch").is_some(), response.get("patchType").is_some());
        response["patch"]
            .as_str()
            .map(|patch| serde_json::from_slice::<serde_json::Value>(&BASE64_STANDARD.decode(patch).unwrap()).unwrap())
    };
    let add_map = |path| json!({"op": "add", "path": path, "value": {}});
    let stamp = |op| json!({"op": op, "path": "/metadata/labels/app.juju.is~1created-by", "value": "db"});
    let labelled = |labels| json!({"object": {"metadata": {"name": "c", "labels": labels}}});
    for request in [
        json!({}),
        labelled(json!(null)),
        labelled(json!({})),
        json!({"userInfo": {"username": "renamed", "uid": "u-1"}}),
    ] {
        assert_eq!(patch(request), Some(json!([add_map("/metadata/labels"), stamp("add")])));
    }
    assert_eq!(
        patch(json!({"object": {}})),
        Some(json!([add_map("/metadata"), add_map("/metadata/labels"), stamp("add")]))
    );
    assert_eq!(patch(labelled(json!({"app.juju.is/created-by": "other"}))), Some(json!([stamp("replace")])));
    for request in [
        labelled(json!({"app.juju.is/created-by": "db"})),
        labelled(json!({"model.juju.is/disable-webhook": "false"})),
        json!({"userInfo": {"username": "alice"}}),
        json!({"operation": "DELETE", "object": null, "name": "c"}),
        json!({"kind": {"group": "authorization.k8s.io", "version": "v1", "kind": "SubjectAccessReview"}, "object": {"spec": {}}}),
    ] {
        assert_eq!(patch(request.clone()), None, "{request}");
    }
    for malformed in [
        "",
        "{}",
        "{",
        r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}"#,
        &review(labelled(json!({"a": 1}))),
    ] {
        scratch.precast_with_stdin(&["admit", "."], malformed).refuses("error[");
    }
}

#[test]
fn admission_denies_what_a_policy_blocks() {
    let pod = json!({"kind": {"version": "v1", "kind": "Pod"}, "object": {"metadata": {"generateName": "p-"}, "spec": {"serviceAccountName": "web", "containers": [{"name": "a", "image": "a:latest"}]}}});
    let answer =
        documents(&Scratch::copy_of("examples/platform").precast_with_stdin(&["admit"], review(pod)).exits(1).stdout)
            .remove(0);
    assert_eq!(answer["response"]["allowed"], false.into());
    assert!(answer["response"]["status"]["message"].text().contains("Pin the image"), "{answer}");
}
