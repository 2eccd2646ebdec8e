//! Problems and remarks as data. Text, JSON, SARIF and KRM results are views of them.

use std::fmt;

use crate::source::{Location, MAX_SOURCE_BYTES};

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Something precast did or left out on purpose.
    Note,
    /// Probably a mistake; the run goes on.
    Warning,
    /// Bad input: the run yields nothing.
    Error,
}

/// One problem or remark. Its texts never quote a Secret's values.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// A stable name, listed in the manual with its remedy.
    pub code: &'static str,
    /// What is wrong, in one line.
    pub message: String,
    /// Where it is. Flags and empty runs have no place.
    pub location: Option<Location>,
    /// Other places that bear on it, each with a label.
    pub related: Vec<(Location, String)>,
    /// What another program said, on any number of lines.
    pub quoted: Option<Box<str>>,
    /// What to do about it.
    pub help: Option<Box<str>>,
}

impl Diagnostic {
    fn new(severity: Severity, code: &'static str, message: String) -> Self {
        Self { severity, code, message, location: None, related: Vec::new(), quoted: None, help: None }
    }

    pub(crate) fn error(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message.into())
    }

    pub(crate) fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message.into())
    }

    pub(crate) fn note(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message.into())
    }

    pub(crate) fn too_large(source: &str) -> Self {
        Self::error("limit", format!("{source} is larger than {} MiB", MAX_SOURCE_BYTES >> 20))
            .help("split it, or leave it out with `--exclude`")
    }

    pub(crate) fn at(mut self, location: impl Into<Option<Location>>) -> Self {
        self.location = location.into();
        self
    }

    pub(crate) fn related(mut self, location: impl Into<Option<Location>>, label: impl Into<String>) -> Self {
        self.related.extend(location.into().map(|location| (location, label.into())));
        self
    }

    pub(crate) fn quoting(mut self, text: impl Into<String>) -> Self {
        self.quoted = Some(text.into().into_boxed_str());
        self
    }

    pub(crate) fn help(mut self, remedy: impl Into<String>) -> Self {
        self.help = Some(remedy.into().into_boxed_str());
        self
    }

    /// Whether this ends the run with no output.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// Whether any of `diagnostics` is an error.
pub(crate) fn any_error(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(Diagnostic::is_error)
}

/// The candidate that `typed` is most likely a misspelling of.
pub(crate) fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// `count` and `noun`, in the plural where it needs one.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}
