//! Writes the result over the sources. Derived objects go in one generated file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::file::{Lock, folder_of, target_of};
use super::layout::{GENERATED_HEADER, by_source, derived_text};
use super::order::{self, Keep, Unit};
use super::stream::{self, gather};
use super::update::{Ready, Update, current, folders};
use crate::diagnostic::Diagnostic;
use crate::input::{Repository, display, tidy};
use crate::resource::{GENERATED_FILE, ResourceSet};
use crate::source::Source;

/// Where derived objects go: in the first input's folder.
pub(crate) fn generated_path(inputs: &[PathBuf]) -> PathBuf {
    let first = inputs.first().map_or(Path::new("."), PathBuf::as_path);
    tidy(&if first.is_dir() { first } else { folder_of(first) }.join(GENERATED_FILE))
}

/// The files that are not as rendering leaves them.
pub(crate) fn plan(
    set: &ResourceSet,
    inputs: &[PathBuf],
    repository: &Repository,
) -> Result<Vec<Update>, Vec<Diagnostic>> {
    let units = order::units(set);
    let (sources, derived) = (by_source(&units), derived_text(&units));
    let is_generated = |source: &Source| source.path().is_some_and(|path| path.ends_with(GENERATED_FILE));
    let home = sources.iter().map(|(source, _)| *source).find(|source| is_generated(source));
    let update = |(source, units): (&Arc<Source>, Vec<Unit<'_>>)| {
        let Some(path) = source.path() else {
            let error =
                Diagnostic::error("usage", format!("`--in-place` cannot edit {}, which is no file", source.name()));
            return Err(error.help("write it with `-o DIR` instead"));
        };
        let mut text = edited(source, &units)?;
        let mut has_objects =
            units.iter().flat_map(|unit| unit.resources()).any(|resource| Keep::Everything.keeps(resource));
        if !derived.is_empty() && home.is_some_and(|home| Arc::ptr_eq(home, source)) {
            text = stream::joined(&text, &derived);
            has_objects = true;
        }
        let new = (has_objects || !is_generated(source)).then_some(text);
        let is_changed = new.as_deref() != Some(source.text());
        Ok(is_changed.then(|| Update {
            path: path.into(),
            old: Some(source.encode(source.text())),
            new: new.map(|text| source.encode(&text)),
        }))
    };
    let mut updates = gather(sources.into_par_iter().with_min_len(16).filter_map(|source| update(source).transpose()))?;
    if home.is_none() && !derived.is_empty() {
        let path = repository.confine(Path::new(""), generated_path(inputs)).map_err(|outside| vec![outside])?;
        updates.extend(generated(path, &derived).map_err(|problem| vec![problem])?);
    }
    Ok(updates)
}

/// The source with each unit's text in place of its document's. What is no unit, such as a config, stays.
fn edited(source: &Source, units: &[Unit<'_>]) -> Result<String, Diagnostic> {
    let mut text = String::with_capacity(source.text().len() + 64);
    let mut copied = 0;
    for &unit in units {
        let Unit::Read(document, _) = unit else { continue };
        text.push_str(&source.text()[copied..document.span().start]);
        text.extend(stream::text(unit, Keep::Everything)?.unwrap_or_default());
        copied = document.span().end;
    }
    Ok(text + &source.text()[copied..])
}

/// The generated file, where it was not among the inputs.
fn generated(path: PathBuf, derived: &str) -> Result<Option<Update>, Diagnostic> {
    let (old, new) = (current(&path)?, Some([GENERATED_HEADER, derived].concat().into_bytes()));
    if old.as_ref().is_some_and(|old| !old.starts_with(GENERATED_HEADER.trim_end().as_bytes())) {
        let message = format!("{} is a file that precast did not write", display(&path));
        return Err(Diagnostic::error("foreign-file", message).help("rename it"));
    }
    Ok((old != new).then_some(Update { path, old, new }))
}

/// Makes the updates, unless a source changed since it was read.
pub(crate) fn write(updates: &[Update], repository: &Repository) -> Result<(), Vec<Diagnostic>> {
    if updates.is_empty() {
        return Ok(());
    }
    let locks = repository
        .roots()
        .into_iter()
        .map(Lock::new)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|problem| vec![problem])?;
    if let Some(lock) = locks.first() {
        let targets: Vec<_> = updates.par_iter().with_min_len(64).map(|update| target_of(&update.path)).collect();
        folders(targets.iter().map(PathBuf::as_path)).into_par_iter().for_each(|folder| lock.sweep(folder));
    }
    let ready = Ready::new(updates)?;
    ready.check_unchanged()?;
    ready.commit()
}
