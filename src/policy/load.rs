//! Picks the policies out of the files that are given as policies. Such folders hold tests and samples too.

use std::sync::Arc;

use super::{Mocks, Role};
use crate::diagnostic::Diagnostic;
use crate::resource::{Resource, ResourceSet, split_api_version};
use crate::yaml::{Document, Value, path};

/// Kyverno's kinds that have no say in admission.
const OTHER_KINDS: [&str; 4] = ["CleanupPolicy", "ClusterCleanupPolicy", "GlobalContextEntry", "UpdateRequest"];

/// The policies, bindings and exceptions in `files`. Their parameters go into `mocks`.
pub(crate) fn given(
    files: &[Vec<Arc<Document>>],
    mocks: &mut Mocks,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Resource> {
    let holds_policy = |document: &&Arc<Document>| objects_in(document).any(|object| Role::of(object).is_some());
    let (policies, others): (Vec<_>, Vec<_>) = files.iter().flatten().partition(holds_policy);
    diagnostics.extend(others.iter().filter_map(|document| near_miss(document)));
    let set = ResourceSet::new(policies.into_iter().map(|it| vec![Arc::clone(it)]).collect(), None, diagnostics);
    let given: Vec<_> = set.all().iter().filter(|it| Role::of(it.value()).is_some()).cloned().collect();

    let parameter_kinds: Vec<_> = given.iter().flat_map(|policy| parameter_kinds(policy.value())).collect();
    let is_parameter = |object: &&Value| parameter_kinds.contains(&object["kind"].text());
    files
        .iter()
        .flatten()
        .flat_map(|document| objects_in(document))
        .filter(is_parameter)
        .for_each(|it| mocks.add_object(it));
    given
}

/// The object that a document is, or those that it lists.
pub(crate) fn objects_in(document: &Document) -> impl Iterator<Item = &Value> {
    let value = document.value();
    let is_list = value["kind"].text().ends_with("List") && value.get("items").is_some();
    if is_list { value["items"].items() } else { std::slice::from_ref(value) }.iter().filter(|it| !it.is_null())
}

fn parameter_kinds(policy: &Value) -> impl Iterator<Item = &str> {
    let spec = &policy["spec"];
    let holders = spec["rules"].items().iter().map(|rule| &rule["validate"]["cel"]).chain([spec]);
    holders.filter_map(|holder| holder["paramKind"]["kind"].as_str())
}

/// To pass over a policy for a slip in its first two lines would let everything through.
fn near_miss(document: &Document) -> Option<Diagnostic> {
    const GROUPS: [&str; 3] = ["kyverno.io", "policies.kyverno.io", "admissionregistration.k8s.io"];
    let (api_version, kind) = (document.value()["apiVersion"].text(), document.value()["kind"].text());
    let (group, _) = split_api_version(api_version);
    if group.ends_with(".gatekeeper.sh") || group == "json.kyverno.io" || OTHER_KINDS.contains(&kind) {
        let warning =
            Diagnostic::warning("unsupported-policy", format!("precast does not evaluate `{api_version}` {kind}"));
        return Some(
            warning
                .at(document.locate(&path!["kind"]))
                .help("check it with its own tool, and keep it in another folder"),
        );
    }
    let (at, message) = match GROUPS.into_iter().find(|group| Role::of_kind(group, kind).is_some()) {
        Some(meant) if kind != "Policy" && !group.contains('.') || strsim::levenshtein(group, meant) < 4 => {
            ("apiVersion", format!("a {kind} belongs to the API group `{meant}`"))
        }
        None if GROUPS.contains(&group) && !kind.ends_with("WebhookConfiguration") => {
            ("kind", format!("`{api_version}` has no policy kind `{kind}`"))
        }
        _ => return None,
    };
    Some(
        Diagnostic::error("bad-policy", message)
            .at(document.locate(&path![at]))
            .help("correct `apiVersion` and `kind`"),
    )
}
