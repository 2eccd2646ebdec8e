//! Derives pod security from Rancher's templates, in the form that the target's Kubernetes version can enforce.

mod coverage;
mod derived;
mod levels;
mod plain;
mod psp_objects;
mod rancher;
mod templates;
mod translate;
mod validating_policy;
mod validations;

use std::sync::Arc;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use self::coverage::Coverage;
use self::rancher::{Reference, Target};
use super::Context;
use crate::diagnostic::Diagnostic;
use crate::policy::pod::psp::LAST_PSP_MINOR;
use crate::policy::pod::{Level, Setup};
use crate::resource::{KubeVersion, ResourceSet};
use crate::source::Location;
use crate::yaml::to_yaml;

/// The API server's admission configuration. No GitOps tool takes a file of this name for a manifest.
const ADMISSION_FILE: &str = "pod-security-admission.conf";

/// Pod security, from Rancher's templates.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    /// The PodSecurityPolicyTemplate of every namespace to which no Rancher object gives one.
    pub default_template: Option<String>,
    /// The PodSecurityAdmissionConfigurationTemplate of the API server, unless the Cluster names one.
    pub admission_template: Option<String>,
    /// On Kubernetes 1.25 to 1.29, accept that a Pod Security level enforces less than the template.
    pub accept_loss: bool,
    /// On Kubernetes 1.25 to 1.29, the loosest level to label a namespace with, even if its template admits more.
    pub minimum_level: Level,
    /// From Kubernetes 1.25, apply templates to `kube-system` too.
    pub include_kube_system: bool,
    /// Drop PodSecurityPolicies and their `use` rules from the output for a target that cannot take them.
    pub drop_pod_security_policies: bool,
    /// Where the section is written.
    #[serde(skip)]
    pub location: Option<Location>,
}

impl Settings {
    fn reference(&self, name: Option<&str>) -> Option<Reference> {
        name.filter(|name| !name.is_empty())
            .map(|name| Reference { name: name.into(), location: self.location.clone() })
    }
}

/// What the stage gives besides its edits.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// Files that are no manifests, by name.
    pub files: Vec<(String, String)>,
    pub setup: Setup,
    /// The target's version: the one given, or else the Cluster's.
    pub version: Option<KubeVersion>,
}

/// The names of the Rancher clusters in the input, sorted.
pub(crate) fn clusters(set: &ResourceSet) -> Vec<String> {
    rancher::clusters(set).into_iter().map(|cluster| cluster.name.into()).collect()
}

pub(crate) fn run(
    settings: &Settings,
    context: &Context,
    set: &mut ResourceSet,
    diagnostics: &mut Vec<Diagnostic>,
) -> Outcome {
    let Some(target) = Target::choose(context.cluster.as_deref(), set, diagnostics) else { return Outcome::default() };
    let version = context.kube_version.or_else(|| target.version(set, diagnostics));
    let reference =
        target.admission_template(set).or_else(|| settings.reference(settings.admission_template.as_deref()));
    let admission =
        reference.and_then(|reference| templates::admission(&reference, version, set, diagnostics)).map(Arc::new);
    let Some(coverage) = Coverage::new(settings, &target, set, diagnostics) else {
        return Outcome { version, ..Outcome::default() };
    };

    let (objects, translation) = match version.filter(|version| version.minor > LAST_PSP_MINOR) {
        Some(version) => translate::translate(coverage, version, settings, admission.as_deref(), set, diagnostics),
        None => (psp_objects::derive(&coverage, version, diagnostics), None),
    };
    let staleness = if target.is_known() || settings.default_template.is_some() {
        derived::Stale::Anywhere
    } else if context.cluster.is_none() || context.in_place {
        derived::Stale::InGeneratedFiles
    } else {
        // A named cluster's output has no Cluster object, and rendering it again must keep it whole.
        derived::Stale::Nowhere
    };
    derived::reconcile(objects, staleness, set, diagnostics);
    if let Some(version) = version {
        plain::refuse_or_drop(settings, version, set, diagnostics);
    }
    target.record_applied_template(set);
    if context.cluster.is_some() {
        rancher::omit_management_objects(set);
    }
    let minor = version.map(|version| version.minor);
    let files = admission.iter().map(|config| (ADMISSION_FILE.into(), to_yaml(&config.file(minor)))).collect();
    Outcome { files, setup: Setup { level: None, admission, translation: translation.map(Arc::new) }, version }
}

/// Writes into each workload the defaults that PSP admission would have given its pods.
///
/// It runs after patches, as admission would: a patch may add a container, or set what would else be defaulted.
pub(crate) fn write_defaults(set: &mut ResourceSet, setup: &Setup) {
    let Some(translation) = &setup.translation else { return };
    let objects = set.all().par_iter().enumerate().with_min_len(256);
    let workloads = objects.filter(|(_, object)| !object.is_omitted() && object.removed_by().is_none());
    let edits = workloads
        .flat_map_iter(|(id, workload)| translation.defaults(workload, set).into_iter().map(move |edit| (id, edit)));
    for (id, (cause, body)) in edits.collect::<Vec<_>>() {
        set.get_mut(id).replace(&cause, body);
    }
}

/// A few of `names` in backquotes, and how many more there are.
fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MOST_SHOWN).map(|name| format!("`{name}`")).collect();
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
