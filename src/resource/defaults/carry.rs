//! Takes a mutation of the defaulted view back to the manifest, without the defaults.

use super::pods::TOKEN_VOLUME;
use crate::yaml::{Value, path};

/// `original` with the changes that turned its `view` into `mutated`.
pub(crate) fn carry(original: &Value, view: &Value, mutated: &Value) -> Value {
    let mut carried = merge(original, view, mutated);
    // The view has a Secret's `stringData` under `data`. Left in place, it would override the change.
    if view["kind"].text() == "Secret" {
        for (key, _) in
            original["stringData"].entries().filter(|(key, _)| view["data"].get(key) != mutated["data"].get(key))
        {
            carried.remove(&path!["stringData", key]);
        }
    }
    carried
}

/// `manifest` with each field that it lacks, that a rule has `stated`, and that the final `view` agrees with.
///
/// A rule that sets a field to its default changes nothing in the view, and yet means the field to be there.
pub(crate) fn spell_out(manifest: &Value, stated: &Value, view: &Value) -> Value {
    match (manifest, stated) {
        _ if manifest == stated => manifest.clone(),
        (Value::List(items), Value::List(_)) => {
            items.iter().enumerate().map(|(at, item)| spell_out(item, &stated[at], &view[at])).collect()
        }
        (Value::Map(_) | Value::Null, Value::Map(fields)) => {
            let mut spelt = manifest.as_map().cloned().unwrap_or_default();
            for (key, field) in fields.iter() {
                let value = spell_out(&manifest[key.as_str()], field, &view[key.as_str()]);
                if value != manifest[key.as_str()] {
                    spelt.insert(key, value);
                }
            }
            if spelt.is_empty() { manifest.clone() } else { spelt.into() }
        }
        (Value::Null, _) if stated == view => stated.clone(),
        _ => manifest.clone(),
    }
}

fn merge(original: &Value, view: &Value, mutated: &Value) -> Value {
    match (view, mutated) {
        _ if view == mutated => original.clone(),
        (Value::Map(before), Value::Map(after)) => {
            let kept = original.entries().filter(|(key, _)| after.contains_key(key) || !before.contains_key(key));
            let changed =
                after.iter().filter(|(key, value)| before.get(key) != Some(value)).filter_map(|(key, value)| {
                    let merged = merge(&original[key.as_str()], &view[key.as_str()], value);
                    // Removing a default leaves nothing to write.
                    let is_vacuous = before.contains_key(key) && original.get(key).is_none() && is_empty(&merged);
                    (!is_vacuous).then(|| (key.clone(), merged))
                });
            Value::Map(kept.map(|(key, value)| (key.clone(), value.clone())).chain(changed).collect())
        }
        (Value::List(before), Value::List(after)) if original != view => {
            let item = |(at, item): (usize, &Value)| match source(before, after, at) {
                _ if is_token(item) => None,
                Some(from) if from < original.items().len() => Some(merge(&original[from], &before[from], item)),
                Some(from) if before[from] == *item => None,
                _ => Some(without_token(item)),
            };
            after.iter().enumerate().filter_map(item).collect()
        }
        _ => without_token(mutated),
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_map().is_some_and(|map| map.is_empty()) || value.as_list().is_some_and(|items| items.is_empty())
}

/// Which of the old items became `after[at]`.
fn source(before: &[Value], after: &[Value], at: usize) -> Option<usize> {
    let item = &after[at];
    let find = |is_it: &dyn Fn(&Value) -> bool| {
        before.get(at).filter(|old| is_it(old)).map(|_| at).or_else(|| before.iter().position(is_it))
    };
    let name = item.get("name");
    find(&|old| old == item)
        .or_else(|| find(&|old| name.is_some() && old.get("name") == name))
        .or((before.len() == after.len()).then_some(at))
}

fn is_token(item: &Value) -> bool {
    item["name"].text() == TOKEN_VOLUME
}

/// A mutation may have copied the token's mount, which only the cluster can name.
fn without_token(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().filter(|item| !is_token(item)).map(without_token).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (key.clone(), without_token(value))).collect()),
        _ => value.clone(),
    }
}
