//! Finds a template by name, in the input or among Rancher's own, and compiles it.

use std::sync::{Arc, LazyLock};

use super::rancher::{MANAGEMENT, Reference};
use crate::diagnostic::{Diagnostic, Severity, closest};
use crate::policy::pod::AdmissionConfig;
use crate::policy::pod::psp::Psp;
use crate::policy::pod::standards::FIRST_ADMISSION_MINOR;
use crate::resource::names::is_dns_subdomain;
use crate::resource::{Cause, KubeVersion, ResourceSet};
use crate::source::Location;
use crate::yaml::{Step, Value, parse_value, path};

const POLICY_TEMPLATE: &str = "PodSecurityPolicyTemplate";

static BUILT_IN: LazyLock<Value> = LazyLock::new(|| parse_value(include_str!("built_in.yaml")).unwrap_or_default());

/// A PodSecurityPolicyTemplate that is in use.
pub(super) struct Template {
    pub psp: Arc<Psp>,
    pub body: Value,
    pub cause: Cause,
}

/// The name of the PodSecurityPolicy that a template gives.
pub(super) fn psp_name(template: &str) -> String {
    format!("{template}-psp")
}

type Locate<'a> = &'a dyn Fn(&[Step]) -> Option<Location>;

/// Compiles the template of `kind` that `reference` names. A built-in one stands where it is asked for.
fn compile<T>(
    kind: &str,
    reference: &Reference,
    set: &ResourceSet,
    diagnostics: &mut Vec<Diagnostic>,
    compile: impl FnOnce(&Value, Locate) -> Result<T, Vec<Diagnostic>>,
) -> Option<T> {
    let own = set.of_kind(MANAGEMENT, kind).map(|(_, template)| template);
    let built_in = || BUILT_IN.items().iter().filter(|template| template["kind"].text() == kind);
    let compiled = if let Some(template) = own.clone().find(|template| template.name() == reference.name) {
        compile(template.value(), &|path| template.locate(path))
    } else if let Some(template) = built_in().find(|template| template["metadata"]["name"].text() == reference.name) {
        compile(template, &|_| reference.location.clone())
    } else {
        let known = own.map(|template| template.name()).chain(built_in().map(|it| it["metadata"]["name"].text()));
        let help = match closest(&reference.name, known) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "add the template to the inputs, or correct the name".into(),
        };
        let message = format!("{kind} `{}` is neither in the input nor built in", reference.name);
        Err(vec![Diagnostic::error("missing-template", message).at(reference.location.clone()).help(help)])
    };
    compiled.map_err(|problems| diagnostics.extend(problems)).ok()
}

impl Template {
    pub fn find(reference: &Reference, set: &ResourceSet, diagnostics: &mut Vec<Diagnostic>) -> Option<Self> {
        let read =
            |body: &Value, locate: Locate| Ok((Psp::compile(body, locate)?, body.clone(), locate(&path!["spec"])));
        let (psp, body, spec) = compile(POLICY_TEMPLATE, reference, set, diagnostics, read)?;
        let name = &psp.name;
        if !is_dns_subdomain(&psp_name(name)) {
            let error = Diagnostic::error("invalid-psp", format!("`{}` cannot name a policy", psp_name(name)));
            diagnostics.push(error.at(psp.location.clone()).help("give the template a shorter, lower-case DNS name"));
        }
        if let Some(field) = psp.incomplete_rule() {
            let message = format!("template `{name}` admits no pod, as its `{field}` rule has no ranges or options");
            diagnostics.push(Diagnostic::warning("invalid-psp", message).at(spec).help("add them, or use RunAsAny"));
        }
        Some(Self {
            cause: Cause::new(format!("pod security template `{name}`"), psp.location.clone()),
            psp: Arc::new(psp),
            body,
        })
    }

    pub fn name(&self) -> &str {
        &self.psp.name
    }
}

/// Warns of invalid templates that nothing names: they yield no object, so no server sees them yet.
pub(super) fn check_unused(is_used: impl Fn(&str) -> bool, set: &ResourceSet, diagnostics: &mut Vec<Diagnostic>) {
    for (_, template) in set.of_kind(MANAGEMENT, POLICY_TEMPLATE).filter(|(_, template)| !is_used(template.name())) {
        let problems = Psp::compile(template.value(), &|path| template.locate(path)).err().into_iter().flatten();
        diagnostics.extend(problems.map(|problem| Diagnostic { severity: Severity::Warning, ..problem }));
    }
}

/// The PodSecurityAdmissionConfigurationTemplate that `reference` names.
pub(super) fn admission(
    reference: &Reference,
    version: Option<KubeVersion>,
    set: &ResourceSet,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<AdmissionConfig> {
    if let Some(version) = version.filter(|version| version.minor < FIRST_ADMISSION_MINOR) {
        let error =
            Diagnostic::error("invalid-pod-security", format!("Kubernetes {version} has no Pod Security admission"));
        diagnostics.push(error.at(reference.location.clone()).help("name an admission template only from 1.23 on"));
    }
    compile("PodSecurityAdmissionConfigurationTemplate", reference, set, diagnostics, AdmissionConfig::compile)
}
