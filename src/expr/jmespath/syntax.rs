//! The tree that is evaluated, made from the jmespath crate's syntax tree.

use std::borrow::Cow;

use jmespath::ErrorReason;
use jmespath::ast::{Ast, Comparator};

use super::functions::{self, Function};
use crate::yaml::{Str, Value};

/// Bounds the depth of the tree, and so the stack of the parser and the evaluator.
const MOST_OPERATORS: usize = 400;

#[derive(Debug)]
pub(super) enum Node {
    Current,
    Literal(Value),
    /// One or more keys in a row.
    Keys(Vec<Str>),
    Index(i32),
    Slice(Option<i32>, Option<i32>, i32),
    /// The right, on the result of the left.
    Then(Box<[Node; 2]>),
    /// Like `Then`, but a missing key on the left is null.
    Pipe(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    And(Box<[Node; 2]>),
    Not(Box<Node>),
    Compare(Comparator, Box<[Node; 2]>),
    /// The right, on each item of the left.
    Project(Box<[Node; 2]>),
    /// The right if the left is true, else null.
    When(Box<[Node; 2]>),
    Flatten(Box<Node>),
    Values(Box<Node>),
    List(Vec<Node>),
    Map(Vec<(Str, Node)>),
    /// The arguments, and the `&expression` that stood among them.
    Call(&'static Function, Vec<Node>, Option<Box<Node>>),
}

impl Node {
    pub(super) fn leading_keys(&self) -> &[Str] {
        match self {
            Self::Keys(keys) => keys,
            Self::Then(sides) | Self::Pipe(sides) | Self::Or(sides) | Self::And(sides) => sides[0].leading_keys(),
            Self::Compare(_, sides) | Self::Project(sides) => sides[0].leading_keys(),
            Self::Not(operand) | Self::Flatten(operand) | Self::Values(operand) => operand.leading_keys(),
            Self::List(parts) | Self::Call(_, parts, _) => {
                parts.iter().map(Self::leading_keys).find(|keys| !keys.is_empty()).unwrap_or_default()
            }
            _ => &[],
        }
    }
}

pub(super) fn parse(source: &str) -> Result<Node, String> {
    if count_operators(source) > MOST_OPERATORS {
        return Err(format!("the expression has more than {MOST_OPERATORS} operators"));
    }
    let mut source = Cow::Borrowed(source);
    let mut parsed = jmespath::parse(&source);
    for _ in 0..MOST_OPERATORS {
        let Some(mended) = parsed.as_ref().err().and_then(|error| with_commas_mended(&source, error)) else { break };
        parsed = jmespath::parse(&mended);
        source = mended.into();
    }
    let tree = parsed.map_err(|error| {
        let reason = error.reason.to_string();
        // What follows the reason quotes the source, which may hold a spliced value.
        let reason = reason.trim_start_matches("Parse error: ").split(" -- ").next().unwrap_or_default();
        let is_quoting = reason.starts_with("Unclosed") || reason.starts_with("Unable");
        let reason = if is_quoting { "a quoted name or literal is malformed" } else { reason };
        let reason = reason.replace("nud token", "token").replace("led token", "token");
        format!("syntax error at character {}: {reason}", error.offset + 1)
    })?;
    lower(&tree, &source)
}

/// Go's parser needs no comma between the entries of `{a: b c: d}`, and takes one after a call's last argument.
fn with_commas_mended(source: &str, error: &jmespath::JmespathError) -> Option<String> {
    let ErrorReason::Parse(reason) = &error.reason else { return None };
    let (before, after) = source.split_at_checked(error.offset)?;
    match reason.split_once(" -- found ")? {
        ("Expected '}' or ','", found) if found.contains("Identifier") => Some(format!("{before},{after}")),
        ("invalid token after ','", "Rparen") => Some([before.trim_end().strip_suffix(',')?, after].concat()),
        _ => None,
    }
}

fn count_operators(source: &str) -> usize {
    let mut bytes = source.bytes();
    let (mut count, mut quote) = (0, None);
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(open), _) if open == byte => quote = None,
            (None, b'\'' | b'"' | b'`') => quote = Some(byte),
            (None, _) if b"([{.*!&|=<>".contains(&byte) => count += 1,
            _ => {}
        }
    }
    count
}

fn lower(tree: &Ast, source: &str) -> Result<Node, String> {
    let one = |tree| lower(tree, source).map(Box::new);
    let two = |left, right| Ok::<_, String>(Box::new([lower(left, source)?, lower(right, source)?]));
    Ok(match tree {
        Ast::Identity { .. } => Node::Current,
        Ast::Literal { value, .. } => Node::Literal(Value::of(&**value)),
        Ast::Field { name, .. } => Node::Keys(vec![name.into()]),
        Ast::Index { idx, .. } => Node::Index(*idx),
        Ast::Slice { start, stop, step, .. } => Node::Slice(*start, *stop, *step),
        // The crate gives a pipe and a dot one node.
        Ast::Subexpr { offset, lhs, rhs } if source.as_bytes().get(*offset) == Some(&b'|') => {
            Node::Pipe(two(lhs, rhs)?)
        }
        Ast::Subexpr { lhs, rhs, .. } => match *two(lhs, rhs)? {
            [Node::Keys(left), Node::Keys(right)] => Node::Keys([left, right].concat()),
            // A slice is a projection, so it absorbs a missing key on its left.
            [left, Node::Project(right)] if matches!(right[0], Node::Slice(..)) => {
                Node::Pipe(Box::new([left, Node::Project(right)]))
            }
            sides => Node::Then(Box::new(sides)),
        },
        Ast::Or { lhs, rhs, .. } => Node::Or(two(lhs, rhs)?),
        Ast::And { lhs, rhs, .. } => Node::And(two(lhs, rhs)?),
        Ast::Not { node, .. } => Node::Not(one(node)?),
        Ast::Comparison { comparator, lhs, rhs, .. } => Node::Compare(comparator.clone(), two(lhs, rhs)?),
        Ast::Projection { lhs, rhs, .. } => Node::Project(two(lhs, rhs)?),
        Ast::Condition { predicate, then, .. } => Node::When(two(predicate, then)?),
        Ast::Flatten { node, .. } => Node::Flatten(one(node)?),
        Ast::ObjectValues { node, .. } => Node::Values(one(node)?),
        Ast::MultiList { elements, .. } => Node::List(lower_all(elements, source)?),
        Ast::MultiHash { elements, .. } => {
            let entries = elements.iter().map(|entry| Ok((Str::from(&entry.key), lower(&entry.value, source)?)));
            Node::Map(entries.collect::<Result<_, String>>()?)
        }
        Ast::Function { name, args, .. } => lower_call(name, args, source)?,
        Ast::Expref { .. } => return Err("this place does not take an `&expression`".into()),
    })
}

fn lower_all<'a>(trees: impl IntoIterator<Item = &'a Ast>, source: &str) -> Result<Vec<Node>, String> {
    trees.into_iter().map(|tree| lower(tree, source)).collect()
}

fn lower_call(name: &str, arguments: &[Ast], source: &str) -> Result<Node, String> {
    let function = functions::find(name, arguments.len())?;
    let place = function.expression_place();
    let expression = match place.map(|place| &arguments[place]) {
        Some(Ast::Expref { ast, .. }) => Some(Box::new(lower(ast, source)?)),
        Some(_) => return Err(format!("`{name}` takes an `&expression`")),
        None => None,
    };
    let values = arguments.iter().enumerate().filter(|(at, _)| Some(*at) != place).map(|(_, argument)| argument);
    Ok(Node::Call(function, lower_all(values, source)?, expression))
}
