//! Templates as Pod Security levels, for Kubernetes 1.25 to 1.29, and what a level cannot enforce.

use std::collections::BTreeMap;

use super::coverage::Coverage;
use super::templates::Template;
use super::{Settings, some_of};
use crate::diagnostic::{Diagnostic, counted};
use crate::policy::pod::profile::UNCONFINED;
use crate::policy::pod::psp::{ANY, LAST_PSP_MINOR, Psp, Rule, listed};
use crate::policy::pod::standards::{
    DEFAULT_CAPABILITIES, RESTRICTED_CAPABILITY, RESTRICTED_VOLUMES, SELINUX_TYPES, safe_sysctls,
};
use crate::policy::pod::{AdmissionConfig, Level, Mode};
use crate::resource::{KubeVersion, ResourceSet};
use crate::yaml::path;

/// The fields that hold, of a table of them.
fn holding(table: impl IntoIterator<Item = (&'static str, bool)>) -> Vec<&'static str> {
    table.into_iter().filter(|(_, holds)| *holds).map(|(field, _)| field).collect()
}

/// The fields by which `psp` admits a pod that `level` refuses, even with the template's defaults written.
fn beyond(psp: &Psp, level: Level, minor: u32) -> Vec<&'static str> {
    let spec = &psp.spec;
    let adds_beyond = |allowed: &[&str]| {
        spec.addable_capabilities().is_none_or(|mut names| names.any(|name| !allowed.contains(&name)))
    };
    let has_plain_selinux = spec
        .required_selinux()
        .is_some_and(|it| it.user.is_empty() && it.role.is_empty() && SELINUX_TYPES.contains(&&*it.kind));
    let baseline = [
        ("privileged", spec.privileged),
        ("hostPorts", spec.host_ports.0.iter().any(|range| range.max > 0)),
        ("volumes", spec.allows_volume("hostPath")),
        ("allowedCapabilities", adds_beyond(&DEFAULT_CAPABILITIES)),
        ("allowedProcMountTypes", spec.proc_mounts().any(|mount| mount != "Default")),
        (
            "allowedUnsafeSysctls",
            spec.allowed_unsafe_sysctls.iter().any(|name| safe_sysctls(minor).all(|safe| safe != name)),
        ),
        ("seLinux", !has_plain_selinux),
        ("seccomp", psp.seccomp.allows(UNCONFINED)),
        ("appArmor", psp.apparmor.allows(UNCONFINED)),
    ];
    let restricted = [
        (
            "volumes",
            spec.volume_sources().is_none_or(|mut sources| sources.any(|source| !RESTRICTED_VOLUMES.contains(&source))),
        ),
        ("allowPrivilegeEscalation", spec.allows_escalation()),
        ("runAsUser", spec.run_as_user.rule != Rule::MustRunAsNonRoot),
        ("seccomp", !psp.seccomp.is_required()),
        ("requiredDropCapabilities", !spec.required_drop_capabilities.has("ALL")),
        ("allowedCapabilities", adds_beyond(&[RESTRICTED_CAPABILITY])),
    ];
    let baseline = spec.host_namespaces().into_iter().chain(baseline).filter(|_| level >= Level::Baseline);
    holding(baseline.chain(restricted.into_iter().filter(|_| level == Level::Restricted)))
}

/// The strictest level that admits every pod that `psp` does.
fn fitting_level(psp: &Psp, minor: u32) -> Level {
    Level::ALL.into_iter().rfind(|level| beyond(psp, *level, minor).is_empty()).unwrap_or_default()
}

/// The fields by which `psp` refuses a pod that `level` admits.
fn lost(psp: &Psp, level: Level, minor: u32) -> Vec<&'static str> {
    let spec = &psp.spec;
    let (is_open, is_restricted) = (level == Level::Privileged, level == Level::Restricted);
    // A template that is silent on these forbids them, which protects nothing where containers may be privileged.
    let minds_silence = is_open && !spec.privileged;
    let admitted_capabilities = if is_restricted { &[RESTRICTED_CAPABILITY][..] } else { &DEFAULT_CAPABILITIES };
    let refuses_capability =
        |names: Vec<&str>| is_open || admitted_capabilities.iter().any(|name| !names.contains(name));
    let refuses_volume =
        !is_restricted || RESTRICTED_VOLUMES.iter().any(|source| *source != "image" && !spec.allows_volume(source));
    let (forbidden, allowed) = (&spec.forbidden_sysctls, &spec.allowed_unsafe_sysctls);
    let is_refused_as_unsafe = |name| safe_sysctls(LAST_PSP_MINOR).all(|safe| safe != name) && !allowed.matches(name);
    let escalation =
        if spec.allows_escalation() { "defaultAllowPrivilegeEscalation" } else { "allowPrivilegeEscalation" };

    let mut table = vec![("privileged", is_open && !spec.privileged)];
    table.extend(spec.host_namespaces().map(|(field, allowed)| (field, is_open && !allowed)));
    table.extend([
        ("hostPorts", is_open && !spec.allows_every_host_port()),
        (escalation, !is_restricted && spec.default_escalation() == Some(false)),
        ("readOnlyRootFilesystem", spec.read_only_root_filesystem),
        ("allowedCapabilities", spec.addable_capabilities().is_some_and(|names| refuses_capability(names.collect()))),
        ("requiredDropCapabilities", !is_restricted && !spec.required_drop_capabilities.is_empty()),
        ("volumes", spec.volume_sources().is_some() && refuses_volume),
        ("allowedHostPaths", is_open && spec.allows_volume("hostPath") && !spec.allowed_host_paths.is_empty()),
    ]);
    table.extend(
        spec.driver_limits().map(|(source, field, _)| (field, !is_restricted || RESTRICTED_VOLUMES.contains(&source))),
    );
    table.extend(
        spec.id_rules()
            .map(|(field, ids)| (field, ids.is_ranged() || ids.rule == Rule::MustRunAsNonRoot && !is_restricted)),
    );
    table.extend([
        ("seLinux", spec.required_selinux().is_some()),
        ("seccomp", psp.seccomp.is_required() || psp.seccomp.allowed.is_some() && !spec.privileged),
        ("appArmor", psp.apparmor.is_required()),
        ("allowedProcMountTypes", !spec.allows_every_proc_mount() && minds_silence),
        (
            "forbiddenSysctls",
            is_open && !forbidden.is_empty() || safe_sysctls(minor).any(|name| forbidden.matches(name)),
        ),
        (
            "allowedUnsafeSysctls",
            if is_open {
                !allowed.has(ANY) && (minds_silence || !allowed.is_empty())
            } else {
                safe_sysctls(minor).any(is_refused_as_unsafe)
            },
        ),
        ("runtimeClass", spec.runtime_classes().is_some() || spec.default_runtime_class().is_some()),
    ]);
    holding(table)
}

/// Labels each covered Namespace, and gives each group's level.
pub(super) fn label_namespaces(
    coverage: &Coverage,
    version: KubeVersion,
    settings: &Settings,
    admission: Option<&AdmissionConfig>,
    set: &mut ResourceSet,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Level> {
    let level_of =
        |group| coverage.members(group).iter().map(|template| fitting_level(&template.psp, version.minor)).min();
    let levels: Vec<_> = (0..coverage.groups.len())
        .map(|group| level_of(group).unwrap_or_default().max(settings.minimum_level))
        .collect();
    let [label, _] = Mode::Enforce.labels();
    let path = path!["metadata", "labels", &*label];
    let (mut enforced, mut unlabelled) = (BTreeMap::<_, Vec<&str>>::new(), Vec::new());
    for namespace in &coverage.namespaces {
        let wanted = levels[namespace.group];
        let own =
            namespace.object.and_then(|id| set[id].labels().get(&label)).map(|level| level.text().parse::<Level>());
        // An invalid label is reported with the prediction, and is not ours to replace.
        let Ok(own) = own.transpose() else { continue };
        let default = admission
            .filter(|config| !config.exempts(&namespace.name))
            .map(|config| config.default_for(Mode::Enforce).level);
        let level = own.or(default).unwrap_or_default().max(wanted);
        enforced.entry((namespace.group, level)).or_default().push(&namespace.name);
        match namespace.object.filter(|&id| !set[id].is_omitted()) {
            Some(id) if level == wanted => {
                let mut body = set[id].value().clone();
                body.set(&path, level.name()).ok();
                set.get_mut(id).replace(&coverage.members(namespace.group)[0].cause, body);
            }
            None if own.or(default).unwrap_or_default() < wanted => unlabelled.push(&*namespace.name),
            _ => {}
        }
    }
    if !unlabelled.is_empty() {
        let (count, names) = (counted(unlabelled.len(), "namespace"), some_of(unlabelled));
        let message = format!("no level is enforced in {count} whose Namespace object is not rendered: {names}");
        diagnostics.push(
            Diagnostic::warning("namespace-not-covered", message).help("add the Namespace objects to the inputs"),
        );
    }
    for ((group, level), namespaces) in enforced {
        let losses =
            coverage.members(group).into_iter().map(|template| loss(template, level, version, &namespaces, settings));
        // Nothing is lost if one of the alternatives admits all that the level does.
        diagnostics.extend(losses.collect::<Option<Vec<_>>>().into_iter().flatten());
    }
    levels
}

fn loss(
    template: &Template,
    level: Level,
    version: KubeVersion,
    namespaces: &[&str],
    settings: &Settings,
) -> Option<Diagnostic> {
    let fields = Some(lost(&template.psp, level, version.minor)).filter(|fields| !fields.is_empty())?;
    let message = format!(
        "Kubernetes {version} holds {} to the `{level}` level, which lacks these restrictions of template `{}`: {}",
        some_of(namespaces.iter().copied()),
        template.name(),
        listed(fields),
    );
    let mut help = Vec::from_iter((!settings.accept_loss).then(|| {
        "set `podSecurity.acceptLoss: true` in precast.yaml to accept that; from 1.30 on nothing is lost".to_owned()
    }));
    if let Some(next) = Level::ALL.into_iter().find(|next| *next > level) {
        let mut reasons = beyond(&template.psp, next, version.minor);
        reasons.sort_unstable();
        reasons.dedup();
        help.extend(reasons.first().map(|_| {
            let reasons = listed(&reasons);
            format!("the template admits more than `{next}` by its {reasons}: tighten that, or set `podSecurity.minimumLevel: {next}`")
        }));
    }
    let diagnostic = if settings.accept_loss {
        Diagnostic::note("level-loses-restrictions", message)
    } else {
        Diagnostic::error("level-loses-restrictions", message)
    };
    let help = if help.is_empty() { "from 1.30 on nothing is lost".into() } else { help.join("\n") };
    Some(diagnostic.at(template.psp.location.clone()).help(help))
}
