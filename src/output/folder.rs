//! Keeps an output folder up to date. Its index says which files are precast's to replace and remove.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use rayon::prelude::*;

use super::file::{Lock, unwritable, write_atomically};
use super::layout::Files;
use super::stream::gather;
use super::update::{Ready, Update, current, folders};
use crate::diagnostic::Diagnostic;
use crate::input::{INDEX_FILE, display, read_file, real};
use crate::source::Location;

const INDEX_HEADER: &str = "# precast output index, version 1";

type Names = BTreeSet<String>;

/// What must happen for a folder to hold the given files.
pub(crate) struct Folder {
    path: PathBuf,
    indexed: Names,
    wanted: Names,
    pub updates: Vec<Update>,
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |part: Component<'_>| matches!(part, Component::Normal(part) if part != ".git");
    !name.is_empty()
        && name != INDEX_FILE
        && !name.contains(char::is_control)
        && Path::new(name).components().all(is_plain)
}

fn read_index(folder: &Path) -> Result<Names, Diagnostic> {
    let path = folder.join(INDEX_FILE);
    if path.symlink_metadata().is_err() {
        return Ok(Names::new());
    }
    refuse_link(&path)?;
    let source = read_file(&path)?;
    let mut offset = 0;
    let mut names = Names::new();
    for (number, line) in source.text().split_inclusive('\n').enumerate() {
        let name = line.trim_end_matches(['\r', '\n']);
        let is_conflict = ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| name.starts_with(marker));
        if number == 0 && name != INDEX_HEADER
            || number > 0 && !name.is_empty() && (is_conflict || !is_plain_name(name))
        {
            let error = Diagnostic::error("bad-index", "the output index is damaged, or from a newer precast");
            let help = "restore it, keeping both sides of a merge conflict, or remove the output folder";
            return Err(error.at(Location::new(&source, offset..offset + name.len())).help(help));
        }
        names.extend((number > 0 && !name.is_empty()).then(|| name.to_owned()));
        offset += line.len();
    }
    Ok(names)
}

fn index_text<'a>(names: impl Iterator<Item = &'a String>) -> Vec<u8> {
    names.fold(format!("{INDEX_HEADER}\n"), |text, name| text + name + "\n").into()
}

fn not_ours(path: &Path, what: &str) -> Diagnostic {
    let message = format!("{} is {what} that precast did not write", display(path));
    Diagnostic::error("foreign-file", message).help("move it away, or choose another output folder")
}

/// A link could lead a write anywhere.
fn refuse_link(path: &Path) -> Result<(), Diagnostic> {
    if path.is_symlink() { Err(not_ours(path, "a symlink")) } else { Ok(()) }
}

impl Folder {
    /// Refuses a folder that is also read, whose output would be the next run's input.
    pub fn check_apart(path: &Path, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
        let Some(input) = inputs.iter().find(|input| *input != Path::new("-") && real(input).starts_with(real(path)))
        else {
            return Ok(());
        };
        let message = format!("the input `{}` lies in the output folder `{}`", display(input), display(path));
        Err(Diagnostic::error("usage", message).help("choose another folder, or use `--in-place`"))
    }

    /// Compares the folder with `files`, and changes nothing.
    pub fn plan(path: &Path, files: Files) -> Result<Self, Vec<Diagnostic>> {
        let indexed = read_index(path).map_err(|damaged| vec![damaged])?;
        let mut folded = foldhash::HashSet::default();
        if let Some((name, _)) =
            files.iter().find(|(name, _)| !is_plain_name(name) || !folded.insert(name.to_lowercase()))
        {
            let message = format!("`{name}` is no portable file name, or differs from another only in letter case");
            return Err(vec![
                Diagnostic::error("unwritable", message).help("rename the source, or use `--layout object`"),
            ]);
        }
        let wanted: Names = files.iter().map(|(name, _)| name.clone()).collect();
        let inner = folders(indexed.union(&wanted).filter(|name| name.contains('/')).map(Path::new));
        let mut inner =
            inner.iter().flat_map(|folder| folder.ancestors()).filter(|folder| !folder.as_os_str().is_empty());
        inner.try_for_each(|folder| refuse_link(&path.join(folder))).map_err(|link| vec![link])?;

        let stale: Vec<_> = indexed.difference(&wanted).map(|name| (name.clone(), None)).collect();
        let compare = |(name, new): (String, Option<Vec<u8>>)| {
            let path = path.join(&name);
            let old = match path.symlink_metadata() {
                Err(_) => None,
                Ok(found) if found.is_file() && indexed.contains(&name) => current(&path)?,
                Ok(_) if new.is_none() => None,
                Ok(found) => return Err(not_ours(&path, if found.is_symlink() { "a symlink" } else { "a file" })),
            };
            Ok((old != new).then_some(Update { path, old, new }))
        };
        let all = files.into_par_iter().map(|(name, content)| (name, Some(content))).chain(stale);
        let updates = gather(all.with_min_len(16).filter_map(|file| compare(file).transpose()))?;
        Ok(Self { path: path.into(), indexed, wanted, updates })
    }

    pub fn is_index_stale(&self) -> bool {
        self.indexed != self.wanted
    }

    /// The files that the folder should hold, with its index.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.wanted.iter().map(String::as_str).chain([INDEX_FILE]).map(|name| self.path.join(name))
    }

    /// Makes the folder hold `files`, and says what that took.
    pub fn write(path: &Path, files: Files) -> Result<Self, Vec<Diagnostic>> {
        let create = |folder: &Path| fs::create_dir_all(folder).map_err(|error| vec![unwritable(folder, &error)]);
        create(path)?;
        let lock = Lock::new(path).map_err(|problem| vec![problem])?;
        let folder = Self::plan(path, files)?;
        let known: Vec<_> = folder
            .indexed
            .union(&folder.wanted)
            .filter(|name| name.contains('/'))
            .map(|name| path.join(name))
            .collect();
        let known = folders(known.iter().map(PathBuf::as_path));
        known.iter().chain([&path]).for_each(|inner| lock.sweep(inner));
        let written = folder.updates.iter().filter(|update| update.new.is_some()).map(|update| update.path.as_path());
        let done = folders(written).into_iter().try_for_each(create).and_then(|()| folder.commit());
        for inner in known.iter().rev() {
            inner
                .ancestors()
                .take_while(|above| *above != path)
                .take_while(|above| fs::remove_dir(above).is_ok())
                .for_each(drop);
        }
        done.map(|()| folder)
    }

    fn commit(&self) -> Result<(), Vec<Diagnostic>> {
        let write_index =
            |text: Vec<u8>| write_atomically(&self.path.join(INDEX_FILE), &text).map_err(|problem| vec![problem]);
        let ready = Ready::new(&self.updates)?;
        // Each file is in the index before it exists, so that the run after a kill knows it.
        if !self.wanted.is_subset(&self.indexed) {
            write_index(index_text(self.indexed.union(&self.wanted)))?;
        }
        ready.commit()?;
        if !self.indexed.is_subset(&self.wanted) {
            write_index(index_text(self.wanted.iter()))?;
        }
        Ok(())
    }
}
