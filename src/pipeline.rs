//! The one pure function behind every command and host.

use foldhash::HashSet;

use crate::diagnostic::Diagnostic;
use crate::resource::{Id, Origin, Resource, ResourceSet, pod};
use crate::stage::{Context, audit, ca, pod_security, policies, rules};

/// What to do. It holds every file's content and the time, so running it touches nothing else.
#[derive(Clone, Default)]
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
    let asked_for_ca = ca::run(&plan.ca, &context, &mut set, |_| true, &mut diagnostics);
    rules::run(&plan.rules, &context, &mut set, &mut diagnostics);
    // After the patches, as a PodSecurityPolicy fills in only what is still unset when the pod arrives.
    pod_security::write_defaults(&mut set, &derived.setup);
    let stamp = rules::Stamp::new(&plan.rules, &context, &set);
    let earlier = &mut Earlier { plan, context: &context, stamp, asked_for_ca };
    let findings = policies::run(&plan.policies, &context, &derived.setup, earlier, &mut set, &mut diagnostics);
    ca::audit(&set, &mut diagnostics);
    audit::run(&set, &mut diagnostics);
    Outcome { set, files: derived.files, findings, diagnostics }
}

struct Earlier<'a> {
    plan: &'a Plan,
    context: &'a Context,
    stamp: Option<rules::Stamp>,
    /// The objects whose wish for a CA has had its answer.
    asked_for_ca: HashSet<Id>,
}

impl policies::Earlier for Earlier<'_> {
    fn prepare(&mut self, set: &mut ResourceSet, mut fresh: Vec<Id>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Id> {
        let needs_binding = |object: &Resource| {
            matches!(object.kind(), "Namespace" | "ServiceAccount") || pod::template(object.value()).is_some()
        };
        if fresh.iter().any(|&id| needs_binding(&set[id])) {
            // On a copy, as what was derived before has had its labels and mutations since.
            let mut again = set.clone();
            pod_security::run(&self.plan.pod_security, self.context, &mut again, &mut Vec::new());
            for derived in &again.all()[set.all().len()..] {
                if let Origin::Derived(cause) = derived.origin() {
                    fresh.push(set.add(cause, derived.value().clone()));
                }
            }
        }
        for id in &fresh {
            self.asked_for_ca.remove(id);
            diagnostics.extend(rules::run_on(&self.plan.rules, self.stamp.as_ref(), set.get_mut(*id)));
        }
        fresh
    }

    fn settle(&mut self, set: &mut ResourceSet, written: &[Id], diagnostics: &mut Vec<Diagnostic>) {
        let mut found = Vec::new();
        ca::run(&self.plan.ca, self.context, set, |id| !self.asked_for_ca.contains(&id), &mut found);
        found.extend(written.iter().find_map(|&id| rules::unstable(&self.plan.rules, self.context, &set[id])));
        found.retain(|new| !diagnostics.iter().any(|old| (old.code, &old.message) == (new.code, &new.message)));
        diagnostics.extend(found);
    }
}
