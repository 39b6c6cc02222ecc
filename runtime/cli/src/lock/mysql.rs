//! Asks MySQL or MariaDB about statements, without running them.

use std::collections::HashMap;

use sqlx::mysql::{MySqlColumn, MySqlConnection, MySqlDatabaseError, MySqlTypeInfo};
use sqlx::{AssertSqlSafe, Column, Executor, SqlSafeStr, Statement, Type, TypeInfo};
use toolwright_check::engine::lock::ServerType;
use toolwright_check::engine::server::{Origin, Prepared, PreparedColumn, Refusal, Server};
use toolwright_check::report::suggest::did_you_mean;
use toolwright_plan::ServerVersion;

use super::connection::{lost, wait};

// MySQL 8 gives some columns of `information_schema` as bytes, hence the casts.
const COLUMN: &str = "\
    SELECT CAST(c.COLUMN_TYPE AS CHAR), CAST(c.IS_NULLABLE AS CHAR), CAST(t.TABLE_TYPE AS CHAR)
    FROM information_schema.COLUMNS c, information_schema.TABLES t
    WHERE c.TABLE_SCHEMA = ? AND c.TABLE_NAME = ? AND c.COLUMN_NAME = ? AND t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ?";

/// MariaDB's `JSON` is `LONGTEXT` with this constraint. MySQL, which has a real type, refuses the query.
const IS_JSON: &str = "\
    SELECT 1 FROM information_schema.CHECK_CONSTRAINTS
    WHERE CONSTRAINT_SCHEMA = ? AND TABLE_NAME = ? AND CHECK_CLAUSE = CONCAT('json_valid(`', ?, '`)')";

const VIEWS: &str =
    "SELECT CAST(TABLE_NAME AS CHAR) FROM information_schema.VIEWS WHERE TABLE_SCHEMA <> 'sys'";

const WRITING_FUNCTIONS: &str = "\
    SELECT CAST(LOWER(ROUTINE_NAME) AS CHAR) FROM information_schema.ROUTINES
    WHERE ROUTINE_TYPE = 'FUNCTION' AND SQL_DATA_ACCESS IN ('CONTAINS SQL', 'MODIFIES SQL DATA')";

const TABLES: &str = "SELECT CAST(TABLE_NAME AS CHAR) FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() ORDER BY 1";

const COLUMNS: &str = "\
    SELECT CAST(COLUMN_NAME AS CHAR) FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND INSTR(?, TABLE_NAME) > 0 ORDER BY 1";

/// An `ENUM` starts as its first value, a `TIMESTAMP` may start as now, and a trigger may fill any column.
const REQUIRED: &str = "\
    SELECT CAST(c.COLUMN_NAME AS CHAR) FROM information_schema.COLUMNS c, information_schema.TABLES t
    WHERE c.TABLE_SCHEMA = ? AND c.TABLE_NAME = ? AND t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ? AND t.TABLE_TYPE <> 'VIEW'
      AND IS_NULLABLE = 'NO' AND COLUMN_DEFAULT IS NULL AND EXTRA = '' AND DATA_TYPE NOT IN ('enum', 'timestamp')
      AND NOT EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?
                      AND EVENT_MANIPULATION = 'INSERT' AND ACTION_TIMING = 'BEFORE')
    ORDER BY ORDINAL_POSITION";

/// An ambiguous or unknown column, one that is named twice, and counts of columns and values that differ.
const UNPLANNABLE: [u16; 4] = [1052, UNKNOWN_COLUMN, 1110, 1136];
const UNKNOWN_COLLATION: u16 = 1273;
const UNKNOWN_COLUMN: u16 = 1054;
const SYNTAX_ERROR: u16 = 1064;
const UNKNOWN_TABLE: u16 = 1146;

/// A connection to MySQL or MariaDB.
pub struct Mysql {
    pub connection: MySqlConnection,
    /// The answers to queries of the whole catalog, which are slow on a server with many databases.
    lists: HashMap<&'static str, Vec<String>>,
}

impl Mysql {
    pub fn new(connection: MySqlConnection) -> Self {
        Self {
            connection,
            lists: HashMap::new(),
        }
    }

    fn list(&mut self, query: &'static str) -> Result<Vec<String>, Refusal> {
        if !self.lists.contains_key(query) {
            let names =
                wait(sqlx::query_scalar(query).fetch_all(&mut self.connection)).map_err(lost)?;
            self.lists.insert(query, names);
        }
        Ok(self.lists[query].clone())
    }

    fn column(&mut self, column: &MySqlColumn) -> Result<PreparedColumn, Refusal> {
        let ty = ServerType::named(type_name(column.type_info()));
        let mut described = PreparedColumn {
            name: column.name().to_owned(),
            ty,
            origin: None,
        };
        let origin = column.origin();
        let Some(origin) = origin.table_column() else {
            return Ok(described);
        };
        let (schema, table) = origin.table.split_once('.').unwrap_or(("", &origin.table));
        let query = sqlx::query_as(COLUMN)
            .bind(schema)
            .bind(table)
            .bind(&*origin.name)
            .bind(schema)
            .bind(table);
        let found: Option<(String, String, String)> =
            wait(query.fetch_optional(&mut self.connection)).map_err(lost)?;
        let Some((declared, nullable, table_type)) = found else {
            return Ok(described);
        };
        let scale = toolwright_plan::stated_scale(&declared);
        if described.ty.name == "text" {
            if let Some(labels) = declared.strip_prefix("enum(") {
                described.ty = ServerType {
                    name: "enum".to_owned(),
                    values: enum_labels(labels),
                    fields: Vec::new(),
                };
            } else if declared == "uuid" {
                described.ty.name = declared;
            } else if declared == "longtext" {
                let query = sqlx::query(IS_JSON)
                    .bind(schema)
                    .bind(table)
                    .bind(&*origin.name);
                if matches!(
                    wait(query.fetch_optional(&mut self.connection)),
                    Ok(Some(_))
                ) {
                    described.ty.name = "json".to_owned();
                }
            }
        }
        let not_null = nullable == "NO" && !table_type.contains("VIEW");
        described.origin = Some(Origin {
            table: table.to_owned(),
            column: origin.name.to_string(),
            not_null,
            scale,
        });
        Ok(described)
    }

    pub(super) fn refusal(&mut self, sql: &str, error: sqlx::Error) -> Refusal {
        let refused = error
            .as_database_error()
            .and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>());
        let about_statement = |refused: &&MySqlDatabaseError| {
            !refused.code().is_some_and(|code| code.starts_with("08"))
        };
        let Some(refused) = refused.filter(about_statement) else {
            return lost(error);
        };
        let message = refused.message();
        let near = message
            .split_once(" near '")
            .and_then(|(_, rest)| rest.rsplit_once("' at line "));
        if let (SYNTAX_ERROR, Some((near, _))) = (refused.number(), near) {
            let offset = sql.rfind(near.strip_suffix("...").unwrap_or(near));
            let message = match near.split_whitespace().next() {
                Some(word) => format!("syntax error at `{word}`"),
                None => "syntax error at the end of the statement".to_owned(),
            };
            return Refusal::Invalid {
                message,
                offset,
                hint: None,
            };
        }
        let known: Vec<String> = match refused.number() {
            UNKNOWN_TABLE => self.list(TABLES).unwrap_or_default(),
            UNKNOWN_COLUMN => wait(
                sqlx::query_scalar(COLUMNS)
                    .bind(sql)
                    .fetch_all(&mut self.connection),
            )
            .unwrap_or_default(),
            _ => Vec::new(),
        };
        let name = message
            .split('\'')
            .nth(1)
            .and_then(|path| path.rsplit('.').next())
            .unwrap_or_default();
        let hint = match refused.number() {
            UNKNOWN_COLLATION => Some(
                "MySQL and MariaDB have different ones: pick your own server with `server_version`, or `--scratch-url`".to_owned(),
            ),
            _ => did_you_mean(name, known.iter().map(String::as_str).filter(|known| *known != name)),
        };
        Refusal::Invalid {
            message: message.to_owned(),
            offset: None,
            hint,
        }
    }
}

/// The lock's name for a type. Its strings and its bytes are each of one type, whatever their length.
fn type_name(info: &MySqlTypeInfo) -> String {
    let name = info.name().to_lowercase();
    let is_string = ["char", "text", "binary", "blob", "enum", "set"]
        .iter()
        .any(|end| name.ends_with(end));
    // The name says "binary" for text with a `_bin` collation too.
    match is_string {
        true if <str as Type<sqlx::MySql>>::compatible(info)
            || matches!(&*name, "enum" | "set") =>
        {
            "text".to_owned()
        }
        true => "blob".to_owned(),
        false => name,
    }
}

/// The labels in `'a','it''s')`.
fn enum_labels(list: &str) -> Vec<String> {
    let mut labels = Vec::new();
    let mut chars = list.chars().peekable();
    while chars.any(|c| c == '\'') {
        let mut label = String::new();
        while let Some(c) = chars
            .next()
            .filter(|c| *c != '\'' || chars.next_if_eq(&'\'').is_some())
        {
            label.push(match (c, chars.next_if(|_| c == '\\')) {
                (_, Some('n')) => '\n',
                (_, Some('r')) => '\r',
                (_, Some('0')) => '\0',
                (c, escaped) => escaped.unwrap_or(c),
            });
        }
        labels.push(label);
    }
    labels
}

impl Server for Mysql {
    fn version(&mut self) -> Option<ServerVersion> {
        ServerVersion::of_mysql(self.list("SELECT CAST(VERSION() AS CHAR)").ok()?.first()?)
    }

    fn prepare(&mut self, sql: &str) -> Result<Prepared, Refusal> {
        let prepared = wait(self.connection.prepare(AssertSqlSafe(sql).into_sql_str()));
        let statement = prepared.map_err(|error| self.refusal(sql, error))?;
        let columns = statement.columns().iter().map(|column| self.column(column));
        Ok(Prepared {
            params: Vec::new(),
            catalog_types: Vec::new(),
            columns: columns.collect::<Result<_, _>>()?,
        })
    }

    /// MariaDB counts the columns of an `INSERT .. SELECT` only when it plans one.
    fn plan(&mut self, sql: &str, markers: usize) -> Result<(), Refusal> {
        let is_insert = |word: &str| {
            word.eq_ignore_ascii_case("INSERT") || word.eq_ignore_ascii_case("REPLACE")
        };
        if !sql.split_whitespace().next().is_some_and(is_insert) {
            return Ok(());
        }
        let mut explain = sqlx::query(AssertSqlSafe(format!("EXPLAIN {sql}"))).persistent(false);
        for _ in 0..markers {
            explain = explain.bind(0);
        }
        // Planning may call a stored function, so whatever that does is undone.
        wait(self.connection.execute("START TRANSACTION")).map_err(lost)?;
        let explained = wait(explain.fetch_all(&mut self.connection));
        wait(self.connection.execute("ROLLBACK")).map_err(lost)?;
        let number = |error: &sqlx::Error| {
            Some(
                error
                    .as_database_error()?
                    .try_downcast_ref::<MySqlDatabaseError>()?
                    .number(),
            )
        };
        match explained {
            // Any other refusal may be due to these stand-ins for the arguments.
            Err(error) if number(&error).is_none_or(|number| UNPLANNABLE.contains(&number)) => {
                Err(self.refusal(sql, error))
            }
            _ => Ok(()),
        }
    }

    fn required_columns(&mut self, table: &str) -> Result<Vec<String>, Refusal> {
        // The server says which table the name means.
        let select = AssertSqlSafe(format!("SELECT * FROM {table}")).into_sql_str();
        let origin = match wait(self.connection.prepare(select)) {
            Err(sqlx::Error::Database(_)) => None,
            other => other.map_err(lost)?.columns().first().map(Column::origin),
        };
        let Some((schema, table)) = origin
            .as_ref()
            .and_then(|origin| origin.table_column()?.table.split_once('.'))
        else {
            return Ok(Vec::new());
        };
        let query = (0..3).fold(sqlx::query_scalar(REQUIRED), |query, _| {
            query.bind(schema).bind(table)
        });
        wait(query.fetch_all(&mut self.connection)).map_err(lost)
    }

    fn transparent_views(&mut self) -> Result<Vec<String>, Refusal> {
        self.list(VIEWS)
    }

    fn references(&mut self) -> Result<Vec<(String, String)>, Refusal> {
        const REFERENCES: &str = "\
            SELECT CAST(CONCAT(table_name, '.', column_name) AS CHAR),
                   CAST(CONCAT(referenced_table_name, '.', referenced_column_name) AS CHAR)
            FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL";
        wait(sqlx::query_as(REFERENCES).fetch_all(&mut self.connection)).map_err(lost)
    }

    fn may_write(&mut self, functions: &[String]) -> Result<bool, Refusal> {
        let writing = self.list(WRITING_FUNCTIONS)?;
        Ok(functions
            .iter()
            .any(|name| writing.contains(name) || matches!(&**name, "nextval" | "setval")))
    }
}
