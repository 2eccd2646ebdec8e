//! CA injection as cert-manager's cainjector and OpenShift's service CA operator do it, from PEM files.

mod bundle;
mod serving;
mod sources;
mod targets;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use sources::files_wanted;
pub(crate) use targets::slots;

use self::bundle::Bundle;
use self::sources::{Found, Request, Unresolved};
use super::Context;
use crate::diagnostic::{Diagnostic, counted};
use crate::resource::{Cause, Id, Resource, ResourceSet, Scope};
use crate::source::Source;
use crate::yaml::{Map, Path, Value, path};

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub folder: Option<PathBuf>,
    pub rules: Vec<Rule>,
    pub merge: bool,
    pub missing: Missing,
    /// What a file annotation counts from in a text that is no file.
    pub base: PathBuf,
    /// Each of [`files_wanted`] that exists, or why it may not be read.
    pub files: HashMap<PathBuf, Result<Arc<Source>, Diagnostic>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub scope: Scope,
    pub file: PathBuf,
    pub cause: Cause,
}

/// What to do when a CA folder is set and has no CA for a reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Missing {
    /// Stop.
    #[default]
    Error,
    /// Leave the object to the cluster's injector.
    Keep,
}

/// Answers those objects that ask for a CA and are `due`, and says which they were.
pub(crate) fn run(
    settings: &Settings,
    context: &Context,
    set: &mut ResourceSet,
    due: impl Fn(Id) -> bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> HashSet<Id> {
    let mut requests = sources::requests(settings, set);
    requests.retain(|(id, _)| due(*id));
    let answered = requests.iter().map(|(id, _)| *id).collect();
    let mut bundles: HashMap<String, Option<Bundle>> = HashMap::default();
    let mut left = Vec::new();
    let mut edits = Vec::new();
    let servers = serving::Servers::new(set);
    for (id, request) in requests {
        let target = &set[id];
        let found = match sources::resolve(&request, settings, set) {
            Ok(found) => found,
            Err(Unresolved::Absent(_))
                if request.is_for_cluster() && (settings.folder.is_none() || settings.missing == Missing::Keep) =>
            {
                left.push(request.cause);
                continue;
            }
            Err(unresolved) => {
                diagnostics.push(report(unresolved, &request, target, context));
                continue;
            }
        };
        let read = || load(&found, &request, context, diagnostics);
        let Some(bundle) = bundles.entry(found.name.clone()).or_insert_with(read) else { continue };
        let merges = settings.merge && !request.is_openshift();
        match inject(target, bundle, merges.then_some(context.now), diagnostics) {
            Ok(injected) => {
                diagnostics.extend(servers.check(target, &injected, &request));
                edits.push((id, request.cause, injected));
            }
            Err(problem) => diagnostics.push(problem),
        }
    }
    edits.into_iter().for_each(|(id, cause, injected)| set.get_mut(id).replace(&cause, injected));
    if let Some(first) = left.first() {
        let message = format!("no CA was found for {}, left to the cluster's injector", counted(left.len(), "object"));
        let help = "to inject here, put each CA in a folder as NAMESPACE/NAME.crt and pass `--ca-dir`";
        diagnostics.push(Diagnostic::note("ca-left-to-cluster", message).at(first.location()).help(help));
    }
    answered
}

fn report(unresolved: Unresolved, request: &Request, target: &Resource, context: &Context) -> Diagnostic {
    let (Unresolved::Absent(mut problem) | Unresolved::Invalid(mut problem)) = unresolved;
    // Rendered output keeps its annotation, but no longer lies beside the file.
    let slots = slots(target.value());
    let is_injected = slots.iter().all(|slot| !Bundle::from_field(&target.value()[slot]).is_empty());
    if request.is_file_annotation() && is_injected && !slots.is_empty() && !context.in_place {
        problem = Diagnostic::warning("ca-kept", format!("{}, so the bundle already here stays", problem.message))
            .help("correct the path, unless this is rendered output");
    }
    problem.at(request.cause.location())
}

fn load(found: &Found, request: &Request, context: &Context, diagnostics: &mut Vec<Diagnostic>) -> Option<Bundle> {
    let place = |problem: Diagnostic, offset: usize| {
        problem.at(found.locate(offset)).related(request.cause.location(), "asked for here")
    };
    let bundle = Bundle::from_pem(&found.text).map_err(|(offset, problem)| {
        let error = Diagnostic::error("ca-invalid", format!("{} {}", found.name, problem.what()));
        diagnostics.push(place(error.help(problem.remedy()), offset));
    });
    let bundle = bundle.ok()?;
    let day = |time: jiff::Timestamp| time.strftime("%Y-%m-%d").to_string();
    if let Some(last) = bundle.expiries().map(|(_, end)| end).max().filter(|last| *last < context.now) {
        let error = Diagnostic::error(
            "ca-expired",
            format!("{} has no certificate that is valid after {}", found.name, day(last)),
        );
        diagnostics.push(place(error.help("add the current CA; `--now` renders for another time"), 0));
        return None;
    }
    let soon = context.now.saturating_add(jiff::SignedDuration::from_hours(30 * 24)).unwrap_or(context.now);
    for (offset, end) in bundle.expiries().filter(|(_, end)| *end <= soon) {
        let verb = if end < context.now { "expired" } else { "expires" };
        let warning =
            Diagnostic::warning("ca-expiring", format!("a certificate in {} {verb} on {}", found.name, day(end)));
        diagnostics.push(place(warning.help("add its successor, and remove it once nothing depends on it"), offset));
    }
    Some(bundle)
}

/// The target with the bundle in each of its slots. With a time, the old bundle is merged in.
fn inject(
    target: &Resource,
    bundle: &Bundle,
    merge_at: Option<jiff::Timestamp>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Value, Diagnostic> {
    let mut injected = target.value().clone();
    let blocked = |at: Path| {
        let message = format!("cannot put a CA in {}: `{at}` is not a mapping", target.identity());
        Diagnostic::error("ca-refused", message).at(target.locate(&at)).help("correct the object")
    };
    if target.is("", "ConfigMap") {
        const KEY: &str = "service-ca.crt";
        if let Some((other, _)) = injected["data"].entries().find(|(key, _)| *key != KEY) {
            let message = format!("as on OpenShift, `{KEY}` replaces the other keys of {}", target.identity());
            let warning = Diagnostic::warning("ca-replaces-data", message).at(target.locate(&path!["data", other]));
            diagnostics.push(warning.help("move them to another ConfigMap"));
        }
        injected.set(&path!["data"], Map::from_iter([(KEY, bundle.to_pem())])).map_err(blocked)?;
    }
    for slot in slots(target.value()) {
        let field = match merge_at {
            Some(now) => Bundle::from_field(&injected[&slot]).rotate(bundle, now).to_field(),
            None => bundle.to_field(),
        };
        injected.set(&slot, field).map_err(blocked)?;
    }
    Ok(injected)
}

/// Judges the bundles that are in the output, whoever wrote them.
pub(crate) fn audit(set: &ResourceSet, diagnostics: &mut Vec<Diagnostic>) {
    let mut verdicts: HashMap<&str, bool> = HashMap::default();
    for (_, target) in targets::all(set).into_iter().filter(|(_, target)| !target.is_omitted()) {
        let slots = slots(target.value());
        let mut filled = slots.iter().filter(|slot| !target.value()[*slot].text().is_empty()).peekable();
        if let (Some(slot), Some((at, why))) = (filled.peek(), targets::refusal(target.value())) {
            let error = Diagnostic::error(
                "ca-refused",
                format!("the API server refuses a `caBundle` on {}: {why}", target.identity()),
            );
            let cause = target.written_by(slot).and_then(Cause::location);
            let help = "give it a `service` and no `insecureSkipTLSVerify`, or no bundle";
            diagnostics.push(error.at(target.locate(&at)).related(cause, "the bundle comes from here").help(help));
        }
        let mut is_hollow =
            |field| *verdicts.entry(Value::text(field)).or_insert_with(|| Bundle::from_field(field).is_empty());
        if let Some(slot) = filled.find(|slot| is_hollow(&target.value()[*slot])) {
            let message = format!("the `caBundle` of {} is a placeholder, or holds no certificate", target.identity());
            let help = "inject a CA, or remove the field: applied over an injected bundle, it breaks the calls";
            diagnostics.push(Diagnostic::warning("ca-placeholder", message).at(target.locate(slot)).help(help));
        }
    }
}
