//! The ValidatingAdmissionPolicy and binding that stand in for a template, or for several as alternatives.

use serde_json::{Value as Json, json};

use super::Settings;
use super::coverage::Coverage;
use super::derived::{Derived, TEMPLATE_ANNOTATION};
use super::psp_objects::short_hash;
use super::templates::Template;
use super::translate::CONTROL_PLANE;
use super::validations::{VARIABLES, Validation, quoted, validations};
use crate::diagnostic::Diagnostic;
use crate::resource::names::is_dns_subdomain;
use crate::yaml::Value;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const MOST_CHARACTERS: usize = 100_000;

/// Adds the objects for one group of templates, and gives their name.
pub(super) fn derive(
    coverage: &Coverage,
    group: usize,
    settings: &Settings,
    objects: &mut Derived,
    diagnostics: &mut Vec<Diagnostic>,
) -> String {
    let members = coverage.members(group);
    let names: Vec<_> = members.iter().map(|template| template.name()).collect();
    let name = Some(format!("{}-pod-security", names.join("-or-"))).filter(|name| is_dns_subdomain(name));
    let name = name.unwrap_or_else(|| format!("{}-pod-security", short_hash(&Value::of(&names))));
    let metadata = json!({"name": name, "annotations": {TEMPLATE_ANNOTATION: names.join(",")}});
    let mut add = |kind: &str, spec: Json| {
        let object = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});
        objects.push((members[0].cause.clone(), object.into()));
    };
    let spec = policy_spec(&members);
    if longest_expression(&spec) > MOST_CHARACTERS {
        let message = format!("policy `{name}` needs an expression of more than {MOST_CHARACTERS} characters");
        let error = Diagnostic::error("invalid-psp", message).at(members[0].cause.location());
        diagnostics.push(error.help("shorten the template's lists: the API server compiles nothing longer"));
    }
    add("ValidatingAdmissionPolicy", spec);
    if let Some(selector) = namespace_selector(coverage, group, settings) {
        let spec = json!({"policyName": name, "validationActions": ["Deny"], "matchResources": {"namespaceSelector": selector}});
        add("ValidatingAdmissionPolicyBinding", spec);
    }
    name
}

fn longest_expression(spec: &Json) -> usize {
    let entries = ["variables", "validations"].into_iter().filter_map(|key| spec[key].as_array()).flatten();
    let texts = entries.flat_map(|entry| ["expression", "messageExpression"].map(|key| entry[key].as_str()));
    texts.flatten().map(|text| text.chars().count()).max().unwrap_or_default()
}

/// `None` if the group covers no namespace.
fn namespace_selector(coverage: &Coverage, group: usize, settings: &Settings) -> Option<Json> {
    let (own, others): (Vec<_>, Vec<_>) = coverage.namespaces.iter().partition(|namespace| namespace.group == group);
    let is_fallback = coverage.fallback == Some(group);
    let spared = (is_fallback && !settings.include_kube_system).then_some(CONTROL_PLANE);
    let (operator, listed) = if is_fallback { ("NotIn", others) } else { ("In", own) };
    let values: Vec<_> = spared.into_iter().chain(listed.iter().map(|namespace| &*namespace.name)).collect();
    if values.is_empty() {
        return is_fallback.then(|| json!({}));
    }
    Some(json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": operator, "values": values}]}))
}

fn variable(name: &str, expression: &str) -> Json {
    json!({"name": name, "expression": expression})
}

fn policy_spec(templates: &[&Template]) -> Json {
    let mut all: Vec<_> = templates.iter().map(|template| validations(&template.psp)).collect();
    if all.iter().any(Vec::is_empty) {
        // One template admits every pod, and a policy must have a validation.
        all = vec![vec![Validation {
            field: "privileged",
            expression: "true".into(),
            demand: "every pod is admitted".into(),
        }]];
    }
    let is_used = |name: &str| all.iter().flatten().any(|it| it.expression.contains(&format!("variables.{name}")));
    let mut variables: Vec<_> =
        VARIABLES.iter().filter(|(name, _)| is_used(name)).map(|(name, text)| variable(name, text)).collect();
    let checks = match &all[..] {
        [only] => only.iter().map(|it| json!({"expression": it.expression, "message": it.message()})).collect(),
        _ => vec![any_of(templates, &all, &mut variables)],
    };
    // A pod's security fields cannot change, so judging other updates would only freeze pods that are older than the policy.
    let rule = |operation: &str, resource: &str| json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]});
    let rules = [rule("CREATE", "pods"), rule("UPDATE", "pods/ephemeralcontainers")];
    let mut spec = json!({"failurePolicy": "Fail", "matchConstraints": {"resourceRules": rules}});
    if !variables.is_empty() {
        spec["variables"] = variables.into();
    }
    spec["validations"] = checks.into();
    spec
}

/// The validation that passes if one template admits the whole pod. Bindings would demand them all.
///
/// Each check is a variable of its own, which gives it its own cost limit.
fn any_of(templates: &[&Template], all: &[Vec<Validation>], variables: &mut Vec<Json>) -> Json {
    let (mut admits, mut reasons) = (Vec::new(), Vec::new());
    for (index, (template, validations)) in templates.iter().zip(all).enumerate() {
        let id = format!("t{}_{}", index + 1, template.name().replace(['-', '.'], "_"));
        let mut failures = Vec::new();
        for validation in validations {
            let name = format!("{id}_{}", validation.field);
            failures.push(format!("  variables.{name} ? '' : {}", quoted(&validation.message())));
            variables.push(variable(&name, &validation.expression));
        }
        variables.push(variable(&id, &format!("[\n{}\n].filter(reason, reason != '')", failures.join(",\n"))));
        admits.push(format!("size(variables.{id}) == 0"));
        reasons.push(format!("{} + variables.{id}.join('; ') + ']'", quoted(&format!(" {} [", template.name()))));
    }
    let lead = "no pod security template admits the pod";
    json!({
        "expression": admits.join(" ||\n"),
        "message": lead,
        "messageExpression": format!("'{lead}:' +\n{}", reasons.join(" +\n")),
    })
}
