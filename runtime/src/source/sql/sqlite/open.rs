//! Opens connections to a file, or to the one database in memory that a datasource's calls share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rusqlite::OpenFlags;
use rusqlite::config::DbConfig;
use toolwright_plan::{Datasource, Script, SqliteLocation, SqliteOptions};

use super::file::File;
use crate::source::sql::Request;
use crate::{Error, Result};

const CACHED_STATEMENTS: usize = 256;

pub(super) enum Opener {
    File {
        file: File,
        options: SqliteOptions,
    },
    Memory {
        setup: Vec<Script>,
        kept: Mutex<Option<Kept>>,
    },
}

/// A database in memory lives while a connection to it does, so this one is never used and never closed.
pub(super) struct Kept {
    uri: String,
    _connection: rusqlite::Connection,
}

pub(super) struct Connection {
    raw: rusqlite::Connection,
    read_only: bool,
}

impl Opener {
    pub fn new(url: &str, declared: Datasource) -> Result<Self> {
        match SqliteLocation::find(url, declared.base.as_deref()).map_err(Error::unavailable)? {
            SqliteLocation::Memory => Ok(Self::Memory {
                setup: declared.setup,
                kept: Mutex::default(),
            }),
            SqliteLocation::File(path) => Ok(Self::File {
                file: File::new(path),
                options: SqliteOptions::of(url).map_err(Error::unavailable)?,
            }),
        }
    }

    pub fn file(&self) -> Option<&File> {
        match self {
            Self::File { file, .. } => Some(file),
            Self::Memory { .. } => None,
        }
    }

    /// Blocks.
    pub fn open(&self) -> Result<Connection> {
        self.open_as(matches!(self, Self::File { options, .. } if options.read_only))
    }

    /// Blocks.
    pub fn open_as(&self, read_only: bool) -> Result<Connection> {
        let mode = if read_only {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        } else {
            OpenFlags::SQLITE_OPEN_READ_WRITE
        };
        let flags = mode | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let opened = match self {
            Self::File { file, options } => {
                rusqlite::Connection::open_with_flags(options.uri(&file.path), flags)
            }
            Self::Memory { setup, kept } => {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                let kept = match &mut *kept {
                    Some(kept) => kept,
                    none => none.insert(create(setup)?),
                };
                rusqlite::Connection::open_with_flags(&kept.uri, flags)
            }
        };
        let configured = opened.and_then(|mut raw| {
            super::add_functions(&mut raw)?;
            raw.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
            raw.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
            raw.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
            Ok(Connection {
                raw,
                read_only: false,
            })
        });
        configured.map_err(Error::unavailable)
    }
}

fn create(setup: &[Script]) -> Result<Kept> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    // With a leading slash, `memdb` shares the database among connections, with the locks that a file has.
    let uri = format!(
        "file:/toolwright-{}?vfs=memdb",
        COUNT.fetch_add(1, Ordering::Relaxed)
    );
    let mut connection = rusqlite::Connection::open(&uri).map_err(Error::unavailable)?;
    super::add_functions(&mut connection).map_err(Error::unavailable)?;
    // A seed need not be in the order of its references.
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)
        .map_err(Error::unavailable)?;
    for Script { name, sql } in setup {
        let end = |()| {
            if connection.is_autocommit() {
                Ok(())
            } else {
                connection.execute_batch("COMMIT")
            }
        };
        connection
            .execute_batch(sql)
            .and_then(end)
            .map_err(|error| {
                Error::failed(format_args!(
                    "`{name}` could not be applied: {}",
                    super::execute::message(&error)
                ))
            })?;
    }
    // A script may have asked to keep its locks.
    let release = "PRAGMA locking_mode = NORMAL; SELECT 1 FROM sqlite_schema LIMIT 0";
    connection
        .execute_batch(release)
        .map_err(Error::unavailable)?;
    Ok(Kept {
        uri,
        _connection: connection,
    })
}

impl Connection {
    /// A registered datasource can serve bundles that differ in `read_only`.
    pub fn prepare_for(
        &mut self,
        request: &Request,
    ) -> rusqlite::Result<&mut rusqlite::Connection> {
        if self.read_only != request.read_only {
            self.raw.progress_handler(0, None::<fn() -> bool>)?;
            self.raw
                .pragma_update(None, "query_only", request.read_only)?;
            self.read_only = request.read_only;
        }
        Ok(&mut self.raw)
    }

    pub fn raw(&mut self) -> &mut rusqlite::Connection {
        &mut self.raw
    }

    /// Closing is the last way to end a transaction that could not be rolled back.
    pub fn is_reusable(&self) -> bool {
        self.raw.is_autocommit()
    }
}
