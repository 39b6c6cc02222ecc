//! Runs a call that is a transaction on SQLite. It has one writer at a time, so each is serializable.

use rusqlite::Connection;
use tokio::sync::mpsc::UnboundedReceiver;

use super::execute::{Done, Fault, Mode, begin, commit, execute, message, roll_back};
use super::watch::Stop;
use crate::source::sql::Request;
use crate::source::sql::transaction::{Order, Steps, Transaction, has_no_settings};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

pub(super) fn run(
    connection: &mut Connection,
    request: &Request,
    transaction: &Transaction,
    stop: &Stop,
) -> Result<Done, Fault> {
    let wrote = !request.only_reads();
    begin(connection, if wrote { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
    let ran = match &transaction.calls {
        Some(calls) => serve(connection, &mut calls.orders.blocking_lock()),
        None => each_step(connection, request, || stop.is_set()).map_err(Fault::from),
    };
    let result = ran.and_then(|result| commit(connection, request, stop).map(|()| result));
    roll_back(connection)?;
    Ok(Done {
        result: result?,
        wrote,
    })
}

fn each_step(
    connection: &mut Connection,
    call: &Request,
    is_stopped: impl Fn() -> bool,
) -> Result<Datum> {
    if call
        .transaction
        .as_ref()
        .is_some_and(|transaction| !transaction.settings.is_empty())
    {
        return Err(has_no_settings());
    }
    let mut steps = Steps::of(call);
    // Short statements end before SQLite looks whether it should stop.
    while let Some(request) = steps.next().map_err(|error| steps.locate(error))?
        && !is_stopped()
    {
        let done = match execute(connection, &request, Mode::Inside) {
            // The application's connections get our functions only once a statement misses one.
            Err(Fault::Sqlite(error)) if super::misses_functions(&message(&error)) => {
                super::add_functions(connection)
                    .map_err(Fault::from)
                    .and_then(|()| execute(connection, &request, Mode::Inside))
            }
            done => done,
        };
        let done = done.map_err(|fault| steps.locate(fault.into()))?;
        steps.record(&request, done.result);
    }
    // After a stop this is not the whole result, but then nothing is committed.
    Ok(steps.result())
}

/// Makes a flow's calls, each under a savepoint, until it asks for the commit.
fn serve(
    connection: &mut Connection,
    orders: &mut UnboundedReceiver<Order>,
) -> Result<Datum, Fault> {
    loop {
        let (request, reply) = match orders.blocking_recv() {
            Some(Order::Run(request, _, reply)) => (request, reply),
            Some(Order::Commit) => return Ok(Datum::Null),
            None => return Err(Error::new(ErrorKind::Cancelled, "the flow has failed").into()),
        };
        connection.execute_batch("SAVEPOINT toolwright_call")?;
        let result = each_step(connection, &request, || reply.is_closed());
        if let Err(error) = &result {
            // `ON CONFLICT ROLLBACK` has ended the whole transaction, and the savepoint with it.
            connection
                .execute_batch("ROLLBACK TO toolwright_call")
                .map_err(|_| error.clone())?;
        }
        connection.execute_batch("RELEASE toolwright_call")?;
        reply.send(result);
    }
}
