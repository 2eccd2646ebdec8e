//! Not written yet.

use super::Context;
use crate::diagnostic::Diagnostic;
use crate::resource::{Resource, ResourceSet};

#[derive(Clone, Default)]
pub(crate) struct Settings;

#[derive(Default)]
pub(crate) struct Findings;

impl Findings {
    pub fn blocks(&self) -> bool {
        false
    }
}

pub(crate) fn run(
    _: &Settings,
    _: &Context,
    _: &crate::policy::pod::Setup,
    _: &dyn Fn(&mut Resource) -> Vec<Diagnostic>,
    _: &mut ResourceSet,
    _: &mut Vec<Diagnostic>,
) -> Findings {
    Findings
}
