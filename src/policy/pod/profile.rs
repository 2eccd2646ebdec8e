//! Seccomp and AppArmor profiles, which moved from annotations to fields.

use std::borrow::Cow;

use super::view::Scope;
use crate::yaml::{Map, Value};

pub(super) const SECCOMP_FIELD: &str = "seccompProfile";
pub(super) const SECCOMP_POD_ANNOTATION: &str = "seccomp.security.alpha.kubernetes.io/pod";
pub(super) const SECCOMP_PREFIX: &str = "container.seccomp.security.alpha.kubernetes.io/";
pub(super) const APPARMOR_FIELD: &str = "appArmorProfile";
pub(crate) const APPARMOR_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";

pub(crate) const RUNTIME_DEFAULT: &str = "runtime/default";
/// The older name of seccomp's `runtime/default`.
pub(super) const DOCKER_DEFAULT: &str = "docker/default";
pub(crate) const UNCONFINED: &str = "unconfined";
pub(crate) const LOCALHOST: &str = "localhost/";

/// The annotation that holds the seccomp profile of a pod or container.
pub(super) fn seccomp_annotation(scope: Scope) -> Cow<'static, str> {
    if scope.is_pod() { SECCOMP_POD_ANNOTATION.into() } else { [SECCOMP_PREFIX, scope.name()].concat().into() }
}

pub(super) fn apparmor_annotation(container: Scope) -> String {
    [APPARMOR_PREFIX, container.name()].concat()
}

/// A profile field's value, as an annotation would name it.
pub(super) fn name_of(field: &Value) -> Option<Cow<'_, str>> {
    field.as_map()?;
    Some(match field["type"].text() {
        "RuntimeDefault" => RUNTIME_DEFAULT.into(),
        "Unconfined" => UNCONFINED.into(),
        "Localhost" => [LOCALHOST, field["localhostProfile"].text()].concat().into(),
        unknown => unknown.into(),
    })
}

/// The field for a profile that an annotation names, if the name is valid.
pub(super) fn field_for(name: &str) -> Option<Value> {
    let entries = match name {
        RUNTIME_DEFAULT | DOCKER_DEFAULT => vec![("type", "RuntimeDefault")],
        UNCONFINED => vec![("type", "Unconfined")],
        _ => vec![("type", "Localhost"), ("localhostProfile", name.strip_prefix(LOCALHOST)?)],
    };
    Some(Map::from_iter(entries).into())
}
