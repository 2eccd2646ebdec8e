//! Kyverno's ClusterPolicy and Policy, as version 1.17.1 judges them.

mod action;
mod anchor;
mod api;
pub(crate) mod assertion;
mod autogen;
mod body;
mod conditions;
mod context;
mod exception;
mod foreach;
mod frame;
mod generate;
mod images;
mod json_patch;
mod matching;
mod mutate;
mod operators;
mod overlay;
mod pattern;
mod references;
mod rule;
mod scalar;
mod spot;
mod targets;
mod validate;
mod variables;

use std::sync::Arc;

use body::Cel;
use rule::{Rule, Shared};
use spot::{Reader, Spot};

use super::{Action, Definition, Effect, Kind, Library, Outcome, Phase, Policy, Request, Setting, Verdict, View};
use crate::diagnostic::{Diagnostic, any_error};
use crate::yaml::{Map, path};

const SPEC_KEYS: &str = "rules applyRules failurePolicy validationFailureAction validationFailureActionOverrides \
    emitWarning admission background schemaValidation webhookTimeoutSeconds mutateExistingOnPolicyUpdate \
    generateExistingOnPolicyUpdate generateExisting useServerSideApply webhookConfiguration";

struct ClusterPolicy {
    /// Stands for the policy as a whole.
    about: Arc<super::Rule>,
    rules: Vec<Rule>,
    /// `applyRules: One`
    stops_at_first: bool,
    /// The `matchConditions` of the policy's own webhook.
    webhook: Option<Cel>,
}

pub(crate) fn compile(
    definition: &Definition<'_>,
    library: &Library<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Box<dyn Policy>> {
    let reader = Reader::new(definition);
    let spec = reader.spec();
    let webhook = spec.knows(SPEC_KEYS).get("webhookConfiguration");
    webhook.knows("failurePolicy timeoutSeconds matchConditions");
    let failure_policy = |spot: &Spot<'_>| spot.get("failurePolicy").choice(&[("Fail", true), ("Ignore", false)]);
    let shared = Shared {
        spec: &spec,
        exceptions: exception::read_all(&definition.about.full_name(), library, diagnostics),
        errors_block: failure_policy(&webhook).or(failure_policy(&spec)).unwrap_or(true),
        unknown_field: reader.take_unknown(),
    };
    let mut policy = ClusterPolicy {
        about: definition.rule("", &[]),
        rules: read_rules(&spec.get("rules"), &shared),
        stops_at_first: spec.get("applyRules").choice(&[("All", false), ("One", true)]).unwrap_or(false),
        webhook: webhook.present("matchConditions").filter(|_| library.view == View::Cluster).map(read_webhook),
    };
    let mut problems = reader.problems.take();
    // Each rule reads the policy's failure action.
    let mut told = foldhash::HashSet::default();
    problems.retain(|problem| told.insert(problem.to_string()));
    let is_broken = any_error(&problems);
    diagnostics.extend(problems);
    if is_broken {
        return None;
    }
    let clones = autogen::clones(definition.value());
    if !clones.is_empty() {
        policy.rules.retain(|rule| !rule.name().starts_with(autogen::PREFIX));
    }
    let read_clone =
        |(at, clone): &(usize, _)| Rule::read(&reader.spot(clone, path!["spec", "rules", *at]), &shared, true);
    policy.rules.extend(clones.iter().map(read_clone));
    Some(Box::new(policy))
}

fn read_rules(spot: &Spot<'_>, shared: &Shared<'_>) -> Vec<Rule> {
    if spot.value.is_null() && shared.unknown_field.is_some() {
        spot.reject(shared.unknown_field.as_deref().unwrap_or_default(), "write the rules under `rules`");
    }
    let mut names = foldhash::HashSet::default();
    spot.each(|rule| {
        if rule.value["name"].as_str().is_some_and(|name| !names.insert(name)) {
            rule.get("name").reject("an earlier rule has this name", "give each rule its own name");
        }
        Rule::read(rule, shared, false)
    })
}

/// The conditions as the preconditions of a CEL rule that checks nothing.
fn read_webhook(conditions: Spot<'_>) -> Cel {
    let rule = Map::from_iter([("celPreconditions", conditions.value.clone())]).into();
    Cel::read(&conditions.reader.spot(&rule, conditions.path.clone()), false)
}

impl Policy for ClusterPolicy {
    fn acts_on(&self, phase: Phase, kind: &Kind) -> bool {
        !kind.is_payload() && self.rules.iter().any(|rule| rule.phase() == phase && rule.may_match(kind))
    }

    fn apply(&self, phase: Phase, request: &Request<'_>, verdicts: &mut Vec<Verdict>) {
        if let Some(webhook) = &self.webhook {
            let verdict = webhook.get().judge(request, &self.about, Action::Enforce);
            match verdict.outcome {
                Outcome::Pass => {}
                Outcome::Skip => return,
                _ => return verdicts.push(verdict),
            }
        }
        let settings: Vec<_> =
            request.cluster.values().settings(&self.about.policy.name, &request.name).cloned().collect();
        if settings.is_empty() {
            self.apply_rules(phase, request, &[], verdicts);
        } else {
            let (request, settings) = variables::adjust(request, settings);
            self.apply_rules(phase, &request, &settings, verdicts);
        }
    }
}

impl ClusterPolicy {
    fn apply_rules(&self, phase: Phase, request: &Request<'_>, settings: &[Setting], verdicts: &mut Vec<Verdict>) {
        let mut patched = None;
        for rule in self.rules.iter().filter(|rule| rule.phase() == phase) {
            let first = verdicts.len();
            rule.apply(patched.as_ref().unwrap_or(request), settings, verdicts);
            let own = &verdicts[first..];
            if let Some(Effect::Patched(object)) = own.last().and_then(Verdict::effect) {
                patched = Some(variables::after_patch(request, object));
            }
            if self.stops_at_first && own.iter().any(|verdict| matches!(verdict.outcome, Outcome::Pass | Outcome::Fail))
            {
                return;
            }
        }
    }
}
