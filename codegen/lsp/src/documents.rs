//! The files that the editor has open, and the way between its URIs and positions and the checker's paths and spans.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gen_lsp_types::{Location, Position, Range, TextDocumentContentChangeEvent as Change, Uri};
use toolwright_check::editor::{Format, Guess, Overlay, guess_format, path_of, real_path};
use toolwright_check::input::tree::EXTENSIONS;
use toolwright_check::{Source, Span};
use url::Url;

use crate::positions;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Document {
    /// As the editor spells it.
    pub uri: Uri,
    pub version: i32,
    /// The path in that URI. Relative paths in the text start from there, even if the file is a link.
    path: PathBuf,
    text: String,
    /// The format that its text has last suggested, and the version that was looked at.
    guessed: (Option<Format>, Option<i32>),
}

impl Document {
    /// Its text as the checker reads it.
    pub fn source(&self) -> Arc<Source> {
        Source::new(&self.path, &self.text)
    }

    /// The byte of `source`, which is this document's, at `position`.
    pub fn offset(&self, source: &Source, mut position: Position) -> usize {
        if position.line == 0 && self.text.starts_with(BYTE_ORDER_MARK) {
            position.character = position.character.saturating_sub(1);
        }
        positions::offset(source.text(), position)
    }

    /// Its format, for when no project names it. A file stays ours while it is half typed.
    pub fn guessed_format(&mut self) -> Option<Format> {
        let extension = self.path.extension()?;
        if self.guessed.1 != Some(self.version)
            && EXTENSIONS
                .iter()
                .any(|own| extension.eq_ignore_ascii_case(own))
        {
            if let Some(Guess::Certain(format) | Guess::Possible(format)) =
                guess_format(&self.source())
            {
                self.guessed.0 = Some(format);
            }
            self.guessed.1 = Some(self.version);
        }
        self.guessed.0
    }
}

#[derive(Default)]
pub struct Documents {
    /// By real path.
    pub open: BTreeMap<PathBuf, Document>,
    pub overlay: Overlay,
    /// The workspace's folders: the real path of each, and the one that the editor knows it by.
    pub folders: BTreeMap<PathBuf, PathBuf>,
}

/// `None` for what is no file, such as a buffer that has no name yet.
pub fn path_in(uri: &Uri) -> Option<PathBuf> {
    let url = Url::parse(&uri.0)
        .ok()
        .filter(|url| url.scheme() == "file")?;
    url.to_file_path().ok()
}

pub fn real_path_in(uri: &Uri) -> Option<PathBuf> {
    path_in(uri).map(|path| real_path(&path))
}

impl Documents {
    pub fn insert(&mut self, uri: Uri, version: i32, text: String) {
        let Some(path) = path_in(&uri) else { return };
        self.overlay.set(&path, &text);
        let document = Document {
            uri,
            version,
            path,
            text,
            guessed: (None, None),
        };
        self.open.insert(real_path(&document.path), document);
    }

    pub fn change(&mut self, path: &Path, version: i32, changes: Vec<Change>) {
        let Some(document) = self.open.get_mut(path) else {
            return;
        };
        for change in changes {
            match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => document.text = whole.text,
                Change::TextDocumentContentChangePartial(part) => {
                    let [start, end] = [part.range.start, part.range.end]
                        .map(|at| positions::offset(&document.text, at));
                    document
                        .text
                        .replace_range(start..end.max(start), &part.text);
                }
            }
        }
        document.version = version;
        self.overlay.set(path, &document.text);
    }

    pub fn remove(&mut self, path: &Path) {
        self.open.remove(path);
        self.overlay.remove(path);
    }

    /// The URI by which the editor knows the file with this real path.
    pub fn uri(&self, path: &Path) -> Option<Uri> {
        if let Some(document) = self.open.get(path) {
            return Some(document.uri.clone());
        }
        let mut folders = self.folders.iter();
        let known =
            folders.find_map(|(real, known)| Some(known.join(path.strip_prefix(real).ok()?)));
        Some(Uri(Url::from_file_path(known.as_deref().unwrap_or(path))
            .ok()?
            .into()))
    }

    /// Whether the editor's text of the file has Windows line ends.
    pub fn has_crlf(&self, source: &Source) -> bool {
        let path = path_of(source);
        match self.open.get(&path) {
            Some(document) => document.text.contains("\r\n"),
            None => std::fs::read_to_string(path).is_ok_and(|text| text.contains("\r\n")),
        }
    }

    pub fn range(&self, span: &Span) -> Range {
        let position = |offset| {
            let mut position = positions::position(span.source(), offset);
            // The checker drops the mark. Editors mostly do too, and one that sends it counts it.
            if position.line == 0
                && let Some(document) = self.open.get(&path_of(span.source()))
            {
                position.character += u32::from(document.text.starts_with(BYTE_ORDER_MARK));
            }
            position
        };
        Range::new(position(span.range().start), position(span.range().end))
    }

    pub fn location(&self, span: &Span) -> Option<Location> {
        Some(Location::new(
            self.uri(&path_of(span.source()))?,
            self.range(span),
        ))
    }
}
