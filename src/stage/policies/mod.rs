//! Admission: given policies mutate and generate for real, deployed ones in a simulation, and then all validate.

mod findings;
mod gate;
mod given;
mod offspring;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

pub(crate) use findings::{FailOn, Finding, Findings, Judged, Threshold, Undecided, Violation, Weight};
use gate::Gate;
use offspring::Offspring;

use super::Context;
use crate::diagnostic::Diagnostic;
use crate::policy::{
    About, Action, Definition, Delivery, Engine, Learnt, Library, Mocks, Phase, Role, Verdict, View, patched, pod,
};
use crate::resource::rbac::or_default;
use crate::resource::{Id, Resource, ResourceSet};

/// The policies of a run, and what to make of their verdicts.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// Given policies, bindings and exceptions.
    pub given: Vec<Resource>,
    /// `--pod-security`.
    pub level: Option<pod::Standard>,
    pub mocks: Arc<Mocks>,
    pub threshold: Threshold,
    /// Whether passes and skips are kept, and not only counted.
    pub lists_everything: bool,
    /// The files and folders that all this was read from. They hold no manifests.
    pub paths: Vec<PathBuf>,
}

impl Settings {
    fn has_given(&self, kind: &str, rule: &str) -> bool {
        let has_rule =
            |policy: &Resource| policy.value()["spec"]["rules"].items().iter().any(|it| it.get(rule).is_some());
        self.given.iter().any(|policy| policy.kind().contains(kind) || has_rule(policy))
    }

    fn generates(&self) -> bool {
        self.has_given("Generating", "generate")
    }

    /// Whether a given policy can change or add an object.
    pub fn writes(&self) -> bool {
        self.generates() || self.has_given("Mutating", "mutate")
    }
}

/// The stages before this one. They see what given policies write too, so that a second run changes nothing.
pub(crate) trait Earlier {
    /// Treats generated objects as input. Gives them back, with the objects that derive from them.
    fn prepare(&mut self, set: &mut ResourceSet, generated: Vec<Id>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Id>;

    /// Answers what the objects ask for now that policies have `written` them.
    fn settle(&mut self, set: &mut ResourceSet, written: &[Id], diagnostics: &mut Vec<Diagnostic>);
}

/// The verdicts for some objects, in their order.
type Answers = Vec<(Id, Vec<Verdict>)>;

struct Run<'a> {
    settings: &'a Settings,
    context: &'a Context,
    engine: &'a Engine,
    /// Set while many gates are opened on one set, so that each need not index it again.
    learnt: Option<Arc<Learnt>>,
}

/// Writes what given policies mutate and generate into `set`, and judges the result.
pub(crate) fn run(
    settings: &Settings,
    context: &Context,
    setup: &pod::Setup,
    earlier: &mut dyn Earlier,
    set: &mut ResourceSet,
    diagnostics: &mut Vec<Diagnostic>,
) -> Findings {
    let library = library(settings, set);
    let setup = pod::Setup { level: settings.level, ..setup.clone() };
    let engine = Engine::new(&library, &setup, &gate::cluster(settings, context, set, &Arc::default()), diagnostics);
    let mut findings = Findings::new(&library);
    if engine.is_empty() {
        return findings;
    }
    let run = Run { settings, context, engine: &engine, learnt: None };
    let mut offspring = Offspring::new(set);
    let mut written = given::write(&run, set, &mut offspring, earlier, diagnostics);

    let mut simulated = Cow::Borrowed(&*set);
    let mut fresh = run.subjects(set);
    while !fresh.is_empty() {
        let gate = Gate::new(&run, &simulated, &fresh);
        let earlier: Vec<_> = fresh.iter().map(|id| written.remove(id).unwrap_or_default()).collect();
        let judge = |(&id, mut verdicts): (&Id, Vec<Verdict>)| {
            let generated = run.judge(&gate, id, &simulated[id], &offspring, &mut verdicts);
            let judged = Judged::new(&simulated[id], offspring.trigger_of(id), verdicts, settings);
            (judged, (id, generated))
        };
        let (judged, generated): (Vec<_>, Answers) = fresh.par_iter().zip(earlier).with_min_len(16).map(judge).unzip();
        findings.extend(judged);
        if generated.iter().all(|(_, verdicts)| verdicts.is_empty()) {
            break;
        }
        fresh = offspring.adopt(simulated.to_mut(), &generated, diagnostics);
    }
    findings
}

/// A policy that is both given and deployed counts as given.
fn library<'a>(settings: &'a Settings, set: &'a ResourceSet) -> Library<'a> {
    let key = |it: &Definition<'a>| {
        let identity = it.resource.identity();
        let namespace = if identity.kind == "PolicyException" { &identity.namespace } else { &it.about.namespace };
        (&identity.group, &identity.kind, namespace.clone(), &identity.name)
    };
    let define = |given| {
        let mut definition = Definition::new(given, Delivery::Given);
        // A namespaced policy that names no namespace is in the assumed one, like the objects that it is for.
        if !definition.about.namespace.is_empty() {
            Arc::make_mut(&mut definition.about).namespace = or_default(&set.identify(given.value()).namespace).into();
        }
        definition
    };
    let mut definitions: Vec<_> = settings.given.iter().map(define).collect();
    let given: HashSet<_> = definitions.iter().map(key).collect();
    // The policies that precast derives from templates are judged by the prediction of pod admission.
    let is_policy = |found: &&Resource| {
        Role::of_kind(&found.identity().group, found.kind()).is_some()
            && !found.is_omitted()
            && found.document().is_some()
    };
    let deployed =
        set.iter().map(|(_, found)| found).filter(is_policy).map(|it| Definition::new(it, Delivery::Deployed));
    definitions.extend(deployed.filter(|definition| !given.contains(&key(definition))));
    Library { view: View::Cluster, definitions }
}

impl Run<'_> {
    /// The objects that pass through admission.
    fn subjects(&self, set: &ResourceSet) -> Vec<Id> {
        match &self.context.admission {
            Some((_, id)) => vec![*id],
            None => set.iter().filter(|(_, resource)| !resource.is_omitted()).map(|(id, _)| id).collect(),
        }
    }

    /// Targets and generated objects follow after admission, so they have no part in its answer.
    fn has_background(&self) -> bool {
        self.context.admission.is_none()
    }

    /// Does what the cluster would do to one object. Gives the verdicts of the generate rules a second time.
    fn judge(
        &self,
        gate: &Gate<'_>,
        id: Id,
        resource: &Resource,
        offspring: &Offspring,
        verdicts: &mut Vec<Verdict>,
    ) -> Vec<Verdict> {
        let route = gate.route(resource);
        if route.is_empty() {
            return Vec::new();
        }
        let is_deployed = |about: &About| about.delivery == Delivery::Deployed;
        let mut request = gate.request(resource, route);
        request.holds_copied_secret = offspring.holds_copied_secret(id) || verdicts.iter().any(Verdict::copies_secret);
        let earlier = verdicts.len();
        self.engine.run(Phase::Mutate, route, &is_deployed, &mut request, verdicts);
        if verdicts[earlier..].iter().any(|verdict| patched(verdict).is_some()) {
            request = request.with_object(gate.with_defaults(route, request.object.clone()));
        }
        self.engine.run(Phase::Validate, route, &|_| true, &mut request, verdicts);
        let mut generated = Vec::new();
        if self.has_background() {
            let admitted = verdicts.len();
            self.engine.run(Phase::MutateExisting, route, &is_deployed, &mut request, verdicts);
            generated = offspring.generate(self.engine, route, &is_deployed, &mut request);
            verdicts.extend(generated.iter().cloned());
            // By then the object is in, whatever goes wrong.
            verdicts[admitted..].iter_mut().for_each(|verdict| verdict.action = Action::Audit);
        }
        generated
    }
}
