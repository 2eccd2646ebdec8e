//! What a rule says about one object. Every kind of policy answers with this type.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::About;
use crate::resource::Cause;
use crate::source::Location;
use crate::yaml::{Path, Str, Value};

/// One rule of a policy. It is made when the policy is compiled, and shared by all its verdicts.
#[derive(Debug)]
pub(crate) struct Rule {
    pub policy: Arc<About>,
    /// Empty for the kinds that have no named rules.
    pub name: Str,
    /// Where the rule is written.
    pub location: Option<Location>,
}

impl Rule {
    pub fn new(policy: &Arc<About>, name: &str, location: Option<Location>) -> Arc<Self> {
        Arc::new(Self { policy: Arc::clone(policy), name: name.into(), location })
    }

    /// `POLICY/RULE`, or the policy alone.
    pub fn title(&self) -> String {
        let slash = if self.name.is_empty() { "" } else { "/" };
        format!("{}{slash}{}", self.policy.full_name(), self.name)
    }

    /// The rule as the cause of a change.
    pub fn cause(&self) -> Cause {
        Cause::new(format!("policy {}", self.title()), self.location.clone())
    }
}

/// How a rule came out. A rule that does not match an object gives no verdict at all, which is not a skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Pass,
    Fail,
    /// A failure of an unscored policy. Policies answer `Fail`, and the engine makes it this.
    Warn,
    Skip,
    /// The rule could not be evaluated, in a cluster either.
    Error,
    /// Only a cluster could tell.
    Undecided,
}

impl Outcome {
    pub const ALL: [Self; 6] = [Self::Pass, Self::Fail, Self::Warn, Self::Skip, Self::Error, Self::Undecided];

    pub fn name(self) -> &'static str {
        ["pass", "fail", "warn", "skip", "error", "undecided"][self as usize]
    }

    /// Whether there is nothing to tell the user.
    pub fn is_clean(self) -> bool {
        matches!(self, Self::Pass | Self::Skip)
    }
}

/// What admission does when the rule fails or errs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    /// The object is admitted: Audit and Warn, or an error under `failurePolicy: Ignore`.
    Audit,
    /// The object is refused: Enforce and Deny.
    Enforce,
}

/// What a passing mutate or generate rule made.
#[derive(Clone, Debug)]
pub(crate) enum Effect {
    /// The request's object after this rule, and after the policy's earlier rules.
    Patched(Value),
    /// Another object, as the cluster gave it and as the rule leaves it. Skips and errors name their target too.
    Target { before: Value, after: Value },
    /// New objects, whole, with none of Kyverno's bookkeeping labels.
    Generated(Vec<Value>),
}

impl Effect {
    /// The objects as the rule leaves them.
    pub fn objects(&self) -> &[Value] {
        match self {
            Self::Patched(object) | Self::Target { after: object, .. } => std::slice::from_ref(object),
            Self::Generated(objects) => objects,
        }
    }
}

/// One rule's answer for one object. A bare pass or skip allocates nothing.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub rule: Arc<Rule>,
    pub outcome: Outcome,
    /// It has a meaning only when the outcome is not clean.
    pub action: Action,
    detail: Option<Box<Detail>>,
}

#[derive(Clone, Debug, Default)]
struct Detail {
    message: String,
    field: Path,
    effect: Option<Effect>,
    uses_randomness: bool,
    copies_secret: bool,
}

impl Verdict {
    fn new(rule: &Arc<Rule>, outcome: Outcome, action: Action) -> Self {
        Self { rule: Arc::clone(rule), outcome, action, detail: None }
    }

    pub fn pass(rule: &Arc<Rule>) -> Self {
        Self::new(rule, Outcome::Pass, Action::Audit)
    }

    pub fn skip(rule: &Arc<Rule>) -> Self {
        Self::new(rule, Outcome::Skip, Action::Audit)
    }

    pub fn fail(rule: &Arc<Rule>, action: Action, message: impl Into<String>) -> Self {
        Self::new(rule, Outcome::Fail, action).saying(message)
    }

    pub fn error(rule: &Arc<Rule>, action: Action, message: impl Into<String>) -> Self {
        Self::new(rule, Outcome::Error, action).saying(message)
    }

    /// `reason` says what is unknown, and what would answer it. A mutate or generate rule's action is `Enforce`.
    pub fn undecided(rule: &Arc<Rule>, action: Action, reason: impl Into<String>) -> Self {
        Self::new(rule, Outcome::Undecided, action).saying(reason)
    }

    fn detail(&mut self) -> &mut Detail {
        self.detail.get_or_insert_default()
    }

    /// Sets the message. It may quote any value: the engine keeps Secret values out.
    pub fn saying(mut self, message: impl Into<String>) -> Self {
        self.set_message(message.into());
        self
    }

    pub(super) fn set_message(&mut self, message: String) {
        self.detail().message = message;
    }

    /// Names the offending field, from the root of the request's object. It need not exist.
    pub fn at(mut self, field: Path) -> Self {
        self.detail().field = field;
        self
    }

    pub fn with(mut self, effect: Effect) -> Self {
        self.detail().effect = Some(effect);
        self
    }

    /// Marks the effect as holding a stand-in for a random value, so that it is never written out.
    pub fn using_randomness(mut self) -> Self {
        self.detail().uses_randomness = true;
        self
    }

    pub(super) fn note_copied_secret(&mut self) {
        self.detail().copies_secret = true;
    }

    /// Whether the effect has something of a Secret's values outside a Secret's data.
    pub fn copies_secret(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.copies_secret)
    }

    /// The rule as the cause of the effect.
    pub fn cause(&self) -> Cause {
        if self.copies_secret() { self.rule.cause().copying_secret() } else { self.rule.cause() }
    }

    /// Cuts the field back to what `object` has.
    pub(super) fn shorten_field(&mut self, object: &Value) {
        if let Some(Detail { field, .. }) = self.detail.as_deref_mut() {
            while object.at(field).is_none() {
                field.pop();
            }
        }
    }

    pub fn message(&self) -> &str {
        self.detail.as_ref().map_or("", |detail| &detail.message)
    }

    pub fn field(&self) -> Option<&Path> {
        self.detail.as_ref().map(|detail| &detail.field).filter(|field| !field.is_empty())
    }

    pub fn effect(&self) -> Option<&Effect> {
        self.detail.as_ref()?.effect.as_ref()
    }

    /// Frees the objects of the effect.
    pub fn drop_effect(&mut self) {
        if let Some(detail) = &mut self.detail {
            detail.effect = None;
        }
    }

    pub fn uses_randomness(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.uses_randomness)
    }
}
