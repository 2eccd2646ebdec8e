//! Cuts a text into documents before parsing, as kubectl does. That also lets them parse in parallel.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::layout::{line_start, next_line, skip_trivia};

/// A document's share of the text. Together the pieces cover all of it.
pub(super) struct Piece {
    whole: Range<u32>,
    body: Range<u32>,
    pub is_json: bool,
}

impl Piece {
    pub fn new(whole: Range<usize>, body: Range<usize>, is_json: bool) -> Self {
        Self { whole: whole.start as u32..whole.end as u32, body: body.start as u32..body.end as u32, is_json }
    }

    /// With the `---` line that opens it, if any.
    pub fn whole(&self) -> Range<usize> {
        self.whole.start as usize..self.whole.end as usize
    }

    /// What the parser reads.
    pub fn body(&self) -> Range<usize> {
        self.body.start as usize..self.body.end as usize
    }
}

pub(super) fn split(text: &str) -> Vec<Piece> {
    let mut pieces = json_values(text);
    let mut start = pieces.last().map_or(0, |piece| piece.whole().end);
    let from = start;
    let separators = memchr::memmem::find_iter(&text.as_bytes()[from..], "\n---").map(|at| from + at + 1);
    for end in separators.chain([text.len()]) {
        if end > start {
            pieces.push(yaml_piece(text, start..end));
        }
        start = end;
    }
    pieces
}

fn yaml_piece(text: &str, whole: Range<usize>) -> Piece {
    let mut body = whole.clone();
    if text[body.clone()].starts_with("---") {
        body.start = next_line(text, body.start);
    }
    if text[body.clone()].starts_with('\u{feff}') {
        body.start += '\u{feff}'.len_utf8();
    }
    // Directives for the next document fall into this piece, where kubectl ignores them if they follow a document.
    let follows_document = !text[skip_trivia(&text[..body.end], body.start)..].starts_with('%');
    while follows_document && body.start < body.end {
        let last_line = line_start(text, body.end - 1).max(body.start);
        if !["%YAML 1.", "%TAG !"].iter().any(|directive| text[last_line..].starts_with(directive)) {
            break;
        }
        body.end = last_line;
    }
    Piece::new(whole, body, false)
}

/// The JSON objects that a text starts with, if they reach its end or a `---` line.
fn json_values(text: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut start = 0;
    while text[start..].trim_start().starts_with('{') && matches!(values.next(), Some(Ok(_))) {
        let after = values.byte_offset();
        let blanks = text[after..].len() - text[after..].trim_ascii_start().len();
        let end = text[after..after + blanks].rfind('\n').map_or(after + blanks, |at| after + at + 1);
        let body_start = start + text[start..after].find('{').unwrap_or(0);
        pieces.push(Piece::new(start..end, body_start..end, true));
        start = end;
    }
    let rest = &text[start..];
    if !rest.trim_start().is_empty() && !rest.starts_with("---") {
        // What follows the last one, such as a comment, makes it YAML.
        pieces.pop();
    }
    pieces
}
