//! The PolicyExceptions of `policies.kyverno.io`.

use std::sync::Arc;

use super::expression::{Conditions, Stop};
use super::host::Host;
use super::reader::{Part, Reader};
use crate::expr::cel::{Declarations, Dialect, Evaluation};
use crate::policy::{Definition, Library, Rule, Verdict};
use crate::yaml::{Map, Value};

/// Those that name one policy.
pub(super) struct Exceptions {
    declarations: Declarations,
    all: Vec<Exception>,
}

pub(super) struct Exception {
    name: String,
    conditions: Conditions,
    spec: Value,
    priority: i64,
    expires: Option<jiff::Timestamp>,
}

/// What the exceptions that match an object do.
pub(super) enum Grant {
    /// The policy does not run.
    Exemption(Verdict),
    /// The policy runs with this as `exceptions`; null if none matches.
    Allowance(Value),
}

impl Exception {
    fn read(definition: &Definition<'_>, declarations: &Declarations, reader: &mut Reader<'_>) -> Self {
        let spec = Part::spec(definition.value());
        reader.keys(
            &spec,
            "policyRefs matchConditions images allowedValues reportResult expiresAt properties evaluationMode",
        );
        let expires = spec.get("expiresAt").text().parse().ok();
        if expires.is_none() && spec.get("expiresAt").is_set() {
            reader.refuse(&spec.get("expiresAt"), "`expiresAt` is not a time", "write it as 2030-01-31T00:00:00Z");
        }
        let (resource, labels) = (definition.resource, &definition.value()["metadata"]["labels"]);
        Self {
            name: format!("{}/{}", resource.namespace(), resource.name()).trim_start_matches('/').into(),
            conditions: Conditions::read(&spec.get("matchConditions"), declarations, reader),
            spec: spec.value.clone(),
            priority: labels["polex.kyverno.io/priority"].text().parse().unwrap_or(0),
            expires,
        }
    }

    fn is_total(&self) -> bool {
        self.spec["images"].items().is_empty() && self.spec["allowedValues"].items().is_empty()
    }
}

impl Exceptions {
    pub fn of(policy: &Definition<'_>, library: &Library<'_>, reader: &mut Reader<'_>) -> Self {
        let declarations = Declarations::new(Dialect::Kyverno, false);
        let is_it =
            |named: &Value| named["name"].text() == policy.about.name && named["kind"].text() == policy.about.kind;
        let own = library
            .of_kind("policies.kyverno.io", "PolicyException")
            .filter(|it| it.value()["spec"]["policyRefs"].items().iter().any(is_it));
        let all =
            own.map(|definition| Exception::read(definition, &declarations, &mut reader.of(definition))).collect();
        Self { declarations, all }
    }

    pub fn grant(
        &self,
        host: &Host<'_>,
        now: jiff::Timestamp,
        rule: &Arc<Rule>,
        ignores_errors: bool,
    ) -> Result<Grant, Stop> {
        let (mut matching, mut doubt) = (Vec::new(), None);
        for exception in self.all.iter().filter(|it| it.expires.is_none_or(|expires| now <= expires)) {
            match exception.conditions.check(&mut Evaluation::new(&self.declarations, host), ignores_errors) {
                Ok(()) => matching.push(exception),
                Err(Stop::Skip) => {}
                Err(stop) => drop(doubt.get_or_insert(stop)),
            }
        }
        if !matching.iter().any(|exception| exception.is_total()) {
            let allowed = if matching.is_empty() { Value::Null } else { allowing(&matching) };
            return doubt.map_or(Ok(Grant::Allowance(allowed)), Err);
        }
        let foremost = matching.iter().min_by_key(|exception| std::cmp::Reverse(exception.priority));
        let (verdict, word) = match foremost.map(|exception| exception.spec["reportResult"].text()) {
            Some("pass") => (Verdict::pass(rule), "passed"),
            _ => (Verdict::skip(rule), "skipped"),
        };
        let names: Vec<_> = matching.iter().map(|exception| exception.name.as_str()).collect();
        Ok(Grant::Exemption(verdict.saying(format!("rule is {word} due to policy exception: {}", names.join(", ")))))
    }
}

/// The value of `exceptions` in a policy's expressions.
pub(super) fn allowing(exceptions: &[&Exception]) -> Value {
    let all =
        |key: &str| exceptions.iter().flat_map(|exception| exception.spec[key].items()).cloned().collect::<Value>();
    Map::from_iter([("allowedImages", all("images")), ("allowedValues", all("allowedValues"))]).into()
}
