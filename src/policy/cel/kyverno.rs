//! The policy kinds of `policies.kyverno.io`, in every API version, with their namespaced forms.

use std::sync::{Arc, OnceLock};

use super::autogen::{Controllers, rewritten};
use super::exceptions::{Exceptions, Grant};
use super::expression::{Conditions, Stop};
use super::generation::Generations;
use super::host::Host;
use super::matching::Constraints;
use super::mutation::Mutations;
use super::reader::{Doubt, Part, Reader};
use super::targets::Targets;
use super::validation::{Validations, action};
use crate::diagnostic::Diagnostic;
use crate::expr::cel::{Declarations, Dialect, Evaluation};
use crate::policy::{Action, Definition, Effect, Kind, Library, Phase, Policy, Request, Rule, Verdict, View};
use crate::yaml::{Value, path};

/// In a suite, a DeletingPolicy passes what it would delete and fails the rest.
const KEPT: &str = "the policy would not delete this";

pub(super) struct KyvernoPolicy {
    rule: Arc<Rule>,
    purpose: Purpose,
    /// None for a policy that is for JSON payloads alone.
    constraints: Option<Constraints>,
    exceptions: Exceptions,
    action: Action,
    ignores_errors: bool,
    body: Body,
    controllers: Controllers,
    /// The body for most controllers, and for CronJobs. Each is compiled from `spec` when first needed.
    rewritten: [OnceLock<Body>; 2],
    spec: Value,
    doubt: Doubt,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Validate,
    Mutate,
    MutateTargets,
    Generate,
    Delete,
    VerifyImages,
}

/// All of a policy that autogen rewrites.
struct Body {
    declarations: Declarations,
    conditions: Conditions,
    work: Work,
}

enum Work {
    Validate(Validations),
    Mutate(Mutations),
    MutateTargets(Mutations, Box<Targets>),
    Generate(Generations),
    Delete(Conditions),
    VerifyImages,
}

impl Purpose {
    fn of(kind: &str, spec: &Value) -> Option<Self> {
        Some(match kind.trim_start_matches("Namespaced") {
            "ValidatingPolicy" => Self::Validate,
            "MutatingPolicy" if Targets::are_named(spec) => Self::MutateTargets,
            "MutatingPolicy" => Self::Mutate,
            "GeneratingPolicy" => Self::Generate,
            "DeletingPolicy" => Self::Delete,
            "ImageValidatingPolicy" => Self::VerifyImages,
            _ => return None,
        })
    }

    fn phase(self) -> Phase {
        match self {
            Self::Mutate => Phase::Mutate,
            Self::MutateTargets => Phase::MutateExisting,
            Self::Generate => Phase::Generate,
            Self::Validate | Self::Delete | Self::VerifyImages => Phase::Validate,
        }
    }

    /// The keys of `spec`.
    fn keys(self) -> String {
        let own = match self {
            Self::Validate => "validations validationActions",
            Self::Mutate | Self::MutateTargets => {
                "mutations reinvocationPolicy targetMatchConstraints targetMatchConditions useServerSideApply"
            }
            Self::Generate => "generate useServerSideApply",
            Self::Delete => "conditions schedule deletionPropagationPolicy",
            Self::VerifyImages => {
                "validations validationActions attestors attestations images matchImageReferences credentials validationConfigurations"
            }
        };
        format!(
            "{own} matchConstraints matchConditions variables auditAnnotations failurePolicy evaluation autogen webhookConfiguration"
        )
    }
}

impl Body {
    /// `root` is where a controller has its pod template.
    fn read(purpose: Purpose, spec: &Part<'_>, root: &'static [&'static str], reader: &mut Reader<'_>) -> Self {
        let mut declarations = Declarations::new(Dialect::Kyverno, false);
        // Those of an image policy call functions that need a registry.
        if purpose != Purpose::VerifyImages {
            reader.variables(&spec.get("variables"), &mut declarations);
        }
        let mut mutations = || {
            let mut mutations = Mutations::read(&spec.get("mutations"), &declarations, reader);
            mutations.root = root;
            mutations
        };
        let work = match purpose {
            Purpose::Mutate => Work::Mutate(mutations()),
            Purpose::MutateTargets => {
                Work::MutateTargets(mutations(), Box::new(Targets::read(spec, &declarations, reader)))
            }
            Purpose::Validate => Work::Validate(Validations::read(spec, "validations", "", &declarations, reader)),
            Purpose::Generate => Work::Generate(Generations::read(&spec.get("generate"), &declarations, reader)),
            Purpose::Delete => Work::Delete(Conditions::read(&spec.get("conditions"), &declarations, reader)),
            Purpose::VerifyImages => Work::VerifyImages,
        };
        Self { conditions: Conditions::read(&spec.get("matchConditions"), &declarations, reader), declarations, work }
    }
}

impl KyvernoPolicy {
    /// None, with a note, for a policy that plays no part in admission.
    pub fn compile(definition: &Definition<'_>, library: &Library<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let (spec, about) = (Part::spec(definition.value()), &definition.about);
        let is_cluster = library.view == View::Cluster;
        let evaluation = &spec.value["evaluation"];
        let is_enabled = |switch: &str, default: bool| evaluation[switch]["enabled"].as_bool().unwrap_or(default);
        let (at_admission, mode) = (is_enabled("admission", true) || !is_cluster, evaluation["mode"].text());
        let purpose = match (Purpose::of(&about.kind, spec.value), mode) {
            (None, _) => Err("precast does not know this kind".into()),
            (Some(Purpose::Delete), _) if is_cluster => Err("it runs on a schedule, not at admission".into()),
            (Some(Purpose::Mutate), _) if !at_admission && !is_enabled("mutateExisting", false) => {
                Err("it is switched off".into())
            }
            (Some(purpose), "" | "Kubernetes") => Ok(purpose),
            (Some(purpose), "JSON") if !is_cluster => Ok(purpose),
            (Some(_), mode) => Err(format!("its mode is {mode}, so it is not for Kubernetes objects")),
        };
        let note = |why: String| {
            let note =
                Diagnostic::note("ignored-policy", format!("{} `{}` is not evaluated: {why}", about.kind, about.name));
            reader.report(&spec, note.help("check what it does in a cluster"));
        };
        let purpose = purpose.map_err(note).ok()?;
        reader.keys(&spec, &purpose.keys());
        // A suite's payloads are judged with no regard to constraints.
        let is_for_objects = mode != "JSON" && (is_cluster || spec.get("matchConstraints").is_set());
        let constraints = is_for_objects.then(|| Constraints::required(&spec.get("matchConstraints"), reader));
        let has_autogen = matches!(purpose, Purpose::Validate | Purpose::Mutate | Purpose::VerifyImages)
            && constraints.as_ref().is_some_and(Constraints::is_for_all_pods);
        Some(Self {
            rule: definition.rule("", &spec.gist()),
            purpose,
            constraints,
            exceptions: Exceptions::of(definition, library, reader),
            action: if at_admission { action(&spec.get("validationActions"), reader) } else { Action::Audit },
            ignores_errors: reader.ignores_errors(&spec),
            body: Body::read(purpose, &spec, &[], reader),
            controllers: if has_autogen { Controllers::read(&spec, reader) } else { Controllers::default() },
            rewritten: Default::default(),
            spec: spec.value.clone(),
            doubt: reader.doubt(),
        })
    }

    /// The body that is for this request, if any.
    fn body_for(&self, request: &Request<'_>) -> Result<Option<&Body>, Stop> {
        let Some(constraints) = self.constraints.as_ref().filter(|_| !request.kind.is_payload()) else {
            return Ok(Some(&self.body));
        };
        let Some(keys) = self.controllers.template(request.kind) else {
            return match self.purpose {
                Purpose::Delete if constraints.selects(request)? => Ok(Some(&self.body)),
                Purpose::Delete => Err(Stop::Fail(KEPT.into())),
                _ => Ok(constraints.matches(request)?.then_some(&self.body)),
            };
        };
        let compile = || {
            let spec = Part { value: &rewritten(&self.spec, keys), path: path!["spec"] };
            Body::read(self.purpose, &spec, keys, &mut Reader::new(None, &mut Vec::new()))
        };
        Ok(constraints
            .has_operation(request)
            .then(|| self.rewritten[usize::from(request.kind.name == "CronJob")].get_or_init(compile)))
    }

    fn verdict(&self, stop: Stop) -> Verdict {
        // Kyverno's validating webhook denies on an error whatever the failure policy.
        stop.verdict(&self.rule, self.action, self.ignores_errors && self.purpose != Purpose::Validate)
    }

    fn run(&self, request: &Request<'_>, verdicts: &mut Vec<Verdict>) -> Result<(), Stop> {
        let Some(body) = self.body_for(request)? else { return Ok(()) };
        self.doubt.check(request)?;
        let (rule, home) = (&self.rule, self.rule.policy.namespace.as_str());
        let mut host = Host::new(request, Dialect::Kyverno);
        (host.home, host.has_empty_old_object) = (home, self.purpose == Purpose::Validate);
        let allowed = match self.exceptions.grant(&host, request.cluster.now, rule, self.ignores_errors)? {
            Grant::Allowance(allowed) => allowed,
            Grant::Exemption(_) if self.purpose == Purpose::Delete => return Err(Stop::Fail(KEPT.into())),
            Grant::Exemption(verdict) => {
                verdicts.push(verdict);
                return Ok(());
            }
        };
        host.exceptions = &allowed;
        let evaluation = &mut Evaluation::new(&body.declarations, &host);
        body.conditions.check(evaluation, self.ignores_errors)?;
        let pass = Verdict::pass(rule);
        let verdict = match &body.work {
            Work::Validate(validations) => validations.check(evaluation, false).map(|()| pass)?,
            Work::Mutate(_) if request.object.is_null() => return Ok(()),
            Work::Mutate(mutations) => {
                mutations.apply(&body.declarations, &host, false)?.verdict(pass, Effect::Patched)
            }
            Work::Generate(generations) => {
                let made = pass.with(Effect::Generated(generations.run(evaluation, request, home)?));
                if evaluation.used_randomness() { made.using_randomness() } else { made }
            }
            Work::MutateTargets(mutations, targets) => {
                let found = targets.find(evaluation, request, home)?;
                verdicts.extend(
                    found
                        .into_iter()
                        .map(|(target, doubt)| self.mutate_target(&target, doubt, (mutations, targets), &host)),
                );
                return Ok(());
            }
            Work::Delete(conditions) => match conditions.check(evaluation, false) {
                Err(Stop::Skip) => Verdict::fail(rule, Action::Audit, KEPT),
                result => result.map(|()| pass)?,
            },
            Work::VerifyImages => {
                Verdict::undecided(rule, self.action, "images can only be verified against their registry")
            }
        };
        verdicts.push(verdict);
        Ok(())
    }

    fn mutate_target(
        &self,
        target: &Value,
        doubt: Option<Stop>,
        (mutations, targets): (&Mutations, &Targets),
        host: &Host<'_>,
    ) -> Verdict {
        let (host, declarations) = (host.with_object(target), &self.body.declarations);
        let effect = |after| Effect::Target { before: target.clone(), after };
        let chosen = doubt.map_or_else(
            || targets.conditions.check(&mut Evaluation::new(declarations, &host), self.ignores_errors),
            Err,
        );
        match chosen.and_then(|()| mutations.apply(declarations, &host, false)) {
            Ok(mutated) => mutated.verdict(Verdict::pass(&self.rule), effect),
            Err(stop) => self.verdict(stop).with(effect(target.clone())),
        }
    }
}

impl Policy for KyvernoPolicy {
    fn acts_on(&self, phase: Phase, kind: &Kind) -> bool {
        let could_match =
            |constraints: &Constraints| constraints.could_match(kind) || self.controllers.template(kind).is_some();
        phase == self.purpose.phase()
            && (kind.is_payload()
                || self.purpose == Purpose::Delete
                || self.constraints.as_ref().is_some_and(could_match))
    }

    fn apply(&self, _: Phase, request: &Request<'_>, verdicts: &mut Vec<Verdict>) {
        if let Err(stop) = self.run(request, verdicts) {
            verdicts.push(self.verdict(stop));
        }
    }
}
