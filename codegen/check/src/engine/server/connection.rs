//! What the checker needs from a connection to PostgreSQL or MySQL.

use std::collections::BTreeSet;

use serde_json::Value;
use toolwright_plan::policies::{Findings, Reach};
use toolwright_plan::{Driver, ServerVersion, Setting};

use super::Question;
use crate::Diagnostic;
use crate::engine::lock::{Answer, LockedType, ServerType};
use crate::input::tree::Text;
use crate::resources::{DatasourceEntry, McpServerEntry};
use crate::sql::SqlFault;

/// Answers in the lock file's place while that is being written.
pub trait Locker: std::fmt::Debug + Send + Sync {
    /// Connects to the server of a datasource that has a `lock`, or starts one for its `schema`, unless that was done already.
    fn connect(&self, datasource: &DatasourceEntry) -> Result<Driver, Diagnostic>;

    /// What that server says of one of `tool`'s statements. The outer error is a lost connection.
    fn answer(
        &self,
        datasource: &DatasourceEntry,
        tool: &Text,
        statement: Question,
    ) -> Result<Result<Answer, SqlFault>, Diagnostic>;

    /// What that server says of a key under the datasource's `types`, if it knows it.
    fn describe_type(
        &self,
        datasource: &DatasourceEntry,
        key: &Text,
    ) -> Result<Option<LockedType>, Diagnostic>;

    /// What may keep a valid statement from doing its work. These warnings are not recorded.
    fn access_warnings(
        &self,
        datasource: &DatasourceEntry,
        statement: Question,
        answer: &Answer,
    ) -> Result<Vec<String>, Diagnostic>;

    /// The definition of `tool` on an MCP server, which goes into the file that `lock` names.
    fn remote_tool(
        &self,
        server: &McpServerEntry,
        lock: &Text,
        tool: &Text,
    ) -> Result<Value, Diagnostic>;
}

/// A connection that prepares statements and never runs them.
pub trait Server {
    /// Its major release, unless it does not tell.
    fn version(&mut self) -> Option<ServerVersion>;

    /// Prepares `sql`, which has the server's own parameter markers.
    fn prepare(&mut self, sql: &str) -> Result<Prepared, Refusal>;

    /// Finds the faults of a prepared statement that show only when the server plans it.
    fn plan(&mut self, sql: &str, markers: usize) -> Result<(), Refusal>;

    /// What the server's own parse tree of a valid statement shows, if it shows its tree.
    fn insight(&mut self, _sql: &str) -> Result<Option<Insight>, Refusal> {
        Ok(None)
    }

    /// The columns that an `INSERT` must give a value. `table` is as a statement writes it.
    fn required_columns(&mut self, table: &str) -> Result<Vec<String>, Refusal>;

    /// The views whose columns the server traces to the tables behind them.
    fn transparent_views(&mut self) -> Result<Vec<String>, Refusal>;

    /// Each column of a foreign key with the one that it refers to, both as `table.column`.
    fn references(&mut self) -> Result<Vec<(String, String)>, Refusal>;

    /// The policies and missing privileges that a prepared statement would meet under `settings`.
    fn access_warnings(
        &mut self,
        _sql: &str,
        _markers: usize,
        _settings: &[(String, Setting)],
    ) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }

    /// What the schema shows of the things that a statement names, if the server has row-level security.
    fn follow(&mut self, _: &Reach) -> Result<Option<Findings>, Refusal> {
        Ok(None)
    }

    /// Whether a function with one of these lower-case names may change data.
    fn may_write(&mut self, functions: &[String]) -> Result<bool, Refusal>;
}

/// The words of a refusal, and which server's they are: another major might take the statement.
pub fn signed(message: String, server: &mut dyn Server) -> String {
    match server.version() {
        Some(version) => format!("{message} ({version})"),
        None => message,
    }
}

/// What a server says of a valid statement.
#[derive(Debug)]
pub struct Prepared {
    /// The type of each marker; empty if the server does not tell.
    pub params: Vec<ServerType>,
    /// The same types as the catalog has them, each as `schema.name`.
    pub catalog_types: Vec<String>,
    /// The result's columns.
    pub columns: Vec<PreparedColumn>,
}

/// What a statement's parse tree tells.
#[derive(Debug, Default)]
pub struct Insight {
    /// For each column of the result, whether it always has a value.
    pub never_null: Vec<bool>,
    /// The indexes of the markers whose NULL would be stored in a column that refuses it.
    pub need_values: Vec<usize>,
    /// The `NOT NULL` columns that are given a plain NULL.
    pub given_null: Vec<String>,
    /// What it names, if the tree shows that.
    pub relations: Option<Relations>,
}

/// The tables and views of a statement, each as `schema.name`.
#[derive(Debug, Default)]
pub struct Relations {
    /// All that it names.
    pub used: BTreeSet<String>,
    /// Those that it writes to.
    pub written: BTreeSet<String>,
}

/// A column of a result.
#[derive(Debug)]
pub struct PreparedColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: ServerType,
    /// The table column that it shows, if it shows one.
    pub origin: Option<Origin>,
}

/// A column of a table.
#[derive(Debug)]
pub struct Origin {
    /// The table, without its schema.
    pub table: String,
    /// The column.
    pub column: String,
    /// Whether the table is a stored one that holds no NULL there.
    pub not_null: bool,
    /// Its decimal places, if it declares them.
    pub scale: Option<i32>,
}

/// Why a server gave no answer.
#[derive(Debug)]
pub enum Refusal {
    /// The statement is wrong.
    Invalid {
        /// The server's words.
        message: String,
        /// The byte at fault.
        offset: Option<usize>,
        /// The server's advice.
        hint: Option<String>,
    },
    /// The connection failed.
    Lost(String),
}
