//! A set of files to create, replace and remove, all or none.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::file::{Staged, folder_of, unwritable};
use super::stream::gather;
use crate::diagnostic::Diagnostic;
use crate::input::display;

/// One file that is not as it should be. None stands for no file.
pub(crate) struct Update {
    pub path: PathBuf,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

/// A file's bytes, if it exists.
pub(super) fn current(path: &Path) -> Result<Option<Vec<u8>>, Diagnostic> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unwritable(path, &error)),
    }
}

/// Updates whose new content lies ready. Dropping them changes nothing.
pub(super) struct Ready<'a>(Vec<(&'a Update, Option<Staged>)>);

impl<'a> Ready<'a> {
    pub fn new(updates: &'a [Update]) -> Result<Self, Vec<Diagnostic>> {
        let stage = |update: &'a Update| {
            Ok((update, update.new.as_ref().map(|new| Staged::new(&update.path, new)).transpose()?))
        };
        // A full disk fails every file alike.
        gather(updates.par_iter().with_min_len(16).map(stage))
            .map(Self)
            .map_err(|problems| problems.into_iter().take(10).collect())
    }

    /// Fails if someone changed a file since it was read, unless they made the same change.
    pub fn check_unchanged(&self) -> Result<(), Vec<Diagnostic>> {
        let check = |(update, _): &(&Update, _)| {
            let now = current(&update.path)?;
            if now == update.old || now == update.new {
                return Ok(());
            }
            let message = format!("{} changed while precast was running", display(&update.path));
            Err(Diagnostic::error("changed-meanwhile", message).help("run again; no file was written"))
        };
        gather(self.0.par_iter().with_min_len(16).map(check)).map(drop)
    }

    /// Removals go first: where letter case does not count, a renamed file is its own successor.
    pub fn commit(self) -> Result<(), Vec<Diagnostic>> {
        let (written, removed): (Vec<_>, Vec<_>) = self.0.into_iter().partition(|(_, staged)| staged.is_some());
        for (update, _) in removed {
            fs::remove_file(&update.path).map_err(|error| vec![unwritable(&update.path, &error)])?;
        }
        gather(written.into_par_iter().with_min_len(16).filter_map(|(_, staged)| staged.map(Staged::commit))).map(drop)
    }
}

/// The distinct folders that hold `paths`, parents first.
pub(super) fn folders<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<&'a Path> {
    let distinct: foldhash::HashSet<_> = paths.map(|path| folder_of(path).as_os_str()).collect();
    let mut folders: Vec<_> = distinct.into_iter().map(Path::new).collect();
    folders.sort_unstable();
    folders
}
