//! Reads files as people save them, and remembers which ones a check depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::overlay::{Overlay, Stamp};
use crate::{Diagnostic, Report, Source, Span};

/// The largest configuration file, in bytes.
pub const CONFIG_BYTES: u64 = 16 << 20;
/// The largest file of data (a schema, a seed, documents), in bytes.
pub const DATA_BYTES: u64 = 256 << 20;
/// The most entries of a folder that an editor's check looks at. Half of `../db` is `..`, which may hold a whole disk.
const ENTRIES_WHILE_EDITING: usize = 20_000;

/// The files that a check has read.
#[derive(Debug, Default)]
pub struct Files {
    watched: BTreeSet<PathBuf>,
    /// An editor's unsaved text. Only with that are `stamps` taken.
    overlay: Option<Overlay>,
    /// The state of each path when the check first looked at it, whether or not it existed.
    stamps: BTreeMap<PathBuf, Stamp>,
}

impl Files {
    /// For an editor's check, which reads `overlay` in place of the files that it has.
    pub(crate) fn with(overlay: Overlay) -> Self {
        Self {
            overlay: Some(overlay),
            ..Self::default()
        }
    }

    /// Another set that reads the same texts, and has read none yet.
    pub(crate) fn alike(&self) -> Self {
        self.overlay.clone().map(Self::with).unwrap_or_default()
    }

    /// Takes over what a set from [`Self::alike`] has looked at.
    pub(crate) fn include(&mut self, other: &Self) {
        self.watched.extend(other.watched.iter().cloned());
        self.stamps.extend(other.stamps.clone());
    }

    /// In an editor's check, notes and gives the state that the check sees `path` in.
    pub(crate) fn stamp(&mut self, path: &Path) -> Option<&Stamp> {
        let overlay = self.overlay.as_ref()?;
        let entry = self.stamps.entry(path.to_owned());
        Some(entry.or_insert_with(|| overlay.stamp(path)))
    }

    /// What [`Self::stamp`] has noted.
    pub(crate) fn stamps(&self) -> &BTreeMap<PathBuf, Stamp> {
        &self.stamps
    }

    /// Whether there is such a file, saved or not.
    pub(crate) fn exists(&mut self, path: &Path) -> bool {
        match self.stamp(path) {
            Some(stamp) => *stamp != Stamp::Missing,
            None => path.exists(),
        }
    }

    /// Notes that a change to this file or folder matters. One that does not exist is ignored,
    /// because cargo would run the build script again every time.
    pub fn watch(&mut self, path: &Path) {
        if self.exists(path) {
            self.watched.insert(path.to_owned());
        }
    }

    /// Everything read or watched so far.
    pub fn watched(&self) -> Vec<PathBuf> {
        self.watched.iter().cloned().collect()
    }

    /// Reads and watches a text file of at most `limit` bytes. `named_at` is where another file names it.
    pub fn read(
        &mut self,
        path: &Path,
        limit: u64,
        named_at: Option<&Span>,
        report: &mut Report,
    ) -> Option<Arc<Source>> {
        self.source(path, limit, named_at)
            .map_err(|fault| report.push(fault))
            .ok()
    }

    /// Reads and watches a text file, and returns a fault for the caller to decide whether it matters.
    pub(crate) fn source(
        &mut self,
        path: &Path,
        limit: u64,
        named_at: Option<&Span>,
    ) -> Result<Arc<Source>, Diagnostic> {
        self.watch(path);
        let fault = match self.read_at_most(path, limit) {
            Ok(Some(bytes)) => return decode(path, &bytes),
            Ok(None) => Diagnostic::error(format!(
                "`{}` is larger than the limit of {} MiB",
                path.display(),
                limit >> 20
            ))
            .help("split it into several files"),
            Err(error) => unreadable(path, &error),
        };
        Err(match named_at {
            Some(span) => fault.at(span),
            None => fault.in_file(path),
        })
    }

    /// The file itself or, of a folder and the folders in it, the files with one of these extensions, by name.
    pub fn expand(
        &mut self,
        path: &Path,
        extensions: &[&str],
        named_at: Option<&Span>,
        report: &mut Report,
    ) -> Vec<PathBuf> {
        if !path.is_dir() {
            return vec![path.to_owned()];
        }
        self.watch(path);
        let mut found = Vec::new();
        let fault = match self.walk(path, extensions, &mut Walked::default(), &mut found) {
            Ok(()) if !found.is_empty() => return found,
            Ok(()) => Diagnostic::error(format!(
                "the folder `{}` holds no `.{}` file",
                path.display(),
                extensions.join("` or `.")
            )),
            Err(error) => unreadable(path, &error),
        };
        report.push(match named_at {
            Some(span) => fault.at(span),
            None => fault.in_file(path),
        });
        Vec::new()
    }

    fn walk(
        &mut self,
        folder: &Path,
        extensions: &[&str],
        walked: &mut Walked,
        found: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        // A link may lead back to a folder above it.
        if !walked.folders.insert(folder.canonicalize()?) {
            return Ok(());
        }
        self.stamp(folder);
        let mut paths = folder
            .read_dir()?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()?;
        if let Some(overlay) = &self.overlay {
            paths.extend(overlay.new_files_in(folder));
            walked.entries += paths.len();
            if walked.entries > ENTRIES_WHILE_EDITING {
                return Err(io::Error::other(format!(
                    "it holds more than the language server's limit of {ENTRIES_WHILE_EDITING} files"
                )));
            }
        }
        paths.sort();
        for path in paths {
            // Editors and macOS leave hidden files beside the real ones.
            if path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            {
                continue;
            }
            if path.is_dir() {
                self.walk(&path, extensions, walked, found)?;
            } else if path
                .extension()
                .is_some_and(|own| extensions.iter().any(|e| own.eq_ignore_ascii_case(e)))
            {
                found.push(path);
            }
        }
        Ok(())
    }

    fn read_at_most(&self, path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
        if let Some(overlay) = &self.overlay {
            if let Some(text) = overlay.get(path) {
                return Ok((text.len() as u64 <= limit).then(|| text.into()));
            }
            // A pipe could block for ever, and `/dev/stdin` is the editor's own connection.
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
        }
        let mut bytes = Vec::new();
        File::open(path)?
            .take(limit.saturating_add(1))
            .read_to_end(&mut bytes)?;
        Ok((bytes.len() as u64 <= limit).then_some(bytes))
    }
}

/// How far the walk of a folder has come.
#[derive(Default)]
struct Walked {
    folders: BTreeSet<PathBuf>,
    entries: usize,
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let shown = path.display();
    if path.is_dir() && error.kind() != io::ErrorKind::PermissionDenied {
        return Diagnostic::error(format!("`{shown}` is a folder, where a file is needed"));
    }
    if error.kind() != io::ErrorKind::NotFound {
        return Diagnostic::error(format!("cannot read `{shown}`: {error}"));
    }
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Diagnostic::error(format!("there is no file `{shown}`"))
        .suggest(&name, names.iter().map(String::as_str))
}

/// The text of a file: UTF-8, or the UTF-16 that a byte order mark announces.
///
/// An error's message itself says what to do, because the command shows no help for the file of an option.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<Arc<Source>, Diagnostic> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let source = Source::new(path, &text);
    // UTF-32 and unmarked UTF-16 can decode without a fault, but then have a NUL beside each ASCII character.
    if let Some(at) = source.text().find('\0') {
        // The line is quoted without its NULs, which would keep a secret in it from being recognised.
        let legible = Source::new(path, &source.text().replace('\0', ""));
        let message = "the text has a NUL character, so it may be UTF-32, or UTF-16 without a byte order mark; \
                       save it as UTF-8";
        return Err(Diagnostic::error(message).at(&legible.span(at..at)));
    }
    if !is_malformed {
        return Ok(source);
    }
    let at = source.text().find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
    let message = format!(
        "the text is not valid {}; save it as UTF-8",
        encoding.name()
    );
    Err(Diagnostic::error(message).at(&source.span(at..at + 1)))
}
