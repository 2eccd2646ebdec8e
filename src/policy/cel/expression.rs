//! A policy's expressions, and how their evaluation can end.

use std::sync::Arc;

use super::reader::{Part, Reader};
use crate::expr::cel::{Declarations, Dialect, Error, Evaluation, Program, Val};
use crate::policy::{Action, Rule, Verdict};
use crate::yaml::{Str, Value};

/// Why a policy did not simply pass.
#[derive(Clone, Debug)]
pub(super) enum Stop {
    Skip,
    Fail(String),
    Error(String),
    Undecided(String),
}

impl Stop {
    /// With `ignores_errors`, which is `failurePolicy: Ignore`, an error does not block.
    pub fn verdict(self, rule: &Arc<Rule>, action: Action, ignores_errors: bool) -> Verdict {
        match self {
            Self::Skip => Verdict::skip(rule),
            Self::Fail(message) => Verdict::fail(rule, action, message),
            Self::Error(message) => Verdict::error(rule, if ignores_errors { Action::Audit } else { action }, message),
            Self::Undecided(reason) => Verdict::undecided(rule, action, reason),
        }
    }
}

#[derive(Default)]
pub(super) struct Expression {
    pub program: Program,
    pub source: Str,
    pub dialect: Option<Dialect>,
}

impl Expression {
    pub fn evaluate(&self, evaluation: &mut Evaluation<'_>) -> Result<Val, Stop> {
        evaluation.evaluate(&self.program).map_err(|error| self.stop(error))
    }

    pub fn value(&self, evaluation: &mut Evaluation<'_>) -> Result<Value, Stop> {
        evaluation.evaluate_to_value(&self.program).map_err(|error| self.stop(error))
    }

    pub fn holds(&self, evaluation: &mut Evaluation<'_>) -> Result<bool, Stop> {
        let result = self.evaluate(evaluation)?;
        result
            .truth()
            .map_err(|_| self.stop(Error::failed(format_args!("expected a bool, found {}", result.type_name()))))
    }

    fn stop(&self, error: Error) -> Stop {
        match (error, self.dialect) {
            (Error::Undecided(reason), _) => Stop::Undecided(reason),
            (error, Some(Dialect::Kubernetes)) => {
                Stop::Error(format!("expression '{}' resulted in error: {error}", self.source))
            }
            (error, _) => Stop::Error(error.to_string()),
        }
    }
}

/// `matchConditions`, all of which must hold.
pub(super) struct Conditions(Vec<Expression>);

impl Conditions {
    pub fn read(part: &Part<'_>, declarations: &Declarations, reader: &mut Reader<'_>) -> Self {
        let conditions = reader.records(part, "name expression");
        Self(conditions.iter().map(|condition| reader.expression(&condition.get("expression"), declarations)).collect())
    }

    /// A false one skips the policy whatever the others do, and so does an error that is to be ignored.
    pub fn check(&self, evaluation: &mut Evaluation<'_>, ignores_errors: bool) -> Result<(), Stop> {
        let mut doubt = None;
        for condition in &self.0 {
            match condition.holds(evaluation) {
                Ok(true) => {}
                Ok(false) => return Err(Stop::Skip),
                Err(Stop::Error(_)) if ignores_errors => return Err(Stop::Skip),
                Err(undecided @ Stop::Undecided(_)) => doubt = Some(undecided),
                Err(error) => drop(doubt.get_or_insert(error)),
            }
        }
        doubt.map_or(Ok(()), Err)
    }
}
