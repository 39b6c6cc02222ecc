//! The text of a file, and places in it.

use std::fmt;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A file's decoded text, with `\n` line ends.
pub struct Source {
    name: String,
    text: String,
    folder: PathBuf,
    has_carriage_returns: bool,
    /// Found when first asked for: an API's document is large, and mostly has no mistake to show.
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// Text that is shown as the file `path`. Relative paths in it start from that file's folder.
    pub fn new(path: impl AsRef<Path>, text: &str) -> Arc<Self> {
        let path = path.as_ref();
        let text = text.trim_start_matches('\u{feff}');
        // Where there are line feeds, a lone carriage return is data.
        let text = if text.contains('\r') {
            text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n")
        } else {
            text.to_owned()
        };
        let line_starts = OnceLock::new();
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Arc::new(Self {
            name: path.display().to_string(),
            has_carriage_returns: text.contains('\r'),
            text,
            folder,
            line_starts,
        })
    }

    /// The path as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the text has a `\r` that is data. An editor takes it for a line end, and [`Self::line_of`] does not.
    pub fn has_carriage_returns(&self) -> bool {
        self.has_carriage_returns
    }

    /// The folder that holds the file; empty for the working directory.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// These bytes of the text, moved to the nearest characters that exist.
    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        let end = self
            .text
            .ceil_char_boundary(range.end.min(self.text.len()))
            .max(start);
        Span {
            source: Arc::clone(self),
            range: start..end,
        }
    }

    fn line_starts(&self) -> &[usize] {
        let after_ends = || self.text.match_indices('\n').map(|(at, _)| at + 1);
        self.line_starts
            .get_or_init(|| std::iter::once(0).chain(after_ends()).collect())
    }

    /// The number, from 1, of the line that holds this byte.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= offset)
    }

    /// The bytes of a line, counted from 1, without its end.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start = self
            .line_starts()
            .get(line.saturating_sub(1))
            .copied()
            .unwrap_or(self.text.len());
        start
            ..self
                .line_starts()
                .get(line)
                .map_or(self.text.len(), |next| next - 1)
                .max(start)
    }
}

/// The text may hold a secret, so only the name is shown.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A stretch of a [`Source`]. It keeps the source alive, so a diagnostic can be shown alone.
#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    range: Range<usize>,
}

impl Span {
    /// The file.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The bytes.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The text, as the file has it.
    pub fn text(&self) -> &str {
        &self.source.text[self.range()]
    }

    /// The first line, from 1.
    pub fn line(&self) -> usize {
        self.source.line_of(self.range.start)
    }

    /// The first column, from 1, in characters.
    pub fn column(&self) -> usize {
        self.source.text[self.source.line_range(self.line()).start..self.range.start]
            .chars()
            .count()
            + 1
    }
}

/// `tools.yaml:9:18`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.source.name, self.line(), self.column())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A value and where it was written.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    /// The value.
    pub value: T,
    /// Its place.
    pub span: Span,
}

impl<T> Spanned<T> {
    /// `value`, written at `span`.
    pub fn new(value: T, span: &Span) -> Self {
        Self {
            value,
            span: span.clone(),
        }
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
