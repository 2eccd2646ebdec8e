//! Runs a suite's resources through its policies, in the order of Kyverno's CLI.

use std::collections::BTreeSet;

use super::file::Test;
use super::load::Inputs;
use crate::diagnostic::Diagnostic;
use crate::policy::{About, Choice, Cluster, Definition, Delivery, Engine, Kind, Library, Operation, Phase, Request};
use crate::policy::{Verdict, View, patched, pod};
use crate::yaml::{Str, Value};

/// One request, and all that the policies said to it.
pub(super) struct Observed {
    /// The object's name, or the path of a payload.
    pub name: Str,
    pub kind: Kind,
    pub object: Value,
    pub operation: Operation,
    pub results: Vec<Observation>,
}

pub(super) struct Observation {
    pub phase: Phase,
    pub verdict: Verdict,
    /// The object once the verdict's policy, or all MutatingPolicies, are through with it.
    pub state: Value,
}

pub(super) fn observe(
    test: &Test,
    inputs: &Inputs,
    now: jiff::Timestamp,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Observed> {
    let definitions = inputs.policies.iter().map(|policy| Definition::new(policy, Delivery::Given)).collect();
    let cluster = Cluster::new(View::KyvernoCli, now, &inputs.resources, &inputs.mocks);
    let engine =
        Engine::new(&Library { view: View::KyvernoCli, definitions }, &pod::Setup::default(), &cluster, diagnostics);

    let stated = test.results.iter().filter_map(|expectation| expectation.operation);
    let operations: BTreeSet<_> = stated.chain([Operation::Create]).collect();
    let objects = inputs.resources.all().iter().map(|it| (it.name(), cluster.kind_of(it.value()), it.value()));
    let payloads = inputs.payloads.iter().map(|(path, payload)| (path.as_str(), Kind::default(), payload));
    let mut observed = Vec::new();
    for (name, kind, object) in objects.chain(payloads) {
        for &operation in &operations {
            let results = admit(&engine, &cluster, &kind, object, operation);
            observed.push(Observed {
                name: name.into(),
                kind: kind.clone(),
                object: object.clone(),
                operation,
                results,
            });
        }
    }
    observed
}

fn admit(
    engine: &Engine,
    cluster: &Cluster<'_>,
    kind: &Kind,
    object: &Value,
    operation: Operation,
) -> Vec<Observation> {
    let route = engine.route(kind.clone());
    let mut request = Request::new(cluster, kind, object.clone());
    request.operation = operation;
    match operation {
        Operation::Update => request.old_object = object.clone(),
        Operation::Delete => request.old_object = std::mem::take(&mut request.object),
        Operation::Create | Operation::Connect => {}
    }
    let (rule_based, others): (Choice<'_>, Choice<'_>) = (&About::is_rule_based, &|about| !about.is_rule_based());
    let steps = [
        (Phase::Mutate, rule_based),
        (Phase::Validate, rule_based),
        (Phase::Mutate, others),
        (Phase::Validate, others),
        (Phase::MutateExisting, &|_| true),
        (Phase::Generate, &|_| true),
    ];
    let mut results = Vec::new();
    for (phase, choice) in steps {
        let (mut state, mut verdicts) = (request.subject().clone(), Vec::new());
        engine.run(phase, &route, choice, &mut request, &mut verdicts);
        let go_together = |a: &Verdict, b: &Verdict| {
            let (a, b) = (&a.rule.policy, &b.rule.policy);
            std::sync::Arc::ptr_eq(a, b) || [a, b].iter().all(|about| about.kind.ends_with("MutatingPolicy"))
        };
        for group in verdicts.chunk_by(go_together) {
            state = group.iter().rev().find_map(patched).cloned().unwrap_or(state);
            results.extend(group.iter().map(|verdict| Observation {
                phase,
                verdict: verdict.clone(),
                state: state.clone(),
            }));
        }
    }
    results
}
