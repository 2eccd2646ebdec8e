//! What Rancher derives up to Kubernetes 1.24: a PodSecurityPolicy, a ClusterRole and a RoleBinding for each account.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::coverage::{Coverage, Covered};
use super::derived::{BINDING_ANNOTATION, Derived, TEMPLATE_ANNOTATION};
use super::templates::{Template, psp_name};
use crate::diagnostic::Diagnostic;
use crate::resource::{KubeVersion, rbac};
use crate::yaml::{Map, Path, Value, path};

const VERSION_ANNOTATION: &str = "serviceaccount.cluster.cattle.io/pod-security-version";

/// The `apiVersion`s under which a target serves PodSecurityPolicies, the preferred one first.
pub(super) fn served_versions(minor: u32) -> &'static [&'static str] {
    match minor {
        ..=9 => &["extensions/v1beta1"],
        10..=15 => &["policy/v1beta1", "extensions/v1beta1"],
        16..=24 => &["policy/v1beta1"],
        _ => &[],
    }
}

/// Ten hex digits that depend on the content of `value`, not on the order of its keys.
pub(super) fn short_hash(value: &Value) -> String {
    let mut json = value.to_json();
    json.sort_all_objects();
    Sha256::digest(json.to_string()).iter().take(5).map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn derive(coverage: &Coverage, version: Option<KubeVersion>, diagnostics: &mut Vec<Diagnostic>) -> Derived {
    if version.is_none() && !coverage.templates.is_empty() {
        let message = "no Kubernetes version is given, so templates become `policy/v1beta1` PodSecurityPolicies, which 1.25 and later refuse";
        diagnostics.push(
            Diagnostic::note("no-kube-version", message)
                .help("name the target's with `--kube-version` or `kubeVersion`"),
        );
    }
    let psp_version = version.and_then(|version| served_versions(version.minor).first()).unwrap_or(&"policy/v1beta1");
    let served = |mut object: Value| {
        if version.is_some_and(|version| version.minor < 8) {
            object.set(&path!["apiVersion"], format!("{}/v1beta1", rbac::GROUP)).ok();
        }
        object
    };
    let templates = coverage.templates.iter();
    let shared = templates
        .clone()
        .flat_map(|it| [policy(it, psp_version), served(role(it))].map(|object| (it.cause.clone(), object)));
    let mut objects: Derived = shared.collect();
    let prototypes: Vec<_> = templates.map(|template| served(binding_prototype(template))).collect();
    let namespaces = coverage.namespaces.par_iter().with_min_len(32);
    objects.par_extend(namespaces.flat_map_iter(|namespace| bindings(namespace, coverage, &prototypes)));
    objects
}

fn policy(template: &Template, api_version: &str) -> Value {
    let (metadata, spec) = (&template.body["metadata"], &template.body["spec"]);
    let is_copied = |key: &str| {
        !key.contains(".cattle.io/")
            && !["kubectl.kubernetes.io/last-applied-configuration", "config.kubernetes.io/local-config"].contains(&key)
    };
    let copied =
        metadata["annotations"].entries().filter(|(key, _)| is_copied(key)).map(|(key, value)| (&**key, value.clone()));
    let copied: Vec<_> = copied.collect();
    let version = match &metadata["resourceVersion"] {
        Value::Str(version) if !version.is_empty() => version.to_string(),
        Value::Int(version) => version.to_string(),
        _ => short_hash(&vec![spec.clone(), Map::from_iter(copied.clone()).into()].into()),
    };
    let own = [(TEMPLATE_ANNOTATION, template.name().into()), (VERSION_ANNOTATION, version.into())];
    let annotations: Map = own.into_iter().chain(copied).collect();
    let metadata =
        Map::from_iter([("name", Value::from(psp_name(template.name()))), ("annotations", annotations.into())]);
    let fields = [
        ("apiVersion", api_version.into()),
        ("kind", "PodSecurityPolicy".into()),
        ("metadata", metadata.into()),
        ("spec", spec.clone()),
    ];
    Value::Map(fields.into_iter().collect())
}

/// `object` with its annotations after its name, where people look for them. The typed structs sort their keys.
fn readable(object: &impl serde::Serialize) -> Value {
    let (mut object, path) = (Value::of(object), path!["metadata", "annotations"]);
    object.remove(&path).and_then(|annotations| object.set(&path, annotations).ok());
    object
}

fn role_name(template: &Template) -> String {
    format!("{}-clusterrole", template.name())
}

fn marked(template: &Template) -> ObjectMeta {
    ObjectMeta {
        annotations: Some([(TEMPLATE_ANNOTATION.into(), template.name().into())].into()),
        ..ObjectMeta::default()
    }
}

fn role(template: &Template) -> Value {
    let rule = PolicyRule {
        // Rancher writes this group in every release, and admission honours it after the group itself is gone.
        api_groups: Some(vec!["extensions".into()]),
        resources: Some(vec!["podsecuritypolicies".into()]),
        resource_names: Some(vec![psp_name(template.name())]),
        verbs: vec!["use".into()],
        ..PolicyRule::default()
    };
    let metadata = ObjectMeta { name: Some(role_name(template)), ..marked(template) };
    readable(&ClusterRole { metadata, rules: Some(vec![rule]), ..ClusterRole::default() })
}

/// A binding with empty names. Its clones share everything else.
fn binding_prototype(template: &Template) -> Value {
    let blank = || Some(String::new());
    let mut metadata = ObjectMeta { name: blank(), namespace: blank(), ..marked(template) };
    metadata.annotations.get_or_insert_default().insert(BINDING_ANNOTATION.into(), "true".into());
    readable(&RoleBinding {
        metadata,
        role_ref: RoleRef {
            api_group: rbac::GROUP.to_owned().into(),
            kind: "ClusterRole".into(),
            name: role_name(template),
        },
        subjects: Some(vec![Subject { kind: "ServiceAccount".into(), namespace: blank(), ..Subject::default() }]),
    })
}

fn bindings(namespace: &Covered, coverage: &Coverage, prototypes: &[Value]) -> Derived {
    let prefix = if namespace.is_default { "default-" } else { "" };
    let paths: [Path; 4] = [
        path!["metadata", "name"],
        path!["metadata", "namespace"],
        path!["subjects", 0, "name"],
        path!["subjects", 0, "namespace"],
    ];
    let mut objects = Derived::new();
    for account in &namespace.accounts {
        for &index in &coverage.groups[namespace.group] {
            let (template, mut binding) = (&coverage.templates[index], prototypes[index].clone());
            let name = [prefix, account, "-", &namespace.name, "-", template.name(), "-clusterrole-binding"].concat();
            for (path, text) in
                paths.iter().zip([name.into(), namespace.name.clone(), account.clone(), namespace.name.clone()])
            {
                binding.set(path, text).ok();
            }
            objects.push((template.cause.clone(), binding));
        }
    }
    objects
}
