//! Not written yet.

use crate::stage::policies::Findings;

pub(crate) fn text(_: &Findings, _: bool) -> String {
    String::new()
}

pub(crate) fn diagnostics(_: &Findings) -> Vec<crate::Diagnostic> {
    Vec::new()
}
