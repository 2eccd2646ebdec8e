//! A pod or pod template, read in place, and the faults that checks find in it.

use std::fmt::Display;

use crate::yaml::{Path, Step, Str, Value, path};

pub(super) const SECURITY_CONTEXT: &str = "securityContext";

/// One reason to refuse a pod.
#[derive(Clone, Debug)]
pub(crate) struct Violation {
    /// The offending field, which may be one that is missing.
    pub path: Path,
    pub message: String,
}

impl Violation {
    /// A fault of the pod's field at `path`.
    pub(super) fn new(path: Path, problem: impl Display) -> Self {
        Self { message: format!("{path} {problem}"), path }
    }

    /// Counts the path from the object that holds the pod at `root`.
    pub(super) fn under(self, root: &Path) -> Self {
        Self { path: root.join(&self.path), ..self }
    }
}

/// The messages of `violations`, in one line of bounded length.
pub(super) fn summary(violations: &[Violation]) -> String {
    const MOST_SHOWN: usize = 10;
    let shown: Vec<_> = violations.iter().take(MOST_SHOWN).map(|violation| violation.message.as_str()).collect();
    match violations.len() - shown.len() {
        0 => shown.join("; "),
        rest => format!("{}; and {rest} more", shown.join("; ")),
    }
}

/// Whether a switch may be on. A value of the wrong type must not pass for `false`.
pub(super) fn is_on(switch: &Value) -> bool {
    !matches!(switch, Value::Null | Value::Bool(false))
}

/// Anything with a pod's `metadata` and `spec`.
#[derive(Clone, Copy)]
pub(super) struct Pod<'a> {
    pub annotations: &'a Value,
    pub spec: &'a Value,
    /// The pod as the holder of a security context.
    pub own: Scope<'a>,
}

/// The pod or one of its containers: each has a security context.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    /// The list that holds the container, and its index there.
    place: Option<(&'static str, usize)>,
    pub value: &'a Value,
    pub security: &'a Value,
}

impl<'a> Pod<'a> {
    pub fn new(pod: &'a Value) -> Self {
        let spec = &pod["spec"];
        let own = Scope { place: None, value: spec, security: &spec[SECURITY_CONTEXT] };
        Self { annotations: &pod["metadata"]["annotations"], spec, own }
    }

    /// Init, ordinary and ephemeral containers.
    pub fn containers(self) -> impl Iterator<Item = Scope<'a>> {
        ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(move |list| {
            let scope = move |(index, value): (usize, &'a Value)| Scope {
                place: Some((list, index)),
                value,
                security: &value[SECURITY_CONTEXT],
            };
            self.spec[list].items().iter().enumerate().map(scope)
        })
    }

    /// The pod, then its containers.
    pub fn scopes(self) -> impl Iterator<Item = Scope<'a>> {
        [self.own].into_iter().chain(self.containers())
    }

    /// The scope whose `field` a container runs with: the container, unless only the pod sets it.
    pub fn setter(self, container: Scope<'a>, field: &str) -> Scope<'a> {
        if container.security[field].is_null() && !self.own.security[field].is_null() { self.own } else { container }
    }

    /// The container's value of a security field, or else the pod's.
    pub fn effective(self, container: Scope<'a>, field: &str) -> &'a Value {
        &self.setter(container, field).security[field]
    }

    pub fn volumes(self) -> impl Iterator<Item = Volume<'a>> {
        self.spec["volumes"].items().iter().enumerate().map(|(index, value)| {
            let source = value.entries().find(|(key, source)| *key != "name" && !source.is_null());
            let kind = source.map_or("emptyDir", |(key, _)| key);
            Volume { index, name: value["name"].text(), kind, source: &value[kind] }
        })
    }

    /// The names of the sysctls that the pod sets, by index.
    pub fn sysctls(self) -> impl Iterator<Item = (usize, &'a str)> {
        self.own.security["sysctls"].items().iter().map(|sysctl| sysctl["name"].text()).enumerate()
    }

    pub fn is_windows(self) -> bool {
        self.spec["os"]["name"].text() == "windows"
    }
}

impl<'a> Scope<'a> {
    pub fn is_pod(self) -> bool {
        self.place.is_none()
    }

    pub fn name(self) -> &'a str {
        self.value["name"].text()
    }

    /// The path of something in this pod spec or container.
    pub fn path(self, rest: &[Step]) -> Path {
        let place = self.place.into_iter().flat_map(|(list, index)| [Step::from(list), Step::from(index)]);
        [Step::from("spec")].into_iter().chain(place).chain(rest.iter().cloned()).collect()
    }

    /// The path of a field of the security context, written with dots.
    pub fn security_path(self, field: &str) -> Path {
        self.path(&[SECURITY_CONTEXT].into_iter().chain(field.split('.')).collect::<Path>())
    }

    /// The names in `capabilities.add` or `capabilities.drop`.
    pub fn capabilities(self, list: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.security["capabilities"][list].items().iter().map(Value::text)
    }
}

/// A volume. One with no source is an `emptyDir`, as the API server makes it.
pub(super) struct Volume<'a> {
    index: usize,
    pub name: &'a str,
    /// The key of its source.
    pub kind: &'a str,
    pub source: &'a Value,
}

impl Volume<'_> {
    pub fn path(&self) -> Path {
        path!["spec", "volumes", self.index, self.kind]
    }
}

pub(super) fn annotation_path(key: &str) -> Path {
    path!["metadata", "annotations", key]
}

pub(super) fn sysctl_path(index: usize) -> Path {
    path!["spec", SECURITY_CONTEXT, "sysctls", index, "name"]
}

/// The ServiceAccount that a pod runs as.
pub(crate) fn account_name(pod: &Value) -> &str {
    let mut names = ["serviceAccountName", "serviceAccount"].into_iter().map(|key| pod["spec"][key].text());
    names.find(|name| !name.is_empty()).unwrap_or("default")
}

/// A scalar as a pattern sees it.
pub(super) fn as_text(value: &Value) -> Str {
    value.as_str().map_or_else(|| value.to_string().into(), Str::from)
}
