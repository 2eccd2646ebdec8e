//! `$(./../limit)`: a reference from one place in a pattern or patch to another.

use super::anchor;
use crate::expr::go;
use crate::yaml::{Map, Path, Value};

/// References can multiply a text, so their results are bounded.
const MOST_BYTES: usize = 1 << 20;

/// `document` with its references replaced, or the path of one that leads nowhere.
pub(super) fn resolve(document: &Value) -> Result<Value, Path> {
    Resolver { document, path: Path::default(), bytes: 0 }.value(document)
}

struct Resolver<'a> {
    document: &'a Value,
    path: Path,
    bytes: usize,
}

impl Resolver<'_> {
    fn value(&mut self, value: &Value) -> Result<Value, Path> {
        let mut child = |step: crate::yaml::Step, value| {
            self.path.push(step);
            let resolved = self.value(value);
            self.path.pop();
            resolved
        };
        match value {
            Value::Str(text) if text.contains("$(") => {
                self.text(text).map(Value::from).ok_or_else(|| self.path.clone())
            }
            Value::List(items) => items.iter().enumerate().map(|(at, item)| child(at.into(), item)).collect(),
            Value::Map(map) => {
                let entries = map.iter().map(|(key, item)| Ok((key.clone(), child(key.into(), item)?)));
                entries.collect::<Result<Map, _>>().map(Value::Map)
            }
            _ => Ok(value.clone()),
        }
    }

    /// A reference runs to the last `)` before a space.
    fn text(&mut self, text: &str) -> Option<String> {
        let mut resolved = String::new();
        for word in text.split_inclusive(' ') {
            let parts = word.split_once("$(").and_then(|(before, rest)| Some((before, rest.rsplit_once(')')?)));
            match parts.filter(|(_, (reference, _))| !reference.is_empty()) {
                None => resolved.push_str(word),
                Some((before, _)) if before.ends_with('\\') => resolved.push_str(&word.replace(r"\$(", "$(")),
                Some((before, (reference, after))) => resolved.extend([before, &self.target(reference)?, after]),
            }
        }
        Some(resolved)
    }

    fn target(&mut self, reference: &str) -> Option<String> {
        let path = reference.trim_start_matches(['<', '>', '=', '!']);
        let operator = &reference[..reference.len() - path.len()];
        let absolute = if path.starts_with('/') { path.into() } else { format!("{}/{path}", self.path.to_pointer()) };
        let found = go::clean_path(&absolute).split('/').skip(1).try_fold(self.document, |here, step| {
            let bare = anchor::split(step).1.replace("~1", "/").replace("~0", "~");
            let by_key = here.entries().find(|(key, _)| anchor::split(key).1 == bare).map(|(_, value)| value);
            by_key.or_else(|| here.items().get(step.parse::<usize>().ok()?))
        })?;
        self.bytes += found.text().len();
        let is_text = found.as_str().is_some() || found.as_f64().is_some() && !operator.is_empty();
        (is_text && self.bytes <= MOST_BYTES).then(|| format!("{operator}{}", go::text(found)))
    }
}
