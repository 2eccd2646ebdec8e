//! The list and set libraries of Kubernetes and cel-go. They work on our values, so items are shared, not copied.

use std::cmp::Ordering;

use super::super::operators::{add, position};
use super::super::val::all;
use super::{Context, Error, Function, Result, Val, function, method};

pub(super) const FUNCTIONS: &[Function] = &[
    method("indexOf", 1, |context, args| {
        let found = position(traverse(context, &args[0])?, &args[1], &context.budget)?;
        Ok(Val::Int(found.map_or(-1, |at| at as i64)))
    }),
    method("lastIndexOf", 1, |context, args| {
        let items = traverse(context, &args[0])?;
        let last = items.len() as i64 - 1;
        Ok(Val::Int(position(items.rev(), &args[1], &context.budget)?.map_or(-1, |at| last - at as i64)))
    }),
    method("isSorted", 0, |context, args| {
        let items = traverse(context, &args[0])?;
        all(items.clone().zip(items.skip(1)), |(a, b)| Ok(a.compare(&b)? != Some(Ordering::Greater))).map(Val::Bool)
    }),
    method("sum", 0, |context, args| {
        let mut items = traverse(context, &args[0])?;
        let first = items.next().unwrap_or(Val::Int(0));
        if matches!(first, Val::Str(_)) || first.count().is_some() {
            return Err(Error::NoOverload);
        }
        items.try_fold(first, |sum, item| add(&sum, &item, &context.budget))
    }),
    method("min", 0, |context, args| extreme(context, &args[0], Ordering::Less, "min")),
    method("max", 0, |context, args| extreme(context, &args[0], Ordering::Greater, "max")),
    method("first", 0, |_, args| Ok(Val::optional(args[0].items()?.next()))),
    method("last", 0, |_, args| Ok(Val::optional(args[0].items()?.next_back()))),
    method("reverse", 0, |context, args| Ok(traverse(context, &args[0])?.rev().collect())),
    method("sort", 0, |context, args| {
        let items: Vec<_> = traverse(context, &args[0])?.collect();
        sorted_by(items.clone(), items)
    }),
    method("distinct", 0, |context, args| {
        let mut kept: Vec<Val> = Vec::new();
        for item in traverse(context, &args[0])? {
            context.budget.cost(kept.len())?;
            if position(kept.iter().cloned(), &item, &context.budget)?.is_none() {
                kept.push(item);
            }
        }
        Ok(kept.into())
    }),
    method("slice", 2, slice),
    method("flatten", 0, |context, args| {
        let depth = args.get(1).map_or(Ok(1), Val::int)?;
        if depth < 0 {
            return Err(Error::failed("level must be non-negative"));
        }
        let mut flat = Vec::new();
        flatten(context, &args[0], depth, &mut flat).map(|()| flat.into())
    })
    .and_up_to(1),
    function("lists.range", 1, |context, args| {
        let count = usize::try_from(args[0].int()?).unwrap_or(0);
        context.budget.cost(count)?;
        context.budget.work(count)?;
        Ok((0..count as i64).map(Val::Int).collect())
    }),
    function("sets.contains", 2, |context, args| shares(context, &args[0], &args[1], true).map(Val::Bool)),
    function("sets.intersects", 2, |context, args| {
        shares(context, &args[0], &args[1], false).map(|none| Val::Bool(!none))
    }),
    function("sets.equivalent", 2, |context, args| {
        Ok((shares(context, &args[0], &args[1], true)? && shares(context, &args[1], &args[0], true)?).into())
    }),
];

/// The items of a list, paid for.
pub(super) fn traverse<'v>(
    context: &Context,
    list: &'v Val,
) -> Result<impl DoubleEndedIterator<Item = Val> + ExactSizeIterator + Clone + use<'v>> {
    let items = list.items()?;
    context.budget.cost(items.len())?;
    context.budget.work(items.len())?;
    Ok(items)
}

/// Whether each item of `others` is in `list`, or else whether none is.
fn shares(context: &Context, list: &Val, others: &Val, each: bool) -> Result<bool> {
    let (items, others) = (list.items()?, others.items()?);
    context.budget.cost(items.len().saturating_mul(others.len()))?;
    all(others, |other| Ok(position(items.clone(), &other, &context.budget)?.is_some() == each))
}

pub(super) fn extreme(context: &Context, list: &Val, wanted: Ordering, name: &str) -> Result<Val> {
    let mut items = traverse(context, list)?;
    let first = items.next().ok_or_else(|| Error::failed(format_args!("{name} called on empty list")))?;
    items.try_fold(first, |best, item| Ok(if item.compare(&best)? == Some(wanted) { item } else { best }))
}

/// `items` in the order of their `keys`.
pub(in super::super) fn sorted_by(keys: Vec<Val>, items: Vec<Val>) -> Result<Val> {
    for key in &keys {
        if key.type_name() != keys[0].type_name() {
            return Err(Error::failed("list elements must have the same type"));
        }
        // NaN too would break the total order that sorting relies on.
        if key.compare(key) != Ok(Some(Ordering::Equal)) {
            return Err(Error::failed("list elements must be comparable"));
        }
    }
    let mut pairs: Vec<_> = keys.into_iter().zip(items).collect();
    pairs.sort_by(|a, b| a.0.compare(&b.0).ok().flatten().unwrap_or(Ordering::Equal));
    Ok(pairs.into_iter().map(|(_, item)| item).collect())
}

fn slice(context: &mut Context, args: &[Val]) -> Result<Val> {
    let (items, start, end) = (traverse(context, &args[0])?, args[1].int()?, args[2].int()?);
    let fault = if start < 0 || end < 0 {
        "negative indexes not supported".into()
    } else if start > end {
        "start index must be less than or equal to end index".into()
    } else if end > items.len() as i64 {
        format!("list is length {}", items.len())
    } else {
        return Ok(items.take(end as usize).skip(start as usize).collect());
    };
    Err(Error::failed(format_args!("cannot slice({start}, {end}), {fault}")))
}

fn flatten(context: &Context, list: &Val, depth: i64, flat: &mut Vec<Val>) -> Result<()> {
    for item in traverse(context, list)? {
        if depth > 0 && item.is_list() {
            flatten(context, &item, depth - 1, flat)?;
        } else {
            flat.push(item);
        }
    }
    Ok(())
}
