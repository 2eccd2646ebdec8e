//! Views of diagnostics and findings.

pub(crate) mod diagnostics;
