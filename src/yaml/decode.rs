//! Reads a [`Value`] into a typed struct through serde, and reports each problem at its line.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

use super::{Path, Step, Value};
use crate::diagnostic::{Diagnostic, closest};
use crate::source::Location;

/// How to decode. A null reads as an absent key, and one value stands for a list of one.
pub(crate) struct Decoder<'a> {
    /// The code of the diagnostics.
    pub code: &'static str,
    /// Where a path, counted from the decoded value, stands.
    pub locate: &'a dyn Fn(&[Step]) -> Option<Location>,
    /// The text to take where a string is wanted and the value is a number or boolean.
    pub spelling: &'a dyn Fn(&[Step]) -> Option<String>,
}

impl Decoder<'_> {
    /// Decodes `value`, or gives every problem in it. An unknown key is a problem.
    pub fn decode<T: DeserializeOwned>(&self, value: &Value) -> Result<T, Vec<Diagnostic>> {
        let (decoded, problems) = self.salvage(value);
        decoded.filter(|_| problems.is_empty()).ok_or(problems)
    }

    /// What is left of `value` without its faulty parts, and the problem with each.
    pub fn salvage<T: DeserializeOwned>(&self, value: &Value) -> (Option<T>, Vec<Diagnostic>) {
        const MOST_PROBLEMS: usize = 50;
        let mut problems = Vec::new();
        let mut skipped: Vec<Path> = Vec::new();
        loop {
            let unknown = RefCell::default();
            let run = Run { decoder: self, skipped: &skipped, unknown: &unknown };
            let result = T::deserialize(At { run: &run, value, path: Path::default() });
            // serde stops at its first error, so go again without the value that caused it.
            if let Err(Error { message, path }) = &result {
                let path = path.clone().unwrap_or_default();
                let follows_from_skip =
                    message.starts_with("missing") && skipped.iter().any(|gone| gone.starts_with(&path));
                if !follows_from_skip {
                    let place = if path.is_empty() { String::new() } else { format!("`{path}`: ") };
                    let problem = Diagnostic::error(self.code, format!("{place}{message}"));
                    problems.push(problem.at((self.locate)(&path)).help("correct the value"));
                }
                if !path.is_empty() && skipped.len() < MOST_PROBLEMS {
                    skipped.push(path);
                    problems.extend(unknown.take());
                    continue;
                }
            }
            problems.extend(unknown.take());
            problems.sort_by_key(|problem| problem.location.as_ref().map(|at| at.span().start));
            problems.dedup_by(|a, b| {
                a.message == b.message
                    && a.location.as_ref().map(Location::span) == b.location.as_ref().map(Location::span)
            });
            return (result.ok(), problems);
        }
    }
}

/// A decoded value that remembers its path, so that later checks can point at it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placed<T> {
    pub value: T,
    pub path: Path,
}

const PLACED: &str = "$Placed";

impl<T> Deref for Placed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Placed<T> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "$Placed")]
        struct Pair<T>(Value, T);
        let Pair(steps, value) = Pair::deserialize(deserializer)?;
        let step = |step: &Value| step.as_i64().map_or(step.text().into(), |index| Step::Index(index as usize));
        Ok(Self { value, path: steps.items().iter().map(step).collect() })
    }
}

impl<T: JsonSchema> JsonSchema for Placed<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

#[derive(Debug)]
struct Error {
    message: String,
    path: Option<Path>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), path: None }
    }

    // The default would quote the value, which may be a Secret's.
    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let found = match found {
            de::Unexpected::Bool(_) => "a boolean",
            de::Unexpected::Signed(_) | de::Unexpected::Unsigned(_) | de::Unexpected::Float(_) => "a number",
            de::Unexpected::Str(_) => "a string",
            de::Unexpected::Seq => "a list",
            de::Unexpected::Map => "a mapping",
            _ => "null",
        };
        let expected = match expected.to_string() {
            name if name.starts_with("struct ") || name == "a map" => "a mapping".into(),
            name if name.starts_with(['i', 'u']) && name[1..].parse::<u8>().is_ok() => "a whole number".into(),
            name => name,
        };
        Self::custom(format_args!("expected {expected}, found {found}"))
    }
}

struct Run<'a> {
    decoder: &'a Decoder<'a>,
    skipped: &'a [Path],
    unknown: &'a RefCell<Vec<Diagnostic>>,
}

#[derive(Clone)]
struct At<'a> {
    run: &'a Run<'a>,
    value: &'a Value,
    path: Path,
}

impl<'a> At<'a> {
    fn children(&self) -> Vec<At<'a>> {
        let items = self.value.items().iter().enumerate().map(|(index, item)| (Step::from(index), item));
        let entries = self.value.entries().map(|(key, value)| (Step::from(key), value));
        let children =
            items.chain(entries).map(|(step, value)| At { run: self.run, value, path: self.path.child(step) });
        children.filter(|child| !self.run.skipped.contains(&child.path)).collect()
    }

    fn key(&self) -> &str {
        if let Some(Step::Key(key)) = self.path.last() { key } else { "" }
    }

    fn seed<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        let path = self.path.clone();
        seed.deserialize(self).map_err(|error| Error { path: error.path.or(Some(path)), ..error })
    }

    fn report_unknown(&self, known: &[&str]) {
        let help = match closest(self.key(), known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "the keys here are {}",
                known.iter().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ")
            ),
        };
        let problem = Diagnostic::error(self.run.decoder.code, format!("unknown key `{}`", self.key()));
        self.run.unknown.borrow_mut().push(problem.at((self.run.decoder.locate)(&self.path)).help(help));
    }
}

struct Children<'a> {
    rest: std::vec::IntoIter<At<'a>>,
    current: Option<At<'a>>,
}

fn access(children: Vec<At<'_>>) -> Children<'_> {
    Children { rest: children.into_iter(), current: None }
}

impl<'de> de::SeqAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.rest.next().map(|child| child.seed(seed)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.current = self.rest.next();
        self.current.as_ref().map(|child| seed.deserialize(child.key().into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.current.take().ok_or_else(|| de::Error::custom("a value was asked for before its key"))?.seed(seed)
    }
}

impl<'de> de::Deserializer<'de> for At<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Int(value) => visitor.visit_i64(*value),
            Value::Float(value) => visitor.visit_f64(*value),
            Value::Str(text) => visitor.visit_str(text),
            Value::List(_) => visitor.visit_seq(access(self.children())),
            Value::Map(_) => visitor.visit_map(access(self.children())),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !matches!(self.value, Value::Bool(_) | Value::Int(_) | Value::Float(_)) {
            return self.deserialize_any(visitor);
        }
        match (self.run.decoder.spelling)(&self.path) {
            Some(text) => visitor.visit_str(&text),
            None => Err(de::Error::custom(format_args!("this reads as {}; put it in quotes", self.value.kind_name()))),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_list = matches!(self.value, Value::List(_) | Value::Null);
        visitor.visit_seq(access(if is_list { self.children() } else { vec![self] }))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !matches!(self.value, Value::Map(_) | Value::Null) {
            return Err(de::Error::custom(format_args!("expected a mapping, found {}", self.value.kind_name())));
        }
        let (mut known, unknown): (Vec<_>, Vec<_>) =
            self.children().into_iter().partition(|child| fields.contains(&child.key()));
        unknown.iter().for_each(|child| child.report_unknown(fields));
        known.retain(|child| !child.value.is_null());
        visitor.visit_map(access(known))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name != PLACED {
            return self.deserialize_any(visitor);
        }
        let step = |step: &Step| match step {
            Step::Key(key) => Value::from(key.clone()),
            Step::Index(index) => Value::Int(*index as i64),
        };
        let steps: Value = self.path.iter().map(step).collect();
        let run = Run { skipped: &[], ..*self.run };
        visitor.visit_seq(access(vec![At { run: &run, value: &steps, path: Path::default() }, self]))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(String::deserialize(self)?.into_deserializer())
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct tuple map identifier ignored_any
    }
}
