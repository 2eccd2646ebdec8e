//! Views of policy findings. Each is the same on every run: none holds a time or depends on a hash order.

mod github;
mod json;
pub(crate) mod junit;
mod kubernetes;
mod sarif;
mod text;

use std::io::{self, Write};

use rayon::prelude::*;

pub(crate) use kubernetes::ReportGroup;
pub(crate) use text::{diagnostics, text};

use crate::policy::Outcome;
use crate::stage::policies::{Finding, Findings, Judged, Violation};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Each violation at its line, and a summary
    #[default]
    Text,
    /// Every result, passes too
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML
    Junit,
    /// GitHub Actions annotations
    Github,
    /// Kubernetes policy reports
    PolicyReport,
    /// Each policy with `status.violations`
    PolicyStatus,
}

impl Format {
    /// Whether it shows passes and skips one by one.
    pub fn lists_everything(self) -> bool {
        matches!(self, Self::Json | Self::Junit | Self::PolicyReport)
    }
}

/// Writes the report of `precast check`.
pub(crate) fn show(
    findings: &Findings,
    format: Format,
    group: ReportGroup,
    colour: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        Format::Text => out.write_all(text::full(findings, colour).as_bytes()),
        Format::Json => json::show(findings, out),
        Format::Sarif => sarif::show(findings, out),
        Format::Junit => junit::show(findings, out),
        Format::Github => github::show(findings, out),
        Format::PolicyReport => kubernetes::policy_reports(findings, group, out),
        Format::PolicyStatus => kubernetes::policy_status(findings, out),
    }
}

/// Writes the text of each item, with `separator` between. Texts are made in parallel, a batch at a time, as a whole
/// report can be many times the size of the input.
fn write_each<T: Sync>(
    items: &[T],
    text: impl Fn(&T) -> String + Sync,
    separator: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut before = "";
    for batch in items.chunks(items.len().div_ceil(32).clamp(16, 4096)) {
        for text in batch.par_iter().map(&text).collect::<Vec<_>>() {
            out.write_all(std::mem::replace(&mut before, separator).as_bytes())?;
            out.write_all(text.as_bytes())?;
        }
    }
    Ok(())
}

/// `Deployment shop/web`.
fn subject(object: &Judged) -> String {
    format!("{} {}", object.resource.kind(), Violation::name_of(&object.resource))
}

/// The policy's message on one line.
fn message(finding: &Finding) -> String {
    let lines = finding.verdict.message().lines().map(str::trim);
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A finding that is not clean, in one sentence.
fn sentence(object: &Judged, finding: &Finding) -> String {
    let (subject, rule, message) = (subject(object), finding.verdict.rule.title(), message(finding));
    let colon = if message.is_empty() { "" } else { ": " };
    match finding.verdict.outcome {
        Outcome::Undecided => format!("{rule} is undecided for {subject}{colon}{message}"),
        Outcome::Error => format!("{rule} cannot be evaluated for {subject}{colon}{message}"),
        _ => format!("{subject} fails {rule}{colon}{message}"),
    }
}

/// Compact JSON. The types here have string keys only, so it cannot fail.
fn to_json(data: &impl serde::Serialize) -> String {
    serde_json::to_string(data).unwrap_or_default()
}
