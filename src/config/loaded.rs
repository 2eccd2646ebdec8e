//! Finds and reads the config.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{File, Spec};
use crate::diagnostic::Diagnostic;
use crate::input::{Repository, read_file, tidy};
use crate::resource::CONFIG_API_VERSION;
use crate::source::Location;
use crate::yaml::{self, Decoder, Document, Placed, Step, Value, path};

pub(crate) const FILE_NAME: &str = "precast.yaml";
const FILE_NAMES: [&str; 2] = [FILE_NAME, "precast.yml"];

/// A config, without the parts that were reported as faulty.
pub(crate) struct Loaded {
    pub spec: Spec,
    /// What its paths count from.
    pub folder: PathBuf,
    /// Null where there is no config.
    pub value: Value,
    /// The document, and the path to the config in it.
    place: Option<(Arc<Document>, yaml::Path)>,
}

impl Default for Loaded {
    fn default() -> Self {
        Self { spec: Spec::default(), folder: ".".into(), value: Value::Null, place: None }
    }
}

impl Loaded {
    /// The config that `path` holds or is.
    pub fn find(path: &Path) -> Option<PathBuf> {
        if path.file_name().is_some_and(|name| FILE_NAMES.iter().any(|known| name == *known)) {
            return Some(path.into());
        }
        FILE_NAMES.iter().map(|name| tidy(&path.join(name))).find(|file| file.symlink_metadata().is_ok())
    }

    pub fn read(file: &Path, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let empty = Self { folder: tidy(&file.join("..")), ..Self::default() };
        let problems_before = diagnostics.len();
        let Ok(source) = read_file(file).map_err(|unreadable| diagnostics.push(unreadable)) else { return empty };
        let mut documents = yaml::read(&source, diagnostics);
        documents.retain(|document| !document.value().is_null());
        let error =
            |message: String| Diagnostic::error("bad-config", message).help("`precast init` writes one to start from");
        match &documents[..] {
            [document] => return Self::decode(document, yaml::Path::default(), empty.folder, diagnostics),
            [_, second, ..] => diagnostics.push(error("a config is one document".into()).at(second.locate(&[]))),
            [] if diagnostics.len() == problems_before => {
                diagnostics.push(error(format!("{} is empty", source.name())))
            }
            [] => {}
        }
        empty
    }

    /// The config at `at` in `document`.
    pub fn decode(
        document: &Arc<Document>,
        at: yaml::Path,
        folder: PathBuf,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let value = document.value()[&at].clone();
        let is_own_file = document.source().path().is_some();
        let mut loaded =
            Self { spec: Spec::default(), folder, value: value.clone(), place: Some((document.clone(), at.clone())) };
        let spelling = |path: &[Step]| {
            // A host has already turned `1.30` into `1.3`.
            let is_trusted = is_own_file || !matches!(value.at(path), Some(Value::Float(_)));
            document.spelling(&at.join(path)).filter(|_| is_trusted).map(Into::into)
        };
        let (file, problems) = Decoder { code: "bad-config", locate: &|path| loaded.locate(path), spelling: &spelling }
            .salvage::<File>(&value);
        diagnostics.extend(problems);
        let Some(file) = file else { return loaded };
        for (key, found, wanted) in
            [("apiVersion", &file.api_version, CONFIG_API_VERSION), ("kind", &file.kind, "Render")]
        {
            if found != wanted {
                let error =
                    Diagnostic::error("bad-config", format!("this precast reads configs with `{key}: {wanted}`"));
                diagnostics.push(
                    error.at(loaded.locate(&path![key])).help("set it, or upgrade precast if the config is newer"),
                );
            }
        }
        loaded.spec = file.spec;
        loaded
    }

    pub fn locate(&self, path: &[Step]) -> Option<Location> {
        self.place.as_ref().map(|(document, at)| document.locate(&at.join(path)))
    }

    /// A path that the config gives, if it stays in the repository.
    pub fn path(&self, path: &Placed<String>, repository: &Repository) -> Result<PathBuf, Diagnostic> {
        repository.confine(&self.folder, &path.value).map_err(|outside| outside.at(self.locate(&path.path)))
    }
}
