//! The commands that hosts call. A failure prints nothing that a host could take for manifests.

use std::path::Path;
use std::sync::Arc;

use super::Inputs;
use super::console::{Console, Ended, Status, keep};
use super::render::print_manifests;
use crate::config::{Host, Options};
use crate::diagnostic::Diagnostic;
use crate::host::{admission, argocd, krm};
use crate::input::read_stdin;
use crate::output::order::Keep;
use crate::session::Session;
use crate::source::Source;
use crate::yaml;

pub(super) fn function(options: &Options, console: &Console) -> Ended {
    function_on(&console.unwrap(read_stdin())?, options, console)
}

pub(super) fn function_on(source: &Arc<Source>, options: &Options, console: &Console) -> Ended {
    let call = keep(console.unwrap(krm::Call::read(source))?);
    let mut session = call.session(options);
    let set = session.take(vec![vec![call.list.clone()]]);
    let outcome = keep(session.render(set));
    console.admit(outcome)?;
    console.print_all(keep(console.unwrap(call.reply(outcome, session.settings.check_only))?))
}

/// kustomize's exec plugin: the config's path is the first argument, and YAML streams go in and out.
pub(super) fn as_legacy_plugin() -> Option<Status> {
    let config = std::env::var("KUSTOMIZE_PLUGIN_CONFIG_STRING").ok()?;
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|first| Path::new(first).is_absolute() && Path::new(first).is_file())?;
    let console = Console::new(None, false);
    let run = || {
        let mut session = krm::legacy_session(config, &console.unwrap(Options::from_flags(args))?);
        let source = console.unwrap(read_stdin())?;
        let documents = yaml::read(&source, &mut session.diagnostics);
        let set = session.take(vec![documents]);
        let outcome = keep(session.render(set));
        if session.settings.check_only {
            console.admit(outcome)?;
            return console.print(|out| out.write_all(source.text().as_bytes()));
        }
        print_manifests(outcome, Keep::Everything, &console)
    };
    Some(run().unwrap_or_else(|stopped| stopped))
}

#[derive(clap::Args)]
#[command(
    after_help = "Argo CD runs this in the Application's folder, with its settings in the environment.\n\nExample:\n  KUBE_VERSION=1.34 ARGOCD_APP_NAMESPACE=shop precast argocd"
)]
pub(super) struct ArgocdArgs {
    #[command(flatten)]
    options: Options,
}

pub(super) fn argocd(args: &ArgocdArgs, console: &Console) -> Ended {
    let (options, host) = console.unwrap(argocd::settings(&args.options, &|name| std::env::var(name).ok()))?;
    let mut session = Session::open(&[], &options, &host);
    let set = session.read();
    print_manifests(keep(session.render(set)), Keep::Applied, console)
}

pub(super) fn admit(inputs: &Inputs, console: &Console) -> Ended {
    if inputs.paths.iter().any(|path| path == Path::new("-")) {
        console.report(&[
            Diagnostic::error("usage", "standard input holds the review").help("give the context as files")
        ])?;
    }
    let review = console.unwrap(admission::Review::read(&console.unwrap(read_stdin())?))?;
    let mut session = Session::open(&inputs.paths, &inputs.options, &Host::default());
    let has_context = !inputs.paths.is_empty() || !session.config.value.is_null();
    let files = if has_context { session.read_files() } else { Vec::new() };
    let mut set = session.take(files);
    let id = review.enter(&mut set, &mut session);
    let outcome = keep(session.render(set));
    // A denial is an answer, and is printed.
    let status = match console.admit(outcome) {
        Err(Status::BadInput) => return Err(Status::BadInput),
        judged => judged.err().unwrap_or(Status::Fine),
    };
    console.print(|out| writeln!(out, "{:#}", review.respond(outcome, id).to_json()))?;
    Ok(status)
}
