//! The functions that expressions can call: ours first, then the `cel` crate's of the same name.

pub(super) mod authorizer;
mod cluster;
mod formats;
mod kyverno;
pub(super) mod lists;
mod ordered;
pub(super) mod standard;
mod strings;
mod urls;

use std::fmt;

use cel::common::decls::FunctionDecl;

pub(super) use cluster::http_client;
pub(super) use standard::{byte_count, to_text};
pub(super) use strings::{compiled_pattern, takes_pattern};

use super::budget::Budget;
use super::{Dialect, Error, Host, Result, Val};
use crate::yaml::Value;

const KUBERNETES: [&[Function]; 7] = [
    standard::FUNCTIONS,
    strings::FUNCTIONS,
    lists::FUNCTIONS,
    ordered::FUNCTIONS,
    urls::FUNCTIONS,
    formats::FUNCTIONS,
    authorizer::FUNCTIONS,
];
const KYVERNO: [&[Function]; 2] = [kyverno::FUNCTIONS, cluster::FUNCTIONS];

const NAMESPACES: &str = "base64 cel format generator globalContext hash http image ip json jsonpatch \
    lists math optional regex resource sets strings time x509 yaml";

/// What a function may use besides its arguments.
pub(super) struct Context<'a> {
    pub host: &'a dyn Host,
    pub budget: Budget,
    pub generated: Vec<(Option<String>, Value)>,
    /// How often `random` was called.
    pub draws: usize,
}

/// Gives [`Error::NoOverload`] for arguments that are not its own. A receiver is the first argument.
type Body = fn(&mut Context, &[Val]) -> Result<Val>;

struct Function {
    name: &'static str,
    member: bool,
    /// The fewest and most arguments, a receiver included.
    arity: (usize, usize),
    body: Body,
}

const fn function(name: &'static str, arguments: usize, body: Body) -> Function {
    Function { name, member: false, arity: (arguments, arguments), body }
}

const fn method(name: &'static str, arguments: usize, body: Body) -> Function {
    Function { name, member: true, arity: (arguments + 1, arguments + 1), body }
}

impl Function {
    /// Kyverno 1.18 spells `resource.Get` and its like `resource.get` too.
    fn is_named(&self, name: &str) -> bool {
        let start = self.name.rfind('.').map_or(0, |dot| dot + 1);
        let (own, theirs) = (self.name.as_bytes(), name.as_bytes());
        self.name == name
            || own.len() == theirs.len()
                && (0..own.len())
                    .all(|at| theirs[at] == if at == start { own[at].to_ascii_lowercase() } else { own[at] })
    }

    /// Lets it take up to `extra` more arguments.
    const fn and_up_to(self, extra: usize) -> Self {
        Self { arity: (self.arity.0, self.arity.1 + extra), ..self }
    }
}

fn functions(dialect: Dialect) -> impl Iterator<Item = &'static Function> {
    KUBERNETES.into_iter().chain(KYVERNO.into_iter().filter(move |_| dialect == Dialect::Kyverno)).flatten()
}

/// Whether `prefix.name(...)` calls a library rather than a value's method.
pub(super) fn is_namespace(prefix: &str) -> bool {
    NAMESPACES.split_whitespace().any(|known| known == prefix)
}

/// Names to suggest for a misspelt one.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    const OTHERS: &str = "all exists exists_one filter map orValue startsWith endsWith lowerAscii upperAscii trim \
        substring charAt string duration timestamp double isIP isCIDR containsIP";
    functions(Dialect::Kyverno).map(|function| function.name).chain(OTHERS.split_whitespace())
}

/// Every overload that a call could mean.
pub(super) struct Callee {
    ours: Vec<Body>,
    standard: Option<&'static FunctionDecl>,
    member: bool,
}

impl Callee {
    pub fn find(dialect: Dialect, name: &str, member: bool, count: usize) -> Option<Self> {
        let fits = |function: &&Function| {
            function.member == member
                && function.is_named(name)
                && (function.arity.0..=function.arity.1).contains(&count)
        };
        let ours: Vec<Body> = functions(dialect).filter(fits).map(|function| function.body).collect();
        let standard = standard::find(dialect, name, member, count);
        (!ours.is_empty() || standard.is_some()).then_some(Self { ours, standard, member })
    }

    pub fn call(&self, context: &mut Context, arguments: &[Val]) -> Result<Val> {
        context.budget.cost(1)?;
        context.budget.bytes(arguments.iter().map(byte_count).sum())?;
        for body in &self.ours {
            match body(context, arguments) {
                Err(Error::NoOverload) => {}
                result => return result,
            }
        }
        standard::call(self.standard.ok_or(Error::NoOverload)?, self.member, arguments, &context.budget)
    }
}

impl fmt::Debug for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callee").field("member", &self.member).finish_non_exhaustive()
    }
}
