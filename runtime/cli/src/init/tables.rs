//! Finds the tables of a database, their keys and their columns.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rusqlite::OpenFlags;
use toolwright_check::analysis;
use toolwright_check::lock::{Refusal, ServerType};
use toolwright_check::sqlite::Schema;
use toolwright_plan::{Driver, Kind};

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

/// Where migration tools keep their own records.
const BOOKKEEPING: [&str; 8] = [
    "__diesel_schema_migrations",
    "_prisma_migrations",
    "_sqlx_migrations",
    "alembic_version",
    "django_migrations",
    "flyway_schema_history",
    "goose_db_version",
    "schema_migrations",
];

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
    /// Whether it holds SQLite's binary form of JSON.
    pub is_binary_json: bool,
}

/// The tables of the SQLite database at `path`, whose schema is `schema`.
pub fn of_sqlite(path: &Path, schema: &Schema) -> Result<Vec<Table>, String> {
    let read = || {
        let connection = rusqlite::Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let rows =
            connection.prepare(SQLITE)?.query_map([], |row| row.try_into())?.collect::<Result<Vec<Row>, _>>();
        rows.map(|rows| (connection, rows))
    };
    let (connection, rows) = read().map_err(|error| error.to_string())?;
    let columns_of =
        |table: &str| schema.analyze(&format!("SELECT * FROM {table}")).map(|found| found.columns);
    let (mut dates, mut binary_json) = (HashMap::new(), HashSet::new());
    for (_, table, ..) in rows.iter().filter(|(_, _, is_view, _)| !is_view) {
        for column in columns_of(table).into_iter().flatten() {
            let classes = || stored_classes(&connection, table, &column.name);
            if column.is_date {
                let types = [("text", "string"), ("real", "number"), ("integer", "integer")];
                let classes = classes();
                let ty = types.into_iter().find(|(class, _)| classes.contains(class));
                dates.extend(ty.map(|(_, ty)| ((table.clone(), column.name), ty)));
            } else if column.ty.kind == Kind::Any && classes().contains("blob") {
                binary_json.insert((table.clone(), column.name));
            }
        }
    }
    // An empty date column, or a view's, is taken to be like the others, if those agree.
    let usual = dates.values().next().copied().filter(|first| dates.values().all(|ty| ty == first));
    tables(rows, |table| {
        let column = |column: analysis::Column| {
            let key = (table.to_owned(), column.name);
            let is_binary_json = binary_json.contains(&key);
            let declared = match column.is_date {
                true => dates.get(&key).copied().or(usual).filter(|ty| *ty != "string"),
                false => (column.ty.kind == Kind::Scalar || is_binary_json).then_some("any"),
            };
            Column { name: key.1, kind: Ok(column.ty.kind), declared, is_binary_json }
        };
        Ok(columns_of(table).map(|all| all.into_iter().map(column).collect()).map_err(|fault| fault.message))
    })
}

/// The storage classes in a column's first rows, between commas. Prisma, for one, stores dates as integers.
fn stored_classes(connection: &rusqlite::Connection, table: &str, column: &str) -> String {
    let column = column.replace('"', "\"\"");
    let query = format!(
        r#"SELECT group_concat(DISTINCT a) FROM (SELECT typeof("{column}") AS a FROM {table} LIMIT 1000)"#
    );
    connection.query_row(&query, [], |row| row.get(0)).unwrap_or_default()
}

/// The tables of a server that the user may read.
pub fn of_server(connection: &mut Connection) -> Result<Vec<Table>, String> {
    let rows = match connection {
        Connection::Postgres(server) => {
            server.ask(async |connection| sqlx::query_as(POSTGRES).fetch_all(connection).await)
        }
        Connection::Mysql(server) => wait(sqlx::query_as(MYSQL).fetch_all(&mut server.connection)),
    };
    tables(rows.map_err(|error| cause(&error))?, |table| columns_on_server(connection, table))
}

fn columns_on_server(
    connection: &mut Connection,
    table: &str,
) -> Result<Result<Vec<Column>, String>, String> {
    let driver: Driver = connection.driver();
    let prepared = match connection.server().prepare(&format!("SELECT * FROM {table}")) {
        Ok(prepared) => prepared,
        Err(Refusal::Invalid { message, .. }) => return Ok(Err(message)),
        Err(Refusal::Lost(why)) => return Err(why),
    };
    // PostgreSQL prepares a statement whatever the grants are, and its array types have no depth.
    let mut readable: Option<Vec<(String, bool)>> = None;
    if let Connection::Postgres(server) = connection {
        let asked = server
            .ask(async |connection| sqlx::query_as(POSTGRES_COLUMNS).bind(table).fetch_all(connection).await);
        readable = Some(asked.map_err(|error| cause(&error))?);
    }
    let columns = prepared.columns.into_iter().filter_map(|column| {
        let is_nested = match &readable {
            Some(readable) => readable.iter().find(|(name, _)| *name == column.name)?.1,
            None => false,
        };
        let kind = column.ty.kind(driver).filter(|_| !is_nested).ok_or(column.ty);
        Some(Column {
            name: column.name,
            declared: (kind == Ok(Kind::Scalar)).then_some("any"),
            kind,
            is_binary_json: false,
        })
    });
    Ok(Ok(columns.collect()))
}

fn tables(
    mut rows: Vec<Row>,
    mut columns: impl FnMut(&str) -> Result<Result<Vec<Column>, String>, String>,
) -> Result<Vec<Table>, String> {
    rows.retain(|(name, ..)| !BOOKKEEPING.contains(&name.as_str()));
    let table = |rows: &[Row]| {
        let (name, sql, is_view, _) = rows[0].clone();
        let key = rows.iter().filter_map(|(.., column)| column.clone()).collect();
        Ok(Table { columns: columns(&sql)?, name, sql, is_view, key })
    };
    rows.chunk_by(|a, b| a.1 == b.1).map(table).collect()
}
