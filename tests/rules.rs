//! Label rules, patches and the created-by label.

mod common;

use common::{Scratch, config, documents, object};
use precast::yaml::Value;

const WEB: &str = "\
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
  namespace: shop-eu
  labels: &labels
    tier: web
spec:
  selector:
    matchLabels: *labels
  volumeClaimTemplates: [{metadata: {name: data}}]
  template:
    metadata:
      labels: *labels
    spec:
      containers:
      - name: app  # main
        image: app:1
        ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
      - name: old
        image: old:1
      volumes:
      - {name: v, secret: {secretName: s, defaultMode: 0400}}
";

fn repository(spec: &str) -> Scratch {
    Scratch::new(&[("web.yaml", WEB), ("precast.yaml", &config(spec))])
}

fn rendered(spec: &str) -> Value {
    documents(&repository(spec).precast(&["render"]).ok()).remove(0)
}

#[test]
fn labels_reach_templates_on_request_and_never_selectors() {
    let before = documents(WEB).remove(0);
    assert_eq!(rendered("labels: [{set: {env: prod}}]")["spec"], before["spec"]);
    let after = rendered("labels: [{set: {env: prod}, podTemplates: true}]");
    assert_eq!(after["spec"]["template"]["metadata"]["labels"].to_string(), r#"{"tier":"web","env":"prod"}"#);
    for untouched in ["selector", "volumeClaimTemplates"] {
        assert_eq!(after["spec"][untouched], before["spec"][untouched]);
    }
}

#[test]
fn parting_a_template_from_its_selector_is_an_error() {
    for spec in [
        "labels: [{set: {tier: api}, podTemplates: true}]",
        "labels: [{remove: [tier], podTemplates: true}]",
        "patches: [{merge: {spec: {selector: {matchLabels: {a: b}}}}}]",
    ] {
        repository(spec)
            .precast(&["render"])
            .refuses("no longer matches its pod template")
            .says("web.yaml:9:3")
            .says("precast.yaml:5:");
    }
}

#[test]
fn rules_match_and_exclude() {
    let applies = |scope: &str| {
        rendered(&format!("labels: [{{set: {{hit: x}}, {scope}}}]"))["metadata"]["labels"].get("hit").is_some()
    };
    for scope in [
        "match: {namespaces: [shop-*], selector: 'tier in (web,api)'}",
        "match: {kinds: statefulset}",
        "exclude: {kinds: [Secret]}",
        "exclude: {}",
        "match: {apiVersions: [apps/*]}",
    ] {
        assert!(applies(scope), "{scope}");
    }
    for scope in ["match: {names: [api], kinds: [StatefulSet]}", "match: {kinds: []}", "exclude: {selector: tier}"] {
        assert!(!applies(scope), "{scope}");
    }
}

#[test]
fn invalid_labels_are_refused_wherever_they_come_from() {
    repository("{}").precast(&["render", "--label", "a=b c"]).refuses("not a label value");
    repository("{}").precast(&["render", "--label", "A.com/b=c"]).refuses("lower-case DNS name");
    repository("labels: [{match: {selector: 'a in b'}}]").precast(&["render"]).refuses("precast.yaml:5:");
    repository("patches: [{merge: {metadata: {labels: {a: -b}}}}]").precast(&["render"]).refuses("not a label value");
    repository("patches: [{merge: {metadata: {labels: {a: 1}}}}]").precast(&["render"]).refuses("must be a string");
}

#[test]
fn a_json_patch_changes_only_its_own_lines() {
    let spec = "patches:\n- json:\n  - {op: replace, path: /spec/template/spec/containers/0/image, value: 'app:2'}\n  - {op: add, path: /spec/replicas, value: 3}";
    assert_eq!(repository(spec).precast(&["render"]).ok(), WEB.replace("app:1", "app:2") + "  replicas: 3\n");
    repository(&spec.replace("/0/", "/7/"))
        .precast(&["render"])
        .refuses("containers/7/image` does not exist")
        .says("precast.yaml:7:");
    repository(&spec.replace("op: add", "op: put")).precast(&["render"]).refuses("precast.yaml:8:");
    repository("patches: [{json: [], merge: {}}]").precast(&["render"]).refuses("exactly one of");
}

#[test]
fn a_strategic_patch_merges_lists_by_key_and_a_merge_patch_replaces_them() {
    let patch = "{spec: {template: {spec: {containers: [{name: app, ports: [{containerPort: 53, protocol: TCP, name: dns}]}, {name: old, $patch: delete}, {name: new, image: 'n:1'}]}}}}";
    let text = repository(&format!("patches: [{{strategic: {patch}}}]")).precast(&["render"]).ok();
    assert_eq!(
        text,
        WEB.replace("53}]", "53, protocol: TCP, name: dns}]").replace("old:1", "n:1").replace("name: old", "name: new")
    );
    let merged = rendered(
        "patches: [{merge: {metadata: {labels: null}, spec: {template: {spec: {containers: [{name: only}]}}}}}]",
    );
    assert_eq!(merged["spec"]["template"]["spec"]["containers"].to_string(), r#"[{"name":"only"}]"#);
    assert!(merged["metadata"].get("labels").is_none());
    assert_eq!(repository("patches: [{strategic: {$patch: delete}}]").precast(&["render", "--allow-empty"]).ok(), "");
    repository("patches: [{strategic: {$patch: delete}}]").precast(&["render"]).refuses("--allow-empty");
}

#[test]
fn a_rule_that_would_act_again_cannot_edit_the_sources() {
    let scratch =
        repository("patches: [{json: [{op: add, path: /spec/template/spec/containers/-, value: {name: more}}]}]");
    scratch.precast(&["render"]).says("warning[unstable-rule]: patch 1 would change StatefulSet shop-eu/web").exits(0);
    scratch.precast(&["render", "--in-place"]).refuses("error[unstable-rule]");
    assert_eq!(scratch.read("web.yaml"), WEB);
    repository("labels: [{set: {a: '1'}, match: {selector: tier}}, {set: {a: '2'}}]")
        .precast(&["render", "--in-place"])
        .ok();
}

#[test]
fn the_requester_s_application_is_stamped() {
    let stamps = |labels: &str, spec: &str, key: &str| {
        let account = object("ServiceAccount", "op", &format!("  namespace: shop\n  labels: {labels}\n"));
        let opted_out = object("ConfigMap", "c", "  labels: {model.juju.is/disable-webhook: ''}\n");
        let scratch = Scratch::new(&[("a.yaml", &account), ("b.yaml", &opted_out), ("precast.yaml", &config(spec))]);
        let objects = documents(&scratch.precast(&["render", "--as", "system:serviceaccount:shop:op"]).ok());
        objects.iter().map(|object| object["metadata"]["labels"][key].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(
        stamps("{app.kubernetes.io/name: db, juju-app: old}", "{}", "app.juju.is/created-by"),
        ["\"db\"", "null"]
    );
    assert_eq!(stamps("{juju-app: old}", "createdByLabel: owner", "owner"), ["\"old\"", "null"]);
    assert_eq!(stamps("{}", "{}", "app.juju.is/created-by"), ["null", "null"]);
}

#[test]
#[ignore = "needs kubectl"]
fn strategic_patches_give_what_kubectl_gives() {
    for pod in [
        "{containers: [{name: new, image: n}]}",
        "{containers: [{name: old, image: 'old:2'}, {name: new, image: x}, {name: app, env: [{name: A, value: b}]}]}",
        "{containers: [{name: old, $patch: delete}], nodeSelector: {a: b}}",
        "{containers: [{$patch: replace}, {name: only, image: x}]}",
        "{$setElementOrder/containers: [{name: old}, {name: app}]}",
        "{volumes: [{name: v, $retainKeys: [name, emptyDir], emptyDir: {}}]}",
        "{volumes: null, tolerations: [{operator: Exists}]}",
    ] {
        let patch = format!("{{spec: {{template: {{spec: {}}}}}}}", pod.replace("image: n}", "image: 'n'}"));
        let theirs = common::run(
            common::offline("kubectl").args([
                "patch",
                "--local",
                "-f",
                "-",
                "-o",
                "json",
                "-p",
                &documents(&patch)[0].to_string(),
            ]),
            WEB,
        )
        .ok();
        assert_eq!(rendered(&format!("patches: [{{strategic: {patch}}}]")), documents(&theirs)[0], "{pod}");
    }
}
