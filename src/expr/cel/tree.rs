//! A compiled expression: every name is resolved, so evaluation looks nothing up by text.

use super::library::Callee;
use super::{Global, Val};
use crate::yaml::Str;

/// An expression, ready to be evaluated many times.
#[derive(Debug)]
pub(crate) struct Program {
    pub(super) root: Node,
    /// How deep evaluation can recurse, through variables too.
    pub(super) depth: usize,
}

/// One `.name` or `.?name`.
#[derive(Debug)]
pub(crate) struct Field {
    pub name: Str,
    pub(super) optional: bool,
}

#[derive(Debug)]
pub(super) enum Node {
    Constant(Val),
    /// A value and the fields selected from it.
    Select(Root, Vec<Field>),
    /// `has()` of the same.
    Has(Root, Vec<Field>),
    Index {
        target: Box<Node>,
        index: Box<Node>,
        optional: bool,
    },
    List(Vec<Entry>),
    /// A map or a struct such as `Object{}`.
    Map(Vec<(Node, Entry)>),
    /// `&&` stops at false, and `||` at true.
    Logic {
        stops_at: bool,
        terms: Vec<Node>,
    },
    Not(Box<Node>),
    Negate(Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
    /// `orValue`, which unwraps, or `or`.
    Otherwise {
        unwrap: bool,
        operands: Box<[Node; 2]>,
    },
    /// `cel.bind`: a value, and the expression that has it as a local.
    Bind(Box<[Node; 2]>),
    /// `optMap`, which wraps its result, or `optFlatMap`.
    MapOptional {
        wrap: bool,
        operands: Box<[Node; 2]>,
    },
    Loop(Box<Loop>),
    Call(Callee, Vec<Node>),
}

#[derive(Debug)]
pub(super) enum Root {
    Global(Global),
    /// Counted from the innermost.
    Local(usize),
    Variable(usize),
    Value(Box<Node>),
}

/// An item or a map's value. An optional one is left out when it holds nothing.
#[derive(Debug)]
pub(super) struct Entry {
    pub value: Node,
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// A comprehension.
#[derive(Debug)]
pub(super) struct Loop {
    pub fold: Fold,
    pub range: Node,
    /// Whether it names the index or key as well as the value.
    pub paired: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fold {
    All,
    Exists,
    ExistsOne,
    Filter,
    List,
    Map,
    MapEntries,
    SortBy,
}
