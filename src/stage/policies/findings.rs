//! What the policies said about each object, and what follows from it for the run.

use std::sync::Arc;

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Settings;
use crate::policy::{About, Action, Delivery, Library, Outcome, Role, Rule, Verdict};
use crate::resource::{Identity, Resource};
use crate::source::Location;
use crate::yaml::{Step, Str, Value, path};

/// The mildest failure that makes a run fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FailOn {
    /// What admission would refuse
    #[default]
    Enforce,
    /// Any violation
    Audit,
    /// Nothing
    Never,
}

/// What follows when an enforced rule of a given policy cannot be decided offline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Undecided {
    /// The run fails
    #[default]
    #[value(alias = "fail")]
    Block,
    /// The run goes on
    Warn,
}

/// A rule that an object breaks, as the violation record names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Violation {
    pub policy_kind: Str,
    /// `NAMESPACE/NAME`, or the name alone.
    pub policy: Str,
    pub kind: Str,
    /// `NAMESPACE/NAME`, or the name alone.
    pub resource: Str,
    pub rule: Str,
}

impl Violation {
    pub fn new(rule: &Rule, resource: &Resource) -> Self {
        Self {
            policy_kind: rule.policy.kind.clone(),
            policy: rule.policy.full_name(),
            kind: resource.identity().kind.clone(),
            resource: Self::name_of(resource),
            rule: rule.name.clone(),
        }
    }

    /// What `resource` says for this object. One that the server is to name goes by its `generateName`.
    pub fn name_of(resource: &Resource) -> Str {
        let Identity { namespace, name, .. } = resource.identity();
        let name = if name.is_empty() { resource.value()["metadata"]["generateName"].text() } else { name };
        if namespace.is_empty() { name.into() } else { smol_str::format_smolstr!("{namespace}/{name}") }
    }
}

/// Which verdicts fail a run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Threshold {
    /// With none named it is `enforce`, where `check` says `audit`.
    pub fail_on: Option<FailOn>,
    pub undecided: Undecided,
    pub baseline: Arc<HashSet<Violation>>,
}

/// What a verdict means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// A pass or a skip.
    Clean,
    /// A violation that the baseline lists.
    Tolerated,
    Warning,
    Blocking,
}

impl Threshold {
    fn weigh(&self, verdict: &Verdict, resource: &Resource) -> Weight {
        let fail_on = self.fail_on.unwrap_or_default();
        let is_enforced = verdict.action == Action::Enforce;
        let is_listed =
            || !self.baseline.is_empty() && self.baseline.contains(&Violation::new(&verdict.rule, resource));
        let blocks = match verdict.outcome {
            Outcome::Pass | Outcome::Skip => return Weight::Clean,
            Outcome::Fail | Outcome::Warn | Outcome::Error if is_listed() => return Weight::Tolerated,
            Outcome::Fail | Outcome::Error => is_enforced || fail_on == FailOn::Audit,
            // Unscored policies are reported more mildly, but admission enforces them all the same.
            Outcome::Warn => is_enforced,
            Outcome::Undecided => {
                is_enforced && verdict.rule.policy.delivery == Delivery::Given && self.undecided == Undecided::Block
            }
        };
        if blocks && fail_on != FailOn::Never { Weight::Blocking } else { Weight::Warning }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub verdict: Verdict,
    pub weight: Weight,
}

/// An object, and what was said about it.
#[derive(Clone, Debug)]
pub(crate) struct Judged {
    pub resource: Resource,
    /// For an object that a policy generates, the manifest that it goes back to.
    pub trigger: Option<Location>,
    pub findings: Vec<Finding>,
}

/// How many results there are of each outcome.
type Counts = [usize; Outcome::ALL.len()];

impl Judged {
    /// The object if anything about it is to be kept, and the counts of its verdicts.
    pub(super) fn new(
        resource: &Resource,
        trigger: Option<Location>,
        verdicts: Vec<Verdict>,
        settings: &Settings,
    ) -> (Option<Box<Self>>, Counts) {
        let mut counts = Counts::default();
        let weigh = |mut verdict: Verdict| {
            counts[verdict.outcome as usize] += 1;
            verdict.drop_effect();
            let weight = settings.threshold.weigh(&verdict, resource);
            (settings.lists_everything || weight != Weight::Clean).then_some(Finding { verdict, weight })
        };
        let mut findings: Vec<_> = verdicts.into_iter().filter_map(weigh).collect();
        findings.shrink_to_fit();
        let is_kept = !findings.is_empty() || trigger.is_some();
        (is_kept.then(|| Box::new(Self { resource: resource.clone(), trigger, findings })), counts)
    }

    /// Where the field that a finding names stands, or else the object.
    pub fn locate(&self, finding: &Finding) -> Option<Location> {
        match finding.verdict.field().map_or(&[][..], |field| field) {
            // Policies see a Secret's `stringData` under `data`.
            [Step::Key(data), Step::Key(key)]
                if data == "data" && self.resource.value()["stringData"].get(key).is_some() =>
            {
                self.resource.locate(&path!["stringData", key])
            }
            field => self.resource.locate(field),
        }
    }
}

/// The results of a run, in input order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub objects: Vec<Judged>,
    /// The policies that are written in the input, each with its body.
    pub policies: Vec<(Arc<About>, Value)>,
    counts: Counts,
}

impl Findings {
    pub(super) fn new(library: &Library<'_>) -> Self {
        let policies = library.definitions.iter().filter(|it| Role::of(it.value()) != Some(Role::Attachment));
        Self { policies: policies.map(|it| (Arc::clone(&it.about), it.value().clone())).collect(), ..Self::default() }
    }

    pub(super) fn extend(&mut self, judged: Vec<(Option<Box<Judged>>, Counts)>) {
        for (object, counts) in judged {
            self.objects.extend(object.map(|object| *object));
            self.counts.iter_mut().zip(counts).for_each(|(total, more)| *total += more);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Judged, &Finding)> + Clone {
        self.objects.iter().flat_map(|object| object.findings.iter().map(move |finding| (object, finding)))
    }

    /// The findings that the user is to hear of.
    pub fn problems(&self) -> impl Iterator<Item = (&Judged, &Finding)> + Clone {
        self.iter().filter(|(_, finding)| finding.weight >= Weight::Warning)
    }

    /// Where an object breaks a rule, or lacks what the rule needs to be evaluated, whatever follows from it.
    pub fn violations(&self) -> impl Iterator<Item = (&Judged, &Finding)> {
        self.iter()
            .filter(|(_, finding)| matches!(finding.verdict.outcome, Outcome::Fail | Outcome::Warn | Outcome::Error))
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.counts[outcome as usize]
    }

    /// Whether the run fails with exit status 1.
    pub fn blocks(&self) -> bool {
        self.iter().any(|(_, finding)| finding.weight == Weight::Blocking)
    }
}
