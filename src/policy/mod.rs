//! Every kind of policy, compiled once to a [`Policy`] that answers a [`Request`] with [`Verdict`]s.

pub(crate) mod cel;
mod cluster;
mod engine;
mod filters;
pub(crate) mod kyverno;
mod library;
pub(crate) mod load;
mod mocks;
pub(crate) mod pod;
mod request;
pub(crate) mod secrets;
pub(crate) mod side_files;
mod values;
mod verdict;

pub(crate) use cluster::{Cluster, Learnt, Lookup, Requester, View};
pub(crate) use engine::{Choice, Engine, Route, patched};
pub(crate) use library::{About, Definition, Delivery, Library, Role};
pub(crate) use mocks::{Mocks, Response};
pub(crate) use request::{Kind, Operation, Request};
pub(crate) use values::{Setting, Values};
pub(crate) use verdict::{Action, Effect, Outcome, Rule, Verdict};

/// What a rule does. A run takes the phases in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Changes the request's object: a pass carries [`Effect::Patched`], and the next rule sees that.
    Mutate,
    /// Changes other objects: one verdict for each, with [`Effect::Target`].
    MutateExisting,
    /// A pass carries [`Effect::Generated`].
    Generate,
    Validate,
}

/// A compiled policy, with its bindings and exceptions. Evaluation is pure, and runs on many threads.
///
/// The engine confines a namespaced policy to its namespace, applies Kyverno's resource filters, turns the
/// failures of an unscored policy into warnings, and keeps Secret values out of messages.
pub(crate) trait Policy: Send + Sync {
    /// Whether a rule of this phase could match an object of this kind. Asked once for each kind in a run.
    fn acts_on(&self, phase: Phase, kind: &Kind) -> bool;

    /// Adds a verdict for each rule of this phase that matches, in rule order.
    fn apply(&self, phase: Phase, request: &Request<'_>, verdicts: &mut Vec<Verdict>);
}
