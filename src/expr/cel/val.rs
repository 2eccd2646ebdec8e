//! CEL's values. Lists and maps from a manifest are shared with it, never converted.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::Debug;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use cel::common::types::{CelBytes, CelDuration, CelTimestamp, CelType, Kind, Type};
use cel::common::value::Val as Foreign;
use indexmap::IndexMap;

use super::budget::Budget;
use super::{Error, Result, library};
use crate::yaml::{List, MAX_DEPTH, Map, Str, Value};

pub(crate) type Entries = IndexMap<Key, Val, foldhash::fast::RandomState>;

/// A value. Clones are cheap.
#[derive(Clone, Debug)]
pub(crate) enum Val {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Str(Str),
    TreeList(List),
    TreeMap(Map),
    List(Arc<Vec<Val>>),
    Map(Arc<Entries>),
    Optional(Option<Box<Val>>),
    /// Bytes, times, types, addresses, and the libraries' own types.
    Foreign(Arc<dyn Foreign>),
}

/// A map's key. Equal numbers are one key, whatever their type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Key {
    Bool(bool),
    Int(i64),
    Large(u64),
    Str(Str),
}

impl Val {
    pub(super) const NONE: Self = Self::Optional(None);

    pub(super) fn optional(value: Option<Val>) -> Self {
        Self::Optional(value.map(Box::new))
    }

    pub(super) fn foreign(value: impl Foreign + 'static) -> Self {
        Self::Foreign(Arc::new(value))
    }

    pub(super) fn opaque<T: Opaque>(value: T) -> Self {
        Self::foreign(Wrapped(value))
    }

    pub(super) fn of_type(name: &str) -> Self {
        Self::foreign(CelType::new(name))
    }

    pub(crate) fn text(&self) -> Result<&str> {
        if let Self::Str(text) = self { Ok(text) } else { Err(Error::NoOverload) }
    }

    pub(crate) fn truth(&self) -> Result<bool> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(Error::NoOverload) }
    }

    pub(super) fn int(&self) -> Result<i64> {
        if let Self::Int(number) = self { Ok(*number) } else { Err(Error::NoOverload) }
    }

    pub(super) fn as_foreign(&self) -> Result<&(dyn Foreign + 'static)> {
        if let Self::Foreign(value) = self { Ok(&**value) } else { Err(Error::NoOverload) }
    }

    /// The library type that this holds.
    pub(super) fn get<T: Opaque>(&self) -> Result<&T> {
        unwrap(self.as_foreign()?).ok_or(Error::NoOverload)
    }

    /// The items of a list.
    pub(super) fn items(&self) -> Result<impl DoubleEndedIterator<Item = Val> + ExactSizeIterator + Clone> {
        let (tree, built): (&[Value], &[Val]) = match self {
            Self::TreeList(items) => (items, &[]),
            Self::List(items) => (&[], items),
            _ => return Err(Error::NoOverload),
        };
        Ok((0..tree.len() + built.len()).map(|at| tree.get(at).map_or_else(|| built[at].clone(), Val::from)))
    }

    /// The entries of a map, as they were written.
    pub(super) fn entries(&self) -> Result<Vec<(Key, Val)>> {
        match self {
            Self::TreeMap(map) => Ok(map.iter().map(|(key, value)| (Key::Str(key.clone()), value.into())).collect()),
            Self::Map(map) => Ok(map.iter().map(|(key, value)| (key.clone(), value.clone())).collect()),
            _ => Err(Error::NoOverload),
        }
    }

    /// The entries of a map by key, so that the order they were written in never shows.
    pub(super) fn sorted_entries(&self) -> Result<Vec<(Key, Val)>> {
        let mut entries = self.entries()?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    pub(super) fn entry(&self, key: &Key) -> Option<Val> {
        match (self, key) {
            (Self::TreeMap(map), Key::Str(key)) => map.get(key).map(Val::from),
            (Self::Map(map), _) => map.get(key).cloned(),
            _ => None,
        }
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self, Self::TreeList(_) | Self::List(_))
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self, Self::TreeMap(_) | Self::Map(_))
    }

    /// The size of a list or map.
    pub(super) fn count(&self) -> Option<usize> {
        match self {
            Self::TreeList(items) => Some(items.len()),
            Self::List(items) => Some(items.len()),
            Self::TreeMap(map) => Some(map.len()),
            Self::Map(map) => Some(map.len()),
            _ => None,
        }
    }

    pub(crate) fn type_name(&self) -> &str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::Str(_) => "string",
            Self::TreeList(_) | Self::List(_) => "list",
            Self::TreeMap(_) | Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Foreign(value) => value.get_type().name(),
        }
    }

    pub(super) fn key(&self) -> Option<Key> {
        match self {
            Self::Str(text) => Some(Key::Str(text.clone())),
            Self::Bool(truth) => Some(Key::Bool(*truth)),
            Self::Int(number) => Some(Key::Int(*number)),
            Self::Uint(number) => Some(i64::try_from(*number).map_or(Key::Large(*number), Key::Int)),
            Self::Double(number) => Value::number(*number).as_i64().map(Key::Int),
            _ => None,
        }
    }

    pub(super) fn equals(&self, other: &Self, budget: &Budget) -> Result<bool> {
        budget.work(1)?;
        Ok(match (self, other) {
            (Self::Str(a), Self::Str(b)) => a.len() == b.len() && budget.bytes(a.len() / 16).map(|()| a == b)?,
            (Self::Null, Self::Null) | (Self::Optional(None), Self::Optional(None)) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(_) | Self::Uint(_) | Self::Double(_), _) => self.compare(other) == Ok(Some(Ordering::Equal)),
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => a.equals(b, budget)?,
            (Self::Foreign(a), Self::Foreign(b)) => a.equals(&**b),
            _ if self.count() != other.count() => false,
            _ if self.is_list() && other.is_list() => {
                all(self.items()?.zip(other.items()?), |(a, b)| a.equals(&b, budget))?
            }
            _ if self.is_map() && other.is_map() => {
                let entries = self.entries()?;
                budget.work(entries.len() / 8)?;
                all(entries, |(key, a)| other.entry(&key).map_or(Ok(false), |b| a.equals(&b, budget)))?
            }
            _ => false,
        })
    }

    /// `None` if either is NaN.
    pub(super) fn compare(&self, other: &Self) -> Result<Option<Ordering>> {
        Ok(match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Uint(a), Self::Uint(b)) => Some(a.cmp(b)),
            (Self::Int(a), Self::Uint(b)) => Some(i128::from(*a).cmp(&i128::from(*b))),
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(b),
            (Self::Double(a), Self::Int(b)) => a.partial_cmp(&(*b as f64)),
            (Self::Double(a), Self::Uint(b)) => a.partial_cmp(&(*b as f64)),
            (Self::Uint(_), Self::Int(_)) | (Self::Int(_) | Self::Uint(_), Self::Double(_)) => {
                other.compare(self)?.map(Ordering::reverse)
            }
            (Self::Str(a), Self::Str(b)) => Some(a.cmp(b)),
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Foreign(a), Self::Foreign(b)) => {
                Some(a.as_comparer().and_then(|a| a.compare(&**b).ok()).ok_or(Error::NoOverload)?)
            }
            _ => return Err(Error::NoOverload),
        })
    }

    /// The JSON form, `depth` levels into a document.
    pub(super) fn to_value(&self, budget: &Budget, depth: usize) -> Result<Value> {
        budget.work(1)?;
        if depth > MAX_DEPTH {
            return Err(Error::Exhausted("the result nests too deeply"));
        }
        let formless = || Error::failed(format_args!("a value of type {} has no JSON form", self.type_name()));
        Ok(match self {
            Self::Null | Self::Optional(None) => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Int(number) => Value::Int(*number),
            Self::Uint(number) => i64::try_from(*number).map_or(Value::Float(*number as f64), Value::Int),
            Self::Double(number) if number.is_finite() => Value::number(*number),
            Self::Double(_) => return Err(formless()),
            Self::Str(text) => budget.bytes(text.len()).map(|()| Value::Str(text.clone()))?,
            Self::Optional(Some(value)) => value.to_value(budget, depth)?,
            Self::TreeList(_) | Self::List(_) => {
                self.items()?.map(|item| item.to_value(budget, depth + 1)).collect::<Result<_>>()?
            }
            Self::TreeMap(_) | Self::Map(_) => {
                let entry = |(key, value): (Key, Val)| match key {
                    Key::Str(key) => Ok((key, value.to_value(budget, depth + 1)?)),
                    _ => Err(Error::failed("a map in a manifest needs string keys")),
                };
                Value::Map(self.entries()?.into_iter().map(entry).collect::<Result<_>>()?)
            }
            Self::Foreign(value) => match value.downcast_ref::<CelBytes>() {
                Some(bytes) => {
                    budget.bytes(bytes.inner().len()).map(|()| BASE64_STANDARD.encode(bytes.inner()))?.into()
                }
                None if value.downcast_ref::<CelTimestamp>().is_some()
                    || value.downcast_ref::<CelDuration>().is_some() =>
                {
                    library::to_text(self)?.into()
                }
                None => return Err(formless()),
            },
        })
    }
}

/// Whether `test` holds for every item; the first error ends it.
pub(super) fn all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if !test(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

impl From<&Value> for Val {
    #[inline]
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Double(*number),
            Value::Str(text) => Self::Str(text.clone()),
            Value::List(items) => Self::TreeList(items.clone()),
            Value::Map(map) => Self::TreeMap(map.clone()),
        }
    }
}

impl From<Key> for Val {
    fn from(key: Key) -> Self {
        match key {
            Key::Bool(truth) => Self::Bool(truth),
            Key::Int(number) => Self::Int(number),
            Key::Large(number) => Self::Uint(number),
            Key::Str(text) => Self::Str(text),
        }
    }
}

macro_rules! val_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Val {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

val_from!(bool => Bool, i64 => Int, f64 => Double, &str => Str, String => Str, Vec<Val> => List, Entries => Map);

impl FromIterator<Val> for Val {
    fn from_iter<I: IntoIterator<Item = Val>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

/// A library's own type, such as a quantity.
pub(super) trait Opaque: Clone + Debug + PartialEq + Send + Sync + 'static {
    const NAME: &'static str;
    const TYPE: &'static Type = &Type::simple_type(Kind::Opaque, Self::NAME);
}

#[derive(Clone, Debug)]
struct Wrapped<T>(T);

fn unwrap<T: Opaque>(value: &dyn Foreign) -> Option<&T> {
    value.as_any()?.downcast_ref::<Wrapped<T>>().map(|wrapped| &wrapped.0)
}

impl<T: Opaque> Foreign for Wrapped<T> {
    fn get_type(&self) -> &Type {
        T::TYPE
    }

    fn cel_type() -> &'static Type {
        T::TYPE
    }

    fn equals(&self, other: &dyn Foreign) -> bool {
        unwrap(other) == Some(&self.0)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Foreign + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}
