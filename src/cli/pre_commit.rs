//! What a commit hook must know of git: a file that git does not track is not in the commit.

use std::path::{Path, PathBuf};
use std::process::Command;

use foldhash::HashSet;

use super::console::{Console, Status};
use crate::diagnostic::Diagnostic;
use crate::input::{display, real, reason};
use crate::report::diagnostics::printable;

/// The files below the working folder that are neither staged nor ignored.
#[derive(Default)]
pub(super) struct Untracked(HashSet<PathBuf>);

impl Untracked {
    pub fn list() -> Result<Self, Diagnostic> {
        let failed = |said: &str| {
            Diagnostic::error("usage", "`--pre-commit` cannot ask git for untracked files")
                .quoting(said)
                .help("run it in a git repository")
        };
        let output = Command::new("git").args(["ls-files", "-z", "--others", "--exclude-standard"]).output();
        let output = output.map_err(|error| failed(&reason(&error)))?;
        if !output.status.success() {
            return Err(failed(&String::from_utf8_lossy(&output.stderr)));
        }
        let here = real(Path::new("."));
        Ok(Self(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(|name| here.join(name)).collect()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter()
    }

    /// pre-commit itself passes a hook that only creates files, and one whose files were never added.
    pub fn demand_tracked(&self, outputs: &[PathBuf], console: &Console) -> Status {
        let Some(first) = outputs.iter().find(|path| !self.0.is_empty() && self.0.contains(&real(path))) else {
            return Status::Fine;
        };
        console.say(&format!(
            "precast: rendered output is untracked, such as {}; `git add` it and commit again\n",
            printable(&display(first))
        ));
        Status::Unmet
    }
}
