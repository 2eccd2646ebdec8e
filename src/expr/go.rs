//! Values as Go prints them. Policies compare and splice these texts, so their details matter.

use std::borrow::Cow;
use std::fmt::Write;

use crate::yaml::{Str, Value};

/// As `json.Marshal`: keys are sorted, and characters that matter to HTML are escaped.
pub(crate) fn json(value: &Value) -> String {
    let mut text = String::new();
    write_json(value, &mut text);
    text
}

fn write_json(value: &Value, out: &mut String) {
    match value {
        Value::Float(number) if (1e-6..1e21).contains(&number.abs()) => drop(write!(out, "{number}")),
        Value::Float(number) => out.push_str(&scientific(*number).replace("e-0", "e-")),
        Value::Str(_) => {
            for c in value.to_string().chars() {
                match c {
                    '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => drop(write!(out, "\\u{:04x}", u32::from(c))),
                    _ => out.push(c),
                }
            }
        }
        Value::List(items) => {
            out.push('[');
            for (at, item) in items.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { "," });
                write_json(item, out);
            }
            out.push(']');
        }
        Value::Map(_) => {
            out.push('{');
            for (at, (key, item)) in sorted_entries(value).into_iter().enumerate() {
                out.push_str(if at == 0 { "" } else { "," });
                write_json(&key.clone().into(), out);
                out.push(':');
                write_json(item, out);
            }
            out.push('}');
        }
        Value::Null | Value::Bool(_) | Value::Int(_) => drop(write!(out, "{value}")),
    }
}

/// As `fmt.Sprint`.
pub(crate) fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Str(text) => text.as_str().into(),
        Value::Null => "<nil>".into(),
        Value::Bool(flag) => if *flag { "true" } else { "false" }.into(),
        Value::Int(number) => number.to_string().into(),
        Value::Float(number) if (1e-4..1e6).contains(&number.abs()) => number.to_string().into(),
        Value::Float(number) => scientific(*number).into(),
        Value::List(items) => format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(" ")).into(),
        Value::Map(_) => {
            let entries = sorted_entries(value).into_iter().map(|(key, item)| format!("{key}:{}", text(item)));
            format!("map[{}]", entries.collect::<Vec<_>>().join(" ")).into()
        }
    }
}

/// The shortest digits, then a signed exponent of at least two digits.
pub(crate) fn scientific(number: f64) -> String {
    let text = format!("{number:e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}

pub(crate) fn sorted_entries(map: &Value) -> Vec<(&Str, &Value)> {
    let mut entries: Vec<_> = map.entries().collect();
    entries.sort_by_key(|(key, _)| *key);
    entries
}

/// As `path.Join` of one path: no `.`, no empty part and no `..` that can be resolved.
pub(crate) fn clean_path(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if !root.is_empty() || parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() && root.is_empty() && !path.is_empty() {
        ".".into()
    } else {
        format!("{root}{}", parts.join("/"))
    }
}
