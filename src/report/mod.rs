//! Views of diagnostics and findings.

pub(crate) mod diagnostics;
pub(crate) mod diff;
pub(crate) mod findings;
