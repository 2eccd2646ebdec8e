//! Unified diffs: of what rendering changes, with causes, and of stale files. No Secret value shows.

use std::fmt::Write;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use rayon::prelude::*;
use similar::{ChangeTag, TextDiff};

use super::diagnostics::printable;
use crate::diagnostic::Diagnostic;
use crate::input::display;
use crate::output::stream::{Standalone, gather};
use crate::output::{Update, changes};
use crate::resource::{Cause, Identity, Origin, Resource, ResourceSet};
use crate::source::Source;
use crate::yaml::{self, Path, Value, path};

const NO_FILE: &str = "/dev/null";
const HIDDEN: &str = "@@ hidden, as it may show a Secret @@";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

struct Writer {
    out: String,
    colour: bool,
}

impl Writer {
    fn line(&mut self, style: Style, sign: &str, text: &str) {
        let style = if self.colour { style } else { Style::new() };
        _ = writeln!(self.out, "{style}{sign}{}{style:#}", printable(text.trim_end_matches(['\r', '\n'])));
    }

    fn header(&mut self, old: &str, new: &str) {
        self.line(Style::new().bold(), "--- ", old);
        self.line(Style::new().bold(), "+++ ", new);
    }

    /// `lines_before` is how far down its file the text starts.
    fn hunks(&mut self, old: &str, new: &str, lines_before: usize, note: &str) {
        let diff = TextDiff::from_lines(old, new);
        for group in diff.grouped_ops(3) {
            let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
            let range = |start: usize, end: usize| {
                format!("{},{}", lines_before + start + usize::from(end > start), end - start)
            };
            let (before, after) = (
                range(first.old_range().start, last.old_range().end),
                range(first.new_range().start, last.new_range().end),
            );
            self.line(AnsiColor::Cyan.on_default(), "", format!("@@ -{before} +{after} @@ {note}").trim_end());
            for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
                match change.tag() {
                    ChangeTag::Equal => self.line(Style::new(), " ", change.value()),
                    ChangeTag::Delete => self.line(AnsiColor::Red.on_default(), "-", change.value()),
                    ChangeTag::Insert => self.line(AnsiColor::Green.on_default(), "+", change.value()),
                }
            }
        }
    }
}

/// Each changed object's diff, with a set of hunks for each cause.
pub(crate) fn of_changes(set: &ResourceSet, colour: bool) -> Result<Vec<String>, Vec<Diagnostic>> {
    gather(changes::changed(set).into_par_iter().with_min_len(32).map(|resource| of_object(resource, colour)))
}

fn of_object(resource: &Resource, colour: bool) -> Result<String, Diagnostic> {
    let mut writer = Writer { out: String::new(), colour };
    let (file, lines_before) = match resource.origin() {
        Origin::Derived(_) => (None, 0),
        Origin::Input { document, item } => {
            let line = item.map_or_else(
                || document.source().line_at(document.span().start).0,
                |index| document.locate(&path!["items", index]).line(),
            );
            (Some(document.source().name()), line - 1)
        }
    };
    let name = file.map_or_else(|| resource.identity().to_string(), |file| format!("{file}\t{}", resource.identity()));
    writer.header(file.map_or(NO_FILE, |_| &name), if resource.removed_by().is_some() { NO_FILE } else { &name });

    let changes = resource.changes();
    let after = |index: usize| changes.get(index).map_or(resource.value(), |next| &next.before);
    let mut steps: Vec<(&Cause, &Value)> =
        changes.iter().enumerate().map(|(index, change)| (&change.cause, after(index + 1))).collect();
    let mut before = resource.original();
    match (resource.origin(), resource.removed_by()) {
        (_, Some(cause)) => steps = vec![(cause, &Value::Null)],
        (Origin::Derived(cause), _) => {
            steps.insert(0, (cause, before));
            before = &Value::Null;
        }
        _ => {}
    }
    let standalone = Standalone::new(resource);
    let text = |value: &Value, other: &Value, side: &str| match value {
        Value::Null => Ok(String::new()),
        _ if is_secret(value) || is_secret(other) => Ok(yaml::to_yaml(&masked(value, other, side))),
        _ => standalone.text_for(value),
    };
    let mut is_hidden = false;
    for (cause, value) in steps {
        is_hidden |= cause.copies_secret();
        if is_hidden {
            writer.line(AnsiColor::Cyan.on_default(), "", &format!("{HIDDEN} {cause}"));
            continue;
        }
        writer.hunks(&text(before, value, "old")?, &text(value, before, "new")?, lines_before, &cause.to_string());
        before = value;
    }
    Ok(writer.out)
}

/// The objects into which a rule has copied something of a Secret, where no mask can find it.
pub(crate) fn holding_copies(set: &ResourceSet) -> Vec<Identity> {
    let holders = set.all().iter().filter(|resource| resource.causes().any(Cause::copies_secret));
    holders.map(|resource| Identity::stated_by(resource.value())).collect()
}

/// Each stale file's diff. That of a file with an object from [`holding_copies`] is not shown.
pub(crate) fn of_updates(updates: &[Update], holders: &[Identity], colour: bool) -> Vec<String> {
    // An item of a typed List may state no kind.
    let holders: foldhash::HashSet<_> = holders.iter().map(|it| (&it.namespace, &it.name)).collect();
    let of_update = |update: &Update| {
        let mut writer = Writer { out: String::new(), colour };
        let name = display(&update.path);
        writer.header(update.old.as_ref().map_or(NO_FILE, |_| &name), update.new.as_ref().map_or(NO_FILE, |_| &name));
        let [old, new] = [&update.old, &update.new]
            .map(|bytes| Arc::new(Source::from_bytes("", bytes.as_deref().unwrap_or_default())));
        let is_holder = |it: &Identity| holders.contains(&(&it.namespace, &it.name));
        let has_holder = |file| Parsed::new(file).objects.keys().any(is_holder);
        // A file that goes may be an earlier holder's.
        if !holders.is_empty() && (update.new.is_none() || has_holder(&old) || has_holder(&new)) {
            writer.line(AnsiColor::Cyan.on_default(), "", HIDDEN);
        } else if old.may_hold_secret() || new.may_hold_secret() {
            let (old, new) = (Parsed::new(&old), Parsed::new(&new));
            writer.hunks(&old.shown(&new, "old"), &new.shown(&old, "new"), 0, "");
        } else {
            writer.hunks(old.text(), new.text(), 0, "");
        }
        writer.out
    };
    updates.par_iter().with_min_len(16).map(of_update).collect()
}

fn is_secret(object: &Value) -> bool {
    matches!(object["kind"].text(), "Secret" | "SecretList")
}

/// A Secret with a mark for each value, which differs from `other`'s only if the value does.
fn masked(secret: &Value, other: &Value, side: &str) -> Value {
    let section = |name: &str| match &secret[name] {
        Value::Map(map) => map.keys().map(|key| path![name, key]).collect(),
        _ => vec![path![name]],
    };
    let places: Vec<Path> =
        [section("data"), section("stringData"), vec![path!["metadata", "annotations", LAST_APPLIED]]].concat();
    let mut shown = secret.clone();
    for at in places.iter().filter(|at| !secret[*at].is_null()) {
        let differs = other.at(at).is_some_and(|value| *value != secret[at]);
        _ = shown.set(at, if differs { format!("(hidden, {side})") } else { "(hidden)".into() });
    }
    shown
}

/// A file that may hold Secrets. A document that does not parse is not shown at all.
struct Parsed {
    documents: Vec<Arc<yaml::Document>>,
    objects: foldhash::HashMap<Identity, Value>,
}

impl Parsed {
    fn new(source: &Arc<Source>) -> Self {
        let documents = yaml::read(source, &mut Vec::new());
        let objects =
            documents.iter().flat_map(|document| document.value()["items"].items().iter().chain([document.value()]));
        Self { objects: objects.map(|object| (Identity::stated_by(object), object.clone())).collect(), documents }
    }

    /// Secrets are written afresh, as their comments and overridden keys may hold values too.
    fn shown(&self, other: &Self, side: &str) -> String {
        let mask = |secret: &Value| {
            masked(secret, other.objects.get(&Identity::stated_by(secret)).unwrap_or(&Value::Null), side)
        };
        let show = |document: &Arc<yaml::Document>| {
            let (value, items) = (document.value(), document.value()["items"].items());
            // Two objects that ran together read as one, and the Secret may be the half that lost.
            let is_in_doubt =
                document.has_repeated_keys() && document.source().may_be_secret(document.span().start + 4);
            if !is_secret(value) && !items.iter().any(is_secret) && !is_in_doubt {
                return document.text().to_owned();
            }
            let mut shown = mask(value);
            if !items.is_empty() {
                let items = items
                    .iter()
                    .map(|item| if is_secret(value) || is_secret(item) { mask(item) } else { item.clone() });
                _ = shown.set(&path!["items"], items.collect::<Value>());
            }
            (if document.text().starts_with("---") { "---\n" } else { "" }).to_owned() + &yaml::to_yaml(&shown)
        };
        self.documents.iter().map(show).collect()
    }
}
