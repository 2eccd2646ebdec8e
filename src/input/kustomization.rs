//! What precast must know of a kustomization before the real tool builds it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Repository, display, read_file, real};
use crate::diagnostic::Diagnostic;
use crate::resource::CONFIG_API_VERSION;
use crate::yaml::{self, Document, Value, path};

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PLUGIN_LISTS: [&str; 3] = ["transformers", "generators", "validators"];
const RESOURCE_LISTS: [&str; 3] = ["resources", "bases", "components"];

/// A kustomization, first, and every local one that it takes in.
pub(super) struct Kustomization(Vec<Level>);

struct Level {
    folder: PathBuf,
    file: PathBuf,
    document: Option<Arc<Document>>,
}

impl Level {
    fn load(folder: &Path) -> Result<Option<Self>, Diagnostic> {
        let Some(file) = FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file()) else {
            return Ok(None);
        };
        let mut problems = Vec::new();
        let document =
            yaml::read(&read_file(&file)?, &mut problems).into_iter().find(|document| !document.value().is_null());
        problems
            .into_iter()
            .find(Diagnostic::is_error)
            .map_or(Ok(Some(Self { folder: folder.into(), file, document })), Err)
    }

    fn value(&self) -> Value {
        self.document.as_ref().map(|document| document.value().clone()).unwrap_or_default()
    }

    /// Each entry of the lists that can name a folder. kustomize takes their keys in any letter case.
    fn references(&self) -> Vec<(yaml::Path, String)> {
        let value = self.value();
        let names_folders =
            |key: &str| RESOURCE_LISTS.iter().chain(&PLUGIN_LISTS).any(|list| key.eq_ignore_ascii_case(list));
        let lists = value.entries().filter(|(key, _)| names_folders(key));
        let entries = lists.flat_map(|(key, list)| {
            list.items().iter().enumerate().map(move |(at, entry)| (path![key, at], entry.text().to_owned()))
        });
        entries.filter(|(_, entry)| !entry.contains('\n')).collect()
    }

    /// The text without the entries that run `config`, if it has any.
    fn without(&self, config: &Value) -> Option<String> {
        let (before, mut after) = (self.value(), self.value());
        let is_config = |entry: &Value| {
            let file = self.folder.join(entry.text());
            let text = if file.is_file() {
                read_file(&file).ok().map(|source| source.text().to_owned())
            } else {
                entry.as_str().map(Into::into)
            };
            let listed = text.and_then(|text| yaml::parse_value(&text).ok()).unwrap_or_default();
            listed["apiVersion"].text() == CONFIG_API_VERSION && listed["spec"] == config["spec"]
        };
        for list in PLUGIN_LISTS.into_iter().filter(|list| before[*list].as_list().is_some()) {
            let kept: Value = before[list].items().iter().filter(|entry| !is_config(entry)).cloned().collect();
            after.set(&path![list], kept).ok()?;
        }
        (after != before).then(|| Some(self.document.as_ref()?.text_for(&after).ok()?.into_owned()))?
    }
}

/// The file behind a function config, if the kustomization in `folder` lists exactly one of its name.
///
/// kustomize passes a config without its place, which its paths count from, and with its values respelt.
pub(crate) fn listed_config(folder: &Path, config: &Value) -> Option<PathBuf> {
    let references = Level::load(folder).ok()??.references();
    let plugins = references.iter().filter(|(at, _)| PLUGIN_LISTS.iter().any(|list| at[0] == (*list).into()));
    let is_config = |file: &PathBuf| {
        let listed = read_file(file).ok().and_then(|source| yaml::parse_value(source.text()).ok()).unwrap_or_default();
        listed["apiVersion"] == config["apiVersion"] && listed["metadata"]["name"] == config["metadata"]["name"]
    };
    let mut files = plugins.map(|(_, entry)| folder.join(entry)).filter(|file| file.is_file()).filter(is_config);
    files.next().filter(|_| files.next().is_none())
}

impl Kustomization {
    pub fn load(folder: &Path) -> Result<Self, Diagnostic> {
        let mut levels: Vec<Level> = Level::load(folder)?.into_iter().collect();
        let mut seen = foldhash::HashSet::from_iter([real(folder)]);
        let mut next = 0;
        while let Some(level) = levels.get(next) {
            let folders = level.references().into_iter().map(|(_, entry)| level.folder.join(entry));
            let folders: Vec<_> = folders.filter(|folder| folder.is_dir() && seen.insert(real(folder))).collect();
            // A base that does not parse is kustomize's to report: it may lie where precast must not quote from.
            levels.extend(folders.iter().filter_map(|folder| Level::load(folder).ok().flatten()));
            next += 1;
        }
        if levels.is_empty() {
            return Err(super::unreadable(&display(&folder.join(FILE_NAMES[0])), &io::ErrorKind::NotFound.into()));
        }
        Ok(Self(levels))
    }

    pub fn folder(&self) -> &Path {
        &self.0[0].folder
    }

    pub fn is_component(&self) -> bool {
        self.0[0].value()["kind"].text() == "Component"
    }

    /// The real folders that it takes in: bases, components and chart homes.
    pub fn parts(&self) -> Vec<PathBuf> {
        let chart_homes = self
            .0
            .iter()
            .filter_map(|level| Some(level.folder.join(level.value()["helmGlobals"]["chartHome"].as_str()?)));
        self.0[1..].iter().map(|level| level.folder.clone()).chain(chart_homes).map(|folder| real(&folder)).collect()
    }

    /// kustomize keeps files below their kustomization, but takes a base from anywhere.
    pub fn confine(&self, repository: &Repository) -> Result<(), Diagnostic> {
        for level in &self.0 {
            repository.confine(Path::new(""), &level.file)?;
            for (at, entry) in level.references() {
                // A `file://` URL is a git repository on this machine.
                let local = entry.to_lowercase().find("file://").map_or(&*entry, |at| &entry[at + "file://".len()..]);
                let location = level.document.as_ref().map(|document| document.locate(&at));
                repository.confine(&level.folder, local).map_err(|outside| outside.at(location))?;
            }
        }
        Ok(())
    }

    /// A copy that does not list `config`, since precast applies that itself; and the folder to build in it.
    ///
    /// None if it is not listed. Letting kustomize run it instead would let it run any other program too.
    pub fn copy_without(&self, config: &Value) -> io::Result<Option<(tempfile::TempDir, PathBuf)>> {
        let edits: Vec<_> = self.0.iter().filter_map(|level| Some((level, level.without(config)?))).collect();
        if edits.is_empty() {
            return Ok(None);
        }
        let scratch = tempfile::tempdir()?;
        let twin = |path: &Path| {
            scratch.path().join(
                real(path)
                    .components()
                    .filter(|part| matches!(part, std::path::Component::Normal(_)))
                    .collect::<PathBuf>(),
            )
        };
        for level in &self.0 {
            let folder = real(&level.folder);
            let entries = walkdir::WalkDir::new(&folder).into_iter().filter_entry(|entry| entry.file_name() != ".git");
            for entry in entries {
                let entry = entry.map_err(io::Error::other)?;
                let copy = twin(&folder).join(entry.path().strip_prefix(&folder).map_err(io::Error::other)?);
                if entry.file_type().is_dir() {
                    std::fs::create_dir_all(copy)?;
                } else if entry.path().is_file() && real(entry.path()).starts_with(&folder) && !copy.exists() {
                    std::fs::copy(entry.path(), copy)?;
                }
            }
        }
        for (level, text) in edits {
            let copy = twin(&level.folder).join(level.file.file_name().unwrap_or_default());
            // The copy is as read-only as its original.
            std::fs::remove_file(&copy).and_then(|()| std::fs::write(&copy, text))?;
        }
        let folder = twin(self.folder());
        Ok(Some((scratch, folder)))
    }
}
