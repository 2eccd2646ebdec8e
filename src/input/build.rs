//! Runs kustomize and Helm. Nothing from a config or manifest can become one of their options.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use super::kustomization::Kustomization;
use super::{Repository, display, real, reason};
use crate::diagnostic::Diagnostic;
use crate::resource::KubeVersion;
use crate::source::Source;
use crate::yaml::Value;

/// How to build one chart, or every chart.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chart {
    pub folder: Option<PathBuf>,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub values: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tools {
    /// From the command line only.
    pub kustomize_args: Vec<OsString>,
    /// From the command line only.
    pub helm_args: Vec<OsString>,
    pub charts: Vec<Chart>,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub kube_version: Option<KubeVersion>,
    pub api_versions: Option<String>,
    /// The config in force, which a kustomization may list too.
    pub config: Value,
}

impl Tools {
    pub(super) fn kustomize(&self, found: &Kustomization, repository: &Repository) -> Result<Arc<Source>, Diagnostic> {
        // Outside git there is no telling where an overlay's repository ends.
        if repository.is_whole() {
            found.confine(repository)?;
        }
        let copy =
            found.copy_without(&self.config).map_err(|error| super::unreadable(&display(found.folder()), &error))?;
        let folder = copy.as_ref().map_or_else(|| real(found.folder()), |(_, folder)| folder.clone());
        let attempt =
            |program: &str, verb: &str| run(Command::new(program).arg(verb).args(&self.kustomize_args).arg(&folder));
        let output = attempt("kustomize", "build").or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => attempt("kubectl", "kustomize"),
            _ => Err(error),
        });
        source_of("kustomize", found.folder(), output)
    }

    pub(super) fn helm(&self, folder: &Path, repository: &Repository) -> Result<Arc<Source>, Diagnostic> {
        // Helm follows a chart's symlinks wherever they lead.
        let entries = walkdir::WalkDir::new(folder).follow_links(true).into_iter().flatten();
        for link in entries.filter(walkdir::DirEntry::path_is_symlink) {
            repository.confine(Path::new(""), link.path())?;
        }
        let absolute = real(folder);
        let charts = self.charts.iter().filter(|chart| chart.folder.as_ref().is_none_or(|own| real(own) == absolute));
        let last = |field: fn(&Chart) -> &Option<String>, fallback: &Option<String>| {
            charts.clone().filter_map(|chart| field(chart).clone()).next_back().or_else(|| fallback.clone())
        };
        let mut command = Command::new("helm");
        command.args(["template", "--include-crds"]);
        // Helm would otherwise take the namespace of whatever kubeconfig is at hand.
        command.arg(format!(
            "--namespace={}",
            last(|chart| &chart.namespace, &self.namespace).as_deref().unwrap_or("default")
        ));
        command.args(self.kube_version.map(|version| format!("--kube-version={version}")));
        command.args(self.api_versions.iter().map(|versions| format!("--api-versions={versions}")));
        // Helm reads this option as CSV: quoted, a comma in a name cannot start another path.
        let values = charts.clone().flat_map(|chart| &chart.values);
        command.args(values.map(|file| format!("--values=\"{}\"", real(file).to_string_lossy().replace('"', "\"\""))));
        command.args(&self.helm_args).arg("--").args(last(|chart| &chart.release, &self.release)).arg(&absolute);
        source_of("helm", folder, run(&mut command))
    }
}

fn run(command: &mut Command) -> io::Result<Output> {
    command.stdin(Stdio::null()).output()
}

fn source_of(tool: &str, folder: &Path, output: io::Result<Output>) -> Result<Arc<Source>, Diagnostic> {
    let name = display(folder);
    let output = output.map_err(|error| {
        Diagnostic::error("build-failed", format!("cannot run {tool} to build {name}: {}", reason(&error)))
            .help(format!("install {tool} and put it on PATH, or leave the folder out with `--exclude`"))
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let error = Diagnostic::error("build-failed", format!("{tool} could not build {name}"));
        return Err(error
            .quoting(said.trim())
            .help(format!("fix what {tool} reports; `--{tool}-arg` passes it options")));
    }
    Ok(Arc::new(Source::from_bytes(format!("{name} ({tool} output)"), output.stdout).built_from(folder)))
}
