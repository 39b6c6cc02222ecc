//! Runs one statement on a SQLite connection. A write is kept only if the whole call succeeds.

use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Connection, ErrorCode, Statement, ffi};
use toolwright_plan::{ConstraintName, ConstraintSort, Driver, Kind, Rendered};

use super::watch::Stop;
use crate::error::Facts;
use crate::source::sql::Request;
use crate::source::sql::request::Argument;
use crate::source::sql::rows::{Collector, Unreadable};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result, Violation};

/// How many values one statement can have.
pub(super) const MOST_VALUES: usize = 32_766;

#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    /// A statement that writes is not started.
    OnlyRead,
    /// A write is committed unless the caller has left.
    Until(&'a Stop),
    /// A write stays in the transaction that is open, which is ours.
    Inside,
}

pub(super) struct Done {
    pub result: Datum,
    pub wrote: bool,
}

pub(super) enum Fault {
    Sqlite(rusqlite::Error),
    /// The statement writes, and may not.
    Writes,
    /// A fault in the arguments or the rows.
    Result(Error),
}

pub(super) fn execute(
    connection: &mut Connection,
    request: &Request,
    mode: Mode,
) -> Result<Done, Fault> {
    if let (Some(transaction), Mode::Until(stop)) = (&request.transaction, mode) {
        return super::steps::run(connection, request, transaction, stop);
    }
    let rendered = request.render(Driver::Sqlite, MOST_VALUES)?;
    match attempt(connection, request, &rendered, mode) {
        Err(Fault::Sqlite(error)) if is_about_old_string(&error, &rendered.text) => {
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
            let result = attempt(connection, request, &rendered, mode);
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
            result
        }
        result => result,
    }
}

/// A double-quoted word in a statement must be a name, but an old view or trigger may mean a string by one.
pub(super) fn is_about_old_string(error: &rusqlite::Error, sql: &str) -> bool {
    let message = message(error);
    let quoted = message
        .strip_prefix("no such column: ")
        .and_then(|rest| rest.split_once(" - should this be"));
    quoted.is_some_and(|(quoted, _)| !sql.contains(quoted))
}

fn attempt(
    connection: &mut Connection,
    request: &Request,
    rendered: &Rendered,
    mode: Mode,
) -> Result<Done, Fault> {
    let mut statement = connection.prepare_cached(&rendered.text)?;
    for (index, bind) in rendered.binds.iter().enumerate() {
        statement.raw_bind_parameter(index + 1, bound(request.argument(*bind))?)?;
    }
    if statement.readonly() {
        return Ok(Done {
            result: collect(&mut statement, request, false)?.finish(0)?,
            wrote: false,
        });
    }
    let mut write = || Ok(collect(&mut statement, request, true)?.finish(connection.changes())?);
    let result = match mode {
        _ if request.read_only => return Err(Fault::Writes),
        Mode::OnlyRead => return Err(Fault::Writes),
        Mode::Inside => {
            return Ok(Done {
                result: write()?,
                wrote: true,
            });
        }
        Mode::Until(stop) => {
            begin(connection, "BEGIN IMMEDIATE")?;
            write().and_then(|result| commit(connection, request, stop).map(|()| result))
        }
    };
    drop(statement);
    roll_back(connection)?;
    Ok(Done {
        result: result?,
        wrote: true,
    })
}

pub(super) fn begin(connection: &Connection, sql: &str) -> Result<(), Fault> {
    if !connection.is_autocommit() {
        // Committing or rolling back would decide the fate of work that is not ours.
        return Err(Error::unavailable(
            "the application has left a transaction open on a connection of its pool",
        )
        .into());
    }
    connection.prepare_cached(sql)?.raw_execute()?;
    Ok(())
}

pub(super) fn commit(connection: &Connection, request: &Request, stop: &Stop) -> Result<(), Fault> {
    // In this order, a caller that leaves either stops the commit or learns that it may happen.
    request.set_may_be_applied(!request.only_reads());
    if stop.is_set() {
        return Err(Error::new(ErrorKind::Cancelled, "the caller dropped the call").into());
    }
    let committed = connection
        .prepare_cached("COMMIT")
        .and_then(|mut commit| commit.raw_execute());
    committed.inspect_err(|_| request.set_may_be_applied(false))?;
    Ok(())
}

/// Ends our transaction, unless it has been committed.
pub(super) fn roll_back(connection: &mut Connection) -> rusqlite::Result<()> {
    if connection.is_autocommit() {
        return Ok(());
    }
    // The handler that stopped the statement would stop this too.
    connection.progress_handler(0, None::<fn() -> bool>)?;
    connection.execute_batch("ROLLBACK")
}

fn collect<'r>(
    statement: &mut Statement,
    request: &'r Request,
    to_the_end: bool,
) -> Result<Collector<'r>, Fault> {
    let mut collector = Collector::new(request);
    let mut rows = statement.raw_query();
    // The names are read after the first step, which prepares the statement anew if the schema has changed.
    let mut is_first = true;
    while let Some(row) = rows.next()? {
        if std::mem::take(&mut is_first) {
            collector.columns(|| row.as_ref().column_names())?;
        }
        let read =
            |index, room| stored(row.get_ref(index).map_err(|error| error.to_string())?, room);
        if !collector.row(read)? && !to_the_end {
            break;
        }
        collector.blocking_hand_over();
    }
    drop(rows);
    if is_first {
        collector.columns(|| statement.column_names())?;
    }
    Ok(collector)
}

pub(super) fn bound(argument: Argument<'_>) -> Result<ToSqlOutput<'_>> {
    Ok(ToSqlOutput::Borrowed(match argument.datum {
        Datum::Null => ValueRef::Null,
        Datum::Bool(flag) => ValueRef::Integer((*flag).into()),
        Datum::Int(number) => ValueRef::Integer(*number),
        Datum::UInt(_) => return Err(argument.refused("is larger than SQLite's integers")),
        // SQLite would store NaN as NULL, and the inference counts on stored numbers being finite.
        Datum::Float(number) if !number.is_finite() => {
            return Err(argument.refused("must be a finite number"));
        }
        Datum::Float(number) => ValueRef::Real(*number),
        // A numeric column would make an infinity of it.
        Datum::Text(text) if argument.ty.kind == Kind::Decimal && overflows_a_float(text) => {
            return Err(argument.refused("is larger than SQLite's numbers"));
        }
        Datum::Text(text) => ValueRef::Text(text.as_bytes()),
        Datum::Bytes(bytes) => ValueRef::Blob(bytes),
        Datum::List(_) | Datum::Record(_) | Datum::Json(_) | Datum::JsonText(_) => {
            return Ok(ToSqlOutput::Owned(Value::Text(argument.json())));
        }
    }))
}

fn overflows_a_float(decimal: &str) -> bool {
    decimal.len() > f64::MAX_10_EXP as usize && decimal.parse().is_ok_and(f64::is_infinite)
}

#[inline]
pub(super) fn stored(value: ValueRef<'_>, room: usize) -> Result<Datum, Unreadable> {
    Ok(match value {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) if bytes.len() > room => {
            return Err(Unreadable::TooLarge);
        }
        ValueRef::Null => Datum::Null,
        ValueRef::Integer(number) => Datum::Int(number),
        ValueRef::Real(number) => Datum::Float(number),
        ValueRef::Text(text) => Datum::Text(
            str::from_utf8(text)
                .map_err(|_| "text that is not UTF-8".to_owned())?
                .into(),
        ),
        ValueRef::Blob(bytes) => Datum::Bytes(bytes.into()),
    })
}

/// SQLite's own words, without the statement that rusqlite adds.
pub(super) fn message(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Result(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        use ErrorCode::*;
        let error = match fault {
            Fault::Result(error) => return error,
            Fault::Writes => {
                return Self::denied("the statement writes, and its datasource is read-only");
            }
            Fault::Sqlite(error) => error,
        };
        let kind = match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed) => {
                ErrorKind::Unavailable
            }
            Some(CannotOpen | NotADatabase | SystemIoFailure | DiskFull) => ErrorKind::Unavailable,
            Some(ReadOnly | PermissionDenied | AuthorizationForStatementDenied) => {
                ErrorKind::Denied
            }
            _ => ErrorKind::Failed,
        };
        let message = message(&error);
        let violation = match error.sqlite_error().map(|error| error.extended_code) {
            Some(
                ffi::SQLITE_CONSTRAINT_UNIQUE
                | ffi::SQLITE_CONSTRAINT_PRIMARYKEY
                | ffi::SQLITE_CONSTRAINT_ROWID,
            ) => Some(Violation::Unique),
            // `ON DELETE RESTRICT` comes with a trigger's code.
            _ if message == "FOREIGN KEY constraint failed" => Some(Violation::ForeignKey),
            Some(ffi::SQLITE_CONSTRAINT_CHECK) => Some(Violation::Check),
            Some(ffi::SQLITE_CONSTRAINT_NOTNULL) => Some(Violation::NotNull),
            _ => None,
        };
        let constraint = violation
            .and(message.split_once("constraint failed: "))
            .map(|(_, name)| name.to_owned());
        let broken = match (violation, &constraint) {
            (Some(Violation::Unique), Some(text)) => {
                Some(ConstraintName::new(ConstraintSort::Key, text))
            }
            (Some(Violation::Check), Some(text)) => {
                Some(ConstraintName::new(ConstraintSort::Check, text))
            }
            _ => None,
        };
        Self::new(kind, message).with_facts(Facts {
            broken,
            violation,
            constraint,
            ..Facts::default()
        })
    }
}
