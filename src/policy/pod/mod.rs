//! Pod admission: PodSecurityPolicies, the Pod Security Standards, and what a cluster will make of a workload.

mod admission;
mod exclusion;
mod levels;
pub(crate) mod profile;
pub(crate) mod psp;
mod psp_admission;
pub(crate) mod standards;
mod translated;
mod view;

use std::sync::Arc;

pub(crate) use self::admission::{AdmissionConfig, Mode};
pub(crate) use self::exclusion::{Exclusion, PodSecurityRule};
use self::psp::Psp;
pub(crate) use self::psp_admission::PSP_GROUPS;
pub(crate) use self::standards::{Level, Standard};
pub(crate) use self::translated::{Guard, Translation};
pub(crate) use self::view::{Violation, account_name};
use super::{About, Action, Cluster, Kind, Library, Lookup, Operation, Phase, Policy, Request, Rule, Verdict};
use crate::diagnostic::Diagnostic;
use crate::resource::{defaults, pod, split_api_version};
use crate::yaml::{Path, Value};

/// What decides pod admission, apart from the manifests and the given policies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {
    /// `--pod-security`, which holds for every workload.
    pub level: Option<Standard>,
    /// The API server's defaults and exemptions.
    pub admission: Option<Arc<AdmissionConfig>>,
    /// The templates of a target that has no PodSecurityPolicies.
    pub translation: Option<Arc<Translation>>,
}

/// Whether `object` is a PodSecurityPolicy.
pub(crate) fn is_policy(object: &Value) -> bool {
    let (group, _) = split_api_version(object["apiVersion"].text());
    object["kind"].text() == "PodSecurityPolicy" && PSP_GROUPS.contains(&group)
}

/// The policies that predict pod admission. There are none unless something in the run restricts pods.
pub(crate) fn policies(
    setup: &Setup,
    library: &Library<'_>,
    cluster: &Cluster<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Box<dyn Policy>> {
    fn boxed(judge: Option<impl Judge + 'static>) -> Option<Box<dyn Policy>> {
        Some(Box::new(OnPods(judge?)))
    }
    let all = [
        boxed(psp_admission::PspAdmission::new(library, cluster, diagnostics)),
        boxed(setup.translation.as_ref().map(|translation| translated::Prediction::new(translation, cluster))),
        boxed(levels::Levels::new(setup, cluster, diagnostics)),
    ];
    all.into_iter().flatten().collect()
}

/// A pod on its way into a cluster, by itself or as a workload's template.
struct Candidate<'a> {
    request: &'a Request<'a>,
    /// The path to `pod` in the request's object.
    root: Path,
    pod: &'a Value,
}

impl Candidate<'_> {
    /// Who creates the pod, if that is known. Behind a workload it is a controller.
    fn creator(&self) -> Option<&Value> {
        self.request.cluster.requester().filter(|_| self.root.is_empty()).map(|requester| &requester.user_info)
    }

    /// Whether the pod will get a token volume that one of `policies` refuses.
    fn adds_token<'p>(&self, policies: impl IntoIterator<Item = &'p Psp>) -> bool {
        let request = self.request;
        gets_refused_token(policies, self.pod, |name| {
            match request.cluster.get("", "ServiceAccount", &request.namespace, name) {
                Lookup::Found(account) => Some(account),
                Lookup::Absent | Lookup::Unknown => None,
            }
        })
    }

    /// A pass if there are no `violations`; else a failure that lists them after `lead` and points at the first.
    fn verdict(&self, rule: &Arc<Rule>, action: Action, lead: &str, violations: &[Violation]) -> Verdict {
        let Some(first) = violations.first() else { return Verdict::pass(rule) };
        Verdict::fail(rule, action, format!("{lead}: {}", view::summary(violations))).at(self.root.join(&first.path))
    }
}

/// The account is looked up only if a policy minds the token volume, as few do.
fn gets_refused_token<'p>(
    policies: impl IntoIterator<Item = &'p Psp>,
    pod: &Value,
    account: impl FnOnce(&str) -> Option<Value>,
) -> bool {
    policies.into_iter().any(|psp| !psp.spec.allows_token())
        && defaults::mounts_token(&pod["spec"], account(account_name(pod)).as_ref())
}

/// The one rule of something that restricts pods but is no policy document of the run.
fn rule_of(about: About, name: &str, location: Option<crate::source::Location>) -> Arc<Rule> {
    Rule::new(&Arc::new(about), name, location)
}

/// One of the admission plugins that judge pods.
trait Judge: Send + Sync {
    fn judge(&self, candidate: &Candidate, verdicts: &mut Vec<Verdict>);
}

struct OnPods<J>(J);

impl<J: Judge> Policy for OnPods<J> {
    fn acts_on(&self, phase: Phase, kind: &Kind) -> bool {
        phase == Phase::Validate && kind.subresource.is_empty() && pod::template_keys(&kind.group, &kind.name).is_some()
    }

    fn apply(&self, _: Phase, request: &Request<'_>, verdicts: &mut Vec<Verdict>) {
        let Some((root, pod)) = pod::template(&request.object) else { return };
        // An update that leaves the pod's spec alone starts nothing new.
        if request.operation != Operation::Update || request.old_object[&root]["spec"] != pod["spec"] {
            self.0.judge(&Candidate { request, root, pod }, verdicts);
        }
    }
}
