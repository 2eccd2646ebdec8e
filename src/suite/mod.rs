//! Runs `kyverno-test.yaml` suites, and judges them strictly: only a result that is there and equal counts.

mod checks;
mod compare;
mod evaluate;
mod file;
mod judge;
mod load;
mod view;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub(crate) use judge::Selector;
pub(crate) use view::{Format, show};

use crate::diagnostic::{Diagnostic, any_error};
use crate::input::{self, display};
use crate::policy::side_files::decode;
use crate::source::Location;
use crate::yaml::{self, Document};

/// One expectation, for one object.
pub(crate) struct Case {
    pub policy: String,
    pub rule: String,
    pub resource: String,
    pub expected: String,
    pub actual: String,
    pub is_met: bool,
    /// The policy's message, or the fields that differ.
    pub details: Vec<String>,
    /// Where the expectation is written.
    pub location: Location,
}

/// How one suite file came out.
pub(crate) struct Suite {
    pub file: String,
    pub cases: Vec<Case>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Suite {
    pub fn is_broken(&self) -> bool {
        any_error(&self.diagnostics)
    }

    pub fn mismatches(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| !case.is_met)
    }
}

/// The suite files at or below `paths`, in path order. Hidden folders are searched too, but for `.git`.
pub(crate) fn find(paths: &[PathBuf], file_name: &str, diagnostics: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let short_name = file_name.strip_suffix(".yaml").map(|stem| format!("{stem}.yml"));
    let is_suite =
        |name: &std::ffi::OsStr| name == file_name || short_name.as_deref().is_some_and(|short| name == short);
    let mut found = indexmap::IndexMap::new();
    for path in paths {
        let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            match entry {
                Ok(entry) if (entry.depth() == 0 || is_suite(entry.file_name())) && entry.path().is_file() => {
                    let key = if paths.len() > 1 { input::real(entry.path()) } else { entry.path().into() };
                    found.entry(key).or_insert(entry.into_path());
                }
                Ok(_) => {}
                Err(error) => {
                    let name = display(error.path().unwrap_or(path));
                    diagnostics.extend(error.io_error().map(|error| input::unreadable(&name, error)));
                }
            }
        }
    }
    found.into_values().collect()
}

/// Runs the suites in parallel.
pub(crate) fn run(files: &[PathBuf], selector: &Selector, now: jiff::Timestamp) -> Vec<Suite> {
    let run_file = |path: &PathBuf| {
        let mut suite = Suite { file: display(path), cases: Vec::new(), diagnostics: Vec::new() };
        let documents = load::documents(path, &mut suite.diagnostics);
        if documents.is_empty() && !suite.is_broken() {
            suite.diagnostics.push(asserts_nothing(&suite.file));
        }
        documents.iter().for_each(|document| run_test(document, path, selector, now, &mut suite));
        suite
    };
    files.par_iter().with_max_len(1).map(run_file).collect()
}

fn asserts_nothing(file: &str) -> Diagnostic {
    Diagnostic::error("bad-suite", format!("{file} expects nothing, so it cannot fail")).help("add `results`")
}

fn run_test(document: &Document, path: &Path, selector: &Selector, now: jiff::Timestamp, suite: &mut Suite) {
    let Some(test) = decode::<file::Test>(document, &[], &mut suite.diagnostics) else { return };
    if test.results.is_empty() && test.checks.is_empty() {
        return suite.diagnostics.push(asserts_nothing(&suite.file).at(document.locate(&yaml::Path::default())));
    }
    let inputs = load::Inputs::read(&test, document, path, &mut suite.diagnostics);
    let observed = evaluate::observe(&test, &inputs, now, &mut suite.diagnostics);
    for expectation in &test.results {
        suite.cases.extend(judge::cases(expectation, document, &inputs, &observed, selector));
    }
    suite.cases.extend(test.checks.iter().flat_map(|check| checks::cases(check, document, &inputs, &observed)));
}
