//! JUnit XML, and findings in it: a test suite for each policy, and a test case for each result.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, BytesText, Event};

use super::{message, sentence, subject, write_each};
use crate::policy::Outcome;
use crate::report::diagnostics::printable;
use crate::stage::policies::{Finding, Findings, Judged, Weight};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Success,
    Failure,
    Error,
    Skipped,
}

/// What a test case says. The message and details count only if it is no success.
#[derive(Clone)]
pub(crate) struct Words {
    pub class: String,
    pub name: String,
    pub message: String,
    pub details: String,
}

/// A name, and test cases whose words are made only as they are written.
pub(crate) type Suite<'a, T> = (&'a str, Vec<(Status, T)>);

pub(crate) fn write<T: Sync>(
    name: &str,
    suites: &[Suite<'_, T>],
    words: impl Fn(&T) -> Words + Sync,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut xml = Writer::new(out);
    let line =
        |xml: &mut Writer<&mut dyn Write>, event| xml.write_event(event).and_then(|()| xml.get_mut().write_all(b"\n"));
    line(&mut xml, Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    line(&mut xml, totals("testsuites", name, suites.iter().flat_map(|(_, cases)| cases).map(|(status, _)| *status)))?;
    for (name, cases) in suites {
        line(&mut xml, totals("testsuite", name, cases.iter().map(|(status, _)| *status)))?;
        write_each(cases, |(status, case)| test_case(*status, &words(case)).unwrap_or_default(), "", xml.get_mut())?;
        line(&mut xml, Event::End(BytesEnd::new("testsuite")))?;
    }
    line(&mut xml, Event::End(BytesEnd::new("testsuites")))
}

/// XML cannot hold control characters, nor these two, even as references.
fn legal(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn totals(tag: &'static str, name: &str, statuses: impl Iterator<Item = Status> + Clone) -> Event<'static> {
    let mut start = BytesStart::new(tag);
    start.extend_attributes([("name", legal(name).as_str()), ("tests", &statuses.clone().count().to_string())]);
    for (key, counted) in [("failures", Status::Failure), ("errors", Status::Error), ("skipped", Status::Skipped)] {
        start.push_attribute((key, statuses.clone().filter(|status| *status == counted).count().to_string().as_str()));
    }
    Event::Start(start)
}

fn test_case(status: Status, words: &Words) -> io::Result<String> {
    let mut xml = Writer::new(Vec::with_capacity(128));
    let case = xml
        .create_element("testcase")
        .with_attributes([("name", &*legal(&words.name)), ("classname", &legal(&words.class))]);
    let tag = match status {
        Status::Success => None,
        Status::Failure => Some("failure"),
        Status::Error => Some("error"),
        Status::Skipped => Some("skipped"),
    };
    match tag {
        None => case.write_empty()?,
        Some(tag) => case.write_inner_content(|xml| {
            let element = xml.create_element(tag).with_attribute(("message", &*legal(&words.message)));
            element.write_text_content(BytesText::new(&legal(&words.details))).map(drop)
        })?,
    };
    xml.get_mut().push(b'\n');
    String::from_utf8(xml.into_inner()).map_err(io::Error::other)
}

pub(super) fn show(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    let mut by_policy = BTreeMap::<_, Vec<_>>::new();
    for (object, finding) in findings.iter() {
        by_policy
            .entry(finding.verdict.rule.policy.full_name())
            .or_default()
            .push((status(finding), (object, finding)));
    }
    let suites: Vec<_> = by_policy.iter_mut().map(|(name, cases)| (name.as_str(), std::mem::take(cases))).collect();
    write("precast check", &suites, |(object, finding)| words(object, finding), out)
}

fn status(finding: &Finding) -> Status {
    match (finding.verdict.outcome, finding.weight) {
        (Outcome::Pass, _) => Status::Success,
        (Outcome::Skip, _) | (_, Weight::Tolerated) | (Outcome::Warn | Outcome::Undecided, Weight::Warning) => {
            Status::Skipped
        }
        (Outcome::Fail | Outcome::Warn, _) => Status::Failure,
        (Outcome::Error | Outcome::Undecided, _) => Status::Error,
    }
}

fn words(object: &Judged, finding: &Finding) -> Words {
    let place = || object.locate(finding).map(|location| format!("{location}: ")).unwrap_or_default();
    let remark = if finding.weight == Weight::Tolerated { "in the baseline: " } else { "" };
    Words {
        class: finding.verdict.rule.title(),
        name: subject(object),
        message: remark.to_owned() + &message(finding),
        details: if finding.weight == Weight::Clean { String::new() } else { place() + &sentence(object, finding) },
    }
}
