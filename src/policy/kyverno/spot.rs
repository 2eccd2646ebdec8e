//! Reads a policy document field by field, noting what is wrong at its line and what is not understood.

use std::cell::RefCell;

use super::references;
use crate::diagnostic::{Diagnostic, closest};
use crate::expr::template::Template;
use crate::policy::Definition;
use crate::yaml::{Path, Step, Str, Value};

/// Collects the findings of one reading. Reading goes on after an error, so that all are told at once.
pub(super) struct Reader<'a> {
    pub definition: &'a Definition<'a>,
    pub problems: RefCell<Vec<Diagnostic>>,
    unknown: RefCell<Option<String>>,
}

impl<'a> Reader<'a> {
    pub fn new(definition: &'a Definition<'a>) -> Self {
        Self { definition, problems: RefCell::default(), unknown: RefCell::default() }
    }

    /// The policy's `spec`.
    pub fn spec(&self) -> Spot<'_> {
        self.spot(self.definition.value(), Path::default()).get("spec")
    }

    pub fn spot<'s>(&'s self, value: &'s Value, path: Path) -> Spot<'s> {
        Spot { reader: self, value, path }
    }

    /// Why what was read since the last call cannot be judged, if it had an unknown field.
    pub fn take_unknown(&self) -> Option<String> {
        self.unknown.take()
    }
}

/// A field, which may be absent.
#[derive(Clone)]
pub(super) struct Spot<'a> {
    pub reader: &'a Reader<'a>,
    pub value: &'a Value,
    pub path: Path,
}

impl<'a> Spot<'a> {
    pub fn get(&self, key: &str) -> Self {
        self.reader.spot(&self.value[key], self.path.child(key))
    }

    pub fn has(&self, key: &str) -> bool {
        !self.value[key].is_null()
    }

    pub fn present(&self, key: &str) -> Option<Self> {
        self.has(key).then(|| self.get(key))
    }

    pub fn reject(&self, message: impl AsRef<str>, remedy: impl Into<String>) {
        self.reject_at(&[], message, remedy);
    }

    pub fn reject_at(&self, below: &[Step], message: impl AsRef<str>, remedy: impl Into<String>) {
        let path = self.path.join(below);
        let problem = self.reader.definition.invalid(&path, format!("`{path}`: {}", message.as_ref()));
        self.reader.problems.borrow_mut().push(problem.help(remedy));
    }

    fn expect(&self, is_right: bool, wanted: &str) {
        if !is_right && !self.value.is_null() {
            self.reject(format!("expected {wanted}, found {}", self.value.kind_name()), format!("write {wanted} here"));
        }
    }

    /// Says which keys this mapping may have, separated by spaces. Any other makes its rule undecided.
    pub fn knows(&self, keys: &str) -> &Self {
        self.expect(self.value.as_map().is_some(), "a mapping");
        let is_known = |key: &str| keys.split_whitespace().any(|known| known == key);
        if let Some((key, _)) = self.value.entries().find(|(key, _)| !is_known(key)) {
            let hint = closest(key, keys.split_whitespace()).map(|meant| format!("; did you mean `{meant}`?"));
            let (kind, path) = (self.reader.definition.resource.kind(), self.path.child(key));
            let reason = format!("the {kind} has the unknown field `{path}`{}", hint.unwrap_or_default());
            self.reader.unknown.borrow_mut().get_or_insert(reason);
        }
        self
    }

    /// The only one of `keys` that is set, with its field.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Option<(&'k str, Self)> {
        let mut present = keys.iter().filter_map(|key| Some((*key, self.present(key)?)));
        let first = present.next();
        // A missing key is most likely the misspelt one that was already noted.
        if first.is_none() && self.reader.unknown.borrow().is_none() || present.next().is_some() {
            self.reject(format!("expected exactly one of `{}`", keys.join("`, `")), "keep one of these keys here");
        }
        first
    }

    pub fn each<T>(&self, mut read: impl FnMut(&Self) -> T) -> Vec<T> {
        self.expect(self.value.as_list().is_some(), "a list");
        let items = self.value.items().iter().enumerate();
        items.map(|(at, item)| read(&self.reader.spot(item, self.path.child(at)))).collect()
    }

    pub fn text(&self) -> Str {
        self.expect(self.value.as_str().is_some(), "a string");
        self.value.text().into()
    }

    pub fn required_text(&self) -> Str {
        if self.value.is_null() || self.value.as_str() == Some("") {
            self.reject("this is required", "add the field");
        }
        self.text()
    }

    pub fn texts(&self) -> Vec<Str> {
        self.each(Self::text)
    }

    pub fn flag(&self) -> Option<bool> {
        self.expect(self.value.as_bool().is_some(), "true or false");
        self.value.as_bool()
    }

    /// What the word here stands for.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let chosen = choices.iter().find(|(word, _)| self.value.as_str() == Some(word));
        if chosen.is_none() && !self.value.is_null() {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            self.reject(format!("{} is not allowed here", self.value), format!("use one of {}", words.join(", ")));
        }
        chosen.map(|(_, meaning)| *meaning)
    }

    /// The value with its `$( )` references resolved and its `{{ }}` placeholders compiled.
    pub fn template(&self) -> Template {
        let resolved = references::resolve(self.value).unwrap_or_else(|path| {
            self.reject_at(
                &path,
                "a `$( )` reference leads to no text",
                r"correct its path, or write `\$(` for the characters",
            );
            Value::Null
        });
        self.placeholders_of(&resolved)
    }

    pub fn placeholders_of(&self, value: &Value) -> Template {
        Template::compile(value).unwrap_or_else(|(path, reason)| {
            self.reject_at(&path, reason, r"correct the JMESPath inside `{{ }}`, or write `\{{` for the characters");
            Template::Fixed(Value::Null)
        })
    }
}
