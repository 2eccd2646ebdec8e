//! Templates on a cluster without PSP admission: the defaults to write, and which workloads they then admit.

use std::sync::Arc;

use foldhash::HashMap;

use super::psp::{self, Psp, Server};
use super::view::Pod;
use super::{Candidate, Judge, Level, gets_refused_token, rule_of};
use crate::policy::{About, Action, Cluster, Rule, Verdict};
use crate::resource::rbac::or_default;
use crate::resource::{Cause, Resource, ResourceSet, pod};
use crate::yaml::{Str, Value};

/// The templates of some namespaces, which are alternatives, and what enforces them there.
#[derive(Debug)]
pub(crate) struct Guard {
    /// Sorted as their PodSecurityPolicies would be. Each comes with the cause of its defaults.
    pub templates: Vec<(Arc<Psp>, Cause)>,
    /// The name of the ValidatingAdmissionPolicy and its binding, where the target has those.
    pub policy: Option<String>,
    /// The level that stands in for the templates, where it has not.
    pub level: Option<Level>,
}

impl Guard {
    fn policies(&self) -> impl Iterator<Item = &Psp> + Clone {
        self.templates.iter().map(|(psp, _)| &**psp)
    }
}

/// Which guard each namespace has.
#[derive(Debug)]
pub(crate) struct Translation {
    pub minor: u32,
    pub guards: Vec<Guard>,
    /// Indices into `guards`. `None` spares a namespace.
    pub by_namespace: HashMap<Str, Option<usize>>,
    /// The guard of all other namespaces, into which a patch or a policy may yet put a workload.
    pub elsewhere: Option<usize>,
}

impl Translation {
    fn guard_index(&self, namespace: &str) -> Option<usize> {
        self.by_namespace.get(namespace).copied().unwrap_or(self.elsewhere)
    }

    fn server(&self, adds_token: bool) -> Server {
        Server { minor: self.minor, has_psp: false, adds_token }
    }

    /// The edits that give a workload what PSP admission would have given its pods: each a cause and the new body.
    pub fn defaults(&self, workload: &Resource, set: &ResourceSet) -> Vec<(Cause, Value)> {
        let namespace = or_default(workload.namespace());
        let Some((root, template)) = pod::template(workload.value()) else { return Vec::new() };
        let Some(guard) = self.guard_index(namespace).map(|index| &self.guards[index]) else { return Vec::new() };
        let account = |name: &str| {
            let mut places = [namespace].into_iter().chain((namespace == "default").then_some(""));
            places.find_map(|place| set.find("", "ServiceAccount", place, name)).map(|found| found.value().clone())
        };
        let server = self.server(gets_refused_token(guard.policies(), template, account));

        let chosen = |pod: &Value| psp::choose(guard.policies(), pod, server).ok().map(|trial| trial.index);
        let filled = |pod: &Value, index: usize| {
            let pod = psp::with(pod, &guard.templates[index].0.defaults(Pod::new(pod), server));
            let is_restricted = guard.level == Some(Level::Restricted);
            (index, if is_restricted { psp::with(&pod, &psp::non_root_marks(Pod::new(&pod))) } else { pod })
        };
        let pod = psp::with(template, &psp::seccomp_fields(Pod::new(template)));
        let steps = match if guard.templates.len() == 1 { Some(0) } else { chosen(&pod) } {
            Some(index) => vec![filled(&pod, index)],
            // Every template refuses the pod, but a level may let it run, so it gets the first one's protection.
            None => {
                let first = filled(&pod, 0);
                match chosen(&first.1) {
                    None => vec![first],
                    // Those defaults would get it past the policy, by way of another template.
                    Some(_) if guard.policy.is_some() => vec![(0, pod)],
                    // A second render would add that template's defaults.
                    Some(other) => vec![first.clone(), filled(&first.1, other)],
                }
            }
        };
        let edit = |(index, pod): (usize, Value)| {
            let mut body = workload.value().clone();
            body.set(&root, pod).ok().map(|()| (guard.templates[index].1.clone(), body))
        };
        steps.into_iter().filter_map(edit).collect()
    }
}

/// Judges workloads by the templates themselves: the derived policy sees only pods, and a level only part of a template.
pub(super) struct Prediction {
    translation: Arc<Translation>,
    /// For each guard: whether the cluster refuses what it refuses, and a rule for each template.
    rules: Vec<(Action, Vec<Arc<Rule>>)>,
}

impl Prediction {
    pub fn new(translation: &Arc<Translation>, cluster: &Cluster) -> Self {
        let rule = |psp: &Psp| {
            let (api_version, kind) = ("management.cattle.io/v3".into(), "PodSecurityPolicyTemplate".into());
            rule_of(About { api_version, kind, name: psp.name.clone(), ..About::default() }, "", psp.location.clone())
        };
        // A patch may have turned the binding into a warning, for a trial period.
        let denies = |name: &String| {
            let bindings =
                cluster.manifests.of_kind("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding");
            let mut named = bindings.filter(|(_, binding)| binding.name() == name);
            named.any(|(_, binding)| binding.value()["spec"]["validationActions"].items().contains(&"Deny".into()))
        };
        let rules = |guard: &Guard| {
            let action = if guard.policy.as_ref().is_some_and(denies) { Action::Enforce } else { Action::Audit };
            (action, guard.policies().map(rule).collect())
        };
        Self { translation: Arc::clone(translation), rules: translation.guards.iter().map(rules).collect() }
    }
}

impl Judge for Prediction {
    fn judge(&self, candidate: &Candidate, verdicts: &mut Vec<Verdict>) {
        let Some(index) = self.translation.guard_index(&candidate.request.namespace) else { return };
        let (guard, (action, rules)) = (&self.translation.guards[index], &self.rules[index]);
        let server = self.translation.server(candidate.adds_token(guard.policies()));
        let mut refusals = Vec::new();
        for (psp, rule) in guard.policies().zip(rules) {
            match psp.violations(Pod::new(candidate.pod), server) {
                none if none.is_empty() => return verdicts.push(Verdict::pass(rule)),
                violations => refusals.push((rule, violations)),
            }
        }
        let lead = if *action == Action::Enforce { "the pod is refused" } else { "the pod breaks the template" };
        verdicts.extend(refusals.iter().map(|(rule, violations)| candidate.verdict(rule, *action, lead, violations)));
    }
}
