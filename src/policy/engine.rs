//! Compiles a library of policies, and runs the phases of a request through those that can match it.

use std::sync::Arc;

use rayon::prelude::*;

use super::filters::Filters;
use super::secrets::{self, Messages};
use super::{
    About, Cluster, Definition, Delivery, Effect, Kind, Library, Outcome, Phase, Policy, Request, Role, Verdict, View,
};
use super::{cel, kyverno, pod};
use crate::diagnostic::Diagnostic;
use crate::yaml::Value;

struct Compiled {
    policy: Box<dyn Policy>,
    /// Blank for the prediction of pod admission, whose verdicts each name their own policy.
    about: Arc<About>,
    /// Whether it sees only its own namespace. Kyverno's CLI lets the namespaced CEL kinds see all.
    is_confined: bool,
    /// Whether it runs in Kyverno's webhook, which never sees some objects.
    is_filtered: bool,
    /// Whether an API server runs it once more if a later policy changes the object.
    is_reinvoked: bool,
    messages: Messages,
}

/// All policies of a run, in the order in which they act.
pub(crate) struct Engine {
    policies: Vec<Compiled>,
    filters: Filters,
}

/// A kind, and for each phase the policies that can match it.
pub(crate) struct Route {
    pub kind: Kind,
    /// False if only pod admission is predicted, which knows the API's defaults itself.
    pub needs_defaults: bool,
    phases: [Vec<usize>; 4],
}

impl Route {
    pub fn is_empty(&self) -> bool {
        self.phases.iter().all(Vec::is_empty)
    }
}

/// Which of a route's policies take part.
pub(crate) type Choice<'a> = &'a (dyn Fn(&About) -> bool + Sync);

impl Engine {
    /// A policy that does not compile is reported and left out.
    pub fn new(
        library: &Library<'_>,
        setup: &pod::Setup,
        cluster: &Cluster<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let compile_one = |definition| {
            let mut found = Vec::new();
            (compile(definition, library, &mut found), found)
        };
        let (compiled, found): (Vec<_>, Vec<_>) = library.definitions.par_iter().map(compile_one).unzip();
        diagnostics.extend(found.into_iter().flatten());
        let mut policies: Vec<_> = compiled.into_iter().flatten().collect();
        policies.sort_by_key(|compiled| turn(&compiled.about, library.view));
        let filters =
            if policies.iter().any(|it| it.is_filtered) { Filters::of(cluster.manifests) } else { Filters::default() };
        policies.extend(pod::policies(setup, library, cluster, diagnostics).into_iter().map(|policy| Compiled {
            policy,
            about: Arc::default(),
            is_confined: false,
            is_filtered: false,
            is_reinvoked: false,
            messages: Messages::default(),
        }));
        Self { policies, filters }
    }

    pub fn is_empty(&self) -> bool {
        self.policies.is_empty()
    }

    pub fn route(&self, kind: Kind) -> Route {
        let acting =
            |phase| (0..self.policies.len()).filter(|&at| self.policies[at].policy.acts_on(phase, &kind)).collect();
        let phases: [Vec<_>; 4] = [Phase::Mutate, Phase::MutateExisting, Phase::Generate, Phase::Validate].map(acting);
        let needs_defaults = phases.iter().flatten().any(|&at| !self.policies[at].about.kind.is_empty());
        Route { kind, needs_defaults, phases }
    }

    fn chosen(&self, phase: Phase, route: &Route, choice: Choice<'_>) -> impl Iterator<Item = &Compiled> {
        route.phases[phase as usize].iter().map(|&at| &self.policies[at]).filter(move |it| choice(&it.about))
    }

    /// Whether `run` could give a verdict.
    pub fn acts(&self, phase: Phase, route: &Route, choice: Choice<'_>) -> bool {
        self.chosen(phase, route, choice).next().is_some()
    }

    /// Adds the verdicts of one phase. After `Phase::Mutate`, `request` holds the mutated object.
    pub fn run(
        &self,
        phase: Phase,
        route: &Route,
        choice: Choice<'_>,
        request: &mut Request<'_>,
        verdicts: &mut Vec<Verdict>,
    ) {
        let (mut is_filtered_out, mut due_again) = (None, Vec::new());
        for compiled in self.chosen(phase, route, choice) {
            if compiled.is_confined && compiled.about.namespace != request.namespace
                || compiled.is_filtered && *is_filtered_out.get_or_insert_with(|| self.filters.hide(request))
            {
                continue;
            }
            let start = verdicts.len();
            compiled.run(phase, request, verdicts);
            if compiled.is_reinvoked && verdicts.len() > start {
                due_again.push((compiled, request.object.clone()));
            }
        }
        for (compiled, left) in due_again {
            if left != request.object {
                let (before, mut second) = (request.object.clone(), Vec::new());
                compiled.run(phase, request, &mut second);
                second.retain(|it| !it.outcome.is_clean() || request.object != before && it.effect().is_some());
                verdicts.extend(second);
            }
        }
    }
}

/// The object as a passing mutate rule left it.
pub(crate) fn patched(verdict: &Verdict) -> Option<&Value> {
    match verdict.effect() {
        Some(Effect::Patched(object)) if verdict.outcome == Outcome::Pass => Some(object),
        _ => None,
    }
}

fn compile(definition: &Definition<'_>, library: &Library<'_>, diagnostics: &mut Vec<Diagnostic>) -> Option<Compiled> {
    let policy = match Role::of(definition.value())? {
        Role::Kyverno => kyverno::compile(definition, library, diagnostics),
        Role::Cel => cel::compile(definition, library, diagnostics),
        Role::Attachment | Role::Pod => None,
    };
    let is_kyverno = definition.resource.identity().group.ends_with("kyverno.io");
    let about = &definition.about;
    Some(Compiled {
        policy: policy?,
        about: Arc::clone(about),
        is_confined: !about.namespace.is_empty() && (about.is_rule_based() || library.view == View::Cluster),
        is_filtered: is_kyverno && about.delivery == Delivery::Deployed,
        is_reinvoked: !is_kyverno
            && library.view == View::Cluster
            && definition.value()["spec"]["reinvocationPolicy"].text() == "IfNeeded",
        messages: Messages::of(definition.value()),
    })
}

/// An API server runs its own mutating policies before any webhook. Kyverno's CLI starts with ClusterPolicies.
fn turn(about: &About, view: View) -> u8 {
    match (about.is_rule_based(), about.kind.ends_with("AdmissionPolicy"), view) {
        (true, _, View::KyvernoCli) | (_, true, View::Cluster) => 0,
        (true, _, View::Cluster) | (_, true, View::KyvernoCli) => 1,
        (false, false, _) => 2,
    }
}

/// What a given policy makes is written out, where a stand-in for a random value would pass for a real one.
fn withhold_random_values(phase: Phase, verdicts: &mut [Verdict]) {
    let mut follows_random = false;
    for verdict in verdicts.iter_mut().filter(|it| it.outcome == Outcome::Pass && it.effect().is_some()) {
        let reason = match (verdict.uses_randomness(), follows_random) {
            (true, _) => {
                "the rule writes a random value, which repeatable output cannot hold: deploy the policy instead"
            }
            (false, true) => "an earlier rule of this policy writes a random value: deploy the policy instead",
            (false, false) => continue,
        };
        follows_random = phase == Phase::Mutate;
        *verdict = Verdict::undecided(&verdict.rule, super::Action::Enforce, reason);
    }
}

impl Compiled {
    fn run(&self, phase: Phase, request: &mut Request<'_>, verdicts: &mut Vec<Verdict>) {
        let start = verdicts.len();
        self.policy.apply(phase, request, verdicts);
        let fresh = &mut verdicts[start..];
        self.keep_secrets(phase, request, fresh);
        if self.about.delivery == Delivery::Given && request.cluster.view == View::Cluster {
            withhold_random_values(phase, fresh);
        }
        for verdict in fresh.iter_mut().filter(|it| it.outcome == Outcome::Fail && !it.rule.policy.is_scored()) {
            verdict.outcome = Outcome::Warn;
        }
        if let Some(object) = fresh.iter().rev().find_map(patched) {
            *request = request.with_object(object.clone());
            request.holds_copied_secret |= fresh.iter().any(Verdict::copies_secret);
        }
    }

    /// A message can hold a Secret's value in any encoding, so searching for the value proves nothing.
    /// Instead the policy runs again with every value masked, and only what it says then may be shown.
    fn keep_secrets(&self, phase: Phase, request: &Request<'_>, verdicts: &mut [Verdict]) {
        // The prediction of pod admission quotes only security settings.
        if request.holds_copied_secret && !self.about.kind.is_empty() {
            for verdict in verdicts {
                if !verdict.message().is_empty() {
                    verdict.set_message(self.messages.as_written(verdict).into());
                }
                verdict.shorten_field(&Value::Null);
                verdict.note_copied_secret();
            }
            return;
        }
        let saw_secret = secrets::is_secret(request.subject()) || request.cluster.has_served_secret();
        if !saw_secret || verdicts.iter().all(|verdict| verdict.message().is_empty() && verdict.effect().is_none()) {
            return;
        }
        let cluster = request.cluster.masked();
        let mut blind = request.with_object(secrets::masked(&request.object));
        (blind.cluster, blind.old_object) = (&cluster, secrets::masked(&request.old_object));
        let mut twins = Vec::new();
        self.policy.apply(phase, &blind, &mut twins);
        let made =
            |verdict: &Verdict| verdict.effect().map(|it| Vec::from_iter(it.objects().iter().map(secrets::masked)));
        for (at, verdict) in verdicts.iter_mut().enumerate() {
            let is_alike = |twin: &&Verdict| twin.rule.name == verdict.rule.name && twin.outcome == verdict.outcome;
            let twin = twins.get(at).filter(is_alike).or_else(|| twins.iter().find(is_alike));
            // A key can be computed from a value.
            if twin.and_then(Verdict::field) != verdict.field() {
                verdict.shorten_field(request.subject());
            }
            if verdict.effect().is_some() && twin.and_then(made) != made(verdict) {
                verdict.note_copied_secret();
            }
            if !verdict.message().is_empty() && twin.is_none_or(|twin| twin.message() != verdict.message()) {
                let shown = twin.and_then(|twin| secrets::showing_mask(twin.message()));
                verdict.set_message(shown.unwrap_or_else(|| self.messages.as_written(verdict).into()));
            }
        }
    }
}
