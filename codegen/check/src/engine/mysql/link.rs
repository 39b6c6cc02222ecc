//! The least that the checker needs of a connection to MySQL or MariaDB. Only the command has one.

use crate::engine::server::LinkError;

/// One connection.
pub trait MysqlLink: Send {
    /// Runs statements, and drops their rows.
    fn execute(&mut self, sql: &str) -> Result<(), LinkError>;

    /// Runs one statement with an integer for each of its markers, and drops its rows.
    fn execute_with(&mut self, sql: &str, arguments: &[i32]) -> Result<(), LinkError>;

    /// Runs a query whose arguments and columns are all text. A NULL comes as empty text.
    fn query(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<Vec<String>>, LinkError>;

    /// Prepares a statement without running it, and gives the columns of its result.
    fn describe(&mut self, sql: &str) -> Result<Vec<MysqlColumn>, LinkError>;
}

/// A column of a result, as the protocol describes it.
#[derive(Debug)]
pub struct MysqlColumn {
    /// Its name.
    pub name: String,
    /// The name of its type, such as `INT UNSIGNED` or `VARBINARY`.
    pub type_name: String,
    /// Whether its values are characters.
    pub is_text: bool,
    /// The table, as `database.table`, and the column that it shows.
    pub origin: Option<(String, String)>,
}
