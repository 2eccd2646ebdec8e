//! JMESPath in Kyverno's dialect, evaluated on our own tree.
//!
//! It differs from the standard in its extra functions, and in that a missing key is an error
//! which operators, projections and function arguments absorb.

mod arithmetic;
mod eval;
mod functions;
mod meter;
mod standard;
mod strings;
mod syntax;
mod times;
mod versions;

use std::fmt;

use jiff::Timestamp;
pub(crate) use meter::Meter;
pub(crate) use versions::parse_version;

use crate::yaml::{Str, Value};

/// Why an expression has no value. None of these quotes a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Error {
    UnknownKey(Str),
    /// A function refused its arguments.
    Invalid(String),
    /// A variable could not be computed. No operator absorbs this.
    Failed(String),
    /// A limit was passed. Kyverno would have gone on, so nothing at all may absorb this.
    Limit(String),
    /// Only a cluster could tell.
    Undecided(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey(key) => write!(f, "Unknown key {key:?} in path"),
            Self::Invalid(reason) | Self::Failed(reason) | Self::Limit(reason) | Self::Undecided(reason) => {
                f.write_str(reason)
            }
        }
    }
}

impl Error {
    /// Says what was being done.
    pub(crate) fn during(self, task: impl fmt::Display) -> Self {
        if self.is_kyvernos() { Self::Failed(format!("{task}: {self}")) } else { self }
    }

    /// Whether Kyverno meets this error too, so that it may be dropped where Kyverno drops it.
    pub(crate) fn is_kyvernos(&self) -> bool {
        !matches!(self, Self::Limit(_) | Self::Undecided(_))
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The variables at the root of an expression, and all else that it may depend on.
pub(crate) trait Scope {
    /// The variable that `path` starts with. The rest of `path` says which part of it is wanted.
    fn variable(&self, path: &[Str]) -> Result<Option<&Value>>;

    /// All variables as one map, for an expression that takes `@` at its root.
    fn variables(&self) -> Result<Value>;

    fn meter(&self) -> &Meter;

    fn now(&self) -> Timestamp;

    /// Notes that the result is about to depend on chance, and gives the seed for its stand-in.
    fn seed(&self) -> String;

    /// Whether `request.object` stands for the old object inside `{{ }}`.
    fn is_deletion(&self) -> bool;
}

/// A compiled expression.
#[derive(Debug)]
pub(crate) struct Query {
    root: syntax::Node,
}

impl Query {
    pub(crate) fn compile(source: &str) -> Result<Self, String> {
        Ok(Self { root: syntax::parse(source)? })
    }

    pub(crate) fn evaluate(&self, scope: &dyn Scope) -> Result<Value> {
        Ok(eval::evaluate(&self.root, None, scope)?.into_owned())
    }

    /// Evaluates with `data` at the root, in place of the variables.
    pub(crate) fn search(&self, data: &Value, scope: &dyn Scope) -> Result<Value> {
        Ok(eval::evaluate(&self.root, Some(data), scope)?.into_owned())
    }

    /// The keys that the expression starts from, such as those of `request.object.spec` in `length(request.object.spec)`.
    pub(crate) fn leading_keys(&self) -> &[Str] {
        self.root.leading_keys()
    }
}

/// The keys of one map as variables, at the start of 1970.
pub(crate) struct Plain<'a> {
    variables: &'a Value,
    meter: Meter,
}

impl<'a> Plain<'a> {
    pub(crate) fn new(variables: &'a Value) -> Self {
        Self { variables, meter: Meter::default() }
    }
}

impl Scope for Plain<'_> {
    fn variable(&self, path: &[Str]) -> Result<Option<&Value>> {
        Ok(self.variables.get(&path[0]))
    }

    fn variables(&self) -> Result<Value> {
        Ok(self.variables.clone())
    }

    fn meter(&self) -> &Meter {
        &self.meter
    }

    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    fn seed(&self) -> String {
        String::new()
    }

    fn is_deletion(&self) -> bool {
        false
    }
}

/// Compiles `expression` and evaluates it once, on `data`.
pub(crate) fn search_value(expression: &str, data: &Value) -> Result<Value, String> {
    Query::compile(expression)?.search(data, &Plain::new(data)).map_err(|error| error.to_string())
}
