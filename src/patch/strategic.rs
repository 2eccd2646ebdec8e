//! RFC 7386 merge patches, and Kubernetes' strategic merge, which also merges lists by key.

use foldhash::{HashMap, HashSet};

use super::schema::{Field, item_key};
use crate::yaml::{Map, Value};

/// `object` after a merge patch.
pub(crate) fn merge(object: &Value, patch: &Value) -> Value {
    let Value::Map(patch) = patch else { return patch.clone() };
    let mut merged = object.as_map().cloned().unwrap_or_default();
    for (key, value) in patch.iter() {
        match value {
            Value::Null => drop(merged.remove(key)),
            _ => merged.insert(key, merge(&object[key.as_str()], value)),
        }
    }
    merged.into()
}

/// `object` after a strategic merge patch, with `$patch`, `$retainKeys`, `$setElementOrder` and
/// `$deleteFromPrimitiveList`. Null if the patch deletes it. A custom kind's lists are replaced.
pub(crate) fn strategic_merge(object: &Value, patch: &Value) -> Result<Value, String> {
    Ok(merge_value(object, patch, Field::root(object), Order::Kept)?.unwrap_or_default())
}

/// The strategic merge of kustomize and Kyverno, which moves the items that a patch names to the front.
pub(crate) fn kustomize_merge(object: &Value, patch: &Value) -> Result<Value, String> {
    Ok(merge_value(object, patch, Field::root_in_kustomize(object), Order::PatchedFirst)?.unwrap_or_default())
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Kept,
    PatchedFirst,
}

/// None where the patch deletes the value.
fn merge_value(old: &Value, patch: &Value, field: Field, order: Order) -> Result<Option<Value>, String> {
    Ok(match patch {
        Value::Null => None,
        Value::List(items) => Some(merge_list(old.items(), items, field, order)?.into()),
        Value::Map(entries) => match patch["$patch"].as_str() {
            Some("delete") => None,
            Some("replace") => Some(merge_map(&Value::Null, entries, field, order)?),
            None if field.is_replaced() => Some(merge_map(&Value::Null, entries, field, order)?),
            None | Some("merge") => Some(merge_map(old, entries, field, order)?),
            Some(other) => return Err(format!("`$patch: {other}` is none of delete, replace and merge")),
        },
        _ => Some(patch.clone()),
    })
}

fn merge_map(old: &Value, patch: &Map, field: Field, order: Order) -> Result<Value, String> {
    let mut merged = old.as_map().cloned().unwrap_or_default();
    let is_directive = |key: &str| {
        matches!(key, "$patch" | "$retainKeys")
            || key.starts_with("$setElementOrder/")
            || key.starts_with("$deleteFromPrimitiveList/")
    };
    for (key, value) in patch.iter().filter(|(key, _)| !is_directive(key)) {
        match merge_value(&old[key.as_str()], value, field.child(key), order)
            .map_err(|error| format!("in `{key}`, {error}"))?
        {
            Some(value) => merged.insert(key, value),
            None => drop(merged.remove(key)),
        }
    }
    for (key, listed) in patch.iter().filter(|(key, _)| is_directive(key)) {
        let (directive, name) = key.split_once('/').unwrap_or((key, ""));
        let items = merged.get(name).map(|list| list.items().to_vec());
        match (directive, items) {
            ("$retainKeys", _) => {
                let kept = merged.iter().filter(|(key, _)| listed.items().iter().any(|kept| kept.text() == *key));
                merged = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
            }
            ("$deleteFromPrimitiveList", Some(mut items)) => {
                items.retain(|item| !listed.items().contains(item));
                merged.insert(name, items);
            }
            ("$setElementOrder", Some(items)) => {
                let keys = field.child(name).patch_keys().unwrap_or_default();
                merged.insert(name, in_order(items, listed.items(), old[name].items(), &keys));
            }
            _ => {}
        }
    }
    Ok(merged.into())
}

fn merge_list(old: &[Value], patch: &[Value], field: Field, order: Order) -> Result<Vec<Value>, String> {
    let is_marker = |item: &Value| item.as_map().is_some_and(|map| map.len() == 1 && map.contains_key("$patch"));
    let replaces = patch.iter().any(|item| is_marker(item) && item["$patch"].text() == "replace");
    let patch: Vec<Value> = patch.iter().filter(|item| !is_marker(item)).cloned().collect();
    let Some(keys) = field.patch_keys().filter(|_| !replaces) else {
        return Ok(patch.into_iter().filter(|item| item["$patch"].text() != "delete").collect());
    };
    let mut merged: Vec<Option<Value>> = old.iter().cloned().map(Some).collect();
    let mut positions: HashMap<_, _> =
        old.iter().enumerate().rev().map(|(at, item)| (item_key(item, &keys), at)).collect();
    for item in &patch {
        if let Some(key) = keys.first().filter(|key| item[**key].is_null()) {
            return Err(format!("an item has no `{key}` to merge by"));
        }
        // kubectl pairs by the first key alone, so a patch need not repeat the others.
        let by_first_key = || old.iter().position(|other| other[keys[0]] == item[keys[0]]);
        let omits_keys = keys.len() > 1 && keys[1..].iter().all(|key| item[*key].is_null());
        let key = item_key(item, &keys);
        let at =
            positions.get(&key).copied().or_else(|| omits_keys.then(by_first_key).flatten()).unwrap_or_else(|| {
                merged.push(None);
                merged.len() - 1
            });
        positions.insert(key, at);
        merged[at] = merge_value(&merged[at].take().unwrap_or_default(), item, field.item(), order)?;
    }
    Ok(in_order(merged.into_iter().flatten().collect(), &patch, if order == Order::Kept { old } else { &[] }, &keys))
}

/// kubectl's order: items named in `order` follow it, and the rest keep their places in `old` around them.
fn in_order(items: Vec<Value>, order: &[Value], old: &[Value], keys: &[&str]) -> Vec<Value> {
    let keys = &keys[..keys.len().min(1)];
    let positions = |list: &[Value]| -> HashMap<_, _> {
        list.iter().enumerate().rev().map(|(at, item)| (item_key(item, keys), at)).collect()
    };
    let (wanted, before) = (positions(order), positions(old));
    let named: HashSet<_> = wanted.keys().collect();
    let (mut patched, others): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| named.contains(&item_key(item, keys)));
    patched.sort_by_cached_key(|item| wanted[&item_key(item, keys)]);
    let place = |item: &Value| before.get(&item_key(item, keys));
    let mut others = others.into_iter().peekable();
    let mut ordered = Vec::new();
    for item in patched {
        let came_first = |other: &Value| place(other).zip(place(&item)).is_some_and(|(other, own)| other < own);
        ordered.extend(std::iter::from_fn(|| others.next_if(came_first)));
        ordered.push(item);
    }
    ordered.extend(others);
    ordered
}
