//! CA injection: sources, targets, and what is refused.

mod common;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use common::{Scratch, config, documents, object};
use precast::yaml::Value;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};

const FROM_CERTIFICATE: &str = "cert-manager.io/inject-ca-from: shop/hook";

/// The tests run on 15 January 2027.
fn ca_until(year: i32, month: u8) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    (params.is_ca, params.not_after) = (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(year, month, 1));
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn pem() -> String {
    ca_until(2100, 1).pem()
}

fn target(api: &str, kind: &str, annotations: &str, rest: &str) -> String {
    format!(
        "apiVersion: {api}.k8s.io/v1\nkind: {kind}\nmetadata:\n  name: hook\n  annotations: {{{annotations}}}\n{rest}"
    )
}

fn webhook(annotations: &str, bundle: &str) -> String {
    let field =
        if bundle.is_empty() { String::new() } else { format!("    caBundle: {}\n", BASE64_STANDARD.encode(bundle)) };
    let hooks = format!("webhooks:\n- name: a\n  clientConfig:\n    service: {{namespace: shop, name: hook}}\n{field}");
    target("admissionregistration", "ValidatingWebhookConfiguration", annotations, &hooks)
}

fn decoded(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.text()).unwrap()).unwrap()
}

/// The bundle of the first object, a webhook configuration.
#[track_caller]
fn bundle(scratch: &Scratch) -> String {
    decoded(&documents(&scratch.precast(&["render"]).ok())[0]["webhooks"][0]["clientConfig"]["caBundle"])
}

fn repository(manifest: &str, ca: &str, spec: &str) -> Scratch {
    Scratch::new(&[
        ("a.yaml", manifest),
        ("ca/shop/hook.crt", ca),
        ("precast.yaml", &config(&format!("ca: {{dir: ca, {spec}}}"))),
    ])
}

#[test]
fn every_target_gets_the_bundle() {
    let ca = pem();
    let manifests = [
        target(
            "admissionregistration",
            "MutatingWebhookConfiguration",
            FROM_CERTIFICATE,
            "webhooks: [{name: a, clientConfig: {url: 'https://h'}}, {name: b}]\n",
        ),
        target("apiregistration", "APIService", FROM_CERTIFICATE, "spec:\n  service: {name: hook, namespace: shop}\n"),
        target(
            "apiextensions",
            "CustomResourceDefinition",
            FROM_CERTIFICATE,
            "spec:\n  conversion:\n    strategy: Webhook\n",
        ),
        target("apiextensions", "CustomResourceDefinition", "cert-manager.io/inject-ca-from: no/need", "spec: {}\n")
            .replace("name: hook", "name: plain"),
    ];
    let text = repository(&manifests.join("---\n"), &ca, "").precast(&["render"]).ok();
    let objects = documents(&text);
    let fields = [
        &objects[0]["webhooks"][0]["clientConfig"],
        &objects[0]["webhooks"][1]["clientConfig"],
        &objects[1]["spec"],
        &objects[2]["spec"]["conversion"]["webhook"]["clientConfig"],
    ];
    assert_eq!(fields.map(|owner| decoded(&owner["caBundle"])), [(); 4].map(|()| ca.clone()));
    assert!(text.ends_with(&manifests[3]));
}

#[test]
fn every_source_is_read() {
    for (annotation, file) in [
        (FROM_CERTIFICATE, "ca/shop/hook.pem"),
        (
            "cert-manager.io/inject-ca-from-secret: shop/tls, cert-manager.io/inject-ca-from: shop/ignored",
            "ca/shop/tls/ca.crt",
        ),
        ("cert-manager.io/inject-apiserver-ca: 'true'", "ca/apiserver.crt"),
        ("service.beta.openshift.io/inject-cabundle: 'True'", "ca/service-ca.crt"),
        ("precast/inject-ca-from-file: ../ca/own.pem, cert-manager.io/inject-ca-from: shop/ignored", "ca/own.pem"),
    ] {
        let ca = pem();
        assert_eq!(
            bundle(&Scratch::new(&[
                ("hooks/a.yaml", &webhook(annotation, "")),
                (file, &ca),
                ("precast.yaml", &config("ca: {dir: ca}"))
            ])),
            ca,
            "{annotation}"
        );
    }
    let (scratch, ca) = (
        repository(&webhook(FROM_CERTIFICATE, ""), &pem(), "inject: [{file: root.pem, match: {names: [ho*]}}]"),
        pem(),
    );
    scratch.write("root.pem", &ca);
    assert_eq!(bundle(&scratch), ca);
}

#[test]
fn a_secret_in_the_input_counts_by_cainjector_s_rules() {
    let ca = pem();
    let secret = |annotation: &str| {
        object(
            "Secret",
            "tls",
            &format!(
                "  namespace: shop\n  annotations: {{{annotation}}}\ndata:\n  ca.crt: {}\n",
                BASE64_STANDARD.encode(&ca)
            ),
        )
    };
    let certificate = "apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: hook, namespace: shop}\nspec: {secretName: tls}\n";
    let with = |annotation: &str, secret: &str| {
        Scratch::new(&[
            ("a.yaml", &webhook(annotation, "")),
            ("b.yaml", secret),
            ("c.yaml", certificate),
            ("ca/.keep", ""),
        ])
    };
    let direct = "cert-manager.io/inject-ca-from-secret: shop/tls";
    assert_eq!(bundle(&with(FROM_CERTIFICATE, &secret("cert-manager.io/certificate-name: hook"))), ca);
    assert_eq!(bundle(&with(direct, &secret("cert-manager.io/allow-direct-injection: 'true'"))), ca);
    with(direct, &secret("cert-manager.io/certificate-name: hook"))
        .precast(&["render", "--ca-dir", "ca"])
        .refuses("allow-direct-injection");
    with(FROM_CERTIFICATE, &secret("")).precast(&["render", "--ca-dir", "ca"]).refuses("certificate-name");
}

#[test]
fn an_unresolved_reference_is_an_error_only_with_a_folder() {
    let manifest = webhook("cert-manager.io/inject-ca-from: shop/other", "");
    repository(&manifest, &pem(), "")
        .precast(&["render"])
        .refuses("save the CA as ca/shop/other.crt")
        .says("a.yaml:5:");
    assert_eq!(repository(&manifest, &pem(), "missing: keep").precast(&["render"]).ok(), manifest);
    assert_eq!(
        Scratch::new(&[("a.yaml", &manifest)]).precast(&["render"]).says("note[ca-left-to-cluster]").ok(),
        manifest
    );
    repository(&webhook("cert-manager.io/inject-ca-from: ../ca/shop/hook", ""), &pem(), "")
        .precast(&["render"])
        .refuses("not of the form NAMESPACE/NAME");
    let by_file = |path: &str, bundle: &str| {
        Scratch::new(&[("a.yaml", &webhook(&format!("precast/inject-ca-from-file: {path}"), bundle))])
    };
    by_file("gone.pem", "").precast(&["render"]).refuses("gone.pem does not exist");
    by_file("../x.pem", "").precast(&["render"]).refuses("leads outside the repository");
    by_file("gone.pem", &pem()).precast(&["render"]).says("warning[ca-kept]").exits(0);
    by_file("gone.pem", &pem()).precast(&["render", "--in-place"]).refuses("gone.pem does not exist");
}

#[test]
fn pem_files_are_normalised() {
    let (first, second) = (pem(), pem());
    let body: String = second.lines().filter(|line| !line.starts_with('-')).collect();
    let pasted = format!(
        "\u{feff}subject=CN\r\n{}\r\n  -----BEGIN CERTIFICATE----- \n\n  {body}\n  -----END CERTIFICATE-----\n{}",
        first.replace('\n', "\r\n"),
        first.trim_end()
    );
    assert_eq!(bundle(&repository(&webhook(FROM_CERTIFICATE, "\n"), &pasted, "")), first + &second);
}

#[test]
fn a_bad_source_is_refused_and_never_quoted() {
    let (good, key) = (pem(), KeyPair::generate().unwrap().serialize_pem());
    let second_line = |text: &str| text.lines().nth(1).unwrap().to_owned();
    for (text, expected) in [
        (good.clone() + &key, "holds a private key"),
        (good.clone() + &pem()[..200], "damaged PEM block"),
        (pem()[200..].to_owned() + &good, "damaged PEM block"),
        (good.replace(&second_line(&good), ""), "damaged PEM block"),
        (key.replace("PRIVATE KEY", "CERTIFICATE"), "damaged PEM block"),
        (good.replace("CERTIFICATE", "X509 CRL"), "no certificate"),
        (String::new(), "holds no PEM certificate"),
        (ca_until(2026, 1).pem(), "no certificate that is valid after 2026-01-01"),
    ] {
        let run = repository(&webhook(FROM_CERTIFICATE, ""), &text, "").precast(&["render"]).refuses(expected);
        assert!(!run.stderr.contains(&second_line(&key)));
    }
    let expiring = repository(&webhook(FROM_CERTIFICATE, ""), &ca_until(2027, 2).pem(), "");
    expiring.precast(&["render"]).says("expires on 2027-02-01").exits(0);
    assert_eq!(expiring.precast(&["render", "--now", "2026-12-01"]).exits(0).stderr, "");
}

#[test]
fn merging_keeps_unexpired_certificates_and_settles_in_one_pass() {
    let (old, new) = (pem(), pem());
    let manifest = webhook(FROM_CERTIFICATE, &(ca_until(2026, 1).pem() + &old));
    assert_eq!(bundle(&repository(&manifest, &new, "")), new);
    let scratch = repository(&manifest, &new, "merge: true");
    assert_eq!(bundle(&scratch), old + &new);
    scratch.precast(&["render", "--in-place"]).ok();
    scratch.precast(&["render", "--in-place", "--check"]).ok();
    assert_eq!(bundle(&repository(&webhook(FROM_CERTIFICATE, "\n"), &new, "merge: true")), new);
}

#[test]
fn bundles_in_the_output_are_judged() {
    for (spec, expected) in
        [("{}", "it is local"), ("{service: {name: a}, insecureSkipTLSVerify: true}", "sets `insecureSkipTLSVerify`")]
    {
        repository(&target("apiregistration", "APIService", FROM_CERTIFICATE, &format!("spec: {spec}\n")), &pem(), "")
            .precast(&["render"])
            .refuses(expected);
    }
    Scratch::new(&[("a.yaml", &webhook("", "\n"))])
        .precast(&["render"])
        .says("warning[ca-placeholder]")
        .says("a.yaml:10:5")
        .exits(0);
}

#[test]
fn an_openshift_config_map_gets_plain_pem() {
    let (ca, map) = (
        pem(),
        object(
            "ConfigMap",
            "trust",
            "  annotations: {service.alpha.openshift.io/inject-cabundle: 'true'}\ndata: {other: x}\n",
        ),
    );
    let run = Scratch::new(&[("a.yaml", &map), ("ca/service-ca.crt", &ca)])
        .precast(&["render", "--ca-dir", "ca"])
        .says("replaces the other keys");
    assert_eq!(
        documents(&run.ok())[0]["data"].entries().map(|(key, text)| (key.as_str(), text.text())).collect::<Vec<_>>(),
        [("service-ca.crt", &*ca)]
    );
}

#[test]
fn a_serving_certificate_must_chain_and_name_the_service() {
    let (trusted, other) = (ca_until(2100, 1), ca_until(2100, 1));
    let warnings = |issuer: &CertifiedIssuer<'_, KeyPair>, name: &str| {
        let leaf =
            CertificateParams::new([name.into()]).unwrap().signed_by(&KeyPair::generate().unwrap(), issuer).unwrap();
        let secret = object(
            "Secret",
            "hook",
            &format!("  namespace: shop\ndata:\n  tls.crt: {}\n", BASE64_STANDARD.encode(leaf.pem())),
        );
        let manifests = webhook("cert-manager.io/inject-ca-from-secret: shop/hook", "") + "---\n" + &secret;
        repository(&manifests, &trusted.pem(), "").precast(&["render"]).exits(0).stderr
    };
    assert_eq!(warnings(&trusted, "hook.shop.svc"), "");
    assert_eq!(warnings(&trusted, "*.shop.svc"), "");
    assert!(warnings(&other, "hook.shop.svc").contains("does not chain to the bundle"));
    assert!(warnings(&trusted, "hook.shop").contains("does not name hook.shop.svc"));
}

#[test]
fn an_apply_object_holds_only_the_bundles() {
    let ca = pem();
    let text = repository(
        &(webhook(FROM_CERTIFICATE, &ca) + "- name: b\n  sideEffects: None\n  clientConfig: {url: u}\n"),
        &ca,
        "",
    )
    .precast(&["render", "--emit", "apply"])
    .ok();
    let hook = |name| format!(r#"{{"name":"{name}","clientConfig":{{"caBundle":"{}"}}}}"#, BASE64_STANDARD.encode(&ca));
    let head = r#""apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingWebhookConfiguration","metadata":{"name":"hook"}"#;
    assert_eq!(documents(&text)[0].to_string(), format!(r#"{{{head},"webhooks":[{},{}]}}"#, hook("a"), hook("b")));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_api_server_calls_a_webhook_only_with_the_injected_bundle() {
    let (ca, key) = (ca_until(2100, 1), KeyPair::generate().unwrap());
    let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    params.distinguished_name.push(rcgen::DnType::CommonName, "webhook");
    let leaf = params.signed_by(&key, &ca).unwrap();
    let hook = "webhooks:\n- name: guard.example.com\n  admissionReviewVersions: [v1]\n  sideEffects: None\n  rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]\n  clientConfig:\n    url: https://127.0.0.1:PORT/\n";
    let scratch = Scratch::new(&[
        ("in/hook.yaml", &target("admissionregistration", "ValidatingWebhookConfiguration", FROM_CERTIFICATE, hook)),
        (
            "in/web.yaml",
            &std::fs::read_to_string(common::checkout("examples/platform/manifests/shop/web.yaml")).unwrap(),
        ),
        (
            "in/precast.yaml",
            &config(
                "labels: [{set: {env: prod}, podTemplates: true}]\npatches: [{match: {kinds: Deployment}, strategic: {spec: {template: {spec: {containers: [{name: web, env: [{name: A, value: b}]}]}}}}}]",
            ),
        ),
        ("ca/shop/hook.crt", &ca.pem()),
        ("server.pem", &(leaf.pem() + &key.serialize_pem())),
    ]);
    let script = r#"
        python3 "$SERVER" server.pem port & trap "kill $!" EXIT
        eventually() { for _ in $(seq 100); do "$@" && return; sleep 0.2; done; echo "never: $*" >&2; return 1; }
        answers() { [[ $(kubectl create secret generic probe --dry-run=server 2>&1) == *"$1"* ]]; }
        eventually test -s port
        sed -i "s/PORT/$(cat port)/" in/hook.yaml
        kubectl create namespace shop
        kubectl apply --server-side -f in/hook.yaml -f in/web.yaml
        eventually answers "certificate signed by unknown authority"
        precast render in --ca-dir ca --emit apply | kubectl apply --server-side --field-manager=precast -f -
        eventually answers "the webhook was called"
        kubectl -n shop get deployment web -o jsonpath='{.spec.template.metadata.labels.env} {..containers[0].env[0].name} {..containers[0].image}'
        precast render in --ca-dir ca | kubectl apply --server-side -f - >/dev/null
        answers "the webhook was called""#;
    let mut command = common::with_apiserver("1.34", script);
    let output =
        common::run(command.current_dir(scratch.path("")).env("SERVER", common::checkout("fixtures/webhook.py")), "")
            .ok();
    assert!(output.ends_with("prod A registry.example.com/web:1.8.2"), "{output}");
}
