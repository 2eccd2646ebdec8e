//! Standard output, standard error and the exit status.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::ProgressBar;

use crate::diagnostic::{Diagnostic, Severity, any_error, counted};
use crate::output::file::unwritable;
use crate::pipeline::Outcome;
use crate::report::diagnostics::to_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Fine = 0,
    /// Violations, or stale output.
    Unmet = 1,
    BadInput = 2,
}

/// How a command ended. `Err` is for stopping early with `?`; what went wrong has been shown by then.
pub(crate) type Ended = Result<Status, Status>;

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

pub(crate) struct Console {
    log: Option<std::fs::File>,
    quiet: bool,
    progress: Arc<Mutex<Progress>>,
}

enum Progress {
    Waiting,
    Shown(ProgressBar),
    Over,
}

impl Console {
    pub fn new(log: Option<PathBuf>, quiet: bool) -> Self {
        let mut console = Self { log: None, quiet, progress: Arc::new(Mutex::new(Progress::Waiting)) };
        if let Some(path) = log {
            match std::fs::File::create(&path) {
                Ok(file) => console.log = Some(file),
                Err(error) => console.show(&[Diagnostic { severity: Severity::Warning, ..unwritable(&path, &error) }]),
            }
        }
        if io::stderr().is_terminal() && io::stdin().is_terminal() {
            let progress = Arc::clone(&console.progress);
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(700));
                if let Ok(mut state) = progress.lock()
                    && matches!(*state, Progress::Waiting)
                {
                    let style = indicatif::ProgressStyle::with_template("{spinner} working, {elapsed}");
                    let bar = ProgressBar::new_spinner()
                        .with_style(style.unwrap_or_else(|_| indicatif::ProgressStyle::default_spinner()));
                    bar.enable_steady_tick(Duration::from_millis(100));
                    *state = Progress::Shown(bar);
                }
            });
        }
        console
    }

    fn end_progress(&self) {
        if let Ok(mut state) = self.progress.lock()
            && let Progress::Shown(bar) = std::mem::replace(&mut *state, Progress::Over)
        {
            bar.finish_and_clear();
        }
    }

    pub fn colours_stdout(&self) -> bool {
        AutoStream::choice(&io::stdout()) != ColorChoice::Never
    }

    pub fn colours_stderr(&self) -> bool {
        AutoStream::choice(&io::stderr()) != ColorChoice::Never
    }

    /// Writes to standard error. If that is closed, there is nobody to tell.
    pub fn say(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.end_progress();
        _ = io::stderr().write_all(text.as_bytes());
        if let Some(mut log) = self.log.as_ref() {
            _ = write!(log, "{}", anstream::adapter::strip_str(text));
        }
    }

    /// As `say`, unless `--quiet`.
    pub fn remark(&self, text: &str) {
        self.say(if self.quiet { "" } else { text });
    }

    pub fn show(&self, diagnostics: &[Diagnostic]) {
        let shown: Vec<_> =
            diagnostics.iter().filter(|found| !self.quiet || found.severity > Severity::Note).cloned().collect();
        self.say(&to_text(&shown, self.colours_stderr()));
    }

    /// Shows `diagnostics`, and stops if one is an error.
    pub fn report(&self, diagnostics: &[Diagnostic]) -> Result<(), Status> {
        self.show(diagnostics);
        if !any_error(diagnostics) {
            return Ok(());
        }
        let errors = diagnostics.iter().filter(|found| found.is_error()).count();
        self.say(&format!("precast: stopped by {}\n", counted(errors, "error")));
        Err(Status::BadInput)
    }

    /// The value, or a stop for its problems.
    pub fn unwrap<T>(&self, result: Result<T, impl Into<Vec<Diagnostic>>>) -> Result<T, Status> {
        result.map_err(|problems| self.report(&problems.into()).err().unwrap_or(Status::BadInput))
    }

    /// Shows a run's diagnostics and findings, and stops if either forbids its output.
    pub fn admit(&self, outcome: &Outcome) -> Result<(), Status> {
        self.report(&outcome.diagnostics)?;
        self.say(&crate::report::findings::text(&outcome.findings, self.colours_stderr()));
        if outcome.findings.blocks() { Err(Status::Unmet) } else { Ok(()) }
    }

    /// Writes to standard output. A closed pipe ends that quietly.
    pub fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Ended {
        self.end_progress();
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                self.unwrap(Err(unwritable(Path::new("standard output"), &error)))
            }
            _ => Ok(Status::Fine),
        }
    }

    pub fn print_all(&self, texts: &[impl AsRef<str>]) -> Ended {
        self.print(|out| texts.iter().try_for_each(|text| out.write_all(text.as_ref().as_bytes())))
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.end_progress();
    }
}

/// Keeps `value` until the process ends. Freeing a large tree takes as long as a stage.
pub(crate) fn keep<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}
