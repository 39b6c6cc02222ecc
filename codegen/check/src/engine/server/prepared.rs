//! What a server tells of a statement that it has prepared.

use std::collections::BTreeSet;

use crate::engine::lock::ServerType;

/// What a server says of a valid statement.
#[derive(Debug, Default)]
pub struct PreparedStatement {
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
    pub origin: Option<ColumnOrigin>,
}

/// A column of a table.
#[derive(Debug)]
pub struct ColumnOrigin {
    /// The table, without its schema.
    pub table: String,
    /// The column.
    pub column: String,
    /// Whether the table is a stored one that holds no NULL there.
    pub not_null: bool,
    /// Its decimal places, if it declares them.
    pub scale: Option<i32>,
}

impl ColumnOrigin {
    /// As `table.column`.
    pub fn path(&self) -> String {
        format!("{}.{}", self.table, self.column)
    }
}
