//! The operators of conditions. Their answers to odd pairs of types are Kyverno's, recorded from its CLI.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::scalar::{Comparison, Term};
use crate::expr::jmespath::parse_version;
use crate::expr::quantity::Quantity;
use crate::expr::{duration, go};
use crate::wildcard;
use crate::yaml::Value;

#[derive(Clone, Copy, Debug)]
pub(super) enum Operator {
    Equals,
    NotEquals,
    /// Whether all keys must count or only one, and whether a key counts by being in the value or by not being.
    Set {
        of_all: bool,
        is_in: bool,
    },
    /// The deprecated `In` (true) and `NotIn`.
    Member(bool),
    Order(Comparison),
    DurationOrder(Comparison),
}

pub(super) const OPERATORS: &[(&str, Operator)] = &[
    ("Equals", Operator::Equals),
    ("NotEquals", Operator::NotEquals),
    ("AnyIn", Operator::Set { of_all: false, is_in: true }),
    ("AllIn", Operator::Set { of_all: true, is_in: true }),
    ("AnyNotIn", Operator::Set { of_all: false, is_in: false }),
    ("AllNotIn", Operator::Set { of_all: true, is_in: false }),
    ("GreaterThan", Operator::Order(Comparison::Greater)),
    ("GreaterThanOrEquals", Operator::Order(Comparison::GreaterOrEqual)),
    ("LessThan", Operator::Order(Comparison::Less)),
    ("LessThanOrEquals", Operator::Order(Comparison::LessOrEqual)),
    ("DurationGreaterThan", Operator::DurationOrder(Comparison::Greater)),
    ("DurationGreaterThanOrEquals", Operator::DurationOrder(Comparison::GreaterOrEqual)),
    ("DurationLessThan", Operator::DurationOrder(Comparison::Less)),
    ("DurationLessThanOrEquals", Operator::DurationOrder(Comparison::LessOrEqual)),
    ("Equal", Operator::Equals),
    ("NotEqual", Operator::NotEquals),
    ("In", Operator::Member(true)),
    ("NotIn", Operator::Member(false)),
];

impl Operator {
    /// A pair that cannot be compared meets neither an operator nor its opposite.
    pub fn holds(self, key: &Value, value: &Value) -> bool {
        match self {
            Self::Equals => are_equal(key, value) == Some(true),
            Self::NotEquals => are_equal(key, value) == Some(false),
            Self::Set { of_all, is_in } => in_set(key, value, of_all, is_in) == Some(true),
            Self::Member(is_in) => is_member(key, value, is_in) == Some(true),
            Self::Order(comparison) => order(key, value).is_some_and(|order| comparison.accepts(order)),
            Self::DurationOrder(comparison) => {
                let sides = nanoseconds(key).zip(nanoseconds(value));
                sides.is_some_and(|(key, value)| comparison.accepts(key.cmp(&value)))
            }
        }
    }
}

fn are_equal(key: &Value, value: &Value) -> Option<bool> {
    match (key, value) {
        (Value::Null, _) => None,
        (Value::Int(_) | Value::Float(_), Value::Str(text)) => Some(text.parse().ok() == key.as_f64()),
        (Value::Str(text), _) => match (as_durations(key, value), value.as_str()) {
            (Some(order), _) => Some(order.is_eq()),
            (None, None) => Some(false),
            (None, Some(wanted)) => match Quantity::parse(text).filter(|_| !wanted.is_empty()) {
                Some(quantity) => Quantity::parse(wanted).map(|wanted| quantity == wanted),
                None => Some(wildcard::matches(wanted, text)),
            },
        },
        _ => Some(key == value),
    }
}

/// A duration, or a number of whole seconds.
fn nanoseconds(value: &Value) -> Option<i64> {
    value
        .as_f64()
        .map(|seconds| (seconds as i64).saturating_mul(duration::SECOND))
        .or_else(|| duration::parse(value.text()))
}

/// The order as durations, if at least one side is written as one.
fn as_durations(key: &Value, value: &Value) -> Option<Ordering> {
    let sides = [key, value];
    if sides.iter().any(|side| side.text() == "0") || sides.iter().all(|side| side.as_str().is_none()) {
        return None;
    }
    Some(nanoseconds(key)?.cmp(&nanoseconds(value)?))
}

fn order(key: &Value, value: &Value) -> Option<Ordering> {
    let number = |side: &Value| side.as_f64().or_else(|| side.text().parse().ok());
    as_durations(key, value)
        .or_else(|| Some(Quantity::parse(key.text())?.cmp(&Quantity::parse(value.text())?)))
        .or_else(|| as_durations(&Value::number(number(key)?), value))
        .or_else(|| number(key)?.partial_cmp(&number(value)?))
        .or_else(|| Some(parse_version(key.text())?.cmp(&parse_version(value.text())?)))
}

/// Kyverno holds every number as a float, and prints it as one.
fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Int(number) if number.unsigned_abs() >= 1_000_000 => go::scientific(*number as f64).into(),
        _ => go::text(value),
    }
}

fn either_matches(a: &str, b: &str) -> bool {
    wildcard::matches(a, b) || wildcard::matches(b, a)
}

/// The strings of a JSON list. Text that is not JSON stands for itself.
fn listed(value: &str) -> Option<Vec<String>> {
    match serde_json::from_str::<serde::de::IgnoredAny>(value) {
        Ok(_) => serde_json::from_str::<Option<Vec<String>>>(value).ok().map(Option::unwrap_or_default),
        Err(_) => Some(vec![value.into()]),
    }
}

fn in_set(key: &Value, value: &Value, of_all: bool, is_in: bool) -> Option<bool> {
    let keys = match key {
        Value::Null | Value::Map(_) => return None,
        Value::List(keys) => keys,
        single => return Some(is_single_in(&text(single), value)? == is_in),
    };
    let count = |counts: &dyn Fn(&str) -> bool| {
        let mut counted = keys.iter().map(|key| counts(&text(key)));
        Some(if of_all { counted.all(|counts| counts) } else { counted.any(|counts| counts) })
    };
    let Value::Str(written) = value else {
        let items = match value {
            Value::Bool(_) | Value::Int(_) | Value::Float(_) if !of_all => std::slice::from_ref(value),
            _ => value.as_list()?,
        };
        return count(&|key| items.iter().any(|item| either_matches(key, &text(item))) == is_in);
    };
    if matches!(&keys[..], [only] if text(only) == written.as_str()) {
        return Some(is_in);
    }
    if let Some(Term::Range(true, ends)) = Term::range(written) {
        // For `AnyNotIn` alone, a key that is no number is neither inside nor outside.
        let range = Term::Range(is_in || of_all, ends);
        return count(&|key| range.accepts(&key.into()) == (is_in || !of_all));
    }
    let items = listed(written)?;
    count(&|key| items.iter().any(|item| either_matches(key, item)) == is_in)
}

fn is_single_in(key: &str, value: &Value) -> Option<bool> {
    let Value::Str(written) = value else {
        return Some(value.as_list()?.iter().any(|item| either_matches(key, &text(item))));
    };
    match Term::range(written) {
        _ if wildcard::matches(written, key) => Some(true),
        Some(range @ Term::Range(true, _)) => Some(range.accepts(&key.into())),
        _ => Some(listed(written)?.iter().any(|item| item == key)),
    }
}

fn is_member(key: &Value, value: &Value, is_in: bool) -> Option<bool> {
    let json_list = || serde_json::from_str::<Vec<String>>(value.text()).ok();
    let is_found = match (key, value) {
        (Value::Null | Value::Map(_), _) => return None,
        (Value::List(keys), Value::Str(_)) if keys[..] == [value.clone()] => return Some(true),
        (Value::List(keys), Value::List(items)) => {
            items.iter().all(|item| item.as_str().is_some()).then(|| keys.iter().all(|key| items.contains(key)))?
        }
        (Value::List(keys), _) => {
            json_list().map(|items| keys.iter().all(|key| items.iter().any(|item| item == key.text())))?
        }
        (single, Value::List(_)) => is_single_in(&text(single), value)?,
        (single, _) => {
            wildcard::matches(value.as_str()?, &text(single)) || json_list()?.contains(&text(single).into_owned())
        }
    };
    Some(is_found == is_in)
}
