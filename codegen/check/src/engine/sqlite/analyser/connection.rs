//! A SQLite connection that touches no other file and does a bounded amount of work.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags, Statement};

use super::tokens::Token;

/// How many of SQLite's steps one statement may take. Steps, unlike seconds, are the same on every machine.
pub(super) const MAX_STEPS: i64 = 100_000_000;
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub(super) struct GuardedConnection {
    pub connection: Connection,
    steps_left: Arc<AtomicI64>,
}

impl GuardedConnection {
    /// An empty database of at most 1 GiB, for scripts to fill.
    pub fn in_memory() -> rusqlite::Result<Self> {
        let database = Self::new(Connection::open_in_memory()?)?;
        database
            .connection
            .execute_batch("PRAGMA foreign_keys = OFF; PRAGMA max_page_count = 262144")?;
        Ok(database)
    }

    pub fn read_only(path: &Path) -> Result<Self, String> {
        let path = path.canonicalize().map_err(|error| error.to_string())?;
        if !path.is_file() {
            return Err("it is not a file".into());
        }
        let file = percent_encoding::percent_encode(
            path.as_os_str().as_encoded_bytes(),
            percent_encoding::NON_ALPHANUMERIC,
        );
        // Even a reader creates the side files of a WAL database, unless it is told that nothing can change.
        let in_use = ["-wal", "-journal"].iter().any(|suffix| {
            let mut side = path.clone().into_os_string();
            side.push(suffix);
            Path::new(&side).exists()
        });
        let uri = format!(
            "file:{file}?{}",
            if in_use { "mode=ro" } else { "immutable=1" }
        );
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Connection::open_with_flags(uri.as_str(), flags)
            .and_then(Self::new)
            .map_err(|error| error.to_string())
    }

    fn new(mut connection: Connection) -> rusqlite::Result<Self> {
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 256 << 20)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        super::math::register(&mut connection)?;
        let steps_left = Arc::new(AtomicI64::new(MAX_STEPS));
        let left = Arc::clone(&steps_left);
        let exhausted = move || left.fetch_sub(STEPS_BETWEEN_CHECKS.into(), Ordering::Relaxed) <= 0;
        connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(exhausted))?;
        Ok(Self {
            connection,
            steps_left,
        })
    }

    /// Runs one statement of a script.
    pub fn run(&self, sql: &str) -> rusqlite::Result<()> {
        self.steps_left.store(MAX_STEPS, Ordering::Relaxed);
        self.connection.execute_batch(sql)
    }

    /// Makes the connection like one that a tool gets: no temporary tables, and foreign keys on.
    pub fn seal(&self) -> rusqlite::Result<()> {
        // Moving the temporary store empties it.
        self.run(
            "PRAGMA temp_store = DEFAULT; PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON",
        )?;
        self.allow_quoted_strings(false)
    }

    fn allow_quoted_strings(&self, allow: bool) -> rusqlite::Result<()> {
        self.connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, allow)
            .map(drop)
    }

    /// Prepares a tool's statement, in which a double-quoted word must be a name.
    pub fn prepare(&self, sql: &str, tokens: &[Token]) -> rusqlite::Result<Statement<'_>> {
        self.steps_left.store(MAX_STEPS, Ordering::Relaxed);
        self.connection
            .prepare(sql)
            .or_else(|error| match super::fault::quoted_string(&error) {
                // An old view or trigger may hold such a string, which is no fault of the statement.
                Some(word)
                    if !tokens
                        .iter()
                        .any(|token| token.text.starts_with('"') && token.names(word)) =>
                {
                    self.allow_quoted_strings(true)?;
                    let statement = self.connection.prepare(sql);
                    self.allow_quoted_strings(false)?;
                    statement
                }
                _ => Err(error),
            })
    }
}
