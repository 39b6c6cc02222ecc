//! Lists the tables of the whole database, with their columns, keys and comments.

use super::session::MysqlSession;
use crate::engine::server::{CommentRow, LinkError, SchemaColumn, TableRow};

const COLUMNS: &str = "\
    SELECT CAST(TABLE_NAME AS CHAR), CAST(COLUMN_NAME AS CHAR), CAST(COLUMN_TYPE AS CHAR), CAST(IS_NULLABLE AS CHAR)
    FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE()
    ORDER BY CAST(TABLE_NAME AS BINARY), ORDINAL_POSITION";

const TABLES: &str = "\
    SELECT CAST(t.TABLE_NAME AS CHAR), CAST(CONCAT('`', REPLACE(t.TABLE_NAME, '`', '``'), '`') AS CHAR),
           CAST(t.TABLE_TYPE AS CHAR), CAST(k.COLUMN_NAME AS CHAR)
    FROM information_schema.TABLES t
    LEFT JOIN information_schema.KEY_COLUMN_USAGE k ON k.TABLE_SCHEMA = DATABASE() AND k.CONSTRAINT_NAME = 'PRIMARY'
          AND CAST(k.TABLE_NAME AS BINARY) = CAST(t.TABLE_NAME AS BINARY)
    WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_TYPE <> 'SEQUENCE'
    ORDER BY CAST(t.TABLE_NAME AS BINARY), k.ORDINAL_POSITION";

const COMMENTS: &str = "\
    SELECT CAST(CONCAT('`', REPLACE(TABLE_NAME, '`', '``'), '`') AS CHAR), CAST(name AS CHAR), CAST(remark AS CHAR) FROM (
        SELECT TABLE_NAME, COLUMN_NAME AS name, COLUMN_COMMENT AS remark FROM information_schema.COLUMNS
        WHERE TABLE_SCHEMA = DATABASE()
        UNION ALL SELECT TABLE_NAME, '', TABLE_COMMENT FROM information_schema.TABLES
        WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE <> 'VIEW'
    ) AS remarks WHERE remark <> ''";

pub(super) fn schema_columns(session: &mut MysqlSession) -> Result<Vec<SchemaColumn>, LinkError> {
    let mut columns = Vec::new();
    for [table, name, ty, is_nullable] in session.rows(COLUMNS, &[])? {
        columns.push((table, name, ty, is_nullable == "YES"));
    }
    Ok(columns)
}

pub(super) fn with_keys(session: &mut MysqlSession) -> Result<Vec<TableRow>, LinkError> {
    let mut tables = Vec::new();
    for [name, in_sql, table_type, key_column] in session.rows(TABLES, &[])? {
        let key_column = (!key_column.is_empty()).then_some(key_column);
        tables.push((name, in_sql, table_type == "VIEW", key_column));
    }
    Ok(tables)
}

pub(super) fn comments(session: &mut MysqlSession) -> Result<Vec<CommentRow>, LinkError> {
    let rows = session.rows::<3>(COMMENTS, &[])?;
    Ok(rows.into_iter().map(CommentRow::from).collect())
}
