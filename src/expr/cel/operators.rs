//! Operators and indexing, with the errors that cel-go gives.

use std::cmp::Ordering;

use super::budget::Budget;
use super::library::{self, standard};
use super::tree::Operator;
use super::{Error, Result, Val};

pub(super) fn binary(operator: Operator, left: &Val, right: &Val, budget: &Budget) -> Result<Val> {
    match (operator, left, right) {
        (Operator::In, ..) => budget.cost(if right.is_list() { right.count().unwrap_or(1) } else { 1 })?,
        (Operator::Add, Val::Str(a), Val::Str(b)) => budget.scan(a.len() + b.len())?,
        (_, Val::Str(a), Val::Str(b)) => budget.scan(a.len().min(b.len()))?,
        _ => budget.cost(1)?,
    }
    let ordered = |holds: fn(Ordering) -> bool| Ok(Val::Bool(left.compare(right)?.is_some_and(holds)));
    match operator {
        Operator::Equal => left.equals(right, budget).map(Val::Bool),
        Operator::NotEqual => left.equals(right, budget).map(|equal| Val::Bool(!equal)),
        Operator::Less => ordered(Ordering::is_lt),
        Operator::LessOrEqual => ordered(Ordering::is_le),
        Operator::Greater => ordered(Ordering::is_gt),
        Operator::GreaterOrEqual => ordered(Ordering::is_ge),
        Operator::In if right.is_map() => Ok(left.key().is_some_and(|key| right.entry(&key).is_some()).into()),
        Operator::In => Ok(position(right.items()?, left, budget)?.is_some().into()),
        Operator::Add => add(left, right, budget),
        _ => standard::arithmetic(operator, left, right),
    }
}

pub(super) fn add(left: &Val, right: &Val, budget: &Budget) -> Result<Val> {
    budget.bytes(library::byte_count(left) + library::byte_count(right))?;
    if !left.is_list() {
        return standard::arithmetic(Operator::Add, left, right);
    }
    let (front, back) = (left.items()?, right.items()?);
    match (front.len(), back.len()) {
        (_, 0) => Ok(left.clone()),
        (0, _) => Ok(right.clone()),
        (a, b) => budget.work(a + b).map(|()| front.chain(back).collect()),
    }
}

/// Where `wanted` first is among `items`.
pub(super) fn position(items: impl Iterator<Item = Val>, wanted: &Val, budget: &Budget) -> Result<Option<usize>> {
    for (at, item) in items.enumerate() {
        if item.equals(wanted, budget)? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

/// What `target` has at `index`. Anything but a list or map has nothing.
pub(super) fn element(target: &Val, index: &Val) -> Result<Option<Val>> {
    let at = || match (index, index.key().map(Val::from)) {
        (_, Some(Val::Int(at))) => Ok(usize::try_from(at).unwrap_or(usize::MAX)),
        (Val::Double(at), _) => Err(Error::failed(format_args!("unsupported index value {at} in list"))),
        _ => Err(unsupported_index(index.type_name())),
    };
    Ok(match target {
        Val::TreeList(items) => items.get(at()?).map(Val::from),
        Val::List(items) => items.get(at()?).cloned(),
        _ => index.key().and_then(|key| target.entry(&key)),
    })
}

pub(super) fn unsupported_index(type_name: &str) -> Error {
    Error::failed(format_args!("unsupported index type '{type_name}' in list"))
}

pub(super) fn no_such_key(key: &str) -> Error {
    Error::Failed(["no such key: ", key].concat())
}

/// The error for an `index` at which `target` has nothing.
pub(super) fn absent(target: &Val, index: &Val) -> Error {
    match library::to_text(index) {
        Ok(index) if target.is_list() => Error::failed(format_args!("index out of bounds: {index}")),
        Ok(key) => no_such_key(&key),
        Err(error) => error,
    }
}
