//! Renders Kubernetes manifests as a cluster's controllers and admission chain would leave them, with no cluster.

mod diagnostic;
mod expr;
mod input;
mod output;
mod patch;
mod policy;
mod report;
mod resource;
mod source;
mod stage;
mod wildcard;
pub mod yaml;

pub use diagnostic::{Diagnostic, Severity};
pub use resource::{Cause, Identity, Resource};
pub use source::{Location, Source};
