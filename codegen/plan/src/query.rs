//! A `query` entry, which gives two tools: one runs a model's own SQL, and one shows it the schema.

use serde::{Deserialize, Serialize};

use crate::{Field, Kind, RowLimit, Type, is_default};

/// What follows the entry's name in the name of its schema tool.
pub const SCHEMA_SUFFIX: &str = "_schema";

/// One of the two tools of a `query` entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    /// A key of [`Resources::datasources`](crate::Resources::datasources), or a registered datasource's name.
    pub datasource: String,
    /// On SQLite, the only tables and views that can be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tables: Option<Vec<String>>,
    /// Which of the two it is.
    pub job: QueryJob,
}

/// What a tool of a `query` entry does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueryJob {
    /// It runs its one argument, `sql`.
    Ask(RowLimit),
    /// It describes the tables. SQLite keeps no comments, so those of its schema's scripts are here.
    Describe(Vec<SchemaComment>),
}

/// A `--` comment on a table or a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SchemaComment {
    /// The table.
    pub table: String,
    /// The column, or empty for the table itself.
    pub column: String,
    /// What it says.
    pub text: String,
}

impl Query {
    /// The type of what a call gives.
    pub fn output(&self) -> Type {
        let texts = || Kind::array(Kind::String);
        let fields = match self.job {
            QueryJob::Ask(_) => vec![
                Field::new("columns", texts()),
                Field::new("rows", Kind::array(Kind::array(Kind::Any))),
                Field::new("truncated", Kind::Boolean),
            ],
            QueryJob::Describe(_) => vec![
                Field::new("database", Kind::String),
                Field::new("tables", texts()),
                Field::new("other_tables", texts()).optional(),
                Field::new("note", Kind::String).optional(),
            ],
        };
        Kind::Object(fields).into()
    }
}
