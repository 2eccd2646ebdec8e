//! Where each value of a document stands in its text. Offsets count from the document's body.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::{Map, Step, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// No text at all, as after `key:`.
    Empty,
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// `|` or `>`, from its header to the end of its last line.
    BlockScalar,
    Alias,
    BlockMap,
    BlockList,
    FlowMap,
    FlowList,
    /// A map without braces inside a flow list: `[key: value]`.
    FlowPair,
}

/// What a node is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Root,
    Item,
    Entry,
    /// An entry that a later key or merge overrides.
    Shadowed,
    /// A `<<` entry.
    Merge,
}

/// A value with the key or dash that introduces it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node<N = u32> {
    /// The start of the key or the dash; else of the value.
    pub head: N,
    /// The end of the key or the dash.
    pub head_end: N,
    /// The start of the value, with its anchor and tag.
    pub start: N,
    pub end: N,
    /// The index of the first node after this one's descendants.
    pub next: N,
    /// An entry's position in its [`Map`].
    pub slot: N,
    pub form: Form,
    pub role: Role,
    pub in_flow: bool,
}

impl<N: Copy> Node<N> {
    fn convert<M>(&self, number: impl Fn(N) -> M) -> Node<M> {
        let Self { head, head_end, start, end, next, slot, form, role, in_flow } = *self;
        let [head, head_end, start, end, next, slot] = [head, head_end, start, end, next, slot].map(number);
        Node { head, head_end, start, end, next, slot, form, role, in_flow }
    }
}

impl Node {
    pub fn span(&self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug)]
pub(super) struct Anchor {
    /// The node it names; none for an anchor on a key.
    pub node: Option<usize>,
    pub offset: usize,
    pub value: Value,
}

/// The few nodes that refer to others.
#[derive(Debug, Default)]
pub(super) struct References {
    pub anchors: Vec<Anchor>,
    /// Each alias's node and its index in `anchors`.
    pub aliases: Vec<(usize, usize)>,
    /// Each `<<` entry's node and what it brings, by node.
    pub merges: Vec<(usize, Map)>,
}

/// Most documents are short, and their nodes would otherwise take more memory than their text.
#[derive(Debug)]
enum Nodes {
    Narrow(Box<[Node<u16>]>),
    Wide(Box<[Node]>),
}

/// The child at each position of each collection that has more than [`SCANNED_NODES`] descendants.
type Members = HashMap<(u32, u32), u32>;

const SCANNED_NODES: usize = 4096;

/// Nodes in document order.
#[derive(Debug)]
pub(super) struct Layout {
    nodes: Nodes,
    pub references: Option<Box<References>>,
    /// Built on first use, so that a huge collection is not scanned for each place in it.
    large: OnceLock<Box<Members>>,
}

impl Layout {
    /// Takes the `nodes` of a text of `length` bytes. A small buffer stays behind, for the next text.
    pub fn new(nodes: &mut Vec<Node>, length: usize, references: Option<Box<References>>) -> Self {
        let nodes = if length.max(nodes.len()) <= usize::from(u16::MAX) {
            Nodes::Narrow(nodes.drain(..).map(|node| node.convert(|number| number as u16)).collect())
        } else {
            Nodes::Wide(std::mem::take(nodes).into())
        };
        Self { nodes, references, large: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        match &self.nodes {
            Nodes::Narrow(nodes) => nodes.len(),
            Nodes::Wide(nodes) => nodes.len(),
        }
    }

    #[inline]
    pub fn node(&self, index: usize) -> Node {
        match &self.nodes {
            Nodes::Narrow(nodes) => nodes[index].convert(u32::from),
            Nodes::Wide(nodes) => nodes[index],
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        (0..self.len()).map(|index| self.node(index))
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> + Clone {
        let end = self.node(parent).next as usize;
        let within = move |index: usize| (index < end).then_some(index);
        std::iter::successors(within(parent + 1), move |&child| within(self.node(child).next as usize))
    }

    pub fn merged_by(&self, node: usize) -> Option<&Map> {
        let merges = &self.references.as_ref()?.merges;
        Some(&merges[merges.binary_search_by_key(&node, |(merge, _)| *merge).ok()?].1)
    }

    /// Each child of a list, or each that gives a map its value, with its position in that list or map.
    fn members(&self, parent: usize) -> impl Iterator<Item = (usize, usize)> {
        self.children(parent).enumerate().filter_map(|(index, child)| match self.node(child) {
            Node { role: Role::Item, .. } => Some((index, child)),
            Node { role: Role::Entry, slot, .. } => Some((slot as usize, child)),
            _ => None,
        })
    }

    fn member(&self, parent: usize, position: usize) -> Option<usize> {
        let is_large = |&node: &usize| self.node(node).next as usize - node > SCANNED_NODES;
        if !is_large(&parent) {
            return self.members(parent).find(|&(at, _)| at == position).map(|(_, child)| child);
        }
        let large = self.large.get_or_init(|| {
            let entries = |node| self.members(node).map(move |(at, child)| ((node as u32, at as u32), child as u32));
            Box::new((0..self.len()).filter(is_large).flat_map(entries).collect())
        });
        large.get(&(parent as u32, position as u32)).map(|&child| child as usize)
    }

    /// The deepest node on `path`, and whether it is the path's end. `value` is the document's.
    pub fn find(&self, mut value: &Value, path: &[Step]) -> (usize, bool) {
        let mut node = 0;
        for step in path {
            let position = match step {
                Step::Index(index) => Some(*index),
                Step::Key(key) => value.as_map().and_then(|map| map.index_of(key)),
            };
            let found = value.at(std::slice::from_ref(step)).and_then(|it| Some((self.member(node, position?)?, it)));
            let Some(found) = found else { return (node, false) };
            (node, value) = found;
        }
        (node, true)
    }
}

/// The end of the line that holds `at`, before its line break.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    let rest = &text.as_bytes()[at..];
    at + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())
}

/// The start of the line after the one that holds `at`.
pub(super) fn next_line(text: &str, at: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |found| at + found + 1)
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |found| found + 1)
}

/// The first offset from `at` that is no blank, line break or comment.
pub(super) fn skip_trivia(text: &str, mut at: usize) -> usize {
    loop {
        match text.as_bytes().get(at) {
            Some(b' ' | b'\t' | b'\r' | b'\n') => at += 1,
            Some(b'#') => at = line_end(text, at),
            _ => return at,
        }
    }
}

/// The end of the anchor, tag or block scalar header at `at`.
pub(super) fn word_end(text: &str, at: usize) -> usize {
    let rest = &text.as_bytes()[at..];
    at + rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len())
}

/// The next indicator of a value, from the end of the previous token.
pub(super) fn next_indicator(text: &str, mut at: usize) -> usize {
    loop {
        at = skip_trivia(text, at);
        match text.as_bytes().get(at) {
            Some(b'&' | b'!') => at = word_end(text, at),
            Some(b':' | b'?') => at += 1,
            _ => return at,
        }
    }
}

/// The offset after the colon that follows a key, if there is one.
pub(super) fn after_colon(text: &str, key_end: usize) -> Option<usize> {
    let at = skip_trivia(text, key_end);
    (text.as_bytes().get(at) == Some(&b':')).then_some(at + 1)
}
