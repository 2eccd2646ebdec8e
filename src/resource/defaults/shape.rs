//! Tables of defaults, and how one is applied. Only the maps that change are copied.

use crate::resource::quantity::Quantity;
use crate::yaml::{Map, Str, Value};

/// What the API server does to one of its structs.
pub(super) struct Shape {
    /// At most 32.
    pub fields: &'static [(&'static str, Rule)],
    /// Whether nulls and empty lists stay, where a Go struct would lose them.
    pub keeps_empty: bool,
    /// Sets the defaults that depend on other fields.
    pub finish: Option<fn(&mut Value)>,
}

pub(super) enum Rule {
    /// A default, which also replaces empty text.
    Text(&'static str),
    Int(i64),
    /// A default that also replaces zero.
    Positive(i64),
    Bool(bool),
    /// The zero value of this field cannot be told from its absence.
    OmitZero,
    /// A struct, or a list of them.
    Within(&'static Shape),
    /// A struct that exists even if it is not written.
    Always(&'static Shape),
    /// A quantity or a map of them, which become canonical text.
    Quantities,
}

pub(super) const fn shape(fields: &'static [(&'static str, Rule)]) -> Shape {
    Shape { fields, keeps_empty: false, finish: None }
}

pub(super) const PLAIN: Shape = shape(&[]);

impl Shape {
    pub const fn then(self, finish: fn(&mut Value)) -> Self {
        Self { finish: Some(finish), ..self }
    }

    /// `None` if nothing changes.
    pub fn apply(&self, value: &Value) -> Option<Value> {
        match value {
            Value::List(items) => {
                let mut changed: Option<Vec<Value>> = None;
                for (at, item) in items.iter().enumerate() {
                    if let Some(item) = item.as_map().and_then(|_| self.apply(item)) {
                        changed.get_or_insert_with(|| items.to_vec())[at] = item;
                    }
                }
                changed.map(Value::from)
            }
            Value::Map(map) => {
                let changed = self.apply_fields(map);
                let Some(finish) = self.finish else { return changed };
                let mut finished = changed.unwrap_or_else(|| value.clone());
                finish(&mut finished);
                Some(finished)
            }
            _ => None,
        }
    }

    fn apply_fields(&self, map: &Map) -> Option<Value> {
        let copy = |count: usize| {
            let mut entries = Vec::with_capacity(map.len() + self.fields.len());
            entries.extend(map.iter().take(count).map(|(key, value)| (key.clone(), value.clone())));
            entries
        };
        let mut changed: Option<Vec<(Str, Value)>> = None;
        let mut written = 0u32;
        for (at, (key, value)) in map.iter().enumerate() {
            let field = self.fields.iter().position(|(name, _)| key == name);
            let rule = field.map(|field| &self.fields[field].1);
            let is_absent = matches!(value, Value::Null) || value.as_list().is_some_and(|items| items.is_empty());
            if is_absent && !self.keeps_empty || rule.is_some_and(|rule| rule.drops(value)) {
                changed.get_or_insert_with(|| copy(at));
                continue;
            }
            written |= field.map_or(0, |field| 1 << field);
            match (rule.and_then(|rule| rule.apply(value)), &mut changed) {
                (Some(new), _) => changed.get_or_insert_with(|| copy(at)).push((key.clone(), new)),
                (None, Some(entries)) => entries.push((key.clone(), value.clone())),
                (None, None) => {}
            }
        }
        for (_, (name, rule)) in self.fields.iter().enumerate().filter(|(field, _)| written & (1 << field) == 0) {
            if let Some(default) = rule.default() {
                changed.get_or_insert_with(|| copy(map.len())).push((Str::new_static(name), default));
            }
        }
        changed.map(|entries| Value::Map(entries.into_iter().collect()))
    }
}

impl Rule {
    fn drops(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Text(_) | Self::OmitZero, Value::Str(text)) => text.is_empty(),
            (Self::OmitZero | Self::Quantities, Value::Map(map)) => map.is_empty(),
            (Self::Positive(_) | Self::OmitZero, Value::Int(0)) | (Self::OmitZero, Value::Bool(false)) => true,
            _ => false,
        }
    }

    fn apply(&self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::Within(shape) | Self::Always(shape), _) => shape.apply(value),
            (Self::Quantities, Value::Map(map)) if map.values().all(|amount| respelt(amount).is_none()) => None,
            (Self::Quantities, Value::Map(map)) => {
                let entry =
                    |(name, amount): (&Str, &Value)| (name.clone(), respelt(amount).unwrap_or_else(|| amount.clone()));
                Some(Value::Map(map.iter().map(entry).collect()))
            }
            (Self::Quantities, _) => respelt(value),
            _ => None,
        }
    }

    fn default(&self) -> Option<Value> {
        match self {
            Self::Text(text) => Some(Str::new_static(text).into()),
            Self::Int(number) | Self::Positive(number) => Some((*number).into()),
            Self::Bool(truth) => Some((*truth).into()),
            Self::Always(shape) => Some(shape.apply(&Map::new().into()).unwrap_or_else(|| Map::new().into())),
            Self::OmitZero | Self::Within(_) | Self::Quantities => None,
        }
    }
}

/// A quantity's canonical text, if it is written otherwise.
fn respelt(amount: &Value) -> Option<Value> {
    let quantity = amount.as_str().map_or_else(|| Quantity::parse(&amount.to_string()), Quantity::parse)?;
    Some(Value::from(smol_str::format_smolstr!("{quantity}"))).filter(|canonical| canonical != amount)
}

/// Sets a field of a map, unless it is there or `default` is null.
pub(super) fn fill(parent: &mut Value, key: &str, default: impl Into<Value>) {
    let default = default.into();
    if let Value::Map(map) = parent
        && !map.contains_key(key)
        && !default.is_null()
    {
        map.insert(key, default);
    }
}

/// Edits what is under `key`, or each item if that is a list.
pub(super) fn each(parent: &mut Value, key: &str, mut edit: impl FnMut(&mut Value)) {
    if let Value::Map(map) = parent
        && map.contains_key(key)
    {
        match map.entry(key) {
            Value::List(items) => items.to_mut().iter_mut().for_each(edit),
            value => edit(value),
        }
    }
}

/// Gives the map under `key` each entry of `defaults` that it lacks.
pub(super) fn fill_entries(parent: &mut Value, key: &str, defaults: &Value) {
    if let Some(defaults) = defaults.as_map() {
        let absent = defaults.iter().filter(|(name, _)| parent[key].get(name).is_none());
        let entries: Map =
            parent[key].entries().chain(absent).map(|(name, value)| (name.clone(), value.clone())).collect();
        _ = parent.set(&[key.into()], entries);
    }
}
