//! How suites came out, as text, JSON or JUnit.

use std::io::{self, Write};

use serde_json::json;

use super::{Case, Suite};
use crate::diagnostic::{Diagnostic, counted};
use crate::report::diagnostics::{printable, to_text};
use crate::report::findings::junit::{self, Status, Words};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Junit,
}

pub(crate) fn show(suites: &[Suite], format: Format, colour: bool, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => out.write_all(text(suites, colour).as_bytes()),
        Format::Json => writeln!(out, "{:#}", as_json(suites)),
        Format::Junit => {
            junit::write("precast test", &Vec::from_iter(suites.iter().map(test_suite)), Words::clone, out)
        }
    }
}

impl Case {
    fn title(&self) -> String {
        format!("{}{}{} on {}", self.policy, if self.rule.is_empty() { "" } else { "/" }, self.rule, self.resource)
    }

    fn contrast(&self) -> String {
        format!("expected {}, actual {}", self.expected, self.actual)
    }
}

/// The numbers of failed suites, of results and of mismatches.
fn totals(suites: &[Suite]) -> (usize, usize, usize) {
    let failed = suites.iter().filter(|suite| suite.is_broken() || suite.mismatches().next().is_some()).count();
    (failed, suites.iter().map(|suite| suite.cases.len()).sum(), suites.iter().flat_map(Suite::mismatches).count())
}

fn text(suites: &[Suite], colour: bool) -> String {
    let mismatch = |case: &Case| {
        Diagnostic::error("test-mismatch", format!("{}: {}", case.title(), case.contrast()))
            .at(case.location.clone())
            .quoting(case.details.join("\n"))
            .help("correct the policy, or the expectation")
    };
    let mut text = to_text(&suites.iter().flat_map(Suite::mismatches).map(mismatch).collect::<Vec<_>>(), colour);
    for suite in suites {
        let (missed, results) = (suite.mismatches().count(), counted(suite.cases.len(), "result"));
        let file = printable(&suite.file);
        text += &match missed {
            _ if suite.is_broken() => format!("FAIL  {file} (has errors)\n"),
            0 => format!("ok    {file} ({results})\n"),
            _ => format!("FAIL  {file} ({missed} of {results})\n"),
        };
    }
    let (failed, results, missed) = totals(suites);
    let (passed, met) = (suites.len() - failed, results - missed);
    text + &format!("\nsuites: {passed} passed, {failed} failed; results: {met} as expected, {missed} not\n")
}

fn as_json(suites: &[Suite]) -> serde_json::Value {
    let case = |case: &Case| {
        json!({
            "policy": case.policy, "rule": case.rule, "resource": case.resource, "expected": case.expected,
            "actual": case.actual, "ok": case.is_met, "details": case.details, "line": case.location.line(),
        })
    };
    let suite = |suite: &Suite| {
        let errors: Vec<_> = suite.diagnostics.iter().filter(|it| it.is_error()).map(Diagnostic::to_string).collect();
        json!({"file": suite.file, "errors": errors, "results": suite.cases.iter().map(case).collect::<Vec<_>>()})
    };
    let (failed, results, missed) = totals(suites);
    json!({
        "suites": suites.iter().map(suite).collect::<Vec<_>>(),
        "summary": {"suites": suites.len(), "failedSuites": failed, "results": results, "mismatches": missed},
    })
}

fn test_suite(suite: &Suite) -> junit::Suite<'_, Words> {
    let words = |name, message, details| Words { class: suite.file.clone(), name, message, details };
    let case = |case: &Case| {
        let status = if case.is_met { Status::Success } else { Status::Failure };
        (status, words(case.title(), case.contrast(), case.details.join("; ")))
    };
    let error =
        |error: &Diagnostic| (Status::Error, words(error.code.into(), error.message.clone(), error.to_string()));
    let errors = suite.diagnostics.iter().filter(|it| it.is_error()).map(error);
    (&suite.file, errors.chain(suite.cases.iter().map(case)).collect())
}
