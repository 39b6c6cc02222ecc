//! The scripts of `schema` and `seed`, and what tells whether they have changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::Hasher;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use toolwright_plan::Script;

use crate::{Diagnostic, Source, Span};

/// A script, and the file that it comes from.
#[derive(Clone, Debug)]
pub struct Placed {
    /// The statements.
    pub script: Script,
    /// Whether it is no file, but stands for what is there before the first migration.
    pub is_ours: bool,
    pub(crate) start: Start,
    /// The script before it, where the names of a folder's files do not show their order.
    pub(crate) follows: Option<String>,
    /// The bytes of each placeholder's value in the script, and of the placeholder in the file.
    /// But for these, the two have the same offsets.
    pub(crate) filled: Vec<(Range<usize>, Range<usize>)>,
    /// The bytes in the script of each placeholder that has no value, and the error that says so.
    pub(crate) unfilled: Vec<(Range<usize>, Diagnostic)>,
    /// The file.
    pub(crate) source: Arc<Source>,
}

/// Whether a script has the settings that earlier ones have left.
#[derive(Clone, Debug)]
pub(crate) enum Start {
    InSameSession,
    Afresh,
    /// The runners that may be meant differ in that. It has the lines that would name one.
    Disputed(String),
}

impl Placed {
    pub(crate) fn new(script: Script, source: Arc<Source>) -> Self {
        let (filled, unfilled) = (Vec::new(), Vec::new());
        Self {
            script,
            is_ours: false,
            start: Start::InSameSession,
            follows: None,
            filled,
            unfilled,
            source,
        }
    }

    /// Where these bytes of the script are in the file. A placeholder's value is where the placeholder is.
    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        let start = match self
            .filled
            .iter()
            .rfind(|(value, _)| value.start <= range.start)
        {
            Some((value, written)) if range.start < value.end => written.start,
            Some((value, written)) => written.end + (range.start - value.end),
            None => range.start,
        };
        let end = match self
            .filled
            .iter()
            .rfind(|(value, _)| value.start < range.end)
        {
            Some((value, written)) => written.end + range.end.saturating_sub(value.end),
            None => range.end,
        };
        self.source.span(start..end)
    }

    /// The first placeholder without a value that starts in these bytes of the script.
    pub(crate) fn unfilled_in(&self, range: Range<usize>) -> Option<&(Range<usize>, Diagnostic)> {
        let first = self
            .unfilled
            .partition_point(|(own, _)| own.start < range.start);
        self.unfilled
            .get(first)
            .filter(|(own, _)| own.start < range.end)
    }
}

/// What a lock file records of the scripts that it was made from. Blanks at the ends of lines do not count.
pub fn fingerprints(scripts: &[Placed]) -> BTreeMap<String, String> {
    let mut fingerprints = BTreeMap::new();
    for Placed {
        script, follows, ..
    } in scripts.iter().filter(|placed| !placed.is_ours)
    {
        let mut hasher = fnv::FnvHasher::default();
        for line in script
            .sql
            .lines()
            .chain(follows.as_deref().map(|name| name.trim_start_matches("./")))
        {
            hasher.write(line.trim_end().as_bytes());
            hasher.write_u8(b'\n');
        }
        let hash = hasher.finish();
        fingerprints.insert(
            script.name.trim_start_matches("./").to_owned(),
            format!("{hash:016x}"),
        );
    }
    fingerprints
}

/// Whether `path` is a SQLite database.
pub fn is_database(path: &Path) -> bool {
    starts_with(path, b"SQLite format 3\0")
}

/// Whether `path` is a file whose first bytes are `mark`.
pub(crate) fn starts_with(path: &Path, mark: &[u8]) -> bool {
    let mut start = vec![0; mark.len()];
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == mark
}
