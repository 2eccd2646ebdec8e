//! Source texts and places in them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem::Finder;

/// The largest file or stream that is read, in bytes.
pub const MAX_SOURCE_BYTES: usize = 256 << 20;

const STRIDE: usize = 256;

/// A text that precast read: a file, standard input or a tool's output.
pub struct Source {
    name: String,
    path: Option<PathBuf>,
    /// The kustomization or chart that a tool built it from.
    built_from: Option<PathBuf>,
    text: String,
    /// The encoding that a byte order mark announced.
    marked: Option<&'static Encoding>,
    /// Whether some bytes were not text in that encoding.
    damaged: bool,
    line_starts: OnceLock<Vec<u32>>,
    /// How many characters precede each [`STRIDE`] of bytes, so that a huge line is not counted for each place in it.
    characters: OnceLock<Vec<usize>>,
    secret_ranges: OnceLock<Vec<Range<usize>>>,
}

impl Source {
    /// A text held in memory. `name` is what diagnostics call it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            path: None,
            built_from: None,
            text: text.into(),
            marked: None,
            damaged: false,
            line_starts: OnceLock::new(),
            characters: OnceLock::new(),
            secret_ranges: OnceLock::new(),
        }
    }

    /// Decodes UTF-8, or UTF-16 with a byte order mark, as kubectl does.
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let marked = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
        let (text, damaged) = match UTF_8.decode(&bytes) {
            // Unchanged by decoding, so the buffer can be kept.
            (Cow::Borrowed(text), ..) if text.len() == bytes.len() => {
                (String::from_utf8(bytes).unwrap_or_default(), false)
            }
            (text, _, damaged) => (text.into_owned(), damaged),
        };
        Self { marked, damaged, ..Self::new(name, text) }
    }

    /// Records the file that the text came from.
    pub fn with_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.path = Some(path.into());
        self
    }

    pub(crate) fn built_from(mut self, folder: impl Into<PathBuf>) -> Self {
        self.built_from = Some(folder.into());
        self
    }

    /// The folder that paths in the text count from, if it has one.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.built_from.as_deref().or_else(|| self.path()?.parent())
    }

    /// The name that diagnostics show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that the text came from, if any.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The text, without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where decoding first failed.
    pub(crate) fn damage(&self) -> Option<usize> {
        self.damaged.then(|| self.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0))
    }

    /// `text` in the encoding that this source was saved in.
    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
        match self.marked {
            None => text.into(),
            Some(encoding) if encoding == UTF_16LE => units().flat_map(u16::to_le_bytes).collect(),
            Some(encoding) if encoding == UTF_16BE => units().flat_map(u16::to_be_bytes).collect(),
            Some(_) => ["\u{feff}", text].concat().into(),
        }
    }

    /// The line that holds `offset`: its number from 1, and its range with the line end.
    pub(crate) fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            let after_breaks = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at as u32 + 1);
            std::iter::once(0).chain(after_breaks).collect()
        });
        let number = starts.partition_point(|&start| start as usize <= offset);
        let end = starts.get(number).map_or(self.text.len(), |&start| start as usize);
        (number, starts[number - 1] as usize..end)
    }

    fn characters_before(&self, offset: usize) -> usize {
        let count = |start: usize, end: usize| {
            self.text[self.text.floor_char_boundary(start)..self.text.floor_char_boundary(end)].chars().count()
        };
        let totals = self.characters.get_or_init(|| {
            let starts = (0..=self.text.len()).step_by(STRIDE);
            starts
                .scan(0, |total, start| Some(std::mem::replace(total, *total + count(start, start + STRIDE))))
                .collect()
        });
        totals[offset / STRIDE] + count(offset / STRIDE * STRIDE, offset)
    }

    pub(crate) fn may_hold_secret(&self) -> bool {
        mentions_secret(&self.text)
    }

    /// Whether the document around `offset` may hold a Secret's values.
    ///
    /// Judged from the text, as it must also hold for documents that do not parse.
    pub(crate) fn may_be_secret(&self, offset: usize) -> bool {
        let ranges = self.secret_ranges.get_or_init(|| {
            let cuts = memchr::memmem::find_iter(self.text.as_bytes(), "\n---").map(|at| at + "\n---".len());
            let pieces = cuts.chain([self.text.len()]).scan(0, |start, end| Some(std::mem::replace(start, end)..end));
            pieces.filter(|range| mentions_secret(&self.text[range.clone()])).collect()
        });
        let next = ranges.partition_point(|range| range.end < offset);
        ranges.get(next).is_some_and(|range| range.start <= offset)
    }
}

fn mentions_secret(text: &str) -> bool {
    static WORDS: LazyLock<[Finder<'static>; 5]> =
        LazyLock::new(|| ["Secret", "SecretList", "stringData", "secretGenerator", "PRIVATE"].map(Finder::new));
    let is_inside_word = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
    WORDS.iter().any(|word| {
        let mut places = word.find_iter(text.as_bytes());
        places.any(|at| !is_inside_word(at.wrapping_sub(1)) && !is_inside_word(at + word.needle().len()))
    })
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A range of a [`Source`]. It displays as `file:line:column`.
#[derive(Clone)]
pub struct Location {
    source: Arc<Source>,
    span: Range<u32>,
}

impl Location {
    pub(crate) fn new(source: &Arc<Source>, span: Range<usize>) -> Self {
        let start = source.text.floor_char_boundary(span.start);
        let end = source.text.ceil_char_boundary(span.end.max(start));
        Self { source: Arc::clone(source), span: start as u32..end as u32 }
    }

    /// The text that this is a part of.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The range, in bytes.
    pub fn span(&self) -> Range<usize> {
        self.span.start as usize..self.span.end as usize
    }

    /// The name of the source.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The first line, counted from 1.
    pub fn line(&self) -> usize {
        self.source.line_at(self.span().start).0
    }

    /// The column in characters, counted from 1.
    pub fn column(&self) -> usize {
        let (_, line) = self.source.line_at(self.span().start);
        self.source.characters_before(self.span().start) - self.source.characters_before(line.start) + 1
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file(), self.line(), self.column())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
