//! `precast render`.

use std::path::{Path, PathBuf};

use super::console::{Console, Ended, Status, keep};
use super::{Inputs, folders, pre_commit};
use crate::config::Host;
use crate::diagnostic::{Diagnostic, counted};
use crate::output::folder::Folder;
use crate::output::layout::Layout;
use crate::output::order::{self, Keep};
use crate::output::values::{self, Format};
use crate::output::{Update, changes, in_place, stream};
use crate::pipeline::Outcome;
use crate::report::diff;
use crate::resource::{Identity, Resource};
use crate::session::Session;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  precast render manifests --ca-dir ca | kubectl apply -f -
  precast render -o rendered
  precast render -o rendered --check
  precast render --all-clusters -o clusters
  helm template shop ./chart | precast render - --label env=prod")]
pub(super) struct Args {
    /// Write to this folder; - is standard output [default: the config's output]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,

    /// How to lay out the folder [default: object]
    #[arg(long, conflicts_with = "in_place")]
    layout: Option<Layout>,

    /// Edit the sources; derived objects go in one generated file
    #[arg(long, conflicts_with = "output")]
    in_place: bool,

    /// Write nothing: show how the folder or the sources differ, and exit 1 if they do
    #[arg(long)]
    check: bool,

    /// Render each Rancher cluster into a folder of its own
    #[arg(long, conflicts_with_all = ["cluster", "in_place"])]
    all_clusters: bool,

    /// The format of standard output
    #[arg(long, default_value = "yaml")]
    format: Format,

    /// What to print
    #[arg(long, default_value = "manifests")]
    emit: Emit,

    /// As a commit hook: skip untracked inputs, and exit 1 if output changed or is untracked
    #[arg(long)]
    pre_commit: bool,

    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emit {
    Manifests,
    /// An RFC 6902 patch for each changed object
    JsonPatch,
    /// A minimal server-side-apply object for each changed object
    Apply,
}

enum Target {
    Stdout,
    Folder(PathBuf),
    InPlace,
}

impl Args {
    fn target(&self, session: &Session) -> Result<Target, Diagnostic> {
        let wants_stdout = self.format != Format::Yaml || self.emit != Emit::Manifests;
        // A filter's caller reads standard output, and would take silence for an empty render.
        let configured = session.settings.output.clone().filter(|_| !wants_stdout && !session.reads_stdin());
        let folder = self.output.clone().or(configured).filter(|folder| folder != Path::new("-"));
        let usage = |message: &str, help: &str| Err(Diagnostic::error("usage", message).help(help));
        match folder {
            _ if wants_stdout && (self.in_place || folder.is_some()) => {
                usage("`--format` and `--emit` are for standard output", "redirect it to a file")
            }
            _ if self.in_place => Ok(Target::InPlace),
            Some(folder) => Folder::check_apart(&folder, &session.inputs).map(|()| Target::Folder(folder)),
            None if self.all_clusters || self.layout.is_some() => {
                usage("`--all-clusters` and `--layout` need a folder", "add `-o DIR`")
            }
            None if self.check || self.pre_commit => usage(
                "there is no output to compare or write",
                "add `-o DIR` or `--in-place`, or set `output` in precast.yaml",
            ),
            None => Ok(Target::Stdout),
        }
    }
}

pub(super) fn run(args: &Args, console: &Console) -> Ended {
    let mut session = Session::open(&args.inputs.paths, &args.inputs.options, &Host::default());
    let target = args.target(&session).unwrap_or_else(|usage| {
        session.diagnostics.push(usage);
        Target::Stdout
    });
    let untracked = if args.pre_commit { console.unwrap(pre_commit::Untracked::list())? } else { Default::default() };
    session.settings.skipped.extend(untracked.paths().cloned().chain(args.output.clone()));
    session.settings.plan.context.in_place = args.in_place;
    let layout = args.layout.unwrap_or(session.settings.layout);
    let set = session.read();

    let (updates, holders, is_stale, outputs) = match target {
        Target::Stdout => return print(args, without_folder(keep(session.render(set))), console),
        Target::InPlace => {
            let outcome = without_folder(keep(session.render(set)));
            console.admit(outcome)?;
            let updates = console.unwrap(in_place::plan(&outcome.set, &session.inputs, &session.repository))?;
            if !args.check {
                console.unwrap(in_place::write(&updates, &session.repository))?;
            }
            (updates, diff::holding_copies(&outcome.set), false, vec![in_place::generated_path(&session.inputs)])
        }
        Target::Folder(path) => {
            let render = if args.all_clusters { folders::for_all_clusters } else { folders::for_one };
            let (files, holders) = render(&mut session, set, layout, console)?;
            let folder = keep(console.unwrap(if args.check {
                Folder::plan(&path, files)
            } else {
                Folder::write(&path, files)
            })?);
            let (is_stale, outputs) = (folder.is_index_stale(), folder.paths().filter(|_| args.pre_commit).collect());
            (std::mem::take(&mut folder.updates), holders, is_stale, outputs)
        }
    };
    let status = conclude(args, keep(updates), &holders, is_stale, console)?;
    Ok(status.max(untracked.demand_tracked(&outputs, console)))
}

/// Notes the files that only an output folder can take.
fn without_folder(outcome: &mut Outcome) -> &mut Outcome {
    outcome.diagnostics.extend(outcome.files.iter().map(|(name, _)| {
        Diagnostic::note("file-not-written", format!("{name} is no manifest, and is not part of this output"))
            .help("`-o DIR` writes it")
    }));
    outcome
}

fn print(args: &Args, outcome: &mut Outcome, console: &Console) -> Ended {
    let (objects, value_of): (_, fn(&Resource) -> _) = match (args.emit, args.format) {
        (Emit::Manifests, Format::Yaml) => return print_manifests(outcome, Keep::Applied, console),
        (Emit::Manifests, Format::Json) => (order::objects(&outcome.set), |object| Some(object.as_written())),
        (Emit::JsonPatch, _) => (changes::changed(&outcome.set), |object| Some(changes::json_patch(object))),
        (Emit::Apply, _) => (changes::changed(&outcome.set), changes::apply),
    };
    if args.emit == Emit::Apply {
        outcome.diagnostics.extend(changes::unapplied_removals(&objects));
    }
    console.admit(outcome)?;
    console.print(|out| values::write(&objects, value_of, args.format, out))
}

pub(super) fn print_manifests(outcome: &Outcome, kept: Keep, console: &Console) -> Ended {
    console.admit(outcome)?;
    let stream = std::mem::ManuallyDrop::new(console.unwrap(stream::manifests(&outcome.set, kept))?);
    console.print(|out| stream.write(out))
}

/// Says what was or would be written.
fn conclude(args: &Args, updates: &[Update], holders: &[Identity], is_index_stale: bool, console: &Console) -> Ended {
    if updates.is_empty() && !is_index_stale {
        return Ok(Status::Fine);
    }
    if args.check {
        console.print_all(&diff::of_updates(updates, holders, console.colours_stdout()))?;
        let what = if updates.is_empty() { "the output index".into() } else { counted(updates.len(), "file") };
        console.say(&format!("precast: {what} out of date; run `precast render` without `--check`\n"));
        return Ok(Status::Unmet);
    }
    let removed = updates.iter().filter(|update| update.new.is_none()).count();
    let summary = format!("wrote {}, removed {removed}", counted(updates.len() - removed, "file"));
    if args.pre_commit {
        console.say(&format!("precast: {summary}; review the changes, `git add` them and commit again\n"));
        return Ok(Status::Unmet);
    }
    console.remark(&format!("precast: {summary}\n"));
    Ok(Status::Fine)
}
