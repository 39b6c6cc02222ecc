//! The transactions of one run of a flow: which isolation each gets, and whether another follows.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::MutexGuard;
use toolwright_plan::Isolation;

use super::Interruption;
use super::run::FlowRun;
use crate::source::sql::flow::Foresight;
use crate::source::sql::server::locks::{Locks, Protection};
use crate::source::sql::server::retries::Retries;
use crate::source::sql::server::{Link, Refusal, SqlDialect};
use crate::source::sql::transaction::FlowCalls;
use crate::source::sql::{Clock, Request};
use crate::{Error, Result};

pub(super) struct Tries<'a> {
    run: FlowRun<'a>,
    foresight: Foresight,
    writes: bool,
    /// The level that the run's calls have asked for so far. With none, the database's default will do.
    isolation: Option<Isolation>,
    locked_from_start: bool,
    retries: Retries,
    /// Why the last transaction ended.
    cause: Option<Interruption>,
    turn: Option<MutexGuard<'static, ()>>,
}

impl<'a> Tries<'a> {
    pub fn new<D: SqlDialect>(request: &Request, calls: &FlowCalls, run: FlowRun<'a>) -> Self {
        let (writes, habits) = (!request.only_reads(), calls.foresight.habits);
        let transaction = request.transaction.as_deref();
        Self {
            run,
            foresight: calls.foresight,
            writes,
            isolation: transaction.and_then(|own| own.isolation),
            locked_from_start: writes && habits.may_write(),
            retries: transaction.map_or_else(Retries::of_statement, Retries::new::<D>),
            cause: None,
            turn: None,
        }
    }

    /// The time limit of the call that is waiting.
    pub fn clock(&self) -> &Clock {
        &self.run.clock
    }

    /// Waits until the next transaction may begin, and gives its isolation.
    pub async fn prepare(&mut self) -> Result<Option<Isolation>> {
        let habits = self.foresight.habits;
        if habits.needs_serializable() {
            self.isolation = Some(Isolation::Serializable);
        }
        let expected = self.foresight.isolation();
        self.run.expected = expected;
        // The database's default may be stricter than what is expected, and must then stay. The first call asks for it.
        self.run.isolation = match self.isolation {
            None if expected < Some(Isolation::Serializable) => None,
            asked => asked.max(expected),
        };
        if self.run.isolation == Some(Isolation::Serializable) {
            let outwaited = habits.outwait_table_locks().map(Ok);
            self.run.clock.within(outwaited).await?;
        }
        Ok(self.run.isolation)
    }

    /// Repeats the calls so far in the transaction that has just begun, and makes the rest, up to the commit.
    pub async fn attempt<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
    ) -> Result<Result<(), Interruption>> {
        let (run, habits) = (&mut self.run, self.foresight.habits);
        // The run queues for its turn only once it has a connection. Many runs may have been waiting for one
        // since before the first conflict, and must queue too.
        self.turn = habits.turn(&run.clock).await;
        let protection = run.isolation.map(|level| Protection::at::<D>(Some(level)));
        let mut locks = Locks::of_flow(self.writes && habits.may_write(), protection);
        let clock = run.patience::<D>();
        let repeated = clock
            .within(run.repeat(link.reborrow(), &mut locks).map(Ok))
            .await?;
        Ok(match repeated {
            Ok(()) => run.serve(link, &mut locks).await,
            interrupted => interrupted,
        })
    }

    /// Says whether another transaction is to follow the one that has ended, with a commit or after `interruption`.
    pub async fn goes_on(&mut self, interruption: Option<Interruption>) -> Result<bool> {
        let (run, habits) = (&mut self.run, self.foresight.habits);
        let Some(interruption) = interruption else {
            habits.note_success();
            return Ok(false);
        };
        (self.turn, run.table_locks) = (None, None);
        // The calls that are repeated need their isolation again.
        if run.asked > Some(Isolation::ReadCommitted) {
            self.isolation = self.isolation.max(run.isolation);
        }
        match &interruption {
            Interruption::Conflict(error) => {
                // A conflict in the first call hinders no other run, since no lock is held while it is retried.
                if !run.is_in_first_call() {
                    habits.note_conflict(run.clock.timeout - run.clock.time_left());
                }
                if !self.retries.allow(Refusal::Conflict, &run.clock) {
                    return Err(run_again(error, ""));
                }
                self.retries.pause().await;
            }
            Interruption::NotSerializable(..) => self.isolation = Some(Isolation::Serializable),
            Interruption::TooWeak(wanted) => self.isolation = Some(*wanted),
            Interruption::Unrepeatable | Interruption::Fault(_) => return Err(self.give_up()),
        }
        self.cause = Some(interruption);
        Ok(true)
    }

    /// The error of a run whose calls could not be repeated.
    ///
    /// If the run had to become stricter, later runs of the flow start that way.
    fn give_up(&self) -> Error {
        let habits = self.foresight.habits;
        match &self.cause {
            Some(Interruption::Conflict(error)) => run_again(error, ""),
            Some(Interruption::NotSerializable(error, _)) if self.locked_from_start => {
                habits.note_need_of_serializable();
                habits.note_conflict(Duration::ZERO);
                run_again(error, &how_to_start_at(Isolation::Serializable))
            }
            Some(Interruption::TooWeak(wanted)) => {
                let cause = Error::failed(format_args!(
                    "it had to become {}, and its earlier calls gave other results then",
                    wanted.sql()
                ));
                run_again(&cause, &how_to_start_at(*wanted))
            }
            _ => run_again(&Error::failed("what it had read has changed"), ""),
        }
    }
}

fn how_to_start_at(isolation: Isolation) -> String {
    let word = isolation.sql().to_lowercase().replace(' ', "_");
    format!(
        "; with `#[flow(transaction, isolation = \"{word}\")]` it has that level from the start"
    )
}

fn run_again(cause: &Error, help: &str) -> Error {
    let message = format!(
        "the flow's transaction was rolled back ({}); none of its SQL was applied, so the flow can be run again{help}",
        cause.message()
    );
    Error::unavailable(message).with_facts(cause.facts().clone())
}
