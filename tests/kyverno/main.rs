//! Kyverno's ClusterPolicy and Policy: recorded and live comparisons with its CLI, and what only precast does.

#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod generated;
mod mangled;
mod offline;
mod recorded;
mod suites;
mod tools;
