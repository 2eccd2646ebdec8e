//! A value for each object, written afresh as a YAML stream or a JSON List.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::resource::Resource;
use crate::yaml::{Value, to_yaml};

/// Only so many objects' values and texts are held at a time.
const BATCH: usize = 2048;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Yaml,
    /// One v1 List
    Json,
}

pub(crate) fn write(
    objects: &[&Resource],
    value_of: fn(&Resource) -> Option<Value>,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let text_of = |value: Value| match format {
        Format::Yaml => Ok(to_yaml(&value)),
        Format::Json => serde_json::to_string_pretty(&value).map(|text| text.replace('\n', "\n    ")),
    };
    let [opening, before_first, between, closing] = match format {
        Format::Yaml => ["", "", "---\n", ""],
        Format::Json => {
            ["{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [", "\n    ", ",\n    ", "\n  ]\n}\n"]
        }
    };
    out.write_all(opening.as_bytes())?;
    let mut lead = before_first;
    for batch in objects.chunks(BATCH) {
        let texts = batch.par_iter().with_min_len(64).filter_map(|object| value_of(object).map(text_of));
        for text in texts.collect::<Vec<_>>() {
            write!(out, "{}{}", std::mem::replace(&mut lead, between), text?)?;
        }
    }
    out.write_all(closing.as_bytes())
}
