//! A model's statement on MySQL and MariaDB.
//!
//! The server first prepares it as a subquery, which only a query can be. It then runs by itself, as a prepared
//! statement: in a derived table it could lose its `ORDER BY`, and could not have two columns of one name.

mod grants;

use futures_util::TryStreamExt;
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlConnection, MySqlRow};
use sqlx::{AssertSqlSafe, Column, Either, Executor, MySql, SqlSafeStr, Statement};

use super::{decode, number, session};
use crate::Error;
use crate::source::sql::Clock;
use crate::source::sql::query::{Complaint, ONLY_QUERIES, Powers, Question, Table, Unknown};
use crate::source::sql::server::Link;
use crate::source::sql::server::reader::{Answer, QueryDialect, collect};

/// The line breaks end a comment.
const AS_SUBQUERY: [&str; 2] = ["SELECT EXISTS (\n", "\n)"];

impl QueryDialect for MySql {
    const CATALOG_QUERIES: [&str; 2] = [include_str!("columns.sql"), include_str!("keys.sql")];
    /// A query can set user variables and `LAST_INSERT_ID()`, and sqlx cannot reset a session.
    const CAN_RESET: bool = false;

    async fn begin_reading(link: Link<'_, Self>, clock: &Clock) -> sqlx::Result<()> {
        // At the server's limit a function such as `SLEEP` returns as if all were well. So we end the connection
        // first, and the limit is for a process that has died.
        let seconds = clock.time_left().as_secs().min(1_000_000) + 2;
        // Only MariaDB reads the first comment, and it passes over one that is for MySQL 5.7.
        let sql = format!(
            "SET /*M! max_statement_time = {seconds}, */ /*!50708 max_execution_time = {seconds}000, */ autocommit = 1; \
             START TRANSACTION READ ONLY"
        );
        link.connection.execute(AssertSqlSafe(sql)).await.map(drop)
    }

    async fn query(mut link: Link<'_, Self>, question: &Question) -> sqlx::Result<Answer> {
        let sql = || AssertSqlSafe(question.sql.clone());
        // A mistake is reported from the statement itself, whose lines are the model's. Preparing runs nothing.
        let statement = link.connection.prepare(sql().into_sql_str()).await?;
        if !question.is_ours {
            let [before, after] = AS_SUBQUERY;
            let subquery = AssertSqlSafe(format!("{before}{}{after}", question.sql));
            let refusal = match link.connection.prepare(subquery.into_sql_str()).await {
                Err(sqlx::Error::Database(_)) => Some(ONLY_QUERIES),
                Err(error) => return Err(error),
                Ok(_) if matches!(statement.parameters(), Some(Either::Right(1..))) => {
                    Some("the statement has a `?`; write the values into it")
                }
                Ok(_) => None,
            };
            if let Some(refusal) = refusal {
                return Ok(Answer {
                    table: Err(Error::invalid_arguments(refusal)),
                    is_over: true,
                });
            }
        }
        let rows = question.max_rows.checked_add(1);
        session::limit_rows(link.reborrow(), rows).await?;
        let (offset, packet_bytes) = (link.config.offset, link.session.packet_bytes);
        let read = |row: &MySqlRow, index: usize, room: usize| {
            decode::require_whole(row, index, packet_bytes)?;
            decode::decode(row, index, None, offset, room)
        };
        let mut rows = link.connection.fetch(sqlx::query(sql()));
        match rows.try_next().await? {
            Some(first) => collect(first, rows, question, read).await,
            None => Ok(Answer {
                table: Ok(Table::new(statement.columns().iter().map(Column::name))),
                is_over: true,
            }),
        }
    }

    async fn powers(link: Link<'_, Self>) -> sqlx::Result<Powers> {
        grants::powers(link.connection).await
    }

    /// Closing the connection would do both, but only some time after the call has ended.
    async fn end(connection: &mut MySqlConnection) -> sqlx::Result<()> {
        let sql = "ROLLBACK; DO RELEASE_ALL_LOCKS()";
        connection.execute(sql).await.map(drop)
    }

    fn locate(mut complaint: Complaint, refusal: &dyn DatabaseError, sql: &str) -> Complaint {
        let message = refusal.message();
        let quoted = |index: usize| message.split(['\'', '`']).nth(index).map(String::from);
        match number(refusal) {
            1054 => complaint.unknown = quoted(1).map(Unknown::Column),
            1146 => complaint.unknown = quoted(1).map(Unknown::Table),
            // A login that is granted some tables is denied all others, whether they exist or not.
            1142 if message.starts_with("SELECT") => {
                let table = message.rsplit(['\'', '`']).nth(1);
                complaint.unknown = table.map(|table| Unknown::Table(table.to_owned()));
                return complaint;
            }
            // A login is denied a function that does not exist, which is often one of another database.
            1305 | 1370 => {
                let is_quote = |c: char| c == '\'' || c == ' ';
                let routine = message
                    .rsplit('.')
                    .next()
                    .and_then(|rest| rest.split(is_quote).next());
                let call = format!("{}(", routine.unwrap_or_default().to_ascii_lowercase());
                complaint.offset = sql.to_ascii_lowercase().find(&call);
                complaint.error = complaint
                    .error
                    .reworded("there is no such function, or the login may not call it");
                complaint.help =
                    Some("use the functions of MySQL, such as `DATE_FORMAT`".to_owned());
            }
            // The message quotes the statement from the mistake on.
            1064 => {
                let near = message
                    .split_once("near '")
                    .and_then(|(_, rest)| rest.rsplit_once("' at line"));
                if let Some((near, _)) = near {
                    complaint.offset = sql.rfind(near.trim_end_matches("..."));
                    complaint.error = complaint.error.reworded("syntax error");
                }
                return complaint.of_text().not_a_query();
            }
            // It cannot be prepared, writes, or needs a privilege other than to read.
            1044 | 1142 | 1227 | 1295 | 1792 => return complaint.not_a_query(),
            // An ambiguous column, and a wrong use of groups or of an alias.
            1052 | 1055 | 1066 | 1111 | 1140 | 1248 => {}
            _ => return complaint,
        }
        complaint.of_text()
    }
}
