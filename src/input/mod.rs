//! The edge where files, standard input and other tools' output come in.

mod build;
mod kustomization;
mod repository;
mod walk;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

pub(crate) use build::{Chart, Tools};
pub(crate) use kustomization::listed_config;
pub(crate) use repository::{Repository, display, real, tidy};
pub(crate) use walk::{INDEX_FILE, Walk};

use crate::diagnostic::Diagnostic;
use crate::source::{MAX_SOURCE_BYTES, Source};

pub(crate) const STDIN_NAME: &str = "<stdin>";

/// Reads a file. Diagnostics will call it by `path`.
pub(crate) fn read_file(path: &Path) -> Result<Arc<Source>, Diagnostic> {
    let name = display(path);
    let file = std::fs::File::open(path).map_err(|error| unreadable(&name, &error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    Ok(Arc::new(read(name, file, size)?.with_path(path)))
}

pub(crate) fn read_stdin() -> Result<Arc<Source>, Diagnostic> {
    read(STDIN_NAME.into(), io::stdin().lock(), 0).map(Arc::new)
}

fn read(name: String, reader: impl Read, expected_size: u64) -> Result<Source, Diagnostic> {
    if expected_size > MAX_SOURCE_BYTES as u64 {
        return Err(Diagnostic::too_large(&name));
    }
    let mut bytes = Vec::with_capacity(expected_size as usize + 1);
    reader.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&name, &error))?;
    if bytes.len() > MAX_SOURCE_BYTES { Err(Diagnostic::too_large(&name)) } else { Ok(Source::from_bytes(name, bytes)) }
}

pub(crate) fn unreadable(name: &str, error: &io::Error) -> Diagnostic {
    let help = match error.kind() {
        io::ErrorKind::NotFound => "check the path; one in a config counts from the config's folder",
        _ => "check that it can be read, or leave it out with `--exclude`",
    };
    Diagnostic::error("unreadable", format!("cannot read {name}: {}", reason(error))).help(help)
}

/// The system's words for an error, without its number.
pub(crate) fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_lowercase()
}
