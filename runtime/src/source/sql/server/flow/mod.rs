//! Makes a flow's calls in one transaction on a server.
//!
//! The flow's Rust code cannot be run again, but its SQL can. After a conflict, or when the transaction must become
//! serializable, a new one repeats the calls so far. If each gives what it gave before, the flow goes on unaware.
//! A generated id would not be the same again, so a flow that may have seen one locks whole tables instead.

mod run;

use std::time::Duration;

use futures_util::FutureExt;
use toolwright_plan::Isolation;

use self::run::FlowRun;
use super::fault::refused;
use super::locks::{Locks, StoppedWrite};
use super::retries::Retries;
use super::steps::end;
use super::{Fault, Mode, PooledConnection, Refusal, Server, SqlDialect};
use crate::source::sql::transaction::{FlowCalls, Transaction};
use crate::source::sql::{FlowHabits, Request};
use crate::value::Datum;
use crate::{Error, Result};

/// Why a transaction cannot go on.
enum Interruption {
    /// A deadlock or a serialization failure.
    Conflict(Error),
    /// A write could have lost an update.
    NotSerializable(Error, Box<StoppedWrite>),
    /// The calls so far cannot be repeated with the same results.
    Unrepeatable,
    Fault(Fault),
}

impl From<sqlx::Error> for Interruption {
    fn from(error: sqlx::Error) -> Self {
        Self::Fault(error.into())
    }
}

impl<D: SqlDialect> Server<D> {
    pub(super) async fn flow(
        &self,
        request: &Request,
        transaction: &Transaction,
        FlowCalls { orders, habits }: &FlowCalls,
        slot: &mut Option<PooledConnection<D>>,
    ) -> Result<Datum> {
        let mode = if request.only_reads() {
            Mode::ReadOnly
        } else {
            Mode::Write
        };
        let mut orders = orders.lock().await;
        let mut run = FlowRun::start(&mut orders, habits, request.clock).await?;
        let mut isolation = if habits.needs_serializable() {
            Some(Isolation::Serializable)
        } else {
            transaction.isolation
        };
        let locked_from_start = mode.writes() && habits.may_write();
        let mut retries = Retries::new::<D>(transaction);
        // Why the last transaction ended.
        let mut cause = None;
        loop {
            if isolation == Some(Isolation::Serializable) {
                run.clock
                    .within(habits.outwait_table_locks().map(Ok))
                    .await?;
            }
            let pooled = slot.insert(self.begin(mode, isolation, &run.clock).await?);
            // The run queues for its turn only once it has a connection. Many runs may have been waiting for one
            // since before the first conflict, and must queue too.
            let turn = habits.turn(&run.clock).await;
            let mut locks = Locks::of_flow(
                mode.writes() && habits.may_write(),
                isolation == Some(Isolation::Serializable),
            );
            let clock = run.clock;
            let mut ran = clock
                .within(async { Ok(run.repeat(pooled.link(), &mut locks).await) })
                .await?;
            if ran.is_ok() {
                ran = run.serve(pooled.link(), &mut locks).await;
            }
            let Some(interruption) = finish(pooled, request, mode, ran).await? else {
                habits.note_success();
                return Ok(Datum::Null);
            };
            *slot = None;
            drop(turn);
            run.table_locks = None;
            match interruption {
                Interruption::Conflict(error) => {
                    // A conflict in the first call hinders no other run, since no lock is held while it is retried.
                    if !run.is_in_first_call() {
                        habits.note_conflict(run.clock.timeout - run.clock.time_left());
                    }
                    if !retries.allow(Refusal::Conflict, &run.clock) {
                        return Err(run_again(&error, ""));
                    }
                    retries.pause().await;
                    cause = Some(Interruption::Conflict(error));
                }
                Interruption::NotSerializable(..) => {
                    isolation = Some(Isolation::Serializable);
                    cause = Some(interruption);
                }
                Interruption::Unrepeatable | Interruption::Fault(_) => {
                    return Err(give_up(cause, habits, locked_from_start));
                }
            }
        }
    }
}

/// Commits or rolls back. Gives the interruption after which another transaction may do better, if there was one.
async fn finish<D: SqlDialect>(
    pooled: &mut PooledConnection<D>,
    request: &Request,
    mode: Mode,
    ran: Result<(), Interruption>,
) -> Result<Option<Interruption>> {
    let ran = match ran {
        Ok(()) => Ok(Datum::Null),
        Err(Interruption::Fault(fault)) => Err(fault),
        Err(interruption) => {
            pooled.roll_back().await;
            return Ok(Some(interruption));
        }
    };
    match end(pooled, request, mode, ran).await {
        Ok(_) => Ok(None),
        Err(Fault::Result(error)) => Err(error),
        Err(Fault::Driver(error)) if Refusal::of::<D>(&error) == Refusal::Conflict => {
            Ok(Some(Interruption::Conflict(refused::<D>(&error))))
        }
        Err(Fault::Driver(error) | Fault::Stale(error)) => {
            Err(pooled.error(&error, request.may_be_applied()))
        }
    }
}

/// The error of a run whose calls could not be repeated after `cause`.
///
/// If the run had to become serializable, later runs of the flow start that way.
fn give_up(cause: Option<Interruption>, habits: &FlowHabits, was_locking: bool) -> Error {
    match cause {
        Some(Interruption::Conflict(error)) => run_again(&error, ""),
        Some(Interruption::NotSerializable(error, _)) if was_locking => {
            habits.note_need_of_serializable();
            habits.note_conflict(Duration::ZERO);
            run_again(
                &error,
                "; `isolation: serializable` on its first tool makes it serializable from the start",
            )
        }
        _ => run_again(&Error::failed("what it had read has changed"), ""),
    }
}

fn run_again(cause: &Error, help: &str) -> Error {
    let message = format!(
        "the flow's transaction was rolled back ({}); none of its SQL was applied, so the flow can be run again{help}",
        cause.message()
    );
    Error::unavailable(message).with_facts(cause.facts().clone())
}
