//! Prepares a statement, and completes what the protocol says of its columns from their tables' definitions.

use super::link::MysqlColumn;
use super::refusal::refusal;
use super::session::MysqlSession;
use crate::engine::lock::ServerType;
use crate::engine::server::{ColumnOrigin, PreparedColumn, PreparedStatement, Refusal, lost};

const COLUMN: &str = "\
    SELECT CAST(c.COLUMN_TYPE AS CHAR), CAST(c.IS_NULLABLE AS CHAR), CAST(t.TABLE_TYPE AS CHAR)
    FROM information_schema.COLUMNS c, information_schema.TABLES t
    WHERE c.TABLE_SCHEMA = ? AND c.TABLE_NAME = ? AND c.COLUMN_NAME = ? AND t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ?";

/// MariaDB's `JSON` is `LONGTEXT` with this constraint. MySQL, which has a real type, refuses the query.
const IS_JSON: &str = "\
    SELECT CAST(CONSTRAINT_NAME AS CHAR) FROM information_schema.CHECK_CONSTRAINTS
    WHERE CONSTRAINT_SCHEMA = ? AND TABLE_NAME = ? AND CHECK_CLAUSE = CONCAT('json_valid(`', ?, '`)')";

/// The server tells nothing of a statement's parameters, so the result has only columns.
pub(super) fn prepare(session: &mut MysqlSession, sql: &str) -> Result<PreparedStatement, Refusal> {
    let described = match session.link.describe(sql) {
        Ok(described) => described,
        Err(error) => return Err(refusal(session, sql, error)),
    };
    let mut prepared = PreparedStatement::default();
    for column in described {
        prepared.columns.push(complete(session, column)?);
    }
    Ok(prepared)
}

fn complete(session: &mut MysqlSession, column: MysqlColumn) -> Result<PreparedColumn, Refusal> {
    let mut prepared = PreparedColumn {
        ty: ServerType::named(type_name(&column)),
        name: column.name,
        origin: None,
    };
    let Some((path, name)) = &column.origin else {
        return Ok(prepared);
    };
    let (database, table) = path.split_once('.').unwrap_or(("", path));
    let found = session
        .rows(COLUMN, &[database, table, name, database, table])
        .map_err(lost)?;
    let Some([declared, is_nullable, table_type]) = found.first() else {
        return Ok(prepared);
    };
    // The protocol describes an enum, and MariaDB's UUID and JSON, as plain text.
    if prepared.ty.name == "text" {
        if let Some(labels) = declared.strip_prefix("enum(") {
            prepared.ty.name = "enum".to_owned();
            prepared.ty.values = enum_labels(labels);
        } else if declared == "uuid" {
            prepared.ty.name = "uuid".to_owned();
        } else if declared == "longtext" {
            let constraints = session.texts(IS_JSON, &[database, table, name]);
            if constraints.is_ok_and(|names| !names.is_empty()) {
                prepared.ty.name = "json".to_owned();
            }
        }
    }
    prepared.origin = Some(ColumnOrigin {
        table: table.to_owned(),
        column: name.clone(),
        not_null: is_nullable == "NO" && !table_type.contains("VIEW"),
        scale: toolwright_plan::stated_scale(declared),
    });
    Ok(prepared)
}

/// The lock file's name for a column's type. All strings are `text` and all bytes are `blob`, whatever their length.
fn type_name(column: &MysqlColumn) -> String {
    let name = column.type_name.to_lowercase();
    let is_string = ["char", "text", "binary", "blob", "enum", "set"]
        .iter()
        .any(|end| name.ends_with(end));
    if !is_string {
        return name;
    }
    // The name says "binary" also for text with a `_bin` collation, so it cannot tell text from bytes.
    if column.is_text || name == "enum" || name == "set" {
        "text".to_owned()
    } else {
        "blob".to_owned()
    }
}

/// The labels in what follows `enum(`, such as `'a','it''s')`.
fn enum_labels(list: &str) -> Vec<String> {
    let mut labels = Vec::new();
    let mut chars = list.chars().peekable();
    // Each round skips to an opening quote, and reads up to the closing one.
    while chars.any(|c| c == '\'') {
        let mut label = String::new();
        while let Some(c) = chars.next() {
            match c {
                '\'' if chars.next_if_eq(&'\'').is_some() => label.push('\''),
                '\'' => break,
                '\\' => label.push(match chars.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('0') => '\0',
                    Some(escaped) => escaped,
                    None => '\\',
                }),
                _ => label.push(c),
            }
        }
        labels.push(label);
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::enum_labels;

    #[test]
    fn an_enum_s_labels_lose_their_quotes_and_escapes() {
        assert_eq!(
            enum_labels(r"'a','it''s','','x,y)','1\n\\2')"),
            ["a", "it's", "", "x,y)", "1\n\\2"]
        );
    }
}
