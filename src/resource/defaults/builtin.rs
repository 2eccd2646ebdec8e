//! The defaults of the built-in kinds, but for those of pods.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::pods::{HOST_PATH, RESOURCES, TEMPLATE};
use super::shape::Rule::{Always, Bool, Int, OmitZero, Quantities, Text, Within};
use super::shape::{PLAIN, Shape, each, fill, fill_entries, shape};
use crate::yaml::{Map, Value, path};

const RBAC: &str = "rbac.authorization.k8s.io";

/// An object whose `spec` has this shape.
macro_rules! with_spec {
    ($spec:expr) => {
        shape(&[("metadata", Within(&METADATA)), ("spec", Always(&$spec))])
    };
}

macro_rules! kept {
    ($shape:expr) => {{
        static SHAPE: Shape = $shape;
        &SHAPE
    }};
}

pub(super) fn shape_of(group: &str, version: &str, kind: &str) -> &'static Shape {
    match (group, kind) {
        ("", "Pod") => &TEMPLATE,
        ("", "PodTemplate") => kept!(shape(&[("metadata", Within(&METADATA)), ("template", Within(&TEMPLATE))])),
        ("", "ReplicationController") => &REPLICATION_CONTROLLER,
        ("", "Service") => kept!(with_spec!(SERVICE)),
        ("", "Secret") => &SECRET,
        ("", "ConfigMap") => kept!(shape(&[("metadata", Within(&METADATA)), ("data", OmitZero)])),
        ("", "Namespace") => &NAMESPACE,
        ("", "PersistentVolumeClaim") => &CLAIM,
        ("", "PersistentVolume") => kept!(with_spec!(VOLUME)),
        ("", "ResourceQuota") => kept!(with_spec!(QUOTA)),
        ("", "LimitRange") => kept!(with_spec!(LIMIT_RANGE)),
        ("apps", "Deployment") => kept!(with_spec!(DEPLOYMENT)),
        ("apps", "DaemonSet") => kept!(with_spec!(DAEMON_SET)),
        ("apps", "ReplicaSet") => kept!(with_spec!(REPLICA_SET)),
        ("apps", "StatefulSet") => kept!(with_spec!(STATEFUL_SET)),
        ("batch", "Job") => &JOB,
        ("batch", "CronJob") => kept!(with_spec!(CRON_JOB)),
        ("autoscaling", "HorizontalPodAutoscaler") if version == "v1" => kept!(with_spec!(AUTOSCALER_V1)),
        ("autoscaling", "HorizontalPodAutoscaler") => kept!(with_spec!(AUTOSCALER)),
        ("networking.k8s.io", "NetworkPolicy") => kept!(with_spec!(NETWORK_POLICY)),
        ("networking.k8s.io", "Ingress") => kept!(with_spec!(PLAIN)),
        ("storage.k8s.io", "StorageClass") => &STORAGE_CLASS,
        ("scheduling.k8s.io", "PriorityClass") => &PRIORITY_CLASS,
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => &BINDING,
        (RBAC, _) => kept!(shape(&[("metadata", Within(&METADATA)), ("rules", Within(&PLAIN))])),
        ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration") => &WEBHOOKS,
        ("admissionregistration.k8s.io", "MutatingWebhookConfiguration") => &MUTATING_WEBHOOKS,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => kept!(with_spec!(DEFINITION)),
        _ => &OTHER,
    }
}

pub(super) static METADATA: Shape = shape(&[("labels", OmitZero), ("annotations", OmitZero)]);

/// A custom resource keeps its nulls and empty lists, so only its metadata is touched.
static OTHER: Shape = Shape { keeps_empty: true, ..shape(&[("metadata", Within(&METADATA))]) };

static DEPLOYMENT: Shape = shape(&[
    ("template", Within(&TEMPLATE)),
    ("replicas", Int(1)),
    ("revisionHistoryLimit", Int(10)),
    ("progressDeadlineSeconds", Int(600)),
    ("minReadySeconds", OmitZero),
    ("paused", OmitZero),
    ("strategy", Always(&STRATEGY.then(|it| rolling(it, [("maxUnavailable", "25%"), ("maxSurge", "25%")])))),
]);

static DAEMON_SET: Shape = shape(&[
    ("template", Within(&TEMPLATE)),
    ("revisionHistoryLimit", Int(10)),
    ("minReadySeconds", OmitZero),
    ("updateStrategy", Always(&STRATEGY.then(|it| rolling(it, [("maxUnavailable", 1), ("maxSurge", 0)])))),
]);

static STATEFUL_SET: Shape = shape(&[
    ("template", Within(&TEMPLATE)),
    ("replicas", Int(1)),
    ("revisionHistoryLimit", Int(10)),
    ("minReadySeconds", OmitZero),
    ("serviceName", Text("")),
    ("podManagementPolicy", Text("OrderedReady")),
    ("volumeClaimTemplates", Within(&CLAIM)),
    (
        "persistentVolumeClaimRetentionPolicy",
        Always(&shape(&[("whenDeleted", Text("Retain")), ("whenScaled", Text("Retain"))])),
    ),
    (
        "updateStrategy",
        Always(&PLAIN.then(|strategy| {
            if strategy["type"].is_null() || !strategy["rollingUpdate"].is_null() {
                fill(strategy, "type", "RollingUpdate");
                rolling(strategy, [("partition", 0)]);
            }
        })),
    ),
]);

const STRATEGY: Shape = shape(&[("type", Text("RollingUpdate"))]);

fn rolling<V: Into<Value>>(strategy: &mut Value, defaults: impl IntoIterator<Item = (&'static str, V)>) {
    if strategy["type"].text() == "RollingUpdate" {
        fill_entries(strategy, "rollingUpdate", &Map::from_iter(defaults).into());
    }
}

static REPLICA_SET: Shape =
    shape(&[("template", Within(&TEMPLATE)), ("replicas", Int(1)), ("minReadySeconds", OmitZero)]);

static REPLICATION_CONTROLLER: Shape = with_spec!(REPLICA_SET).then(|controller| {
    let labels = take_template_labels(controller);
    each(controller, "spec", |spec| fill(spec, "selector", labels.clone()));
});

/// An object without labels gets those of its template.
fn take_template_labels(object: &mut Value) -> Value {
    let labels = object["spec"]["template"]["metadata"]["labels"].clone();
    each(object, "metadata", |metadata| fill(metadata, "labels", labels.clone()));
    labels
}

static JOB: Shape = with_spec!(JOB_SPEC).then(|job| drop(take_template_labels(job)));

static JOB_SPEC: Shape = shape(&[
    ("template", Within(&TEMPLATE)),
    ("completionMode", Text("NonIndexed")),
    ("suspend", Bool(false)),
    ("manualSelector", Bool(false)),
])
.then(|spec| {
    if spec["parallelism"].is_null() {
        fill(spec, "completions", 1);
    }
    fill(spec, "parallelism", 1);
    fill(spec, "backoffLimit", if spec["backoffLimitPerIndex"].is_null() { 6 } else { i64::from(i32::MAX) });
    fill(
        spec,
        "podReplacementPolicy",
        if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" },
    );
});

static CRON_JOB: Shape = shape(&[
    (
        "jobTemplate",
        Within(&shape(&[
            ("metadata", Always(&METADATA)),
            ("spec", Within(&shape(&[("template", Within(&TEMPLATE))]))),
        ])),
    ),
    ("concurrencyPolicy", Text("Allow")),
    ("suspend", Bool(false)),
    ("successfulJobsHistoryLimit", Int(3)),
    ("failedJobsHistoryLimit", Int(1)),
]);

static SERVICE: Shape = shape(&[
    ("ports", Within(&PORT.then(|port| fill(port, "targetPort", port["port"].clone())))),
    ("type", Text("ClusterIP")),
    ("sessionAffinity", Text("None")),
    ("selector", OmitZero),
    ("publishNotReadyAddresses", OmitZero),
])
.then(|spec| {
    let kind = spec["type"].clone();
    if kind.text() != "ExternalName" {
        fill(spec, "internalTrafficPolicy", "Cluster");
    }
    if matches!(kind.text(), "NodePort" | "LoadBalancer") || !spec["externalIPs"].is_null() {
        fill(spec, "externalTrafficPolicy", "Cluster");
    }
    if kind.text() == "LoadBalancer" {
        fill(spec, "allocateLoadBalancerNodePorts", true);
    }
    let timeout = path!["sessionAffinityConfig", "clientIP", "timeoutSeconds"];
    if spec["sessionAffinity"].text() == "ClientIP" && spec[&timeout].is_null() {
        _ = spec.set(&timeout, 10800);
    }
});

const PORT: Shape = shape(&[("protocol", Text("TCP")), ("nodePort", OmitZero), ("name", OmitZero)]);

static SECRET: Shape =
    shape(&[("metadata", Within(&METADATA)), ("type", Text("Opaque")), ("data", OmitZero)]).then(|secret| {
        let plain = secret.remove(&path!["stringData"]).unwrap_or_default();
        let encoded =
            plain.entries().map(|(key, text)| (key.clone(), Value::from(BASE64_STANDARD.encode(text.text()))));
        let data: Map =
            secret["data"].entries().map(|(key, value)| (key.clone(), value.clone())).chain(encoded).collect();
        if !data.is_empty() {
            _ = secret.set(&path!["data"], data);
        }
    });

static NAMESPACE: Shape = with_spec!(PLAIN).then(|namespace| {
    each(namespace, "spec", |spec| fill(spec, "finalizers", vec![Value::from("kubernetes")]));
    let name = namespace["metadata"]["name"].clone();
    _ = namespace.set(&path!["metadata", "labels", "kubernetes.io/metadata.name"], name);
});

pub(super) static CLAIM: Shape = shape(&[
    ("metadata", Always(&METADATA)),
    ("spec", Within(&shape(&[("volumeMode", Text("Filesystem")), ("resources", Always(&RESOURCES))]))),
]);

static VOLUME: Shape = shape(&[
    ("capacity", Quantities),
    ("hostPath", Within(&HOST_PATH)),
    ("persistentVolumeReclaimPolicy", Text("Retain")),
    ("volumeMode", Text("Filesystem")),
]);

static QUOTA: Shape = shape(&[("hard", Quantities)]);
static LIMIT_RANGE: Shape = shape(&[("limits", Within(&LIMIT))]);
static LIMIT: Shape =
    shape(&[("max", Quantities), ("min", Quantities), ("default", Quantities), ("defaultRequest", Quantities)]).then(
        |limit| {
            if limit["type"].text() == "Container" {
                for (key, source) in [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")] {
                    fill_entries(limit, key, &limit[source].clone());
                }
            }
        },
    );

static AUTOSCALER_V1: Shape = shape(&[("minReplicas", Int(1))]);
static AUTOSCALER: Shape = shape(&[("minReplicas", Int(1))]).then(|spec| {
    if spec["metrics"].is_null() {
        let target = serde_json::json!({"type": "Utilization", "averageUtilization": 80});
        fill(spec, "metrics", serde_json::json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]));
    }
});

static TRAFFIC: Shape = shape(&[("ports", Within(&PORT))]);
static NETWORK_POLICY: Shape =
    shape(&[("podSelector", Always(&PLAIN)), ("ingress", Within(&TRAFFIC)), ("egress", Within(&TRAFFIC))]).then(
        |spec| {
            let types = ["Ingress", "Egress"].into_iter().take(if spec["egress"].is_null() { 1 } else { 2 });
            fill(spec, "policyTypes", types.map(Value::from).collect::<Value>());
        },
    );

static STORAGE_CLASS: Shape = shape(&[
    ("metadata", Within(&METADATA)),
    ("reclaimPolicy", Text("Delete")),
    ("volumeBindingMode", Text("Immediate")),
]);

static PRIORITY_CLASS: Shape = shape(&[
    ("metadata", Within(&METADATA)),
    ("preemptionPolicy", Text("PreemptLowerPriority")),
    ("globalDefault", OmitZero),
]);

static BINDING: Shape = shape(&[
    ("metadata", Within(&METADATA)),
    ("roleRef", Within(&shape(&[("apiGroup", Text(RBAC))]))),
    (
        "subjects",
        Within(&shape(&[("apiGroup", OmitZero)]).then(|subject| {
            if subject["kind"].text() != "ServiceAccount" {
                fill(subject, "apiGroup", RBAC);
            }
        })),
    ),
]);

static WEBHOOKS: Shape = shape(&[("metadata", Within(&METADATA)), ("webhooks", Within(&WEBHOOK))]);
static MUTATING_WEBHOOKS: Shape = shape(&[
    ("metadata", Within(&METADATA)),
    ("webhooks", Within(&WEBHOOK.then(|webhook| fill(webhook, "reinvocationPolicy", "Never")))),
]);
const WEBHOOK: Shape = shape(&[
    ("failurePolicy", Text("Fail")),
    ("matchPolicy", Text("Equivalent")),
    ("timeoutSeconds", Int(10)),
    ("namespaceSelector", Always(&PLAIN)),
    ("objectSelector", Always(&PLAIN)),
    ("rules", Within(&shape(&[("scope", Text("*"))]))),
    ("clientConfig", Within(&shape(&[("service", Within(&shape(&[("port", Int(443))])))]))),
]);

static DEFINITION: Shape = shape(&[
    ("conversion", Always(&shape(&[("strategy", Text("None"))]))),
    (
        "names",
        Within(&PLAIN.then(|names| {
            let kind = names["kind"].text().to_owned();
            fill(names, "singular", kind.to_lowercase());
            fill(names, "listKind", kind + "List");
        })),
    ),
]);
