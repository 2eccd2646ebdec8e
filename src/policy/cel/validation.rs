//! A policy's `validations`, with their messages, and its audit annotations.

use super::expression::{Expression, Stop};
use super::reader::{Part, Reader};
use crate::expr::cel::{Declarations, Dialect, Evaluation, Val};
use crate::policy::Action;

/// A server ignores a longer result of a `messageExpression`.
const MOST_MESSAGE_BYTES: usize = 5 << 10;

pub(super) struct Validations {
    checks: Vec<Validation>,
    /// Their values go to the audit log, so only their errors matter here.
    annotations: Vec<Expression>,
    dialect: Dialect,
}

struct Validation {
    expression: Expression,
    message_expression: Option<Expression>,
    message: String,
}

impl Validations {
    /// Reads `parent[key]` and its sibling `auditAnnotations`. `fallback` is the message of those that have none.
    pub fn read(
        parent: &Part<'_>,
        key: &str,
        fallback: &str,
        declarations: &Declarations,
        reader: &mut Reader<'_>,
    ) -> Self {
        let dialect = declarations.dialect;
        let checks = reader.records(&parent.get(key), "expression message messageExpression reason");
        let annotations = reader.records(&parent.get("auditAnnotations"), "key valueExpression");
        if checks.is_empty() && annotations.is_empty() {
            reader.refuse(&parent.get(key), format!("there are no `{key}`"), "add at least one, with an `expression`");
        }
        let read = |(index, part): (usize, &Part<'_>)| {
            let expression = reader.expression(&part.get("expression"), declarations);
            let computed = Some(part.get("messageExpression")).filter(|it| !it.text().trim().is_empty());
            let message = match ([part.get("message").text(), fallback].into_iter().find(|it| !it.is_empty()), dialect)
            {
                (Some(message), _) => message.trim().into(),
                (None, Dialect::Kubernetes) => format!("failed expression: {}", expression.source.trim()),
                (None, Dialect::Kyverno) => format!("CEL expression validation failed at index {index}"),
            };
            Validation {
                expression,
                message_expression: computed.map(|it| reader.expression(&it, declarations)),
                message,
            }
        };
        let checks = checks.iter().enumerate().map(read).collect();
        let annotations =
            annotations.iter().map(|it| reader.expression(&it.get("valueExpression"), declarations)).collect();
        Self { checks, annotations, dialect }
    }

    /// The first failure or error decides. One that is undecided, or an error to be ignored, yields to a later one.
    pub fn check(&self, evaluation: &mut Evaluation<'_>, ignores_errors: bool) -> Result<(), Stop> {
        let mut doubt = None;
        let mut weigh = |result: Result<(), Stop>| {
            match result {
                Err(undecided @ Stop::Undecided(_)) if !matches!(doubt, Some(Stop::Undecided(_))) => {
                    doubt = Some(undecided)
                }
                Ok(()) | Err(Stop::Undecided(_)) => {}
                Err(error @ Stop::Error(_)) if ignores_errors => drop(doubt.get_or_insert(error)),
                Err(stop) => return Err(stop),
            }
            Ok(())
        };
        for check in &self.checks {
            let holds = check.expression.holds(evaluation);
            weigh(holds.and_then(|holds| if holds { Ok(()) } else { Err(self.failure(check, evaluation)) }))?;
        }
        for annotation in self.annotations.iter().filter(|_| self.dialect == Dialect::Kubernetes) {
            weigh(annotation.evaluate(evaluation).map(drop))?;
        }
        doubt.map_or(Ok(()), Err)
    }

    /// Kyverno evaluates the annotations only now, and an error in one takes the failure's place.
    fn failure(&self, check: &Validation, evaluation: &mut Evaluation<'_>) -> Stop {
        let annotations = self.annotations.iter().filter(|_| self.dialect == Dialect::Kyverno);
        let error = annotations.filter_map(|it| it.evaluate(evaluation).err()).find(|it| matches!(it, Stop::Error(_)));
        error.unwrap_or_else(|| Stop::Fail(self.message(check, evaluation)))
    }

    fn message(&self, check: &Validation, evaluation: &mut Evaluation<'_>) -> String {
        let is_fit =
            |text: &str| self.dialect == Dialect::Kyverno || text.len() <= MOST_MESSAGE_BYTES && !text.contains('\n');
        match check.message_expression.as_ref().map(|computed| computed.evaluate(evaluation)) {
            Some(Ok(Val::Str(text))) if !text.trim().is_empty() && is_fit(text.trim()) => text.trim().into(),
            Some(Err(Stop::Error(why))) if self.dialect == Dialect::Kyverno => {
                format!("failed to evaluate message expression: {why}")
            }
            _ => check.message.clone(),
        }
    }
}

/// What `validationActions` do to an object that fails. With none, it is denied.
pub(super) fn action(part: &Part<'_>, reader: &mut Reader<'_>) -> Action {
    let actions: Vec<_> = reader.list(part).iter().map(|it| reader.choice(it, &["Deny", "Audit", "Warn"])).collect();
    if actions.is_empty() || actions.contains(&"Deny") { Action::Enforce } else { Action::Audit }
}
