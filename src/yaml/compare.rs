//! What differs between two values.

use std::hash::{BuildHasher, Hash, Hasher};

use similar::{Algorithm, DiffTag};

use super::{Path, Value};

/// One step from an old value to a new one. Paths hold once the earlier steps are applied, as in RFC 6902.
#[derive(Debug, PartialEq)]
pub(crate) enum Difference<'a> {
    Add(Path, &'a Value),
    Replace(Path, &'a Value),
    Remove(Path),
}

impl Difference<'_> {
    pub fn path(&self) -> &Path {
        let (Self::Add(path, _) | Self::Replace(path, _) | Self::Remove(path)) = self;
        path
    }
}

/// The steps that turn `old` into `new`.
pub(crate) fn differences<'a>(old: &Value, new: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(old, new, &mut Path::default(), &mut found);
    found
}

fn compare<'a>(old: &Value, new: &'a Value, path: &mut Path, found: &mut Vec<Difference<'a>>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Map(old), Value::Map(new)) => {
            found
                .extend(old.keys().filter(|key| !new.contains_key(key)).map(|key| Difference::Remove(path.child(key))));
            for (key, value) in new.iter() {
                path.push(key);
                match old.get(key) {
                    Some(before) => compare(before, value, path, found),
                    None => found.push(Difference::Add(path.clone(), value)),
                }
                path.pop();
            }
        }
        (Value::List(old), Value::List(new)) => {
            let mut position = 0;
            for pair in align(old, new) {
                path.push(position);
                match pair {
                    (Some(before), Some(after)) => compare(&old[before], &new[after], path, found),
                    (None, Some(after)) => found.push(Difference::Add(path.clone(), &new[after])),
                    (_, None) => found.push(Difference::Remove(path.clone())),
                }
                path.pop();
                position += usize::from(pair.1.is_some());
            }
        }
        _ => found.push(Difference::Replace(path.clone(), new)),
    }
}

/// Pairs each old item with the new one it became, in order. An index alone was removed or added.
pub(super) fn align(old: &[Value], new: &[Value]) -> Vec<(Option<usize>, Option<usize>)> {
    let marks = |items: &[Value]| items.iter().map(fingerprint).collect::<Vec<_>>();
    let mut pairs = Vec::with_capacity(new.len());
    for operation in similar::capture_diff_slices(Algorithm::Myers, &marks(old), &marks(new)) {
        let (tag, mut before, mut after) = operation.as_tag_tuple();
        match tag {
            DiffTag::Delete => pairs.extend(before.map(|index| (Some(index), None))),
            DiffTag::Insert => pairs.extend(after.map(|index| (None, Some(index)))),
            _ => pairs.extend((0..before.len().max(after.len())).map(|_| (before.next(), after.next()))),
        }
    }
    pairs
}

/// Stands for an item: its name if it has one, so that an edited item is still recognised.
fn fingerprint(item: &Value) -> u64 {
    fn feed(value: &Value, hasher: &mut impl Hasher) {
        value.kind_name().hash(hasher);
        match value {
            Value::Null => {}
            Value::Bool(value) => value.hash(hasher),
            Value::Int(_) | Value::Float(_) => value.as_f64().map(f64::to_bits).hash(hasher),
            Value::Str(text) => text.hash(hasher),
            Value::List(list) => list.iter().for_each(|item| feed(item, hasher)),
            Value::Map(map) => map.iter().for_each(|(key, value)| {
                key.hash(hasher);
                feed(value, hasher);
            }),
        }
    }
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    let name = item.get("name").or_else(|| item["metadata"].get("name"));
    feed(name.unwrap_or(item), &mut hasher);
    feed(&item["kind"], &mut hasher);
    hasher.finish()
}
