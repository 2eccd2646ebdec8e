//! The texts that are refused, each with its cause and remedy.

use std::sync::Arc;

use super::layout::{Form, Role, skip_trivia};
use super::parse::{MAX_DEPTH, Parsed, Problem, ProblemKind};
use super::scalar;
use crate::diagnostic::Diagnostic;
use crate::source::{Location, MAX_SOURCE_BYTES, Source};

/// What text that is pasted from a web page often has for a space.
const NO_BREAK_SPACE: char = '\u{a0}';

pub(super) fn check_text(source: &Arc<Source>) -> Result<(), Diagnostic> {
    let text = source.text();
    let at = |offset: usize| Location::new(source, offset..offset + 1);
    if text.len() > MAX_SOURCE_BYTES {
        return Err(Diagnostic::too_large(source.name()));
    }
    if let Some(offset) = source.damage().or_else(|| memchr::memchr(0, text.as_bytes())) {
        let error = Diagnostic::error("encoding", "this file is not UTF-8 text, nor UTF-16 with a byte order mark");
        return Err(error.at(at(offset)).help("save it as UTF-8"));
    }
    let ends_line_alone = |offset: &usize| text.as_bytes().get(offset + 1) != Some(&b'\n');
    if let Some(offset) = memchr::memchr_iter(b'\r', text.as_bytes()).find(ends_line_alone) {
        let error =
            Diagnostic::error("encoding", "a line ends in a lone carriage return, where kubectl can lose documents");
        return Err(error.at(at(offset)).help("save the file with LF or CRLF line ends"));
    }
    Ok(())
}

/// What the parser takes and kubectl does not, or not in the same way.
pub(super) fn misread(body: &str, parsed: &Parsed, is_json: bool) -> Option<Problem> {
    if is_json {
        let mut plain = parsed.layout.nodes().filter(|node| node.form == Form::Plain).map(|node| node.span());
        let span = plain.find(|span| scalar::resolve(&body[span.clone()]).is_none())?;
        return Some(Problem { span, kind: ProblemKind::NotFinite });
    }
    // The parser would pass over one that follows a comment, where kubectl takes it into the first key.
    let first_token = skip_trivia(body, 0);
    if body[first_token..].starts_with('\u{feff}') {
        return Some(Problem { span: first_token..first_token + 1, kind: ProblemKind::Syntax(String::new()) });
    }
    // U+0085 and the no-break space both start with this byte.
    memchr::memchr(0xc2, body.as_bytes())?;
    let found = body.find('\u{85}').map(|at| (at, ProblemKind::Unprintable));
    let (at, kind) = found.or_else(|| Some((pasted_space(body, parsed)?, ProblemKind::NoBreakSpace)))?;
    Some(Problem { span: at..at + 1, kind })
}

/// Where a no-break space stands for indentation, or for the blank after a key or dash. YAML takes it for text.
fn pasted_space(body: &str, parsed: &Parsed) -> Option<usize> {
    parsed.layout.nodes().find_map(|node| {
        let (head, start) = (node.head as usize, node.start as usize);
        if body[head..].starts_with(NO_BREAK_SPACE) {
            return Some(head);
        }
        let could_be_key = node.form == Form::Plain && (node.role != Role::Entry || body[head..start].contains('\n'));
        let (word, _) = could_be_key.then(|| body[node.span()].split_once(NO_BREAK_SPACE))??;
        (matches!(word, "" | "-") || word.ends_with(':') && !word.contains(' ')).then_some(start + word.len())
    })
}

pub(super) fn explain(problem: Problem, location: &Location) -> Diagnostic {
    let source = location.source();
    let lines = source.line_at(location.span().start).1;
    let line = &source.text()[lines.clone()];
    let with_previous = &source.text()[source.line_at(lines.start.saturating_sub(1)).1.start..lines.end];
    let pasted = || {
        Diagnostic::error("syntax", "there is a no-break space (U+00A0) here, which YAML takes for text")
            .help("type an ordinary space in its place, or quote the text if it is meant")
    };
    let syntax = |message: &str, help: &str| Diagnostic::error("syntax", message).help(help);
    let too_deep = || {
        Diagnostic::error("limit", format!("maps and lists nest more than {MAX_DEPTH} deep"))
            .help("flatten the document")
    };
    match problem.kind {
        ProblemKind::Syntax(_) | ProblemKind::ComplexKey if line.contains("{{") => syntax(
            "`{{` starts a template expression, which is not YAML",
            "quote the value, or leave the file out with `--exclude`",
        ),
        ProblemKind::Syntax(_) if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) => {
            syntax("this is a merge conflict marker", "resolve the conflict")
        }
        ProblemKind::Syntax(_) if line.starts_with("```") => {
            syntax("this is a Markdown code fence", "remove this line")
        }
        ProblemKind::Syntax(_) if with_previous.contains(NO_BREAK_SPACE) => pasted(),
        ProblemKind::NoBreakSpace => pasted(),
        ProblemKind::Syntax(_) if line.contains('\u{feff}') => {
            syntax("there is a byte order mark inside the file", "remove it; it comes from joining files")
        }
        ProblemKind::Syntax(_) if line.starts_with("%YAML") || line.starts_with("%TAG") => {
            syntax("kubectl takes no such directive here", "remove this line")
        }
        ProblemKind::Syntax(message) if message.contains("comments must") => {
            syntax(&message, "put a space before the `#`")
        }
        ProblemKind::Syntax(message) if message.contains("escape") => {
            syntax(&message, "double the backslash, or use single quotes; `'` needs no backslash")
        }
        ProblemKind::Unprintable => syntax(
            "kubectl takes this control character for a line break",
            "remove it, or write it as an escape in double quotes",
        ),
        ProblemKind::Syntax(message) if message.contains("recursion limit") => too_deep(),
        ProblemKind::Syntax(message) if line.trim_start_matches(' ').starts_with('\t') => {
            syntax(&message, "indent with spaces, not tabs")
        }
        ProblemKind::Syntax(message) => {
            syntax(&message, "check the indentation and quotes here and on the lines above")
        }
        ProblemKind::SecondDocument => {
            syntax("kubectl would silently drop this document, which follows `...`", "put a `---` line before it")
        }
        ProblemKind::ComplexKey => syntax("a key must be a string, a number or a boolean", "quote the key"),
        ProblemKind::BadTag(wanted) => {
            syntax(&format!("the tag demands {wanted}"), "correct the value or remove the tag")
        }
        ProblemKind::NotFinite => syntax("this reads as a number that JSON cannot hold", "quote it"),
        ProblemKind::BadMerge => {
            syntax("`<<` takes a mapping or a list of mappings", "quote `<<` if it is an ordinary key")
        }
        ProblemKind::AliasCycle => syntax("this alias is inside the value that it names", "write the value out"),
        ProblemKind::TooDeep => too_deep(),
        ProblemKind::TooManyAliases => {
            Diagnostic::error("limit", "aliases expand this document by more than 1 MiB plus 20 times its size")
                .help("use fewer aliases, or split the document")
        }
    }
}
