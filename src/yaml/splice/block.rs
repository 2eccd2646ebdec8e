//! Edits in block style: whole lines, in the document's own indentation.

use super::{Fate, Splicer};
use crate::yaml::Value;
use crate::yaml::emit::{self, Lead, Style};
use crate::yaml::layout::{self, Form, Role};

impl Splicer<'_> {
    /// Takes the indentation of the first nested map and the first list.
    pub(super) fn learn_indentation(&mut self) {
        let step = |form: Form| {
            let nested = self.layout.nodes().position(|node| node.form == form && node.role == Role::Entry)?;
            self.column(nested + 1).checked_sub(self.column(nested))
        };
        let map_indent = step(Form::BlockMap).filter(|&step| step > 0).unwrap_or(self.style.map_indent);
        self.style = Style { map_indent, list_indent: step(Form::BlockList).unwrap_or(map_indent), ..self.style };
    }

    /// The start of a member, with the `?` of an explicit key.
    fn head(&self, index: usize) -> usize {
        let head = self.node(index).head as usize;
        let before = self.before(head);
        before.trim_end().strip_suffix('?').map_or(head, |kept| head - before.len() + kept.len())
    }

    fn column(&self, index: usize) -> usize {
        self.before(self.head(index)).len()
    }

    /// The start of the line after a member and the deeper comments that trail it.
    ///
    /// A block scalar that ended any earlier would take those lines in.
    fn tail(&self, index: usize) -> usize {
        let column = self.column(index);
        let mut tail = layout::next_line(self.text, self.node(index).end as usize);
        let mut at = tail;
        for line in self.text[tail..].split_inclusive('\n') {
            let content = line.trim_start_matches([' ', '\t']);
            let is_deeper = line.len() - content.len() > column;
            at += line.len();
            match content.as_bytes().first() {
                Some(b'#' | b'\r' | b'\n') if is_deeper => tail = at,
                Some(b'\r' | b'\n') => {}
                _ => break,
            }
        }
        tail
    }

    /// Whether a member's last value is a block scalar that keeps the blank lines after it.
    fn keeps_blank_lines(&self, index: usize) -> bool {
        let last = self.node(self.node(index).next as usize - 1);
        let header = || layout::next_indicator(self.text, last.start as usize);
        last.form == Form::BlockScalar && self.text[header()..layout::word_end(self.text, header())].contains('+')
    }

    /// Adds and drops members. Returns false if the collection must be written afresh instead.
    pub(super) fn rewrite_block(&mut self, index: usize, fates: &[Fate<'_>]) -> bool {
        let (first, column) = (index + 1, self.column(index + 1));
        let first_head = self.head(first);
        let is_compact = !self.starts_line(first_head);
        let first_kept = fates.iter().position(|fate| matches!(fate, Fate::Keep(_)));
        if fates.iter().all(|fate| matches!(fate, Fate::Drop(_))) || is_compact && first_kept.is_none() {
            return false;
        }
        let leading = if is_compact { first_kept.unwrap_or(0) } else { 0 };
        if let (1.., Some(&Fate::Keep(kept))) = (leading, fates.get(leading)) {
            self.rewrite_after_dash(&fates[..leading], first, kept);
        }
        let mut previous = None;
        let mut swallow_blanks = false;
        let mut swallowed_to = 0;
        for &fate in &fates[leading..] {
            match fate {
                Fate::Keep(child) => {
                    swallow_blanks = self.keeps_blank_lines(child);
                    previous = Some(child);
                }
                Fate::Drop(child) => {
                    let mut end = self.tail(child);
                    if swallow_blanks {
                        let blanks = self.text[end..].split_inclusive('\n').take_while(|line| line.trim().is_empty());
                        end += blanks.map(str::len).sum::<usize>();
                    }
                    self.splice(layout::line_start(self.text, self.head(child))..end, "");
                    (previous, swallowed_to, self.is_plain) = (Some(child), end, false);
                }
                Fate::Add(key, value) => {
                    let at = previous.map_or(first_head - column, |previous| self.tail(previous)).max(swallowed_to);
                    let mut lines = String::new();
                    emit::indent(column, &mut lines);
                    self.member(key, value, column, &mut lines);
                    self.splice(at..at, lines);
                }
            }
        }
        true
    }

    /// Rewrites the members before `kept`, of which the first shares its line with a dash.
    fn rewrite_after_dash(&mut self, fates: &[Fate<'_>], first: usize, kept: usize) {
        let (start, column) = (self.head(first), self.column(first));
        let last_dropped =
            fates.iter().rev().find_map(|fate| if let Fate::Drop(child) = fate { Some(*child) } else { None });
        let gap = last_dropped.map_or(start, |child| self.tail(child))..self.head(kept);
        let mut lines = String::new();
        if self.text[gap.clone()].contains('#') {
            lines = [self.style.line_end, &self.text[gap.clone()]].concat();
        }
        for fate in fates {
            if let Fate::Add(key, value) = *fate {
                self.member(key, value, column, &mut lines);
                emit::indent(column, &mut lines);
            }
        }
        self.splice(start..gap.end, lines);
        self.is_plain = false;
    }

    fn member(&self, key: Option<&str>, value: &Value, column: usize, out: &mut String) {
        match key {
            Some(key) => self.style.entry(key, value, column, out),
            None => self.style.item(value, column, out),
        }
    }

    /// Writes a member's value afresh. A comment on the line of its key stays there.
    pub(super) fn replace_in_block(&mut self, index: usize, new: &Value) {
        let (node, text) = (self.node(index), self.text);
        let (lead, from) = match node.role {
            Role::Item => (Lead::Dash, node.head_end as usize),
            _ => (Lead::Key, layout::after_colon(text, node.head_end as usize).unwrap_or(node.head_end as usize)),
        };
        self.is_plain &= node.form == Form::Empty && from == node.head_end as usize + 1;
        let (first_line_end, end) = (layout::line_end(text, from), node.end as usize);
        let last_line_end = layout::line_end(text, end);
        let ends_cleanly = self.tail(index) == layout::next_line(text, end);
        let mut written = String::new();
        Style { block_scalars: ends_cleanly, ..self.style }.value(new, lead, self.column(index), &mut written);
        written.truncate(written.len() - self.style.line_end.len());
        let mut later_lines = written.split_off(layout::line_end(&written, 0));

        let content = match node.form {
            Form::BlockMap | Form::BlockList => self.head(index + 1),
            Form::BlockScalar => usize::MAX,
            _ => node.start as usize,
        };
        let (first_line, rest) = if content > first_line_end {
            let line = &text[from..first_line_end];
            let before_comment = line[..line.find(" #").or_else(|| line.find("\t#")).unwrap_or(line.len())].trim_end();
            (from..from + before_comment.len(), first_line_end..last_line_end)
        } else {
            (from..end, last_line_end..last_line_end)
        };
        if !later_lines.is_empty() && rest.start == first_line.end {
            written.push_str(&std::mem::take(&mut later_lines));
        }
        self.splice(first_line, written);
        self.splice(rest, later_lines);
    }
}
