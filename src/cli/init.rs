//! `precast init`: a commented config for what a folder holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::console::{Console, Ended, Status};
use crate::config::{FILE_NAME, Host, Loaded, Options};
use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::input::{display, real, tidy};
use crate::output::file::write_atomically;
use crate::report::diagnostics::printable;
use crate::resource::ResourceSet;
use crate::resource::names::is_dns_label;
use crate::session::Session;
use crate::stage::{ca, pod_security};
use crate::yaml::to_yaml;

const CA_FOLDER: &str = "ca";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  precast init\n  precast init deploy --stdout")]
pub(super) struct Args {
    /// The folder to look at
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,

    /// Print the config, and write no file
    #[arg(long)]
    stdout: bool,
}

pub(super) fn run(args: &Args, console: &Console) -> Ended {
    if let Some(existing) = Loaded::find(&args.folder).filter(|_| !args.stdout) {
        let error = Diagnostic::error("usage", format!("{} already exists", display(&existing)));
        console.report(&[error.help("edit it, or compare it with `precast init --stdout`")])?;
    }
    let paths = [args.folder.clone()];
    let mut session =
        Session::with_config(Loaded::default(), &paths, &Options::default(), &Host::default(), Vec::new());
    let files = session.read_files();
    let set = session.take(files);
    // A file that precast cannot read is worth knowing of, but is no reason to go without a config.
    let problems = session.diagnostics.iter().filter(|found| found.is_error());
    console
        .show(&problems.map(|found| Diagnostic { severity: Severity::Warning, ..found.clone() }).collect::<Vec<_>>());

    let text = config(&args.folder, &set);
    if args.stdout {
        return console.print_all(&[text]);
    }
    let path = tidy(&args.folder.join(FILE_NAME));
    console.unwrap(write_atomically(&path, text.as_bytes()))?;
    let found = counted(set.all().len(), "object");
    console.remark(&format!(
        "precast: wrote {} for {found}; `precast diff` shows what rendering changes\n",
        printable(&display(&path))
    ));
    Ok(Status::Fine)
}

fn config(folder: &Path, set: &ResourceSet) -> String {
    let name =
        real(folder).file_name().map(|name| name.to_string_lossy().to_lowercase()).filter(|name| is_dns_label(name));
    let mut text = format!(
        "\
# Paths count from this file. `precast schema` describes every key.
apiVersion: precast/v1
kind: Render
metadata:
  name: {name}spec:
  # Folders and files to read. A kustomization or chart is built by its own tool.
  inputs: [.]
  # Write a file for each object here, instead of to standard output.
  # output: rendered
  # The target's Kubernetes version.
  # kubeVersion: \"1.34\"
",
        name = to_yaml(&name.as_deref().unwrap_or("manifests").into())
    );
    text += &clusters(set);
    if set.documents().iter().any(|document| document.source().name().ends_with("(helm output)")) {
        text += "  # How to build the chart.\n  # helm:\n  #   - releaseName: shop\n  #     namespace: shop\n  #     valuesFiles: [values-prod.yaml]\n";
    }
    text += &certificates(folder, set);
    text + "  # labels:\n  #   - set: {env: prod}\n  # Policies to evaluate here and leave out of the output.\n  # policies: [policies]\n"
}

fn clusters(set: &ResourceSet) -> String {
    match &pod_security::clusters(set)[..] {
        [] => "  # Derive pod security from a template, for every namespace.\n  # podSecurity: {defaultTemplate: restricted}\n".into(),
        [only] => format!("  # The one Rancher Cluster. Naming it leaves Rancher's own objects out of the output.\n  # cluster: {}\n", printable(only)),
        all @ [first, ..] => format!(
            "  # One of {}; or render them all with `--all-clusters -o DIR`.\n  cluster: {}",
            printable(&all.join(", ")),
            to_yaml(&first.as_str().into())
        ),
    }
}

/// Lists the CA files that annotations ask for. The section is in force only if all are there.
fn certificates(folder: &Path, set: &ResourceSet) -> String {
    let home = folder.join(CA_FOLDER);
    let settings = ca::Settings { folder: Some(home.clone()), ..ca::Settings::default() };
    let wanted = ca::files_wanted(&settings, set);
    let best = wanted.iter().filter_map(|files| files.iter().find(|file| file.is_file()).or(files.first()));
    let files: BTreeSet<_> = best.filter(|file| file.starts_with(&home)).collect();
    if files.is_empty() {
        return String::new();
    }
    let mut text = "  # The CA certificates that annotations ask for:\n".to_owned();
    for file in &files {
        let name = display(file.strip_prefix(folder).unwrap_or(file));
        text += &format!("  #   {name}{}\n", if file.is_file() { "" } else { " (missing)" });
    }
    if files.iter().all(|file| file.is_file()) {
        return text + &format!("  ca:\n    dir: {CA_FOLDER}\n");
    }
    text + &format!(
        "  # Until they are there and this is set, the cluster's injector does the work.\n  # ca:\n  #   dir: {CA_FOLDER}\n"
    )
}
