//! Lists the tables of the whole database, with their columns, keys and comments. Those of extensions are left out.

use super::session::PostgresSession;
use crate::engine::server::{CommentRow, ReadableColumn, SchemaColumn, TableRow};

const COLUMNS: &str = "\
    SELECT nspname || '.' || relname AS name, attname::text, format_type(atttypid, atttypmod), NOT attnotnull AS nullable
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0 AND NOT attisdropped
      AND nspname !~ '^pg_' AND nspname <> 'information_schema'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    ORDER BY nspname, relname, attnum";

const TABLES: &str = "\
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

const COMMENTS: &str = "\
    SELECT objoid::regclass::text AS a, coalesce(attname::text, '') AS b, description FROM pg_description
    LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid WHERE classoid = 'pg_class'::regclass";

/// The columns of a table that the login may read, and whether each is declared as an array of arrays.
const READABLE: &str = "\
    SELECT attname::text, attndims > 1 FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND has_column_privilege(attrelid, attnum, 'SELECT')";

pub(super) fn schema_columns(session: &mut PostgresSession) -> Result<Vec<SchemaColumn>, String> {
    session.tuples(COLUMNS, &[])
}

pub(super) fn with_keys(session: &mut PostgresSession) -> Result<Vec<TableRow>, String> {
    session.tuples(TABLES, &[])
}

pub(super) fn comments(session: &mut PostgresSession) -> Result<Vec<CommentRow>, String> {
    session.tuples(COMMENTS, &[])
}

/// PostgreSQL prepares a statement whatever the grants are, so the catalog must tell which `columns` may be read.
pub(super) fn readable_columns(
    session: &mut PostgresSession,
    table: &str,
    columns: Vec<ReadableColumn>,
) -> Result<Vec<ReadableColumn>, String> {
    let granted: Vec<(String, bool)> = session.tuples(READABLE, &[table])?;
    let mut readable = Vec::new();
    for mut column in columns {
        let Some((_, is_nested)) = granted.iter().find(|(name, _)| *name == column.name) else {
            continue;
        };
        // An array's type does not show its depth, and a tool reads only flat ones.
        if *is_nested {
            column.kind = None;
        }
        readable.push(column);
    }
    Ok(readable)
}
