//! What `information_schema` says of the tables, views and functions that a statement names.

use super::session::MysqlSession;
use crate::engine::server::{LinkError, Refusal, RequiredColumns, lost};
use crate::sql::outline::same;

const VIEWS: &str =
    "SELECT CAST(TABLE_NAME AS CHAR) FROM information_schema.VIEWS WHERE TABLE_SCHEMA <> 'sys'";

const WRITING_FUNCTIONS: &str = "\
    SELECT CAST(LOWER(ROUTINE_NAME) AS CHAR) FROM information_schema.ROUTINES
    WHERE ROUTINE_TYPE = 'FUNCTION' AND SQL_DATA_ACCESS IN ('CONTAINS SQL', 'MODIFIES SQL DATA')";

const REFERENCES: &str = "\
    SELECT CAST(CONCAT(table_name, '.', column_name) AS CHAR),
           CAST(CONCAT(referenced_table_name, '.', referenced_column_name) AS CHAR)
    FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL";

/// An `ENUM` starts as its first value, a `TIMESTAMP` may start as now, and a trigger may fill any column.
const REQUIRED: &str = "\
    SELECT CAST(c.COLUMN_NAME AS CHAR) FROM information_schema.COLUMNS c, information_schema.TABLES t
    WHERE c.TABLE_SCHEMA = ? AND c.TABLE_NAME = ? AND t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ? AND t.TABLE_TYPE <> 'VIEW'
      AND IS_NULLABLE = 'NO' AND COLUMN_DEFAULT IS NULL AND EXTRA = '' AND DATA_TYPE <> 'enum'
      AND (DATA_TYPE <> 'timestamp' OR @@explicit_defaults_for_timestamp)
      AND NOT EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?
                      AND EVENT_MANIPULATION = 'INSERT' AND ACTION_TIMING = 'BEFORE')
    ORDER BY ORDINAL_POSITION";

/// It gives a row if an `INSERT` that lacks one of those is certain to fail. Without a strict mode the server makes up
/// a value, and it hides a table's triggers from a login that lacks the privilege `TRIGGER`. A role's privileges are not listed.
const IS_CERTAIN: &str = "\
    SELECT CAST(GRANTEE AS CHAR) FROM (
        SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES
        UNION ALL SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES WHERE ? LIKE TABLE_SCHEMA
        UNION ALL SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.TABLE_PRIVILEGES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?
    ) AS granted
    WHERE PRIVILEGE_TYPE = 'TRIGGER' AND CAST(REPLACE(GRANTEE, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)
      AND LOCATE('STRICT_', @@sql_mode) > 0";

/// The columns that an `INSERT` must give a value. `written` is the table as a statement names it.
pub(super) fn required_columns(
    session: &mut MysqlSession,
    written: &str,
) -> Result<RequiredColumns, Refusal> {
    // The origin of any of its columns tells which table, in which database, the name means.
    let columns = match session.link.describe(&format!("SELECT * FROM {written}")) {
        Ok(columns) => columns,
        Err(LinkError::Refused(_)) => return Ok(RequiredColumns::default()),
        Err(error) => return Err(lost(error)),
    };
    let origin = columns.first().and_then(|column| column.origin.as_ref());
    let Some((database, table)) = origin.and_then(|(path, _)| path.split_once('.')) else {
        return Ok(RequiredColumns::default());
    };
    // A view's first column may be of a table that the statement does not write to.
    let own_name = written.rsplit('.').next().unwrap_or_default();
    if !same(own_name.trim_matches(['`', '"', ' ']), table) {
        return Ok(RequiredColumns::default());
    }
    let names = session
        .texts(REQUIRED, &[database, table].repeat(3))
        .map_err(lost)?;
    let certain = session
        .texts(IS_CERTAIN, &[database, database, table])
        .map_err(lost)?;
    Ok(RequiredColumns {
        names,
        may_be_filled: certain.is_empty(),
    })
}

/// The names of all views.
pub(super) fn views(session: &mut MysqlSession) -> Result<Vec<String>, Refusal> {
    session.list(VIEWS)
}

/// Each column of a foreign key with the one that it refers to.
pub(super) fn references(session: &mut MysqlSession) -> Result<Vec<(String, String)>, Refusal> {
    let rows = session.rows(REFERENCES, &[]).map_err(lost)?;
    Ok(rows.into_iter().map(|[from, to]| (from, to)).collect())
}

/// Whether a function with one of these lower-case names may change data.
pub(super) fn may_write(session: &mut MysqlSession, functions: &[String]) -> Result<bool, Refusal> {
    let stored = session.list(WRITING_FUNCTIONS)?;
    let may_write = |name: &String| stored.contains(name) || name == "nextval" || name == "setval";
    Ok(functions.iter().any(may_write))
}
