//! Server-side apply's view of an object: lists with keys, sets, and atomic values.

use foldhash::HashMap;

use super::schema::{Field, item_key};
use crate::yaml::{Map, Path, Value};

/// `object` with an apply configuration merged in, as a mutating admission policy does it.
pub(crate) fn apply_configuration(object: &Value, configuration: &Value) -> Value {
    merge(object, configuration, Field::root(object))
}

/// The lists and maps in `configuration` that could only be replaced whole, which a mutating policy may not do.
///
/// There are none for a custom resource, whose schema is not known here.
pub(crate) fn atomic_parts(object: &Value, configuration: &Value) -> Vec<Path> {
    fn search(value: &Value, field: Field, path: &Path) -> Vec<Path> {
        match value {
            Value::Map(map) if !field.is_atomic() => {
                map.iter().flat_map(|(key, value)| search(value, field.child(key), &path.child(key))).collect()
            }
            Value::List(items) if field.apply_keys().is_some() => {
                items.iter().enumerate().flat_map(|(at, item)| search(item, field.item(), &path.child(at))).collect()
            }
            Value::Map(_) | Value::List(_) => vec![path.clone()],
            _ => Vec::new(),
        }
    }
    let root = Field::root(object);
    if root.is_known() { search(configuration, root, &Path::default()) } else { Vec::new() }
}

fn merge(old: &Value, applied: &Value, field: Field) -> Value {
    match (old, applied, field.apply_keys()) {
        (Value::Map(map), Value::Map(entries), _) => {
            let mut merged = map.clone();
            for (key, value) in entries.iter() {
                merged.insert(key, merge(&old[key.as_str()], value, field.child(key)));
            }
            merged.into()
        }
        (Value::List(items), Value::List(applied), Some(keys)) => merge_items(items, applied, &keys, field.item()),
        _ => applied.clone(),
    }
}

/// The applied items keep their order, and the others stay ahead of the applied item that they preceded.
fn merge_items(items: &[Value], applied: &[Value], keys: &[&str], field: Field) -> Value {
    let (old, new) = (positions(items, keys), positions(applied, keys));
    let is_untouched = |item: &&Value| !new.contains_key(&item_key(item, keys));
    let sources: Vec<_> = applied.iter().map(|item| old.get(&item_key(item, keys)).copied()).collect();
    let mut shared = sources.iter().flatten().copied().peekable();
    let (mut merged, mut taken) = (Vec::new(), 0);
    for (item, source) in applied.iter().zip(&sources) {
        let until = shared.peek().copied().filter(|&at| at >= taken).unwrap_or(items.len());
        merged.extend(items[taken..until].iter().filter(is_untouched).cloned());
        taken = until;
        merged
            .push(source.and_then(|_| shared.next()).map_or_else(|| item.clone(), |at| merge(&items[at], item, field)));
    }
    merged.extend(items[taken..].iter().filter(is_untouched).cloned());
    merged.into()
}

fn positions(items: &[Value], keys: &[&str]) -> HashMap<String, usize> {
    items.iter().enumerate().map(|(at, item)| (item_key(item, keys), at)).collect()
}

/// The least object whose server-side apply sets what `new` adds to or changes in `old`.
///
/// None if there is nothing to set. An apply cannot remove what another manager owns.
pub(crate) fn minimal_apply(old: &Value, new: &Value) -> Option<Value> {
    let changed = changed_part(old, new, Field::root(new))?;
    let metadata = only(&new["metadata"], &["name", "namespace"]);
    let mut head = only(new, &["apiVersion", "kind"]);
    head.insert("metadata", metadata);
    Some(merge(&head.into(), &changed, Field::default()))
}

fn only(map: &Value, keys: &[&str]) -> Map {
    keys.iter().filter_map(|key| Some((*key, map.get(key)?.clone()))).collect()
}

fn changed_part(old: &Value, new: &Value, field: Field) -> Option<Value> {
    match (old, new, field.apply_keys()) {
        _ if old == new => None,
        (Value::Map(_), Value::Map(entries), _) if !field.is_atomic() => {
            let parts = entries.iter().filter_map(|(key, value)| {
                Some((key.clone(), changed_part(&old[key.as_str()], value, field.child(key))?))
            });
            Some(parts.collect::<Map>()).filter(|parts| !parts.is_empty()).map(Value::Map)
        }
        (Value::List(before), Value::List(items), Some(keys)) => {
            let positions = positions(before, &keys);
            let part = |item: &Value| match positions.get(&item_key(item, &keys)) {
                None => Some(item.clone()),
                Some(&at) => changed_part(&before[at], item, field.item())
                    .map(|part| merge(&only(item, &keys).into(), &part, Field::default())),
            };
            Some(items.iter().filter_map(part).collect::<Vec<_>>()).filter(|parts| !parts.is_empty()).map(Value::from)
        }
        _ => Some(new.clone()),
    }
}
