//! The files of an output folder, for one target or for each cluster.

use rayon::prelude::*;

use super::console::{Console, Status, keep};
use crate::diagnostic::{Diagnostic, any_error};
use crate::output::layout::{self, Files, Layout};
use crate::report::diagnostics::printable;
use crate::report::{diff, findings};
use crate::resource::{Identity, ResourceSet};
use crate::session::Session;
use crate::stage::{Context, pod_security};

/// The files, and the objects in them that a diff must not show.
type Rendered = Result<(Files, Vec<Identity>), Status>;

pub(super) fn for_one(session: &mut Session, set: ResourceSet, layout: Layout, console: &Console) -> Rendered {
    let outcome = session.render(set);
    console.admit(&outcome)?;
    let files = console.unwrap(layout::files(&outcome, layout, &session.inputs))?;
    let holders = diff::holding_copies(&outcome.set);
    // Writing the files can use its memory.
    rayon::spawn(move || drop(outcome));
    Ok((files, holders))
}

struct Cluster {
    files: Files,
    holders: Vec<Identity>,
    diagnostics: Vec<Diagnostic>,
    findings: String,
    blocks: bool,
}

/// Renders the one parsed input for each cluster. Any cluster's failure stops them all.
pub(super) fn for_all_clusters(session: &mut Session, set: ResourceSet, layout: Layout, console: &Console) -> Rendered {
    let (session, set) = (&*session, &*keep(set));
    let names = pod_security::clusters(set);
    let mut diagnostics = session.diagnostics.clone();
    if names.is_empty() && !any_error(&diagnostics) {
        let error = Diagnostic::error("usage", "the input has no Rancher Cluster");
        diagnostics.push(error.help("add one, or leave out `--all-clusters`"));
    }
    let colour = console.colours_stderr();
    let render = |name: &String| {
        let context = Context { cluster: Some(name.clone()), ..session.settings.plan.context.clone() };
        let mut outcome = session.render_for(&context, set.clone());
        let files = layout::files(&outcome, layout, &session.inputs);
        Cluster {
            files: files.map_err(|problems| outcome.diagnostics.extend(problems)).unwrap_or_default(),
            holders: diff::holding_copies(&outcome.set),
            findings: findings::text(&outcome.findings, colour),
            blocks: outcome.findings.blocks(),
            diagnostics: outcome.diagnostics,
        }
    };
    let clusters: Vec<_> = names.par_iter().map(render).collect();
    let mut seen = foldhash::HashSet::default();
    let found = clusters.iter().flat_map(|cluster| &cluster.diagnostics);
    diagnostics.extend(found.filter(|found| seen.insert(found.to_string())).cloned());
    console.report(&diagnostics)?;
    let blocks = clusters.iter().any(|cluster| cluster.blocks);
    let (mut files, mut holders) = (Files::new(), Vec::new());
    for (name, cluster) in names.iter().zip(clusters) {
        if !cluster.findings.is_empty() {
            console.say(&format!("cluster {}:\n{}", printable(name), cluster.findings));
        }
        let folder = layout::portable(&[name]);
        files.extend(cluster.files.into_iter().map(|(name, content)| (format!("{folder}/{name}"), content)));
        holders.extend(cluster.holders);
    }
    if blocks { Err(Status::Unmet) } else { Ok((files, holders)) }
}
