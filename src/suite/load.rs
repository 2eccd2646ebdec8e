//! Reads the files that a suite names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::file::{File, GlobalEntry, Test};
use crate::diagnostic::Diagnostic;
use crate::expr::jmespath::search_value;
use crate::input::{self, Repository, Walk};
use crate::output::file::folder_of;
use crate::policy::load::{given, objects_in};
use crate::policy::{Mocks, Response};
use crate::resource::{Cause, Identity, Resource, ResourceSet};
use crate::yaml::{self, Document, Map, Value, path};

/// Everything that a suite is run on.
#[derive(Default)]
pub(super) struct Inputs {
    pub policies: Vec<Resource>,
    pub resources: ResourceSet,
    /// Each with its path as the suite writes it.
    pub payloads: Vec<(String, Value)>,
    pub mocks: Mocks,
    /// The patched and generated objects, by their file's path as the suite writes it.
    pub expected: HashMap<String, Vec<Value>>,
}

/// The documents of a file that are not empty.
pub(super) fn documents(path: &Path, diagnostics: &mut Vec<Diagnostic>) -> Vec<Arc<Document>> {
    let source = input::read_file(path).map_err(|error| diagnostics.push(error));
    let documents = source.map(|source| yaml::read(&source, diagnostics)).unwrap_or_default();
    documents.into_iter().filter(|document| !document.value().is_null()).collect()
}

/// Kyverno's CLI puts every object in a namespace, whatever its scope.
pub(super) fn in_namespace(object: &Value) -> Value {
    let (mut object, at) = (object.clone(), path!["metadata", "namespace"]);
    if object[&at].text().is_empty() {
        _ = object.set(&at, "default");
    }
    object
}

struct Reader<'a> {
    suite: &'a Document,
    folder: &'a Path,
    repository: Repository,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Reader<'_> {
    /// Suites reach up for their policies, so only a git root can bound them.
    fn resolve(&self, written: &str) -> Result<PathBuf, Diagnostic> {
        if written.contains("://") {
            let message = format!("{written} is a URL, and precast opens no connection");
            return Err(Diagnostic::error("bad-suite", message).help("save the file beside the suite"));
        }
        match self.repository.is_whole() {
            true => self.repository.confine(self.folder, written),
            false => Ok(self.folder.join(written)),
        }
    }

    /// The documents in the files and folders that are named. One that is named twice counts once.
    fn read<'f>(&mut self, files: impl IntoIterator<Item = &'f File>) -> Vec<Arc<Document>> {
        let (mut seen, mut read) = (HashSet::default(), Vec::new());
        for file in files.into_iter().filter(|file| !file.is_empty() && seen.insert(file.as_str())) {
            let mut found = Vec::new();
            match self.resolve(file) {
                Ok(path) if path.is_dir() => {
                    let mut repository = self.repository.clone();
                    repository.include(&path);
                    let walk = Walk { repository: &repository, excluded: &[], skipped: &[], tools: None };
                    let is_input = |it: &Arc<Document>| !it.value().is_null() && it.value()["kind"].text() != "Test";
                    read.extend(walk.read(&[path], &mut found).into_iter().flatten().filter(is_input));
                }
                Ok(path) => read.extend(documents(&path, &mut found)),
                Err(refusal) => found.push(refusal),
            }
            let place = |it: Diagnostic| if it.location.is_some() { it } else { it.at(self.suite.locate(&file.path)) };
            self.diagnostics.extend(found.into_iter().map(place));
        }
        read
    }

    fn objects<'f>(&mut self, files: impl IntoIterator<Item = &'f File>) -> Vec<Value> {
        self.read(files).iter().flat_map(|document| objects_in(document)).cloned().collect()
    }

    fn resources(&mut self, test: &Test) -> ResourceSet {
        let (mut set, mut seen) = (ResourceSet::default(), HashSet::default());
        for document in self.read(&test.resources) {
            let cause = Cause::new("a test resource", document.locate(&[]));
            for object in objects_in(&document).filter(|it| !it["kind"].text().is_empty()).map(in_namespace) {
                let identity = Identity::stated_by(&object);
                if identity.name.is_empty() || seen.insert((identity.clone(), object["apiVersion"].text().to_owned())) {
                    set.add(&cause, object);
                } else {
                    let repeat =
                        Diagnostic::warning("bad-suite", format!("{identity} is defined twice, and the first holds"));
                    self.diagnostics.push(repeat.at(cause.location()).help("rename or remove one"));
                }
            }
        }
        set
    }

    fn mocks(&mut self, test: &Test) -> Mocks {
        let mut mocks = Mocks::default();
        for document in self.read(&test.variables) {
            mocks.read_values(&document, &[], self.diagnostics);
        }
        if !test.values.is_null() {
            mocks.read_values(self.suite, &path!["values"], self.diagnostics);
        }
        for document in self.read(&test.user_info) {
            mocks.read_user_info(&document, self.diagnostics);
        }
        mocks.has_cluster = !test.cluster_resources.is_empty();
        for file in test.context.iter().chain(&test.cluster_resources) {
            for document in self.read([file]) {
                let definitions = mocks.read_context(&document, self.diagnostics).into_iter();
                let definitions: Vec<_> = definitions.map(|value| File { value, path: file.path.clone() }).collect();
                self.objects(&definitions).iter().for_each(|definition| mocks.add_object(definition));
            }
        }
        let sources = test.results.iter().flat_map(|expectation| &expectation.clone_source_resource);
        for object in self.objects(test.target_resources.iter().chain(&test.param_resources).chain(sources)) {
            mocks.add_object(&in_namespace(&object));
        }
        mocks.responses.extend(test.api_call_responses.iter().map(|call| Response {
            method: call.method.clone(),
            url: call.url.trim().into(),
            status: call.response.status_code.unwrap_or(200),
            body: call.response.body.clone(),
        }));
        for entry in &test.global_context_entries {
            match projected(entry) {
                Ok(data) => drop(mocks.global_entries.insert(entry.name.clone(), data)),
                Err(reason) => self.diagnostics.push(
                    Diagnostic::error("bad-suite", reason)
                        .at(self.suite.locate(&entry.path))
                        .help("correct the expression"),
                ),
            }
        }
        mocks
    }
}

fn projected(entry: &GlobalEntry) -> Result<Value, String> {
    let root =
        entry.field_path.as_ref().map_or_else(|| Ok(entry.data.clone()), |path| search_value(path, &entry.data))?;
    if entry.projections.is_empty() {
        return Ok(root);
    }
    let parts = entry.projections.iter().map(|it| Ok((it.name.clone(), search_value(&it.path, &root)?)));
    parts.collect::<Result<Map, _>>().map(Value::Map)
}

impl Inputs {
    pub fn read(test: &Test, suite: &Document, path: &Path, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut reader = Reader { suite, folder: folder_of(path), repository: Repository::default(), diagnostics };
        reader.repository.include(path);
        let mut inputs = Self { mocks: reader.mocks(test), resources: reader.resources(test), ..Self::default() };
        for (_, definition) in inputs.resources.of_kind("apiextensions.k8s.io", "CustomResourceDefinition") {
            inputs.mocks.add_object(definition.value());
        }
        let policies = reader.read(test.policies.iter().chain(&test.exceptions));
        inputs.policies = given(&[policies], &mut inputs.mocks, reader.diagnostics);
        for file in &test.json_payload {
            inputs.payloads.extend(reader.read([file]).iter().map(|it| (file.value.clone(), it.value().clone())));
        }
        for file in test.results.iter().flat_map(|expectation| expectation.expected_files()) {
            inputs.expected.entry(file.value.clone()).or_insert_with(|| reader.objects([file]));
        }
        inputs
    }
}
