//! Findings as Kubernetes objects: policy reports, and policies with their violations as status.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::write_each;
use crate::policy::secrets::MASK;
use crate::policy::{About, Outcome};
use crate::resource::CONFIG_API_VERSION;
use crate::stage::policies::{Finding, Findings, Judged, Violation};
use crate::yaml::{Map, Str, Value, path, to_yaml};

/// The API group of policy reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ReportGroup {
    /// PolicyReport and ClusterPolicyReport
    #[default]
    #[value(name = "wgpolicyk8s.io", alias = "wgpolicyk8s")]
    WorkingGroup,
    /// Report and ClusterReport
    #[value(name = "openreports.io", alias = "openreports")]
    OpenReports,
}

/// A map of those fields that are neither null nor an empty string.
fn fields<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null() && value.as_str() != Some("")).collect::<Map>().into()
}

fn head(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let metadata = fields([("name", name.into()), ("namespace", namespace.into())]);
    fields([("apiVersion", api_version.into()), ("kind", kind.into()), ("metadata", metadata)])
}

fn document(object: &Value) -> String {
    ["---\n", &to_yaml(object)].concat()
}

/// A report for each namespace, and one for the objects that are in none.
pub(super) fn policy_reports(findings: &Findings, group: ReportGroup, out: &mut dyn Write) -> io::Result<()> {
    let mut by_namespace = BTreeMap::<&str, Vec<&Judged>>::new();
    for object in findings.objects.iter().filter(|object| !object.findings.is_empty()) {
        by_namespace.entry(object.resource.namespace()).or_default().push(object);
    }
    if by_namespace.is_empty() {
        by_namespace.insert("", Vec::new());
    }
    write_each(
        &Vec::from_iter(by_namespace),
        |(namespace, objects)| document(&report(namespace, objects, group)),
        "",
        out,
    )
}

/// The report APIs have no `undecided`, and it must not read as a pass.
fn reported(finding: &Finding) -> Outcome {
    if finding.verdict.outcome == Outcome::Undecided { Outcome::Error } else { finding.verdict.outcome }
}

fn report(namespace: &str, objects: &[&Judged], group: ReportGroup) -> Value {
    let (api_version, kind) = match group {
        ReportGroup::WorkingGroup => ("wgpolicyk8s.io/v1alpha2", "PolicyReport"),
        ReportGroup::OpenReports => ("openreports.io/v1alpha1", "Report"),
    };
    let scope = if namespace.is_empty() { "Cluster" } else { "" };
    let mut report = head(api_version, &format!("{scope}{kind}"), namespace, "precast");
    let all = objects.iter().flat_map(|object| &object.findings);
    let count = |outcome: &Outcome| (outcome.name(), all.clone().filter(|it| reported(it) == *outcome).count() as i64);
    let summary: Map = Outcome::ALL.iter().filter(|outcome| **outcome != Outcome::Undecided).map(count).collect();
    if group == ReportGroup::OpenReports {
        _ = report.set(&path!["source"], "precast");
    }
    _ = report.set(&path!["summary"], summary);
    _ = report.set(&path!["results"], objects.iter().flat_map(|object| results(object)).collect::<Value>());
    report
}

fn results(object: &Judged) -> impl Iterator<Item = Value> {
    let resource = &object.resource;
    let references = Value::from(vec![fields([
        ("apiVersion", resource.api_version().into()),
        ("kind", resource.kind().into()),
        ("namespace", resource.namespace().into()),
        ("name", resource.name().into()),
    ])]);
    object.findings.iter().map(move |finding| {
        let (verdict, policy) = (&finding.verdict, &finding.verdict.rule.policy);
        let severity = policy.note("severity").filter(|it| ["critical", "high", "medium", "low", "info"].contains(it));
        let is_undecided = verdict.outcome == Outcome::Undecided;
        fields([
            ("policy", policy.full_name().into()),
            ("rule", verdict.rule.name.clone().into()),
            ("result", reported(finding).name().into()),
            ("message", verdict.message().into()),
            ("resources", references.clone()),
            ("scored", policy.is_scored().into()),
            ("severity", severity.unwrap_or_default().into()),
            ("category", policy.note("category").unwrap_or_default().into()),
            ("source", "precast".into()),
            ("properties", if is_undecided { fields([("undecided", "true".into())]) } else { Value::Null }),
        ])
    })
}

/// Each policy as it is written, with `status.violations`. Pod Security has no object, so it gets a bare one.
pub(super) fn policy_status(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    let key = |about: &About| (about.kind.clone(), about.full_name());
    let mut policies: indexmap::IndexMap<(Str, Str), (Value, BTreeSet<Violation>)> =
        findings.policies.iter().map(|(about, body)| (key(about), (without_secrets(body), BTreeSet::new()))).collect();
    for (object, finding) in findings.violations() {
        let about = &finding.verdict.rule.policy;
        let api_version = if about.api_version.is_empty() { CONFIG_API_VERSION } else { &about.api_version };
        let bare = || (head(api_version, &about.kind, &about.namespace, &about.name), BTreeSet::new());
        policies
            .entry(key(about))
            .or_insert_with(bare)
            .1
            .insert(Violation::new(&finding.verdict.rule, &object.resource));
    }
    let with_status = |(policy, violations): &(Value, BTreeSet<Violation>)| {
        let entry = |it: Violation| {
            Value::Map(Map::from_iter([("kind", it.kind), ("resource", it.resource), ("rule", it.rule)]))
        };
        let mut policy = policy.clone();
        _ = policy.set(&path!["status"], fields([("violations", violations.iter().cloned().map(entry).collect())]));
        document(&policy)
    };
    write_each(&Vec::from_iter(policies.into_values()), with_status, "", out)
}

/// A policy that generates or patches Secrets may spell out their values.
fn without_secrets(policy: &Value) -> Value {
    fn mask(value: &Value, key: &str) -> Value {
        let holds_values = matches!(key.trim_matches(['+', '=', '(', ')']), "data" | "stringData")
            && value.entries().all(|(_, value)| value.as_map().is_none());
        match value {
            Value::Map(map) if holds_values => map.keys().map(|key| (key.clone(), MASK)).collect::<Map>().into(),
            Value::Map(map) => map.iter().map(|(key, value)| (key.clone(), mask(value, key))).collect::<Map>().into(),
            Value::List(items) => items.iter().map(|item| mask(item, "")).collect(),
            Value::Str(text) if matches!(key, "patchesJson6902" | "expression") && writes_data(text) => MASK.into(),
            _ => value.clone(),
        }
    }
    fn writes_data(text: &str) -> bool {
        ["/data", "stringData", "data:", "data\":", "data':"].iter().any(|mark| text.contains(mark))
    }
    let text = policy["spec"].to_string();
    let is_about_secrets =
        text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| matches!(word, "Secret" | "secrets"));
    if is_about_secrets { mask(policy, "") } else { policy.clone() }
}
