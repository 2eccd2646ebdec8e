//! The one pure function behind every command and host.

use crate::diagnostic::Diagnostic;
use crate::resource::{Resource, ResourceSet};
use crate::stage::{Context, audit, ca, pod_security, policies, rules};

/// What to do. It holds every file's content and the time, so running it touches nothing else.
#[derive(Default)]
pub(crate) struct Plan {
    pub context: Context,
    pub pod_security: pod_security::Settings,
    pub ca: ca::Settings,
    pub rules: rules::Settings,
    pub policies: policies::Settings,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub set: ResourceSet,
    /// Names and texts of files that are no manifests, for an output folder.
    pub files: Vec<(String, String)>,
    pub findings: policies::Findings,
    pub diagnostics: Vec<Diagnostic>,
}

/// Runs every stage, also after an error, so that one run reports all its problems.
pub(crate) fn run(plan: &Plan, context: &Context, mut set: ResourceSet) -> Outcome {
    let mut diagnostics = Vec::new();
    let derived = pod_security::run(&plan.pod_security, context, &mut set, &mut diagnostics);
    let context = Context { kube_version: derived.version, ..context.clone() };
    ca::run(&plan.ca, &context, &mut set, &mut diagnostics);
    rules::run(&plan.rules, &context, &mut set, &mut diagnostics);
    // After the patches, as a PodSecurityPolicy fills in only what is still unset when the pod arrives.
    pod_security::write_defaults(&mut set, &derived.setup);
    let stamp = rules::Stamp::new(&plan.rules, &context, &set);
    let prepare = |generated: &mut Resource| rules::run_on(&plan.rules, stamp.as_ref(), generated);
    let findings = policies::run(&plan.policies, &context, &derived.setup, &prepare, &mut set, &mut diagnostics);
    ca::audit(&set, &mut diagnostics);
    audit::run(&set, &mut diagnostics);
    Outcome { set, files: derived.files, findings, diagnostics }
}
