//! JMESPath's own functions, and Kyverno's further ones on lists and maps.
//!
//! Go gives a map's keys in any order; sorted order keeps results repeatable.

use std::cmp::Ordering;

use super::Result;
use super::functions::Type::{Any, Collection, Expression, List, Map as Mapping, More, Number, Sized, Text};
use super::functions::Type::{TextOrList, TextOrNumber, Texts};
use super::functions::{Call, Function, finite, invalid};
use crate::expr::go;
use crate::yaml::{Map, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function("abs", &[Number], |call| finite(call.number(0).abs())),
    Function("avg", &[List], average),
    Function("ceil", &[Number], |call| finite(call.number(0).ceil())),
    Function("contains", &[TextOrList, Any], contains),
    Function("ends_with", &[Text, Text], |call| Ok(call.text(0).ends_with(call.text(1)).into())),
    Function("floor", &[Number], |call| finite(call.number(0).floor())),
    Function("items", &[Collection, Text, Text], items),
    Function("join", &[Text, Texts], join),
    Function("keys", &[Mapping], |call| {
        Ok(go::sorted_entries(call.value(0)).into_iter().map(|(key, _)| key.clone().into()).collect())
    }),
    Function("label_match", &[Mapping, Mapping], |call| {
        call.scope.meter().weigh(call.value(0))?;
        Ok(call.value(0).entries().all(|(key, value)| call.value(1).get(key) == Some(value)).into())
    }),
    Function("length", &[Sized], length),
    Function("lookup", &[Collection, TextOrNumber], lookup),
    Function("map", &[Expression, List], |call| call.items(0).iter().map(|item| call.apply(item)).collect()),
    Function("max", &[List], |call| extreme(call, Ordering::Greater)),
    Function("max_by", &[List, Expression], |call| extreme(call, Ordering::Greater)),
    Function("merge", &[Mapping, More], |call| {
        let entries = call.arguments.iter().flat_map(|map| map.entries());
        Ok(entries.map(|(key, value)| (key.clone(), value.clone())).collect::<Map>().into())
    }),
    Function("min", &[List], |call| extreme(call, Ordering::Less)),
    Function("min_by", &[List, Expression], |call| extreme(call, Ordering::Less)),
    Function("not_null", &[Any, More], |call| {
        Ok(call.arguments.iter().find(|value| !value.is_null()).map_or(Value::Null, |value| Value::clone(value)))
    }),
    Function("object_from_lists", &[List, List], object_from_lists),
    Function("reverse", &[TextOrList], |call| match call.value(0) {
        Value::Str(text) => Ok(text.chars().rev().collect::<String>().into()),
        list => Ok(list.items().iter().rev().cloned().collect()),
    }),
    Function("sort", &[List], sort),
    Function("sort_by", &[List, Expression], sort),
    Function("starts_with", &[Text, Text], |call| Ok(call.text(0).starts_with(call.text(1)).into())),
    Function("to_array", &[Any], |call| match call.value(0) {
        list @ Value::List(_) => Ok(list.clone()),
        single => call.apply(single).map(|single| vec![single].into()),
    }),
    Function("to_number", &[Any], |call| match call.value(0) {
        Value::Str(text) => Ok(text.parse().ok().and_then(|number| finite(number).ok()).unwrap_or_default()),
        number @ (Value::Int(_) | Value::Float(_)) => Ok(number.clone()),
        _ => Ok(Value::Null),
    }),
    Function("to_string", &[Any], |call| match call.value(0) {
        text @ Value::Str(_) => Ok(text.clone()),
        other => call.scope.meter().weigh(other).map(|()| go::json(other).into()),
    }),
    Function("type", &[Any], |call| Ok(type_name(call.value(0)).into())),
    Function("values", &[Mapping], |call| {
        Ok(go::sorted_entries(call.value(0)).into_iter().map(|(_, value)| value.clone()).collect())
    }),
];

fn average(call: &Call<'_>) -> Result<Value> {
    let sum: Option<f64> = call.items(0).iter().map(Value::as_f64).sum();
    finite(sum.ok_or_else(|| invalid("the list must hold numbers"))? / call.items(0).len() as f64)
}

fn contains(call: &Call<'_>) -> Result<Value> {
    let wanted = call.value(1);
    if let Value::Str(text) = call.value(0) {
        return Ok(wanted.as_str().is_some_and(|part| text.contains(part)).into());
    }
    if matches!(wanted, Value::List(_) | Value::Map(_)) {
        call.scope.meter().weigh(call.value(0))?;
    }
    Ok(call.items(0).contains(wanted).into())
}

fn items(call: &Call<'_>) -> Result<Value> {
    let by_key = go::sorted_entries(call.value(0)).into_iter().map(|(key, value)| (key.clone().into(), value));
    let by_index = (0..).map(Value::Int).zip(call.items(0));
    let pair = |(key, value): (Value, &Value)| Map::from_iter([(call.text(1), key), (call.text(2), value.clone())]);
    let pairs = by_key.chain(by_index).map(pair).map(Value::Map).collect();
    call.scope.meter().weigh(&pairs)?;
    Ok(pairs)
}

fn join(call: &Call<'_>) -> Result<Value> {
    let parts: Vec<&str> = call.items(1).iter().map(Value::text).collect();
    call.scope.meter().charge_text(parts.iter().map(|part| part.len() + call.text(0).len()).sum())?;
    Ok(parts.join(call.text(0)).into())
}

fn length(call: &Call<'_>) -> Result<Value> {
    let length = match call.value(0) {
        Value::Str(text) => text.chars().count(),
        Value::Map(map) => map.len(),
        list => list.items().len(),
    };
    Ok(Value::Int(length as i64))
}

fn lookup(call: &Call<'_>) -> Result<Value> {
    match (call.value(0), call.value(1)) {
        (map @ Value::Map(_), Value::Str(key)) => Ok(map[key.as_str()].clone()),
        (list @ Value::List(_), Value::Int(index)) => Ok(list[usize::try_from(*index).unwrap_or(usize::MAX)].clone()),
        _ => Err(invalid("a mapping takes a string, and a list a whole number")),
    }
}

fn object_from_lists(call: &Call<'_>) -> Result<Value> {
    let entry = |(at, key): (usize, &Value)| match key {
        Value::Null | Value::List(_) | Value::Map(_) => Err(invalid("the keys must be strings")),
        _ => Ok((go::text(key).into_owned(), call.value(1)[at].clone())),
    };
    Ok(call.items(0).iter().enumerate().map(entry).collect::<Result<Map>>()?.into())
}

/// Each item with what it is ordered by: all numbers, or all strings.
fn with_keys<'a>(call: &'a Call<'_>) -> Result<Vec<(Value, &'a Value)>> {
    let keyed = call.items(0).iter().map(|item| Ok((call.apply(item)?, item))).collect::<Result<Vec<_>>>()?;
    let all_are = |name| keyed.iter().all(|(key, _)| type_name(key) == name);
    let is_ordered = all_are("number") || all_are("string") || keyed.len() == 1 && call.expression.is_some();
    if is_ordered { Ok(keyed) } else { Err(invalid("only numbers or only strings can be ordered")) }
}

fn order(a: &Value, b: &Value) -> Ordering {
    a.as_f64().zip(b.as_f64()).map_or_else(|| a.text().cmp(b.text()), |(a, b)| a.total_cmp(&b))
}

fn sort(call: &Call<'_>) -> Result<Value> {
    let mut keyed = with_keys(call)?;
    keyed.sort_by(|a, b| order(&a.0, &b.0));
    Ok(keyed.into_iter().map(|(_, item)| item.clone()).collect())
}

fn extreme(call: &Call<'_>, wanted: Ordering) -> Result<Value> {
    let best =
        with_keys(call)?.into_iter().reduce(|best, next| if order(&next.0, &best.0) == wanted { next } else { best });
    Ok(best.map_or(Value::Null, |(_, item)| item.clone()))
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Int(_) | Value::Float(_) => "number",
        Value::Str(_) => "string",
        Value::List(_) => "array",
        Value::Map(_) => "object",
    }
}
