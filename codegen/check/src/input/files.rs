//! Reads files as people save them, and remembers which ones a check depends on.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Diagnostic, Report, Source, Span};

/// The largest configuration file, in bytes.
pub const CONFIG_BYTES: u64 = 16 << 20;
/// The largest file of data (a schema, a seed, documents), in bytes.
pub(crate) const DATA_BYTES: u64 = 256 << 20;

/// The files that a check has read.
#[derive(Debug, Default)]
pub struct Files {
    watched: BTreeSet<PathBuf>,
}

impl Files {
    /// Notes that a change to this file or folder matters. One that does not exist is ignored,
    /// because cargo would run the build script again every time.
    pub fn watch(&mut self, path: &Path) {
        if path.exists() {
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

    /// As [`read`](Self::read), for a caller that decides later whether a fault matters.
    pub(crate) fn source(
        &mut self,
        path: &Path,
        limit: u64,
        named_at: Option<&Span>,
    ) -> Result<Arc<Source>, Diagnostic> {
        self.watch(path);
        let fault = match read_at_most(path, limit) {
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
        let fault = match walk(path, extensions, &mut BTreeSet::new(), &mut found) {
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
}

fn walk(
    folder: &Path,
    extensions: &[&str],
    seen: &mut BTreeSet<PathBuf>,
    found: &mut Vec<PathBuf>,
) -> io::Result<()> {
    // A link may lead back to a folder above it.
    if !seen.insert(folder.canonicalize()?) {
        return Ok(());
    }
    let mut paths = folder
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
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
            walk(&path, extensions, seen, found)?;
        } else if path
            .extension()
            .is_some_and(|own| extensions.iter().any(|e| own.eq_ignore_ascii_case(e)))
        {
            found.push(path);
        }
    }
    Ok(())
}

fn read_at_most(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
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

/// Decodes UTF-8, or UTF-16 or UTF-32 in either byte order, with or without a byte order mark.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<Arc<Source>, Diagnostic> {
    let (width, big_endian) = match bytes {
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, 1..=0x7f, ..] => (4, true),
        [0xff, 0xfe, 0, 0, ..] | [1..=0x7f, 0, 0, 0, ..] => (4, false),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => (2, true),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => (2, false),
        _ => (1, false),
    };
    let number = |unit: &[u8]| {
        let push = |number: u32, byte: &u8| number << 8 | u32::from(*byte);
        if big_endian {
            unit.iter().fold(0, push)
        } else {
            unit.iter().rev().fold(0, push)
        }
    };
    let units = bytes.chunks_exact(width).map(number);
    let mut text = String::new();
    let mut keep = |c: Option<char>| c.map(|c| text.push(c)).is_some();
    let whole = match width {
        4 => units.map(char::from_u32).all(&mut keep),
        2 => char::decode_utf16(units.map(|unit| unit as u16))
            .map(Result::ok)
            .all(&mut keep),
        _ => bytes.utf8_chunks().next().is_none_or(|chunk| {
            text.push_str(chunk.valid());
            chunk.invalid().is_empty()
        }),
    };
    if whole && bytes.len().is_multiple_of(width) {
        return Ok(Source::new(path, &text));
    }
    let source = Source::new(path, &(text + "\u{fffd}"));
    let end = source.text().len();
    Err(Diagnostic::error(format!("the file's encoding is not valid UTF-{}", width * 8))
        .at(&source.span(end - 1..end))
        .help(
            "save it as UTF-8; a legacy encoding, such as Windows-1252 or GBK, cannot be told from another",
        ))
}
