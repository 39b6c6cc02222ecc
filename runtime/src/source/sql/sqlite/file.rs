//! A database file that may be replaced while we have it open, as by a deployment or a restored backup.
//!
//! SQLite goes on with the file that it opened. And it finds a write-ahead log by its name alone, so the new
//! file would be given the old one's pages. So each call looks at the path first, and our log is kept empty.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use super::open::Connection;
use crate::source::sql::pool::Pool;
use crate::{Error, Result};

pub(super) struct File {
    /// As the URL gives it, so that a link that is pointed elsewhere counts too.
    pub path: PathBuf,
    seen: Mutex<Seen>,
    /// Held for reading while a connection is in use. The old file's and the new one's must never be open
    /// together, since they would share the log's index.
    in_use: RwLock<()>,
}

#[derive(Default)]
struct Seen {
    stamp: Option<Stamp>,
    /// The path of the log, and which file that was while our connections had it open.
    log: (PathBuf, Option<Identity>),
    /// How many calls of ours may be changing the file now.
    writers: usize,
}

/// A device and an inode.
type Identity = (u64, u64);

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    identity: Identity,
    /// When it was last written or renamed, in nanoseconds.
    changed: i128,
    length: u64,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|file| Self::of_metadata(&file))
    }

    #[cfg(unix)]
    fn of_metadata(file: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let changed = i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec());
        Self {
            identity: (file.dev(), file.ino()),
            changed,
            length: file.len(),
        }
    }

    /// Windows lets nobody rename or remove an open database.
    #[cfg(not(unix))]
    fn of_metadata(file: &Metadata) -> Self {
        let age = file
            .modified()
            .ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Self {
            identity: (0, 0),
            changed: age.unwrap_or_default().as_nanos() as i128,
            length: file.len(),
        }
    }
}

/// A call's use of the file.
pub(super) struct Use<'a> {
    file: &'a File,
    may_write: bool,
    _in_use: RwLockReadGuard<'a, ()>,
}

impl File {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            seen: Mutex::default(),
            in_use: RwLock::default(),
        }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a read that must not wait: `None` unless the open connections will do.
    pub fn try_use(&self) -> Option<Use<'_>> {
        let (_in_use, now) = (self.in_use.try_read().ok()?, Stamp::of(&self.path)?);
        let seen = self.seen();
        let is_current = seen.stamp == Some(now) || (seen.writers > 0 && seen.is_same_file(now));
        is_current.then(|| Use {
            file: self,
            may_write: false,
            _in_use,
        })
    }

    /// Closes the connections that no longer show what is at the path. Blocks.
    pub fn start_use(&self, pool: &Pool<Connection>, may_write: bool) -> Result<Use<'_>> {
        loop {
            let _in_use = self.in_use.read().unwrap_or_else(PoisonError::into_inner);
            let now = self.stamp()?;
            let mut seen = self.seen();
            if !seen.is_same_file(now) {
                drop((seen, _in_use));
                self.switch(pool)?;
                continue;
            }
            // Another program may have copied a database over it, which SQLite's caches would not notice.
            let is_foreign_change = seen.writers == 0 && seen.stamp.replace(now) != Some(now);
            let outdated = if is_foreign_change {
                std::mem::take(&mut *pool.idle())
            } else {
                Vec::new()
            };
            seen.writers += usize::from(may_write);
            drop(seen);
            drop(outdated);
            return Ok(Use {
                file: self,
                may_write,
                _in_use,
            });
        }
    }

    fn stamp(&self) -> Result<Stamp> {
        let missing = || {
            Error::unavailable(format_args!(
                "there is no SQLite database at `{}`",
                self.path.display()
            ))
        };
        Stamp::of(&self.path).ok_or_else(missing)
    }

    /// Leaves the old file for the one that is at the path now.
    fn switch(&self, pool: &Pool<Connection>) -> Result<()> {
        let _alone = self.in_use.write().unwrap_or_else(PoisonError::into_inner);
        let (now, mut seen) = (self.stamp()?, self.seen());
        if seen.is_same_file(now) {
            return Ok(());
        }
        let log = log_of(&self.path);
        let is_old_log = || seen.log.1.is_some() && stale_log(&log, now) == seen.log.1;
        let mut old = std::mem::take(&mut *pool.idle());
        if let Some(connection) = old.first_mut().filter(|_| is_old_log()) {
            empty_log(connection.raw());
        }
        drop(old);
        if is_old_log() {
            return Err(Error::unavailable(format_args!(
                "its file was replaced, but `{}` still holds the old file's pages; move that away too",
                log.display()
            )));
        }
        *seen = Seen {
            stamp: Some(now),
            log: (log, None),
            writers: 0,
        };
        Ok(())
    }
}

impl Seen {
    fn is_same_file(&self, now: Stamp) -> bool {
        self.stamp.is_some_and(|seen| seen.identity == now.identity)
    }
}

impl Use<'_> {
    /// Ends a call on a thread. It fails if the call `wrote` to a file that has been replaced meanwhile.
    pub fn finish(&self, connection: &mut rusqlite::Connection, wrote: bool) -> Result<()> {
        if wrote {
            empty_log(connection);
        }
        let mut seen = self.file.seen();
        seen.log.1 = Stamp::of(&seen.log.0)
            .map(|log| log.identity)
            .or(seen.log.1);
        if !wrote {
            return Ok(());
        }
        match Stamp::of(&self.file.path).filter(|now| seen.is_same_file(*now)) {
            Some(now) => seen.stamp = Some(now),
            None => return Err(replaced_during_write()),
        }
        Ok(())
    }
}

impl Drop for Use<'_> {
    fn drop(&mut self) {
        if self.may_write {
            self.file.seen().writers -= 1;
        }
    }
}

pub(super) fn replaced_during_write() -> Error {
    // The new file may be a copy that was made after the commit.
    Error::failed("the database's file was replaced during the write")
        .with_unknown_outcome(Error::CHECK_BEFORE_REPEATING)
}

fn log_of(database: &Path) -> PathBuf {
    let mut log = database
        .canonicalize()
        .unwrap_or_else(|_| database.to_owned())
        .into_os_string();
    log.push("-wal");
    log.into()
}

/// Which file `log` is, if it holds pages, all written before `database` came to be where it is.
fn stale_log(log: &Path, database: Stamp) -> Option<Identity> {
    Stamp::of(log)
        .filter(|log| log.length > 0 && log.changed <= database.changed)
        .map(|log| log.identity)
}

/// Moves the log's pages into the connection's own file. Where others are in the way, it does not wait for them.
fn empty_log(connection: &mut rusqlite::Connection) {
    let _ = connection.progress_handler(0, None::<fn() -> bool>);
    let _ = connection.busy_handler(None::<fn(i32) -> bool>);
    let _ = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
}

/// Whether the file that a connection of the application's has open is no longer at its path.
#[cfg(feature = "sqlite")]
pub(super) fn has_moved(connection: &rusqlite::Connection) -> bool {
    use rusqlite::ffi::{SQLITE_FCNTL_HAS_MOVED, sqlite3_file_control};
    let mut has_moved: std::ffi::c_int = 0;
    // SAFETY: the handle is open, and this request writes one `int`. A database in memory leaves it as it is.
    unsafe {
        sqlite3_file_control(
            connection.handle(),
            c"main".as_ptr(),
            SQLITE_FCNTL_HAS_MOVED,
            (&raw mut has_moved).cast(),
        );
    }
    has_moved != 0
}

/// Keeps the log of such a connection from being applied to the file that is there now.
#[cfg(feature = "sqlite")]
pub(super) fn leave_moved(connection: &mut rusqlite::Connection) {
    let path = PathBuf::from(connection.path().unwrap_or_default());
    if Stamp::of(&path).is_some_and(|now| stale_log(&log_of(&path), now).is_some()) {
        empty_log(connection);
    }
}
