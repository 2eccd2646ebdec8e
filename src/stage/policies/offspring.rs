//! The objects that generate rules make. They pass through admission too, and may set off more rules.

use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;

use super::Answers;
use super::given::find;
use crate::diagnostic::Diagnostic;
use crate::policy::{Choice, Delivery, Effect, Engine, Outcome, Phase, Request, Route, Verdict};
use crate::resource::{Id, Resource, ResourceSet};
use crate::source::Location;
use crate::yaml::Value;

/// How many generated objects may descend from one another.
const MOST_GENERATIONS: usize = 8;
/// How many objects a run may generate: so many, and so many more for each of the input.
const MOST_OBJECTS: (usize, usize) = (10_000, 20);
/// An object counts once more for each so many bytes of it, which bounds their memory too.
const BYTES_PER_OBJECT: usize = 8 << 10;

/// A generated object's descent.
struct Descent {
    generation: usize,
    /// Where the manifest stands that it goes back to.
    trigger: Option<Location>,
    holds_copied_secret: bool,
}

pub(super) struct Offspring {
    descents: HashMap<Id, Descent>,
    count: AtomicUsize,
    limit: usize,
}

fn generated(verdict: &Verdict) -> &[Value] {
    match verdict.effect() {
        Some(Effect::Generated(objects)) if verdict.outcome == Outcome::Pass => objects,
        _ => &[],
    }
}

/// Whether an earlier run generated the object. The rest of precast's own file derives from Rancher's templates.
pub(super) fn was_generated(resource: &Resource) -> bool {
    let mut annotations = resource.value()["metadata"]["annotations"].entries();
    resource.is_in_generated_file() && !annotations.any(|(key, _)| key.contains(".cattle.io/"))
}

impl Offspring {
    pub fn new(set: &ResourceSet) -> Self {
        let limit = MOST_OBJECTS.0 + MOST_OBJECTS.1 * set.all().len();
        Self { descents: HashMap::default(), count: AtomicUsize::new(0), limit }
    }

    pub fn has(&self, id: Id) -> bool {
        self.descents.contains_key(&id)
    }

    pub fn trigger_of(&self, id: Id) -> Option<Location> {
        self.descents.get(&id)?.trigger.clone()
    }

    pub fn holds_copied_secret(&self, id: Id) -> bool {
        self.descents.get(&id).is_some_and(|descent| descent.holds_copied_secret)
    }

    fn is_too_many(&self) -> bool {
        self.count.load(Ordering::Relaxed) > self.limit
    }

    /// Runs the generate rules. Past the limit it does no more work, and `adopt` refuses the run.
    pub fn generate(
        &self,
        engine: &Engine,
        route: &Route,
        choice: Choice<'_>,
        request: &mut Request<'_>,
    ) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        if engine.acts(Phase::Generate, route, choice) && !self.is_too_many() {
            engine.run(Phase::Generate, route, choice, request, &mut verdicts);
            let weights = verdicts.iter().flat_map(generated).map(|it| 1 + it.to_string().len() / BYTES_PER_OBJECT);
            self.count.fetch_add(weights.sum(), Ordering::Relaxed);
        }
        verdicts
    }

    /// Adds what the verdicts generate, and gives the new objects. A user's own object of that name is left alone.
    pub fn adopt(&mut self, set: &mut ResourceSet, answers: &Answers, diagnostics: &mut Vec<Diagnostic>) -> Vec<Id> {
        let help = "narrow the `match` of the generate rules, so that they do not match what they make";
        if self.is_too_many() {
            let (limit, size) = (self.limit, BYTES_PER_OBJECT >> 10);
            let message = format!("policies generate more than {limit} objects, where each {size} KiB count as one");
            diagnostics.push(Diagnostic::error("limit", message).help(help));
            return Vec::new();
        }
        let mut fresh = Vec::new();
        for (parent, verdict) in answers.iter().flat_map(|(id, verdicts)| verdicts.iter().map(|verdict| (*id, verdict)))
        {
            for object in generated(verdict) {
                let cause = verdict.cause();
                let is_given = verdict.rule.policy.delivery == Delivery::Given;
                let id = match find(set, object) {
                    None => set.add(&cause, object.clone()),
                    Some(id) if is_given && was_generated(&set[id]) && !self.has(id) => {
                        set.get_mut(id).replace(&cause, object.clone());
                        id
                    }
                    Some(_) => continue,
                };
                let above = self.descents.get(&parent);
                let descent = Descent {
                    generation: above.map_or(1, |above| above.generation + 1),
                    trigger: above.map_or_else(|| set[parent].locate(&[]), |above| above.trigger.clone()),
                    holds_copied_secret: verdict.copies_secret(),
                };
                if descent.generation > MOST_GENERATIONS {
                    let message = format!("generated objects set off more than {MOST_GENERATIONS} rules in a row");
                    diagnostics.push(Diagnostic::error("limit", message).at(cause.location()).help(help));
                    return Vec::new();
                }
                diagnostics.extend(set[id].problems());
                self.descents.insert(id, descent);
                fresh.push(id);
            }
        }
        fresh
    }
}
