//! Holds each entry of a suite's `results` against what the policies said.

use std::str::FromStr;

use super::Case;
use super::compare::differences_from;
use super::evaluate::{Observation, Observed};
use super::file::{Expectation, ResourceSpec};
use super::load::Inputs;
use crate::policy::{About, Effect, Outcome, Phase, Rule};
use crate::resource::rbac::or_default;
use crate::resource::split_api_version;
use crate::wildcard::matches;
use crate::yaml::{Document, Path, Placed, Value};

/// Wildcards for the policy, rule and resource of the expectations to judge.
#[derive(Clone, Debug)]
pub(crate) struct Selector([String; 3]);

impl Default for Selector {
    fn default() -> Self {
        Self(["*", "*", "*"].map(String::from))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut selector = Self::default();
        for part in text.split(',') {
            let (key, wildcard) = part.split_once('=').unwrap_or_default();
            let index = ["policy", "rule", "resource"].iter().position(|known| *known == key.trim());
            let index = index.ok_or_else(|| format!("`{part}` is none of policy=, rule= and resource="))?;
            selector.0[index] = wildcard.trim().into();
        }
        Ok(selector)
    }
}

/// The objects that one name in an expectation stands for. What is empty is not asked for.
#[derive(Clone, Copy, Default)]
struct Wanted<'a> {
    /// The name as the suite writes it.
    written: &'a str,
    group_version: (&'a str, &'a str),
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> Wanted<'a> {
    fn named(expectation: &'a Expectation, written: &'a str) -> Self {
        let (namespace, name) = written.split_once('/').unwrap_or((&expectation.namespace, written));
        Self { written, kind: &expectation.kind, namespace, name, ..Self::default() }
    }

    fn specified(expectation: &'a Expectation, spec: &'a ResourceSpec) -> Self {
        let kind = if spec.kind.is_empty() { &expectation.kind } else { &spec.kind };
        let group_version = (spec.group.as_str(), spec.version.as_str());
        Self { written: &spec.name, group_version, kind, namespace: &spec.namespace, name: &spec.name }
    }

    fn has_kind(&self, kind: &str) -> bool {
        self.kind.is_empty() || self.kind.split('/').any(|part| part.eq_ignore_ascii_case(kind))
    }

    fn has_name(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        (self.name.is_empty() || self.name == metadata["name"].text())
            && (self.namespace.is_empty() || self.namespace == or_default(metadata["namespace"].text()))
            && (self.group_version.1.is_empty() || self.group_version == split_api_version(object["apiVersion"].text()))
    }

    fn is(&self, object: &Value) -> bool {
        self.has_name(object) && self.has_kind(object["kind"].text())
    }

    fn is_subject_of(&self, observed: &Observed) -> bool {
        match observed.kind.is_payload() {
            true => self.written.is_empty() || self.written == observed.name,
            false => self.is(&observed.object) || self.has_name(&observed.object) && self.has_kind(&observed.kind.name),
        }
    }
}

impl Expectation {
    fn is_for(&self, policy: &About) -> bool {
        let (namespace, name) = self.policy.split_once('/').unwrap_or(("", &self.policy));
        policy.name == name && (namespace.is_empty() || policy.namespace.is_empty() || policy.namespace == namespace)
    }

    /// A rule's name stands for its autogen clones too, whose names are cut to 63 characters.
    fn is_for_rule(&self, rule: &Rule) -> bool {
        let is_named = |prefix: &&str| {
            let rest = rule.name.strip_prefix(prefix);
            rest.is_some_and(|rest| {
                rest == self.rule || !prefix.is_empty() && rule.name.len() == 63 && self.rule.starts_with(rest)
            })
        };
        let needs_name = rule.policy.is_rule_based() && (self.policy_kind().is_none() || !self.rule.is_empty());
        self.is_for(&rule.policy) && (!needs_name || ["", "autogen-", "autogen-cronjob-"].iter().any(is_named))
    }
}

/// A case for each resource that `expectation` names, or one for all if it names none.
pub(super) fn cases(
    expectation: &Placed<Expectation>,
    suite: &Document,
    inputs: &Inputs,
    observed: &[Observed],
    selector: &Selector,
) -> Vec<Case> {
    let named = expectation.resources.iter().map(|name| (Wanted::named(expectation, name), &name.path));
    let specified = expectation.resource_specs.iter().map(|spec| (Wanted::specified(expectation, spec), &spec.path));
    let mut wanted: Vec<_> = named.chain(specified).collect();
    if wanted.is_empty() {
        wanted.push((Wanted::named(expectation, ""), &expectation.result.path));
    }
    let [policy, rule, resource] = &selector.0;
    wanted.retain(|(it, _)| {
        matches(policy, &expectation.policy) && matches(rule, &expectation.rule) && matches(resource, it.written)
    });
    let case = |(wanted, at): (Wanted<'_>, &Path)| {
        let (actual, is_met, details) = match judge(expectation, wanted, inputs, observed) {
            Ok(()) => (expectation.result.name().into(), true, Vec::new()),
            Err((actual, details)) => (actual, false, details),
        };
        Case {
            policy: expectation.policy.clone(),
            rule: expectation.rule.clone(),
            resource: format!("{} {}", wanted.kind, if wanted.written.is_empty() { "*" } else { wanted.written })
                .trim()
                .into(),
            expected: expectation.result.name().into(),
            actual,
            is_met,
            details,
            location: suite.locate(at),
        }
    };
    wanted.into_iter().map(case).collect()
}

/// A result, and the objects that the rule made in it.
type Sample<'a> = (&'a Observation, Vec<&'a Value>);

/// The rule's results for what is wanted: as a target, else as the request's object, else as a generated object.
fn samples<'a>(expectation: &Expectation, wanted: Wanted<'_>, observed: &'a [Observed]) -> Vec<Sample<'a>> {
    let requests = observed.iter().filter(|it| it.operation == expectation.operation.unwrap_or_default());
    let all = requests.flat_map(|request| request.results.iter().map(move |result| (request, result)));
    let mut results: Vec<_> = all.filter(|(_, result)| expectation.is_for_rule(&result.verdict.rule)).collect();
    // Policies of two kinds may share a name, and then the flag tells them apart.
    let is_flagged = |result: &Observation| match expectation.policy_kind() {
        Some(kind) => result.verdict.rule.policy.kind.trim_start_matches("Namespaced") == kind,
        None => result.verdict.rule.policy.is_rule_based(),
    };
    if results.iter().any(|(_, result)| is_flagged(result)) {
        results.retain(|(_, result)| is_flagged(result));
    }
    let made = |result: &'a Observation| match result.verdict.effect() {
        effect if matches!(result.phase, Phase::Generate | Phase::MutateExisting) => {
            effect.into_iter().flat_map(Effect::objects).collect()
        }
        _ => vec![&result.state],
    };
    let as_product = |phase| -> Vec<Sample<'a>> {
        let sample = |&(_, result): &(_, &'a Observation)| {
            (result, made(result).into_iter().filter(|it| wanted.is(it)).collect())
        };
        results
            .iter()
            .filter(|(_, it)| it.phase == phase)
            .map(sample)
            .filter(|it: &Sample<'a>| !it.1.is_empty())
            .collect()
    };
    let mut as_target = as_product(Phase::MutateExisting);
    // Several triggers may reach one target, and only those that change it tell what the rule does.
    if as_target.iter().any(|(result, _)| result.verdict.outcome != Outcome::Skip) {
        as_target.retain(|(result, _)| result.verdict.outcome != Outcome::Skip);
    }
    if !as_target.is_empty() {
        return as_target;
    }
    let own = results.iter().filter(|(request, _)| wanted.is_subject_of(request));
    let as_subject: Vec<_> = own.map(|&(_, result)| (result, made(result))).collect();
    if as_subject.is_empty() { as_product(Phase::Generate) } else { as_subject }
}

/// What came out instead, and the details, unless it is what was expected.
fn judge(
    expectation: &Expectation,
    wanted: Wanted<'_>,
    inputs: &Inputs,
    observed: &[Observed],
) -> Result<(), (String, Vec<String>)> {
    let samples = samples(expectation, wanted, observed);
    if samples.is_empty() {
        return Err(("no result".into(), vec![why_no_result(expectation, wanted, inputs, observed)]));
    }
    if let Some((other, _)) = samples.iter().find(|(result, _)| result.verdict.outcome != *expectation.result) {
        let message = Some(other.verdict.message()).filter(|message| !message.is_empty());
        return Err((other.verdict.outcome.name().into(), message.into_iter().map(String::from).collect()));
    }
    if expectation.expected_files().next().is_none() {
        return Ok(());
    }
    let expected = expectation.expected_files().flat_map(|file| inputs.expected.get(file.as_str())).flatten();
    let made: Vec<_> = samples.iter().flat_map(|(_, made)| made).collect();
    let mut details: Vec<_> = made.iter().flat_map(|actual| differences_from(expected.clone(), actual)).collect();
    if made.is_empty() && *expectation.result == Outcome::Pass {
        details.push("the rule made no object".into());
    }
    if details.is_empty() {
        Ok(())
    } else {
        Err((format!("{} with another object", expectation.result.name()), details))
    }
}

fn why_no_result(expectation: &Expectation, wanted: Wanted<'_>, inputs: &Inputs, observed: &[Observed]) -> String {
    let name = expectation.policy.rsplit('/').next().unwrap_or_default();
    let Some(policy) = inputs.policies.iter().find(|policy| policy.name() == name) else {
        return format!("the suite loads no policy `{}`", expectation.policy);
    };
    let rules: Vec<_> = policy.value()["spec"]["rules"].items().iter().map(|rule| rule["name"].text()).collect();
    if !rules.is_empty() && !rules.iter().any(|rule| expectation.rule.ends_with(rule)) {
        return format!("the policy has no rule `{}`, but `{}`", expectation.rule, rules.join("`, `"));
    }
    if observed.iter().any(|request| wanted.is_subject_of(request)) {
        return "the rule does not match this resource, which is not a skip: remove the expectation, or widen `match`"
            .into();
    }
    match observed.iter().find(|request| wanted.has_name(&request.object)) {
        Some(other) if !wanted.name.is_empty() => {
            format!("the resource of this name is a {}", other.object["kind"].text())
        }
        _ => "the suite has no such resource, nor a target that the rule reaches".into(),
    }
}
