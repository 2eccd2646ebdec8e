//! The tree that every stage, patch and policy works on.

use std::fmt;
use std::ops::{Deref, Index};
use std::sync::Arc;

use super::{Map, Path, Step};

/// A string that is inline when short and shared when long, so clones are cheap.
pub type Str = smol_str::SmolStr;

/// A JSON value. Clones share their children, and an edit copies only the path to it.
///
/// Indexing never panics: what is missing reads as [`Value::Null`]. It displays as compact JSON.
#[derive(Clone, Default)]
pub enum Value {
    /// `null`
    #[default]
    Null,
    /// `true` or `false`
    Bool(bool),
    /// A whole number. As in kubectl, `1.0` and `1e3` read as whole numbers too.
    Int(i64),
    /// Any other finite number.
    Float(f64),
    /// Text.
    Str(Str),
    /// A sequence.
    List(List),
    /// A mapping with string keys.
    Map(Map),
}

static NULL: Value = Value::Null;

impl Value {
    /// `number` as a whole number if it is one that fits.
    pub fn number(number: f64) -> Self {
        let fits = (i64::MIN as f64..i64::MAX as f64).contains(&number);
        if fits && number.fract() == 0.0 { Self::Int(number as i64) } else { Self::Float(number) }
    }

    /// Whether this is null, or was missing when indexed.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The whole number, if this is one.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// Any number, as a float.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The items, if this is a list.
    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// The map, if this is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// The text of a string; empty for anything else.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> &[Value] {
        self.as_list().map_or(&[], |list| list)
    }

    /// The entries of a map, in order; none for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&Str, &Value)> {
        self.as_map().into_iter().flat_map(Map::iter)
    }

    /// The value under `key`. Unlike indexing, this tells a null from a missing key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The value at `path`.
    pub fn at(&self, path: &[Step]) -> Option<&Value> {
        path.iter().try_fold(self, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.items().get(*index),
        })
    }

    /// The place at `path`, for writing. Null or missing maps on the way are created.
    ///
    /// # Errors
    /// The path of a value that cannot hold the next step.
    pub fn place(&mut self, path: &[Step]) -> Result<&mut Value, Path> {
        let mut here = self;
        for (depth, step) in path.iter().enumerate() {
            if here.is_null() && matches!(step, Step::Key(_)) {
                *here = Self::Map(Map::new());
            }
            let next = match (here, step) {
                (Self::Map(map), Step::Key(key)) => Some(map.entry(key)),
                (Self::List(list), Step::Index(index)) => list.to_mut().get_mut(*index),
                _ => None,
            };
            here = next.ok_or_else(|| Path::from(&path[..depth]))?;
        }
        Ok(here)
    }

    /// Writes `value` at `path`.
    ///
    /// # Errors
    /// As for [`Value::place`].
    pub fn set(&mut self, path: &[Step], value: impl Into<Value>) -> Result<(), Path> {
        *self.place(path)? = value.into();
        Ok(())
    }

    /// Removes what is at `path`, and returns it.
    pub fn remove(&mut self, path: &[Step]) -> Option<Value> {
        self.at(path)?;
        let (last, parent) = path.split_last()?;
        match (self.place(parent).ok()?, last) {
            (Self::Map(map), Step::Key(key)) => map.remove(key),
            (Self::List(list), Step::Index(index)) => Some(list.to_mut().remove(*index)),
            _ => None,
        }
    }

    /// What this is, for messages: "a string", "a list".
    pub fn kind_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Str(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a mapping",
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Int(_) | Self::Float(_), _) => self.as_f64() == other.as_f64(),
            _ => false,
        }
    }
}

impl Index<&str> for Value {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&NULL)
    }
}

impl Index<usize> for Value {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        self.items().get(index).unwrap_or(&NULL)
    }
}

impl Index<&Path> for Value {
    type Output = Value;

    fn index(&self, path: &Path) -> &Value {
        self.at(path).unwrap_or(&NULL)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i64 => Int, &str => Str, String => Str, Str => Str, List => List, Vec<Value> => List, Map => Map);

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

/// A shared sequence. It reads as a slice.
#[derive(Clone, Debug, Default)]
pub struct List(Arc<Vec<Value>>);

impl List {
    /// The items for writing, copied first if they are shared.
    pub fn to_mut(&mut self) -> &mut Vec<Value> {
        Arc::make_mut(&mut self.0)
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self(Arc::new(items))
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}
