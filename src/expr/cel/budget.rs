//! What one evaluation may spend.

use std::cell::Cell;

use super::{Dialect, Error, Result};

const EXPRESSION_COST: u64 = 1_000_000;
const POLICY_COST: u64 = 10_000_000;
/// Values built or compared, so memory stays under about 200 MB.
const MOST_WORK: u64 = 8_000_000;
const BYTES_PER_WORK: usize = 16;

/// Two meters. *Cost* follows the API server's, so that what it would cancel does not pass here.
/// *Work* counts what that model takes to be free, such as copying a list.
pub(super) struct Budget {
    cost: Cell<u64>,
    ceiling: Cell<u64>,
    per_expression: u64,
    work: Cell<u64>,
}

/// What is set aside while an inner expression runs on its own allowance.
pub(super) struct Allowance(u64);

impl Budget {
    pub fn new(dialect: Dialect) -> Self {
        let per_expression = if dialect == Dialect::Kubernetes { EXPRESSION_COST } else { POLICY_COST };
        Self { cost: Cell::new(0), ceiling: Cell::new(POLICY_COST), per_expression, work: Cell::new(0) }
    }

    pub fn begin_expression(&self) -> Allowance {
        let ceiling = self.ceiling.replace(POLICY_COST.min(self.cost.get() + self.per_expression));
        Allowance(ceiling.saturating_sub(self.cost.get()))
    }

    pub fn end_expression(&self, Allowance(left): Allowance) {
        self.ceiling.set(POLICY_COST.min(self.cost.get() + left));
    }

    #[inline]
    pub fn cost(&self, units: usize) -> Result<()> {
        let cost = self.cost.get().saturating_add(units as u64).min(POLICY_COST + 1);
        self.cost.set(cost);
        if cost <= self.ceiling.get() {
            Ok(())
        } else {
            Err(Error::Exhausted("operation cancelled: actual cost limit exceeded"))
        }
    }

    /// The cost of reading `bytes` of text.
    pub fn scan(&self, bytes: usize) -> Result<()> {
        self.cost(bytes.div_ceil(10))
    }

    #[inline]
    pub fn work(&self, values: usize) -> Result<()> {
        let work = self.work.get().saturating_add(values as u64);
        self.work.set(work);
        if work <= MOST_WORK {
            Ok(())
        } else {
            Err(Error::Exhausted("operation cancelled: too many values were built or compared"))
        }
    }

    pub fn bytes(&self, bytes: usize) -> Result<()> {
        self.work(bytes / BYTES_PER_WORK)
    }
}
