//! Real API servers judge what precast renders and predicts.

use std::collections::{BTreeMap, BTreeSet};

use precast::yaml::Value;

use crate::cases::*;
use crate::common::{Scratch, run, with_apiserver};
use crate::random;
use crate::support::*;

/// Applies `setup.yaml` at once, waits until admission has seen it, and defines `admitted FILE`.
///
/// That prints `NAMESPACE/NAME PSP` for each pod that a user with no policy of their own could create.
const PRELUDE: &str = r#"
    kubectl apply -f setup.yaml >&2
    kubectl create clusterrole pods --verb=create --resource=pods >&2
    kubectl create clusterrolebinding pods --clusterrole=pods --user=tester >&2
    sleep 5
    admitted() {
        kubectl create --as=tester --dry-run=server --validate=false -f "$1" 2>"$1.log" \
            -o 'jsonpath={.metadata.namespace}/{.metadata.name} {.metadata.annotations.kubernetes\.io/psp}{"\n"}' || true
    }
"#;

fn on_server(version: &str, scratch: &Scratch, script: &str) -> String {
    run(with_apiserver(version, script).current_dir(scratch.path("")), "").ok()
}

/// The pods of each batch that a server admits once it has the other objects, each with the PSP that admitted it.
fn admitted<const N: usize>(version: &str, objects: &[Value], batches: [&[Value]; N]) -> [BTreeMap<String, String>; N] {
    let scratch = Scratch::new(&[("setup.yaml", &stream(objects.iter().filter(|object| !is_pod(object))))]);
    for (index, pods) in batches.iter().enumerate() {
        scratch.write(&format!("pods{index}"), stream(pods.iter().filter(|object| is_pod(object))));
    }
    on_server(version, &scratch, &format!("{PRELUDE} for file in pods?; do admitted $file >$file.out; done"));
    std::array::from_fn(|index| {
        let log = scratch.read(&format!("pods{index}.log"));
        let is_failure = |line: &&str| line.contains("resulted in error") || line.contains("compil");
        assert_eq!(log.lines().find(is_failure), None, "an expression must refuse a pod, not fail on it");
        let is_vague = |line: &&str| line.ends_with("admits the pod") || line.contains("failed expression");
        assert_eq!(log.lines().find(is_vague), None, "a refusal must name a field");
        let lines = scratch.read(&format!("pods{index}.out"));
        lines.lines().filter_map(|line| line.split_once(' ')).map(|(pod, psp)| (pod.into(), psp.into())).collect()
    })
}

fn keys(pods: BTreeMap<String, String>) -> BTreeSet<String> {
    pods.into_keys().collect()
}

#[test]
#[ignore = "needs tools/with-apiserver"]
fn one_apply_binds_each_account_on_1_24() {
    let scratch = repository(&[
        deployment("shop", "web", &format!("serviceAccountName: web, {PLAIN}")),
        object("v1", "ServiceAccount", "name: web, namespace: shop", ""),
        cluster("prod", "restricted"),
    ]);
    scratch.write("a.yaml", namespace("shop", "prod:p-1"));
    scratch.write("setup.yaml", precast(&scratch, "render --cluster prod --kube-version 1.24").ok());
    let pod = |name: &str, account: &str, spec: &str| {
        object(
            "v1",
            "Pod",
            &format!("name: {name}, namespace: shop"),
            &format!("spec: {{serviceAccountName: {account}, {spec}}}"),
        )
    };
    scratch.write(
        "pods",
        [pod("good", "web", PLAIN), pod("privileged", "web", PRIVILEGED), pod("unbound", "late", PLAIN)].concat(),
    );
    let script = format!("{PRELUDE} kubectl create serviceaccount -n shop late >&2; admitted pods");
    assert_eq!(on_server("1.24", &scratch, &script), "shop/good restricted-psp\n");
    assert!(scratch.read("pods.log").contains("Privileged containers are not allowed"));
}

#[test]
#[ignore = "needs tools/with-apiserver"]
fn random_pods_get_the_verdict_and_policy_of_1_24() {
    let repository = random::cases().repository();
    let objects = rendered(&repository, "1.24");
    let [real] = admitted("1.24", &objects, [&objects]);
    let predicted = passing(&results(&repository, "all.yaml --kube-version 1.24"));
    assert_same(&keys(predicted.clone()), &keys(real.clone()));
    assert_eq!(predicted.iter().find(|(pod, psp)| real[*pod] != **psp), None, "another policy was chosen");
    assert!((500..1900).contains(&real.len()), "{} of 2,400 pods are admitted", real.len());
}

#[test]
#[ignore = "needs tools/with-apiserver"]
fn the_policies_that_1_24_refuses_are_errors() {
    let policies = random::doubtful_policies(&mut fastrand::Rng::with_seed(1));
    let scratch = Scratch::new(&[("all", &stream(&policies))]);
    policies.iter().for_each(|policy| scratch.write(&format!("{}.yaml", name_of(policy)), policy.to_string()));
    let stored = on_server("1.24", &scratch, "kubectl create --dry-run=server --validate=false -o name -f all || true");
    let errors = precast(&scratch, "check").exits(2).stderr;
    let is_stored = |policy: &Value| stored.contains(&format!("/{}\n", name_of(policy)));
    let wrong =
        policies.iter().filter(|policy| is_stored(policy) == errors.contains(&format!("{}.yaml:", name_of(policy))));
    assert_eq!(wrong.map(name_of).collect::<Vec<_>>(), [""; 0]);
    assert!(policies.iter().filter(|policy| is_stored(policy)).count() > 50);
}

/// Gives the recorded pods that the server admits once they are rendered.
fn translation_holds_on(version: &str) -> BTreeSet<String> {
    let (recorded, random) = (Cases::recorded(), random::cases());
    let (objects, repository) = (rendered(&recorded.repository(), version), random.repository());
    let random_objects = rendered(&repository, version);
    let setup = [&objects[..], &random_objects].concat();
    let [real, skipping, real_random] =
        admitted(version, &setup, [&objects, &recorded.placed_pods(), &random_objects]).map(keys);

    assert_same(&real_random, &predicted(&repository, version));
    let protected: Vec<_> = self::recorded().into_iter().filter(lacks_protection).map(|row| row.key).collect();
    assert!(protected.len() > 500);
    assert_eq!(protected.iter().find(|pod| skipping.contains(*pod)), None, "it runs without its defaults");
    real
}

#[test]
#[ignore = "needs tools/with-apiserver"]
fn translated_templates_admit_on_1_34_what_1_24_admitted() {
    assert_same(&translation_holds_on("1.34"), &recorded_as_admitted());
}

#[test]
#[ignore = "needs tools/with-apiserver"]
fn translated_templates_admit_on_1_30_what_1_24_admitted() {
    // 1.30 resets `procMount` to `Default` before any policy sees it, which makes these the plain pods.
    let mut expected = recorded_as_admitted();
    for (namespace, _) in Cases::recorded().namespaces {
        if expected.contains(&format!("{namespace}/plain")) {
            expected.extend(["", "-init"].map(|end| format!("{namespace}/proc-mount-unmasked{end}")));
        }
    }
    assert_same(&translation_holds_on("1.30"), &expected);
}

#[test]
#[ignore = "needs tools/with-apiserver"]
fn a_default_template_spares_kube_system_and_judges_debug_containers() {
    let scratch = repository(&[namespace("shop", ""), deployment("shop", "web", PLAIN)]);
    configure(&scratch, "podSecurity: {defaultTemplate: restricted}, kubeVersion: '1.34'");
    scratch.write("setup.yaml", precast(&scratch, "render").ok());
    let pod = |place: &str, spec: &str| {
        object("v1", "Pod", &format!("name: p, namespace: {place}"), &format!("spec: {{{spec}}}"))
    };
    scratch.write("pods", ["shop", "default", "kube-system"].map(|place| pod(place, PRIVILEGED)).concat());
    scratch.write(
        "good",
        scratch.precast_with_stdin(&["render", "-", "--config", "precast.yaml"], pod("shop", PLAIN)).ok(),
    );
    scratch.write("bare", "{}");
    scratch.write(
        "hardened",
        r#"{"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}"#,
    );
    let script = format!(
        "{PRELUDE} for place in shop default kube-system; do kubectl create serviceaccount -n $place default >&2; done
        admitted pods; kubectl apply -f good >&2
        for profile in bare hardened; do
            kubectl debug -n shop p --image=app --profile=baseline --custom=$profile >&2 && echo $profile || true
        done"
    );
    assert_eq!(on_server("1.34", &scratch, &script), "kube-system/p \nhardened\n");
}

#[test]
#[ignore = "needs tools/with-apiserver"]
fn levels_admit_and_refuse_as_predicted() {
    let cases = Cases::recorded();
    let repository = cases.repository();
    configure(&repository, "podSecurity: {acceptLoss: true, minimumLevel: baseline}");
    let objects = render(&repository, "--cluster c --kube-version 1.29 --fail-on never");
    // No 1.29 server is at hand. Of the recorded pods, only those with `procMount` fare differently on 1.30.
    let objects: Vec<_> =
        objects.into_iter().filter(|object| !name_of(object).starts_with("proc-mount-unmasked")).collect();
    let [real] = admitted("1.30", &objects, [&objects]).map(keys);
    assert_same(&keys(passing(&results(&self::repository(&[stream(&objects)]), "--kube-version 1.29"))), &real);
}
