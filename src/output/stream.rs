//! Manifests as text.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use rayon::prelude::*;

use super::order::{self, Keep, Unit};
use crate::diagnostic::Diagnostic;
use crate::resource::{Origin, Resource, ResourceSet};
use crate::yaml::{self, Document, Value, path};

/// One document's text, in pieces that mostly borrow from its source.
pub(crate) type Pieces<'a> = Vec<Cow<'a, str>>;

/// Documents, ready to be joined.
pub(crate) struct Stream<'a>(Vec<Pieces<'a>>);

/// The results in order, or every problem.
pub(crate) fn gather<T: Send>(
    results: impl ParallelIterator<Item = Result<T, Diagnostic>>,
) -> Result<Vec<T>, Vec<Diagnostic>> {
    let (done, problems): (Vec<_>, Vec<_>) =
        results.partition_map(|result| result.map_or_else(rayon::iter::Either::Right, rayon::iter::Either::Left));
    if problems.is_empty() { Ok(done) } else { Err(problems) }
}

/// The whole output.
pub(crate) fn manifests(set: &ResourceSet, keep: Keep) -> Result<Stream<'_>, Vec<Diagnostic>> {
    let units = order::units(set);
    let in_company = |unit: &Unit<'_>| units.len() > 1 && matches!(unit, Unit::Read(document, _) if document.is_json());
    let texts = units.par_iter().with_min_len(64).filter_map(|unit| {
        let text = text(*unit, keep).transpose()?;
        Some(text.map(|text| if in_company(unit) { vec![json_as_yaml(text.concat()).into()] } else { text }))
    });
    gather(texts).map(Stream)
}

/// A unit's text; none if all that it held is left out.
pub(crate) fn text(unit: Unit<'_>, keep: Keep) -> Result<Option<Pieces<'_>>, Diagnostic> {
    let (document, resources) = match unit {
        Unit::Derived(resource) => return Ok(Some(vec![yaml::to_yaml(resource.value()).into()])),
        Unit::Read(document, []) if keep == Keep::Everything || document.value()["items"].items().is_empty() => {
            return Ok(Some(vec![document.text().into()]));
        }
        Unit::Read(document, resources) => (document, resources),
    };
    if !resources.iter().any(|resource| keep.keeps(resource)) {
        return Ok(None);
    }
    if let [resource] = resources
        && matches!(resource.origin(), Origin::Input { item: None, .. })
    {
        return document.pieces_for(&order::as_stored(resource)).map(Some);
    }
    let mut list = document.value().clone();
    _ = list.set(&path!["items"], order::items(document, resources, &[], keep));
    document.pieces_for(&list).map(Some)
}

/// An object as a document of its own, with as much of its source's text as can stand alone.
pub(crate) struct Standalone(Option<Arc<Document>>);

impl Standalone {
    pub fn new(resource: &Resource) -> Self {
        Self(match resource.origin() {
            Origin::Derived(_) => None,
            Origin::Input { document, item: Some(index) } => document.item(*index),
            Origin::Input { document, item: None } => Some(Arc::clone(document)),
        })
    }

    /// Its text, were its body `value`.
    pub fn text_for(&self, value: &Value) -> Result<String, Diagnostic> {
        let Some(document) = &self.0 else { return Ok(yaml::to_yaml(value)) };
        let text = document.text_for(value)?.into_owned();
        let text = if document.is_json() { json_as_yaml(text) } else { text };
        Ok(if text.ends_with('\n') { text } else { text + "\n" })
    }
}

/// Rewrites what JSON allows in a string and kubectl's YAML reader does not.
fn json_as_yaml(text: String) -> String {
    if !["\\/", "\\ud", "\\uD"].iter().any(|escape| text.contains(escape))
        && !text.contains(|c| c >= '\u{7f}' && !yaml::is_printable(c))
    {
        return text;
    }
    let mut out = String::with_capacity(text.len());
    let mut rest = &*text;
    while let Some(quote) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[quote..]).into_iter::<String>();
        let Some(Ok(string)) = strings.next() else { break };
        out.push_str(&rest[..quote]);
        yaml::double_quoted(&string, &mut out);
        rest = &rest[quote + strings.byte_offset()..];
    }
    out + rest
}

impl Stream<'_> {
    /// Writes each document with its own bytes, and `---` before it unless it has one.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for (at, pieces) in self.0.iter().enumerate() {
            let (Some(first), Some(last)) = (pieces.first(), pieces.last()) else { continue };
            let line_end = if first.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) {
                "\r\n"
            } else {
                "\n"
            };
            let opening = if at > 0 && !first.starts_with("---") { ["---", line_end] } else { ["", ""] };
            let closing = if !last.ends_with('\n') && at + 1 < self.0.len() { line_end } else { "" };
            let mut texts = opening.into_iter().chain(pieces.iter().map(|piece| &**piece)).chain([closing]);
            texts.try_for_each(|text| out.write_all(text.as_bytes()))?;
        }
        Ok(())
    }

    pub fn join(&self) -> String {
        let mut bytes = Vec::new();
        _ = self.write(&mut bytes);
        String::from_utf8(bytes).unwrap_or_default()
    }
}

/// Two streams as one.
pub(super) fn joined(first: &str, second: &str) -> String {
    Stream(vec![vec![first.into()], vec![second.into()]]).join()
}
