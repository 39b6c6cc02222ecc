//! A model's statement on PostgreSQL.
//!
//! It is sent as a derived table of one unnamed prepared statement. Whatever it has, the whole then starts with our
//! `SELECT`, under which the server takes no second statement, no `INTO` and no `WITH` that writes.

use futures_util::TryStreamExt;
use sqlx::error::DatabaseError;
use sqlx::postgres::{
    PgArguments, PgColumn, PgConnection, PgDatabaseError, PgErrorPosition, PgTypeInfo, PgTypeKind,
};
use sqlx::{AssertSqlSafe, Column, Executor, Postgres, Row};

use super::execute::read;
use super::pooler::unnamed;
use super::wire::Wire;
use crate::source::sql::Clock;
use crate::source::sql::query::{Complaint, Powers, Question, Table, Unknown};
use crate::source::sql::server::Link;
use crate::source::sql::server::reader::{Answer, QueryDialect, collect};

/// What comes before the statement. The line break after the statement ends a comment.
const BEFORE: &str = "SELECT * FROM (\n";
const AFTER: &str = "\n) AS toolwright_rows";

const MONEY: u32 = 790;

impl QueryDialect for Postgres {
    const CATALOG_QUERIES: [&str; 2] = [include_str!("columns.sql"), include_str!("keys.sql")];
    const CAN_RESET: bool = true;

    async fn begin_reading(link: Link<'_, Self>, clock: &Clock) -> sqlx::Result<()> {
        // Behind a pooler a transaction is open already, and has a backend to itself.
        let begin = if link.session.is_pooled {
            "SET TRANSACTION READ ONLY"
        } else {
            "START TRANSACTION READ ONLY"
        };
        let limit = clock.time_left().as_millis().clamp(1, i32::MAX as u128);
        // A shorter limit, of the role or the URL, stays.
        let sql = format!(
            "{begin}; SELECT pg_catalog.set_config('statement_timeout', '{limit}', true) \
             WHERE pg_catalog.current_setting('statement_timeout')::interval NOT BETWEEN '1ms' AND '{limit}ms'"
        );
        link.connection.execute(AssertSqlSafe(sql)).await.map(drop)
    }

    async fn query(link: Link<'_, Self>, question: &Question) -> sqlx::Result<Answer> {
        let derived = format!("{BEFORE}{}{AFTER}", question.sql);
        let limit = match i64::try_from(question.max_rows.saturating_add(1)) {
            Ok(rows) => format!(" LIMIT {rows}"),
            Err(_) => String::new(),
        };
        let mut sql = format!("{derived}{limit}");
        // The types are known only with the first row. If some must be converted, the statement runs once more.
        for may_convert in [true, false] {
            let mut rows = link.connection.fetch(statement(sql));
            let Some(first) = rows.try_next().await? else {
                break;
            };
            if !may_convert
                || first
                    .columns()
                    .iter()
                    .all(|column| conversion(column.type_info()).is_none())
            {
                return collect(first, rows, question, read).await;
            }
            sql = converting(&format!("{derived}{limit}"), first.columns());
        }
        // sqlx tells the columns only with a row. This gives one row of NULLs, and runs nothing of the statement.
        let probe = format!(
            "SELECT named.* FROM (SELECT) AS one LEFT JOIN ({derived} LIMIT 0) AS named ON true"
        );
        let rows = link.connection.fetch_all(statement(probe)).await?;
        let columns = rows.iter().take(1).flat_map(Row::columns);
        Ok(Answer {
            table: Ok(Table::new(columns.map(Column::name))),
            is_over: true,
        })
    }

    async fn powers(link: Link<'_, Self>) -> sqlx::Result<Powers> {
        let query = statement(include_str!("powers.sql").to_owned());
        let row = link.connection.fetch_all(query).await?.pop();
        let row = row.ok_or(sqlx::Error::RowNotFound)?;
        let schemas: &str = row.try_get(1)?;
        let remedy = format!(
            "CREATE ROLE toolwright_reader LOGIN PASSWORD 'choose a password';\n\
             GRANT USAGE ON SCHEMA {schemas} TO toolwright_reader;\n\
             GRANT SELECT ON ALL TABLES IN SCHEMA {schemas} TO toolwright_reader;"
        );
        Ok(Powers {
            excess: row.try_get(0)?,
            remedy,
        })
    }

    /// It is one message, so that even behind a pooler all of it goes to the backend that ran the statement.
    async fn end(connection: &mut PgConnection) -> sqlx::Result<()> {
        // The seed of `random()` outlives a rollback too.
        let sql = format!(
            "ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all(), pg_catalog.setseed({})",
            fastrand::f64()
        );
        connection.execute(AssertSqlSafe(sql)).await.map(drop)
    }

    fn locate(mut complaint: Complaint, refusal: &dyn DatabaseError, sql: &str) -> Complaint {
        let Some(refusal) = refusal.try_downcast_ref::<PgDatabaseError>() else {
            return complaint;
        };
        // The server counts characters, from 1.
        if let Some(PgErrorPosition::Original(position)) = refusal.position() {
            let index = position.saturating_sub(1 + BEFORE.len());
            let found = sql.char_indices().nth(index);
            complaint.offset = Some(found.map_or(sql.len(), |(offset, _)| offset));
        }
        complaint.help = refusal.hint().map(String::from);
        // The message's language is the server's own choice, so the name is taken from the statement.
        let name = complaint.offset.map(|offset| name_at(sql, offset));
        match refusal.code() {
            "42703" => complaint.unknown = name.map(Unknown::Column),
            // An alias that no table has gets the same code, and the server's own hint.
            "42P01" if refusal.routine() == Some("parserOpenTable") => {
                complaint.unknown = name.map(Unknown::Table);
            }
            "42601" | "0A000" if complaint.help.is_none() => {
                if complaint.offset == Some(sql.len()) {
                    complaint.error = complaint
                        .error
                        .reworded("syntax error at the end of the statement");
                }
                return complaint.of_text().not_a_query();
            }
            // It has a `$1`, and no value for that.
            "08P01" => {
                complaint.help = Some("write the values into the statement".to_owned());
                return complaint.of_text();
            }
            "42883" if refusal.routine() == Some("getTypeBinaryOutputInfo") => {
                complaint.help = Some("cast that column to `text`".to_owned());
            }
            "42501" => return complaint,
            code if !code.starts_with("42") => return complaint,
            _ => {}
        }
        complaint.of_text()
    }
}

fn statement(sql: String) -> sqlx::query::Query<'static, Postgres, PgArguments> {
    unnamed(sql, PgArguments::default())
}

/// The name at `offset` of `sql`, with its qualifier and its quotes.
fn name_at(sql: &str, offset: usize) -> String {
    let mut is_quoted = false;
    let is_part = |c: &char| {
        is_quoted ^= *c == '"';
        is_quoted || c.is_alphanumeric() || "_$.\"".contains(*c)
    };
    sql[offset..].chars().take_while(is_part).collect()
}

/// What goes before and after a column of a type whose binary form we do not read.
fn conversion(ty: &PgTypeInfo) -> Option<(&'static str, &'static str)> {
    match (Wire::of(ty), ty.kind()) {
        (Some(Wire::Array(item)), _) => match conversion(item)? {
            ("", "::numeric") => Some(("", "::numeric[]")),
            ("", _) => Some(("", "::text[]")),
            to_json => Some(to_json),
        },
        (Some(_), _) => None,
        (None, PgTypeKind::Domain(base)) => conversion(base),
        (None, PgTypeKind::Composite(_)) => Some(("pg_catalog.to_json(", ")")),
        (None, _) if ty.oid().is_some_and(|oid| oid.0 == MONEY) => Some(("", "::numeric")),
        (None, _) => Some(("", "::text")),
    }
}

/// `query`, which has these `columns`, with each converted to a type that we read.
fn converting(query: &str, columns: &[PgColumn]) -> String {
    let (mut selected, mut aliases) = (Vec::new(), Vec::new());
    for (index, column) in columns.iter().enumerate() {
        let (before, after) = conversion(column.type_info()).unwrap_or_default();
        let name = column.name().replace('"', "\"\"");
        selected.push(format!("{before}c{index}{after} AS \"{name}\""));
        aliases.push(format!("c{index}"));
    }
    format!(
        "SELECT {} FROM ({query}) AS unconverted ({})",
        selected.join(", "),
        aliases.join(", ")
    )
}
