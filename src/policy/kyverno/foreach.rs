//! What the `foreach` lists of validate, mutate and generate rules have in common.

use super::conditions::Conditions;
use super::context::{self, Entry, Expression};
use super::frame::Frame;
use super::spot::Spot;
use crate::expr::jmespath::{Result, Scope};
use crate::yaml::Value;

/// Context entries, and the preconditions that are tried with them. Rules and targets have these too.
#[derive(Debug, Default)]
pub(super) struct Gate {
    pub entries: Vec<Entry>,
    preconditions: Conditions,
}

impl Gate {
    pub fn read(spot: &Spot<'_>) -> Self {
        Self { entries: context::read_entries(spot), preconditions: Conditions::read(&spot.get("preconditions")) }
    }

    pub fn is_open(&self, frame: &Frame<'_>) -> Result<bool> {
        self.preconditions.hold(&frame.scope()).map_err(|error| error.during("failed to evaluate preconditions"))
    }
}

pub(super) struct Foreach<T> {
    list: Expression,
    pub gate: Gate,
    pub body: T,
}

impl<T> Foreach<T> {
    /// Reads a list of loops, whose bodies may have the keys in `body_keys`.
    pub fn read_all(spot: &Spot<'_>, body_keys: &str, read_body: fn(&Spot<'_>) -> T) -> Vec<Self> {
        spot.each(|it| {
            it.knows(&format!("list context preconditions {body_keys}"));
            Self { list: Expression::read(&it.get("list")), gate: Gate::read(it), body: read_body(it) }
        })
    }

    /// The elements with their indices, less those that are null. What is not a list is one element.
    pub fn elements(&self, scope: &dyn Scope) -> Result<Vec<(usize, Value)>> {
        let list = self.list.evaluate(None, scope).map_err(|error| error.during("failed to evaluate the list"))?;
        let items = list.as_list().map_or(std::slice::from_ref(&list), |items| items);
        scope.meter().charge(items.len())?;
        Ok(items.iter().cloned().enumerate().filter(|(_, element)| !element.is_null()).collect())
    }
}
