//! The state of the watched files at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use notify::RecursiveMode;
use toolwright_check::input::tree::EXTENSIONS;
use toolwright_check::resources::scripts::is_database;
use toolwright_check::{Files, Report};

use super::events::{Events, Writer};

/// The files that exist, by the paths that the checks know them by.
#[derive(Default, PartialEq)]
pub(super) struct Snapshot(BTreeMap<PathBuf, Stamp>);

struct Stamp {
    /// Where links lead. Kubernetes changes this, and not the file.
    real_path: PathBuf,
    modified: Option<SystemTime>,
    bytes: u64,
    /// The inode and the time of its last change, which differ even if a copy has kept the old size and time.
    #[cfg(unix)]
    inode: (u64, i64, i64),
    writer: Writer,
}

/// Two stamps are equal if the content is, whatever the events have told.
impl PartialEq for Stamp {
    fn eq(&self, other: &Self) -> bool {
        #[cfg(unix)]
        if self.inode != other.inode {
            return false;
        }
        (&self.real_path, self.modified, self.bytes)
            == (&other.real_path, other.modified, other.bytes)
    }
}

impl Stamp {
    fn of(path: &Path, events: &Events) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let real_path = path.canonicalize().ok()?;
        let metadata = real_path.metadata().ok()?;
        Some(Self {
            modified: metadata.modified().ok(),
            bytes: metadata.len(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
            writer: events.writer_of(&real_path),
            real_path,
        })
    }

    fn is_unfinished(&self) -> bool {
        self.writer == Writer::Writing || self.writer == Writer::Created && self.bytes == 0
    }
}

impl Snapshot {
    /// Looks at the files among `paths` and in the folders among them, once `events` has subscribed to those.
    pub(super) fn take(paths: &BTreeSet<PathBuf>, events: &mut Events) -> notify::Result<Self> {
        let extensions = [&EXTENSIONS[..], &["sql", "jsonl"]].concat();
        let mut files = BTreeSet::new();
        for path in paths {
            files.extend(Files::default().expand(path, &extensions, None, &mut Report::default()));
        }
        let mut folders = BTreeMap::new();
        for file in &files {
            // For a link, both the folder that it is in and the one that it leads to.
            for place in [std::path::absolute(file), file.canonicalize()]
                .into_iter()
                .flatten()
            {
                if let Some(Ok(folder)) = place.parent().map(Path::canonicalize) {
                    folders.insert(folder, RecursiveMode::NonRecursive);
                }
            }
        }
        for folder in paths
            .iter()
            .filter(|path| path.is_dir())
            .flat_map(|path| path.canonicalize())
        {
            folders.insert(folder, RecursiveMode::Recursive);
        }
        events.subscribe(folders)?;
        let stamped = files
            .into_iter()
            .filter_map(|file| Some((Stamp::of(&file, events)?, file)));
        Ok(Self(stamped.map(|(stamp, file)| (file, stamp)).collect()))
    }

    /// With the stamps of `earlier` for the files that it has.
    pub(super) fn with_earlier(mut self, earlier: Self) -> Self {
        self.0.extend(earlier.0);
        self
    }

    /// A file that its writer has not closed. A SQLite database does not count: it stays open while
    /// it is in use, and has its own locks.
    pub(super) fn unfinished(&self) -> Option<&Path> {
        let (path, _) = self
            .0
            .iter()
            .find(|(path, stamp)| stamp.is_unfinished() && !is_database(path))?;
        Some(path)
    }

    /// Whether every file is whole and as it is in `earlier`, but for SQLite databases, which may never rest.
    pub(super) fn has_same_text(&self, earlier: &Self) -> bool {
        self.unfinished().is_none() && self.changed_since(earlier).all(|path| is_database(path))
    }

    /// Whether events have told of each file which differs from `earlier` that its writer has finished.
    pub(super) fn is_closed_since(&self, earlier: &Self) -> bool {
        self.changed_since(earlier).all(|path| {
            self.0
                .get(path)
                .is_some_and(|stamp| stamp.writer == Writer::Finished)
        })
    }

    /// The files that have been changed, made or removed. One may come twice.
    fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        self.0
            .keys()
            .chain(earlier.0.keys())
            .filter(|path| self.0.get(*path) != earlier.0.get(*path))
    }
}
