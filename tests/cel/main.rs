//! CEL policies: recorded and live comparisons with kube-apiserver and the Kyverno CLI, and what only precast does.

#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod differential;
mod effects;
mod limits;
mod recorded;
mod scenario;
mod suite;
mod support;
mod undecided;
