//! Keeps the values of Secrets out of what policies say.

use super::{Outcome, Verdict};
use crate::yaml::{Map, Str, Value, path};

/// What is shown in place of a Secret's value.
pub(crate) const MASK: &str = "[redacted]";
const ENCODED_MASK: &str = "W3JlZGFjdGVkXQ==";

pub(crate) fn is_secret(object: &Value) -> bool {
    object["kind"].text() == "Secret"
}

/// `object` with the same keys and none of its values, if it is a Secret.
pub(crate) fn masked(object: &Value) -> Value {
    let mut masked = object.clone();
    if !is_secret(object) {
        return masked;
    }
    let last_applied = path!["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"];
    for (at, mask) in [(path!["data"], ENCODED_MASK), (path!["stringData"], MASK), (last_applied, MASK)] {
        let hidden = match &object[&at] {
            Value::Null => continue,
            Value::Map(values) => values.keys().map(|key| (key.clone(), mask)).collect::<Map>().into(),
            _ => Value::from(mask),
        };
        _ = masked.set(&at, hidden);
    }
    masked
}

/// A message that was made from masked Secrets, if the mask shows in it. If not, it may state a wrong length or hash.
pub(super) fn showing_mask(message: &str) -> Option<String> {
    Some(message.replace(ENCODED_MASK, MASK)).filter(|message| message.contains(MASK))
}

/// The messages of a policy before any substitution, each with the name of its rule.
#[derive(Default)]
pub(super) struct Messages(Vec<(Str, Str)>);

impl Messages {
    pub fn of(policy: &Value) -> Self {
        let spec = &policy["spec"];
        let rules = spec["rules"].items().iter().map(|rule| (rule["name"].text(), &rule["validate"]));
        let messages = rules.chain([("", spec)]).flat_map(|(name, holder)| {
            let checks = holder["cel"]["expressions"].items().iter().chain(holder["validations"].items());
            checks.chain([holder]).filter_map(move |check| Some((name.into(), check["message"].as_str()?.into())))
        });
        Self(messages.collect())
    }

    /// What the author wrote for a verdict whose own message cannot be shown.
    pub fn as_written(&self, verdict: &Verdict) -> &str {
        let own = self.0.iter().filter(|(rule, _)| verdict.rule.name == *rule).map(|(_, message)| message.as_str());
        let quoted = own.clone().find(|message| !message.is_empty() && verdict.message().contains(message));
        let template = || own.clone().find(|message| message.contains("{{") && verdict.outcome == Outcome::Fail);
        quoted.or_else(template).unwrap_or("the message is withheld, as it depends on the values of a Secret")
    }
}
