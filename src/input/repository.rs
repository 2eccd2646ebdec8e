//! The folders that paths from manifests, configs and symlinks may reach.

use std::path::{Component, Path, PathBuf};

use crate::diagnostic::Diagnostic;

#[derive(Clone, Debug, Default)]
pub(crate) struct Repository {
    /// Without symlinks.
    roots: Vec<PathBuf>,
    /// Whether a root is known to be a whole repository, and not just the folder that was named.
    is_whole: bool,
    /// Whether a host fixed the root, so that nothing adds to it.
    is_sealed: bool,
}

impl Repository {
    pub fn sealed(root: &Path) -> Self {
        Self { roots: vec![real(root)], is_whole: true, is_sealed: true }
    }

    /// Takes in a path that the user gave: its git root, else its folder.
    pub fn include(&mut self, path: &Path) {
        if self.is_sealed {
            return;
        }
        let folder = real(if path.is_dir() { path } else { path.parent().unwrap_or(path) });
        let git_root = folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).map(Path::to_owned);
        self.is_whole |= git_root.is_some();
        self.roots.push(git_root.unwrap_or(folder));
    }

    /// The distinct roots, in a fixed order.
    pub fn roots(&self) -> std::collections::BTreeSet<&Path> {
        self.roots.iter().map(PathBuf::as_path).collect()
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// `path` as counted from `base`, if it stays inside once symlinks are followed. It need not exist.
    pub fn confine(&self, base: &Path, path: impl AsRef<Path>) -> Result<PathBuf, Diagnostic> {
        let joined = base.join(&path);
        let target = real(&joined);
        let is_inside =
            |root: &PathBuf| target.strip_prefix(root).is_ok_and(|rest| !rest.iter().any(|part| part == ".git"));
        if !self.roots.iter().any(is_inside) {
            let message = format!("{} leads outside the repository", display(path.as_ref()));
            let help = "keep it below the git root, or below the input folder where there is no git repository";
            return Err(Diagnostic::error("outside-repository", message).help(help));
        }
        let tidied = tidy(&joined);
        Ok(if tidied == joined || real(&tidied) == target { tidied } else { target })
    }
}

/// The absolute path with the symlinks of its existing part followed, dangling ones too.
pub(crate) fn real(path: &Path) -> PathBuf {
    fn follow(path: &Path, links_left: u8) -> PathBuf {
        if let Ok(found) = path.canonicalize() {
            return found;
        }
        let mut here = PathBuf::new();
        for part in path.components() {
            here = tidy(&here.join(part));
            if let (Ok(target), 1..) = (here.read_link(), links_left) {
                here = follow(&here.with_file_name(target), links_left - 1);
            }
        }
        here
    }
    follow(&std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into()), 8)
}

/// `path` without `.` and without each `..` that undoes a name.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            _ => tidied.push(part),
        }
    }
    if tidied.as_os_str().is_empty() { ".".into() } else { tidied }
}

/// A path as messages show it: with `/` on every system, and no leading `./`.
pub(crate) fn display(path: &Path) -> String {
    let text = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    text.strip_prefix("./").filter(|rest| !rest.is_empty()).map(str::to_owned).unwrap_or(text)
}
