//! Which PodSecurityPolicy admits a workload, if any.

use crate::cases::*;
use crate::common::checkout;
use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A role that may use `names` in `group`, bound by a binding of `kind` in `shop` to `subject`.
fn grant(kind: &str, group: &str, names: &str, subject: &str) -> String {
    let rules = format!(
        "rules: [{{apiGroups: ['{group}'], resources: [podsecuritypolicies], verbs: [use], resourceNames: [{names}]}}]"
    );
    let bound = format!("roleRef: {{kind: ClusterRole, name: psp}}, subjects: [{{{subject}}}]");
    object(RBAC, "ClusterRole", "name: psp", &rules) + &object(RBAC, kind, "name: psp, namespace: shop", &bound)
}

#[test]
fn every_recorded_verdict_is_predicted() {
    assert_same(&predicted(&Cases::recorded().repository(), "1.24"), &recorded_as_admitted());
}

#[test]
fn a_given_policy_judges_every_pod_under_its_own_name_and_changes_none() {
    let (cases, expected) = (Cases::recorded(), recorded_as_admitted());
    let pods = std::fs::read_to_string(checkout("fixtures/psp/pods.yaml")).unwrap();
    let scratch = repository(std::slice::from_ref(&pods));
    for policy in &cases.policies {
        scratch.write("given.yaml", policy.to_string());
        let found = results(&scratch, "all.yaml --policy given.yaml");
        assert_eq!(found.len(), cases.pods.len());
        for result in found {
            let key = format!("{}/{}", result["policy"].text(), result["resource"]["name"].text());
            assert_eq!(result["result"].text(), if expected.contains(&key) { "pass" } else { "fail" }, "{key}");
        }
    }
    assert_eq!(render(&scratch, "all.yaml --policy given.yaml --fail-on never"), cases.pods);
}

#[test]
fn rbac_decides_which_policies_are_usable() {
    let account = "kind: ServiceAccount, name: default, namespace: shop";
    for (grant, verdict) in [
        (grant("RoleBinding", "policy", "open", account), "web pass open"),
        (grant("RoleBinding", "extensions", "", "kind: Group, name: 'system:serviceaccounts:shop'"), "web pass open"),
        (grant("ClusterRoleBinding", "*", "strict", "kind: Group, name: 'system:authenticated'"), "web fail strict"),
        (grant("RoleBinding", "policy", "'*'", account), "web undecided PodSecurityPolicy"),
        (grant("RoleBinding", "apps", "open", account), "web undecided PodSecurityPolicy"),
        (
            grant("RoleBinding", "policy", "open", account).replace("psp, namespace: shop", "psp, namespace: ops"),
            "web undecided PodSecurityPolicy",
        ),
    ] {
        let scratch = repository(&[
            policy("open", "privileged: true"),
            policy("strict", ""),
            grant,
            deployment("shop", "web", PRIVILEGED),
        ]);
        assert_eq!(verdicts(&scratch, ""), [verdict]);
        precast(&scratch, "render").exits(i32::from(verdict.contains("fail")));
    }
    assert_eq!(verdicts(&repository(&[deployment("shop", "web", PRIVILEGED)]), ""), [""; 0]);
}

#[test]
fn the_requesters_policies_count_for_a_bare_pod_only() {
    let pod = object("v1", "Pod", "name: pod, namespace: shop", &format!("spec: {{{PLAIN}}}"));
    let scratch = repository(&[
        policy("open", ""),
        grant("RoleBinding", "policy", "open", "kind: User, name: ops"),
        pod,
        deployment("shop", "web", PLAIN),
    ]);
    assert_eq!(verdicts(&scratch, "--as ops"), ["pod pass open", "web undecided PodSecurityPolicy"]);
}

#[test]
fn a_policy_that_changes_nothing_wins_and_a_refusal_names_each() {
    let scratch = repository(&[deployment("shop", "plain", PLAIN), deployment("shop", "root", PRIVILEGED)]);
    scratch
        .write("given.yaml", [policy("c", ""), policy("b", ""), policy("a", "readOnlyRootFilesystem: true")].concat());
    assert_eq!(
        verdicts(&scratch, "all.yaml --policy given.yaml"),
        ["plain pass b", "root fail a", "root fail b", "root fail c"]
    );
}

#[test]
fn an_accounts_token_setting_decides_whether_a_volume_is_added() {
    let account = object("v1", "ServiceAccount", "name: quiet, namespace: shop", "automountServiceAccountToken: false");
    let scratch = repository(&[
        account,
        deployment("shop", "a", PLAIN),
        deployment("shop", "b", &format!("serviceAccountName: quiet, {PLAIN}")),
    ]);
    scratch.write("given.yaml", policy("bare", "").replace("'*'", "configMap"));
    assert_eq!(verdicts(&scratch, "all.yaml --policy given.yaml"), ["a fail bare", "b pass bare"]);
}

#[test]
fn a_finding_points_at_the_field() {
    let job = "apiVersion: batch/v1
kind: CronJob
metadata: {name: backup, namespace: shop}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: backup
              securityContext:
                privileged: true
";
    let scratch = repository(&[cluster("prod", "restricted"), namespace("shop", "prod:p-1")]);
    scratch.write("job.yaml", job);
    for version in ["1.24", "1.34"] {
        let [result] = &results(&scratch, &format!("--kube-version {version}"))[..] else { panic!("one result") };
        assert_eq!((result["file"].text(), result["line"].as_i64()), ("job.yaml", Some(12)));
        assert!(
            result["message"].text().contains("containers[0].securityContext.privileged must not be true"),
            "{result}"
        );
        assert_eq!(precast(&scratch, &format!("render --kube-version {version}")).exits(1).stdout, "");
    }
}

#[test]
fn a_refusal_that_depends_on_the_version_blocks_once_that_is_known() {
    let spec = format!("securityContext: {{seccompProfile: {{type: RuntimeDefault}}}}, {PLAIN}");
    let scratch =
        repository(&[cluster("prod", "restricted"), namespace("shop", "prod:p-1"), deployment("shop", "web", &spec)]);
    precast(&scratch, "render").exits(0).says("from Kubernetes 1.19 on");
    precast(&scratch, "check").exits(1);
    precast(&scratch, "render --kube-version 1.24").exits(1);
    precast(&scratch, "check --kube-version 1.18").exits(0);
}

#[test]
fn a_value_of_the_wrong_type_never_passes() {
    let scratch = repository(&[
        deployment("shop", "a", &PRIVILEGED.replace("true", "'true'")),
        deployment("shop", "b", "containers: [{name: app, securityContext: []}]"),
        deployment("shop", "c", "containers: [7], securityContext: x, volumes: {a: b}"),
    ]);
    scratch.write("given.yaml", policy("p", "readOnlyRootFilesystem: true"));
    assert_eq!(verdicts(&scratch, "all.yaml --policy given.yaml"), ["a fail p", "b fail p", "c fail p"]);
}
