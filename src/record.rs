//! The violation record: a file for Git that lists which objects break which rules.
//!
//! Each entry names the file of its object, so that a run on part of a repository can tell an object that is gone
//! from one that it did not read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, any_error};
use crate::input::{self, display, real, tidy};
use crate::output::file::{Lock, folder_of, write_atomically};
use crate::policy::{About, Outcome};
use crate::resource::{CONFIG_API_VERSION, Resource, ResourceSet};
use crate::source::{Location, Source};
use crate::stage::policies::{Findings, Violation};
use crate::yaml::{self, Decoder, Str, Value, to_yaml};

const KIND: &str = "ViolationRecord";
const HEADING: &str = "# Written by `precast check --record`. `--baseline` tolerates what is listed here.\n";

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct RecordFile {
    api_version: Str,
    kind: Str,
    policies: Vec<PolicyEntry>,
}

#[derive(Deserialize, Serialize)]
struct PolicyEntry {
    kind: Str,
    name: Str,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize, Serialize)]
struct Status {
    #[serde(default)]
    violations: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    kind: Str,
    resource: Str,
    #[serde(default)]
    rule: Str,
    /// Counted from the record's folder. Standard input has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<Str>,
}

/// Each violation with the file of its object.
#[derive(Default)]
pub(crate) struct Record(BTreeMap<Violation, Option<Str>>);

impl Record {
    /// An empty file is an empty record. Any other file that is no record is refused, and so never overwritten.
    pub fn parse(source: &Arc<Source>) -> Result<Self, Vec<Diagnostic>> {
        let mut problems = Vec::new();
        let mut documents = yaml::read(source, &mut problems);
        if any_error(&problems) {
            return Err(problems);
        }
        documents.retain(|document| !document.value().is_null());
        let Some(document) = documents.first() else { return Ok(Self::default()) };
        let value = document.value();
        if documents.len() > 1 || (value["apiVersion"].text(), value["kind"].text()) != (CONFIG_API_VERSION, KIND) {
            let message = format!("{} is not a `{CONFIG_API_VERSION}` {KIND}", source.name());
            let help = "name a file that `precast check --record` wrote, or a new one";
            return Err(vec![Diagnostic::error("bad-record", message).at(document.locate(&[])).help(help)]);
        }
        let spelling = |path: &[yaml::Step]| document.spelling(path).map(String::from);
        let decoder = Decoder { code: "bad-record", locate: &|path| Some(document.locate(path)), spelling: &spelling };
        let mut record = Self::default();
        for PolicyEntry { kind: policy_kind, name, status } in decoder.decode::<RecordFile>(value)?.policies {
            for Entry { kind, resource, rule, file } in status.violations {
                record.0.insert(
                    Violation { policy_kind: policy_kind.clone(), policy: name.clone(), kind, resource, rule },
                    file,
                );
            }
        }
        Ok(record)
    }

    pub fn into_baseline(self) -> HashSet<Violation> {
        self.0.into_keys().collect()
    }

    fn into_text(self) -> String {
        let mut policies: Vec<PolicyEntry> = Vec::new();
        for (Violation { policy_kind, policy, kind, resource, rule }, file) in self.0 {
            let entry = Entry { kind, resource, rule, file };
            match policies.last_mut().filter(|last| last.kind == policy_kind && last.name == policy) {
                Some(last) => last.status.violations.push(entry),
                None => policies.push(PolicyEntry {
                    kind: policy_kind,
                    name: policy,
                    status: Status { violations: vec![entry] },
                }),
            }
        }
        let file = RecordFile { api_version: CONFIG_API_VERSION.into(), kind: KIND.into(), policies };
        [HEADING, &to_yaml(&Value::of(&file))].concat()
    }

    fn update(&mut self, findings: &Findings, scope: &Scope) {
        let key = |about: &About| (about.kind.clone(), about.full_name());
        let written = findings.policies.iter().map(|(about, _)| key(about));
        let policies: HashSet<_> = written.chain(findings.iter().map(|(_, it)| key(&it.verdict.rule.policy))).collect();
        let open = findings.iter().filter(|(_, it)| it.verdict.outcome == Outcome::Undecided);
        let open: HashSet<_> = open.map(|(object, it)| Violation::new(&it.verdict.rule, &object.resource)).collect();
        self.0.retain(|violation, file| {
            if !scope.objects.contains(&(violation.kind.clone(), violation.resource.clone())) {
                return !file.as_ref().is_some_and(|file| scope.has_seen_all_of(file));
            }
            let is_judged = policies.contains(&(violation.policy_kind.clone(), violation.policy.clone()));
            !is_judged || open.contains(violation) || file.as_ref().is_some_and(|file| scope.is_elsewhere(file))
        });
        for (object, finding) in findings.violations() {
            let location = || object.trigger.clone().or_else(|| object.resource.locate(&[]));
            let violation = Violation::new(&finding.verdict.rule, &object.resource);
            self.0.entry(violation).or_insert_with(|| scope.name_of(&location()?));
        }
    }
}

/// The part of the repository that a run has seen.
struct Scope {
    /// The record's folder. Like all paths here, it has no symlinks.
    folder: PathBuf,
    inputs: Vec<PathBuf>,
    /// The files that objects were read from, by the names of their sources.
    files: HashMap<String, PathBuf>,
    read: HashSet<PathBuf>,
    /// The kind and name of each object.
    objects: HashSet<(Str, Str)>,
}

impl Scope {
    fn new(folder: &Path, inputs: &[PathBuf], set: &ResourceSet, findings: &Findings) -> Self {
        let mut files = HashMap::default();
        for source in set.documents().iter().map(|document| document.source()) {
            if !files.contains_key(source.name()) {
                files.extend(file_of(source).map(|file| (source.name().to_owned(), file)));
            }
        }
        let written = set.iter().map(|(_, resource)| resource).filter(|resource| !resource.is_omitted());
        let resources = written.chain(findings.objects.iter().map(|object| &object.resource));
        let name = |resource: &Resource| (resource.identity().kind.clone(), Violation::name_of(resource));
        Self {
            folder: real(folder),
            inputs: inputs.iter().map(|input| real(input)).collect(),
            read: files.values().cloned().collect(),
            files,
            objects: resources.map(name).collect(),
        }
    }

    fn path_of(&self, file: &str) -> PathBuf {
        tidy(&self.folder.join(file))
    }

    fn covers(&self, path: &Path) -> bool {
        self.read.contains(path) || path.ancestors().any(|above| self.inputs.iter().any(|input| input == above))
    }

    /// Whether every object that is in `file` today was in the run. An excluded file's were not.
    fn has_seen_all_of(&self, file: &str) -> bool {
        let path = self.path_of(file);
        let is_blank = || {
            let mut problems = Vec::new();
            let documents = input::read_file(&path).map(|source| yaml::read(&source, &mut problems));
            documents.is_ok_and(|documents| documents.iter().all(|it| it.value().is_null())) && problems.is_empty()
        };
        self.read.contains(&path) || self.covers(&path) && (!path.exists() || path.is_file() && is_blank())
    }

    /// Whether `file` may still hold a namesake of an object in the run, as another overlay does.
    fn is_elsewhere(&self, file: &str) -> bool {
        let path = self.path_of(file);
        !self.covers(&path) && path.exists()
    }

    /// The file of `location`, counted from the record's folder.
    fn name_of(&self, location: &Location) -> Option<Str> {
        let file = self.files.get(location.file()).cloned().or_else(|| file_of(location.source()))?;
        let (depth, inner) =
            self.folder.ancestors().enumerate().find_map(|(depth, it)| Some((depth, file.strip_prefix(it).ok()?)))?;
        Some(display(&tidy(&std::iter::repeat_n("..", depth).collect::<PathBuf>().join(inner))).into())
    }
}

/// The file that a source was read from, or the folder that a tool built it from.
fn file_of(source: &Source) -> Option<PathBuf> {
    source.path().or(source.folder()).map(real)
}

/// Brings the record at `path` up to date with a run on `inputs`. Runs at the same time take turns.
pub(crate) fn update(
    path: &Path,
    inputs: &[PathBuf],
    set: &ResourceSet,
    findings: &Findings,
) -> Result<(), Vec<Diagnostic>> {
    let folder = folder_of(path);
    std::fs::create_dir_all(folder).map_err(|error| vec![crate::output::file::unwritable(path, &error)])?;
    let lock = Lock::new(folder).map_err(|error| vec![error])?;
    lock.sweep(folder_of(&crate::output::file::target_of(path)));
    let source = path.exists().then(|| input::read_file(path)).transpose().map_err(|error| vec![error])?;
    let mut record = source.as_ref().map(Record::parse).transpose()?.unwrap_or_default();
    record.update(findings, &Scope::new(folder, inputs, set, findings));
    let text = record.into_text();
    if source.is_some_and(|source| source.text().lines().eq(text.lines())) {
        return Ok(());
    }
    write_atomically(path, text.as_bytes()).map_err(|error| vec![error])
}
