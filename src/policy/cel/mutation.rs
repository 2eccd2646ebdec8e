//! A policy's `mutations`: apply configurations and JSON patches.

use super::expression::{Expression, Stop};
use super::host::Host;
use super::reader::{Part, Reader};
use crate::expr::cel::{Declarations, Dialect, Evaluation};
use crate::expr::jmespath::Meter;
use crate::patch::{JsonPatch, apply_configuration, atomic_parts};
use crate::policy::{Effect, Verdict, View};
use crate::resource::defaults::{carry, defaulted};
use crate::yaml::{Map, Value};

pub(super) struct Mutations {
    steps: Vec<Mutation>,
    /// The keys under which an apply configuration is placed: a pod template's, for a pod controller.
    pub root: &'static [&'static str],
}

enum Mutation {
    Apply(Expression),
    Patch(Expression),
}

/// An object after a policy's mutations.
pub(super) struct Mutated {
    pub object: Value,
    pub used_randomness: bool,
}

impl Mutated {
    /// Gives `pass` the effect that `effect` makes of the object.
    pub fn verdict(self, pass: Verdict, effect: impl FnOnce(Value) -> Effect) -> Verdict {
        let verdict = pass.with(effect(self.object));
        if self.used_randomness { verdict.using_randomness() } else { verdict }
    }
}

impl Mutations {
    pub fn read(part: &Part<'_>, declarations: &Declarations, reader: &mut Reader<'_>) -> Self {
        let parts = reader.records(part, "patchType applyConfiguration jsonPatch");
        if parts.is_empty() {
            reader.refuse(part, "there are no `mutations`", "add at least one, with a `patchType`");
        }
        let read = |part: &Part<'_>| match reader.choice(&part.get("patchType"), &["ApplyConfiguration", "JSONPatch"]) {
            "JSONPatch" => Mutation::Patch(reader.expression(&part.get("jsonPatch").get("expression"), declarations)),
            _ => Mutation::Apply(reader.expression(&part.get("applyConfiguration").get("expression"), declarations)),
        };
        Self { steps: parts.iter().map(read).collect(), root: &[] }
    }

    /// Each mutation, and the variables it reads, see what the earlier ones did, with the defaults of that.
    ///
    /// With `skips_errors`, a mutation that errs is left out, and it is an error only if all do.
    pub fn apply(&self, declarations: &Declarations, host: &Host<'_>, skips_errors: bool) -> Result<Mutated, Stop> {
        let cluster = host.request.cluster;
        let adds_defaults = declarations.dialect == Dialect::Kubernetes && cluster.view == View::Cluster;
        let mut mutated = Mutated { object: host.object.clone(), used_randomness: false };
        // Each mutation has a budget of its own, and could double what the last one made.
        let (mut skipped, meter) = (Vec::new(), Meter::default());
        for (at, step) in self.steps.iter().enumerate() {
            let view = (adds_defaults && at > 0).then(|| defaulted(&mutated.object, cluster.manifests));
            let object = view.clone().unwrap_or_else(|| mutated.object.clone());
            let host = host.with_object(&object);
            let mut evaluation = Evaluation::new(declarations, &host);
            let result = match step {
                Mutation::Apply(expression) => {
                    expression.value(&mut evaluation).and_then(|it| self.configure(&object, it))
                }
                Mutation::Patch(expression) => expression.value(&mut evaluation).and_then(|it| patch(&object, &it)),
            };
            if at > 0
                && let Ok(changed) = &result
            {
                meter.weigh(changed).map_err(|limit| Stop::Error(limit.to_string()))?;
            }
            mutated.used_randomness |= evaluation.used_randomness();
            match (result, view) {
                (Ok(changed), Some(view)) => mutated.object = carry(&mutated.object, &view, &changed),
                (Ok(changed), None) => mutated.object = changed,
                (Err(error @ Stop::Error(_)), _) if skips_errors => skipped.push(error),
                (Err(stop), _) => return Err(stop),
            }
        }
        let all_erred = skipped.len() == self.steps.len();
        skipped.into_iter().next().filter(|_| all_erred).map_or(Ok(mutated), Err)
    }

    fn configure(&self, object: &Value, configuration: Value) -> Result<Value, Stop> {
        if configuration.as_map().is_none() {
            return Err(Stop::Error(format!(
                "an apply configuration must be an `Object`, not {}",
                configuration.kind_name()
            )));
        }
        let nested = self.root.iter().rfold(configuration, |inner, key| Map::from_iter([(*key, inner)]).into());
        let atomic = atomic_parts(object, &nested);
        if atomic.is_empty() {
            return Ok(apply_configuration(object, &nested));
        }
        let places: Vec<_> = atomic.iter().map(|path| format!(".{path}")).collect();
        Err(Stop::Error(format!(
            "error applying patch: invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {}",
            places.join(", ")
        )))
    }
}

/// A `test` that does not hold leaves the object as it is.
fn patch(object: &Value, operations: &Value) -> Result<Value, Stop> {
    let operations =
        operations.as_list().ok_or_else(|| Stop::Error("a JSON patch must be a list of `JSONPatch`".into()))?;
    match JsonPatch::new(operations).and_then(|patch| patch.lenient().apply(object)) {
        Ok(patched) => Ok(patched),
        Err(error) if error.test_failed => Ok(object.clone()),
        Err(error) => {
            Err(Stop::Error(format!("JSON Patch: operation {} does not apply: {}", error.operation, error.message)))
        }
    }
}
