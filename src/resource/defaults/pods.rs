//! The defaults of pods and pod templates, and what the built-in admission plugins add to a Pod.

use std::sync::LazyLock;

use super::super::ResourceSet;
use super::builtin::{CLAIM, METADATA};
use super::shape::Rule::{Always, Bool, Int, OmitZero, Positive, Quantities, Text, Within};
use super::shape::{PLAIN, Shape, each, fill, fill_entries, shape};
use crate::yaml::{Map, Value, parse_value, path};

/// A cluster picks the last five characters at random.
pub(super) const TOKEN_VOLUME: &str = "kube-api-access-xxxxx";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

pub(super) static TEMPLATE: Shape = shape(&[("metadata", Always(&METADATA)), ("spec", Within(&SPEC))]);

static SPEC: Shape = shape(&[
    ("containers", Within(&CONTAINER)),
    ("initContainers", Within(&CONTAINER)),
    ("ephemeralContainers", Within(&CONTAINER)),
    ("volumes", Within(&VOLUME)),
    ("securityContext", Always(&PLAIN)),
    ("dnsPolicy", Text("ClusterFirst")),
    ("restartPolicy", Text("Always")),
    ("schedulerName", Text("default-scheduler")),
    ("terminationGracePeriodSeconds", Int(30)),
    ("hostNetwork", OmitZero),
    ("hostPID", OmitZero),
    ("hostIPC", OmitZero),
    ("nodeName", OmitZero),
    ("nodeSelector", OmitZero),
    ("priorityClassName", OmitZero),
    ("serviceAccount", OmitZero),
    ("serviceAccountName", OmitZero),
    ("resources", Within(&RESOURCES)),
])
.then(|spec| {
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        name_account(spec, &account);
    }
});

static CONTAINER: Shape = shape(&[
    ("ports", Within(&shape(&[("protocol", Text("TCP")), ("hostPort", OmitZero), ("hostIP", OmitZero)]))),
    ("env", Within(&shape(&[("value", OmitZero), ("valueFrom", Within(&FIELD_SOURCE))]))),
    ("resources", Always(&RESOURCES)),
    ("securityContext", Within(&shape(&[("capabilities", Within(&PLAIN))]))),
    ("volumeMounts", Within(&shape(&[("readOnly", OmitZero), ("subPath", OmitZero)]))),
    ("livenessProbe", Within(&PROBE)),
    ("readinessProbe", Within(&PROBE)),
    ("startupProbe", Within(&PROBE)),
    ("lifecycle", Within(&shape(&[("postStart", Within(&HANDLER)), ("preStop", Within(&HANDLER))]))),
    ("terminationMessagePath", Text("/dev/termination-log")),
    ("terminationMessagePolicy", Text("File")),
    ("imagePullPolicy", OmitZero),
    ("stdin", OmitZero),
    ("stdinOnce", OmitZero),
    ("tty", OmitZero),
    ("workingDir", OmitZero),
])
.then(|container| {
    let policy = pull_policy(container["image"].text());
    fill(container, "imagePullPolicy", policy);
});

pub(super) static RESOURCES: Shape = shape(&[("limits", Quantities), ("requests", Quantities)]);

static FIELD_SOURCE: Shape = shape(&[
    ("fieldRef", Within(&shape(&[("apiVersion", Text("v1"))]))),
    ("resourceFieldRef", Within(&shape(&[("divisor", Quantities)]).then(|field| fill(field, "divisor", "0")))),
]);

static HTTP_GET: Shape = shape(&[("path", Text("/")), ("scheme", Text("HTTP")), ("host", OmitZero)]);
static HANDLER: Shape = shape(&[("httpGet", Within(&HTTP_GET))]);
static PROBE: Shape = shape(&[
    ("httpGet", Within(&HTTP_GET)),
    ("grpc", Within(&shape(&[("service", Text(""))]))),
    ("initialDelaySeconds", OmitZero),
    ("timeoutSeconds", Positive(1)),
    ("periodSeconds", Positive(10)),
    ("successThreshold", Positive(1)),
    ("failureThreshold", Positive(3)),
]);

pub(super) static HOST_PATH: Shape = shape(&[("type", Text(""))]);
static FILES: Shape = shape(&[("defaultMode", Int(0o644))]);
static VOLUME: Shape = shape(&[
    ("configMap", Within(&FILES)),
    ("secret", Within(&FILES)),
    ("emptyDir", Within(&shape(&[("medium", OmitZero), ("sizeLimit", Quantities)]))),
    ("hostPath", Within(&HOST_PATH)),
    ("persistentVolumeClaim", Within(&shape(&[("readOnly", OmitZero)]))),
    ("downwardAPI", Within(&shape(&[("defaultMode", Int(0o644)), ("items", Within(&FIELD_SOURCE))]))),
    ("projected", Within(&shape(&[("defaultMode", Int(0o644)), ("sources", Within(&PROJECTION))]))),
    ("ephemeral", Within(&shape(&[("volumeClaimTemplate", Within(&CLAIM))]))),
])
.then(|volume| {
    if volume.entries().all(|(key, _)| key == "name") {
        fill(volume, "emptyDir", Map::new());
    }
});
static PROJECTION: Shape = shape(&[
    ("serviceAccountToken", Within(&shape(&[("expirationSeconds", Int(3600)), ("audience", OmitZero)]))),
    ("downwardAPI", Within(&shape(&[("items", Within(&FIELD_SOURCE))]))),
]);

/// What a Pod gets and a template does not.
static POD_SPEC: Shape = shape(&[("enableServiceLinks", Bool(true))]);

static ADDED: LazyLock<Value> = LazyLock::new(|| {
    let text = format!(
        "mount: {{name: {TOKEN_VOLUME}, readOnly: true, mountPath: {TOKEN_PATH}}}
volume:
  name: {TOKEN_VOLUME}
  projected:
    defaultMode: 420
    sources:
    - serviceAccountToken: {{expirationSeconds: 3607, path: token}}
    - configMap: {{name: kube-root-ca.crt, items: [{{key: ca.crt, path: ca.crt}}]}}
    - downwardAPI: {{items: [{{path: namespace, fieldRef: {{apiVersion: v1, fieldPath: metadata.namespace}}}}]}}
tolerations:
- {{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}}
- {{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}}"
    );
    parse_value(&text).unwrap_or_default()
});

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() && !name.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn name_account(spec: &mut Value, account: &Value) {
    for key in ["serviceAccountName", "serviceAccount"] {
        _ = spec.set(&[key.into()], account.clone());
    }
}

/// Whether ServiceAccount admission adds its token volume to a pod with this spec.
pub(crate) fn mounts_token(spec: &Value, account: Option<&Value>) -> bool {
    let setting = |owner: &Value| owner["automountServiceAccountToken"].as_bool();
    let mut containers = CONTAINER_LISTS.iter().flat_map(|list| spec[*list].items());
    setting(spec).or(account.and_then(setting)) != Some(false) && containers.any(lacks_token)
}

fn lacks_token(container: &Value) -> bool {
    container["volumeMounts"].items().iter().all(|mount| mount["mountPath"].text() != TOKEN_PATH)
}

fn append(parent: &mut Value, key: &str, item: &Value) {
    let items: Value = parent[key].items().iter().chain([item]).cloned().collect();
    _ = parent.set(&[key.into()], items);
}

/// Completes a Pod that has its template's defaults.
pub(super) fn admit(pod: &mut Value, manifests: &ResourceSet) {
    let metadata = pod["metadata"].clone();
    each(pod, "spec", |spec| {
        *spec = POD_SPEC.apply(spec).unwrap_or_else(|| spec.clone());
        let name = spec["serviceAccountName"].as_str().unwrap_or("default").to_owned();
        name_account(spec, &name.as_str().into());
        let namespace = metadata["namespace"].text();
        let find = |namespace| manifests.find("", "ServiceAccount", namespace, &name).map(|account| account.value());
        let account = find(namespace).or_else(|| find("").filter(|_| namespace == "default"));
        let (on_host, mounts) = (spec["hostNetwork"] == true.into(), mounts_token(spec, account));
        for list in CONTAINER_LISTS {
            each(spec, list, |container| {
                complete_container(container, on_host, &metadata["annotations"]);
                if mounts && lacks_token(container) {
                    append(container, "volumeMounts", &ADDED["mount"]);
                }
            });
        }
        if mounts {
            append(spec, "volumes", &ADDED["volume"]);
        }
        for added in ADDED["tolerations"].items() {
            let covers = |own: &Value| {
                ["key", "effect"].iter().all(|key| own[*key].text().is_empty() || own[*key] == added[*key])
            };
            if !spec["tolerations"].items().iter().any(covers) {
                append(spec, "tolerations", added);
            }
        }
    });
}

fn complete_container(container: &mut Value, on_host: bool, annotations: &Value) {
    each(container, "resources", |resources| fill_entries(resources, "requests", &resources["limits"].clone()));
    if on_host {
        each(container, "ports", |port| fill(port, "hostPort", port["containerPort"].clone()));
    }
    let key = format!("container.apparmor.security.beta.kubernetes.io/{}", container["name"].text());
    let annotation = annotations[key.as_str()].text();
    let profile = match (annotation, annotation.strip_prefix("localhost/")) {
        ("runtime/default", _) => vec![("type", "RuntimeDefault")],
        ("unconfined", _) => vec![("type", "Unconfined")],
        (_, Some(name)) => vec![("type", "Localhost"), ("localhostProfile", name)],
        _ => return,
    };
    let place = path!["securityContext", "appArmorProfile"];
    if container[&place].is_null() {
        _ = container.set(&place, Map::from_iter(profile));
    }
}
