//! Lists what a server's database holds, for `init` and `tools schema`. An error is the server's message.

use toolwright_plan::Kind;

use super::{LiveServer, Refusal};
use crate::engine::lock::ServerType;
use crate::resources::DatasourceEntry;

/// A column's table, its name, its declared type, and whether it takes NULL.
pub type SchemaColumn = (String, String, String, bool);

/// A table's name, its name in SQL, whether it is a view, and a column of its primary key.
///
/// A table has a row for each column of that key, in order, or one row without a column.
pub type TableRow = (String, String, bool, Option<String>);

/// A table's name in SQL, the name of a column or an empty one for the table itself, and the comment on that.
pub type CommentRow = (String, String, String);

/// A column that a tool can select.
pub struct ReadableColumn {
    /// Its name.
    pub name: String,
    /// Its type on the server.
    pub ty: ServerType,
    /// Our kind for it, if a tool can read it as it is.
    pub kind: Option<Kind>,
}

impl LiveServer {
    /// Each column of each table and view, those of a platform's stand-ins too.
    pub(crate) fn every_column(&mut self) -> Result<Vec<SchemaColumn>, String> {
        self.server.schema_columns()
    }

    /// Each column of each table and view that the datasource's `schema` has made.
    pub fn schema_columns(
        &mut self,
        datasource: &DatasourceEntry,
    ) -> Result<Vec<SchemaColumn>, String> {
        let mut columns = self.server.schema_columns()?;
        columns.retain(|(table, ..)| !self.is_stand_in(datasource, table));
        Ok(columns)
    }

    /// Whether `table` is not the project's own, but stands in for one of its hosting platform's.
    pub fn is_stand_in(&self, datasource: &DatasourceEntry, table: &str) -> bool {
        self.server.engine().is_stand_in(datasource, table)
    }

    /// The tables and views that the login may read, with their keys.
    pub fn tables(&mut self) -> Result<Vec<TableRow>, String> {
        self.server.tables()
    }

    /// The comments on tables and columns.
    pub fn comments(&mut self) -> Result<Vec<CommentRow>, String> {
        self.server.comments()
    }

    /// The columns of `table`, which is a name in SQL. The inner error is why that table cannot be read.
    pub fn columns_of(
        &mut self,
        table: &str,
    ) -> Result<Result<Vec<ReadableColumn>, String>, String> {
        let prepared = match self.server.prepare(&format!("SELECT * FROM {table}")) {
            Ok(prepared) => prepared,
            Err(Refusal::Invalid { message, .. }) => return Ok(Err(message)),
            Err(Refusal::Lost(why)) => return Err(why),
        };
        let engine = self.server.engine();
        let mut columns = Vec::new();
        for column in prepared.columns {
            columns.push(ReadableColumn {
                name: column.name,
                kind: engine.our_type(&column.ty, true).map(|ty| ty.kind),
                ty: column.ty,
            });
        }
        self.server.readable_columns(table, columns).map(Ok)
    }

    /// Whether an integer column holds a value beyond ±`bound` in the first `rows` of its table.
    ///
    /// If the column `is_key`, its least and greatest values are quick to find, so those count too.
    pub fn has_integer_beyond(
        &mut self,
        bound: i64,
        table: &str,
        column: &str,
        rows: u32,
        is_key: bool,
    ) -> bool {
        let column = self.server.engine().quoted(column);
        let mut sample = format!("(SELECT {column} AS v FROM {table} LIMIT {rows})");
        if is_key {
            sample += &format!(
                " UNION ALL SELECT min({column}) FROM {table} UNION ALL SELECT max({column}) FROM {table}"
            );
        }
        let query = format!(
            "SELECT CAST(1 AS CHAR) FROM ({sample}) AS sample WHERE v NOT BETWEEN -{bound} AND {bound} LIMIT 1"
        );
        self.server.has_rows(&query).unwrap_or(false)
    }
}
