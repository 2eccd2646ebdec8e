//! A suite's `checks`: assertion trees over the results of the rules that they match.

use super::Case;
use super::evaluate::{Observation, Observed};
use super::file::Check;
use super::load::Inputs;
use crate::expr::jmespath::Result;
use crate::policy::kyverno::assertion::holds;
use crate::policy::{Operation, Outcome, Phase};
use crate::resource::Identity;
use crate::yaml::{Document, Map, Placed, Value};

/// A case for each result that `check` matches, and a failing one if there is none.
pub(super) fn cases(check: &Placed<Check>, suite: &Document, inputs: &Inputs, observed: &[Observed]) -> Vec<Case> {
    let case = |policy: &str, rule: &str, resource: String, fault: Option<String>| Case {
        policy: policy.into(),
        rule: rule.into(),
        resource,
        expected: "the check to hold".into(),
        actual: if fault.is_none() { "it holds" } else { "it does not" }.into(),
        is_met: fault.is_none(),
        details: fault.into_iter().collect(),
        location: suite.locate(&check.path),
    };
    let mut cases = Vec::new();
    for request in observed.iter().filter(|request| request.operation == Operation::Create) {
        for result in &request.results {
            let rule = &result.verdict.rule;
            let policy =
                inputs.policies.iter().find(|it| it.name() == rule.policy.name && it.kind() == rule.policy.kind);
            let policy = policy.map(|policy| policy.value().clone()).unwrap_or_default();
            let fault = fault(check, &request.object, &policy, &response(result))
                .unwrap_or_else(|error| Some(Some(error.to_string())));
            let resource = || Identity::stated_by(&request.object).to_string();
            cases.extend(fault.map(|fault| case(&rule.policy.name, &rule.name, resource(), fault)));
        }
    }
    if cases.is_empty() {
        cases.push(case("*", "", "*".into(), Some("the check matches no result".into())));
    }
    cases
}

/// What is wrong with a result, if the check is about it at all.
fn fault(check: &Check, resource: &Value, policy: &Value, response: &Value) -> Result<Option<Option<String>>> {
    for (tree, data) in [(&check.only.resource, resource), (&check.only.policy, policy), (&check.only.rule, response)] {
        if !tree.is_null() && !holds(tree, data)? {
            return Ok(None);
        }
    }
    let seen = || format!("status {}, message {}", response["status"], response["message"]);
    Ok(Some(if check.assert.is_null() && check.error.is_null() {
        Some("the check has neither `assert` nor `error`".into())
    } else if !check.assert.is_null() && !holds(&check.assert, response)? {
        Some(format!("`assert` does not hold for {}", seen()))
    } else if !check.error.is_null() && holds(&check.error, response)? {
        Some(format!("`error` holds for {}", seen()))
    } else {
        None
    }))
}

/// A result as Kyverno shows it to a check.
fn response(result: &Observation) -> Value {
    let verdict = &result.verdict;
    let rule_type = match result.phase {
        Phase::Mutate | Phase::MutateExisting => "Mutation",
        Phase::Generate => "Generation",
        Phase::Validate => "Validation",
    };
    let message = match (result.phase, verdict.outcome, verdict.message()) {
        (Phase::Validate, Outcome::Pass, "") => format!("validation rule '{}' passed.", verdict.rule.name),
        (_, _, message) => message.into(),
    };
    let status = if verdict.outcome == Outcome::Warn { Outcome::Fail } else { verdict.outcome };
    let fields = [
        ("name", verdict.rule.name.as_str()),
        ("ruleType", rule_type),
        ("message", &message),
        ("status", status.name()),
    ];
    Map::from_iter(fields).into()
}
