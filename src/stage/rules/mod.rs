//! The config's label rules and patches, in that order, then Juju's created-by label.

mod created_by;

pub(crate) use created_by::{DEFAULT_KEY as CREATED_BY_KEY, Stamp};

use super::Context;
use crate::diagnostic::Diagnostic;
use crate::patch::{self, JsonPatch};
use crate::resource::{Cause, Identity, Resource, ResourceSet, Scope, pod};
use crate::source::Location;
use crate::yaml::{Path, Str, Value, path};

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub rules: Vec<Rule>,
    pub created_by_key: Str,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub scope: Scope,
    pub action: Action,
    pub cause: Cause,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Labels(Labels),
    /// With the place of each operation.
    Json(JsonPatch, Vec<Location>),
    Merge(Value),
    Strategic(Value),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    pub set: Vec<(Str, Str)>,
    pub remove: Vec<Str>,
    pub pod_templates: bool,
}

pub(crate) fn run(settings: &Settings, context: &Context, set: &mut ResourceSet, diagnostics: &mut Vec<Diagnostic>) {
    if !settings.rules.is_empty() {
        let can_drift =
            settings.rules.iter().any(|rule| rule.scope.reads_labels() || !matches!(rule.action, Action::Labels(_)));
        let found = set.edit_all(|resource| match apply(&settings.rules, resource) {
            Err(failed) => Some((None, failed)),
            Ok(true) if can_drift => drift(&settings.rules, resource, context).map(|(rule, found)| (Some(rule), found)),
            Ok(_) => None,
        });
        let mut reported = foldhash::HashSet::default();
        diagnostics.extend(
            found.into_iter().filter(|(rule, _)| rule.is_none_or(|rule| reported.insert(rule))).map(|(_, found)| found),
        );
        set.reindex();
    }
    created_by::run(settings, context, set, diagnostics);
}

/// Does the same to an object that a later stage adds, so that rendering the output again changes nothing.
pub(crate) fn run_on(settings: &Settings, stamp: Option<&Stamp>, resource: &mut Resource) -> Vec<Diagnostic> {
    let failed = apply(&settings.rules, resource).err();
    stamp.into_iter().for_each(|stamp| stamp.apply(resource));
    failed.into_iter().collect()
}

/// Says so if the rules would change an object again, now that a later stage has changed it.
pub(crate) fn unstable(settings: &Settings, context: &Context, resource: &Resource) -> Option<Diagnostic> {
    drift(&settings.rules, resource, context).map(|(_, found)| found)
}

/// Returns whether any rule changed the object.
fn apply(rules: &[Rule], resource: &mut Resource) -> Result<bool, Diagnostic> {
    let changes_before = resource.changes().len();
    for rule in rules {
        match rule
            .apply(resource.identity(), resource.value())
            .map_err(|failed| failed.related(resource.locate(&[]), "the object"))?
        {
            Some(Value::Null) => {
                resource.remove(&rule.cause);
                return Ok(false);
            }
            Some(value) => resource.replace(&rule.cause, value),
            None => {}
        }
    }
    Ok(resource.changes().len() > changes_before)
}

/// The rule that would change the object again, or fail, if the output were rendered once more.
fn drift(rules: &[Rule], resource: &Resource, context: &Context) -> Option<(usize, Diagnostic)> {
    let mut again = resource.value().clone();
    let mut culprit = None;
    for (index, rule) in rules.iter().enumerate() {
        let next =
            rule.apply(resource.identity(), &again).map_or(Value::Null, |next| next.unwrap_or_else(|| again.clone()));
        if next != again {
            culprit = if next == *resource.value() { None } else { culprit.or(Some(index)) };
        }
        again = next;
        if again.is_null() {
            break;
        }
    }
    let cause = &rules[culprit?].cause;
    let effect = if again.is_null() { "fail on" } else { "change" };
    let message = format!("{} would {effect} {} if the output were rendered again", cause.what(), resource.identity());
    let found = if context.in_place {
        Diagnostic::error("unstable-rule", message)
    } else {
        Diagnostic::warning("unstable-rule", message)
    };
    let help = "use a `merge` or `strategic` patch to add or remove, and select on no label that a later rule sets";
    Some((culprit?, found.at(cause.location()).help(help)))
}

impl Rule {
    /// The object after this rule, if it is in scope. Null if the rule deletes it.
    fn apply(&self, identity: &Identity, object: &Value) -> Result<Option<Value>, Diagnostic> {
        if !self.scope.covers(identity, object) {
            return Ok(None);
        }
        let fail = |why: String, at: Option<Location>| {
            Diagnostic::error("rule-failed", format!("{} does not apply to {identity}: {why}", self.cause.what()))
                .at(at.or_else(|| self.cause.location()))
                .help("narrow the rule's `match`, or correct it; a `merge` patch creates missing maps")
        };
        let patched = match &self.action {
            Action::Labels(labels) => {
                labels.apply(object).map_err(|blocked| fail(format!("`{blocked}` is not a mapping"), None))?
            }
            Action::Merge(patch) => patch::merge(object, patch),
            Action::Strategic(patch) => patch::strategic_merge(object, patch).map_err(|why| fail(why, None))?,
            Action::Json(patch, places) => match patch.apply(object) {
                Ok(patched) if patched.as_map().is_none() => return Err(fail("it leaves no object".into(), None)),
                Ok(patched) => patched,
                Err(error) => return Err(fail(error.message, places.get(error.operation).cloned())),
            },
        };
        Ok(Some(patched))
    }
}

impl Labels {
    /// Fails with the path of a value that should hold the labels and is no map.
    fn apply(&self, object: &Value) -> Result<Value, Path> {
        let mut labelled = object.clone();
        self.apply_at(&mut labelled, &path!["metadata", "labels"])?;
        if self.pod_templates
            && let Some((template, _)) = pod::template(object)
        {
            self.apply_at(&mut labelled, &template.join(&path!["metadata", "labels"]))?;
        }
        Ok(labelled)
    }

    fn apply_at(&self, object: &mut Value, at: &Path) -> Result<(), Path> {
        let mut labels = match &object[at] {
            Value::Map(labels) => labels.clone(),
            Value::Null if self.set.is_empty() => return Ok(()),
            Value::Null => Default::default(),
            _ => return Err(at.clone()),
        };
        self.remove.iter().for_each(|key| drop(labels.remove(key)));
        self.set.iter().for_each(|(key, value)| labels.insert(key, value.clone()));
        object.set(at, labels)
    }
}
