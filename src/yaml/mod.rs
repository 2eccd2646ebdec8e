//! YAML and JSON as kubectl reads them, and edits that keep the rest of a text intact.
//!
//! A [`Document`] pairs a [`Value`] with the spans of its text. Stages work on values alone;
//! [`Document::text_for`] then splices the difference into the original text.

mod compare;
mod decode;
mod document;
mod emit;
mod json;
mod layout;
mod long_list;
mod map;
mod parse;
mod path;
mod refusal;
mod scalar;
mod share;
mod splice;
mod split;
mod value;

pub(crate) use compare::{Difference, differences};
pub(crate) use decode::{Decoder, Placed};
pub use document::{Document, read};
pub(crate) use document::{parse_value, read_all};
pub use emit::to_yaml;
pub(crate) use emit::{double_quoted, is_printable};
pub use map::Map;
pub(crate) use parse::MAX_DEPTH;
pub(crate) use path::path;
pub use path::{Path, Step};
pub use value::{List, Str, Value};
