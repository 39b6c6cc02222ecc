//! Finds the tables of a database, their keys and their columns.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rusqlite::OpenFlags;
use toolwright_check::engine::analysis;
use toolwright_check::engine::lock::ServerType;
use toolwright_check::engine::server::{LiveServer, ReadableColumn, TableRow};
use toolwright_check::engine::sqlite::analyser::Schema;
use toolwright_check::resources::migrations::{RUNNERS, Runner};
use toolwright_plan::{Integer, Kind};

use super::stored::{LARGEST_SAFE, SAMPLE, Sample, Stored};

/// Gives each [`TableRow`].
const SQLITE: &str = r#"
    SELECT t.name, '"' || replace(t.name, '"', '""') || '"', t.type = 'view', k.name
    FROM pragma_table_list t LEFT JOIN pragma_table_info(iif(t.type = 'table', t.name, '')) k ON k.pk > 0
    WHERE t.schema = 'main' AND t.type <> 'shadow' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\'
    ORDER BY t.name, k.pk"#;

/// Where the migration tools that are not among the `RUNNERS` keep their own records.
const BOOKKEEPING: [&str; 2] = ["alembic_version", "django_migrations"];

/// A table or a view.
pub struct Table {
    /// Its name, for people.
    pub name: String,
    /// Its name in a statement.
    pub sql: String,
    pub is_view: bool,
    /// The columns of its primary key.
    pub key: Vec<String>,
    /// The database's comments on its columns and, under the empty name, on itself.
    pub comments: HashMap<String, String>,
    /// Its columns, or why it cannot be read.
    pub columns: Result<Vec<Column>, String>,
}

/// A column of a table.
pub struct Column {
    pub name: String,
    /// Its kind, or the server's type if that is not supported.
    pub kind: Result<Kind, ServerType>,
    /// The type that a tool must declare for it, since the schema does not tell.
    pub declared: Option<&'static str>,
    pub stored: Stored,
}

/// The tables of the SQLite database at `path`. A tool must suit both `schemas`: the file's own, and what can be replayed of it.
pub fn of_sqlite(path: &Path, schemas: [&Schema; 2]) -> Result<Vec<Table>, String> {
    let connection = rusqlite::Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    in_sqlite(connection.map_err(|error| error.to_string())?, schemas)
}

/// The tables of a schema that no file has, and so without rows.
pub fn of_sqlite_schema(schema: &Schema) -> Result<Vec<Table>, String> {
    let connection = rusqlite::Connection::open_in_memory().map_err(|error| error.to_string())?;
    connection
        .execute_batch(&schema.script().sql)
        .map_err(|error| error.to_string())?;
    in_sqlite(connection, [schema, schema])
}

fn in_sqlite(
    mut connection: rusqlite::Connection,
    schemas: [&Schema; 2],
) -> Result<Vec<Table>, String> {
    let read = || {
        connection
            .prepare(SQLITE)?
            .query_map([], |row| row.try_into())?
            .collect::<Result<Vec<TableRow>, _>>()
    };
    let rows = read().map_err(|error| error.to_string())?;
    let mut sampled = HashMap::new();
    for rows in rows.chunk_by(|a, b| a.1 == b.1) {
        let (_, table, _, first_key) = &rows[0];
        let select = format!("SELECT * FROM {table}");
        let columns = schemas[0]
            .analyze(&select)
            .and_then(|_| schemas[1].analyze(&select));
        let sample = |column: analysis::Column| {
            (
                Sample::take(
                    &mut connection,
                    table,
                    &column.name,
                    first_key.as_ref() == Some(&column.name),
                ),
                column,
            )
        };
        let columns =
            columns.map(|found| found.columns.into_iter().map(sample).collect::<Vec<_>>());
        sampled.insert(table.clone(), columns.map_err(|fault| fault.message));
    }
    // An empty date column is taken to be like the others, if those agree.
    let dates = sampled
        .values()
        .flatten()
        .flatten()
        .filter(|(_, column)| column.is_date);
    let date_types: HashSet<_> = dates.filter_map(|(sample, _)| sample.date_type()).collect();
    let usual = date_types
        .iter()
        .next()
        .copied()
        .filter(|_| date_types.len() == 1);
    tables(rows, |table| {
        let columns = sampled.remove(table).expect("each table was sampled");
        Ok(columns.map(|all| {
            all.into_iter()
                .map(|(sample, column)| sqlite_column(column, &sample, usual))
                .collect()
        }))
    })
}

fn sqlite_column(
    column: analysis::Column,
    sample: &Sample,
    usual_date: Option<&'static str>,
) -> Column {
    let date_type = sample.date_type().or(usual_date).filter(|_| column.is_date);
    let stored = sample.stored(match date_type {
        Some("integer") => &Kind::I64,
        Some("number") => &Kind::Float,
        _ => &column.ty.kind,
    });
    let declared = match (stored, &column.ty.kind) {
        (Stored::BinaryUuid, _) => Some("{type: string, format: uuid}"),
        (Stored::Text | Stored::Mixed, _) => Some("string"),
        (Stored::Bytes, _) => None,
        (Stored::BinaryJson, _) | (_, Kind::Scalar) => Some("any"),
        (_, Kind::Integer(_)) if sample.has_large_integers() => Some("string"),
        (Stored::AsDeclared | Stored::EmptyForNull, _) => date_type.filter(|ty| *ty != "string"),
    };
    Column {
        name: column.name,
        kind: Ok(column.ty.kind),
        declared,
        stored,
    }
}

/// The tables of a server that the user may read.
pub fn of_server(server: &mut LiveServer) -> Result<Vec<Table>, String> {
    let mut tables = tables(server.tables()?, |table| {
        let columns = server.columns_of(table)?;
        Ok(columns.map(|columns| columns.into_iter().map(server_column).collect()))
    })?;
    let mut comments: HashMap<_, _> = tables
        .iter_mut()
        .map(|table| (&table.sql, &mut table.comments))
        .collect();
    for (table, column, text) in server.comments()? {
        if let Some(of_table) = comments.get_mut(&table) {
            of_table.insert(column, text);
        }
    }
    declare_large_integers(server, &mut tables);
    Ok(tables)
}

fn server_column(column: ReadableColumn) -> Column {
    Column {
        name: column.name,
        declared: (column.kind == Some(Kind::Scalar)).then_some("any"),
        kind: column.kind.ok_or(column.ty),
        stored: Stored::AsDeclared,
    }
}

/// Declares a column as a string if it holds integers that a JavaScript client would round.
fn declare_large_integers(server: &mut LiveServer, tables: &mut [Table]) {
    let (views, stored): (Vec<_>, Vec<_>) = tables.iter_mut().partition(|table| table.is_view);
    let mut large_names = HashSet::new();
    for table in stored.into_iter().chain(views) {
        for column in table.columns.iter_mut().flatten() {
            if !matches!(column.kind, Ok(Kind::Integer(Integer::I64 | Integer::U64))) {
                continue;
            }
            // A view may take any time to give its rows, so its column is taken to be like a table's of the same name.
            let is_large = if table.is_view {
                large_names.contains(&column.name)
            } else {
                let is_key = table.key.first() == Some(&column.name);
                server.has_integer_beyond(LARGEST_SAFE, &table.sql, &column.name, SAMPLE, is_key)
            };
            if is_large {
                column.declared = Some("string");
                large_names.insert(column.name.clone());
            }
        }
    }
}

fn tables(
    mut rows: Vec<TableRow>,
    mut columns: impl FnMut(&str) -> Result<Result<Vec<Column>, String>, String>,
) -> Result<Vec<Table>, String> {
    let records: Vec<_> = RUNNERS
        .iter()
        .filter_map(Runner::history_table)
        .chain(BOOKKEEPING)
        .collect();
    rows.retain(|(name, ..)| !records.contains(&name.as_str()));
    let table = |rows: &[TableRow]| {
        let (name, sql, is_view, _) = rows[0].clone();
        let key = rows
            .iter()
            .filter_map(|(.., column)| column.clone())
            .collect();
        Ok(Table {
            columns: columns(&sql)?,
            name,
            sql,
            is_view,
            key,
            comments: HashMap::new(),
        })
    };
    rows.chunk_by(|a, b| a.1 == b.1).map(table).collect()
}
