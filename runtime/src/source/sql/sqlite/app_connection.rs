//! Runs a call or a flow on a SQLite connection of the application's, under a savepoint if that has a transaction.
//!
//! Nothing is interrupted here, since SQLite would then roll back the application's whole transaction.

use futures_util::TryStreamExt;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use sqlx::sqlite::{SqliteConnection, SqliteRow};
use sqlx::{
    AssertSqlSafe, Column, Connection, Either, Executor, Row, SqlStr, TypeInfo, ValueRef as _,
};
use toolwright_plan::Driver;
use toolwright_plan::policies::Name;

use super::execute::{Fault, MOST_VALUES, bound, stored};
use crate::source::sql::Request;
use crate::source::sql::rows::{Collector, Unreadable};
use crate::source::sql::scope::Scope;
use crate::source::sql::transaction::{FlowCalls, Order, Steps, has_no_settings};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

pub(in crate::source::sql) async fn run_on(
    connection: &mut SqliteConnection,
    request: &Request,
) -> Result<Datum> {
    require_fit(request)?;
    let work = Box::pin(request.clock.within(run(connection, request)));
    request.limit_each_wait(request.clock.timeout, work).await
}

/// Refuses what a connection of our own would.
fn require_fit(request: &Request) -> Result<()> {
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
    Ok(())
}

/// A savepoint, or a transaction if none is open.
async fn begin<'c>(
    connection: &'c mut SqliteConnection,
    request: &Request,
) -> Result<Scope<'c, sqlx::Sqlite>> {
    let must_lock = !connection.is_in_transaction() && !request.only_reads();
    let statement = must_lock.then(|| SqlStr::from_static("BEGIN IMMEDIATE"));
    Scope::begin(connection, statement).await.map_err(refused)
}

/// Makes a flow's calls, each under a savepoint, until it asks for the commit.
pub(in crate::source::sql) async fn serve_on(
    connection: &mut SqliteConnection,
    flow: &Request,
    calls: &FlowCalls,
) -> Result<()> {
    let mut must_lock = connection.is_in_transaction()
        && !flow.read_only
        && !calls.foresight.habits.says_read_only();
    let (mut orders, mut own) = (calls.orders.lock().await, begin(connection, flow).await?);
    loop {
        let (request, reply) = match orders.recv().await {
            Some(Order::Run(request, _, reply)) => (request, reply),
            Some(Order::Commit) => return own.commit().await.map_err(refused),
            None => {
                let _ = own.rollback().await;
                return Err(Error::new(ErrorKind::Cancelled, "the flow has failed"));
            }
        };
        let call = async {
            let access = &request.statement.sql.access;
            let read = access.reads.iter().map(|(table, _)| table);
            if must_lock && let Some(table) = access.writes.iter().chain(read).next() {
                take_write_lock(&mut own, table).await?;
                must_lock = false;
            }
            call_in_flow(&mut own, &request).await
        };
        reply.send(request.clock.within(call).await?);
    }
}

/// The inner error is one after which the flow can go on.
async fn call_in_flow(
    connection: &mut SqliteConnection,
    request: &Request,
) -> Result<Result<Datum>> {
    if let Err(error) = require_fit(request) {
        return Ok(Err(error));
    }
    control(connection, "SAVEPOINT toolwright_call").await?;
    let mut steps = Steps::of(request);
    let result = match each_step(connection, &mut steps).await {
        Ok(()) => Ok(steps.result()),
        Err(error) => Err(steps.locate(error)),
    };
    if let Err(error) = &result {
        // `ON CONFLICT ROLLBACK` has ended the whole transaction, and the savepoint with it.
        let undone = control(connection, "ROLLBACK TO toolwright_call").await;
        undone.map_err(|_| error.clone())?;
    }
    control(connection, "RELEASE toolwright_call").await?;
    Ok(result)
}

async fn control(connection: &mut SqliteConnection, sql: &'static str) -> Result<()> {
    connection.execute(sql).await.map(drop).map_err(refused)
}

async fn run(connection: &mut SqliteConnection, call: &Request) -> Result<Datum> {
    let mut own = begin(connection, call).await?;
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
    match written.next() {
        Some(table) => take_write_lock(connection, table).await,
        None => Ok(()),
    }
}

/// Takes the database's write lock by way of any `table`.
async fn take_write_lock(connection: &mut SqliteConnection, table: &Name) -> Result<()> {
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
                collector.hand_over().await;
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
