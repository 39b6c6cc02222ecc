//! A scalar's value, and the way from an offset in it back to the file.

use std::fmt;
use std::ops::{Deref, Range};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::Span;

/// The characters that folding and indentation add or remove.
pub const BLANK: [char; 4] = [' ', '\t', '\n', '\r'];

/// How a scalar's characters are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// As they are: plain, `|` or `>`.
    Bare,
    SingleQuoted,
    DoubleQuoted,
}

/// A string of the document; it derefs to `str`. Cloning one is cheap.
#[derive(Clone)]
pub struct Text(Arc<Inner>);

struct Inner {
    value: Box<str>,
    span: Span,
    style: Quoting,
    /// For each character that is not blank, its offset in the value and its bytes in the file.
    places: OnceLock<Vec<(usize, Range<usize>)>>,
}

impl Text {
    pub(super) fn new(value: &str, span: Span, style: Quoting) -> Self {
        Self(Arc::new(Inner {
            value: value.into(),
            span,
            style,
            places: OnceLock::new(),
        }))
    }

    /// A text that stands at `span` as it is, such as a whole file, or that is reported there.
    pub fn at(value: &str, span: &Span) -> Self {
        Self::new(value, span.clone(), Quoting::Bare)
    }

    /// The value.
    pub fn as_str(&self) -> &str {
        &self.0.value
    }

    /// Whether it is a `|` or `>` block with the line end that YAML gives one.
    pub fn is_block(&self) -> bool {
        self.0.style == Quoting::Bare && self.ends_with('\n')
    }

    /// Where all of it is; for a block, its content.
    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// Where these bytes of the value are in the file, through quotes, escapes, indentation and folding.
    ///
    /// A range that is empty or blank gives the next character, or else the last.
    pub fn span_of(&self, range: Range<usize>) -> Span {
        let places = self.0.places.get_or_init(|| {
            let offsets = self
                .char_indices()
                .filter(|(_, c)| !BLANK.contains(c))
                .map(|(at, _)| at);
            offsets.zip(written(self.span(), self.0.style)).collect()
        });
        let Some(last) = places.len().checked_sub(1) else {
            return self.span().clone();
        };
        let first = places
            .partition_point(|(at, _)| *at < range.start)
            .min(last);
        let last = places
            .partition_point(|(at, _)| *at < range.end)
            .saturating_sub(1)
            .max(first);
        self.span()
            .source()
            .span(places[first].1.start..places[last].1.end)
    }

    /// `text` as it must be written inside this scalar.
    pub(crate) fn escaped(&self, text: &str) -> String {
        match self.0.style {
            Quoting::Bare => text.to_owned(),
            Quoting::SingleQuoted => text.replace('\'', "''"),
            Quoting::DoubleQuoted => text.replace('\\', "\\\\").replace('"', "\\\""),
        }
    }

    /// Whether it is written in quotes.
    pub(crate) fn is_quoted(&self) -> bool {
        self.0.style != Quoting::Bare
    }

    /// The value as a path, which starts from the folder of the file that holds it.
    pub fn path(&self) -> PathBuf {
        let path = self.trim();
        self.span()
            .source()
            .folder()
            .join(path.strip_prefix("./").unwrap_or(path))
    }
}

/// The bytes that give each character of the value that is not blank.
fn written(span: &Span, style: Quoting) -> Vec<Range<usize>> {
    let text = span.text();
    let mut places = Vec::new();
    let mut at = usize::from(style != Quoting::Bare);
    while let Some(rest) = text.get(at..)
        && let Some(c) = rest.chars().next()
    {
        let (length, is_blank) = match (style, c) {
            (Quoting::SingleQuoted, '\'') => (2, false),
            (Quoting::DoubleQuoted, '\\') => escape(rest),
            _ => (c.len_utf8(), BLANK.contains(&c)),
        };
        if !is_blank {
            places.push(span.range().start + at..span.range().start + at + length);
        }
        at += length;
    }
    places
}

/// The length of the escape that `text` starts with, and whether it gives a blank or nothing.
fn escape(text: &str) -> (usize, bool) {
    let digits = match text.as_bytes().get(1) {
        Some(b'x') => 2,
        Some(b'u') => 4,
        Some(b'U') => 8,
        other => return (2, other.is_some_and(|byte| b"ntr \t\n\r".contains(byte))),
    };
    match text
        .get(2..2 + digits)
        .and_then(|hex| u32::from_str_radix(hex, 16).ok())
    {
        // JSON writes a character beyond the first plane as two escapes.
        Some(0xd800..=0xdbff) => (12, false),
        code => (
            2 + digits,
            code.and_then(char::from_u32)
                .is_some_and(|c| BLANK.contains(&c)),
        ),
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.value
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

/// The value may be a secret, so only its place is shown.
impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Text({})", self.span())
    }
}
