//! Builds a value and its layout from parser events. Only this file knows the parser crate.

use std::cell::RefCell;
use std::ops::Range;

use foldhash::HashMap;
use granit_parser::{Event, Options, Parser, ScalarKind, Span, StructureStyle, Tag};

use super::layout::{self, Anchor, Form, Layout, Node, References, Role};
use super::share::Recent;
use super::{Map, Str, Value, scalar};

/// How deeply maps and lists may nest, aliases included.
pub const MAX_DEPTH: usize = 200;
/// What a document's aliases may add to it, in bytes: this allowance and a multiple of its length.
const ALIAS_ALLOWANCE: usize = 1 << 20;
const ALIAS_GROWTH: usize = 20;
/// What a value counts for beside its text.
const NODE_WEIGHT: usize = 8;

#[derive(Debug)]
pub(super) struct Problem {
    pub span: Range<usize>,
    pub kind: ProblemKind,
}

#[derive(Debug)]
pub(super) enum ProblemKind {
    Syntax(String),
    SecondDocument,
    ComplexKey,
    BadTag(&'static str),
    NotFinite,
    Unprintable,
    NoBreakSpace,
    BadMerge,
    AliasCycle,
    TooDeep,
    TooManyAliases,
}

/// A repeated key, with its earlier and its later place.
type Repeat = (Str, Range<usize>, Range<usize>);

pub(super) struct Parsed {
    pub value: Value,
    pub layout: Layout,
    pub repeats: Vec<Repeat>,
}

/// A collection whose end has not come yet.
struct Open {
    node: usize,
    anchor: usize,
    /// Where its children start on the stack of entries or items.
    first: usize,
    /// The key that waits for its value.
    key: Option<Key>,
    has_merge: bool,
    weight_before: usize,
    height: usize,
}

struct Key {
    text: Str,
    span: Range<usize>,
    is_merge: bool,
}

/// An anchor's index in the layout, with the weight and height that an alias to it adds.
#[derive(Clone, Copy)]
struct Target(usize, usize, usize);

/// Holds the stacks, so that one thread's documents can share their allocations.
#[derive(Default)]
struct Builder {
    recent: Recent,
    root: Value,
    references: Option<Box<References>>,
    repeats: Vec<Repeat>,
    nodes: Vec<Node>,
    open: Vec<Open>,
    entries: Vec<(Str, Value)>,
    items: Vec<Value>,
    targets: HashMap<usize, Target>,
    /// The end of the last token.
    cursor: usize,
    weight: usize,
    alias_budget: usize,
}

/// Reads the one document in `text`. With none, the value is null and the layout empty.
pub(super) fn parse(text: &str) -> Result<Parsed, Problem> {
    thread_local!(static BUILDER: RefCell<Builder> = RefCell::default());
    // kubectl ends the last line, so that a `|+` block keeps it even if it holds only blanks.
    let ended = text.ends_with([' ', '\t']).then(|| [text, "\n"].concat());
    BUILDER.with_borrow_mut(|builder| builder.parse(ended.as_deref().unwrap_or(text)))
}

impl Builder {
    fn parse(&mut self, text: &str) -> Result<Parsed, Problem> {
        (self.cursor, self.weight) = (0, 0);
        self.alias_budget = ALIAS_ALLOWANCE + text.len() * ALIAS_GROWTH;
        if let Err(problem) = self.read_events(text) {
            *self = Self::default();
            return Err(problem);
        }
        if let Some(references) = &mut self.references {
            references.merges.sort_by_key(|(node, _)| *node);
        }
        self.targets.clear();
        let layout = Layout::new(&mut self.nodes, text.len(), self.references.take());
        Ok(Parsed { value: std::mem::take(&mut self.root), layout, repeats: std::mem::take(&mut self.repeats) })
    }

    fn read_events(&mut self, text: &str) -> Result<(), Problem> {
        let mut options = Options::default();
        options.disallow_directives = true;
        for next in Parser::new_from_str_with_options(text, options) {
            let (event, span) = next.map_err(|error| {
                let at = error.marker().byte_offset().unwrap_or(text.len());
                Problem { span: at..at + 1, kind: ProblemKind::Syntax(error.info()) }
            })?;
            let range = span.byte_range().unwrap_or_default();
            let done = match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    self.scalar(text, &value, style.kind(), (anchor_id, tag.as_deref()), &span)
                }
                Event::MappingStart { style, anchor_id, tag, .. } => {
                    let form = match style {
                        StructureStyle::Block => Form::BlockMap,
                        _ if text[range.start..].starts_with('{') => Form::FlowMap,
                        _ => Form::FlowPair,
                    };
                    self.open(text, form, (anchor_id, tag.as_deref()), range.clone())
                }
                Event::SequenceStart { style, anchor_id, tag, .. } => {
                    let form = if style == StructureStyle::Block { Form::BlockList } else { Form::FlowList };
                    self.open(text, form, (anchor_id, tag.as_deref()), range.clone())
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.close(text, range.end),
                Event::Alias { anchor_id, .. } => self.alias(text, anchor_id, range.clone()),
                Event::DocumentStart { .. } if !self.nodes.is_empty() => Err(ProblemKind::SecondDocument),
                _ => Ok(()),
            };
            done.map_err(|kind| Problem { span: range, kind })?;
        }
        Ok(())
    }

    fn expects_key(&self) -> bool {
        self.open.last().is_some_and(|open| {
            open.key.is_none() && !matches!(self.nodes[open.node].form, Form::BlockList | Form::FlowList)
        })
    }

    /// Where the next value's anchor or tag starts, given that it has one.
    fn properties_start(&self, text: &str) -> usize {
        let mut at = layout::skip_trivia(text, self.cursor);
        while matches!(text.as_bytes().get(at), Some(b':' | b',' | b'?')) {
            at = layout::skip_trivia(text, at + 1);
        }
        at
    }

    /// Adds the node of a value that starts at `start`, or earlier if it has an anchor or tag.
    fn begin(&mut self, text: &str, form: Form, mut start: usize, has_properties: bool) -> usize {
        let parent = self.open.last().map(|open| (self.nodes[open.node].form, open.key.as_ref()));
        let (head, role) = match parent {
            Some((_, Some(key))) => (Some(key.span.clone()), if key.is_merge { Role::Merge } else { Role::Entry }),
            Some((Form::BlockList, _)) => {
                let dash = layout::next_indicator(text, self.cursor);
                self.cursor = (dash + 1).min(text.len());
                (Some(dash..self.cursor), Role::Item)
            }
            Some(_) => (None, Role::Item),
            None => (None, Role::Root),
        };
        if has_properties {
            start = self.properties_start(text);
        } else if matches!(form, Form::BlockList | Form::BlockScalar) {
            start = layout::next_indicator(text, self.cursor);
        } else if form == Form::Empty {
            let colon = layout::after_colon(text, self.cursor).filter(|_| role != Role::Item);
            start = colon.unwrap_or(self.cursor);
        }
        let head = head.unwrap_or(start..start);
        self.nodes.push(Node {
            head: head.start as u32,
            head_end: head.end as u32,
            start: start as u32,
            end: start as u32,
            next: 0,
            slot: self.open.last().map_or(0, |open| self.entries.len().saturating_sub(open.first) as u32),
            form,
            role,
            in_flow: matches!(parent, Some((Form::FlowMap | Form::FlowList | Form::FlowPair, _))),
        });
        self.nodes.len() - 1
    }

    fn scalar(
        &mut self,
        text: &str,
        content: &str,
        kind: ScalarKind,
        (anchor, tag): (usize, Option<&Tag>),
        span: &Span,
    ) -> Result<(), ProblemKind> {
        let mut range = span.byte_range().unwrap_or_default();
        let form = match kind {
            ScalarKind::Plain if range.is_empty() || content.is_empty() => Form::Empty,
            ScalarKind::Plain => Form::Plain,
            ScalarKind::SingleQuoted => Form::SingleQuoted,
            ScalarKind::DoubleQuoted => Form::DoubleQuoted,
            _ => Form::BlockScalar,
        };
        let content = if form == Form::Empty { "" } else { content };
        let value = match tag {
            Some(tag) => scalar::resolve_tagged(tag.suffix_in_namespace(CORE_TAGS).as_deref().unwrap_or(""), content)
                .map_err(ProblemKind::BadTag)?,
            None if matches!(form, Form::Plain | Form::Empty) => {
                scalar::resolve(content).unwrap_or_else(|| content.into())
            }
            None => content.into(),
        };
        let has_properties = anchor != 0 || tag.is_some();
        let weight = NODE_WEIGHT + content.len();
        self.weight += weight;
        if self.expects_key() {
            if has_properties {
                range.start = self.properties_start(text);
                self.remember(anchor, None, range.start, &value, (weight, 0));
            }
            return self.key(value, content, range, form == Form::Plain && content == "<<");
        }
        if value.as_f64().is_some_and(|number| !number.is_finite()) {
            return Err(ProblemKind::NotFinite);
        }
        let node = self.begin(text, form, range.start, has_properties);
        let start = self.nodes[node].start as usize;
        self.cursor = match form {
            Form::Empty => properties_end(text, start, usize::from(anchor != 0) + usize::from(tag.is_some())),
            Form::BlockScalar => block_scalar_end(text, start, range.end, content),
            _ => range.end,
        };
        self.remember(anchor, Some(node), start, &value, (weight, 0));
        self.finish(node, value, 0)
    }

    fn key(&mut self, key: Value, spelling: &str, span: Range<usize>, is_merge: bool) -> Result<(), ProblemKind> {
        let text = scalar::key_text(key, spelling).ok_or(ProblemKind::ComplexKey)?;
        self.cursor = span.end;
        if let Some(open) = self.open.last_mut() {
            open.key = Some(Key { text, span, is_merge });
        }
        Ok(())
    }

    fn remember(&mut self, anchor: usize, node: Option<usize>, offset: usize, value: &Value, size: (usize, usize)) {
        if anchor != 0 {
            let anchors = &mut self.references.get_or_insert_default().anchors;
            self.targets.insert(anchor, Target(anchors.len(), size.0, size.1));
            anchors.push(Anchor { node, offset, value: value.clone() });
        }
    }

    fn alias(&mut self, text: &str, anchor: usize, range: Range<usize>) -> Result<(), ProblemKind> {
        let Target(index, weight, height) = *self.targets.get(&anchor).ok_or(ProblemKind::AliasCycle)?;
        self.alias_budget = self.alias_budget.checked_sub(weight).ok_or(ProblemKind::TooManyAliases)?;
        self.weight += weight;
        if self.open.len() + height > MAX_DEPTH {
            return Err(ProblemKind::TooDeep);
        }
        let value = self.references.get_or_insert_default().anchors[index].value.clone();
        if self.expects_key() {
            let spelling = value.as_f64().map(|_| value.to_string()).unwrap_or_default();
            return self.key(value, &spelling, range, false);
        }
        let node = self.begin(text, Form::Alias, range.start, false);
        if self.nodes[node].role == Role::Merge && value.as_map().is_none() {
            return Err(ProblemKind::BadMerge);
        }
        self.references.get_or_insert_default().aliases.push((node, index));
        self.cursor = range.end;
        self.finish(node, value, height)
    }

    fn open(
        &mut self,
        text: &str,
        form: Form,
        (anchor, tag): (usize, Option<&Tag>),
        range: Range<usize>,
    ) -> Result<(), ProblemKind> {
        if self.expects_key() {
            return Err(ProblemKind::ComplexKey);
        }
        if self.open.len() == MAX_DEPTH {
            return Err(ProblemKind::TooDeep);
        }
        let properties = usize::from(anchor != 0) + usize::from(tag.is_some());
        let node = self.begin(text, form, range.start, properties > 0);
        self.cursor = match form {
            Form::FlowMap | Form::FlowList => range.start + 1,
            _ => properties_end(text, self.nodes[node].start as usize, properties),
        };
        let first =
            if matches!(form, Form::BlockList | Form::FlowList) { self.items.len() } else { self.entries.len() };
        self.open.push(Open {
            node,
            anchor,
            first,
            key: None,
            has_merge: false,
            weight_before: self.weight,
            height: 0,
        });
        self.weight += NODE_WEIGHT;
        Ok(())
    }

    fn close(&mut self, text: &str, end: usize) -> Result<(), ProblemKind> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let Node { form, start, .. } = self.nodes[open.node];
        // The parser ends a block collection at the next token, past comments.
        if matches!(form, Form::FlowMap | Form::FlowList) {
            self.cursor = end;
        }
        let spelling = text.as_bytes().get(start as usize..self.cursor).unwrap_or_default();
        let value = match form {
            Form::BlockList | Form::FlowList => self.recent.list(spelling, &mut self.items, open.first),
            _ if open.has_merge || !Map::has_distinct_keys(&self.entries[open.first..]) => {
                self.resolve_overrides(&open)?.into()
            }
            _ => self.recent.map(spelling, &mut self.entries, open.first),
        };
        let size = (self.weight - open.weight_before, open.height + 1);
        self.remember(open.anchor, Some(open.node), start as usize, &value, size);
        self.finish(open.node, value, size.1)
    }

    /// In kubectl a later key or merge overrides an earlier one.
    fn resolve_overrides(&mut self, open: &Open) -> Result<Map, ProblemKind> {
        let mut map = Map::new();
        let mut winners: HashMap<Str, usize> = HashMap::default();
        let mut child = open.node + 1;
        for (key, value) in self.entries.drain(open.first..) {
            if self.nodes[child].role == Role::Merge {
                let merged = merged_entries(&value)?;
                for (key, value) in merged.iter() {
                    map.insert(key, value.clone());
                    winners.remove(key).into_iter().for_each(|loser| self.nodes[loser].role = Role::Shadowed);
                }
                self.references.get_or_insert_default().merges.push((child, merged));
            } else {
                map.insert(&key, value);
                self.nodes[child].slot = map.index_of(&key).unwrap_or_default() as u32;
                if let Some(loser) = winners.insert(key.clone(), child) {
                    self.nodes[loser].role = Role::Shadowed;
                    let head = |node: &Node| node.head as usize..node.head_end as usize;
                    self.repeats.push((key, head(&self.nodes[loser]), head(&self.nodes[child])));
                }
            }
            child = self.nodes[child].next as usize;
        }
        Ok(map)
    }

    /// Ends `node` at the cursor and hands its value to its parent.
    fn finish(&mut self, node: usize, value: Value, height: usize) -> Result<(), ProblemKind> {
        self.nodes[node].end = self.cursor as u32;
        self.nodes[node].next = self.nodes.len() as u32;
        let Some(parent) = self.open.last_mut() else {
            self.root = value;
            return Ok(());
        };
        parent.height = parent.height.max(height);
        match parent.key.take() {
            Some(key) if key.is_merge && !matches!(value, Value::Map(_) | Value::List(_)) => {
                return Err(ProblemKind::BadMerge);
            }
            Some(key) => {
                parent.has_merge |= key.is_merge;
                self.entries.push((key.text, value));
            }
            None => self.items.push(value),
        }
        Ok(())
    }
}

const CORE_TAGS: &str = "tag:yaml.org,2002:";

/// What a `<<` brings. In a list of maps, the first to have a key wins.
fn merged_entries(value: &Value) -> Result<Map, ProblemKind> {
    if let Value::Map(map) = value {
        return Ok(map.clone());
    }
    let mut merged = Map::new();
    for item in value.items() {
        for (key, value) in item.as_map().ok_or(ProblemKind::BadMerge)?.iter() {
            if !merged.contains_key(key) {
                merged.insert(key, value.clone());
            }
        }
    }
    Ok(merged)
}

/// The end of the `count` anchors and tags that start at `at`.
fn properties_end(text: &str, at: usize, count: usize) -> usize {
    (0..count).fold(at, |at, _| {
        let start = layout::skip_trivia(text, at);
        let word = &text[start..layout::word_end(text, start)];
        start + word.find([',', ']', '}']).filter(|_| !word.starts_with("!<")).unwrap_or(word.len())
    })
}

/// The end of a block scalar's last line. The parser's span also takes blank lines that are no part of the value.
fn block_scalar_end(text: &str, start: usize, span_end: usize, content: &str) -> usize {
    const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];
    let header_end = layout::line_end(text, layout::next_indicator(text, start));
    let visible = content.trim_end_matches(BLANKS);
    let tail = &content[visible.len()..];
    let (last_visible, blank_lines) = match visible {
        "" => (header_end, tail.lines().count()),
        _ => (text[..span_end].trim_end_matches(BLANKS).len(), tail.lines().count().saturating_sub(1)),
    };
    layout::line_end(text, (0..blank_lines).fold(last_visible, |at, _| layout::next_line(text, at)))
}
