//! The values that a PodSecurityPolicy fills in where a pod has none.

use std::collections::BTreeSet;

use super::validate::needs_escalation;
use super::{Psp, Rule, Server};
use crate::policy::pod::profile::{self, APPARMOR_FIELD, SECCOMP_FIELD, SECCOMP_POD_ANNOTATION};
use crate::policy::pod::view::{Pod, Scope, annotation_path};
use crate::yaml::{Map, Path, Value, path};

/// Values to write, by their path in the pod.
type Defaults = Vec<(Path, Value)>;

pub(in crate::policy::pod) fn with(pod: &Value, defaults: &Defaults) -> Value {
    let mut pod = pod.clone();
    for (path, value) in defaults {
        // A default that finds no mapping to go in stays missing, and validation reports that.
        pod.set(path, value.clone()).ok();
    }
    pod
}

/// Whether every policy changes the pod, by copying its seccomp field to the annotation.
pub(super) fn copies_seccomp_field(pod: Pod, server: Server) -> bool {
    server.has_psp
        && server.has_seccomp_fields()
        && !pod.own.security[SECCOMP_FIELD].is_null()
        && pod.annotations[SECCOMP_POD_ANNOTATION].text().is_empty()
}

/// Adds `value` as a security field of `scope`, unless `current` is set.
fn fill(out: &mut Defaults, scope: Scope, field: &str, current: &Value, value: Option<impl Into<Value>>) {
    if let Some(value) = value.filter(|_| current.is_null()) {
        out.push((scope.security_path(field), value.into()));
    }
}

impl Psp {
    pub(in crate::policy::pod) fn defaults(&self, pod: Pod, server: Server) -> Defaults {
        let mut out = Defaults::new();
        if let Some(class) = self.spec.default_runtime_class().filter(|_| pod.spec["runtimeClassName"].is_null()) {
            out.push((path!["spec", "runtimeClassName"], class.into()));
        }
        // Without PSP admission a default is written into the workload, which it must leave valid.
        if server.has_psp || !pod.is_windows() {
            self.pod_defaults(pod, server, &mut out);
            for container in pod.containers() {
                self.container_defaults(pod, container, server, &mut out);
            }
        }
        out
    }

    fn pod_defaults(&self, pod: Pod, server: Server, out: &mut Defaults) {
        let (spec, own) = (&self.spec, pod.own);
        let mut fill = |field: &str, value: Option<Value>| fill(out, own, field, &own.security[field], value);
        fill("supplementalGroups", spec.supplemental_groups.default_id().map(|id| vec![Value::Int(id)].into()));
        fill("fsGroup", spec.fs_group.default_id().map(Value::Int));
        let options = spec.required_selinux().map(|options| options.entries().into_iter());
        fill("seLinuxOptions", options.map(|all| Map::from_iter(all.filter(|(_, text)| !text.is_empty())).into()));

        let Some(name) = &self.seccomp.default else { return };
        let has_field = server.has_seccomp_fields() && !own.security[SECCOMP_FIELD].is_null();
        if has_field || server.has_psp && !pod.annotations[SECCOMP_POD_ANNOTATION].text().is_empty() {
            return;
        }
        fill(SECCOMP_FIELD, profile::field_for(name).filter(|_| server.has_seccomp_fields()));
        if server.has_psp {
            out.push((annotation_path(SECCOMP_POD_ANNOTATION), name.clone().into()));
        }
    }

    fn container_defaults(&self, pod: Pod, container: Scope, server: Server, out: &mut Defaults) {
        let spec = &self.spec;
        let mut fill =
            |field: &str, value: Option<Value>| fill(out, container, field, pod.effective(container, field), value);
        fill("runAsUser", spec.run_as_user.default_id().map(Value::Int));
        fill("runAsGroup", spec.run_as_group.default_id().map(Value::Int));
        let non_root =
            spec.run_as_user.rule == Rule::MustRunAsNonRoot && pod.effective(container, "runAsUser").is_null();
        fill("runAsNonRoot", non_root.then_some(true.into()));

        let mut fill =
            |field: &str, value: Option<bool>| self::fill(out, container, field, &container.security[field], value);
        fill("readOnlyRootFilesystem", spec.read_only_root_filesystem.then_some(true));
        let stays_valid = |allowed: &bool| *allowed || server.has_psp || needs_escalation(container).is_none();
        fill("allowPrivilegeEscalation", spec.default_escalation().filter(stays_valid));

        self.capability_defaults(container, out);
        if let Some(name) = &self.apparmor.default {
            let key = profile::apparmor_annotation(container);
            if !pod.annotations[&*key].text().is_empty() {
                return;
            }
            // An empty annotation would contradict the field, so it takes the default itself.
            if server.has_apparmor_fields() && pod.annotations.get(&key).is_none() {
                self::fill(
                    out,
                    container,
                    APPARMOR_FIELD,
                    pod.effective(container, APPARMOR_FIELD),
                    profile::field_for(name),
                );
            } else {
                out.push((annotation_path(&key), name.clone().into()));
            }
        }
    }

    /// When either list grows, the API server sorts both.
    fn capability_defaults(&self, container: Scope, out: &mut Defaults) {
        let has = |list: &str, name: &str| container.capabilities(list).any(|listed| listed == name);
        let add = self.spec.default_add_capabilities.iter().filter(|name| !has("add", name) && !has("drop", name));
        let drop = self.spec.required_drop_capabilities.iter().filter(|name| !has("drop", name));
        let missing = [("add", add.collect::<BTreeSet<_>>()), ("drop", drop.collect())];
        if missing.iter().all(|(_, names)| names.is_empty()) {
            return;
        }
        for (list, mut names) in missing {
            names.extend(container.capabilities(list));
            if !names.iter().copied().eq(container.capabilities(list)) {
                out.push((
                    container.security_path("capabilities").child(list),
                    names.into_iter().map(Value::from).collect(),
                ));
            }
        }
    }
}

/// Seccomp annotations as fields. 1.24 made that copy itself; later versions ignore the annotations.
pub(in crate::policy::pod) fn seccomp_fields(pod: Pod) -> Defaults {
    let mut out = Defaults::new();
    for scope in pod.scopes().filter(|_| !pod.annotations.is_null() && !pod.is_windows()) {
        let field = profile::field_for(pod.annotations[&*profile::seccomp_annotation(scope)].text());
        fill(&mut out, scope, SECCOMP_FIELD, &scope.security[SECCOMP_FIELD], field);
    }
    out
}

/// `runAsNonRoot` for containers that only name a user: a policy takes that for non-root, the restricted level does not.
pub(in crate::policy::pod) fn non_root_marks(pod: Pod) -> Defaults {
    let mut out = Defaults::new();
    for container in pod.containers() {
        let is_non_root = pod.effective(container, "runAsUser").as_i64().is_some_and(|id| id > 0);
        fill(
            &mut out,
            container,
            "runAsNonRoot",
            pod.effective(container, "runAsNonRoot"),
            is_non_root.then_some(true),
        );
    }
    out
}
