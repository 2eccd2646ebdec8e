//! Turns the difference between two values into the fewest edits of a document's text.
//!
//! This file decides what stays, goes and comes; `block` and `flow` write the text.

mod block;
mod flow;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::compare::align;
use super::emit::{self, Style};
use super::layout::{self, Form, Layout, Node, Role};
use super::{Map, Value};

const ITEMS_AT_ONCE: usize = 256;

/// What becomes of one member of a collection.
#[derive(Clone, Copy)]
enum Fate<'a> {
    Keep(usize),
    Drop(usize),
    /// With its key, in a map.
    Add(Option<&'a str>, &'a Value),
}

struct Splicer<'a> {
    /// Always ends in a line break.
    text: &'a str,
    layout: &'a Layout,
    style: Style,
    splices: Vec<(Range<usize>, String)>,
    /// The new value of each changed node, kept only where aliases may care.
    became: HashMap<usize, &'a Value>,
    is_plain: bool,
}

/// The pieces of `body`, edited to read as `new`. If the first is borrowed, it is the start of `body`.
///
/// Also returns whether it only added lines to block collections and replaced scalars in them: edits that
/// cannot bear on their surroundings, and so need no second parse.
pub(super) fn apply<'a>(body: &'a str, layout: &Layout, old: &Value, new: &Value) -> (Vec<Cow<'a, str>>, bool) {
    let line_end = if body[layout::line_end(body, 0)..].starts_with('\r') { "\r\n" } else { "\n" };
    let text: Cow<'_, str> = if body.ends_with('\n') { body.into() } else { [body, line_end].concat().into() };
    let mut splicer = Splicer {
        text: &text,
        layout,
        style: Style { line_end, ..Style::default() },
        splices: Vec::new(),
        became: HashMap::default(),
        is_plain: layout.references.is_none() && !may_have_explicit_key(body),
    };
    if layout.len() == 0 {
        let mut out = text.to_string();
        splicer.style.document(new, &mut out);
        return (vec![out.into()], false);
    }
    splicer.learn_indentation();
    splicer.edit(0, old, new);
    splicer.sort();
    splicer.mend_aliases();
    let kept = |range: Range<usize>| {
        body.get(range.clone()).map_or_else(|| text.get(range).unwrap_or_default().to_owned().into(), Cow::from)
    };
    let mut pieces = Vec::with_capacity(2 * splicer.splices.len() + 1);
    let mut copied = 0;
    for (range, replacement) in splicer.splices {
        pieces.extend([kept(copied..range.start), replacement.into()]);
        copied = range.end;
    }
    // A last line that is untouched stays without a line break.
    pieces.push(kept(copied..if copied < body.len() { body.len() } else { text.len() }));
    (pieces, splicer.is_plain)
}

fn may_have_explicit_key(text: &str) -> bool {
    let is_blank = |at: usize| text.as_bytes().get(at).is_none_or(u8::is_ascii_whitespace);
    memchr::memchr_iter(b'?', text.as_bytes()).any(|at| is_blank(at.wrapping_sub(1)) && is_blank(at + 1))
}

impl<'a> Splicer<'a> {
    fn node(&self, index: usize) -> Node {
        self.layout.node(index)
    }

    fn splice(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push((range, text.into()));
    }

    /// Stable, so that of two insertions at one place the inner, made first, comes first.
    fn sort(&mut self) {
        self.splices.sort_by_key(|(range, _)| (range.start, range.end));
    }

    /// What stands on the line before `at`.
    fn before(&self, at: usize) -> &'a str {
        &self.text[layout::line_start(self.text, at)..at]
    }

    fn starts_line(&self, at: usize) -> bool {
        let before = self.text[..at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    }

    fn edit(&mut self, index: usize, old: &'a Value, new: &'a Value) {
        if old == new {
            return;
        }
        if self.layout.references.is_some() {
            self.became.insert(index, new);
        }
        let (node, made) = (self.node(index), self.splices.len());
        let fates = match (node.form, old, new) {
            (Form::Alias, ..) => return,
            (Form::BlockMap | Form::FlowMap, Value::Map(old), Value::Map(new)) => self.edit_map(index, old, new),
            (Form::BlockList | Form::FlowList, Value::List(old), Value::List(new)) => self.edit_list(index, old, new),
            _ => return self.replace(index, new),
        };
        if fates.iter().all(|fate| matches!(fate, Fate::Keep(_))) {
            return;
        }
        let rewritten = match node.form {
            Form::FlowMap | Form::FlowList => self.rewrite_flow(index, &fates),
            _ => self.rewrite_block(index, &fates),
        };
        if !rewritten {
            self.splices.truncate(made);
            self.replace(index, new);
        }
    }

    fn edit_map(&mut self, index: usize, old: &'a Map, new: &'a Map) -> Vec<Fate<'a>> {
        let children = self.layout.children(index);
        // A merged key cannot be taken back, so the merge gives way to its keys.
        let mut merged = children.clone().filter_map(|child| self.layout.merged_by(child)).flat_map(Map::keys);
        let drop_merges = merged.any(|key| !new.contains_key(key));
        let mut has_own_line = vec![false; old.len()];
        for node in children.clone().map(|child| self.node(child)).filter(|node| node.role == Role::Entry) {
            has_own_line[node.slot as usize] = true;
        }
        let must_add = |key: &str, value: &Value| {
            old.index_of(key).is_none_or(|slot| !has_own_line[slot] && (drop_merges || old.get(key) != Some(value)))
        };
        let mut fates = Vec::with_capacity(new.len());
        for child in children {
            let node = self.node(child);
            let entry = old.get_index(node.slot as usize).and_then(|(key, before)| Some((key, before, new.get(key)?)));
            let stays = match (node.role, entry) {
                (Role::Merge, _) => !drop_merges,
                (_, None) => false,
                (Role::Shadowed, Some((key, _, after))) => !must_add(key, after),
                (_, Some((_, before, after))) => {
                    self.edit(child, before, after);
                    true
                }
            };
            fates.push(if stays { Fate::Keep(child) } else { Fate::Drop(child) });
        }
        fates.extend(
            new.iter().filter(|(key, value)| must_add(key, value)).map(|(key, value)| Fate::Add(Some(key), value)),
        );
        fates
    }

    fn edit_list(&mut self, index: usize, old: &'a [Value], new: &'a [Value]) -> Vec<Fate<'a>> {
        let (children, pairs): (Vec<usize>, _) = (self.layout.children(index).collect(), align(old, new));
        // An item's edits depend on no other's, so a long list's are found in parallel.
        let edit_items = |pairs: &[(Option<usize>, Option<usize>)]| {
            let mut part = Self { splices: Vec::new(), became: HashMap::default(), ..*self };
            let kept = pairs.iter().filter_map(|(before, after)| before.zip(*after));
            kept.for_each(|(before, after)| part.edit(children[before], &old[before], &new[after]));
            part
        };
        for part in pairs.par_chunks(ITEMS_AT_ONCE).map(edit_items).collect::<Vec<_>>() {
            self.splices.extend(part.splices);
            self.became.extend(part.became);
            self.is_plain &= part.is_plain;
        }
        let fate = |pair| match pair {
            (Some(before), Some(_)) => Some(Fate::Keep(children[before])),
            (Some(before), None) => Some(Fate::Drop(children[before])),
            (None, after) => after.map(|after: usize| Fate::Add(None, &new[after])),
        };
        pairs.into_iter().filter_map(fate).collect()
    }

    fn replace(&mut self, index: usize, new: &Value) {
        let node = self.node(index);
        if let Some(scalar) = self.in_same_quotes(&node, new) {
            let mut span = node.span();
            if self.text[span.start..].starts_with('&') {
                span.start = layout::skip_trivia(self.text, layout::word_end(self.text, span.start));
            }
            self.splice(span, scalar);
        } else if node.in_flow || node.role == Role::Root {
            self.replace_in_flow(index, new);
        } else {
            self.replace_in_block(index, new);
        }
    }

    /// The text of `new`, where one scalar on one line can stand in for another.
    fn in_same_quotes(&self, node: &Node, new: &Value) -> Option<String> {
        let mut out = String::new();
        match (node.form, new) {
            (_, Value::Map(_) | Value::List(_)) => return None,
            (Form::DoubleQuoted, _) => emit::flow(new, true, &mut out),
            (_, Value::Str(text)) if text.contains('\n') || self.is_json() => return None,
            (Form::SingleQuoted, Value::Str(text)) if text.chars().all(emit::is_printable) => {
                out = format!("'{}'", text.replace('\'', "''"));
            }
            (Form::Plain | Form::SingleQuoted, Value::Str(text)) => emit::string(text, node.in_flow, &mut out),
            (Form::Plain | Form::SingleQuoted, _) => emit::flow(new, false, &mut out),
            _ => return None,
        }
        Some(out)
    }

    /// Writes out each alias whose anchor no longer holds the value that its place must have.
    fn mend_aliases(&mut self) {
        let Some(references) = &self.layout.references else { return };
        let cuts: Vec<_> =
            self.splices.iter().map(|(range, _)| range.clone()).filter(|range| !range.is_empty()).collect();
        let is_cut = |at: usize| cuts.get(cuts.partition_point(|cut| cut.end <= at)).is_some_and(|cut| cut.start <= at);
        for &(alias, anchor) in &references.aliases {
            let anchor = &references.anchors[anchor];
            let value_at =
                |node: Option<usize>| node.and_then(|node| self.became.get(&node).copied()).unwrap_or(&anchor.value);
            let wanted = value_at(Some(alias));
            if !is_cut(self.node(alias).start as usize) && (is_cut(anchor.offset) || value_at(anchor.node) != wanted) {
                self.replace(alias, wanted);
            }
        }
        self.sort();
    }
}
