//! What makes two objects the same object to a cluster.

use std::fmt;

use crate::yaml::{Str, Value};

/// An object's group, kind, namespace and name. It displays as `Deployment shop/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    /// Empty for the core group.
    pub group: Str,
    /// As written.
    pub kind: Str,
    /// The object's own, else the assumed one. Empty if it has none or none is known.
    pub namespace: Str,
    /// Empty where the server is to generate it.
    pub name: Str,
}

impl Identity {
    pub(crate) fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    /// The identity that `object` states, with no regard to scope or an assumed namespace.
    pub(crate) fn stated_by(object: &Value) -> Self {
        let (group, _) = split_api_version(object["apiVersion"].text());
        let metadata = &object["metadata"];
        Self::new(group, object["kind"].text(), metadata["namespace"].text(), metadata["name"].text())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

/// The group and version of an `apiVersion`.
pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
