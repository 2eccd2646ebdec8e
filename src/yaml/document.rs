//! One document of a source: its value, where its parts stand, and its text after an edit.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::layout::{self, Form, Layout};
use super::parse::{Parsed, Problem};
use super::refusal::{check_text, explain, misread};
use super::split::{Piece, split};
use super::{Step, Value, long_list, splice};
use crate::diagnostic::Diagnostic;
use crate::source::{Location, Source};

/// A YAML document or JSON value. One that holds only comments has a null value.
pub struct Document {
    source: Arc<Source>,
    piece: Piece,
    value: Value,
    layout: Layout,
}

/// Reads every document of `source`. Those that do not parse are reported and left out.
pub fn read(source: &Arc<Source>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Arc<Document>> {
    if let Err(unreadable) = check_text(source) {
        diagnostics.push(unreadable);
        return Vec::new();
    }
    let pieces = split(source.text()).into_par_iter().with_min_len(32);
    let parsed: Vec<_> = pieces.map(|piece| parse(source, piece)).collect();
    let mut documents = Vec::with_capacity(parsed.len());
    for (document, found) in parsed {
        documents.extend(document);
        diagnostics.extend(found);
    }
    documents
}

/// Reads `sources` in parallel, and gives each one's documents.
pub(crate) fn read_all(sources: &[Arc<Source>], diagnostics: &mut Vec<Diagnostic>) -> Vec<Vec<Arc<Document>>> {
    let read_one = |source| {
        let mut found = Vec::new();
        (read(source, &mut found), found)
    };
    let (documents, found): (Vec<_>, Vec<_>) = sources.par_iter().with_min_len(8).map(read_one).unzip();
    diagnostics.extend(found.into_iter().flatten());
    documents
}

/// The value of the first document in `text`, for YAML that is embedded in a string.
pub(crate) fn parse_value(text: &str) -> Result<Value, String> {
    let mut diagnostics = Vec::new();
    let documents = read(&Arc::new(Source::new("", text)), &mut diagnostics);
    match diagnostics.into_iter().find(Diagnostic::is_error) {
        Some(error) => Err(error.message),
        None => Ok(documents
            .iter()
            .map(|document| &document.value)
            .find(|value| !value.is_null())
            .cloned()
            .unwrap_or_default()),
    }
}

fn parse(source: &Arc<Source>, piece: Piece) -> (Option<Arc<Document>>, Vec<Diagnostic>) {
    let text = source.text();
    let opening = &text[piece.whole().start..piece.body().start];
    let after_dashes =
        opening.strip_prefix("---").unwrap_or_default().trim_matches([' ', '\t', '\r', '\n', '\u{feff}']);
    if !after_dashes.is_empty() && !after_dashes.starts_with('#') {
        let error = Diagnostic::error("syntax", "kubectl takes only a comment on a `---` line")
            .at(Location::new(source, piece.whole().start..piece.whole().start + 3))
            .help("put `---` on a line of its own");
        return (None, vec![error]);
    }
    let base = piece.body().start;
    let at = |span: Range<usize>| Location::new(source, base + span.start..base + span.end);
    let body = &text[piece.body()];
    match parse_body(body, piece.is_json)
        .and_then(|parsed| misread(body, &parsed, piece.is_json).map_or(Ok(parsed), Err))
    {
        Err(problem) => {
            let location = at(problem.span.clone());
            (None, vec![explain(problem, &location).at(location)])
        }
        Ok(parsed) => {
            let warn = |(key, first, second)| {
                let (first, second) = (at(first), at(second));
                let lines = (first.line(), second.line());
                Diagnostic::warning(
                    "repeated-key",
                    format!("`{key}` is set on line {} and again on line {}", lines.0, lines.1),
                )
                .at(second)
                .related(first, "this value is ignored")
                .help("remove one of them; if two objects ran together, put `---` between them")
            };
            let warnings = parsed.repeats.into_iter().map(warn).collect();
            let (value, layout) = (parsed.value, parsed.layout);
            let document = Document { source: Arc::clone(source), piece, value, layout };
            (Some(Arc::new(document)), warnings)
        }
    }
}

fn parse_body(body: &str, is_json: bool) -> Result<Parsed, Problem> {
    long_list::parse(body, is_json).map_or_else(|| super::parse::parse(body), Ok)
}

impl Document {
    /// The value, as kubectl reads it.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The text that this is a part of.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The document's text, with its comments and the `---` line that opens it.
    pub fn text(&self) -> &str {
        &self.source.text()[self.piece.whole()]
    }

    /// Whether it was read as JSON.
    pub(crate) fn is_json(&self) -> bool {
        self.piece.is_json
    }

    fn body(&self) -> &str {
        &self.source.text()[self.piece.body()]
    }

    fn find(&self, path: &[Step]) -> Option<(usize, bool)> {
        (self.layout.len() > 0).then(|| self.layout.find(&self.value, path))
    }

    /// Where `path` stands, or else its nearest ancestor: a key, with its value if that is on one line.
    pub fn locate(&self, path: &[Step]) -> Location {
        let span = self.find(path).map_or(0..0, |(index, _)| {
            let node = self.layout.node(index);
            let (head, end) = (node.head as usize, node.end as usize);
            match memchr::memchr2(b'\r', b'\n', &self.body().as_bytes()[head..end.max(head)]) {
                None => head..end,
                Some(_) if node.role == layout::Role::Entry => head..node.head_end as usize,
                Some(length) => head..head + length,
            }
        });
        self.location(span)
    }

    /// Where the value at `path` stands, all its lines, without its key.
    pub(crate) fn locate_value(&self, path: &[Step]) -> Location {
        match self.find(path) {
            Some((index, true)) => self.location(self.layout.node(index).span()),
            _ => self.locate(path),
        }
    }

    fn location(&self, span: Range<usize>) -> Location {
        Location::new(&self.source, self.piece.body().start + span.start..self.piece.body().start + span.end)
    }

    /// How the unquoted scalar at `path` is spelt: `1.30` where the value is 1.3.
    pub(crate) fn spelling(&self, path: &[Step]) -> Option<&str> {
        let (index, exact) = self.find(path)?;
        let node = self.layout.node(index);
        let text = &self.body()[node.span()];
        (exact && node.form == Form::Plain && !text.starts_with(['&', '!'])).then_some(text)
    }

    /// The document's text, changed as little as possible to read as `value`.
    ///
    /// # Errors
    /// If the edited text would read as anything else.
    pub fn text_for(&self, value: &Value) -> Result<Cow<'_, str>, Diagnostic> {
        let mut pieces = self.pieces_for(value)?;
        Ok(if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat().into() })
    }

    /// As [`Document::text_for`], in pieces that borrow all that stays. None is empty.
    pub(crate) fn pieces_for(&self, value: &Value) -> Result<Vec<Cow<'_, str>>, Diagnostic> {
        if *value == self.value {
            return Ok(vec![self.text().into()]);
        }
        let (text, whole, body) = (self.source.text(), self.piece.whole(), self.piece.body());
        let (mut pieces, is_plain) = splice::apply(self.body(), &self.layout, &self.value, value);
        // In JSON no edit bears on its surroundings.
        let is_safe = (is_plain || self.is_json()) && !cfg!(debug_assertions);
        if !is_safe && !parse_body(&pieces.concat(), self.is_json()).is_ok_and(|parsed| parsed.value == *value) {
            let error =
                Diagnostic::error("uneditable", "this document cannot be edited without changing what else it says");
            return Err(error.at(self.locate(&[])).help("write it with ordinary keys: no `?`, alias or tag"));
        }
        // The first piece starts the body, so the `---` line joins it.
        pieces[0] = match &pieces[0] {
            Cow::Borrowed(kept) => text[whole.start..body.start + kept.len()].into(),
            Cow::Owned(written) => [&text[whole.start..body.start], written].concat().into(),
        };
        pieces.extend((body.end < whole.end).then(|| text[body.end..whole.end].into()));
        pieces.retain(|piece| !piece.is_empty());
        Ok(pieces)
    }

    /// One entry of the top-level `items` as a document of its own, if its text can stand alone.
    pub(crate) fn item(&self, index: usize) -> Option<Arc<Self>> {
        let (node, true) = self.find(&super::path!["items", index])? else { return None };
        let (node, body) = (self.layout.node(node), self.body());
        if node.form != Form::BlockMap {
            return None;
        }
        let start = node.start as usize;
        let column = start - layout::line_start(body, start);
        let lines = body[start..layout::next_line(body, node.end as usize)].split_inclusive('\n');
        let margin = |line: &str| column.min(line.len() - line.trim_start_matches(' ').len());
        let text: String = lines.map(|line| &line[margin(line)..]).collect();
        let piece = Piece::new(0..text.len(), 0..text.len(), false);
        let (item, _) = parse(&Arc::new(Source::new(self.source.name(), text)), piece);
        item.filter(|item| item.value == self.value["items"][index])
    }

    /// Where [`Document::text`] stands in the source.
    pub(crate) fn span(&self) -> Range<usize> {
        self.piece.whole()
    }

    pub(crate) fn has_repeated_keys(&self) -> bool {
        self.layout.nodes().any(|node| node.role == layout::Role::Shadowed)
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.locate(&[]).fmt(f)
    }
}
