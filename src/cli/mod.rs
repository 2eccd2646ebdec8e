//! The command line.

mod check;
mod console;
mod diff;
mod folders;
mod hosts;
mod init;
mod pre_commit;
mod render;
mod test;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub(crate) use console::{Console, Status};

use crate::config::Options;

/// Renders Kubernetes manifests as a cluster's controllers and admission chain would leave them, with no cluster.
#[derive(Parser)]
#[command(name = "precast", bin_name = "precast", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// Also write diagnostics to this file, for hosts that hide standard error
    #[arg(long, global = true, value_name = "FILE", help_heading = "Diagnostics")]
    diagnostics_file: Option<PathBuf>,

    /// Show no notes
    #[arg(long, short, global = true, help_heading = "Diagnostics")]
    quiet: bool,
}

const EXAMPLES: &str = "\
Examples:
  precast init                               Write a precast.yaml for this folder
  precast render manifests --label env=prod  Print the manifests with a label
  precast diff                               Show what rendering changes, and why
  precast check --policy policies            Find what admission would refuse

Exit status: 0 fine; 1 violations, or stale output; 2 bad input or usage.";

#[derive(Subcommand)]
enum Command {
    /// Print or write the rendered manifests
    Render(render::Args),
    /// Show what rendering changes, each hunk with its cause
    #[command(after_help = "Examples:\n  precast diff\n  precast diff manifests --ca-dir ca --label env=prod")]
    Diff(Inputs),
    /// Show what admission would refuse, with file and line
    Check(check::Args),
    /// Run kyverno-test.yaml suites
    Test(test::Args),
    /// Answer one AdmissionReview from standard input; PATH gives its context
    #[command(after_help = "Example:\n  precast admit manifests < review.json")]
    Admit(Inputs),
    /// Run as a KRM function, on a ResourceList from standard input
    #[command(after_help = "Example:\n  precast fn < resource-list.yaml")]
    Fn(Options),
    /// Run as an Argo CD config management plugin
    Argocd(hosts::ArgocdArgs),
    /// Write a commented precast.yaml for what a folder holds
    Init(init::Args),
    /// Print shell completions
    #[command(after_help = "Example:\n  precast completions bash > ~/.local/share/bash-completion/completions/precast")]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of precast.yaml
    #[command(after_help = "Example:\n  precast schema > precast.schema.json")]
    Schema,
}

/// What most commands take.
#[derive(clap::Args)]
pub(crate) struct Inputs {
    /// Folders, files, or - for standard input [default: the config's inputs, else .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub options: Options,
}

/// Runs the `precast` command on the process's arguments.
pub fn main() -> ExitCode {
    // This thread works too, instead of waking another for each step. If a pool is there already, that will do.
    _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    if let Some(status) = hosts::as_legacy_plugin() {
        return status.into();
    }
    let cli = Cli::parse();
    let console = Console::new(cli.diagnostics_file, cli.quiet);
    let status = match cli.command {
        Some(Command::Render(args)) => render::run(&args, &console),
        Some(Command::Diff(inputs)) => diff::run(&inputs, &console),
        Some(Command::Check(args)) => check::run(args, &console),
        Some(Command::Test(args)) => test::run(args, &console),
        Some(Command::Admit(inputs)) => hosts::admit(&inputs, &console),
        Some(Command::Fn(options)) => hosts::function(&options, &console),
        Some(Command::Argocd(args)) => hosts::argocd(&args, &console),
        Some(Command::Init(args)) => init::run(&args, &console),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "precast", &mut script);
            console.print(|out| out.write_all(&script))
        }
        Some(Command::Schema) => console.print(|out| out.write_all(crate::config::schema().as_bytes())),
        None => without_command(&console),
    };
    status.unwrap_or_else(|stopped| stopped).into()
}

/// kustomize before 5.7 can pass a function no arguments.
fn without_command(console: &Console) -> console::Ended {
    let piped = (!std::io::stdin().is_terminal()).then(crate::input::read_stdin).and_then(Result::ok);
    match piped.filter(|source| source.text().contains("ResourceList")) {
        Some(source) => hosts::function_on(&source, &Options::default(), console),
        None => {
            console.say(&Cli::command().render_help().to_string());
            Err(Status::BadInput)
        }
    }
}
