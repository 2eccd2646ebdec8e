//! The controls of the baseline level.

use super::{Audit, Control, control};
use crate::policy::pod::profile::{self, APPARMOR_PREFIX, DOCKER_DEFAULT, LOCALHOST, RUNTIME_DEFAULT};
use crate::policy::pod::view::{annotation_path, is_on, sysctl_path};
use crate::yaml::{Path, Value, path};

pub(super) const CONTROLS: &[Control] = &[
    control("Host Namespaces", 0, host_namespaces),
    control("Privileged Containers", 0, privileged),
    control("HostProcess", 0, host_process),
    control("Capabilities", 0, capabilities),
    control("HostPath Volumes", 0, host_paths),
    control("Host Ports", 0, host_ports),
    control("Host Probes / Lifecycle Hooks", 34, host_probes),
    control("AppArmor", 0, apparmor),
    control("SELinux", 0, selinux),
    control("/proc Mount Type", 0, proc_mount),
    control("Seccomp", 0, seccomp),
    control("Sysctls", 0, sysctls),
];

/// The capabilities that a container may add.
pub(crate) const DEFAULT_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// The SELinux types that every version allows.
pub(crate) const SELINUX_TYPES: [&str; 4] = ["", "container_t", "container_init_t", "container_kvm_t"];

/// The sysctls that count as safe in a minor version.
pub(crate) fn safe_sysctls(minor: u32) -> impl Iterator<Item = &'static str> + Clone {
    const SINCE: [(u32, &str); 14] = [
        (0, "kernel.shm_rmid_forced"),
        (0, "net.ipv4.ip_local_port_range"),
        (0, "net.ipv4.tcp_syncookies"),
        (0, "net.ipv4.ping_group_range"),
        (0, "net.ipv4.ip_unprivileged_port_start"),
        (27, "net.ipv4.ip_local_reserved_ports"),
        (29, "net.ipv4.tcp_keepalive_time"),
        (29, "net.ipv4.tcp_keepalive_intvl"),
        (29, "net.ipv4.tcp_keepalive_probes"),
        (29, "net.ipv4.tcp_fin_timeout"),
        (32, "net.ipv4.tcp_rmem"),
        (32, "net.ipv4.tcp_wmem"),
        (37, "net.ipv4.tcp_slow_start_after_idle"),
        (37, "net.ipv4.tcp_notsent_lowat"),
    ];
    SINCE.into_iter().filter(move |(since, _)| *since <= minor).map(|(_, name)| name)
}

const NOT_TRUE: &str = "must not be true";
pub(super) const CONFINED: &str = "must be RuntimeDefault or Localhost";

pub(super) fn is_unconfined(profile_type: &Value) -> bool {
    !profile_type.is_null() && !matches!(profile_type.text(), "RuntimeDefault" | "Localhost")
}

fn host_namespaces(audit: &mut Audit) {
    let pod = audit.pod;
    for field in ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| is_on(&pod.spec[*field])) {
        audit.report(pod.own, path!["spec", field], &pod.spec[field], NOT_TRUE);
    }
}

fn privileged(audit: &mut Audit) {
    audit.forbid(audit.pod.containers(), "privileged", is_on, NOT_TRUE);
}

fn host_process(audit: &mut Audit) {
    audit.forbid(audit.pod.scopes(), "windowsOptions.hostProcess", is_on, NOT_TRUE);
}

fn capabilities(audit: &mut Audit) {
    audit.limit_capabilities(&DEFAULT_CAPABILITIES);
}

fn host_paths(audit: &mut Audit) {
    for volume in audit.pod.volumes().filter(|volume| volume.kind == "hostPath") {
        audit.report(audit.pod.own, volume.path(), &volume.source["path"], "is not allowed");
    }
}

fn host_ports(audit: &mut Audit) {
    for container in audit.pod.containers() {
        for (index, port) in container.value["ports"].items().iter().enumerate() {
            if !matches!(port["hostPort"], Value::Null | Value::Int(0)) {
                let path = container.path(&path!["ports", index, "hostPort"]);
                audit.report(container, path, &port["hostPort"], "must not be set");
            }
        }
    }
}

fn host_probes(audit: &mut Audit) {
    const HANDLERS: [&[&str]; 5] = [
        &["livenessProbe"],
        &["readinessProbe"],
        &["startupProbe"],
        &["lifecycle", "postStart"],
        &["lifecycle", "preStop"],
    ];
    for container in audit.pod.containers() {
        for keys in HANDLERS {
            let handler = keys.iter().fold(container.value, |value, key| &value[*key]);
            for action in
                ["httpGet", "tcpSocket"].into_iter().filter(|action| !handler[*action]["host"].text().is_empty())
            {
                let path: Path = keys.iter().copied().chain([action, "host"]).collect();
                audit.report(container, container.path(&path), &handler[action]["host"], "must not be set");
            }
        }
    }
}

/// Reports each annotation that `selects` picks, unless it names a local profile or one of `allowed`.
fn limit_annotations(audit: &mut Audit, selects: impl Fn(&str) -> bool, allowed: &[&str]) {
    for (key, profile) in audit.pod.annotations.entries().filter(|(key, _)| selects(key)) {
        if !allowed.contains(&profile.text()) && !profile.text().starts_with(LOCALHOST) {
            audit.report(audit.pod.own, annotation_path(key), profile, "must be runtime/default or localhost/*");
        }
    }
}

fn apparmor(audit: &mut Audit) {
    audit.forbid(audit.pod.scopes(), "appArmorProfile.type", is_unconfined, CONFINED);
    limit_annotations(audit, |key| key.starts_with(APPARMOR_PREFIX), &["", RUNTIME_DEFAULT]);
}

fn selinux(audit: &mut Audit) {
    let allows_engine = audit.allows_from(31);
    let is_bad_type =
        |name: &Value| !(SELINUX_TYPES.contains(&name.text()) || allows_engine && name.text() == "container_engine_t");
    audit.forbid(
        audit.pod.scopes(),
        "seLinuxOptions.type",
        is_bad_type,
        "must be a container type such as container_t",
    );
    for field in ["seLinuxOptions.user", "seLinuxOptions.role"] {
        audit.forbid(audit.pod.scopes(), field, |name| !name.text().is_empty(), "must not be set");
    }
}

fn proc_mount(audit: &mut Audit) {
    if !audit.has_user_namespace_waiver() {
        masked_proc(audit);
    }
}

pub(super) fn masked_proc(audit: &mut Audit) {
    let is_bad = |mount: &Value| !mount.is_null() && mount.text() != "Default";
    audit.forbid(audit.pod.containers(), "procMount", is_bad, "must be Default");
}

fn seccomp(audit: &mut Audit) {
    if audit.minor >= 19 {
        audit.forbid(audit.pod.scopes(), "seccompProfile.type", is_unconfined, CONFINED);
    } else {
        let keys: foldhash::HashSet<_> = audit.pod.scopes().map(profile::seccomp_annotation).collect();
        limit_annotations(audit, |key| keys.contains(key), &[RUNTIME_DEFAULT, DOCKER_DEFAULT]);
    }
}

fn sysctls(audit: &mut Audit) {
    let safe = safe_sysctls(audit.minor);
    for (index, name) in audit.pod.sysctls().filter(|(_, name)| !safe.clone().any(|safe| safe == *name)) {
        audit.report(audit.pod.own, sysctl_path(index), &name.into(), format_args!("must not be the unsafe {name}"));
    }
}
