//! Replaces files so that a kill or a full disk leaves each one whole, old or new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::diagnostic::Diagnostic;
use crate::input::{display, real, reason};

const TEMPORARY_PREFIX: &str = ".precast-";
const TEMPORARY_SUFFIX: &str = ".tmp";

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    let message = format!("cannot write {}: {}", display(path), reason(error));
    Diagnostic::error("unwritable", message).help("check its permissions and the free space, then run again")
}

/// New content that lies ready beside its file. Dropping it changes nothing.
pub(crate) struct Staged {
    temporary: TempPath,
    target: PathBuf,
}

impl Staged {
    /// A symlink stays, and its target is replaced. So do the permissions; a read-only file is refused.
    pub fn new(path: &Path, content: &[u8]) -> Result<Self, Diagnostic> {
        Self::write(path, content).map_err(|error| unwritable(path, &error))
    }

    fn write(path: &Path, content: &[u8]) -> io::Result<Self> {
        let (target, existing) = (target_of(path), fs::metadata(path).ok());
        if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        let create = |name: &Path| {
            let mut options = File::options();
            // Private until it has the permissions of the file that it replaces.
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, if existing.is_some() { 0o600 } else { 0o666 });
            options.write(true).create_new(true).open(name)
        };
        let mut builder = tempfile::Builder::new();
        let mut file = builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX).make_in(folder_of(&target), create)?;
        file.as_file_mut().write_all(content)?;
        if let Some(existing) = existing {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away; anyone else ends up its owner, as with any editor.
                _ = fchown(file.as_file(), Some(existing.uid()), Some(existing.gid()));
            }
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { temporary: file.into_temp_path(), target })
    }

    pub fn commit(self) -> Result<(), Diagnostic> {
        self.temporary.persist(&self.target).map_err(|failed| unwritable(&self.target, &failed.error))
    }
}

/// The file that writing to `path` replaces.
pub(crate) fn target_of(path: &Path) -> PathBuf {
    if path.is_symlink() { real(path) } else { path.to_owned() }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn write_atomically(path: &Path, content: &[u8]) -> Result<(), Diagnostic> {
    Staged::new(path, content)?.commit()
}

/// Keeps other runs from writing below a folder until it is dropped. A kill releases it too.
pub(crate) struct Lock(#[expect(dead_code, reason = "closing it unlocks")] File);

impl Lock {
    /// Waits for the folder, which must exist.
    pub fn new(folder: &Path) -> Result<Self, Diagnostic> {
        let file = if cfg!(unix) { File::open(folder) } else { File::create(folder.join(".precast-lock")) };
        file.and_then(|file| file.lock().map(|()| Self(file))).map_err(|error| unwritable(folder, &error))
    }

    /// Removes what a killed run left in `folder`. While the lock is held, no live run has files there.
    pub fn sweep(&self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX))
            {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
