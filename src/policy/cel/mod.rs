//! Not written yet.

use super::{Definition, Library, Policy};
use crate::diagnostic::Diagnostic;

pub(crate) fn compile(_: &Definition<'_>, _: &Library<'_>, _: &mut Vec<Diagnostic>) -> Option<Box<dyn Policy>> {
    None
}
