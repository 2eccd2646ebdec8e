//! Templates for a target without PodSecurityPolicies: a validating policy where it has those, else a level.

use std::sync::Arc;

use super::coverage::Coverage;
use super::derived::Derived;
use super::{Settings, levels, validating_policy};
use crate::diagnostic::Diagnostic;
use crate::policy::pod::{AdmissionConfig, Guard, Translation};
use crate::resource::{Cause, KubeVersion, ResourceSet};

/// Refusing its pods can keep a cluster from starting, and the policy from being removed.
pub(super) const CONTROL_PLANE: &str = "kube-system";

/// The first minor version in which ValidatingAdmissionPolicy is generally available.
const FIRST_VALIDATING_MINOR: u32 = 30;

pub(super) fn translate(
    mut coverage: Coverage,
    version: KubeVersion,
    settings: &Settings,
    admission: Option<&AdmissionConfig>,
    set: &mut ResourceSet,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Derived, Option<Translation>) {
    if coverage.templates.is_empty() {
        return (Derived::new(), None);
    }
    let is_spared = |name: &str| name == CONTROL_PLANE && !settings.include_kube_system;
    if coverage.namespaces.extract_if(.., |namespace| is_spared(&namespace.name)).count() > 0 {
        let message = format!(
            "no pod security template is applied to `{CONTROL_PLANE}`, where it could lock out the control plane"
        );
        diagnostics.push(
            Diagnostic::note("namespace-not-covered", message)
                .help("set `podSecurity.includeKubeSystem: true` to cover it"),
        );
    }
    let guard = |group: usize| {
        let templates = coverage.members(group).into_iter().map(|template| {
            let what = format!("the defaults of {}", template.cause.what());
            (Arc::clone(&template.psp), Cause::new(what, template.cause.location()))
        });
        Guard { templates: templates.collect(), policy: None, level: None }
    };
    let mut guards: Vec<_> = (0..coverage.groups.len()).map(guard).collect();
    let mut objects = Derived::new();
    if version.minor >= FIRST_VALIDATING_MINOR {
        for (group, guard) in guards.iter_mut().enumerate() {
            guard.policy = Some(validating_policy::derive(&coverage, group, settings, &mut objects, diagnostics));
        }
    } else {
        let levels = levels::label_namespaces(&coverage, version, settings, admission, set, diagnostics);
        guards.iter_mut().zip(levels).for_each(|(guard, level)| guard.level = Some(level));
    }
    let covered = coverage.namespaces.into_iter().map(|namespace| (namespace.name, Some(namespace.group)));
    let by_namespace = covered.chain(is_spared(CONTROL_PLANE).then(|| (CONTROL_PLANE.into(), None))).collect();
    (objects, Some(Translation { minor: version.minor, guards, by_namespace, elsewhere: coverage.fallback }))
}
