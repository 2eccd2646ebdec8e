//! The policy documents of a run, before they are compiled.

use std::sync::Arc;

use super::{Rule, View};
use crate::diagnostic::Diagnostic;
use crate::resource::rbac::or_default;
use crate::resource::{Resource, split_api_version};
use crate::source::Location;
use crate::yaml::{Step, Str, Value};

/// How a policy reached the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// By `--policy` or the config: precast is all that applies it.
    Given,
    /// Among the manifests: the cluster applies it too.
    #[default]
    Deployed,
}

/// What a document is to the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A ClusterPolicy or Policy.
    Kyverno,
    Cel,
    /// Judged by the prediction of pod admission, which finds deployed ones itself.
    Pod,
    /// A binding or an exception.
    Attachment,
}

impl Role {
    pub fn of(object: &Value) -> Option<Self> {
        let (group, _) = split_api_version(object["apiVersion"].text());
        Self::of_kind(group, object["kind"].text()).or_else(|| super::pod::is_policy(object).then_some(Self::Pod))
    }

    /// The role of a kind that is not for the prediction of pod admission.
    pub fn of_kind(group: &str, kind: &str) -> Option<Self> {
        const KUBERNETES: &str = "admissionregistration.k8s.io";
        Some(match (group, kind.strip_prefix("Namespaced").unwrap_or(kind)) {
            ("kyverno.io", "ClusterPolicy" | "Policy") => Self::Kyverno,
            ("kyverno.io" | "policies.kyverno.io", "PolicyException")
            | (KUBERNETES, "ValidatingAdmissionPolicyBinding" | "MutatingAdmissionPolicyBinding") => Self::Attachment,
            (KUBERNETES, "ValidatingAdmissionPolicy" | "MutatingAdmissionPolicy")
            | (
                "policies.kyverno.io",
                "ValidatingPolicy" | "MutatingPolicy" | "GeneratingPolicy" | "ImageValidatingPolicy" | "DeletingPolicy",
            ) => Self::Cel,
            _ => return None,
        })
    }
}

/// What reports say about a policy.
#[derive(Clone, Debug, Default)]
pub(crate) struct About {
    pub api_version: Str,
    pub kind: Str,
    /// Empty unless the policy is namespaced.
    pub namespace: Str,
    pub name: Str,
    pub delivery: Delivery,
    /// The policy's `metadata.annotations`.
    pub annotations: Value,
}

impl About {
    pub fn of(resource: &Resource, delivery: Delivery) -> Arc<Self> {
        let is_namespaced = resource.kind() == "Policy" || resource.kind().starts_with("Namespaced");
        Arc::new(Self {
            api_version: resource.api_version().into(),
            kind: resource.kind().into(),
            namespace: if is_namespaced { or_default(resource.namespace()) } else { "" }.into(),
            name: resource.name().into(),
            delivery,
            annotations: resource.value()["metadata"]["annotations"].clone(),
        })
    }

    /// The name, after `NAMESPACE/` for a namespaced policy.
    pub fn full_name(&self) -> Str {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name).into() }
    }

    /// The annotation `policies.kyverno.io/KEY`: `severity`, `category`, `title`, `description` or `scored`.
    pub fn note(&self, key: &str) -> Option<&str> {
        let is_wanted = |name: &Str| name.strip_prefix("policies.kyverno.io/") == Some(key);
        self.annotations.entries().find(|(name, _)| is_wanted(name)).and_then(|(_, value)| value.as_str())
    }

    /// Whether it is a ClusterPolicy or Policy, whose rules have names.
    pub fn is_rule_based(&self) -> bool {
        matches!(self.kind.as_str(), "ClusterPolicy" | "Policy")
    }

    pub fn is_scored(&self) -> bool {
        self.note("scored") != Some("false")
    }
}

/// A policy, binding or exception as it is written.
#[derive(Clone, Debug)]
pub(crate) struct Definition<'a> {
    pub resource: &'a Resource,
    pub about: Arc<About>,
}

impl<'a> Definition<'a> {
    pub fn new(resource: &'a Resource, delivery: Delivery) -> Self {
        Self { resource, about: About::of(resource, delivery) }
    }

    pub fn value(&self) -> &'a Value {
        self.resource.value()
    }

    pub fn locate(&self, path: &[Step]) -> Option<Location> {
        self.resource.locate(path)
    }

    /// The rule of this name, written at `path`.
    pub fn rule(&self, name: &str, path: &[Step]) -> Arc<Rule> {
        Rule::new(&self.about, name, self.locate(path))
    }

    /// Says that what is written at `path` does not compile. The caller adds the remedy.
    pub fn invalid(&self, path: &[Step], message: impl Into<String>) -> Diagnostic {
        Diagnostic::error("bad-policy", message).at(self.locate(path))
    }
}

/// All definitions, given ones first. A compiler finds its policy's bindings and exceptions here.
#[derive(Debug, Default)]
pub(crate) struct Library<'a> {
    pub view: View,
    pub definitions: Vec<Definition<'a>>,
}

impl<'a> Library<'a> {
    pub fn of_kind(&self, group: &str, kind: &str) -> impl Iterator<Item = &Definition<'a>> + Clone {
        self.definitions.iter().filter(move |definition| definition.resource.is(group, kind))
    }
}
