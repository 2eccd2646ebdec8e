//! Findings as JUnit XML: a test suite for each policy, and a test case for each result.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{message, sentence, subject};
use crate::policy::Outcome;
use crate::report::diagnostics::printable;
use crate::stage::policies::{Finding, Findings, Judged, Weight};

pub(super) fn show(findings: &Findings) -> String {
    let mut suites = BTreeMap::new();
    for (object, finding) in findings.iter() {
        let policy = finding.verdict.rule.policy.full_name();
        let suite = suites.entry(policy).or_insert_with_key(|name| TestSuite::new(name.as_str()));
        let mut case = TestCase::new(subject(object), status(object, finding));
        case.set_classname(finding.verdict.rule.title());
        suite.add_test_case(case);
    }
    document("precast check", suites.into_values())
}

fn status(object: &Judged, finding: &Finding) -> TestCaseStatus {
    let skipped = |reason: &str| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(reason);
        status
    };
    let kind = match (finding.verdict.outcome, finding.weight) {
        (Outcome::Pass, _) => return TestCaseStatus::success(),
        (Outcome::Skip, _) => return skipped(&message(finding)),
        (_, Weight::Tolerated) => return skipped(&format!("in the baseline: {}", message(finding))),
        (Outcome::Warn | Outcome::Undecided, Weight::Warning) => return skipped(&sentence(object, finding)),
        (Outcome::Fail | Outcome::Warn, _) => NonSuccessKind::Failure,
        (Outcome::Error | Outcome::Undecided, _) => NonSuccessKind::Error,
    };
    let place = object.locate(finding).map(|location| format!("{location}: ")).unwrap_or_default();
    trouble(kind, &message(finding), &printable(&(place + &sentence(object, finding))))
}

pub(crate) fn trouble(kind: NonSuccessKind, message: &str, description: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message).set_description(description);
    status
}

pub(crate) fn document(name: &str, suites: impl IntoIterator<Item = TestSuite>) -> String {
    let mut report = Report::new(name);
    report.add_test_suites(suites);
    // The writer drops the control characters that XML cannot hold, but not these two. Writing to memory cannot fail.
    let text = report.to_string().unwrap_or_default();
    if text.contains(['\u{fffe}', '\u{ffff}']) { text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}") } else { text }
}
