//! Evaluates an expression. Results borrow from the data wherever they can.

use std::borrow::Cow;

use jmespath::ast::Comparator;

use super::functions::Call;
use super::syntax::Node;
use super::{Error, Result, Scope};
use crate::expr::go;
use crate::yaml::{Map, Str, Value};

type Found<'a> = Result<Cow<'a, Value>>;

const NULL: Cow<'static, Value> = Cow::Owned(Value::Null);

/// `current` is `None` at the root, where the scope's variables stand.
pub(super) fn evaluate<'a>(node: &'a Node, current: Option<&'a Value>, scope: &'a dyn Scope) -> Found<'a> {
    scope.meter().nest(1, || step(node, current, scope))
}

fn step<'a>(node: &'a Node, current: Option<&'a Value>, scope: &'a dyn Scope) -> Found<'a> {
    let owned = |value: Value| Ok(Cow::Owned(value));
    match node {
        Node::Current => current.map_or_else(|| owned(scope.variables()?), |value| Ok(Cow::Borrowed(value))),
        Node::Literal(value) => Ok(Cow::Borrowed(value)),
        Node::Keys(keys) => match current {
            Some(value) => descend(value, keys),
            None => descend(scope.variable(keys)?.ok_or_else(|| Error::UnknownKey(keys[0].clone()))?, &keys[1..]),
        },
        Node::Index(index) => {
            let items = current.map_or(&[][..], Value::items);
            let index = i64::from(*index) + if *index < 0 { items.len() as i64 } else { 0 };
            Ok(usize::try_from(index).ok().and_then(|index| items.get(index)).map_or(NULL, Cow::Borrowed))
        }
        Node::Slice(start, stop, step) => match current {
            Some(Value::List(items)) => owned(slice(items, *start, *stop, *step)?),
            _ => Ok(NULL),
        },
        Node::Then(sides) => then(evaluate(&sides[0], current, scope)?, &sides[1], scope),
        Node::Pipe(sides) => or_null(then(lenient(&sides[0], current, scope)?, &sides[1], scope)),
        Node::Or(sides) => match lenient(&sides[0], current, scope)? {
            left if is_true(&left) => Ok(left),
            _ => lenient(&sides[1], current, scope),
        },
        Node::And(sides) | Node::When(sides) => match lenient(&sides[0], current, scope)? {
            left if is_true(&left) => evaluate(&sides[1], current, scope),
            left => Ok(if matches!(node, Node::And(_)) { left } else { NULL }),
        },
        Node::Not(operand) => owned((!is_true(&*lenient(operand, current, scope)?)).into()),
        Node::Compare(comparator, sides) => {
            let (left, right) = (lenient(&sides[0], current, scope)?, lenient(&sides[1], current, scope)?);
            scope.meter().weigh(&right)?;
            owned(compare(comparator, &left, &right))
        }
        Node::Project(sides) => project(&sides[0], &sides[1], current, scope).map(Cow::Owned),
        Node::Flatten(operand) => flatten(&*forgiving(operand, current, scope)?, scope).map(Cow::Owned),
        Node::Values(operand) => match &*forgiving(operand, current, scope)? {
            map @ Value::Map(_) => owned(go::sorted_entries(map).into_iter().map(|(_, item)| item.clone()).collect()),
            _ => Ok(NULL),
        },
        Node::List(_) | Node::Map(_) if current.is_some_and(Value::is_null) => Ok(NULL),
        Node::List(items) => owned(items.iter().map(|item| copy(item, current, scope)).collect::<Result<_>>()?),
        Node::Map(entries) => {
            let entries = entries.iter().map(|(key, item)| Ok((key.clone(), copy(item, current, scope)?)));
            owned(entries.collect::<Result<Map>>()?.into())
        }
        Node::Call(function, arguments, expression) => {
            let arguments = arguments.iter().map(|argument| lenient(argument, current, scope));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            function.call(&Call { arguments: &arguments, expression: expression.as_deref(), scope }).map(Cow::Owned)
        }
    }
}

fn descend<'a>(mut value: &'a Value, keys: &[Str]) -> Found<'a> {
    for key in keys {
        let Value::Map(map) = value else { return Ok(NULL) };
        value = map.get(key).ok_or_else(|| Error::UnknownKey(key.clone()))?;
    }
    Ok(Cow::Borrowed(value))
}

fn then<'a>(left: Cow<'a, Value>, right: &'a Node, scope: &'a dyn Scope) -> Found<'a> {
    match left {
        Cow::Borrowed(left) => evaluate(right, Some(left), scope),
        Cow::Owned(left) => Ok(Cow::Owned(evaluate(right, Some(&left), scope)?.into_owned())),
    }
}

fn or_null(found: Found<'_>) -> Found<'_> {
    if matches!(found, Err(Error::UnknownKey(_))) { Ok(NULL) } else { found }
}

/// Evaluates with a missing key as null.
fn lenient<'a>(node: &'a Node, current: Option<&'a Value>, scope: &'a dyn Scope) -> Found<'a> {
    or_null(evaluate(node, current, scope))
}

/// Left of `[]`, `[?` and `.*`, Kyverno takes a function's refusal for null too.
fn forgiving<'a>(node: &'a Node, current: Option<&'a Value>, scope: &'a dyn Scope) -> Found<'a> {
    match lenient(node, current, scope) {
        Err(Error::Invalid(_)) => Ok(NULL),
        found => found,
    }
}

/// A value that becomes part of a new one.
pub(super) fn copy(node: &Node, current: Option<&Value>, scope: &dyn Scope) -> Result<Value> {
    let value = lenient(node, current, scope)?;
    scope.meter().weigh(&value)?;
    Ok(value.into_owned())
}

fn project(left: &Node, right: &Node, current: Option<&Value>, scope: &dyn Scope) -> Result<Value> {
    let list = if matches!(right, Node::When(_)) { forgiving } else { lenient }(left, current, scope)?;
    let Value::List(items) = &*list else { return Ok(Value::Null) };
    let mut results = Vec::new();
    for item in items.iter() {
        let result = lenient(right, Some(item), scope)?;
        if !result.is_null() {
            results.push(result.into_owned());
        }
    }
    Ok(results.into())
}

fn flatten(list: &Value, scope: &dyn Scope) -> Result<Value> {
    let Value::List(items) = list else { return Ok(Value::Null) };
    let flat = items.iter().flat_map(|item| item.as_list().map_or(std::slice::from_ref(item), |inner| inner));
    scope.meter().charge(flat.clone().count())?;
    Ok(flat.cloned().collect())
}

fn slice(items: &[Value], start: Option<i32>, stop: Option<i32>, step: i32) -> Result<Value> {
    if step == 0 {
        return Err(Error::Invalid("a slice cannot have a step of 0".into()));
    }
    let length = items.len() as i64;
    // Going backwards, both ends stand one place further right, so the range is the same half-open one.
    let edge = |index: Option<i32>, default: i64| {
        let from_start = |index: i32| i64::from(index) + if index < 0 { length } else { 0 } + i64::from(step < 0);
        index.map_or(default, from_start).clamp(0, length) as usize
    };
    let (low, high) =
        if step > 0 { (edge(start, 0), edge(stop, length)) } else { (edge(stop, 0), edge(start, length)) };
    let range = items.get(low..high).unwrap_or_default().iter();
    let stride = step.unsigned_abs() as usize;
    Ok(if step > 0 { range.step_by(stride).cloned().collect() } else { range.rev().step_by(stride).cloned().collect() })
}

fn compare(comparator: &Comparator, left: &Value, right: &Value) -> Value {
    match (comparator, left.as_f64().zip(right.as_f64())) {
        (Comparator::Equal, _) => left == right,
        (Comparator::NotEqual, _) => left != right,
        (_, None) => return Value::Null,
        (Comparator::LessThan, Some((left, right))) => left < right,
        (Comparator::LessThanEqual, Some((left, right))) => left <= right,
        (Comparator::GreaterThan, Some((left, right))) => left > right,
        (Comparator::GreaterThanEqual, Some((left, right))) => left >= right,
    }
    .into()
}

fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Int(_) | Value::Float(_) => true,
        Value::Str(text) => !text.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
    }
}
