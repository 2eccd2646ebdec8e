//! `precast test`.

use std::path::PathBuf;

use super::console::{Console, Ended, Status};
use crate::config::{clock, time};
use crate::diagnostic::Diagnostic;
use crate::suite::{self, Format, Selector};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  precast test policies
  precast test -t 'policy=require-*,resource=web'")]
pub(super) struct Args {
    /// Folders to search, hidden ones below them too, or suite files
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,

    /// How to print the results
    #[arg(long, alias = "output-format", default_value = "text")]
    format: Format,

    /// The name of the suite files
    #[arg(long, short, value_name = "NAME", default_value = "kyverno-test.yaml")]
    file_name: String,

    /// Judge only the results that match, as policy=GLOB,rule=GLOB,resource=GLOB
    #[arg(long, short, value_name = "SELECTOR")]
    test_case_selector: Option<Selector>,

    /// The time, as RFC 3339, a date or Unix seconds [default: SOURCE_DATE_EPOCH, else the clock]
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<jiff::Timestamp>,
}

pub(super) fn run(args: Args, console: &Console) -> Ended {
    let mut diagnostics = Vec::new();
    let files = suite::find(&args.paths, &args.file_name, &mut diagnostics);
    let now = console.unwrap(args.now.map_or_else(clock, Ok))?;
    let suites = suite::run(&files, &args.test_case_selector.unwrap_or_default(), now);
    diagnostics.extend(suites.iter().flat_map(|suite| &suite.diagnostics).cloned());
    if diagnostics.is_empty() && suites.iter().all(|suite| suite.cases.is_empty()) {
        let what = if files.is_empty() {
            format!("no {}", args.file_name)
        } else {
            "no result that the selector matches".into()
        };
        diagnostics.push(
            Diagnostic::error("no-suites", format!("found {what}"))
                .help("check the path, `--file-name` and the selector"),
        );
        return console.report(&diagnostics).map(|()| Status::BadInput);
    }
    if !suites.is_empty() {
        console.print(|out| suite::show(&suites, args.format, console.colours_stdout(), out))?;
    }
    console.report(&diagnostics)?;
    Ok(if suites.iter().any(|suite| suite.mismatches().next().is_some()) { Status::Unmet } else { Status::Fine })
}
