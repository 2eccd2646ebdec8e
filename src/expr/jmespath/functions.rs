//! The table of functions, and the checks that every call goes through.

use std::borrow::Cow;

use super::syntax::Node;
use super::{Error, Result, Scope, arithmetic, eval, standard, strings, times, versions};
use crate::diagnostic::{closest, counted};
use crate::yaml::Value;

/// What an argument must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Any,
    Number,
    Text,
    TextOrNumber,
    TextOrList,
    List,
    Texts,
    Map,
    Collection,
    /// Text, a list or a map.
    Sized,
    /// An `&expression`.
    Expression,
    /// Any number of further arguments like the one before.
    More,
}

impl Type {
    /// What was wanted, if `value` is something else.
    fn refuses(self, value: &Value) -> Option<&'static str> {
        let (is_text, is_number) = (value.as_str().is_some(), value.as_f64().is_some());
        let (is_list, is_map) = (value.as_list().is_some(), value.as_map().is_some());
        let (fits, wanted) = match self {
            Self::Any | Self::Expression | Self::More => return None,
            Self::Number => (is_number, "a number"),
            Self::Text => (is_text, "a string"),
            Self::TextOrNumber => (is_text || is_number, "a string or a number"),
            Self::TextOrList => (is_text || is_list, "a string or a list"),
            Self::List => (is_list, "a list"),
            Self::Texts => (is_list && value.items().iter().all(|item| item.as_str().is_some()), "a list of strings"),
            Self::Map => (is_map, "a mapping"),
            Self::Collection => (is_list || is_map, "a list or a mapping"),
            Self::Sized => (is_text || is_list || is_map, "a string, a list or a mapping"),
        };
        (!fits).then_some(wanted)
    }
}

/// A name, the types of the arguments, and the body.
#[derive(Debug)]
pub(super) struct Function(pub &'static str, pub &'static [Type], pub fn(&Call<'_>) -> Result<Value>);

/// The function `name`, if it takes `count` arguments.
pub(super) fn find(name: &str, count: usize) -> Result<&'static Function, String> {
    let tables =
        [standard::FUNCTIONS, strings::FUNCTIONS, arithmetic::FUNCTIONS, times::FUNCTIONS, versions::FUNCTIONS];
    let all = || tables.into_iter().flatten();
    match all().find(|function| function.0 == name) {
        Some(function @ Function(_, [required @ .., Type::More], _)) if count >= required.len() => Ok(function),
        Some(function) if count == function.1.len() => Ok(function),
        Some(Function(_, [_, Type::More], _)) => Err(format!("`{name}` takes at least 1 argument")),
        Some(function) => Err(format!("`{name}` takes {}", counted(function.1.len(), "argument"))),
        None => Err(match closest(name, all().map(|function| function.0)) {
            Some(meant) => format!("there is no function `{name}`; did you mean `{meant}`?"),
            None => format!("there is no function `{name}`"),
        }),
    }
}

impl Function {
    pub(super) fn expression_place(&self) -> Option<usize> {
        self.1.iter().position(|wanted| *wanted == Type::Expression)
    }

    pub(super) fn call(&self, call: &Call<'_>) -> Result<Value> {
        let mut types = self.1.iter().filter(|wanted| !matches!(wanted, Type::Expression | Type::More));
        let mut wanted = Type::Any;
        for (at, argument) in call.arguments.iter().enumerate() {
            wanted = types.next().copied().unwrap_or(wanted);
            if let Some(wanted) = wanted.refuses(argument) {
                let (name, found) = (self.0, argument.kind_name());
                return Err(Error::Invalid(format!("`{name}`: argument {} must be {wanted}, not {found}", at + 1)));
            }
            call.scope.meter().charge_text(argument.text().len())?;
            call.scope.meter().charge(argument.as_map().map_or(argument.items().len(), |map| map.len()))?;
        }
        self.2(call).map_err(|error| match error {
            Error::Invalid(reason) => Error::Invalid(format!("`{}`: {reason}", self.0)),
            other => other,
        })
    }
}

/// The arguments of a call, which have the types that the function asks for.
pub(super) struct Call<'a> {
    pub arguments: &'a [Cow<'a, Value>],
    pub expression: Option<&'a Node>,
    pub scope: &'a dyn Scope,
}

impl Call<'_> {
    pub(super) fn value(&self, at: usize) -> &Value {
        &self.arguments[at]
    }

    pub(super) fn text(&self, at: usize) -> &str {
        self.value(at).text()
    }

    pub(super) fn number(&self, at: usize) -> f64 {
        self.value(at).as_f64().unwrap_or_default()
    }

    pub(super) fn items(&self, at: usize) -> &[Value] {
        self.value(at).items()
    }

    /// The `&expression` on `item`; with none, the item itself.
    pub(super) fn apply(&self, item: &Value) -> Result<Value> {
        eval::copy(self.expression.unwrap_or(&Node::Current), Some(item), self.scope)
    }
}

pub(super) fn invalid(reason: impl Into<String>) -> Error {
    Error::Invalid(reason.into())
}

/// A number as a result. JSON has no infinity.
pub(super) fn finite(number: f64) -> Result<Value> {
    if number.is_finite() { Ok(Value::number(number)) } else { Err(invalid("the result is not a finite number")) }
}
