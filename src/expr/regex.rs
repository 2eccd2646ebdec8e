//! Regular expressions in Go's syntax (RE2), compiled once per thread.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use regex::RegexBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

const MOST_PATTERN_BYTES: usize = 16 << 10;
const MOST_PROGRAM_BYTES: usize = 2 << 20;
const MOST_CACHED: usize = 128;

/// After each match the search starts over, and may read all the rest of the text.
const BYTES_READ_PER_STEP: usize = 64;

#[derive(Debug)]
pub(crate) struct Regex {
    inner: regex::Regex,
    /// About how many steps of a budget compiling it takes. Charging that on a cache hit too keeps results repeatable.
    pub weight: usize,
}

impl std::ops::Deref for Regex {
    type Target = regex::Regex;

    fn deref(&self) -> &regex::Regex {
        &self.inner
    }
}

/// The most steps that finding one more match can take, with so many bytes left.
pub(crate) fn next_match_weight(bytes: usize) -> usize {
    1 + bytes / BYTES_READ_PER_STEP
}

fn weight(tree: &Hir) -> usize {
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class.ranges().len(),
        HirKind::Repetition(repeat) => {
            weight(&repeat.sub).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        other => other.subs().iter().map(weight).fold(1, usize::saturating_add),
    }
}

type Compiled = Result<Arc<Regex>, String>;

thread_local! {
    static CACHE: RefCell<HashMap<Box<str>, Compiled>> = RefCell::default();
}

/// Errors do not quote the pattern, which may come from an object.
pub(crate) fn compile(pattern: &str) -> Compiled {
    CACHE.with_borrow_mut(|cache| {
        if let Some(compiled) = cache.get(pattern) {
            return compiled.clone();
        }
        if cache.len() == MOST_CACHED {
            cache.clear();
        }
        let compiled = build(&translate(pattern)?);
        cache.insert(pattern.into(), compiled.clone());
        compiled
    })
}

fn build(pattern: &str) -> Compiled {
    let built = RegexBuilder::new(pattern).octal(true).size_limit(MOST_PROGRAM_BYTES).build();
    let weight = || regex_syntax::ParserBuilder::new().octal(true).build().parse(pattern).map_or(0, |it| weight(&it));
    built.map(|inner| Arc::new(Regex { inner, weight: weight() })).map_err(|error| match error {
        regex::Error::Syntax(report) => {
            let reason = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("the regular expression is not valid: {reason}")
        }
        _ => format!("the regular expression compiles to more than {} MiB", MOST_PROGRAM_BYTES >> 20),
    })
}

/// Rewrites what Go reads differently: its classes and word boundaries are ASCII, it has `\Q...\E`,
/// a brace that counts nothing is literal, and its classes neither nest nor have set operators.
pub(super) fn translate(pattern: &str) -> Result<String, String> {
    if pattern.len() > MOST_PATTERN_BYTES {
        return Err(format!("the regular expression is longer than {} KiB", MOST_PATTERN_BYTES >> 10));
    }
    let mut out = String::with_capacity(pattern.len());
    let mut rest = pattern;
    let mut class = None;
    while let Some(next) = rest.chars().next() {
        let (piece, length) = match (next, &mut class) {
            ('\\', _) => escape(rest),
            ('[', None) => {
                class = Some(InClass::Start);
                let length = if rest.starts_with("[^") { 2 } else { 1 };
                out.push_str(&rest[..length]);
                rest = &rest[length..];
                continue;
            }
            (']', Some(place)) if *place != InClass::Start => {
                class = None;
                ("]".into(), 1)
            }
            ('-', Some(place @ InClass::AfterChar)) if !rest[1..].starts_with(']') && !starts_set(&rest[1..]) => {
                *place = InClass::InRange;
                out.push('-');
                rest = &rest[1..];
                continue;
            }
            ('[', Some(_)) if starts_set(rest) => verbatim(rest, ":]"),
            ('{', None) if !starts_count(rest) => (r"\{".into(), 1),
            (_, Some(_)) => (regex::escape(&rest[..next.len_utf8()]), next.len_utf8()),
            _ => (next.into(), next.len_utf8()),
        };
        if let Some(place) = &mut class {
            *place =
                if *place == InClass::InRange || starts_set(rest) { InClass::AfterSet } else { InClass::AfterChar };
        }
        out.push_str(&piece);
        rest = &rest[length..];
    }
    Ok(out)
}

/// A hyphen makes a range only after a single character.
#[derive(PartialEq)]
enum InClass {
    Start,
    AfterChar,
    InRange,
    AfterSet,
}

fn starts_set(text: &str) -> bool {
    text.starts_with("[:") && text.contains(":]")
        || text.strip_prefix('\\').is_some_and(|rest| rest.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']))
}

fn starts_count(text: &str) -> bool {
    let after = text[1..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    text[1..].starts_with(|c: char| c.is_ascii_digit()) && after.starts_with('}')
}

fn verbatim(text: &str, end: &str) -> (String, usize) {
    let length = text.find(end).map_or(text.len(), |at| at + end.len());
    (text[..length].into(), length)
}

/// The translation of the escape that starts `text`, and its length there.
fn escape(text: &str) -> (String, usize) {
    let Some(escaped) = text[1..].chars().next() else { return (text.into(), 1) };
    let length = 1 + escaped.len_utf8();
    let piece = match escaped {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'b' => r"(?-u:\b)",
        'B' => r"(?-u:\B)",
        '<' | '>' => &text[1..length],
        'p' | 'P' | 'x' if text[length..].starts_with('{') => return verbatim(text, "}"),
        'Q' => {
            let quoted = text[length..].split(r"\E").next().unwrap_or_default();
            return (regex::escape(quoted), text.len().min(quoted.len() + 4));
        }
        _ => &text[..length],
    };
    (piece.into(), length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_patterns_as_go_does() {
        let cases = [
            (r"^\d$", "\u{663}", false),
            (r"^[\w-.]+$", "a-b.c", true),
            (r"^{{.*}}$", "{{ x }}", true),
            (r"^a{2}$", "aa", true),
            (r"^\Qa.b\E$", "axb", false),
            (r"^[[a&&]+$", "[&a", true),
            (r"^[]a-c-]+$", "]b-", true),
            (r"^[[:upper:]]\<$", "A<", true),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(compile(pattern).unwrap().is_match(text), expected, "{pattern}");
        }
    }

    #[test]
    fn refuses_bad_and_huge_patterns_without_quoting_them() {
        assert_eq!(compile("(hunter2").unwrap_err(), "the regular expression is not valid: unclosed group");
        assert!(compile("((a{1000}){1000}){1000}").unwrap_err().contains("2 MiB"));
        assert!(compile(&"a".repeat(20_000)).unwrap_err().contains("16 KiB"));
    }
}
