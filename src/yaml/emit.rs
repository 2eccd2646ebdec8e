//! Writes values as YAML that kubectl, YAML 1.1 and YAML 1.2 all read alike. Lines are never wrapped.

use std::fmt::Write;

use super::{Map, Value, scalar};

/// Parsers give up on an implicit key of more than 1,024 characters.
const LONGEST_IMPLICIT_KEY: usize = 1000;

/// `value` as a block-style document.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::with_capacity(512);
    Style::default().document(value, &mut out);
    out
}

/// The habits of the text that new lines go into.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub line_end: &'static str,
    /// How far a map is indented under its key.
    pub map_indent: usize,
    /// How far a list's dashes are indented under its key.
    pub list_indent: usize,
    /// Whether strings of several lines may be written as `|` blocks.
    pub block_scalars: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { line_end: "\n", map_indent: 2, list_indent: 2, block_scalars: true }
    }
}

/// What stands before a block value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lead {
    Key,
    Dash,
}

impl Style {
    pub fn document(&self, value: &Value, out: &mut String) {
        match value {
            Value::Map(map) if !map.is_empty() => self.entries(map, 0, out),
            Value::List(list) if !list.is_empty() => self.items(list, 0, out),
            _ => {
                flow(value, false, out);
                out.push_str(self.line_end);
            }
        }
    }

    fn entries(&self, map: &Map, column: usize, out: &mut String) {
        for (at, (key, value)) in map.iter().enumerate() {
            indent(if at == 0 { 0 } else { column }, out);
            self.entry(key, value, column, out);
        }
    }

    fn items(&self, items: &[Value], column: usize, out: &mut String) {
        for (at, item) in items.iter().enumerate() {
            indent(if at == 0 { 0 } else { column }, out);
            self.item(item, column, out);
        }
    }

    /// A key and its value through the last line end. `out` already stands at `column`.
    pub fn entry(&self, key: &str, value: &Value, column: usize, out: &mut String) {
        let start = out.len();
        string(key, false, out);
        if out.len() - start > LONGEST_IMPLICIT_KEY {
            out.insert_str(start, "? ");
            out.push_str(self.line_end);
            indent(column, out);
        }
        out.push(':');
        self.value(value, Lead::Key, column, out);
    }

    pub fn item(&self, value: &Value, column: usize, out: &mut String) {
        out.push('-');
        self.value(value, Lead::Dash, column, out);
    }

    /// What follows the `key:` or `-` that starts at `column`, through the last line end.
    pub fn value(&self, value: &Value, lead: Lead, column: usize, out: &mut String) {
        let mut descend = |step: usize| {
            if lead == Lead::Dash {
                out.push(' ');
                return column + 2;
            }
            out.push_str(self.line_end);
            indent(column + step, out);
            column + step
        };
        match value {
            Value::Map(map) if !map.is_empty() => self.entries(map, descend(self.map_indent), out),
            Value::List(list) if !list.is_empty() => self.items(list, descend(self.list_indent), out),
            Value::Str(text) if self.block_scalars && suits_block(text) => {
                out.push_str(if text.ends_with('\n') { " |" } else { " |-" });
                out.push_str(self.line_end);
                for line in text.lines() {
                    indent(if line.is_empty() { 0 } else { column + self.map_indent }, out);
                    out.push_str(line);
                    out.push_str(self.line_end);
                }
            }
            _ => {
                out.push(' ');
                match value {
                    Value::Str(text) => string(text, false, out),
                    _ => flow(value, false, out),
                }
                out.push_str(self.line_end);
            }
        }
    }
}

pub(super) fn indent(columns: usize, out: &mut String) {
    out.extend(std::iter::repeat_n(' ', columns));
}

/// `value` on one line, valid inside brackets. With `json`, every string is quoted.
pub(super) fn flow(value: &Value, json: bool, out: &mut String) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
        Value::Int(number) => _ = write!(out, "{number}"),
        Value::Float(number) => float(*number, out),
        Value::Str(text) if json => double_quoted(text, out),
        Value::Str(text) => string(text, true, out),
        Value::List(list) => {
            out.push('[');
            for (at, item) in list.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { ", " });
                flow(item, json, out);
            }
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            for (at, (key, value)) in map.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { ", " });
                flow_key(key, json, out);
                flow(value, json, out);
            }
            out.push('}');
        }
    }
}

/// JSON with a member on each line. `margin` is the line break and indentation of the first line.
pub(super) fn spread_json(value: &Value, margin: &str, step: &str, out: &mut String) {
    let [open, close] = match value {
        Value::Map(map) if !map.is_empty() => ['{', '}'],
        Value::List(list) if !list.is_empty() => ['[', ']'],
        _ => return flow(value, true, out),
    };
    let inner = [margin, step].concat();
    let members =
        value.entries().map(|(key, value)| (Some(key), value)).chain(value.items().iter().map(|item| (None, item)));
    for (at, (key, member)) in members.enumerate() {
        out.push(if at == 0 { open } else { ',' });
        out.push_str(&inner);
        if let Some(key) = key {
            flow_key(key, true, out);
        }
        spread_json(member, &inner, step, out);
    }
    out.push_str(margin);
    out.push(close);
}

pub(super) fn flow_key(key: &str, json: bool, out: &mut String) {
    let start = out.len();
    flow(&key.into(), json, out);
    if !json && out.len() - start > LONGEST_IMPLICIT_KEY {
        out.insert_str(start, "? ");
    }
    out.push_str(": ");
}

/// YAML 1.1 takes an exponent only after a point, and with a sign.
fn float(number: f64, out: &mut String) {
    let text = format!("{number:?}");
    let Some((digits, power)) = text.split_once('e') else { return out.push_str(&text) };
    let point = if digits.contains('.') { "" } else { ".0" };
    let sign = if power.starts_with('-') { "" } else { "+" };
    _ = write!(out, "{digits}{point}e{sign}{power}");
}

pub(super) fn string(text: &str, in_flow: bool, out: &mut String) {
    if can_be_plain(text, in_flow) { out.push_str(text) } else { double_quoted(text, out) }
}

fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let bytes = text.as_bytes();
    let starts_well = match bytes {
        [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] | [] => false,
        [b'-', next, ..] => next.is_ascii_alphanumeric() || *next == b'-',
        [first, ..] => !b"-?:,[]{}#&*!|>'\"%@` ".contains(first),
    };
    let is_safe = |(at, byte): (usize, &u8)| match byte {
        b':' => !in_flow && !matches!(bytes.get(at + 1), None | Some(b' ')),
        b' ' => !matches!(bytes.get(at + 1), None | Some(b'#')),
        b',' | b'[' | b']' | b'{' | b'}' | b'?' => !in_flow,
        b'!'..=b'~' | 0x80..0xc0 => true,
        // Unquoted, the reader may take a no-break space for a slip.
        _ => text[at..].starts_with(|c| is_printable(c) && c != '\u{a0}'),
    };
    starts_well && bytes.iter().enumerate().all(is_safe) && !scalar::could_be_retyped(text)
}

/// Whether `c` can stand unescaped. YAML 1.1 takes U+2028 and U+2029 for line breaks.
pub(crate) fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether a `|` block holds `text` with no indentation or keep indicator.
fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.strip_suffix('\n').unwrap_or(text).ends_with([' ', '\t', '\n'])
        && text.chars().all(|c| is_printable(c) || matches!(c, '\n' | '\t'))
}

/// Uses only the escapes that JSON and YAML share.
pub(crate) fn double_quoted(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if is_printable(c) => out.push(c),
            _ => _ = write!(out, "\\u{:04x}", u32::from(c)),
        }
    }
    out.push('"');
}
