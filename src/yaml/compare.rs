//! What differs between two values.

use std::hash::{BuildHasher, Hash, Hasher};

use rayon::prelude::*;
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
    let [old_marks, new_marks] =
        [old, new].map(|items| items.par_iter().with_min_len(256).map(fingerprint).collect::<Vec<_>>());
    // The diff gives up exactness where much differs, so it sees only the items that both lists have.
    let shared = |marks: &[u64], other: &[u64]| -> (Vec<usize>, Vec<u64>) {
        let other: foldhash::HashSet<_> = other.iter().collect();
        marks.iter().copied().enumerate().filter(|(_, mark)| other.contains(mark)).unzip()
    };
    let ((old_at, old_marks), (new_at, new_marks)) = (shared(&old_marks, &new_marks), shared(&new_marks, &old_marks));
    let operations = similar::capture_diff_slices(Algorithm::Myers, &old_marks, &new_marks);
    let equal = operations.iter().filter(|operation| operation.tag() == DiffTag::Equal);
    let kept = equal.flat_map(|operation| operation.old_range().zip(operation.new_range()));
    let mut pairs = Vec::with_capacity(new.len() + 1);
    let mut next = (0, 0);
    for (before, after) in kept.map(|(before, after)| (old_at[before], new_at[after])).chain([(old.len(), new.len())]) {
        // Between two items that are kept, the others pair up in order.
        let (mut gone, mut come) = (next.0..before, next.1..after);
        pairs.extend((0..gone.len().max(come.len())).map(|_| (gone.next(), come.next())));
        pairs.push((Some(before), Some(after)));
        next = (before + 1, after + 1);
    }
    pairs.pop();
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
    feed(&item["metadata"]["namespace"], &mut hasher);
    hasher.finish()
}
