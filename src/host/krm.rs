//! The KRM function protocol: a ResourceList in, a ResourceList out.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use crate::config::{Host, Loaded, Options};
use crate::diagnostic::{Diagnostic, Severity, any_error, closest};
use crate::input::{Repository, listed_config};
use crate::output::order::{self, Keep};
use crate::output::stream::Pieces;
use crate::pipeline::Outcome;
use crate::resource::Resource;
use crate::session::Session;
use crate::source::Source;
use crate::yaml::{self, Document, Map, Value, path};

/// The keys of a ConfigMap config, each a flag. None lets a tool run programs.
const FLAG_KEYS: [&str; 11] = [
    "config",
    "ca-dir",
    "policy",
    "label",
    "as",
    "cluster",
    "kube-version",
    "namespace",
    "pod-security",
    "fail-on",
    "now",
];
const PATH_KEYS: [&str; 3] = ["config", "ca-dir", "policy"];
const CHECK_ONLY_KEY: &str = "check-only";

pub(crate) struct Call {
    pub list: Arc<Document>,
    diagnostics: Vec<Diagnostic>,
}

impl Call {
    pub fn read(source: &Arc<Source>) -> Result<Self, Vec<Diagnostic>> {
        let mut diagnostics = Vec::new();
        let mut documents = yaml::read(source, &mut diagnostics);
        documents.retain(|document| !document.value().is_null());
        match &documents[..] {
            _ if any_error(&diagnostics) => Err(diagnostics),
            [list] if list.value()["kind"].text() == "ResourceList" => Ok(Self { list: list.clone(), diagnostics }),
            _ => Err(Diagnostic::error("usage", "standard input is not a ResourceList")
                .help("for plain manifests, use `precast render -`")
                .into()),
        }
    }

    pub fn session(&self, options: &Options) -> Session {
        session(Some((&self.list, path!["functionConfig"])), options, self.diagnostics.clone())
    }

    /// The list with the rendered items, and with `results`. A check leaves the items as they came.
    pub fn reply(&self, outcome: &Outcome, check_only: bool) -> Result<Pieces<'_>, Diagnostic> {
        let mut reply = self.list.value().clone();
        let read = &outcome.set.all()[..outcome.set.all().partition_point(|resource| resource.document().is_some())];
        let (items, found): (_, Vec<Value>) = rayon::join(
            || {
                (!check_only)
                    .then(|| order::items(&self.list, read, &order::derived_places(&outcome.set), Keep::Everything))
            },
            || {
                let findings = crate::report::findings::diagnostics(&outcome.findings);
                outcome.diagnostics.par_iter().chain(&findings).map(|found| result(found, read)).collect()
            },
        );
        if let Some(items) = items {
            _ = reply.set(&path!["items"], items);
        }
        let results = [reply["results"].items(), &found].concat();
        if !results.is_empty() {
            _ = reply.set(&path!["results"], results);
        }
        self.list.pieces_for(&reply)
    }
}

fn result(diagnostic: &Diagnostic, items: &[Resource]) -> Value {
    let severity = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "info",
    };
    let mut result = Map::from_iter([("message", diagnostic.message.as_str()), ("severity", severity)]);
    result.insert("tags", Map::from_iter([("code", diagnostic.code)]));
    let item = diagnostic.location.as_ref().and_then(|at| {
        let span = |item: &Resource| {
            item.locate_value(&[]).filter(|own| Arc::ptr_eq(own.source(), at.source())).map(|own| own.span())
        };
        let next = items.partition_point(|item| span(item).is_some_and(|span| span.end <= at.span().start));
        // An item's place starts at its dash, two columns before its value.
        items.get(next).filter(|item| span(item).is_some_and(|span| span.start <= at.span().start + 2))
    });
    if let Some(item) = item {
        let namespace = item.value()["metadata"]["namespace"].text();
        let fields = [
            ("apiVersion", item.api_version()),
            ("kind", item.kind()),
            ("name", item.name()),
            ("namespace", namespace),
        ];
        result.insert("resourceRef", fields.into_iter().filter(|(_, text)| !text.is_empty()).collect::<Map>());
    }
    result.into()
}

/// The session of kustomize's exec plugin, whose config comes as text.
pub(crate) fn legacy_session(config: String, options: &Options) -> Session {
    let mut diagnostics = Vec::new();
    let documents = yaml::read(&Arc::new(Source::new("<plugin config>", config)), &mut diagnostics);
    session(documents.first().map(|document| (document, yaml::Path::default())), options, diagnostics)
}

/// The working folder is the kustomization's.
fn session(
    given: Option<(&Arc<Document>, yaml::Path)>,
    options: &Options,
    mut diagnostics: Vec<Diagnostic>,
) -> Session {
    let here = Path::new(".");
    let mut repository = Repository::default();
    repository.include(here);
    let mut options = options.clone();
    let mut check_only = false;
    let config = match given.filter(|(document, at)| document.value()[at].as_map().is_some_and(|map| !map.is_empty())) {
        Some((document, at)) if document.value()[&at]["kind"].text() == "ConfigMap" => {
            let data = at.child("data");
            check_only = matches!(&document.value()[&data][CHECK_ONLY_KEY], flag if *flag == true.into() || flag.text() == "true");
            let flags = flags(document, &data, &repository, &mut diagnostics);
            diagnostics.extend(options.add_flags(flags).err());
            None
        }
        Some((document, at)) if options.config.is_none() => Some(match listed_config(here, &document.value()[&at]) {
            Some(file) => Loaded::read(&file, &mut diagnostics),
            None => Loaded::decode(document, at, here.into(), &mut diagnostics),
        }),
        _ => {
            options.config = options.config.take().or_else(|| Loaded::find(here));
            None
        }
    };
    let config = config.or_else(|| Some(Loaded::read(options.config.as_ref()?, &mut diagnostics))).unwrap_or_default();
    let mut session = Session::with_config(config, &[here.into()], &options, &Host::default(), diagnostics);
    session.settings.check_only |= check_only;
    session
}

/// A ConfigMap's `data` as flags. Paths come from the repository, so they must stay in it.
fn flags(
    document: &Document,
    data: &yaml::Path,
    repository: &Repository,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<String> {
    let mut flags = Vec::new();
    for (key, value) in document.value()[data].entries().filter(|(key, _)| *key != CHECK_ONLY_KEY) {
        let mut refuse = |problem: Diagnostic| diagnostics.push(problem.at(document.locate(&data.child(key))));
        let text = match value {
            _ if !FLAG_KEYS.contains(&key.as_str()) => {
                let known = FLAG_KEYS.into_iter().chain([CHECK_ONLY_KEY]);
                let help = closest(key, known).map_or_else(
                    || format!("the keys are {}", FLAG_KEYS.join(", ")),
                    |meant| format!("did you mean `{meant}`?"),
                );
                refuse(Diagnostic::error("bad-config", format!("unknown key `{key}`")).help(help));
                continue;
            }
            Value::Str(text) => text.to_string(),
            Value::Int(number) => number.to_string(),
            _ => {
                refuse(
                    Diagnostic::error("bad-config", format!("`{key}` reads as {}", value.kind_name()))
                        .help("put it in quotes"),
                );
                continue;
            }
        };
        for part in text
            .split(|c| matches!(key.as_str(), "policy" | "label") && matches!(c, ',' | '\n'))
            .map(str::trim)
            .filter(|part| !part.is_empty())
        {
            match repository.confine(Path::new(""), part) {
                Err(outside) if PATH_KEYS.contains(&key.as_str()) => refuse(outside),
                _ => flags.push(format!("--{key}={part}")),
            }
        }
    }
    flags
}
