//! The controls that the restricted level adds to baseline.

use super::baseline::{CONFINED, is_unconfined, masked_proc};
use super::{Audit, Control, control};
use crate::policy::pod::profile::SECCOMP_FIELD;
use crate::yaml::Value;

pub(super) const CONTROLS: &[Control] = &[
    control("Volume Types", 0, volume_types),
    control("Privilege Escalation", 8, escalation),
    control("Running as Non-root", 0, non_root),
    control("Running as Non-root user", 23, non_root_user),
    control("Seccomp", 19, seccomp),
    control("Capabilities", 22, capabilities),
    control("/proc Mount Type", 35, masked_proc),
];

/// The volume sources that a pod may use.
pub(crate) const RESTRICTED_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// The one capability that a container may add.
pub(crate) const RESTRICTED_CAPABILITY: &str = "NET_BIND_SERVICE";

/// A Windows pod cannot set the fields that only Linux has.
fn is_exempt_as_windows(audit: &Audit) -> bool {
    audit.allows_from(25) && audit.pod.is_windows()
}

fn volume_types(audit: &mut Audit) {
    for volume in audit.pod.volumes().filter(|volume| !RESTRICTED_VOLUMES.contains(&volume.kind)) {
        audit.report(audit.pod.own, volume.path(), &Value::Null, "is not allowed");
    }
}

fn escalation(audit: &mut Audit) {
    if is_exempt_as_windows(audit) {
        return;
    }
    const FIELD: &str = "allowPrivilegeEscalation";
    for container in audit.pod.containers().filter(|container| container.security[FIELD].as_bool() != Some(false)) {
        // Kyverno's exclusions call the value `nil` where a security context leaves it out.
        let is_nil = container.security[FIELD].is_null() && !container.security.is_null();
        let found = if is_nil { "nil".into() } else { container.security[FIELD].clone() };
        audit.report(container, container.security_path(FIELD), &found, "must be false");
    }
}

fn non_root(audit: &mut Audit) {
    if audit.has_user_namespace_waiver() {
        return;
    }
    let pod = audit.pod;
    audit.forbid(pod.scopes(), "runAsNonRoot", |set| !matches!(set, Value::Null | Value::Bool(true)), "must be true");
    if pod.own.security["runAsNonRoot"].as_bool() != Some(true) {
        audit.forbid(pod.containers(), "runAsNonRoot", Value::is_null, "must be true, here or for the pod");
    }
}

fn non_root_user(audit: &mut Audit) {
    if !audit.has_user_namespace_waiver() {
        let is_root = |user: &Value| !user.is_null() && user.as_i64().is_none_or(|id| id == 0);
        audit.forbid(audit.pod.scopes(), "runAsUser", is_root, "must not be 0");
    }
}

fn seccomp(audit: &mut Audit) {
    if is_exempt_as_windows(audit) {
        return;
    }
    let (pod, earlier) = (audit.pod, audit.breaches.len());
    audit.forbid(pod.scopes(), "seccompProfile.type", is_unconfined, CONFINED);
    // Upstream stops at a forbidden profile, which shows once Kyverno excludes that.
    if audit.breaches.len() == earlier && pod.own.security[SECCOMP_FIELD]["type"].is_null() {
        let problem = "must be RuntimeDefault or Localhost, here or for the pod";
        audit.forbid(pod.containers(), "seccompProfile.type", Value::is_null, problem);
    }
}

fn capabilities(audit: &mut Audit) {
    if !is_exempt_as_windows(audit) {
        let keeps_some = |dropped: &Value| !dropped.items().iter().any(|name| name.text() == "ALL");
        audit.forbid(audit.pod.containers(), "capabilities.drop", keeps_some, "must hold ALL");
        audit.limit_capabilities(&[RESTRICTED_CAPABILITY]);
    }
}
