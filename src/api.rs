//! The library's front end.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{Host, Loaded, Options};
use crate::diagnostic::{Diagnostic, any_error};
use crate::output::order::{self, Keep};
use crate::output::stream;
use crate::pipeline::Outcome;
use crate::resource::{Resource, ResourceSet};
use crate::session::Session;
use crate::source::Source;

/// The result of a render that nothing stopped.
pub struct Rendered {
    set: ResourceSet,
    yaml: String,
    diagnostics: Vec<Diagnostic>,
}

impl Rendered {
    /// The manifests, as `precast render` prints them.
    pub fn yaml(&self) -> &str {
        &self.yaml
    }

    /// The objects, in output order.
    pub fn objects(&self) -> Vec<&Resource> {
        order::objects(&self.set)
    }

    /// Notes and warnings, and the policy findings that do not block.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

/// Renders folders and files, with the config that `precast render` would find for them.
///
/// # Errors
/// Every diagnostic of a run that had bad input, or that a policy blocks.
pub fn render(paths: &[impl AsRef<Path>], options: &Options) -> Result<Rendered, Vec<Diagnostic>> {
    let paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().into()).collect();
    let mut session = Session::open(&paths, options, &Host::default());
    let set = session.read();
    finish(session.render(set))
}

/// Renders texts held in memory. It uses a config only if `options` names one.
///
/// # Errors
/// As for [`render`].
pub fn render_sources(
    sources: impl IntoIterator<Item = Source>,
    options: &Options,
) -> Result<Rendered, Vec<Diagnostic>> {
    let mut diagnostics = Vec::new();
    let config = options.config.as_ref().map(|file| Loaded::read(file, &mut diagnostics)).unwrap_or_default();
    let sources: Vec<_> = sources.into_iter().map(Arc::new).collect();
    let files = crate::yaml::read_all(&sources, &mut diagnostics);
    let mut session = Session::with_config(config, &[], options, &Host::default(), diagnostics);
    let set = session.take(files);
    finish(session.render(set))
}

fn finish(outcome: Outcome) -> Result<Rendered, Vec<Diagnostic>> {
    let Outcome { set, findings, mut diagnostics, .. } = outcome;
    diagnostics.extend(crate::report::findings::diagnostics(&findings));
    if any_error(&diagnostics) || findings.blocks() {
        return Err(diagnostics);
    }
    let yaml = stream::manifests(&set, Keep::Applied)?.join();
    Ok(Rendered { set, yaml, diagnostics })
}
