//! ValidatingAdmissionPolicy and MutatingAdmissionPolicy with their bindings, as kube-apiserver 1.34 runs them.

use std::sync::Arc;

use super::expression::{Conditions, Stop};
use super::host::Host;
use super::matching::Constraints;
use super::mutation::{Mutated, Mutations};
use super::params::{Params, gravest};
use super::reader::{Doubt, Part, Reader};
use super::validation::{Validations, action};
use crate::expr::cel::{Declarations, Dialect, Evaluation};
use crate::policy::{Action, Definition, Delivery, Effect, Kind, Library, Phase, Policy, Request, Rule, Verdict, View};
use crate::yaml::Value;

const GROUP: &str = "admissionregistration.k8s.io";

pub(super) struct AdmissionPolicy {
    constraints: Constraints,
    declarations: Declarations,
    conditions: Conditions,
    work: Work,
    ignores_errors: bool,
    bindings: Vec<Binding>,
    doubt: Doubt,
}

enum Work {
    Validate(Validations),
    Mutate(Mutations),
}

struct Binding {
    rule: Arc<Rule>,
    constraints: Constraints,
    params: Option<Params>,
    action: Action,
}

impl AdmissionPolicy {
    pub fn compile(definition: &Definition<'_>, library: &Library<'_>, reader: &mut Reader<'_>) -> Self {
        let spec = Part::spec(definition.value());
        let validates = definition.about.kind.starts_with("Validating");
        let own = if validates { "validations auditAnnotations" } else { "mutations reinvocationPolicy" };
        reader.keys(&spec, &format!("matchConstraints matchConditions variables paramKind failurePolicy {own}"));
        let mut declarations = Declarations::new(Dialect::Kubernetes, spec.get("paramKind").is_set());
        let conditions = Conditions::read(&spec.get("matchConditions"), &declarations, reader);
        reader.variables(&spec.get("variables"), &mut declarations);
        let work = if validates {
            Work::Validate(Validations::read(&spec, "validations", "", &declarations, reader))
        } else {
            Work::Mutate(Mutations::read(&spec.get("mutations"), &declarations, reader))
        };
        let (mut bindings, is_cli) = (bindings(definition, library, reader), library.view == View::KyvernoCli);
        let mut constraints = Constraints::required(&spec.get("matchConstraints"), reader);
        // Kyverno's CLI leaves the matching of a bound policy to its bindings, and suites count on that.
        if is_cli && !bindings.is_empty() {
            constraints = Constraints::default();
        }
        // A cluster ignores a policy that has no binding. One that precast is given is meant to be applied.
        if bindings.is_empty() && (is_cli || definition.about.delivery == Delivery::Given) {
            let (rule, constraints) = (definition.rule("", &spec.gist()), Constraints::default());
            bindings.push(Binding { rule, constraints, params: None, action: Action::Enforce });
        }
        Self {
            constraints,
            ignores_errors: reader.ignores_errors(&spec),
            bindings,
            doubt: reader.doubt(),
            declarations,
            conditions,
            work,
        }
    }

    fn answer(&self, binding: &Binding, request: &Request<'_>, object: &Value) -> Result<Verdict, Stop> {
        self.doubt.check(request)?;
        let params = binding.params.as_ref();
        let all = match request.cluster.view {
            View::Cluster => Params::each(params, request)?,
            View::KyvernoCli => vec![Params::as_in_cli(params, request)],
        };
        let mut mutated = Mutated { object: object.clone(), used_randomness: false };
        let run = |params: &Value| {
            let object = mutated.object.clone();
            let mut host = Host::new(request, Dialect::Kubernetes);
            (host.object, host.params) = (&object, params);
            let mut evaluation = Evaluation::new(&self.declarations, &host);
            self.conditions.check(&mut evaluation, self.ignores_errors)?;
            match &self.work {
                Work::Validate(validations) => validations.check(&mut evaluation, self.ignores_errors),
                Work::Mutate(mutations) => {
                    mutations.apply(&self.declarations, &host, self.ignores_errors).map(|next| mutated = next)
                }
            }
        };
        gravest(all.iter().map(run))?;
        let pass = Verdict::pass(&binding.rule);
        Ok(if matches!(self.work, Work::Mutate(_)) { mutated.verdict(pass, Effect::Patched) } else { pass })
    }
}

fn bindings(policy: &Definition<'_>, library: &Library<'_>, reader: &mut Reader<'_>) -> Vec<Binding> {
    let (kind, is_cli) = (format!("{}Binding", policy.about.kind), library.view == View::KyvernoCli);
    let spec = Part::spec(policy.value());
    let own = library
        .of_kind(GROUP, &kind)
        .filter(|binding| binding.value()["spec"]["policyName"].text() == policy.about.name);
    let read = |binding: &Definition<'_>| {
        let (own, reader) = (Part::spec(binding.value()), &mut reader.of(binding));
        reader.keys(&own, "policyName matchResources paramRef validationActions");
        Binding {
            rule: policy.rule(if is_cli { "" } else { &binding.about.name }, &spec.gist()),
            constraints: Constraints::read(&own.get("matchResources"), reader),
            params: Params::read(&spec.value["paramKind"], &own.get("paramRef"), reader),
            action: action(&own.get("validationActions"), reader),
        }
    };
    own.map(read).collect()
}

impl Policy for AdmissionPolicy {
    fn acts_on(&self, phase: Phase, kind: &Kind) -> bool {
        // A server exempts the policies themselves, so that a broken one can be mended.
        let is_exempt = kind.is_payload() || kind.group == GROUP && kind.name.contains("AdmissionPolicy");
        let own = if matches!(self.work, Work::Mutate(_)) { Phase::Mutate } else { Phase::Validate };
        phase == own && !is_exempt && !self.bindings.is_empty() && self.constraints.could_match(kind)
    }

    fn apply(&self, _: Phase, request: &Request<'_>, verdicts: &mut Vec<Verdict>) {
        let matches = self.constraints.matches(request);
        if matches!(matches, Ok(false)) {
            return;
        }
        let (earlier, mut object) = (verdicts.len(), request.object.clone());
        for binding in &self.bindings {
            let answer = match binding.constraints.matches(request) {
                Ok(false) => continue,
                bound => matches.clone().and(bound).and_then(|_| self.answer(binding, request, &object)),
            };
            let verdict =
                answer.unwrap_or_else(|stop| stop.verdict(&binding.rule, binding.action, self.ignores_errors));
            // In Kyverno's CLI only the last binding that matches counts.
            if request.cluster.view == View::KyvernoCli {
                verdicts.truncate(earlier);
            } else if let Some(Effect::Patched(patched)) = verdict.effect() {
                object = patched.clone();
            }
            verdicts.push(verdict);
        }
    }
}
