//! Label selectors, as objects and in kubectl's `-l` syntax.

use std::str::FromStr;

use super::names::{check_label_key, check_label_value};
use crate::yaml::{Str, Value};

/// Requirements that must all hold. With none, everything matches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    key: Str,
    /// The values that count; with none given, any value does.
    values: Option<Vec<Str>>,
    wanted: bool,
}

impl Selector {
    /// Reads a `LabelSelector`: `matchLabels` and `matchExpressions`.
    pub fn from_value(selector: &Value) -> Result<Self, String> {
        let mut requirements = Self::from_labels(&selector["matchLabels"]).0;
        for expression in selector["matchExpressions"].items() {
            let values = || Some(expression["values"].items().iter().map(label_text).collect());
            let (values, wanted) = match expression["operator"].text() {
                "In" => (values(), true),
                "NotIn" => (values(), false),
                "Exists" => (None, true),
                "DoesNotExist" => (None, false),
                other => return Err(format!("`{other}` is none of In, NotIn, Exists and DoesNotExist")),
            };
            requirements.push(Requirement { key: expression["key"].text().into(), values, wanted });
        }
        Ok(Self(requirements))
    }

    /// Demands each entry of a map, as a Service's selector does.
    pub fn from_labels(labels: &Value) -> Self {
        let equal = |(key, value): (&Str, &Value)| Requirement {
            key: key.clone(),
            values: Some(vec![label_text(value)]),
            wanted: true,
        };
        Self(labels.entries().map(equal).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a map of labels, or null for none, meets every requirement.
    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|Requirement { key, values, wanted }| {
            let counts = |label| values.as_ref().is_none_or(|values| values.contains(&label_text(label)));
            labels.get(key).is_some_and(counts) == *wanted
        })
    }
}

fn label_text(value: &Value) -> Str {
    match value {
        Value::Str(text) => text.clone(),
        Value::Null => Str::default(),
        other => other.to_string().into(),
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let parts_requirements = |c: char| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        };
        text.split(parts_requirements).map(|part| requirement(part.trim())).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(text: &str) -> Result<Requirement, String> {
    let (key, values, wanted) = if let Some((head, set)) = text.strip_suffix(')').and_then(|text| text.split_once('('))
    {
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, operator @ ("in" | "notin")] => (key, Some(set), operator == "in"),
            _ => return Err(format!("`{text}` is neither `KEY in (A,B)` nor `KEY notin (A,B)`")),
        }
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, Some(value), false)
    } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Some(value), true)
    } else {
        text.strip_prefix('!').map_or((text, None, true), |key| (key, None, false))
    };
    check_label_key(key.trim())?;
    let values: Option<Vec<Str>> = values.map(|values| values.split(',').map(|value| value.trim().into()).collect());
    values.iter().flatten().try_for_each(|value| check_label_value(value))?;
    Ok(Requirement { key: key.trim().into(), values, wanted })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::parse_value;

    #[test]
    fn kubectl_syntax() {
        let labels = parse_value("{tier: web, env: prod}").unwrap();
        let holds = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in ["", "tier", "!gone", "tier in (api, web),env==prod", "gone!=x", "gone notin (x)", "env = prod"] {
            assert!(holds(text), "{text}");
        }
        for text in ["gone", "!tier", "tier notin (web)", "tier=web,env!=prod", "gone in (x)"] {
            assert!(!holds(text), "{text}");
        }
        for text in ["tier in web", "a=b=c", "tier is (web)", "a,,b", "tier in (web"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
