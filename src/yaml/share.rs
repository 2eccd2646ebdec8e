//! Lets equal small collections share one allocation. Manifests repeat themselves, and this shrinks their trees.

use std::hash::BuildHasher;

use super::{Map, Str, Value};

const SLOTS: usize = 2048;
/// Longer texts seldom repeat, and cost more to hash.
const LONGEST_TEXT: usize = 512;

/// The collection that was last built for each hash of a text. Whether one is reused never shows.
#[derive(Default)]
pub(super) struct Recent(Vec<Value>);

impl Recent {
    fn slot(&mut self, text: &[u8]) -> Option<&mut Value> {
        self.0.resize(SLOTS, Value::Null);
        let hash = (text.len() <= LONGEST_TEXT).then(|| foldhash::fast::FixedState::default().hash_one(text))?;
        self.0.get_mut(hash as usize % SLOTS)
    }

    /// Takes `stack[from..]`, whose keys are distinct, as the map that `text` spells.
    pub fn map(&mut self, text: &[u8], stack: &mut Vec<(Str, Value)>, from: usize) -> Value {
        let is_same = |known: &Map, entries: &[(Str, Value)]| {
            known.len() == entries.len()
                && known.iter().zip(entries).all(|(a, b)| *a.0 == b.0 && is_identical(a.1, &b.1))
        };
        let Some(slot) = self.slot(text) else { return Map::drain_from(stack, from).into() };
        if !slot.as_map().is_some_and(|known| is_same(known, &stack[from..])) {
            *slot = Map::drain_from(stack, from).into();
        }
        stack.truncate(from);
        slot.clone()
    }

    /// Takes `stack[from..]` as the list that `text` spells.
    pub fn list(&mut self, text: &[u8], stack: &mut Vec<Value>, from: usize) -> Value {
        let is_same = |known: &[Value], items: &[Value]| {
            known.len() == items.len() && known.iter().zip(items).all(|(a, b)| is_identical(a, b))
        };
        let take = |stack: &mut Vec<Value>| {
            let mut items = Vec::with_capacity(stack.len() - from);
            items.extend(stack.drain(from..));
            Value::from(items)
        };
        let Some(slot) = self.slot(text) else { return take(stack) };
        if !slot.as_list().is_some_and(|known| is_same(known, &stack[from..])) {
            *slot = take(stack);
        }
        stack.truncate(from);
        slot.clone()
    }
}

/// Stricter than equality, to which the order of keys is nothing.
fn is_identical(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Map(a), Value::Map(b)) => a.is_shared_with(b),
        (Value::List(a), Value::List(b)) => std::ptr::eq::<[Value]>(&**a, &**b),
        _ => std::mem::discriminant(a) == std::mem::discriminant(b) && a == b,
    }
}
