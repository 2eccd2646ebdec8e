//! Compares an object that a rule made with the one that a suite expects.

use super::load::in_namespace;
use crate::policy::secrets::masked;
use crate::resource::Identity;
use crate::yaml::{Difference, Map, Value, differences, path};

/// How `actual` differs from its namesake among `expected`, a line for each field. Having none is a difference.
pub(super) fn differences_from<'a>(expected: impl Iterator<Item = &'a Value>, actual: &Value) -> Vec<String> {
    let actual = normal(actual);
    let identity = Identity::stated_by(&actual);
    let Some(expected) = expected.map(normal).find(|it| Identity::stated_by(it) == identity) else {
        return vec![format!("the expected objects hold no {identity}")];
    };
    let (shown_expected, shown_actual) = (masked(&expected), masked(&actual));
    let shown = |value: Option<&Value>| value.map_or("nothing".into(), Value::to_string);
    let describe = |difference: &Difference<'_>| {
        let at = difference.path();
        let (wanted, found) = match difference {
            Difference::Add(..) => (None, shown_actual.at(at)),
            Difference::Replace(..) => (shown_expected.at(at), shown_actual.at(at)),
            Difference::Remove(_) => (shown_expected.at(at), None),
        };
        format!("{at}: expected {}, actual {}", shown(wanted), shown(found))
    };
    differences(&expected, &actual).iter().map(describe).collect()
}

/// Without nulls, empty collections and the labels that Kyverno puts on what it generates.
fn normal(object: &Value) -> Value {
    let mut object = if object.get("kind").is_some() { in_namespace(object) } else { object.clone() };
    let is_own = |key: &str, value: &Value| {
        !key.starts_with("generate.kyverno.io/") && (key, value.text()) != ("app.kubernetes.io/managed-by", "kyverno")
    };
    let labels = object["metadata"]["labels"].entries().filter(|(key, value)| is_own(key, value));
    let labels: Map = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
    _ = object.set(&path!["metadata", "labels"], labels);
    tidy(&object).unwrap_or_default()
}

fn tidy(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Map(map) => {
            let map: Map = map.iter().filter_map(|(key, value)| Some((key.clone(), tidy(value)?))).collect();
            (!map.is_empty()).then(|| map.into())
        }
        Value::List(items) => {
            Some(items.iter().filter_map(tidy).collect::<Value>()).filter(|it| !it.items().is_empty())
        }
        scalar => Some(scalar.clone()),
    }
}
