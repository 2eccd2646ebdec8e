//! Findings as SARIF 2.1.0.

use std::io::{self, Write};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::{sentence, subject, to_json, write_each};
use crate::policy::{Outcome, Rule};
use crate::source::Location;
use crate::stage::policies::{Finding, Findings, Judged, Weight};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    rule_id: &'a str,
    rule_index: usize,
    level: &'a str,
    message: Text,
    locations: Vec<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suppressions: Option<serde_json::Value>,
    properties: Properties,
}

#[derive(Serialize)]
struct Text {
    text: String,
}

#[derive(Serialize)]
struct Properties {
    result: Outcome,
    resource: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    physical_location: PhysicalLocation,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: Artifact,
    region: Region,
}

#[derive(Serialize)]
struct Artifact {
    uri: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: usize,
    start_column: usize,
}

pub(super) fn show(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    let mut rules = IndexMap::<String, &Rule, foldhash::fast::RandomState>::default();
    let mut listed = Vec::new();
    for (object, finding) in findings.iter().filter(|(_, finding)| finding.weight != Weight::Clean) {
        let (index, _) = rules.insert_full(finding.verdict.rule.title(), &finding.verdict.rule);
        listed.push((index, object, finding));
    }
    let ids: Vec<_> = rules.keys().collect();
    let descriptors: Vec<_> = rules.iter().map(|(id, rule)| descriptor(id, rule)).collect();
    let tool = json!({"driver": {"name": "precast", "version": env!("CARGO_PKG_VERSION"), "rules": descriptors}});
    writeln!(out, r#"{{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [{{"#)?;
    writeln!(out, r#""tool": {tool}, "columnKind": "unicodeCodePoints", "results": ["#)?;
    write_each(&listed, |&(index, object, finding)| to_json(&row(ids[index], index, object, finding)), ",\n", out)?;
    writeln!(out, "\n]}}]}}")
}

fn descriptor(id: &str, rule: &Rule) -> serde_json::Value {
    let title = rule.policy.note("title").unwrap_or(id);
    let description = rule.policy.note("description").unwrap_or(title).trim();
    let mut properties = json!({"tags": Vec::from_iter(rule.policy.note("category"))});
    if let Some(severity) = rule.policy.note("severity") {
        properties["severity"] = severity.into();
    }
    json!({"id": id, "shortDescription": {"text": title}, "fullDescription": {"text": description}, "properties": properties})
}

fn row<'a>(rule_id: &'a str, rule_index: usize, object: &Judged, finding: &Finding) -> Row<'a> {
    let place = |location: Location| {
        let artifact_location = Artifact { uri: uri(location.file()) };
        let region = Region { start_line: location.line(), start_column: location.column() };
        Place { physical_location: PhysicalLocation { artifact_location, region } }
    };
    let is_tolerated = finding.weight == Weight::Tolerated;
    Row {
        rule_id,
        rule_index,
        level: if finding.weight == Weight::Blocking { "error" } else { "warning" },
        message: Text { text: sentence(object, finding) },
        locations: object.locate(finding).map(place).into_iter().collect(),
        suppressions: is_tolerated.then(|| json!([{"kind": "external", "justification": "in the baseline"}])),
        properties: Properties { result: finding.verdict.outcome, resource: subject(object) },
    }
}

/// A path as a URI reference.
fn uri(path: &str) -> String {
    let encode = |segment: &str| {
        url::form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20")
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &path.split('/').map(encode).collect::<Vec<_>>().join("/")
}
