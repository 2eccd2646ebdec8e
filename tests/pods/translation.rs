//! What templates give on Kubernetes 1.25 and later.

use std::collections::BTreeMap;

use precast::yaml::Value;

use crate::cases::*;
use crate::common::documents;
use crate::random;
use crate::support::*;

const LEVEL: &str = "pod-security.kubernetes.io/enforce";

/// A template that the baseline level can stand in for, given its `fields`.
fn confined(fields: &str) -> String {
    let annotations = ["seccomp.security.alpha", "apparmor.security.beta"]
        .map(|start| format!("{start}.kubernetes.io/allowedProfileNames: runtime/default, {start}.kubernetes.io/defaultProfileName: runtime/default"));
    let rules = "seLinux: {rule: MustRunAs, seLinuxOptions: {type: container_t}}, runAsUser: {rule: MustRunAsNonRoot},
        fsGroup: {rule: RunAsAny}, supplementalGroups: {rule: RunAsAny}";
    let metadata = format!("name: t, annotations: {{{}}}", annotations.join(", "));
    object(
        "management.cattle.io/v3",
        "PodSecurityPolicyTemplate",
        &metadata,
        &format!("spec: {{{rules}, volumes: [projected], {fields}}}"),
    )
}

const HARDENED: &str = "allowPrivilegeEscalation: false, requiredDropCapabilities: [ALL]";

/// Every scalar and list of scalars, by JSON Pointer, as the recorded defaults are written.
fn leaves(value: &Value, pointer: &str, found: &mut BTreeMap<String, Value>) {
    match value {
        Value::Map(map) => {
            map.iter().for_each(|(key, child)| leaves(child, &format!("{pointer}/{}", key.replace('/', "~1")), found))
        }
        Value::List(items) if value[0].as_map().is_some() => {
            items.iter().enumerate().for_each(|(index, child)| leaves(child, &format!("{pointer}/{index}"), found));
        }
        _ => drop(found.insert(pointer.into(), value.clone())),
    }
}

#[test]
fn the_recorded_defaults_are_written() {
    let cases = Cases::recorded();
    let scratch = cases.repository();
    configure(&scratch, "podSecurity: {acceptLoss: true}");
    let flatten = |pods: &[Value]| -> BTreeMap<_, _> {
        let flat = |pod| {
            let mut found = BTreeMap::new();
            leaves(pod, "", &mut found);
            (key_of(pod), found)
        };
        pods.iter().filter(|object| is_pod(object)).map(flat).collect()
    };
    let (before, mut after) =
        (flatten(&cases.placed_pods()), flatten(&render(&scratch, "--kube-version 1.28 --fail-on never")));
    for row in recorded().iter().filter(|row| row.is_admitted) {
        // Seccomp's annotation has given way to its field, also where the pod wrote the annotation itself.
        let changes = row.changes.entries().filter(|(pointer, _)| !pointer.contains("seccomp.security"));
        let mut expected = before[&row.key].clone();
        expected.extend(changes.map(|(pointer, value)| (pointer.to_string(), value.clone())));
        let mut found = after.remove(&row.key).unwrap();
        if row.key.contains("/seccomp-annotation") {
            assert!(found.keys().any(|pointer| pointer.ends_with("/seccompProfile/type")), "{}", row.key);
            found.retain(|pointer, _| !pointer.contains("/seccompProfile/") || expected.contains_key(pointer));
        }
        assert_eq!(found, expected, "{}", row.key);
    }
}

#[test]
fn prediction_and_cel_admit_on_1_34_what_1_24_admitted() {
    let (cases, expected) = (Cases::recorded(), recorded_as_admitted());
    let scratch = cases.repository();
    assert_same(&predicted(&scratch, "1.34"), &expected);
    let mut objects = rendered(&scratch, "1.34");
    assert_same(&admitted_by_cel(&objects), &expected);

    objects.retain(|object| !is_pod(object));
    let skipping = admitted_by_cel(&[objects, cases.placed_pods()].concat());
    assert_eq!(
        recorded().iter().find(|row| lacks_protection(row) && skipping.contains(&row.key)).map(|row| &row.key),
        None
    );
}

#[test]
fn random_alternatives_keep_their_verdicts() {
    let scratch = random::cases().repository();
    let (objects, expected) = (rendered(&scratch, "1.34"), predicted(&scratch, "1.24"));
    assert_same(&predicted(&scratch, "1.34"), &expected);
    assert_same(&admitted_by_cel(&objects), &expected);

    let first = precast(&scratch, "render --kube-version 1.34 --fail-on never").ok();
    let second = precast(&repository(std::slice::from_ref(&first)), "render --kube-version 1.34 --fail-on never").ok();
    assert!(first == second, "a second render changes the output");
}

#[test]
fn bindings_select_the_same_namespaces_and_spare_kube_system() {
    let mut manifests = vec![
        cluster("prod", "restricted"),
        binding("prod:p-2", "unrestricted"),
        binding("prod:p-2", "restricted-noroot"),
    ];
    manifests.extend(
        [("shop", "prod:p-1"), ("ops", "prod:p-2"), ("kube-system", "prod:p-0"), ("loose", "")]
            .map(|(name, id)| namespace(name, id)),
    );
    manifests.push(deployment("kube-system", "dns", PRIVILEGED));
    let scratch = repository(&manifests);
    let selected = |name: &str, flags: &str| {
        let objects = render(&scratch, &format!("--kube-version 1.30 {flags}"));
        assert_eq!([names(&objects, "PodSecurityPolicy"), names(&objects, "RoleBinding")].concat(), [""; 0]);
        let binding = find(&objects, "ValidatingAdmissionPolicyBinding", &format!("{name}-pod-security"));
        let requirement = &binding["spec"]["matchResources"]["namespaceSelector"]["matchExpressions"][0];
        format!("{} {}", requirement["operator"].text(), requirement["values"])
    };
    assert_eq!(selected("restricted", ""), r#"In ["shop"]"#);
    assert_eq!(selected("restricted-noroot-or-unrestricted", ""), r#"In ["ops"]"#);
    assert_eq!(*find(&render(&scratch, "--kube-version 1.30"), "Deployment", "dns"), yaml(&manifests[7]));
    configure(&scratch, "podSecurity: {defaultTemplate: restricted}");
    assert_eq!(selected("restricted", ""), r#"NotIn ["kube-system","ops"]"#);
    configure(&scratch, "podSecurity: {includeKubeSystem: true}");
    assert_eq!(selected("restricted", "--fail-on never"), r#"In ["kube-system","shop"]"#);
}

#[test]
fn defaults_follow_patches_and_show_their_cause() {
    let fields = "runAsGroup: {rule: MustRunAs, ranges: [{min: 10, max: 20}]}, readOnlyRootFilesystem: true";
    let scratch = repository(&[template("t", fields), deployment("shop", "web", PLAIN)]);
    let patch =
        "{match: {kinds: [Deployment]}, merge: {spec: {template: {spec: {securityContext: {runAsGroup: 15}}}}}}";
    configure(&scratch, &format!("kubeVersion: '1.34', podSecurity: {{defaultTemplate: t}}, patches: [{patch}]"));
    let objects = render(&scratch, "");
    let container = &find(&objects, "Deployment", "web")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["securityContext"], yaml("readOnlyRootFilesystem: true"));
    assert!(precast(&scratch, "diff").stdout.contains("the defaults of pod security template `t`"));
}

#[test]
fn a_default_never_makes_a_workload_invalid() {
    let scratch = repository(&[
        template("t", "privileged: true, defaultAllowPrivilegeEscalation: false"),
        deployment("shop", "web", PRIVILEGED),
    ]);
    configure(&scratch, "podSecurity: {defaultTemplate: t, acceptLoss: true}");
    precast(&scratch, "render --kube-version 1.24").exits(1).says("conflicts with allowPrivilegeEscalation");
    precast(&scratch, "render --kube-version 1.34").exits(1).says("allowPrivilegeEscalation must be set");
    let run = precast(&scratch, "render --kube-version 1.28").says("breaks the template");
    assert_eq!(*find(&documents(&run.ok()), "Deployment", "web"), yaml(&deployment("shop", "web", PRIVILEGED)));
}

#[test]
fn the_level_is_the_strictest_that_admits_all_that_the_template_does() {
    let named_user = deployment("shop", "web", &format!("securityContext: {{runAsUser: 7}}, {PLAIN}"));
    for (template, level) in [
        (confined(HARDENED), "restricted"),
        (confined(&format!("{HARDENED}, allowedCapabilities: [NET_BIND_SERVICE]")), "restricted"),
        (confined(&format!("{HARDENED}, allowedCapabilities: [CHOWN]")), "baseline"),
        (confined(""), "baseline"),
        (confined("hostPorts: [{min: 80, max: 80}]"), "privileged"),
        (confined(HARDENED).replace("container_t", "spc_t"), "privileged"),
    ] {
        let scratch = repository(&[template, cluster("prod", "t"), namespace("shop", "prod:p-1"), named_user.clone()]);
        configure(&scratch, "kubeVersion: '1.28', podSecurity: {acceptLoss: true}");
        assert_eq!(find(&render(&scratch, ""), "Namespace", "shop")["metadata"]["labels"][LEVEL].text(), level);
        precast(&scratch, "check").exits(0);
    }
}

#[test]
fn no_level_refuses_a_recorded_pod_that_its_template_admits() {
    let (mut cases, spec) = (Cases::recorded(), format!("{HARDENED}, allowedCapabilities: [NET_BIND_SERVICE]"));
    for (name, fields) in [("fits-restricted", &*spec), ("fits-baseline", "allowedCapabilities: [CHOWN]")] {
        cases.policies.push(yaml(&confined(fields).replace("name: t,", &format!("name: {name},"))));
        cases.namespaces.push((name.into(), vec![name.into()]));
    }
    let scratch = cases.repository();
    configure(&scratch, "podSecurity: {acceptLoss: true}");
    let found = results(&scratch, "--kube-version 1.29");
    assert!(
        found.iter().any(|result| result["rule"].text() == "restricted:latest" && result["result"].text() == "pass")
    );
    // The documented exception: the pod asks for root, and every container overrides that.
    let mut expected = predicted(&scratch, "1.24");
    for pod in ["non-root-pod-false-container-true", "uid-pod-0-container-1000"] {
        assert!(expected.remove(&format!("fits-restricted/{pod}")));
    }
    assert_same(&passing(&found).into_keys().collect(), &expected);
}

#[test]
fn a_loss_is_an_error_that_lists_each_restriction_until_it_is_accepted() {
    let scratch = repository(&[cluster("prod", "restricted-noroot"), namespace("shop", "prod:p-1")]);
    precast(&scratch, "render --kube-version 1.25")
        .refuses("`privileged` level")
        .says("acceptLoss")
        .says("by its appArmor, seLinux");
    configure(&scratch, "podSecurity: {minimumLevel: baseline}");
    let lost = "allowPrivilegeEscalation, allowedCapabilities, requiredDropCapabilities, volumes, runAsUser, fsGroup, supplementalGroups, seccomp\n";
    precast(&scratch, "render --kube-version 1.25").refuses(&format!("`restricted-noroot`: {lost}"));
    configure(&scratch, "podSecurity: {minimumLevel: baseline, acceptLoss: true}");
    assert_eq!(
        find(&render(&scratch, "--kube-version 1.29"), "Namespace", "shop")["metadata"]["labels"][LEVEL].text(),
        "baseline"
    );

    let open = repository(&[cluster("prod", "unrestricted"), namespace("shop", "prod:p-1")]);
    assert_eq!(
        find(&render(&open, "--kube-version 1.28"), "Namespace", "shop")["metadata"]["labels"][LEVEL].text(),
        "privileged"
    );
}

#[test]
fn a_users_level_is_tightened_but_never_loosened() {
    let labelled = [("strict", "restricted"), ("open", "privileged")]
        .map(|(name, level)| labelled_namespace(name, &[("enforce", level)]));
    let scratch = repository(&[confined(""), labelled.concat(), deployment("absent", "web", PLAIN)]);
    configure(&scratch, "kubeVersion: '1.28', podSecurity: {defaultTemplate: t, acceptLoss: true}");
    let objects = documents(&precast(&scratch, "render").says("Namespace object is not rendered: `absent`").ok());
    let levels = ["strict", "open"].map(|name| find(&objects, "Namespace", name)["metadata"]["labels"][LEVEL].text());
    assert_eq!(levels, ["restricted", "baseline"]);
}

#[test]
fn plain_policies_are_refused_or_dropped_with_their_use_rules() {
    let rule =
        |resources: &str, verbs: &str| format!("{{apiGroups: [policy], resources: [{resources}], verbs: [{verbs}]}}");
    let role = |rules: &[String]| {
        object("rbac.authorization.k8s.io/v1", "Role", "name: r", &format!("rules: [{}]", rules.join(", ")))
    };
    let others = [rule("podsecuritypolicies", "list"), rule("'*'", "'*'")];
    let used = [rule("podsecuritypolicies", "use"), rule("podsecuritypolicies, poddisruptionbudgets", "use, get")];
    let scratch = repository(&[policy("old", ""), role(&[used, others.clone()].concat())]);
    precast(&scratch, "render --kube-version 1.25").refuses("`podSecurity.dropPodSecurityPolicies: true`");
    precast(&scratch, "render --kube-version 1.9").refuses("`apiVersion: extensions/v1beta1`");
    configure(&scratch, "podSecurity: {dropPodSecurityPolicies: true}");
    assert_eq!(precast(&scratch, "render --kube-version 1.24").ok(), scratch.read("all.yaml"));
    let kept = role(&[&[rule("poddisruptionbudgets", "use, get")][..], &others].concat());
    assert_eq!(render(&scratch, "--kube-version 1.25"), [yaml(&kept)]);
}

#[test]
fn a_workload_that_a_patch_moves_is_still_covered() {
    let scratch = repository(&[deployment("shop", "web", PRIVILEGED)]);
    for (place, status) in [("moved", 1), ("kube-system", 0)] {
        let patch = format!("{{match: {{kinds: [Deployment]}}, merge: {{metadata: {{namespace: {place}}}}}}}");
        configure(
            &scratch,
            &format!("kubeVersion: '1.34', podSecurity: {{defaultTemplate: restricted}}, patches: [{patch}]"),
        );
        precast(&scratch, "render").exits(status);
    }
}

#[test]
fn a_binding_that_only_warns_makes_the_prediction_warn() {
    let scratch = repository(&[deployment("shop", "web", PRIVILEGED)]);
    let patch = "{match: {kinds: [ValidatingAdmissionPolicyBinding], names: ['*-pod-security']}, merge: {spec: {validationActions: [Warn]}}}";
    configure(
        &scratch,
        &format!("kubeVersion: '1.34', podSecurity: {{defaultTemplate: restricted}}, patches: [{patch}]"),
    );
    precast(&scratch, "render").exits(0).says("privileged must not be true");
}

#[test]
fn lists_and_expressions_have_limits() {
    for (count, message) in [(1000, "more than 100000 characters"), (1001, "more than 1000 entries")] {
        let paths = vec![format!("{{pathPrefix: /{}}}", "a".repeat(100)); count].join(", ");
        let scratch = repository(&[template("t", &format!("allowedHostPaths: [{paths}]")), cluster("prod", "t")]);
        precast(&scratch, "render --kube-version 1.34").refuses(message);
    }
}
