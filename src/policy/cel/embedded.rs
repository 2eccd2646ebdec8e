//! A ClusterPolicy rule's `validate.cel` and `celPreconditions`.

use std::sync::Arc;

use super::expression::{Conditions, Stop};
use super::host::Host;
use super::params::{Params, gravest};
use super::reader::{Doubt, Part, Reader};
use super::validation::Validations;
use crate::diagnostic::Diagnostic;
use crate::expr::cel::{Declarations, Dialect, Evaluation};
use crate::policy::{Action, Definition, Request, Rule, Verdict};
use crate::yaml::{Path, Value};

/// Kyverno hands these to the API server's own validator, so they have its libraries.
pub(crate) struct Embedded {
    declarations: Declarations,
    conditions: Conditions,
    validations: Validations,
    params: Option<Params>,
    doubt: Doubt,
}

impl Embedded {
    /// `rule` stands at `at` in `definition`. With none, nothing is reported.
    pub(crate) fn compile(
        rule: &Value,
        at: &Path,
        definition: Option<&Definition<'_>>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let reader = &mut Reader::new(definition, diagnostics);
        let rule = Part { value: rule, path: at.clone() };
        let cel = rule.get("validate").get("cel");
        reader.keys(&cel, "expressions variables auditAnnotations paramKind paramRef generate");
        let params = Params::read(&cel.value["paramKind"], &cel.get("paramRef"), reader);
        let mut declarations = Declarations::new(Dialect::Kubernetes, params.is_some());
        reader.variables(&cel.get("variables"), &mut declarations);
        let conditions = Conditions::read(&rule.get("celPreconditions"), &declarations, reader);
        let validations =
            Validations::read(&cel, "expressions", rule.value["validate"]["message"].text(), &declarations, reader);
        Self { declarations, conditions, validations, params, doubt: reader.doubt() }
    }

    /// An error in an expression fails the rule.
    pub(crate) fn judge(&self, request: &Request<'_>, rule: &Arc<Rule>, action: Action) -> Verdict {
        let check = |params: &Value| {
            let mut host = Host::new(request, Dialect::Kubernetes);
            host.params = params;
            let mut evaluation = Evaluation::new(&self.declarations, &host);
            let result = self
                .conditions
                .check(&mut evaluation, false)
                .and_then(|()| self.validations.check(&mut evaluation, false));
            result.map_err(|stop| if let Stop::Error(message) = stop { Stop::Fail(message) } else { stop })
        };
        let all = self.doubt.check(request).and_then(|()| Params::each(self.params.as_ref(), request));
        match all.and_then(|all| gravest(all.iter().map(check))) {
            Ok(()) => Verdict::pass(rule),
            Err(stop) => stop.verdict(rule, action, false),
        }
    }
}
