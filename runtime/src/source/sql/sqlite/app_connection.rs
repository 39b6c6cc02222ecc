//! Runs a call on a SQLite connection of the application's, under a savepoint if that has a transaction.
//!
//! Nothing is interrupted here, since SQLite would then roll back the application's whole transaction.

use futures_util::TryStreamExt;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use sqlx::sqlite::{SqliteConnection, SqliteRow};
use sqlx::{AssertSqlSafe, Column, Connection, Either, Executor, Row, TypeInfo, ValueRef as _};
use toolwright_plan::Driver;

use super::execute::{Fault, MOST_VALUES, bound, stored};
use crate::source::sql::Request;
use crate::source::sql::rows::{Collector, Unreadable};
use crate::source::sql::transaction::{Steps, has_no_settings};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

pub(in crate::source::sql) async fn run_on(
    connection: &mut SqliteConnection,
    request: &Request,
) -> Result<Datum> {
    if request
        .transaction
        .as_ref()
        .is_some_and(|transaction| !transaction.settings.is_empty())
    {
        return Err(has_no_settings());
    }
    if request.read_only && !request.statement.reads {
        return Err(Fault::Writes.into());
    }
    request.clock.within(run(connection, request)).await
}

async fn run(connection: &mut SqliteConnection, call: &Request) -> Result<Datum> {
    // If the call is dropped, sqlx rolls back before the connection's next statement.
    let begun = if connection.is_in_transaction() || call.only_reads() {
        connection.begin().await
    } else {
        connection.begin_with("BEGIN IMMEDIATE").await
    };
    let mut own = begun.map_err(refused)?;
    lock_before_reading(&mut own, call).await?;
    let mut steps = Steps::of(call);
    if let Err(error) = each_step(&mut own, &mut steps).await {
        let _ = own.rollback().await;
        return Err(steps.locate(error));
    }
    call.set_may_be_applied(!call.only_reads());
    own.commit()
        .await
        .inspect_err(|_| call.set_may_be_applied(false))
        .map_err(refused)?;
    Ok(steps.result())
}

/// Takes the database's write lock for a tool that reads first. SQLite waits for that lock only in a transaction that
/// has read nothing yet, and in any other fails at once.
async fn lock_before_reading(connection: &mut SqliteConnection, call: &Request) -> Result<()> {
    let Some(transaction) = call
        .transaction
        .as_ref()
        .filter(|own| own.writes_what_it_reads)
    else {
        return Ok(());
    };
    let mut written = transaction
        .statements
        .iter()
        .flat_map(|statement| &statement.sql.access.writes);
    let Some(table) = written.next() else {
        return Ok(());
    };
    let quoted = |name: &String| format!("\"{}\"", name.replace('"', "\"\""));
    let path: Vec<_> = table
        .schema
        .iter()
        .chain([&table.name])
        .map(quoted)
        .collect();
    // SQLite has no statement that only takes the lock inside a transaction, so this one deletes nothing.
    let nothing = format!("DELETE FROM {} WHERE 0", path.join("."));
    match connection
        .execute(AssertSqlSafe(nothing))
        .await
        .map_err(refused)
    {
        Err(error) if error.kind() == ErrorKind::Unavailable => Err(error),
        // A view may take no `DELETE`. No update is lost without the lock either.
        _ => Ok(()),
    }
}

async fn each_step(connection: &mut SqliteConnection, steps: &mut Steps<'_>) -> Result<()> {
    while let Some(request) = steps.next()? {
        let result = match execute(connection, &request).await {
            // The application's connections get our functions only once a statement misses one.
            Err(error) if super::misses_functions(error.message()) => {
                add_functions(connection).await?;
                execute(connection, &request).await
            }
            result => result,
        };
        steps.record(&request, result?);
    }
    Ok(())
}

async fn add_functions(connection: &mut SqliteConnection) -> Result<()> {
    let mut locked = connection.lock_handle().await.map_err(refused)?;
    // SAFETY: the handle is open, and sqlx's thread leaves it alone while `locked` lives, which is longer
    // than `raw` does. A connection made this way does not close its handle.
    let raw = unsafe { rusqlite::Connection::from_handle(locked.as_raw_handle().as_ptr()) };
    Ok(raw
        .and_then(|mut raw| super::add_functions(&mut raw))
        .map_err(Fault::from)?)
}

async fn execute(connection: &mut SqliteConnection, request: &Request) -> Result<Datum> {
    let rendered = request.render(Driver::Sqlite, MOST_VALUES)?;
    let mut query = sqlx::query(AssertSqlSafe(rendered.text.as_str()));
    for bind in &rendered.binds {
        query = match bound(request.argument(*bind))? {
            ToSqlOutput::Borrowed(ValueRef::Integer(number)) => query.bind(number),
            ToSqlOutput::Borrowed(ValueRef::Real(number)) => query.bind(number),
            ToSqlOutput::Borrowed(ValueRef::Text(text)) => {
                query.bind(String::from_utf8_lossy(text).into_owned())
            }
            ToSqlOutput::Borrowed(ValueRef::Blob(bytes)) => query.bind(bytes),
            ToSqlOutput::Owned(Value::Text(json)) => query.bind(json),
            _ => query.bind(None::<i64>),
        };
    }
    let (mut stream, mut collector) = (connection.fetch_many(query), Collector::new(request));
    let (mut changed, mut is_first) = (0, true);
    while let Some(next) = stream.try_next().await.map_err(refused)? {
        match next {
            Either::Left(done) => changed += done.rows_affected(),
            Either::Right(row) => {
                if std::mem::take(&mut is_first) {
                    collector.columns(|| row.columns().iter().map(Column::name))?;
                }
                if !collector.row(|index, room| read(&row, index, room))? && request.statement.reads
                {
                    break;
                }
            }
        }
    }
    collector.finish(changed)
}

fn read(row: &SqliteRow, index: usize, room: usize) -> Result<Datum, Unreadable> {
    let value = || {
        let raw = row.try_get_raw(index)?;
        // For a value that is not NULL, this names how it is stored, and not how its column is declared.
        Ok::<_, sqlx::Error>(match raw.type_info().name() {
            _ if raw.is_null() => ValueRef::Null,
            "INTEGER" => ValueRef::Integer(row.try_get_unchecked(index)?),
            "REAL" => ValueRef::Real(row.try_get_unchecked(index)?),
            "BLOB" => ValueRef::Blob(row.try_get_unchecked(index)?),
            _ => ValueRef::Text(row.try_get_unchecked(index)?),
        })
    };
    stored(value().map_err(|error| error.to_string())?, room)
}

/// The error that a connection of our own would give.
fn refused(error: sqlx::Error) -> Error {
    let Some(refusal) = error.as_database_error() else {
        return Error::unavailable(error);
    };
    let code = refusal
        .code()
        .and_then(|code| code.parse().ok())
        .unwrap_or(rusqlite::ffi::SQLITE_ERROR);
    Fault::Sqlite(rusqlite::Error::SqliteFailure(
        rusqlite::ffi::Error::new(code),
        Some(refusal.message().to_owned()),
    ))
    .into()
}
