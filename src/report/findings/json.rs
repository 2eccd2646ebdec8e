//! Every result as JSON, one to a line.

use std::io::{self, Write};

use serde::Serialize;

use super::{to_json, write_each};
use crate::policy::{Action, Outcome};
use crate::source::Location;
use crate::stage::policies::{Finding, Findings, Judged, Weight};
use crate::yaml::{Map, Path, Str, Value};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct Reference<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
struct Row<'a> {
    policy: Str,
    rule: &'a str,
    resource: Reference<'a>,
    result: Outcome,
    message: &'a str,
    file: Option<&'a str>,
    line: Option<usize>,
    #[serde(flatten)]
    problem: Option<Problem>,
}

/// What only a result that is not clean has.
#[derive(Serialize)]
struct Problem {
    column: Option<usize>,
    field: Option<String>,
    action: Action,
    blocking: bool,
    baseline: bool,
}

pub(super) fn show(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    let objects: Vec<_> = findings.objects.iter().filter(|object| !object.findings.is_empty()).collect();
    let summary: Map =
        Outcome::ALL.into_iter().map(|outcome| (outcome.name(), findings.count(outcome) as i64)).collect();
    writeln!(out, "{{\"results\": [")?;
    write_each(&objects, |object| rows(object), ",\n", out)?;
    writeln!(out, "\n], \"summary\": {}}}", Value::Map(summary))
}

fn rows(object: &Judged) -> String {
    let (api_version, identity) = (object.resource.api_version(), object.resource.identity());
    let resource =
        Reference { api_version, kind: &identity.kind, namespace: &identity.namespace, name: &identity.name };
    let own = object.resource.locate(&[]);
    let own_line = own.as_ref().map(Location::line);
    let mut text = String::new();
    for finding @ Finding { verdict, weight } in &object.findings {
        let field = verdict.field().and_then(|_| object.locate(finding));
        let location = field.as_ref().or(own.as_ref());
        let row = Row {
            policy: verdict.rule.policy.full_name(),
            rule: &verdict.rule.name,
            resource,
            result: verdict.outcome,
            message: verdict.message(),
            file: location.map(Location::file),
            line: field.as_ref().map(Location::line).or(own_line),
            problem: (*weight != Weight::Clean).then(|| Problem {
                column: location.map(Location::column),
                field: verdict.field().map(Path::to_string),
                action: verdict.action,
                blocking: *weight == Weight::Blocking,
                baseline: *weight == Weight::Tolerated,
            }),
        };
        text.extend([if text.is_empty() { "" } else { ",\n" }, &to_json(&row)]);
    }
    text
}
