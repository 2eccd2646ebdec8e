//! A shared mapping that keeps its keys in order.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Str, Value};

/// Up to this many keys, a scan beats hashing and takes half the memory.
const SCANNED_KEYS: usize = 24;

/// String keys in the order they were written. Order plays no part in equality.
#[derive(Clone, Debug)]
pub struct Map(Entries);

#[derive(Clone, Debug)]
enum Entries {
    Scanned(Arc<[(Str, Value)]>),
    Hashed(Arc<IndexMap<Str, Value, foldhash::fast::RandomState>>),
}

impl Map {
    /// A map with no entries.
    pub fn new() -> Self {
        Self(Entries::Scanned(Arc::default()))
    }

    pub(super) fn has_distinct_keys(entries: &[(Str, Value)]) -> bool {
        if entries.len() > SCANNED_KEYS {
            return entries.iter().map(|(key, _)| key).collect::<foldhash::HashSet<_>>().len() == entries.len();
        }
        entries.iter().enumerate().all(|(at, (key, _))| entries[..at].iter().all(|(other, _)| other != key))
    }

    /// Moves `stack[from..]`, whose keys are distinct, into a map.
    pub(super) fn drain_from(stack: &mut Vec<(Str, Value)>, from: usize) -> Self {
        if stack.len() - from <= SCANNED_KEYS {
            Self(Entries::Scanned(stack.drain(from..).collect()))
        } else {
            Self(Entries::Hashed(Arc::new(stack.drain(from..).collect())))
        }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        match &self.0 {
            Entries::Scanned(entries) => entries.len(),
            Entries::Hashed(entries) => entries.len(),
        }
    }

    /// Whether there is no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of `key`.
    pub fn index_of(&self, key: &str) -> Option<usize> {
        match &self.0 {
            Entries::Scanned(entries) => entries.iter().position(|(other, _)| other == key),
            Entries::Hashed(entries) => entries.get_index_of(key),
        }
    }

    /// The entry at a position.
    pub fn get_index(&self, index: usize) -> Option<(&Str, &Value)> {
        match &self.0 {
            Entries::Scanned(entries) => entries.get(index).map(|(key, value)| (key, value)),
            Entries::Hashed(entries) => entries.get_index(index),
        }
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.get_index(self.index_of(key)?).map(|(_, value)| value)
    }

    /// Whether `key` is there, even as null.
    pub fn contains_key(&self, key: &str) -> bool {
        self.index_of(key).is_some()
    }

    /// The entries, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&Str, &Value)> + Clone {
        (0..).map_while(|index| self.get_index(index))
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl Iterator<Item = &Str> + Clone {
        self.iter().map(|(key, _)| key)
    }

    /// The values, in order.
    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.iter().map(|(_, value)| value)
    }

    /// The value under `key` for writing; a new key goes last, as null.
    pub fn entry(&mut self, key: &str) -> &mut Value {
        let index = self.index_of(key).unwrap_or_else(|| self.push(key.into()));
        match &mut self.0 {
            Entries::Scanned(entries) => &mut Arc::make_mut(entries)[index].1,
            Entries::Hashed(entries) => &mut Arc::make_mut(entries)[index],
        }
    }

    fn push(&mut self, key: Str) -> usize {
        let entry = (key, Value::Null);
        match &mut self.0 {
            Entries::Scanned(entries) if entries.len() < SCANNED_KEYS => {
                *entries = entries.iter().cloned().chain([entry]).collect();
            }
            Entries::Scanned(entries) => *self = entries.iter().cloned().chain([entry]).collect(),
            Entries::Hashed(entries) => Arc::make_mut(entries).extend([entry]),
        }
        self.len() - 1
    }

    /// Sets `key`, which keeps its position if it was there.
    pub fn insert(&mut self, key: &str, value: impl Into<Value>) {
        *self.entry(key) = value.into();
    }

    /// Removes `key`, and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let value = self.get(key)?.clone();
        match &mut self.0 {
            Entries::Scanned(entries) => *entries = entries.iter().filter(|(other, _)| other != key).cloned().collect(),
            Entries::Hashed(entries) => drop(Arc::make_mut(entries).shift_remove(key)),
        }
        Some(value)
    }

    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Entries::Scanned(a), Entries::Scanned(b)) => Arc::ptr_eq(a, b),
            (Entries::Hashed(a), Entries::Hashed(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.is_shared_with(other)
            || self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

/// Of a repeated key, the first position and the last value stay.
impl<K: Into<Str>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        if entries.len() <= SCANNED_KEYS && Self::has_distinct_keys(&entries) {
            Self::drain_from(&mut entries, 0)
        } else {
            Self(Entries::Hashed(Arc::new(entries.into_iter().collect())))
        }
    }
}
