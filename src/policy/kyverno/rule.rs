//! One rule, from matching a request to its verdicts.

use std::sync::Arc;

use super::action::Actions;
use super::body::{Body, Validation};
use super::exception::Exception;
use super::foreach::Gate;
use super::frame::Frame;
use super::matching::{Answer, Block, Candidate, both};
use super::mutate::Mutation;
use super::spot::Spot;
use super::targets::Target;
use super::validate::{Finding, Judge};
use super::variables::Run;
use crate::expr::jmespath::{Error, Result};
use crate::policy::pod::{Exclusion, PodSecurityRule};
use crate::policy::{self, Action, Effect, Kind, Operation, Outcome, Phase, Request, Setting, Verdict};
use crate::yaml::Map;

const RULE_KEYS: &str = "name match exclude context preconditions celPreconditions validate mutate generate verifyImages \
    imageExtractors skipBackgroundRequests reportProperties";
const UNMET: &str = "preconditions not met";

pub(super) struct Rule {
    about: Arc<policy::Rule>,
    selected: Block,
    excluded: Block,
    gate: Gate,
    body: Body,
    exceptions: Vec<Arc<Exception>>,
    actions: Actions,
    allows_existing_violations: bool,
    /// False under `failurePolicy: Ignore`.
    errors_block: bool,
}

/// What the rules of a policy share.
pub(super) struct Shared<'a> {
    pub spec: &'a Spot<'a>,
    pub exceptions: Vec<Arc<Exception>>,
    pub unknown_field: Option<String>,
    pub errors_block: bool,
}

impl Rule {
    pub fn read(spot: &Spot<'_>, shared: &Shared<'_>, is_clone: bool) -> Self {
        let name = spot.knows(RULE_KEYS).get("name").required_text();
        let mut actions = Actions::default();
        // With `admission: false` a policy only reports.
        if shared.spec.value["admission"].as_bool() != Some(false) {
            actions.add(&spot.get("validate"), "failureAction");
            spot.get("verifyImages").each(|check| actions.add(check, "failureAction"));
            actions.add(shared.spec, "validationFailureAction");
        }
        let mut rule = Self {
            about: spot.reader.definition.rule(&name, &spot.path),
            selected: Block::read(&spot.get("match")),
            excluded: Block::read(&spot.get("exclude")),
            gate: Gate::read(spot),
            body: Body::read(spot, is_clone),
            exceptions: shared.exceptions.iter().filter(|exception| exception.covers(&name)).cloned().collect(),
            actions,
            allows_existing_violations: spot.get("validate").get("allowExistingViolations").flag().unwrap_or(true),
            errors_block: shared.errors_block,
        };
        if rule.selected.is_empty() {
            spot.get("match")
                .reject("this selects nothing", "name some kinds, as in `any: [{resources: {kinds: [Pod]}}]`");
        }
        if let Some(reason) = spot.reader.take_unknown().or_else(|| shared.unknown_field.clone()) {
            // The field might bear on the preconditions too.
            (rule.body, rule.gate) = (Body::Undecided(rule.body.phase(), reason), Gate::default());
        }
        rule
    }

    pub fn name(&self) -> &str {
        &self.about.name
    }

    pub fn phase(&self) -> Phase {
        self.body.phase()
    }

    pub fn may_match(&self, kind: &Kind) -> bool {
        self.selected.may_select(kind)
    }

    fn matches(&self, candidate: Candidate<'_>) -> Answer {
        both(self.selected.selects(candidate.assuming(true)), || {
            Ok(!self.excluded.selects(candidate.assuming(false))?)
        })
    }

    pub fn apply(&self, request: &Request<'_>, settings: &[Setting], verdicts: &mut Vec<Verdict>) {
        let mut matches = self.matches(Candidate::new(request, request.subject()));
        if matches == Ok(false) && request.operation == Operation::Update {
            matches = self.matches(Candidate::new(request, &request.old_object));
        }
        if matches == Ok(false) || self.phase() == Phase::Mutate && request.object.is_null() {
            return;
        }
        let settings = self.with_mocks(request, settings);
        let (run, first) = (Run::new(request, &settings), verdicts.len());
        if let Err(error) = self.evaluate(&Frame::new(&run, &self.gate.entries), &settings, verdicts) {
            verdicts.push(self.stopped(request, error));
        }
        for verdict in &mut verdicts[first..] {
            let is_harmless =
                verdict.outcome == Outcome::Skip || verdict.outcome == Outcome::Pass && verdict.effect().is_none();
            *verdict = match &matches {
                _ if run.draws.get() > 0 && self.phase() == Phase::Validate => {
                    self.stopped(request, Error::Undecided("it depends on `random`".into()))
                }
                // A rule that objects to nothing does not need to know whether it matches.
                Err(reason) if !is_harmless => self.stopped(request, Error::Undecided(reason.clone())),
                _ if run.draws.get() > 0 => verdict.clone().using_randomness(),
                _ => continue,
            };
        }
    }

    /// Kyverno's CLI takes only the first of a rule's `foreachValues`, for every element.
    fn with_mocks(&self, request: &Request<'_>, settings: &[Setting]) -> Vec<Setting> {
        let Some(mocks) = request.cluster.values().rule(&self.about.policy.name, self.name()) else {
            return settings.to_vec();
        };
        let firsts = mocks.foreach_values.iter().map(|(path, values)| (path.clone(), values[0].clone()));
        settings.iter().chain(&mocks.values).cloned().chain(firsts).collect()
    }

    fn stopped(&self, request: &Request<'_>, error: Error) -> Verdict {
        let action = if self.phase() == Phase::Validate { self.actions.on(request) } else { Action::Enforce };
        match error {
            Error::Undecided(reason) => Verdict::undecided(&self.about, action, reason),
            error => {
                Verdict::error(&self.about, if self.errors_block { action } else { Action::Audit }, error.to_string())
            }
        }
    }

    fn evaluate(&self, frame: &Frame<'_>, settings: &[Setting], verdicts: &mut Vec<Verdict>) -> Result<()> {
        let request = frame.request();
        if !self.gate.is_open(frame)? {
            verdicts.push(Verdict::skip(&self.about).saying(UNMET));
            return Ok(());
        }
        let (mut partial, mut doubt) = (Vec::new(), None);
        for exception in &self.exceptions {
            match exception.applies(request, &frame.scope()) {
                Ok(true) if self.standard().is_some() && !exception.controls.is_empty() => partial.push(&**exception),
                Ok(true) => {
                    verdicts.push(Verdict::skip(&self.about).saying(excepted(exception)));
                    return Ok(());
                }
                Ok(false) => {}
                Err(error) => doubt = doubt.or(Some(error)),
            }
        }
        let pass = || Verdict::pass(&self.about);
        let verdict = match &self.body {
            Body::Validate(validation) => self.validate(validation, frame, settings, &partial)?,
            Body::Cel(cel) => Some(cel.get().judge(request, &self.about, self.actions.on(request))),
            Body::Mutate(mutation) => Some(match mutation.apply(&request.object, frame)? {
                same if same == request.object => Verdict::skip(&self.about).saying("no patches applied"),
                patched => pass().with(Effect::Patched(patched)),
            }),
            Body::MutateExisting(mutation, targets) if doubt.is_none() => {
                return targets.iter().try_for_each(|target| self.mutate_targets(mutation, target, frame, verdicts));
            }
            Body::MutateExisting(..) => return doubt.map_or(Ok(()), Err),
            Body::Generate(generation) => Some(match generation.apply(frame)? {
                objects if objects.is_empty() => Verdict::skip(&self.about).saying("there is nothing to generate"),
                objects => pass().with(Effect::Generated(objects)),
            }),
            Body::Undecided(_, reason) => return Err(Error::Undecided(reason.clone())),
        };
        match (verdict, doubt) {
            (Some(verdict), Some(doubt)) if !verdict.outcome.is_clean() || verdict.effect().is_some() => {
                return Err(doubt);
            }
            (verdict, _) => verdicts.extend(verdict),
        }
        Ok(())
    }

    fn standard(&self) -> Option<&PodSecurityRule> {
        if let Body::Validate(Validation::PodSecurity(standard)) = &self.body { Some(standard) } else { None }
    }

    fn validate(
        &self,
        validation: &Validation,
        frame: &Frame<'_>,
        settings: &[Setting],
        exceptions: &[&Exception],
    ) -> Result<Option<Verdict>> {
        let (message, field) = match self.judge(validation, frame)? {
            None => return Ok(None),
            Some(Finding::Pass) => return Ok(Some(Verdict::pass(&self.about))),
            Some(Finding::Skip(reason)) => return Ok(Some(Verdict::skip(&self.about).saying(reason))),
            Some(Finding::Fail { message, field }) => (message, field),
        };
        let request = frame.request();
        let action = self.actions.on(request);
        let controls: Vec<Exclusion> = exceptions.iter().flat_map(|exception| exception.controls.clone()).collect();
        let left = self
            .standard()
            .zip(exceptions.first())
            .and_then(|(standard, first)| Some((standard.violations(&request.object, &controls)?, first)));
        Ok(Some(match left {
            Some((left, exception)) if left.is_empty() => Verdict::skip(&self.about).saying(excepted(exception)),
            _ if action == Action::Enforce && self.failed_before(validation, request, settings) => {
                Verdict::skip(&self.about).saying("skipping the rule evaluation as pre-existing violations are allowed")
            }
            _ => Verdict::fail(&self.about, action, message).at(field),
        }))
    }

    fn judge(&self, validation: &Validation, frame: &Frame<'_>) -> Result<Option<Finding>> {
        match validation {
            Validation::Check(check, message) => {
                Judge { rule: self.name(), message, frame, element: None, depth: 0 }.judge(check)
            }
            Validation::Assert(assertion) => assertion.judge(frame).map(Some),
            Validation::Images(verification) => verification.judge(frame),
            Validation::PodSecurity(standard) => {
                Ok(standard.violations(&frame.request().object, &[]).map(|violations| {
                    let fail =
                        |field| Finding::Fail { message: standard.failure_message(self.name(), &violations), field };
                    violations.first().map_or(Finding::Pass, |first| fail(first.path.clone()))
                }))
            }
        }
    }

    /// Whether an update is excused because creating the old object, as nobody in particular, would fail too.
    fn failed_before(&self, validation: &Validation, request: &Request<'_>, settings: &[Setting]) -> bool {
        if request.operation != Operation::Update || !self.allows_existing_violations {
            return false;
        }
        let mut creation = request.with_object(request.old_object.clone());
        // An empty old object makes a rule that compares the two err, so such a rule excuses nothing.
        (creation.operation, creation.old_object) = (Operation::Create, Map::new().into());
        let run = Run::new(&creation, settings);
        let frame = Frame::new(&run, &self.gate.entries);
        self.matches(Candidate { requester_fits: Some(false), ..Candidate::new(&creation, &creation.object) })
            == Ok(true)
            && self.gate.is_open(&frame) == Ok(true)
            && matches!(self.judge(validation, &frame), Ok(Some(Finding::Fail { .. })))
    }

    fn mutate_targets(
        &self,
        mutation: &Mutation,
        target: &Target,
        outer: &Frame<'_>,
        verdicts: &mut Vec<Verdict>,
    ) -> Result<()> {
        let request = outer.request();
        for before in target.find(request.cluster, &self.about.policy.namespace, &outer.scope())? {
            let frame = outer.child(vec![("target".into(), before.clone())], &target.gate.entries);
            let patched = target
                .gate
                .is_open(&frame)
                .and_then(|is_open| is_open.then(|| mutation.apply(&before, &frame)).transpose());
            let (verdict, after) = match patched {
                Ok(Some(after)) if after != before => (Verdict::pass(&self.about), after),
                Ok(Some(same)) => (Verdict::skip(&self.about).saying("no patches applied"), same),
                Ok(None) => (Verdict::skip(&self.about).saying(UNMET), before.clone()),
                Err(error) => (self.stopped(request, error), before.clone()),
            };
            verdicts.push(verdict.with(Effect::Target { before, after }));
        }
        Ok(())
    }
}

fn excepted(exception: &Exception) -> String {
    format!("rule is skipped due to policy exception {}", exception.name)
}
