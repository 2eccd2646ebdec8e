//! What a rule does, read from whichever of `validate`, `mutate`, `generate` and `verifyImages` it has.

use std::sync::OnceLock;

use super::assertion::Assertion;
use super::conditions::Message;
use super::generate::Generation;
use super::images::Verification;
use super::mutate::Mutation;
use super::spot::Spot;
use super::targets::Target;
use super::validate::{CHECK_KEYS, Check};
use crate::policy::Phase;
use crate::policy::cel::Embedded;
use crate::policy::pod::PodSecurityRule;
use crate::yaml::{Path, Value};

pub(super) enum Body {
    Validate(Validation),
    Cel(Box<Cel>),
    Mutate(Mutation),
    MutateExisting(Mutation, Vec<Target>),
    Generate(Generation),
    /// Only a cluster could judge this rule, for the reason given.
    Undecided(Phase, String),
}

pub(super) enum Validation {
    Check(Check, Message),
    Assert(Assertion),
    PodSecurity(PodSecurityRule),
    Images(Verification),
}

/// CEL is slow to parse, so an autogen clone waits until an object needs it.
pub(super) struct Cel {
    rule: Value,
    compiled: OnceLock<Embedded>,
}

impl Cel {
    pub fn get(&self) -> &Embedded {
        self.compiled.get_or_init(|| Embedded::compile(&self.rule, &Path::default(), None, &mut Vec::new()))
    }

    pub fn read(rule: &Spot<'_>, is_clone: bool) -> Self {
        let (definition, problems) = (Some(rule.reader.definition), &rule.reader.problems);
        let compile = || Embedded::compile(rule.value, &rule.path, definition, &mut problems.borrow_mut());
        Self { rule: rule.value.clone(), compiled: if is_clone { OnceLock::new() } else { compile().into() } }
    }
}

impl Body {
    pub fn read(rule: &Spot<'_>, is_clone: bool) -> Self {
        // Tools that print Kyverno's types write the unused ones as `{}`.
        let is_filled = |value: &Value| {
            !value.items().is_empty() || value.entries().any(|(_, part)| super::generate::is_filled(part))
        };
        let keys = ["validate", "mutate", "generate", "verifyImages"];
        let filled: Vec<_> = keys
            .into_iter()
            .filter(|key| is_filled(&rule.value[*key]) || !rule.value[*key]["deny"].is_null())
            .collect();
        match rule.one_of(if filled.is_empty() { &keys } else { &filled }) {
            Some(("validate", validate)) => Self::read_validate(rule, &validate, is_clone),
            Some(("mutate", mutate)) => {
                mutate.knows("targets mutateExistingOnPolicyUpdate patchStrategicMerge patchesJson6902 foreach");
                let (mutation, targets) = (Mutation::read(&mutate), mutate.get("targets").each(Target::read));
                if targets.is_empty() { Self::Mutate(mutation) } else { Self::MutateExisting(mutation, targets) }
            }
            Some(("generate", generate)) => Self::Generate(Generation::read(&generate)),
            _ => Self::Validate(Validation::Images(Verification::read(rule))),
        }
    }

    fn read_validate(rule: &Spot<'_>, validate: &Spot<'_>, is_clone: bool) -> Self {
        let keys = [&CHECK_KEYS[..], &["cel", "podSecurity", "assert", "manifests"]].concat();
        validate
            .knows(&format!("message failureAction failureActionOverrides allowExistingViolations {}", keys.join(" ")));
        let undecided = |reason: &str| Self::Undecided(Phase::Validate, reason.into());
        match validate.one_of(&keys) {
            Some(("cel", _)) => Self::Cel(Box::new(Cel::read(rule, is_clone))),
            Some(("assert", tree)) => Self::Validate(Validation::Assert(Assertion::new(tree.value))),
            Some(("podSecurity", standard)) => match PodSecurityRule::compile(standard.value) {
                Ok(compiled) => Self::Validate(Validation::PodSecurity(compiled)),
                Err((path, reason)) => {
                    standard.reject_at(&path, &reason, "correct the level, version or exclusion");
                    undecided(&reason)
                }
            },
            Some(("manifests", _)) | None => {
                undecided("`validate.manifests` verifies a signature, which only Kyverno does")
            }
            Some((key, check)) => {
                Self::Validate(Validation::Check(Check::read(key, &check), Message::read(&validate.get("message"))))
            }
        }
    }

    pub fn phase(&self) -> Phase {
        match self {
            Self::Validate(_) | Self::Cel(_) => Phase::Validate,
            Self::Mutate(_) => Phase::Mutate,
            Self::MutateExisting(..) => Phase::MutateExisting,
            Self::Generate(_) => Phase::Generate,
            Self::Undecided(phase, _) => *phase,
        }
    }
}
