//! Reads the parts of a policy document, and reports each mistake at its place.

use std::cell::OnceCell;
use std::rc::Rc;

use super::expression::{Expression, Stop};
use crate::diagnostic::{Diagnostic, closest};
use crate::expr::cel::{Declarations, Problem};
use crate::policy::{Definition, Request, View};
use crate::source::Location;
use crate::yaml::{Path, Value};

/// A value in a policy document, and where it is.
#[derive(Clone)]
pub(super) struct Part<'v> {
    pub value: &'v Value,
    pub path: Path,
}

impl<'v> Part<'v> {
    /// The `spec` of a document.
    pub fn spec(document: &'v Value) -> Self {
        Self { value: document, path: Path::default() }.get("spec")
    }

    pub fn get(&self, key: &str) -> Self {
        Self { value: &self.value[key], path: self.path.child(key) }
    }

    /// What reports cite of a policy's `spec`: its one validation or mutation, or else the list of them.
    pub fn gist(&self) -> Path {
        match ["validations", "mutations", "generate"].into_iter().map(|key| self.get(key)).find(Self::is_set) {
            Some(list) if list.value.items().len() == 1 => list.path.child(0),
            list => list.map_or_else(|| self.path.clone(), |list| list.path),
        }
    }

    pub fn text(&self) -> &'v str {
        self.value.text()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }
}

pub(super) struct Reader<'a> {
    /// None for a rewritten copy, whose original was read already.
    definition: Option<&'a Definition<'a>>,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// The first key that was not known, in the policy or in what is attached to it.
    unknown: Rc<OnceCell<String>>,
}

/// Why a policy cannot be judged, if it has a key that is not known and might bear on anything.
pub(super) struct Doubt(Option<String>);

impl Doubt {
    /// A suite has been warned of the key, and goes on without it.
    pub fn check(&self, request: &Request<'_>) -> Result<(), Stop> {
        let reason = self.0.as_ref().filter(|_| request.cluster.view == View::Cluster);
        reason.map_or(Ok(()), |reason| Err(Stop::Undecided(reason.clone())))
    }
}

impl<'a> Reader<'a> {
    pub fn new(definition: Option<&'a Definition<'a>>, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        Self { definition, diagnostics, unknown: Rc::default() }
    }

    /// A reader for a binding or an exception.
    pub fn of<'b>(&'b mut self, definition: &'b Definition<'b>) -> Reader<'b> {
        Reader { definition: Some(definition), diagnostics: self.diagnostics, unknown: Rc::clone(&self.unknown) }
    }

    /// Of all that was read so far.
    pub fn doubt(&self) -> Doubt {
        Doubt(self.unknown.get().cloned())
    }

    pub fn report(&mut self, part: &Part<'_>, diagnostic: Diagnostic) {
        self.diagnostics.extend(self.definition.map(|definition| diagnostic.at(definition.locate(&part.path))));
    }

    pub fn refuse(&mut self, part: &Part<'_>, message: impl Into<String>, help: impl Into<String>) {
        self.diagnostics.extend(self.definition.map(|definition| definition.invalid(&part.path, message).help(help)));
    }

    /// Checks that `part` is a mapping of these keys. A misspelt key would switch its check off unseen.
    pub fn keys(&mut self, part: &Part<'_>, known: &str) {
        if part.is_set() && part.value.as_map().is_none() {
            let message = format!("`{}` is {}, not a mapping", part.path, part.value.kind_name());
            self.refuse(part, message, format!("its keys are: {known}"));
        }
        for (key, _) in part.value.entries().filter(|(key, _)| !known.split(' ').any(|name| name == *key)) {
            let help = closest(key, known.split(' '))
                .map_or(format!("the keys here are: {known}"), |meant| format!("did you mean `{meant}`?"));
            let kind = self.definition.map_or("policy", |definition| definition.resource.kind());
            let message = format!("the {kind} has the unknown field `{}`", part.path.child(key));
            self.unknown.get_or_init(|| message.clone());
            self.report(&part.get(key), Diagnostic::warning("ignored-policy", message).help(help));
        }
    }

    /// The items of a list, which may be absent.
    pub fn list<'v>(&mut self, part: &Part<'v>) -> Vec<Part<'v>> {
        if part.is_set() && part.value.as_list().is_none() {
            self.refuse(
                part,
                format!("`{}` is {}, not a list", part.path, part.value.kind_name()),
                "write each item after `- `",
            );
        }
        part.value.items().iter().enumerate().map(|(at, value)| Part { value, path: part.path.child(at) }).collect()
    }

    /// The items of a list of mappings with these keys.
    pub fn records<'v>(&mut self, part: &Part<'v>, known: &str) -> Vec<Part<'v>> {
        let items = self.list(part);
        items.iter().for_each(|item| self.keys(item, known));
        items
    }

    /// One of `choices`; the first if it is not set.
    pub fn choice(&mut self, part: &Part<'_>, choices: &[&'static str]) -> &'static str {
        let chosen = choices.iter().find(|choice| **choice == part.text());
        if chosen.is_none() && part.is_set() && *part.value != "".into() {
            self.refuse(
                part,
                format!("`{}` cannot be {}", part.path, part.value),
                format!("write one of: {}", choices.join(", ")),
            );
        }
        chosen.unwrap_or(&choices[0])
    }

    /// Whether the `failurePolicy` in `spec` is `Ignore`.
    pub fn ignores_errors(&mut self, spec: &Part<'_>) -> bool {
        self.choice(&spec.get("failurePolicy"), &["Fail", "Ignore"]) == "Ignore"
    }

    pub fn expression(&mut self, part: &Part<'_>, declarations: &Declarations) -> Expression {
        match part.value {
            Value::Str(source) if !source.trim().is_empty() => self.compile(source, part, declarations),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => {
                self.compile(&part.value.to_string(), part, declarations)
            }
            _ => {
                self.refuse(
                    part,
                    format!("`{}` needs a CEL expression", part.path),
                    "write it as a string, quoted if it starts with `[`, `{` or `!`",
                );
                Expression::default()
            }
        }
    }

    /// Compiles `source`, which is the text of `part` or a piece of it.
    pub fn compile(&mut self, source: &str, part: &Part<'_>, declarations: &Declarations) -> Expression {
        let program = declarations.compile(source).unwrap_or_else(|Problem { offset, message, help }| {
            if let Some(definition) = self.definition {
                let offset = part.text().find(source).unwrap_or(0) + offset;
                let place =
                    definition.resource.locate_value(&part.path).map(|whole| narrow(&whole, part.text(), offset));
                self.diagnostics.push(definition.invalid(&part.path, message).at(place).help(help));
            }
            Default::default()
        });
        Expression { program, source: source.into(), dialect: Some(declarations.dialect) }
    }

    /// Compiles and declares each of a policy's `variables`.
    pub fn variables(&mut self, part: &Part<'_>, declarations: &mut Declarations) {
        for variable in self.records(part, "name expression") {
            let expression = self.expression(&variable.get("expression"), declarations);
            declarations.declare(variable.get("name").text(), expression.program);
        }
    }
}

/// The word at `offset` of `text`, which is the value of the YAML scalar at `whole`.
///
/// Quoting, escapes and folding only add characters or change white space, so the rest appear in order.
fn narrow(whole: &Location, text: &str, offset: usize) -> Location {
    let (source, span) = (whole.source(), whole.span());
    let written = &source.text()[span.clone()];
    let body = if written.starts_with(['|', '>']) {
        written.find('\n').unwrap_or(0)
    } else {
        usize::from(written.starts_with(['"', '\'']))
    };
    let mut characters = written.char_indices().skip_while(|(at, _)| *at < body);
    let mut start = None;
    for (at, wanted) in text.char_indices().filter(|(_, character)| !character.is_whitespace()) {
        let Some((found, _)) = characters.find(|(_, character)| *character == wanted) else { return whole.clone() };
        start = Some(found);
        if at >= offset {
            break;
        }
    }
    let Some(start) = start else { return whole.clone() };
    let length = written[start..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    Location::new(source, span.start + start..span.start + start + length.max(1))
}
