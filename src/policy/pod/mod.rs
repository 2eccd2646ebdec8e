//! Not written yet.

use super::{Cluster, Library, Policy};
use crate::diagnostic::Diagnostic;
use crate::yaml::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {}

pub(crate) fn is_policy(_: &Value) -> bool {
    false
}

pub(crate) fn policies(_: &Setup, _: &Library<'_>, _: &Cluster<'_>, _: &mut Vec<Diagnostic>) -> Vec<Box<dyn Policy>> {
    Vec::new()
}
