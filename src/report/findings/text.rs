//! Findings in rustc's style. Repeats of one rule are listed under its first.

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{message, sentence, subject};
use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::policy::{Action, Delivery, Outcome};
use crate::report::diagnostics::{printable, to_text};
use crate::stage::policies::{Finding, Findings, Judged, Weight};

/// How many repeats of a warning a render lists. `check` lists all.
const FEW_REPEATS: usize = 3;

/// What a render says on standard error: nothing if all is well.
pub(crate) fn text(findings: &Findings, colour: bool) -> String {
    if findings.problems().next().is_none() {
        String::new()
    } else {
        groups(findings, FEW_REPEATS, colour) + &summary(findings)
    }
}

pub(super) fn full(findings: &Findings, colour: bool) -> String {
    groups(findings, usize::MAX, colour) + &summary(findings)
}

/// One for each problem, for hosts that take them one by one. Those that block are errors.
pub(crate) fn diagnostics(findings: &Findings) -> Vec<Diagnostic> {
    let problems: Vec<_> = findings.problems().collect();
    problems.par_iter().with_min_len(64).map(|(object, finding)| diagnostic(object, finding)).collect()
}

fn diagnostic(object: &Judged, finding: &Finding) -> Diagnostic {
    let (verdict, said) = (&finding.verdict, sentence(object, finding));
    let blocks = finding.weight == Weight::Blocking;
    let mut found = match verdict.outcome {
        Outcome::Undecided => Diagnostic::warning("undecided", said).help(match verdict.rule.policy.delivery {
            Delivery::Given if blocks => "supply what is missing, or let it through with `--undecided warn`",
            Delivery::Given => {
                "supply what is missing in the manifests, `--values-file`, `--userinfo` or `--context-file`"
            }
            Delivery::Deployed => "the cluster will decide; to know now, supply what is missing",
        }),
        Outcome::Error => Diagnostic::warning("policy-error", said)
            .help("correct the rule, or give the object the field that it reads"),
        _ => Diagnostic::warning("policy-violation", said).help(match verdict.action {
            Action::Enforce => "the rule is enforced: change the object, or exempt it",
            Action::Audit => "the rule only audits: change the object, or tolerate it with `--baseline`",
        }),
    };
    if blocks {
        found.severity = Severity::Error;
    }
    found = found.at(object.locate(finding)).related(object.trigger.clone(), "it is generated for this object");
    if let Some(cause) = verdict.field().and_then(|field| object.resource.written_by(field)) {
        let label = format!("the value is written by {}", cause.what());
        found = if cause.location().is_some() { found.related(cause.location(), label) } else { found.quoting(label) };
    }
    found.related(verdict.rule.location.clone(), "the rule")
}

fn groups(findings: &Findings, most_repeats: usize, colour: bool) -> String {
    let mut groups = IndexMap::<_, Vec<_>, foldhash::fast::RandomState>::default();
    for (object, finding) in findings.problems() {
        let key = (finding.weight, Arc::as_ptr(&finding.verdict.rule).addr(), finding.verdict.outcome);
        groups.entry(key).or_default().push((object, finding));
    }
    // What blocks comes last, beside the summary.
    groups.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    let groups: Vec<_> = groups.into_values().collect();
    groups.par_iter().map(|members| group(members, most_repeats, colour)).collect()
}

fn group(members: &[(&Judged, &Finding)], most_repeats: usize, colour: bool) -> String {
    let [(object, first), repeats @ ..] = members else { return String::new() };
    let mut text = to_text(&[diagnostic(object, first)], colour);
    if repeats.is_empty() {
        return text;
    }
    text.pop();
    text += &format!("  the same for {}:\n", counted(repeats.len(), "more object"));
    let shown = if first.weight == Weight::Blocking { repeats.len() } else { most_repeats.min(repeats.len()) };
    let line = |(object, finding): &(&Judged, &Finding)| {
        let place = object.locate(finding).map(|location| format!("{location}: ")).unwrap_or_default();
        let is_alike = finding.verdict.message() == first.verdict.message();
        let own = if is_alike { String::new() } else { format!(": {}", message(finding)) };
        format!("    {}\n", printable(&format!("{place}{}{own}", subject(object))))
    };
    text.par_extend(repeats[..shown].par_iter().with_min_len(64).map(line));
    if shown < repeats.len() {
        text += "    ... `precast check` lists them all\n";
    }
    text + "\n"
}

pub(super) fn summary(findings: &Findings) -> String {
    let counts = Outcome::ALL.map(|outcome| (findings.count(outcome), outcome));
    let total: usize = counts.iter().map(|(count, _)| count).sum();
    if total == 0 {
        return match findings.policies.len() {
            0 => "0 results: no policy is given with `--policy`, or found among the manifests\n".into(),
            _ => "0 results: no policy matches any object\n".into(),
        };
    }
    let shown = counts.iter().filter(|(count, outcome)| *count > 0 || matches!(outcome, Outcome::Pass | Outcome::Fail));
    let parts: Vec<_> = shown.map(|(count, outcome)| format!("{count} {}", outcome.name())).collect();
    let weighing = |weight| findings.iter().filter(|(_, finding)| finding.weight == weight).count();
    let remarks = [(weighing(Weight::Tolerated), "in the baseline"), (weighing(Weight::Blocking), "blocking")];
    let remarks: String =
        remarks.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}")).collect();
    format!("{}: {}{remarks}\n", counted(total, "result"), parts.join(", "))
}
