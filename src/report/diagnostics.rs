//! Diagnostics as text, in rustc's style.

use std::borrow::Cow;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Severity};
use crate::source::Location;

/// A longer line is data or minified JSON, and is not shown.
const LONGEST_LINE: usize = 400;

/// Each diagnostic, followed by a blank line. `colour` adds terminal styles.
pub(crate) fn to_text(diagnostics: &[Diagnostic], colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    diagnostics.par_iter().with_min_len(16).map(|diagnostic| renderer.render(&[group(diagnostic)]) + "\n\n").collect()
}

/// `text` with line breaks, terminal escapes and direction marks spelt out, so that it stays one line of text.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() && c != '\t' || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.into() })
        .collect::<String>()
        .into()
}

fn group(diagnostic: &Diagnostic) -> Group<'_> {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(printable(&diagnostic.message)).id(diagnostic.code));
    if let Some(location) = &diagnostic.location {
        let origin =
            || Origin::path(printable(location.file())).line(location.line()).char_column(location.column()).into();
        group = group.element(snippet(location, AnnotationKind::Primary, None).unwrap_or_else(origin));
    }
    for (location, label) in &diagnostic.related {
        let note = || Level::NOTE.message(printable(&format!("{location}: {label}")).into_owned()).into();
        group = group.element(snippet(location, AnnotationKind::Context, Some(label)).unwrap_or_else(note));
    }
    let quoted = diagnostic.quoted.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty());
    group = group.elements(quoted.map(|line| Level::NOTE.message(printable(line))));
    group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(printable(help))))
}

/// The source line with the place marked, unless it must not or cannot be shown.
fn snippet<'a>(location: &'a Location, kind: AnnotationKind, label: Option<&'a str>) -> Option<Element<'a>> {
    let (source, span) = (location.source(), location.span());
    let (number, line) = source.line_at(span.start);
    let text = source.text()[line.clone()].trim_end_matches(['\r', '\n']);
    if text.len() > LONGEST_LINE
        || text.trim().is_empty()
        || matches!(printable(text), Cow::Owned(_))
        || source.may_be_secret(span.start)
    {
        return None;
    }
    let within = |offset: usize| (offset - line.start).min(text.len());
    let mark = kind.span(within(span.start)..within(span.end)).label(label.map(printable));
    Some(Snippet::source(text).line_start(number).path(printable(location.file())).annotation(mark).into())
}
