//! Edits inside brackets, JSON included.

use super::{Fate, Splicer};
use crate::yaml::layout::{self, Form, Role};
use crate::yaml::{Value, emit};

impl Splicer<'_> {
    /// Whether the document is written as JSON, and must stay so.
    pub(super) fn is_json(&self) -> bool {
        self.node(0).form == Form::FlowMap && self.is_quoted(1)
    }

    fn is_quoted(&self, index: usize) -> bool {
        index < self.layout.len() && self.text[self.node(index).head as usize..].starts_with('"')
    }

    /// The indentation of a member that starts its line.
    fn own_line(&self, index: usize) -> Option<&str> {
        let head = self.node(index).head as usize;
        self.starts_line(head).then(|| self.before(head))
    }

    fn comma(&self, index: usize) -> Option<usize> {
        let at = layout::skip_trivia(self.text, self.node(index).end as usize);
        self.text[at..].starts_with(',').then_some(at)
    }

    /// The end of a member and its comma, and of the blanks after that comma.
    fn stop(&self, index: usize) -> usize {
        let after_blanks = |at: usize| self.text.len() - self.text[at..].trim_start_matches([' ', '\t']).len();
        self.comma(index).map_or(self.node(index).end as usize, |comma| after_blanks(comma + 1))
    }

    fn ends_line(&self, index: usize) -> bool {
        self.text[self.stop(index)..].trim_start_matches([' ', '\t']).starts_with(['#', '\r', '\n'])
    }

    fn fills_lines(&self, index: usize) -> bool {
        self.own_line(index).is_some() && self.ends_line(index)
    }

    /// A member in the manner of `neighbour`: spread over lines in indented JSON, else on one.
    fn flow_member(&self, key: Option<&str>, value: &Value, neighbour: usize, quoted: bool) -> String {
        let mut out = String::new();
        if let Some(key) = key {
            emit::flow_key(key, quoted, &mut out);
        }
        match (self.is_json(), self.own_line(neighbour)) {
            (true, Some(margin)) => {
                let margin = [self.style.line_end, margin].concat();
                emit::spread_json(value, &margin, self.own_line(1).unwrap_or("  "), &mut out);
            }
            _ => emit::flow(value, quoted, &mut out),
        }
        out
    }

    /// Adds and drops members. Returns false if the collection must be written afresh instead.
    pub(super) fn rewrite_flow(&mut self, index: usize, fates: &[Fate<'_>]) -> bool {
        let kept = |fate: &Fate<'_>| if let Fate::Keep(child) = fate { Some(*child) } else { None };
        let Some((last_at, last)) = fates.iter().enumerate().rev().find_map(|(at, fate)| Some((at, kept(fate)?)))
        else {
            return false;
        };
        self.is_plain = false;
        let quoted = self.is_json() || self.is_quoted(index + 1);
        let mut waiting = Vec::new();
        for &fate in fates {
            match fate {
                Fate::Add(key, value) => waiting.push((key, value)),
                Fate::Keep(child) => {
                    for (key, value) in waiting.drain(..) {
                        let gap =
                            self.own_line(child).map_or(" ".into(), |margin| [self.style.line_end, margin].concat());
                        let at = self.node(child).head as usize;
                        self.splice(at..at, format!("{},{gap}", self.flow_member(key, value, child, quoted)));
                    }
                }
                Fate::Drop(child) => {
                    let (head, stop) = (self.node(child).head as usize, self.stop(child));
                    let lines = || layout::line_start(self.text, head)..layout::next_line(self.text, stop);
                    self.splice(if self.fills_lines(child) { lines() } else { head..stop }, "");
                }
            }
        }
        let added = waiting.iter().map(|&(key, value)| self.flow_member(key, value, last, quoted)).collect();
        let trailing_comma = self.layout.children(index).last().and_then(|child| self.comma(child)).is_some();
        if last_at + 1 < fates.len() {
            self.close_flow(last, added, trailing_comma);
        }
        true
    }

    /// Writes the members that follow the last one kept, and sets its comma right.
    fn close_flow(&mut self, last: usize, added: Vec<String>, trailing_comma: bool) {
        let (end, comma) = (self.node(last).end as usize, self.comma(last));
        // kubectl would take `key:,` for one word.
        let separator = if self.node(last).form == Form::Empty { " ," } else { "," };
        if let (Some(margin), true, false) = (self.own_line(last), self.ends_line(last), added.is_empty()) {
            let line_end = self.style.line_end;
            let members = added.join(&[",", line_end, margin].concat());
            let lines = [margin, &members, if trailing_comma { "," } else { "" }, line_end].concat();
            let at = layout::next_line(self.text, self.stop(last));
            self.splice(at..at, lines);
            self.splice(end..end, if comma.is_none() { separator } else { "" });
            return;
        }
        if !added.is_empty() {
            self.splice(end..end, format!("{separator} {}", added.join(", ")));
        }
        if let Some(comma) = comma.filter(|_| !trailing_comma) {
            self.splice(comma..if self.ends_line(last) { comma + 1 } else { self.stop(last) }, "");
        }
    }

    /// Writes a member's value, or the whole document, afresh.
    pub(super) fn replace_in_flow(&mut self, index: usize, new: &Value) {
        let node = self.node(index);
        self.is_plain = false;
        if node.role == Role::Root && !self.is_json() {
            let mut text = String::new();
            self.style.document(new, &mut text);
            let start = layout::line_start(self.text, node.start as usize);
            return self.splice(start..self.text.len(), text);
        }
        let lead = match node.form {
            Form::Empty if node.role == Role::Item => "",
            Form::Empty if layout::after_colon(self.text, node.head_end as usize).is_none() => ": ",
            Form::Empty => " ",
            _ => "",
        };
        self.splice(node.span(), format!("{lead}{}", self.flow_member(None, new, index, self.is_json())));
    }
}
