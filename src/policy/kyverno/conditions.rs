//! The `any` and `all` lists of preconditions, `deny` and exceptions.

use super::operators::{OPERATORS, Operator};
use super::spot::Spot;
use crate::expr::jmespath::{Error, Result, Scope};
use crate::expr::template::Template;
use crate::yaml::Value;

/// Comparing two short strings costs a fraction of a step.
const COMPARISONS_PER_STEP: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Conditions {
    /// An empty list does not hold, while an absent one does.
    any: Option<Vec<Condition>>,
    all: Vec<Condition>,
}

#[derive(Debug)]
pub(super) struct Condition {
    pub key: Template,
    operator: Operator,
    pub value: Template,
    pub message: Message,
}

/// A text for the user, with placeholders.
#[derive(Debug)]
pub(super) struct Message {
    written: Value,
    template: Template,
}

impl Message {
    pub fn read(spot: &Spot<'_>) -> Self {
        let written = spot.text().into();
        Self { template: spot.placeholders_of(&written), written }
    }

    /// As it is written, if a placeholder has no value.
    pub fn render(&self, scope: &dyn Scope) -> String {
        let rendered = self.template.render(scope).unwrap_or_else(|_| self.written.clone());
        rendered.as_str().map_or_else(|| rendered.to_string(), Into::into)
    }
}

impl Conditions {
    /// A bare list is the old spelling of `all`.
    pub fn read(spot: &Spot<'_>) -> Self {
        if spot.value.as_list().is_some() {
            return Self { any: None, all: spot.each(Condition::read) };
        }
        spot.knows("any all");
        Self {
            any: spot.present("any").map(|any| any.each(Condition::read)),
            all: spot.get("all").each(Condition::read),
        }
    }

    pub fn hold(&self, scope: &dyn Scope) -> Result<bool> {
        Ok(self.grounds(scope)?.is_some())
    }

    /// The conditions that make these hold, if they do.
    pub fn grounds(&self, scope: &dyn Scope) -> Result<Option<impl Iterator<Item = &Condition>>> {
        // Kyverno evaluates both lists, so an error in either counts.
        let any = match self.any.as_ref().map(|any| find(any, true, scope)).transpose() {
            Err(error) if !matches!(error, Error::Undecided(_)) => return Err(error),
            any => any,
        };
        match (any, find(&self.all, false, scope)) {
            (_, Ok(Some(_))) | (Ok(Some(None)), Ok(_) | Err(Error::Undecided(_))) => Ok(None),
            (any, all) => Ok(Some(all.and(any)?.flatten().into_iter().chain(&self.all))),
        }
    }
}

/// The first condition that comes out as `wanted`. One that is undecided matters only if there is none.
fn find<'a>(conditions: &'a [Condition], wanted: bool, scope: &dyn Scope) -> Result<Option<&'a Condition>> {
    let mut outcome = Ok(None);
    for condition in conditions {
        match condition.holds(scope) {
            Ok(holds) if holds == wanted => return Ok(Some(condition)),
            Ok(_) => {}
            Err(undecided @ Error::Undecided(_)) => outcome = outcome.and(Err(undecided)),
            Err(error) => return outcome.and(Err(error)),
        }
    }
    outcome
}

impl Condition {
    fn read(spot: &Spot<'_>) -> Self {
        spot.knows("key operator value message").one_of(&["operator"]);
        Self {
            key: spot.get("key").template(),
            operator: spot.get("operator").choice(OPERATORS).unwrap_or(Operator::Equals),
            value: spot.get("value").template(),
            message: Message::read(&spot.get("message")),
        }
    }

    fn holds(&self, scope: &dyn Scope) -> Result<bool> {
        let (key, value) = (self.key.render(scope)?, self.value.render(scope)?);
        let listed = value.items().len() + value.text().matches(',').count();
        scope.meter().charge(key.items().len().max(1).saturating_mul(listed) / COMPARISONS_PER_STEP)?;
        Ok(self.operator.holds(&key, &value))
    }
}
