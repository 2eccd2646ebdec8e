//! What Rancher's templates give up to Kubernetes 1.24.

use precast::yaml::Value;

use crate::common::{Scratch, documents};
use crate::support::*;

const GENERATED: &str = "zz_generated.precast.yaml";

fn shop() -> Vec<String> {
    vec![
        cluster("prod", "restricted"),
        namespace("shop", "prod:p-1"),
        deployment("shop", "web", &format!("serviceAccount: web, {PLAIN}")),
    ]
}

#[test]
fn a_default_template_gives_ranchers_objects() {
    let annotations =
        "annotations: {seccomp.security.alpha.kubernetes.io/allowedProfileNames: '*', field.cattle.io/creatorId: u,
        kubectl.kubernetes.io/last-applied-configuration: x}";
    let metadata = format!("name: own, resourceVersion: '7', labels: {{a: b}}, {annotations}");
    let spec = format!("description: d, spec: {{{ANY_IDS}, volumes: [secret]}}");
    let own = object("management.cattle.io/v3", "PodSecurityPolicyTemplate", &metadata, &spec);
    let scratch = repository(&[own, template("unused", ""), cluster("prod", "own"), namespace("shop", "prod:p-1")]);
    let objects = render(&scratch, "--kube-version 1.24");
    let expected = documents(&format!(
        "
apiVersion: policy/v1beta1
kind: PodSecurityPolicy
metadata:
  name: own-psp
  annotations:
    serviceaccount.cluster.cattle.io/pod-security: own
    serviceaccount.cluster.cattle.io/pod-security-version: '7'
    seccomp.security.alpha.kubernetes.io/allowedProfileNames: '*'
spec: {{{ANY_IDS}, volumes: [secret]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: own-clusterrole, annotations: {{serviceaccount.cluster.cattle.io/pod-security: own}}}}
rules: [{{apiGroups: [extensions], resources: [podsecuritypolicies], verbs: [use], resourceNames: [own-psp]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: default-default-shop-own-clusterrole-binding
  namespace: shop
  annotations:
    serviceaccount.cluster.cattle.io/pod-security: own
    podsecuritypolicy.rbac.user.cattle.io/psptpb-role-binding: 'true'
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: own-clusterrole}}
subjects: [{{kind: ServiceAccount, name: default, namespace: shop}}]
"
    ));
    for wanted in &expected {
        assert_eq!(find(&objects, wanted["kind"].text(), name_of(wanted)), wanted);
    }
    assert_eq!(objects.len(), 4 + expected.len());
    assert_eq!(find(&objects, "Cluster", "prod")["status"], yaml("appliedPodSecurityPolicyTemplateId: own"));
}

#[test]
fn project_bindings_replace_the_default() {
    let deleted = binding("prod:p-1", "gone").replace("name:", "deletionTimestamp: '2026-01-01T00:00:00Z', name:");
    let mut manifests = shop();
    manifests.extend([
        namespace("ops", "prod:p-2"),
        object("v1", "ServiceAccount", "name: agent, namespace: ops", ""),
        deleted,
    ]);
    manifests.extend([
        binding("prod:p-2", "unrestricted"),
        binding("prod:p-2", "restricted-noroot"),
        binding("other:p-1", "elsewhere"),
    ]);
    manifests.extend([namespace("loose", ""), deployment("unknown", "job", PLAIN)]);
    let run =
        precast(&repository(&manifests), "render").says("2 namespaces outside any Rancher project: `loose`, `unknown`");
    let objects = documents(&run.says("no-kube-version").ok());
    assert_eq!(names(&objects, "PodSecurityPolicy"), ["restricted-noroot-psp", "restricted-psp", "unrestricted-psp"]);
    let bindings: Vec<_> =
        names(&objects, "RoleBinding").iter().map(|name| name.replace("-clusterrole-binding", "")).collect();
    let in_ops = [
        "agent-ops-restricted-noroot",
        "agent-ops-unrestricted",
        "default-ops-restricted-noroot",
        "default-ops-unrestricted",
    ];
    assert_eq!(bindings, [&["default-default-shop-restricted", "default-web-shop-restricted"], &in_ops[..]].concat());
}

#[test]
fn the_configs_default_covers_every_namespace() {
    let scratch =
        repository(&[deployment("shop", "web", PLAIN), object("v1", "Pod", "name: p", &format!("spec: {{{PLAIN}}}"))]);
    configure(&scratch, "podSecurity: {defaultTemplate: restricted}");
    let expected =
        |place| [place, "shop"].map(|place| format!("default-default-{place}-restricted-clusterrole-binding"));
    assert_eq!(names(&render(&scratch, ""), "RoleBinding"), expected("default"));
    assert_eq!(names(&render(&scratch, "--namespace ops"), "RoleBinding"), expected("ops"));
}

#[test]
fn api_versions_follow_the_target() {
    let scratch = repository(&shop());
    for (version, psp, rbac) in
        [("1.7", "extensions", "v1beta1"), ("1.9", "extensions", "v1"), ("1.10", "policy", "v1")]
    {
        let objects = render(&scratch, &format!("--kube-version {version}"));
        assert_eq!(
            find(&objects, "PodSecurityPolicy", "restricted-psp")["apiVersion"].text(),
            format!("{psp}/v1beta1")
        );
        assert!(find(&objects, "ClusterRole", "restricted-clusterrole")["apiVersion"].text().ends_with(rbac));
    }
}

#[test]
fn the_version_comes_from_the_flag_then_the_cluster() {
    let default = "defaultPodSecurityPolicyTemplateName: restricted";
    let provisioning =
        |spec: &str| object("provisioning.cattle.io/v1", "Cluster", "name: prod, namespace: fleet-default", spec);
    for (cluster, flags, has_psp) in [
        (provisioning(&format!("spec: {{{default}, kubernetesVersion: v1.30.1+rke2r1}}")), "", false),
        (provisioning(&format!("spec: {{{default}, kubernetesVersion: 1.30}}")), "", false),
        (provisioning(&format!("spec: {{{default}, kubernetesVersion: v1.30.1}}")), "--kube-version 1.24", true),
        (
            rancher("Cluster", "prod", &format!("spec: {{{default}, k3sConfig: {{kubernetesVersion: v1.31.0-rc.1}}}}")),
            "",
            false,
        ),
        (
            rancher("Cluster", "prod", &format!("spec: {{{default}}}, status: {{version: {{gitVersion: v1.24.9}}}}")),
            "",
            true,
        ),
    ] {
        let objects = render(&repository(&[cluster.clone(), namespace("shop", "prod:p-1")]), flags);
        assert_eq!(names(&objects, "PodSecurityPolicy").len(), usize::from(has_psp), "{cluster}");
        assert_eq!(names(&objects, "ValidatingAdmissionPolicy").len(), usize::from(!has_psp), "{cluster}");
    }
}

#[test]
fn one_cluster_must_be_meant() {
    let mut manifests = shop();
    manifests.push(cluster("idle", ""));
    assert_eq!(names(&render(&repository(&manifests), ""), "PodSecurityPolicy"), ["restricted-psp"]);
    manifests.push(cluster("test", "unrestricted"));
    let scratch = repository(&manifests);
    precast(&scratch, "render").refuses("several clusters could be meant: `prod`, `test`");
    precast(&scratch, "render --cluster prd").refuses("did you mean `prod`?");
    let objects = render(&scratch, "--cluster test");
    assert_eq!(names(&objects, "PodSecurityPolicy"), ["unrestricted-psp"]);
    assert_eq!(names(&objects, "Cluster"), [""; 0]);
}

#[test]
fn a_provisioning_cluster_and_its_management_twin_are_one() {
    let spec = "spec: {defaultPodSecurityPolicyTemplateName: restricted}";
    let scratch = repository(&[
        object("provisioning.cattle.io/v1", "Cluster", "name: prod, namespace: fleet-default", spec),
        rancher("Cluster", "c-m-1", "spec: {displayName: prod}"),
        binding("c-m-1:p-1", "unrestricted"),
    ]);
    for flags in ["", "--cluster prod", "--cluster c-m-1"] {
        assert_eq!(names(&render(&scratch, flags), "PodSecurityPolicy"), ["restricted-psp", "unrestricted-psp"]);
    }
}

#[test]
fn the_version_annotation_hashes_content_not_layout() {
    let version = |fields: &str| {
        let objects = render(&repository(&[cluster("prod", "t"), template("t", fields)]), "");
        let annotations = &find(&objects, "PodSecurityPolicy", "t-psp")["metadata"]["annotations"];
        annotations["serviceaccount.cluster.cattle.io/pod-security-version"].text().to_owned()
    };
    assert_eq!(version("hostPID: true, hostIPC: true"), version("hostIPC: yes, hostPID: true"));
    assert_ne!(version("hostPID: true, hostIPC: true"), version("hostPID: true"));
}

#[test]
fn rendering_the_output_again_changes_nothing() {
    for flags in ["", "--cluster prod", "--kube-version 1.34", "--cluster prod --kube-version 1.34 --label env=prod"] {
        let first = precast(&repository(&shop()), &format!("render {flags}")).ok();
        assert_eq!(
            precast(&repository(std::slice::from_ref(&first)), &format!("render {flags}")).ok(),
            first,
            "{flags}"
        );
    }
}

#[test]
fn earlier_objects_are_refreshed_or_removed_and_a_users_own_is_left() {
    let first = precast(&repository(&shop()), "render").ok();
    let tampered = first.replace("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true");
    assert_ne!(tampered, first);
    assert_eq!(precast(&repository(&[tampered]), "render").ok(), first);

    let cleared = render(&repository(&[first.replace("TemplateName: 'restricted'", "TemplateName: ''")]), "");
    assert_eq!(cleared.len(), 3);
    assert_eq!(find(&cleared, "Cluster", "prod")["status"]["appliedPodSecurityPolicyTemplateId"], Value::Null);

    let without_cluster = precast(&repository(&shop()), "render --cluster prod").ok();
    assert_eq!(precast(&repository(std::slice::from_ref(&without_cluster)), "render").ok(), without_cluster);

    let own = policy("restricted-psp", "hostPID: true");
    let objects = render(&repository(&[shop().concat(), own.clone()]), "");
    assert_eq!(*find(&objects, "PodSecurityPolicy", "restricted-psp"), yaml(&own));
}

#[test]
fn an_in_place_run_follows_an_upgrade_and_a_removed_cluster() {
    let scratch = Scratch::new(&[("cluster.yaml", &shop()[0]), ("shop.yaml", &shop()[1..].concat())]);
    precast(&scratch, "render --in-place --kube-version 1.24").ok();
    assert_eq!(documents(&scratch.read(GENERATED)).len(), 4);
    precast(&scratch, "render --in-place --kube-version 1.34").ok();
    let kinds: Vec<_> =
        documents(&scratch.read(GENERATED)).iter().map(|object| object["kind"].text().to_owned()).collect();
    assert_eq!(kinds, ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"]);
    std::fs::remove_file(scratch.path("cluster.yaml")).unwrap();
    precast(&scratch, "render --in-place").ok();
    assert!(!scratch.path(GENERATED).exists());
}

#[test]
fn bad_rancher_objects_are_refused_at_their_line() {
    for (manifest, message) in [
        (cluster("prod", "restrcted"), "did you mean `restricted`?"),
        (binding("prod:p-1", ""), "no valid `podSecurityPolicyTemplateId`"),
        (binding("p-1", "restricted"), "no valid `targetProjectId`"),
        (
            rancher("Cluster", "prod", "spec: {rke2Config: {kubernetesVersion: stable}}"),
            "`stable` is not a Kubernetes version",
        ),
    ] {
        precast(&repository(&[manifest]), "render").refuses(message).says("all.yaml:3");
    }
}

#[test]
fn a_template_that_the_api_server_would_refuse_is_an_error_on_every_target() {
    for (fields, message) in [
        ("allowedCapabilities: ['*'], requiredDropCapabilities: [KILL]", "must be empty when"),
        ("allowedUnsafeSysctls: [net.core.somaxconn], forbiddenSysctls: ['net.*']", "overlaps forbiddenSysctls"),
        ("allowPrivilegeEscalation: false, defaultAllowPrivilegeEscalation: true", "must not be true"),
        ("hostPid: true", "`hostPID`"),
        ("allowedCapabilities: CHOWN", "must be a list"),
    ] {
        for version in ["1.24", "1.28", "1.34"] {
            let scratch = repository(&[template("t", fields), cluster("prod", "t")]);
            precast(&scratch, &format!("render --kube-version {version}")).refuses(message).says("all.yaml:3");
        }
        precast(&repository(&[template("t", fields)]), "render").exits(0).says(message);
    }
}

#[test]
fn the_example_fleet_renders_each_cluster_in_its_own_terms() {
    let scratch = Scratch::copy_of("examples/fleet");
    precast(&scratch, "render --all-clusters -o out").ok();
    let rendered = |cluster: &str| {
        let files = scratch.files(&format!("out/{cluster}")).into_iter().filter(|(name, _)| name.ends_with(".yaml"));
        files.flat_map(|(_, bytes)| documents(&String::from_utf8(bytes).unwrap())).collect::<Vec<_>>()
    };
    let [legacy, staging, prod] = ["legacy", "staging", "prod"].map(rendered);
    let level = |objects: &[Value]| {
        find(objects, "Namespace", "shop")["metadata"]["labels"]["pod-security.kubernetes.io/enforce"].clone()
    };
    assert_eq!([&legacy, &staging, &prod].map(|it| names(it, "PodSecurityPolicy").len()), [1, 0, 0]);
    assert_eq!([&legacy, &staging, &prod].map(|it| level(it)), [Value::Null, "restricted".into(), Value::Null]);
    assert_eq!([&legacy, &staging, &prod].map(|it| names(it, "ValidatingAdmissionPolicy").len()), [0, 0, 1]);
}
