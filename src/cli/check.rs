//! `precast check`.

use std::path::PathBuf;

use super::Inputs;
use super::console::{Console, Ended, Status, keep};
use crate::config::Host;
use crate::record;
use crate::report::findings::{self, Format, ReportGroup};
use crate::session::Session;
use crate::stage::policies::FailOn;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  precast check manifests --policy policies
  precast check --pod-security restricted --format sarif > precast.sarif
  precast check --record violations.yaml --fail-on never
  precast check --baseline violations.yaml")]
pub(super) struct Args {
    /// How to print the findings
    #[arg(long, default_value = "text")]
    format: Format,

    /// The API group of `--format policy-report`
    #[arg(long, value_name = "GROUP", default_value = "wgpolicyk8s.io")]
    report_group: ReportGroup,

    /// Keep the violations in this file, for Git and `--baseline`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    #[command(flatten)]
    inputs: Inputs,
}

pub(super) fn run(mut args: Args, console: &Console) -> Ended {
    args.inputs.options.policies.record = args.record.clone();
    let mut session = Session::open(&args.inputs.paths, &args.inputs.options, &Host::default());
    let settings = &mut session.settings.plan.policies;
    settings.threshold.fail_on.get_or_insert(FailOn::Audit);
    // Only its passes show the record that Pod Security, which has no policy object, was judged.
    settings.lists_everything = args.format.lists_everything() || args.record.is_some();
    let set = session.read();
    let outcome = keep(session.render(set));
    console.report(&outcome.diagnostics)?;
    if let Some(path) = &args.record {
        console.unwrap(record::update(path, &session.inputs, &outcome.set, &outcome.findings))?;
    }
    console.print(|out| {
        findings::show(&outcome.findings, args.format, args.report_group, console.colours_stdout(), out)
    })?;
    Ok(if outcome.findings.blocks() { Status::Unmet } else { Status::Fine })
}
