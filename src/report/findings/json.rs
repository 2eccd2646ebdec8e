//! Every result as JSON, one to a line.

use rayon::prelude::*;
use serde::Serialize;

use super::to_json;
use crate::policy::{Action, Outcome};
use crate::source::Location;
use crate::stage::policies::{Finding, Findings, Judged, Weight};
use crate::yaml::{Map, Path, Str};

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

pub(super) fn show(findings: &Findings) -> String {
    let mut text = String::from("{\"results\": [");
    // In batches, so that the rows are never held twice.
    for batch in findings.objects.chunks(512) {
        text.par_extend(batch.par_iter().map(rows));
    }
    if text.ends_with(',') {
        text.pop();
    }
    let summary: Map =
        Outcome::ALL.into_iter().map(|outcome| (outcome.name(), findings.count(outcome) as i64)).collect();
    text + &format!("\n], \"summary\": {}}}\n", crate::yaml::Value::Map(summary))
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
        text.extend(["\n", &to_json(&row), ","]);
    }
    text
}
