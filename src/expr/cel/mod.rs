//! The Common Expression Language, as Kubernetes and Kyverno set it up.
//!
//! The `cel` crate parses, and supplies the functions on scalars. The tree is walked here, directly over
//! [`Value`]: the crate's own walk visits maps in random order, bounds no memory, and cannot say *undecided*.

mod budget;
mod compile;
mod evaluate;
mod library;
mod operators;
mod parse;
mod tree;
mod val;

pub(crate) use compile::Declarations;
pub(crate) use evaluate::Evaluation;
pub(crate) use library::authorizer::Check;
pub(crate) use parse::Problem;
pub(crate) use tree::{Field, Program};
pub(crate) use val::Val;

use crate::yaml::Value;

/// Whose libraries and cost limit apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Kubernetes,
    Kyverno,
}

/// A name whose value the [`Host`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Global {
    Object,
    OldObject,
    Request,
    Params,
    NamespaceObject,
    Exceptions,
}

/// What an expression asks of the world around it. A namespace of `None` is the policy's own.
pub(crate) enum Question<'a> {
    /// Answered in RFC 3339.
    Now,
    /// Text that differs between objects, and stays the same between runs.
    Seed,
    Get {
        api_version: &'a str,
        resource: &'a str,
        namespace: Option<&'a str>,
        name: &'a str,
    },
    /// Answered with the items.
    List {
        api_version: &'a str,
        resource: &'a str,
        namespace: Option<&'a str>,
    },
    Plural {
        api_version: &'a str,
        kind: &'a str,
    },
    Image(&'a str),
    Http {
        method: &'a str,
        url: &'a str,
    },
    GlobalContext {
        name: &'a str,
        projection: &'a str,
    },
    /// Answered with a boolean.
    Allowed(&'a Check),
}

/// Stands in for the request and the cluster.
pub(crate) trait Host {
    /// `fields` are those about to be read, for a value that is only known in part.
    fn global(&self, global: Global, fields: &[Field]) -> Result<&Value>;

    /// Whether arithmetic may mix an int with a double.
    fn mixes_numbers(&self) -> bool;

    fn ask(&self, question: Question<'_>) -> Result<Value>;
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Error {
    /// An error in CEL's sense, which `&&`, `||`, `all` and `exists` may absorb.
    Failed(String),
    /// The same, for arguments of the wrong types.
    NoOverload,
    /// It depends on something that only a cluster knows.
    Undecided(String),
    /// A budget ran out. Nothing absorbs this.
    Exhausted(&'static str),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Failed(message) | Self::Undecided(message) => message,
            Self::NoOverload => "no such overload",
            Self::Exhausted(message) => message,
        })
    }
}
