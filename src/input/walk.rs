//! Finds and reads the manifests below the input paths, folders in parallel.

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use globset::GlobSet;
use rayon::prelude::*;

use super::build::Tools;
use super::kustomization::{self, Kustomization};
use super::{Repository, display, read_file, read_stdin, real, unreadable};
use crate::diagnostic::Diagnostic;
use crate::source::Source;
use crate::yaml::{self, Document};

/// Lists what precast wrote in an output folder. No GitOps tool takes this name for a manifest.
pub(crate) const INDEX_FILE: &str = ".precast-index";

/// Where to look, and what to pass over.
pub(crate) struct Walk<'a> {
    pub repository: &'a Repository,
    /// Each set of globs with the folder that it counts from, beside the input path itself.
    pub excluded: &'a [(PathBuf, GlobSet)],
    /// Files and folders with another job in the run: the output, policies, a baseline.
    pub skipped: &'a [PathBuf],
    /// None reads kustomizations and charts as loose files.
    pub tools: Option<&'a Tools>,
}

enum Found {
    Read(Arc<Source>, Vec<Arc<Document>>, Vec<Diagnostic>),
    Kustomization(Box<Kustomization>),
    Chart(PathBuf),
    Problem(Box<Diagnostic>),
}

/// One input path, as typed and as it really is.
struct Root<'a> {
    path: &'a Path,
    real: PathBuf,
    excluded: Vec<(PathBuf, &'a GlobSet)>,
    skipped: &'a HashSet<PathBuf>,
}

impl Root<'_> {
    fn passes_over(&self, path: &Path) -> bool {
        if self.excluded.is_empty() && self.skipped.is_empty() {
            return false;
        }
        let inner = path.strip_prefix(self.path).unwrap_or(path);
        let absolute = self.real.join(inner);
        self.skipped.contains(&absolute)
            || self.excluded.iter().any(|(base, globs)| {
                globs.is_match(inner)
                    || globs.is_match(&absolute)
                    || absolute.strip_prefix(base).is_ok_and(|rest| globs.is_match(rest))
            })
    }
}

impl Walk<'_> {
    /// The documents of each file, in path order. `-` is standard input.
    pub fn read(&self, paths: &[PathBuf], diagnostics: &mut Vec<Diagnostic>) -> Vec<Vec<Arc<Document>>> {
        let skipped: HashSet<_> = self.skipped.iter().map(|path| real(path)).collect();
        let excluded: Vec<_> = self
            .excluded
            .iter()
            .filter(|(_, globs)| !globs.is_empty())
            .map(|(base, globs)| (real(base), globs))
            .collect();
        let mut given = HashSet::default();
        let roots =
            paths.iter().map(|path| Root { path, real: real(path), excluded: excluded.clone(), skipped: &skipped });
        let roots: Vec<_> = roots.filter(|root| given.insert(root.real.clone())).collect();
        let found: Vec<Vec<Found>> = roots.par_iter().map(|root| self.read_root(root)).collect();

        let mut found: Vec<Found> =
            if roots.len() > 1 { without_repeats(&roots, found) } else { found.into_iter().flatten().collect() };
        if let Some(tools) =
            self.tools.filter(|_| found.iter().any(|found| matches!(found, Found::Kustomization(_) | Found::Chart(_))))
        {
            found = build(found, tools, self.repository, &given);
        }
        let mut files = Vec::with_capacity(found.len());
        for found in found {
            match found {
                Found::Read(_, documents, problems) => {
                    files.push(documents);
                    diagnostics.extend(problems);
                }
                Found::Problem(problem) => diagnostics.push(*problem),
                Found::Kustomization(_) | Found::Chart(_) => {}
            }
        }
        files
    }

    fn read_root(&self, root: &Root<'_>) -> Vec<Found> {
        let builds_folder = root.path.file_name().is_some_and(|name| self.tools.is_some() && is_build_file(name));
        match root.path {
            path if path == Path::new("-") => vec![parse(read_stdin())],
            path if path.is_dir() => self.read_folder(root, path, &[]),
            path if builds_folder && path.is_file() => self.read_folder(root, &super::tidy(&path.join("..")), &[]),
            path if root.excluded.iter().any(|(_, globs)| globs.is_match(super::tidy(path))) => Vec::new(),
            path => vec![parse(read_file(path))],
        }
    }

    /// `linked` holds the real folders that symlinks led into on the way here.
    fn read_folder(&self, root: &Root<'_>, folder: &Path, linked: &[PathBuf]) -> Vec<Found> {
        let list = || {
            fs::read_dir(folder)?
                .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
                .collect()
        };
        let mut entries: Vec<_> = match list() {
            Ok(entries) => entries,
            Err(error) => return vec![problem(unreadable(&display(folder), &error))],
        };
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let has = |name: &str| entries.iter().any(|(entry, _)| entry == name);
        if folder != root.path && has(INDEX_FILE) {
            return Vec::new();
        }
        if self.tools.is_some() {
            let is_used = |name: &str| has(name) && !root.passes_over(&folder.join(name));
            if kustomization::FILE_NAMES.into_iter().any(is_used) {
                return vec![
                    Kustomization::load(folder).map_or_else(problem, |found| Found::Kustomization(found.into())),
                ];
            }
            if is_used(CHART_FILE) {
                return vec![Found::Chart(folder.into())];
            }
        }
        entries.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"."));
        let read = |(name, kind): &(_, FileType)| self.read_entry(root, &folder.join(name), *kind, linked);
        if entries.len() > 2 {
            entries.par_iter().flat_map_iter(read).collect()
        } else {
            entries.iter().flat_map(read).collect()
        }
    }

    fn read_entry(&self, root: &Root<'_>, path: &Path, kind: FileType, linked: &[PathBuf]) -> Vec<Found> {
        let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
        if !is_folder && !is_manifest_name(path) || root.passes_over(path) {
            return Vec::new();
        }
        if !kind.is_symlink() {
            return match is_folder {
                true => self.read_folder(root, path, linked),
                false => kind.is_file().then(|| parse(read_file(path))).into_iter().collect(),
            };
        }
        if let Err(outside) = self.repository.confine(Path::new(""), path) {
            return vec![problem(outside)];
        }
        let target = real(path);
        if !is_folder {
            // Opening a pipe would wait for ever; a dangling link is reported.
            return (target.is_file() || !target.exists()).then(|| parse(read_file(path))).into_iter().collect();
        }
        // A link to what is read anyway, or back up the way, adds nothing.
        let is_seen = |inner: &Path| !inner.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
        let mut walked = linked.iter().chain([&root.real]);
        if walked.any(|folder| folder.starts_with(&target) || target.strip_prefix(folder).is_ok_and(is_seen)) {
            return Vec::new();
        }
        self.read_folder(root, path, &[linked, &[target]].concat())
    }
}

const CHART_FILE: &str = "Chart.yaml";

fn is_build_file(name: &OsStr) -> bool {
    name == CHART_FILE || kustomization::FILE_NAMES.iter().any(|file| name == *file)
}

fn is_manifest_name(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn problem(diagnostic: Diagnostic) -> Found {
    Found::Problem(diagnostic.into())
}

fn parse(source: Result<Arc<Source>, Diagnostic>) -> Found {
    source.map_or_else(problem, |source| {
        let mut problems = Vec::new();
        let documents = yaml::read(&source, &mut problems);
        Found::Read(source, documents, problems)
    })
}

/// Where input paths overlap, a file counts once.
fn without_repeats(roots: &[Root<'_>], found: Vec<Vec<Found>>) -> Vec<Found> {
    let reals: HashSet<&Path> = roots.iter().map(|root| root.real.as_path()).collect();
    if !roots.iter().any(|root| root.real.ancestors().skip(1).any(|above| reals.contains(above))) {
        return found.into_iter().flatten().collect();
    }
    let mut seen = HashSet::default();
    let is_new = |found: &Found| {
        let path = match found {
            Found::Read(source, ..) => source.path(),
            Found::Kustomization(kustomization) => Some(kustomization.folder()),
            Found::Chart(folder) => Some(folder.as_path()),
            Found::Problem(_) => None,
        };
        path.is_none_or(|path| seen.insert(real(path)))
    };
    found.into_iter().flatten().filter(is_new).collect()
}

/// Runs the tools. A base or component that an overlay takes in is built through that overlay alone.
fn build(found: Vec<Found>, tools: &Tools, repository: &Repository, given: &HashSet<PathBuf>) -> Vec<Found> {
    let parts =
        found.iter().flat_map(|found| if let Found::Kustomization(found) = found { found.parts() } else { Vec::new() });
    let parts: HashSet<PathBuf> = parts.filter(|part| !given.contains(part)).collect();
    let is_part = |folder: &Path| {
        real(folder).ancestors().take_while(|above| !given.contains(*above)).any(|above| parts.contains(above))
    };
    let run = |found: Found| match found {
        Found::Kustomization(found)
            if parts.contains(&real(found.folder()))
                || found.is_component() && !given.contains(&real(found.folder())) =>
        {
            None
        }
        Found::Kustomization(found) => Some(parse(tools.kustomize(&found, repository))),
        Found::Chart(folder) if is_part(&folder) => None,
        Found::Chart(folder) => Some(parse(tools.helm(&folder, repository))),
        other => Some(other),
    };
    found.into_par_iter().with_max_len(1).filter_map(run).collect()
}
