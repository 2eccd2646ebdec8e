//! Pod security: what templates give on each Kubernetes version, and which pods a cluster then admits.

#[path = "../common/mod.rs"]
mod common;

mod cases;
mod prediction;
mod random;
mod servers;
mod standards;
mod support;
mod templates;
mod translation;
