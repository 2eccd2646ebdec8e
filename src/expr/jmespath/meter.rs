//! Bounds the work and the data of one evaluation.

use std::cell::Cell;

use super::{Error, Result};
use crate::yaml::Value;

const MOST_STEPS: usize = 4_000_000;
const BYTES_PER_STEP: usize = 8;
const MOST_DEPTH: usize = 256;
/// Keeps evaluation within a thread's stack.
const MOST_NESTING: usize = 512;

/// Counts steps: one for each value visited or made, and one for a few bytes of text.
#[derive(Default)]
pub(crate) struct Meter {
    steps: Cell<usize>,
    nesting: Cell<usize>,
}

impl Meter {
    pub(crate) fn charge(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > MOST_STEPS {
            return Err(Error::Limit(format!("the rule takes more than {MOST_STEPS} steps to evaluate")));
        }
        Ok(())
    }

    /// Runs `work` as so many `levels` of recursion.
    pub(crate) fn nest<T>(&self, levels: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.nesting.get();
        if outer + levels > MOST_NESTING {
            return Err(Error::Limit(format!("expressions and variables nest more than {MOST_NESTING} levels deep")));
        }
        self.charge(1)?;
        self.nesting.set(outer + levels);
        let result = work();
        self.nesting.set(outer);
        result
    }

    pub(crate) fn charge_text(&self, bytes: usize) -> Result<()> {
        self.charge(1 + bytes / BYTES_PER_STEP)
    }

    /// Charges for all of `value`. Sharing makes a copy free, so copies of copies would otherwise grow unseen.
    pub(crate) fn weigh(&self, value: &Value) -> Result<()> {
        self.weigh_at(value, 0)
    }

    fn weigh_at(&self, value: &Value, depth: usize) -> Result<()> {
        if depth > MOST_DEPTH {
            return Err(Error::Limit(format!("the rule makes a value more than {MOST_DEPTH} levels deep")));
        }
        self.charge_text(value.text().len())?;
        match value {
            Value::List(items) => items.iter().try_for_each(|item| self.weigh_at(item, depth + 1)),
            Value::Map(map) => map.iter().try_for_each(|(key, item)| {
                self.charge(key.len() / BYTES_PER_STEP)?;
                self.weigh_at(item, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}
