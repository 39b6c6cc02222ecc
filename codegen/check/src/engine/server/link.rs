//! How the checker gets a connection, and how one fails.
//!
//! The checker has no driver, since a build script must do without tokio and sqlx. The command lends it links:
//! thin connections that send text and give back rows, and decide nothing.

use crate::engine::mysql::MysqlLink;
use crate::engine::postgres::PostgresLink;

/// Connects as a tool would. An error holds no part of the URL that may be secret.
pub trait Dialer: Send + Sync {
    /// A link to the PostgreSQL at `url`.
    fn postgres(&self, url: &str) -> Result<Box<dyn PostgresLink>, String>;

    /// A link to the MySQL or MariaDB at `url`.
    fn mysql(&self, url: &str) -> Result<Box<dyn MysqlLink>, String>;
}

/// Why a link has no answer.
#[derive(Debug)]
pub enum LinkError {
    /// The server said no.
    Refused(ServerError),
    /// The connection failed.
    Lost(String),
}

impl LinkError {
    /// What went wrong.
    pub fn into_message(self) -> String {
        match self {
            Self::Refused(error) => error.message,
            Self::Lost(why) => why,
        }
    }
}

/// An error that the server sent.
#[derive(Debug, Default)]
pub struct ServerError {
    /// Its SQLSTATE.
    pub code: String,
    /// MySQL's own number for it, which is more exact than the SQLSTATE.
    pub number: u16,
    /// What is wrong.
    pub message: String,
    /// PostgreSQL's hint, or else its detail.
    pub advice: Option<String>,
    /// The character that PostgreSQL finds at fault, from 1.
    pub position: Option<usize>,
}

impl ServerError {
    /// The byte of `sql` that is at fault.
    pub(crate) fn offset(&self, sql: &str) -> Option<usize> {
        let found = sql.char_indices().nth(self.position?.saturating_sub(1));
        Some(found.map_or(sql.len(), |(at, _)| at))
    }

    /// Whether it is about the connection or the server's own state, and not about a statement.
    pub(crate) fn is_about_server(&self) -> bool {
        matches!(self.code.get(..2), Some("08" | "53" | "57"))
    }
}
