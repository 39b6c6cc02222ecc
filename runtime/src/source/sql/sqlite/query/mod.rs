//! A model's statement on SQLite.
//!
//! Each gets a new read-only connection, so nothing outlives its call. An authorizer there denies all that is not reading.

mod access;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::limits::Limit;
use rusqlite::{Batch, Connection, ErrorCode, Statement};
use toolwright_plan::Driver;

use self::access::{Authorizer, StandIn};
use super::execute::{Fault, is_about_old_string, message, stored};
use super::{Shared, watch};
use crate::source::sql::pool::Pool;
use crate::source::sql::query::{Complaint, ONLY_QUERIES, Question, Reader, Table, Unknown};
use crate::{Error, Result};

/// SQLite cannot be stopped inside `LIKE`, whose time grows with the length of its pattern.
const PATTERN_BYTES: i32 = 1000;

pub(super) struct SqliteReader {
    database: Arc<Shared>,
    /// It bounds how many statements run at once, and keeps no connection.
    turns: Pool<()>,
}

impl SqliteReader {
    pub fn new(database: Arc<Shared>, connections: usize) -> Self {
        Self {
            database,
            turns: Pool::new(connections),
        }
    }
}

impl Reader for SqliteReader {
    fn driver(&self) -> Driver {
        Driver::Sqlite
    }

    fn catalog_queries(&self) -> [&'static str; 2] {
        [include_str!("columns.sql"), include_str!("keys.sql")]
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Table, Complaint>> {
        Box::pin(async move {
            let turn = self.turns.permit(&question.clock).await?;
            let (database, own) = (self.database.clone(), question.clone());
            let answering = watch::on_thread(move |stop| {
                let _turn = turn;
                let file = database.opener.file();
                let _in_use = file
                    .map(|file| file.start_use(&database.pool, false))
                    .transpose()?;
                let mut connection = database.opener.open_as(true)?;
                let longest_wait = own.clock.longest_wait().min(watch::LOCK_WAIT);
                stop.watch_for(connection.raw(), longest_wait)
                    .map_err(Fault::from)?;
                Ok(answer(connection.raw(), &own))
            });
            question.clock.within(answering).await?
        })
    }
}

fn answer(connection: &mut Connection, question: &Question) -> Result<Table, Complaint> {
    let sql = &question.sql;
    // In one transaction, the schema that the authorizer was made for is the one that the statement meets.
    connection.execute_batch("PRAGMA query_only = ON; BEGIN")?;
    let mut authorizer = None;
    if !question.is_ours {
        let relations = access::relations(connection)?;
        if let Some(listed) = &question.tables {
            let stand_in = StandIn::of(connection, &relations, listed)?;
            prepare_one(&stand_in.0, sql)?;
            if stand_in.reads_schema(sql)? {
                return Err(Error::denied("only the listed tables can be read").into());
            }
        }
        authorizer = Some(Authorizer::install(connection, &relations)?);
        let longest_value = i32::try_from(question.max_bytes).unwrap_or(i32::MAX);
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest_value.max(1 << 20))?;
        connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, PATTERN_BYTES)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    }
    let needs_old_strings = Batch::new(connection, sql)
        .next()
        .is_err_and(|error| is_about_old_string(&error, sql));
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, needs_old_strings)?;

    let mut statement = prepare_one(connection, sql)?;
    if let Some(authorizer) = &authorizer {
        authorizer.start_running();
    }
    let mut table = Table::new(statement.column_names());
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        let read =
            |index, room| stored(row.get_ref(index).map_err(|error| error.to_string())?, room);
        if !table.push(question, read)? {
            break;
        }
    }
    Ok(table)
}

/// Prepares `sql`, if it is one query with no parameter.
fn prepare_one<'c>(connection: &'c Connection, sql: &str) -> Result<Statement<'c>, Complaint> {
    // `prepare` would call itself once for each further statement, of which there may be thousands.
    let mut statements = Batch::new(connection, sql);
    let first = statements.next()?;
    let is_alone = matches!(statements.next(), Ok(None));
    let is_query = |statement: &Statement| {
        statement.readonly() && statement.column_count() > 0 && statement.is_explain() == 0
    };
    match first.filter(|first| is_alone && is_query(first)) {
        Some(first) if first.parameter_count() == 0 => Ok(first),
        // SQLite would take NULL for it.
        Some(_) => Err(Error::invalid_arguments(
            "the statement has a parameter; write the values into it",
        )
        .into()),
        None => Err(Error::invalid_arguments(ONLY_QUERIES).into()),
    }
}

impl From<rusqlite::Error> for Complaint {
    fn from(error: rusqlite::Error) -> Self {
        let message = message(&error);
        let (code, offset) = match &error {
            rusqlite::Error::SqlInputError { error, offset, .. } => {
                (Some(error.code), usize::try_from(*offset).ok())
            }
            other => (other.sqlite_error_code(), None),
        };
        let mut complaint = Self::from(Error::from(Fault::from(error)));
        complaint.offset = offset;
        if let Some(name) = message.strip_prefix("no such table: ") {
            complaint.unknown = Some(Unknown::Table(name.to_owned()));
        } else if let Some(rest) = message.strip_prefix("no such column: ") {
            let name = rest.split(" - ").next().unwrap_or(rest);
            complaint.unknown = Some(Unknown::Column(name.to_owned()));
        } else if code == Some(ErrorCode::AuthorizationForStatementDenied)
            || message.starts_with("not authorized")
        {
            complaint.error = Error::denied(message);
            return complaint.not_a_query();
        } else if offset.is_none() && message != "incomplete input" {
            return complaint;
        }
        complaint.of_text()
    }
}
