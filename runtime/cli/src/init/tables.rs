//! Finds the tables of a database, their keys and their columns.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rusqlite::OpenFlags;
use sqlx::{AssertSqlSafe, Executor};
use toolwright_check::engine::analysis;
use toolwright_check::engine::lock::ServerType;
use toolwright_check::engine::server::Refusal;
use toolwright_check::engine::sqlite::analyser::Schema;
use toolwright_check::resources::migrations::{RUNNERS, Runner};
use toolwright_plan::{Driver, Integer, Kind};

use super::stored::{LARGEST_SAFE, SAMPLE, Sample, Stored};
use crate::lock::connection::{Connection, cause, wait};

/// Each table's name, its name in SQL, whether it is a view, and a column of its key, if it has one.
const POSTGRES: &str = "\
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE nspname || '.' || c.relname END,
           c.oid::regclass::text, c.relkind IN ('v', 'm'), a.attname::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY(k.conkey)
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relispopulated
      AND nspname !~ '^pg_' AND nspname <> 'information_schema'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    ORDER BY 2, array_position(k.conkey, a.attnum)";

/// The columns of a table that the user may read, and whether each is declared as an array of arrays.
const POSTGRES_COLUMNS: &str = "\
    SELECT attname::text, attndims > 1 FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND has_column_privilege(attrelid, attnum, 'SELECT')";

/// Each comment: the table's name in SQL, the column or nothing, and the text.
const POSTGRES_COMMENTS: &str = "\
    SELECT objoid::regclass::text AS a, coalesce(attname::text, '') AS b, description FROM pg_description
    LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid WHERE classoid = 'pg_class'::regclass";

const MYSQL_COMMENTS: &str = "\
    SELECT CAST(CONCAT('`', REPLACE(TABLE_NAME, '`', '``'), '`') AS CHAR), CAST(name AS CHAR), CAST(remark AS CHAR) FROM (
        SELECT TABLE_NAME, COLUMN_NAME AS name, COLUMN_COMMENT AS remark FROM information_schema.COLUMNS
        WHERE TABLE_SCHEMA = DATABASE()
        UNION ALL SELECT TABLE_NAME, '', TABLE_COMMENT FROM information_schema.TABLES
        WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE <> 'VIEW'
    ) AS remarks WHERE remark <> ''";

const MYSQL: &str = "\
    SELECT CAST(t.TABLE_NAME AS CHAR), CAST(CONCAT('`', REPLACE(t.TABLE_NAME, '`', '``'), '`') AS CHAR),
           t.TABLE_TYPE = 'VIEW', CAST(k.COLUMN_NAME AS CHAR)
    FROM information_schema.TABLES t
    LEFT JOIN information_schema.KEY_COLUMN_USAGE k ON k.TABLE_SCHEMA = DATABASE() AND k.CONSTRAINT_NAME = 'PRIMARY'
          AND CAST(k.TABLE_NAME AS BINARY) = CAST(t.TABLE_NAME AS BINARY)
    WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_TYPE <> 'SEQUENCE'
    ORDER BY CAST(t.TABLE_NAME AS BINARY), k.ORDINAL_POSITION";

const SQLITE: &str = r#"
    SELECT t.name, '"' || replace(t.name, '"', '""') || '"', t.type = 'view', k.name
    FROM pragma_table_list t LEFT JOIN pragma_table_info(iif(t.type = 'table', t.name, '')) k ON k.pk > 0
    WHERE t.schema = 'main' AND t.type <> 'shadow' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\'
    ORDER BY t.name, k.pk"#;

/// Where the migration tools that are not among the `RUNNERS` keep their own records.
const BOOKKEEPING: [&str; 2] = ["alembic_version", "django_migrations"];

type Row = (String, String, bool, Option<String>);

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
            .collect::<Result<Vec<Row>, _>>()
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
pub fn of_server(connection: &mut Connection) -> Result<Vec<Table>, String> {
    let rows = match connection {
        Connection::Postgres(server) => server.tuples(POSTGRES, &[])?,
        Connection::Mysql(server) => wait(sqlx::query_as(MYSQL).fetch_all(&mut server.connection))
            .map_err(|error| cause(&error))?,
    };
    let mut tables = tables(rows, |table| columns_on_server(connection, table))?;
    let comments: Vec<(String, String, String)> = match connection {
        Connection::Postgres(server) => server.tuples(POSTGRES_COMMENTS, &[])?,
        Connection::Mysql(server) => {
            wait(sqlx::query_as(MYSQL_COMMENTS).fetch_all(&mut server.connection))
                .map_err(|error| cause(&error))?
        }
    };
    let mut by_name: HashMap<_, _> = tables
        .iter_mut()
        .map(|table| (&table.sql, &mut table.comments))
        .collect();
    for (table, column, text) in comments {
        by_name.get_mut(&table).map(|all| all.insert(column, text));
    }
    // A view may take any time to give its rows, so its column is taken to be like a table's of the same name.
    let mut large = HashSet::new();
    for is_view in [false, true] {
        for Table {
            sql, key, columns, ..
        } in tables.iter_mut().filter(|table| table.is_view == is_view)
        {
            let is_wide = |column: &&mut Column| {
                matches!(column.kind, Ok(Kind::Integer(Integer::I64 | Integer::U64)))
            };
            for column in columns.iter_mut().flatten().filter(is_wide) {
                let is_key = key.first() == Some(&column.name);
                let is_large = match is_view {
                    true => large.contains(&column.name),
                    false => has_large_integers(connection, sql, &column.name, is_key),
                };
                if is_large {
                    column.declared = Some("string");
                    large.insert(column.name.clone());
                }
            }
        }
    }
    Ok(tables)
}

/// Looks at the first rows and, where the column `is_key` and they are quick to find, at the least and the greatest.
fn has_large_integers(
    connection: &mut Connection,
    table: &str,
    column: &str,
    is_key: bool,
) -> bool {
    let column = super::tools::quoted(column, connection.driver());
    let ends = format!(
        "UNION ALL SELECT min({column}) FROM {table} UNION ALL SELECT max({column}) FROM {table}"
    );
    let query = format!(
        "SELECT 1 FROM ((SELECT {column} AS v FROM {table} LIMIT {SAMPLE}) {}) AS sample
         WHERE v NOT BETWEEN -{LARGEST_SAFE} AND {LARGEST_SAFE} LIMIT 1",
        if is_key { &ends } else { "" }
    );
    match connection {
        Connection::Postgres(server) => server
            .tuples::<(u8,)>(&query, &[])
            .is_ok_and(|rows| !rows.is_empty()),
        Connection::Mysql(server) => wait(server.connection.fetch_optional(AssertSqlSafe(query)))
            .is_ok_and(|row| row.is_some()),
    }
}

fn columns_on_server(
    connection: &mut Connection,
    table: &str,
) -> Result<Result<Vec<Column>, String>, String> {
    let driver: Driver = connection.driver();
    let prepared = match connection
        .server()
        .prepare(&format!("SELECT * FROM {table}"))
    {
        Ok(prepared) => prepared,
        Err(Refusal::Invalid { message, .. }) => return Ok(Err(message)),
        Err(Refusal::Lost(why)) => return Err(why),
    };
    // PostgreSQL prepares a statement whatever the grants are, and its array types have no depth.
    let mut readable: Option<Vec<(String, bool)>> = None;
    if let Connection::Postgres(server) = connection {
        readable = Some(server.tuples(POSTGRES_COLUMNS, &[table])?);
    }
    let columns = prepared.columns.into_iter().filter_map(|column| {
        let is_nested = match &readable {
            Some(readable) => readable.iter().find(|(name, _)| *name == column.name)?.1,
            None => false,
        };
        let kind = column
            .ty
            .kind(driver)
            .filter(|_| !is_nested)
            .ok_or(column.ty);
        Some(Column {
            name: column.name,
            declared: (kind == Ok(Kind::Scalar)).then_some("any"),
            kind,
            stored: Stored::AsDeclared,
        })
    });
    Ok(Ok(columns.collect()))
}

fn tables(
    mut rows: Vec<Row>,
    mut columns: impl FnMut(&str) -> Result<Result<Vec<Column>, String>, String>,
) -> Result<Vec<Table>, String> {
    let records: Vec<_> = RUNNERS
        .iter()
        .filter_map(Runner::history_table)
        .chain(BOOKKEEPING)
        .collect();
    rows.retain(|(name, ..)| !records.contains(&name.as_str()));
    let table = |rows: &[Row]| {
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
