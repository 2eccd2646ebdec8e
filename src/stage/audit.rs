//! Refuses what the other stages' changes, taken together, would make a cluster refuse.

use rayon::prelude::*;

use crate::diagnostic::Diagnostic;
use crate::resource::names::{check_label_key, check_label_value};
use crate::resource::{Resource, ResourceSet, Selector, pod};
use crate::yaml::{Path, Value, path};

pub(crate) fn run(set: &ResourceSet, diagnostics: &mut Vec<Diagnostic>) {
    let is_edited = |resource: &&Resource| !resource.changes().is_empty() && resource.removed_by().is_none();
    let (repeats, found): (_, Vec<_>) = rayon::join(
        || set.repeated_identities(),
        || set.all().par_iter().with_min_len(64).filter(is_edited).flat_map_iter(problems).collect(),
    );
    diagnostics.extend(repeats.into_iter().chain(found));
}

fn problems(resource: &Resource) -> Vec<Diagnostic> {
    let blame = |problem: Diagnostic, at: &Path| match resource.written_by(at) {
        Some(cause) => problem.related(cause.location(), format!("after {}", cause.what())),
        None => problem,
    };
    let mut found: Vec<_> = resource.problems().into_iter().map(|problem| blame(problem, &path!["metadata"])).collect();
    let mut check_labels = |at: &Path| {
        let before = &resource.original()[at];
        for (key, value) in resource.value()[at].entries().filter(|(key, value)| before.get(key) != Some(value)) {
            if let Err(why) = check_label_key(key).and_then(|()| check_label_value(value.text())) {
                let problem = Diagnostic::error("bad-label", why).at(resource.locate(&at.child(key)));
                found.push(blame(problem.help("correct the rule that sets it"), &at.child(key)));
            }
        }
    };
    check_labels(&path!["metadata", "labels"]);
    let Some((template, _)) = pod::template(resource.value()).filter(|(template, _)| !template.is_empty()) else {
        return found;
    };
    let labels = template.join(&path!["metadata", "labels"]);
    check_labels(&labels);
    let selector = Path::from(&template[..template.len() - 1]).child("selector");
    let is_untouched = |at: &Path| resource.value()[at] == resource.original()[at];
    let selects = |object: &Value| selects(&object[&selector], &object[&labels]);
    if !(is_untouched(&labels) && is_untouched(&selector)) && selects(resource.original()) && !selects(resource.value())
    {
        let message = format!("the selector of {} no longer matches its pod template", resource.identity());
        let problem = Diagnostic::error("selector-mismatch", message)
            .at(resource.locate(&selector))
            .help("exclude this object from the rule, or leave alone the labels that it selects on");
        found.push(blame(problem, if is_untouched(&labels) { &selector } else { &labels }));
    }
    found
}

/// A ReplicationController's selector is a plain map of labels.
fn selects(selector: &Value, labels: &Value) -> bool {
    if selector.get("matchLabels").is_none() && selector.get("matchExpressions").is_none() {
        return Selector::from_labels(selector).matches(labels);
    }
    Selector::from_value(selector).is_ok_and(|selector| selector.matches(labels))
}
