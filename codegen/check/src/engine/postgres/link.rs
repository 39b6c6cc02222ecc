//! The least that the checker needs of a connection to PostgreSQL.
//!
//! A build speaks to its own server over a socket. The command also reaches any URL, through the runtime's driver.

/// One connection.
pub trait Link: Send {
    /// Runs statements, and drops their rows.
    fn execute(&mut self, sql: &str) -> Result<(), LinkError>;

    /// Runs a query whose arguments and whose one column are text.
    fn query(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<String>, LinkError>;

    /// Runs a `COPY .. FROM STDIN`.
    fn copy_in(&mut self, sql: &str, data: &str) -> Result<(), LinkError>;

    /// Prepares a statement without running it. `None` if it is valid, but has a type that the driver cannot describe.
    fn describe(&mut self, sql: &str) -> Result<Option<Described>, LinkError>;

    /// The parse tree that the server logs for `sql`, if this connection can read a notice's detail.
    fn logged_tree(&mut self, _sql: &str) -> Result<Option<String>, LinkError> {
        Ok(None)
    }

    /// What opens a read-only transaction with the connection's settings.
    fn begin(&self) -> String {
        "START TRANSACTION READ ONLY;".to_owned()
    }

    /// Whether only a transaction keeps several round trips on one backend.
    fn is_pooled(&self) -> bool {
        false
    }
}

/// A prepared statement, with each type as its number.
#[derive(Debug, Default)]
pub struct Described {
    /// The type of each marker.
    pub params: Vec<u32>,
    /// The result's columns.
    pub columns: Vec<DescribedColumn>,
}

/// A column of a result.
#[derive(Debug)]
pub struct DescribedColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: u32,
    /// The table and the column that it shows, or zeros.
    pub origin: (u32, i16),
}

/// Why there is no answer.
#[derive(Debug)]
pub enum LinkError {
    /// The server said no.
    Refused(ServerError),
    /// The connection failed.
    Lost(String),
}

/// An error that the server sent.
#[derive(Debug, Default)]
pub struct ServerError {
    /// Its SQLSTATE.
    pub code: String,
    /// What is wrong.
    pub message: String,
    /// The server's hint, or else its detail.
    pub advice: Option<String>,
    /// The character at fault, from 1.
    pub position: Option<usize>,
}

impl ServerError {
    /// The byte of `sql` that is at fault.
    pub(super) fn offset(&self, sql: &str) -> Option<usize> {
        let found = sql.char_indices().nth(self.position?.saturating_sub(1));
        Some(found.map_or(sql.len(), |(at, _)| at))
    }

    /// Whether it is about the connection or the server's own state, and not about a statement.
    pub(super) fn is_about_server(&self) -> bool {
        matches!(self.code.get(..2), Some("08" | "53" | "57"))
    }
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
