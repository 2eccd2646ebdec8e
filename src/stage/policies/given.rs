//! Writes what given policies mutate and generate into the objects, each change with its rule as the cause.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::gate::Gate;
use super::offspring::{Offspring, was_generated};
use super::{Answers, Earlier, Run};
use crate::diagnostic::Diagnostic;
use crate::policy::{About, Delivery, Effect, Phase, Request, Route, Rule, Verdict, patched};
use crate::resource::defaults::{carry, spell_out};
use crate::resource::{Cause, Id, Identity, Resource, ResourceSet};
use crate::yaml::Value;

fn is_given(about: &About) -> bool {
    about.delivery == Delivery::Given
}

/// One rule's change to one object.
#[derive(Clone)]
struct Edit {
    /// The object of the request, which is `id` but for a target.
    trigger: Id,
    id: Id,
    rule: Arc<Rule>,
    cause: Cause,
    change: Change,
}

#[derive(Clone)]
enum Change {
    /// From one of the defaulted views that policies see to the next.
    Between { before: Value, after: Value },
    /// What the rule makes of the manifest with no defaults, and the view once all rules are through.
    Stated { stated: Value, view: Value },
}

/// An object, and the first rule that changed it.
type Changed = (Id, Arc<Rule>);

/// Gives the verdicts of the rules that it ran, by object.
pub(super) fn write(
    run: &Run<'_>,
    set: &mut ResourceSet,
    offspring: &mut Offspring,
    stages: &mut dyn Earlier,
    diagnostics: &mut Vec<Diagnostic>,
) -> HashMap<Id, Vec<Verdict>> {
    let mut verdicts = HashMap::<Id, Vec<Verdict>>::default();
    if !run.settings.writes() {
        return verdicts;
    }
    let mut keep =
        |answers: Answers| answers.into_iter().for_each(|(id, more)| verdicts.entry(id).or_default().extend(more));
    let mut changed = Vec::new();
    let generates = run.has_background() && run.settings.generates();
    let (earlier, mut fresh): (Vec<_>, Vec<_>) =
        run.subjects(set).into_iter().partition(|&id| generates && was_generated(&set[id]));
    while !fresh.is_empty() {
        let (answers, results) = mutated(run, set, &fresh, true);
        keep(answers);
        for ((id, _), resource) in results {
            *set.get_mut(id) = resource;
            changed.push(id);
        }
        if !changed.is_empty() {
            set.reindex();
        }
        if !generates {
            break;
        }
        let generate =
            |_, route: &Route, request: &mut Request<'_>| offspring.generate(run.engine, route, &is_given, request);
        let generated = each(run, Phase::Generate, set, &fresh, generate);
        fresh = offspring.adopt(set, &generated, diagnostics);
        fresh = stages.prepare(set, fresh, diagnostics);
        fresh.retain(|&id| set[id].removed_by().is_none());
        changed.extend(&fresh);
        keep(generated);
    }
    let unwanted = Cause::new("no policy generates it any more", None);
    earlier.into_iter().filter(|&id| !offspring.has(id)).for_each(|id| set.get_mut(id).remove(&unwanted));
    if run.has_background() {
        let (answers, targets) = mutate_targets(run, set);
        keep(answers);
        if !targets.is_empty() {
            diagnostics.extend(restless(run, set, mutate_targets(run, &mut set.clone()).1));
            set.reindex();
        }
        changed.extend(targets.into_iter().map(|(id, _)| id));
    }
    changed.sort_unstable();
    changed.dedup();
    stages.settle(set, &changed, diagnostics);
    let again = mutated(run, set, &changed, false).1;
    diagnostics.extend(restless(run, set, again.into_iter().map(|(change, _)| change)));
    verdicts
}

/// What the mutate rules say to `subjects`, and make of them. It goes in batches, as every edit holds two views.
fn mutated(run: &Run<'_>, set: &ResourceSet, subjects: &[Id], spells_out: bool) -> (Answers, Vec<(Changed, Resource)>) {
    let (mut answers, mut results) = (Answers::new(), Vec::new());
    for batch in subjects.chunks(subjects.len().div_ceil(16).max(256)) {
        let (more, edits) = propose(run, Phase::Mutate, set, batch, spells_out);
        answers.extend(more);
        results.extend(edited(set, edits));
    }
    (answers, results)
}

/// Lets every trigger change its targets in turn. Rules are evaluated in parallel, and once more where an earlier
/// one has changed what they saw.
fn mutate_targets(run: &Run<'_>, set: &mut ResourceSet) -> (Answers, Vec<Changed>) {
    let run = &Run { learnt: Some(Arc::default()), ..*run };
    let (answers, edits) = propose(run, Phase::MutateExisting, set, &run.subjects(set), false);
    let mut touched = IndexMap::<Id, (Value, Arc<Rule>)>::new();
    for turn in edits.chunk_by(|a, b| a.trigger == b.trigger && Arc::ptr_eq(&a.rule, &b.rule)) {
        let mut current = turn.to_vec();
        if turn.iter().any(|edit| touched.contains_key(&edit.id)) {
            current = propose(run, Phase::MutateExisting, set, &[turn[0].trigger], false).1;
            current.retain(|edit| Arc::ptr_eq(&edit.rule, &turn[0].rule));
        }
        for ((id, rule), resource) in edited(set, current) {
            let before = std::mem::replace(set.get_mut(id), resource);
            touched.entry(id).or_insert((before.value().clone(), rule));
        }
    }
    let changed = touched.into_iter().filter(|(id, (before, _))| before != set[*id].value());
    (answers, changed.map(|(id, (_, rule))| (id, rule)).collect())
}

/// Runs `evaluate` in parallel on those of `subjects` that a given policy can match in this phase.
fn each<T: Send>(
    run: &Run<'_>,
    phase: Phase,
    set: &ResourceSet,
    subjects: &[Id],
    evaluate: impl Fn(Id, &Route, &mut Request<'_>) -> T + Sync,
) -> Vec<(Id, T)> {
    let gate = Gate::new(run, set, subjects);
    let one = |&id: &Id| {
        let route = gate.route(&set[id]);
        run.engine.acts(phase, route, &is_given).then(|| (id, evaluate(id, route, &mut gate.request(&set[id], route))))
    };
    subjects.par_iter().with_min_len(16).filter_map(one).collect()
}

/// What the mutate rules of a phase say, and the edits that follow from it, in order.
/// With `spells_out`, those include the fields that rules set to their default.
fn propose(run: &Run<'_>, phase: Phase, set: &ResourceSet, subjects: &[Id], spells_out: bool) -> (Answers, Vec<Edit>) {
    let evaluate = |trigger, route: &Route, request: &mut Request<'_>| {
        let mut view = request.object.clone();
        let spells_out = spells_out && request.captured.is_null() && view != *set[trigger].value();
        let mut verdicts = Vec::new();
        run.engine.run(phase, route, &is_given, request, &mut verdicts);
        let edit = |verdict: &Verdict| {
            let (id, before, after) = match (patched(verdict), verdict.effect()?) {
                (Some(after), _) => (trigger, std::mem::replace(&mut view, after.clone()), after),
                // A skip counts too: it may not be one once an earlier rule has had its turn.
                (_, Effect::Target { before, after }) if verdict.outcome.is_clean() => {
                    (find(set, before).filter(|&id| !set[id].is_omitted())?, before.clone(), after)
                }
                _ => return None,
            };
            let change = Change::Between { before, after: after.clone() };
            Some(Edit { trigger, id, rule: Arc::clone(&verdict.rule), cause: verdict.cause(), change })
        };
        let mut edits: Vec<_> = verdicts.iter().filter_map(edit).collect();
        if spells_out && !verdicts.is_empty() {
            edits.extend(stated(run, route, request, trigger, &set[trigger]));
        }
        verdicts.iter_mut().for_each(Verdict::drop_effect);
        (verdicts, edits)
    };
    let mut edits = Vec::new();
    let split = |(id, (verdicts, own))| {
        edits.extend::<Vec<Edit>>(own);
        (id, verdicts)
    };
    (each(run, phase, set, subjects, evaluate).into_iter().map(split).collect(), edits)
}

/// Runs the mutate rules again with no defaults, to learn which fields they set to the value that is the default.
fn stated(run: &Run<'_>, route: &Route, mutated: &Request<'_>, id: Id, manifest: &Resource) -> Vec<Edit> {
    let mut verdicts = Vec::new();
    run.engine.run(Phase::Mutate, route, &is_given, &mut mutated.with_object(manifest.value().clone()), &mut verdicts);
    let edit = |verdict: &Verdict| {
        let change = Change::Stated { stated: patched(verdict)?.clone(), view: mutated.object.clone() };
        Some(Edit { trigger: id, id, rule: Arc::clone(&verdict.rule), cause: verdict.cause(), change })
    };
    verdicts.iter().filter_map(edit).collect()
}

/// The manifest of an object as the cluster has it, where a namespace that was not named is `default`.
pub(super) fn find(set: &ResourceSet, object: &Value) -> Option<Id> {
    let identity = set.identify(object);
    let namespace = match identity.namespace.as_str() {
        "default" => "",
        "" => "default",
        _ => return set.id_of(&identity),
    };
    set.id_of(&identity).or_else(|| set.id_of(&Identity { namespace: namespace.into(), ..identity }))
}

/// Each object that the edits change, as they leave it.
fn edited(set: &ResourceSet, mut edits: Vec<Edit>) -> Vec<(Changed, Resource)> {
    edits.sort_by_key(|edit| edit.id);
    let one = |edits: &[Edit]| {
        let original = &set[edits[0].id];
        let (mut resource, mut first) = (original.clone(), None);
        for edit in edits {
            let value = match &edit.change {
                Change::Between { before, after } => carry(resource.value(), before, after),
                Change::Stated { stated, view } => spell_out(resource.value(), stated, view),
            };
            if value != *resource.value() {
                resource.replace(&edit.cause, value);
                first.get_or_insert(&edit.rule);
            }
        }
        let first = first.filter(|_| resource.value() != original.value())?;
        Some(((edits[0].id, Arc::clone(first)), resource))
    };
    edits.par_chunk_by(|a, b| a.id == b.id).filter_map(one).collect()
}

/// A diagnostic for each rule that would change its own output again.
fn restless(run: &Run<'_>, set: &ResourceSet, again: impl IntoIterator<Item = Changed>) -> Vec<Diagnostic> {
    let mut reported = HashSet::default();
    let report = |(id, rule): Changed| {
        let message = format!("{} would change {} again on every run", rule.cause().what(), set[id].identity());
        let found = if run.context.in_place {
            Diagnostic::error("not-idempotent", message)
        } else {
            Diagnostic::warning("not-idempotent", message)
        };
        let help = "give the rule a precondition that is false once the change is made, or use a merge patch";
        found.at(rule.location.clone()).related(set[id].locate(&[]), "this object").help(help)
    };
    again.into_iter().filter(|(_, rule)| reported.insert(Arc::as_ptr(rule))).map(report).collect()
}
