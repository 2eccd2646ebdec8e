//! Values with `{{ }}` placeholders in their strings and keys, as Kyverno substitutes them.
//!
//! A string that is one placeholder takes its value's type; otherwise values are spliced in as text.
//! Inner placeholders go first, and what was spliced in is scanned again, unless it came from `{{- }}`.

use std::ops::Range;

use super::go;
use super::jmespath::{Error, Query, Result, Scope};
use crate::yaml::{Map, Path, Step, Str, Value};

/// How often the result of a substitution may itself hold placeholders.
const MOST_ROUNDS: usize = 16;

#[derive(Debug)]
pub(crate) enum Template {
    Fixed(Value),
    Text(Vec<Piece>),
    List(Vec<Template>),
    Map(Vec<(Template, Template)>),
}

#[derive(Debug)]
pub(crate) enum Piece {
    Literal(String),
    Placeholder { source: String, query: Query, is_shallow: bool },
}

impl Template {
    /// An error comes with the path of its string, counted from `value`.
    pub(crate) fn compile(value: &Value) -> Result<Self, (Path, String)> {
        Self::compile_at(value, &mut Path::default())
    }

    fn compile_at(value: &Value, path: &mut Path) -> Result<Self, (Path, String)> {
        if !has_braces(value) {
            return Ok(Self::Fixed(value.clone()));
        }
        let mut child = |step: Step, value: &Value| {
            path.push(step);
            let child = Self::compile_at(value, path);
            path.pop();
            child
        };
        match value {
            Value::List(items) => items
                .iter()
                .enumerate()
                .map(|(at, item)| child(at.into(), item))
                .collect::<Result<_, _>>()
                .map(Self::List),
            Value::Map(map) => {
                let entries = map
                    .iter()
                    .map(|(key, item)| Ok((child(key.into(), &key.clone().into())?, child(key.into(), item)?)));
                entries.collect::<Result<_, _>>().map(Self::Map)
            }
            text => Self::compile_text(text.text(), path).map_err(|reason| (path.clone(), reason)),
        }
    }

    fn compile_text(text: &str, path: &[Step]) -> Result<Self, String> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for place in placeholders(text).filter(|place| !is_escaped(text, place)) {
            pieces.extend((place.start > done).then(|| Piece::Literal(text[done..place.start].into())));
            let inside = &text[place.start + 2..place.end - 2];
            let source = match inside.strip_prefix('-').unwrap_or(inside).trim() {
                "@" => same_field(path),
                source => source.into(),
            };
            pieces.push(Piece::Placeholder {
                query: Query::compile(&source)?,
                source,
                is_shallow: inside.starts_with('-'),
            });
            done = place.end;
        }
        if pieces.is_empty() {
            return Ok(Self::Fixed(unescape(text).into()));
        }
        pieces.extend((text.len() > done).then(|| Piece::Literal(text[done..].into())));
        Ok(Self::Text(pieces))
    }

    /// The value, if there is nothing to substitute.
    pub(crate) fn fixed(&self) -> Option<&Value> {
        if let Self::Fixed(value) = self { Some(value) } else { None }
    }

    /// The keys that the first placeholder of a string starts from.
    pub(crate) fn leading_keys(&self) -> &[Str] {
        let Self::Text(pieces) = self else { return &[] };
        let mut keys = pieces.iter().filter_map(|piece| match piece {
            Piece::Placeholder { query, .. } => Some(query.leading_keys()),
            Piece::Literal(_) => None,
        });
        keys.next().unwrap_or_default()
    }

    pub(crate) fn render(&self, scope: &dyn Scope) -> Result<Value> {
        self.render_round(scope, 0)
    }

    fn render_round(&self, scope: &dyn Scope, round: usize) -> Result<Value> {
        if round > MOST_ROUNDS {
            return Err(Error::Limit(format!("variables refer to variables more than {MOST_ROUNDS} levels deep")));
        }
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Text(pieces) => render_text(pieces, scope, round),
            Self::List(items) => items.iter().map(|item| item.render_round(scope, round)).collect(),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, item)| match key.render_round(scope, round)? {
                    Value::Str(key) => Ok((key, item.render_round(scope, round)?)),
                    other => Err(Error::Invalid(format!("a key must be a string, not {}", other.kind_name()))),
                });
                entries.collect::<Result<Map>>().map(Value::Map)
            }
        }
    }
}

fn render_text(pieces: &[Piece], scope: &dyn Scope, round: usize) -> Result<Value> {
    let value = if let [Piece::Placeholder { source, query, is_shallow }] = pieces {
        let value = evaluate(source, query, scope)?;
        // Kyverno looks inside a list or map that a placeholder gave, but leaves a string as it is.
        if *is_shallow || value.as_str().is_some() {
            return Ok(value);
        }
        value
    } else {
        let text = splice(pieces, scope)?;
        let last = pieces.iter().rfind(|piece| matches!(piece, Piece::Placeholder { .. }));
        // In Kyverno the last placeholder decides whether the text is scanned again.
        if matches!(last, Some(Piece::Placeholder { is_shallow: true, .. })) {
            return Ok(unescape(&text).into());
        }
        text.into()
    };
    if !has_braces(&value) {
        return Ok(value);
    }
    // Parsing costs far more than copying.
    scope.meter().charge(value.text().len())?;
    Template::compile(&value).map_err(|(_, reason)| Error::Invalid(reason))?.render_round(scope, round + 1)
}

fn splice(pieces: &[Piece], scope: &dyn Scope) -> Result<String> {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Literal(literal) => text.push_str(literal),
            Piece::Placeholder { source, query, is_shallow } => {
                let value = evaluate(source, query, scope)?;
                let part = value.as_str().map_or_else(|| go::json(&value), Into::into);
                text.push_str(&if *is_shallow { part.replace("{{", r"\{{") } else { part });
            }
        }
    }
    Ok(text)
}

fn evaluate(source: &str, query: &Query, scope: &dyn Scope) -> Result<Value> {
    let value = if scope.is_deletion() {
        Query::compile(&source.replace("request.object", "request.oldObject")).map_err(Error::Invalid)?.evaluate(scope)
    } else {
        query.evaluate(scope)
    }?;
    scope.meter().weigh(&value)?;
    Ok(value)
}

/// What `{{ @ }}` means: the field at the same path in the object being changed.
fn same_field(path: &[Step]) -> String {
    let steps = path.iter().map(|step| match step {
        Step::Key(key) => format!(".{}", Value::from(key.clone())),
        Step::Index(index) => format!("[{index}]"),
    });
    format!("(target || request.object){}", steps.collect::<String>())
}

fn has_braces(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.contains("{{"),
        Value::List(items) => items.iter().any(has_braces),
        Value::Map(map) => map.iter().any(|(key, item)| key.contains("{{") || has_braces(item)),
        _ => false,
    }
}

/// Each `{{ }}` that holds no other. Single braces may pair up inside, one level deep.
fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    let end_of = |start: usize| {
        let mut is_inside_pair = false;
        for (at, brace) in text[start + 2..].match_indices(['{', '}']) {
            match (brace, is_inside_pair) {
                ("{", true) => return None,
                ("}", false) => return text[start + at + 3..].starts_with('}').then_some(start + at + 4),
                _ => is_inside_pair = !is_inside_pair,
            }
        }
        None
    };
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from + text[from..].find("{{")?;
            let end = end_of(start);
            from = end.unwrap_or(start + 1);
            if let Some(end) = end {
                return Some(start..end);
            }
        }
    })
}

fn is_escaped(text: &str, place: &Range<usize>) -> bool {
    text[..place.start].ends_with('\\')
}

fn unescape(text: &str) -> String {
    let (mut plain, mut done) = (String::new(), 0);
    for place in placeholders(text).filter(|place| is_escaped(text, place)) {
        plain.push_str(&text[done..place.start - 1]);
        done = place.start;
    }
    plain + &text[done..]
}
