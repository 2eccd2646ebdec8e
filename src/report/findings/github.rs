//! Findings as workflow commands, which GitHub Actions shows as annotations on the lines they name.

use std::io::{self, Write};

use super::{sentence, text, write_each};
use crate::report::diagnostics::printable;
use crate::stage::policies::{Finding, Findings, Judged, Weight};

pub(super) fn show(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    write_each(&Vec::from_iter(findings.problems()), |(object, finding)| command(object, finding), "", out)?;
    out.write_all(text::summary(findings).as_bytes())
}

fn command(object: &Judged, finding: &Finding) -> String {
    let level = if finding.weight == Weight::Blocking { "error" } else { "warning" };
    let place = object
        .locate(finding)
        .map(|at| format!("file={},line={},col={},", property(at.file()), at.line(), at.column()));
    let title = property(&finding.verdict.rule.title());
    format!("::{level} {}title={title}::{}\n", place.unwrap_or_default(), data(&sentence(object, finding)))
}

fn data(text: &str) -> String {
    printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
