//! The `PolicyException` of the `kyverno.io` group.

use std::sync::Arc;

use super::conditions::Conditions;
use super::matching::{Block, Candidate};
use super::spot::Reader;
use crate::diagnostic::Diagnostic;
use crate::expr::jmespath::{Error, Result, Scope};
use crate::policy::pod::Exclusion;
use crate::policy::{Definition, Library, Request};
use crate::wildcard::any_matches;
use crate::yaml::{Str, Value};

pub(super) struct Exception {
    pub name: Str,
    /// Wildcards for the rules of one policy.
    rules: Vec<Str>,
    scope: Block,
    conditions: Conditions,
    /// With none, the exception lifts a `podSecurity` rule whole.
    pub controls: Vec<Exclusion>,
    unknown_field: Option<String>,
}

/// The exceptions that name `policy`.
pub(super) fn read_all(policy: &str, library: &Library<'_>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Arc<Exception>> {
    let names_policy = |entry: &Value| entry["policyName"].text() == policy;
    let all = library.of_kind("kyverno.io", "PolicyException");
    let own = all.filter(|definition| definition.value()["spec"]["exceptions"].items().iter().any(names_policy));
    own.map(|definition| Arc::new(Exception::read(definition, policy, diagnostics))).collect()
}

impl Exception {
    fn read(definition: &Definition<'_>, policy: &str, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let reader = Reader::new(definition);
        let spec = reader.spec();
        let entries =
            spec.knows("background conditions exceptions match podSecurity").get("exceptions").each(|entry| {
                let is_own = entry.knows("policyName ruleNames").get("policyName").text() == policy;
                if is_own { entry.get("ruleNames").texts() } else { Vec::new() }
            });
        let controls = Exclusion::compile_all(&spec.value["podSecurity"]).unwrap_or_else(|(path, reason)| {
            spec.get("podSecurity").reject_at(&path, reason, "correct the exclusion");
            Vec::new()
        });
        let parts = [definition.resource.namespace(), definition.resource.name()];
        let exception = Self {
            name: parts.join("/").trim_start_matches('/').into(),
            rules: entries.concat(),
            scope: Block::read(&spec.get("match")),
            conditions: Conditions::read(&spec.get("conditions")),
            controls,
            unknown_field: reader.take_unknown(),
        };
        diagnostics.extend(reader.problems.take());
        exception
    }

    pub fn covers(&self, rule: &str) -> bool {
        any_matches(&self.rules, rule)
    }

    pub fn applies(&self, request: &Request<'_>, scope: &dyn Scope) -> Result<bool> {
        let is_selected = self.scope.selects(Candidate::new(request, request.subject()).assuming(false));
        if is_selected == Ok(false) {
            return Ok(false);
        }
        // As in Kyverno, conditions that cannot be evaluated grant nothing.
        let holds =
            self.conditions.hold(scope).or_else(|error| if error.is_kyvernos() { Ok(false) } else { Err(error) })?;
        match is_selected.err().or_else(|| self.unknown_field.clone()) {
            Some(reason) if holds => {
                Err(Error::Undecided(format!("the exception `{}` may apply: {reason}", self.name)))
            }
            _ => Ok(holds),
        }
    }
}
