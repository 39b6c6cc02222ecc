//! Makes a flow's calls in one transaction on a server.
//!
//! The flow's Rust code cannot be run again, but its SQL can. After a conflict, or when the transaction must become
//! serializable, a new one repeats the calls so far. If each gives what it gave before, the flow goes on unaware.
//! A generated id would not be the same again, so a flow that may have seen one locks whole tables instead.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::MutexGuard;
use tokio::sync::mpsc::Receiver;
use toolwright_plan::{Isolation, Returns};

use super::fault::{Failure, refused};
use super::locks::{Locks, Stopped};
use super::retries::Retries;
use super::steps::{end, run_inside, stale_tries};
use super::{Dialect, Fault, Lease, Link, Mode, Refusal, Server};
use crate::source::sql::transaction::{FlowCalls, Order, Transaction};
use crate::source::sql::{Clock, FlowHabits, Request};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

/// A flow whose arguments and results take more memory is not kept for repeating.
const HISTORY_BYTES: usize = 16 << 20;

/// One run of a flow, which outlasts its transactions.
struct Run<'a> {
    orders: &'a mut Receiver<Order>,
    habits: &'a FlowHabits,
    /// What the flow is waiting for, and the time that is left for that.
    pending: Option<Order>,
    clock: Clock,
    /// The calls that have been answered; `None` once they are too much to keep.
    history: Option<Vec<(Request, Result<Datum>)>>,
    history_bytes: usize,
    /// Set while its transaction may lock whole tables.
    table_locks: Option<MutexGuard<'a, ()>>,
}

/// Why a transaction cannot go on.
enum Setback {
    /// A deadlock or a serialization failure.
    Conflict(Error),
    /// A write could have lost an update.
    NotSerializable(Error, Box<Stopped>),
    /// The calls so far cannot be repeated with the same results.
    Unrepeatable,
    Fault(Fault),
}

impl From<sqlx::Error> for Setback {
    fn from(error: sqlx::Error) -> Self {
        Self::Fault(error.into())
    }
}

impl<D: Dialect> Server<D> {
    pub(super) async fn flow(
        &self,
        request: &Request,
        transaction: &Transaction,
        FlowCalls { orders, habits }: &FlowCalls,
        held: &mut Option<Lease<D>>,
    ) -> Result<Datum> {
        let mode = if request.only_reads() {
            Mode::ReadOnly
        } else {
            Mode::Write
        };
        let mut orders = orders.lock().await;
        let mut run = Run {
            orders: &mut orders,
            habits,
            pending: None,
            clock: request.clock,
            history: Some(Vec::new()),
            history_bytes: 0,
            table_locks: None,
        };
        run.pending = Some(run.next_order().await?);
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
            let lease = held.insert(self.begin(mode, isolation, &run.clock).await?);
            // Only now, since many runs may have been waiting for a connection since before the first conflict.
            let turn = habits.turn(&run.clock).await;
            let mut locks = Locks::of_flow(
                mode.writes() && habits.may_write(),
                isolation == Some(Isolation::Serializable),
            );
            let clock = run.clock;
            let mut ran = clock
                .within(async { Ok(run.repeat(lease.link(), &mut locks).await) })
                .await?;
            if ran.is_ok() {
                ran = run.serve(lease.link(), &mut locks).await;
            }
            let Some(setback) = finish(lease, request, mode, ran).await? else {
                habits.note_success();
                return Ok(Datum::Null);
            };
            *held = None;
            drop(turn);
            run.table_locks = None;
            match setback {
                Setback::Conflict(error) => {
                    // A first call holds nothing while it is tried again, so it hinders nobody.
                    if run
                        .history
                        .as_ref()
                        .is_none_or(|history| !history.is_empty())
                    {
                        habits.note_conflict(run.clock.timeout - run.clock.time_left());
                    }
                    if !retries.allow(Refusal::Conflict, &run.clock) {
                        return Err(run_again(&error, ""));
                    }
                    retries.pause().await;
                    cause = Some(Setback::Conflict(error));
                }
                Setback::NotSerializable(..) => {
                    isolation = Some(Isolation::Serializable);
                    cause = Some(setback);
                }
                Setback::Unrepeatable | Setback::Fault(_) => {
                    return Err(give_up(cause, habits, locked_from_start));
                }
            }
        }
    }
}

/// Commits or rolls back. Gives the setback after which another transaction may do better, if there was one.
async fn finish<D: Dialect>(
    lease: &mut Lease<D>,
    request: &Request,
    mode: Mode,
    ran: Result<(), Setback>,
) -> Result<Option<Setback>> {
    let ran = match ran {
        Ok(()) => Ok(Datum::Null),
        Err(Setback::Fault(fault)) => Err(fault),
        Err(setback) => {
            lease.roll_back().await;
            return Ok(Some(setback));
        }
    };
    match end(lease, request, mode, ran).await {
        Ok(_) => Ok(None),
        Err(Fault::Result(error)) => Err(error),
        Err(Fault::Driver(error)) if Refusal::of::<D>(&error) == Refusal::Conflict => {
            Ok(Some(Setback::Conflict(refused::<D>(&error))))
        }
        Err(Fault::Driver(error) | Fault::Stale(error)) => {
            Err(lease.error(&error, request.may_be_applied()))
        }
    }
}

/// The error of a run whose calls could not be repeated after `cause`. The next run gets a better start.
fn give_up(cause: Option<Setback>, habits: &FlowHabits, was_locking: bool) -> Error {
    match cause {
        Some(Setback::Conflict(error)) => run_again(&error, ""),
        Some(Setback::NotSerializable(error, _)) if was_locking => {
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

impl Run<'_> {
    async fn next_order(&mut self) -> Result<Order> {
        if let Some(order) = self.pending.take() {
            return Ok(order);
        }
        let order = self
            .orders
            .recv()
            .await
            .ok_or_else(|| Error::new(ErrorKind::Cancelled, "the flow has failed"))?;
        self.clock = match &order {
            Order::Run(request, _) => request.clock,
            // To try a commit again may take as long as the last call could.
            Order::Commit => Clock::start(self.clock.timeout),
        };
        Ok(order)
    }

    /// Brings a new transaction to where the last one was.
    async fn repeat<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        locks: &mut Locks,
    ) -> Result<(), Setback> {
        // The connection may still have the row limit of its last call.
        D::restore(link.reborrow()).await?;
        for index in 0..self.history.as_ref().ok_or(Setback::Unrepeatable)?.len() {
            self.repeat_call(link.reborrow(), locks, index).await?;
        }
        Ok(())
    }

    async fn repeat_call<D: Dialect>(
        &mut self,
        link: Link<'_, D>,
        locks: &mut Locks,
        index: usize,
    ) -> Result<(), Setback> {
        let (request, before) = &mut self.history.as_mut().ok_or(Setback::Unrepeatable)?[index];
        (request.clock, locks.call) = (self.clock, index);
        let now = call(link, request, locks).await?;
        if now.as_ref().map_err(Error::message) != before.as_ref().map_err(Error::message) {
            return Err(Setback::Unrepeatable);
        }
        Ok(())
    }

    /// Makes the flow's calls until it asks for the commit.
    async fn serve<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        locks: &mut Locks,
    ) -> Result<(), Setback> {
        loop {
            let order = self
                .next_order()
                .await
                .map_err(|error| Setback::Fault(error.into()))?;
            let writes = matches!(&order, Order::Run(request, _) if !request.only_reads());
            self.pending = Some(order);
            if writes {
                self.habits.note_write();
                self.lock_what_was_read(link.reborrow(), locks).await?;
            }
            let Some(Order::Run(request, _)) = &self.pending else {
                return Ok(());
            };
            locks.call = self.history.as_ref().map_or(0, Vec::len);
            let result = match call(link.reborrow(), request, locks).await {
                Err(Setback::NotSerializable(error, stopped)) if self.may_lock_tables() => {
                    let clock = self.clock;
                    let locking = self.lock_tables(link.reborrow(), locks, (*stopped).clone());
                    match clock
                        .within(locking.map(Ok))
                        .await
                        .map_err(|late| Setback::Fault(late.into()))?
                    {
                        Ok(()) => continue,
                        Err(_) => return Err(Setback::NotSerializable(error, stopped)),
                    }
                }
                result => result?,
            };
            if let Some(Order::Run(request, reply)) = self.pending.take() {
                self.remember(request, &result);
                let _ = reply.send(result);
            }
        }
    }

    /// Whether this run is to lock whole tables, since a new transaction may not repeat its results.
    fn may_lock_tables(&mut self) -> bool {
        let mut calls = self.history.iter().flatten().map(|(request, _)| request);
        let may_know_id = calls.any(|request| {
            request.statement.sql.returns != Returns::Affected && !request.only_reads()
        });
        if may_know_id && self.table_locks.is_none() {
            self.table_locks = self.habits.allow_table_locks();
        }
        may_know_id && self.table_locks.is_some()
    }

    /// Undoes a stopped call, locks its tables, and sees that the earlier reads of them still hold.
    async fn lock_tables<D: Dialect>(
        &mut self,
        mut link: Link<'_, D>,
        locks: &mut Locks,
        stopped: Stopped,
    ) -> Result<(), Setback> {
        D::control(link.connection, "ROLLBACK TO SAVEPOINT toolwright_call").await?;
        D::control(link.connection, "RELEASE SAVEPOINT toolwright_call").await?;
        let calls = locks
            .lock_tables(link.reborrow(), stopped)
            .await?
            .ok_or(Setback::Unrepeatable)?;
        for index in calls {
            let (request, _) = &self.history.as_ref().ok_or(Setback::Unrepeatable)?[index];
            if !locks.only_reads(link.reborrow(), request).await? {
                return Err(Setback::Unrepeatable);
            }
            self.repeat_call(link.reborrow(), locks, index).await?;
        }
        Ok(())
    }

    /// Before the first write of a run that was expected only to read, makes its calls so far again with locks.
    async fn lock_what_was_read<D: Dialect>(
        &mut self,
        link: Link<'_, D>,
        locks: &mut Locks,
    ) -> Result<(), Setback> {
        let Some(mut afresh) = locks.start_locking() else {
            return Ok(());
        };
        match self.repeat(link, &mut afresh).await {
            Ok(()) => *locks = afresh,
            // The reads still count as unlocked, which matters only if the flow writes those tables.
            Err(Setback::Unrepeatable) => self.history = None,
            Err(setback) => return Err(setback),
        }
        Ok(())
    }

    fn remember(&mut self, request: Request, result: &Result<Datum>) {
        let values = request.arguments.iter().chain(result.as_ref().ok());
        self.history_bytes += size_of::<Request>() + values.map(Datum::size).sum::<usize>();
        match &mut self.history {
            Some(history) if self.history_bytes <= HISTORY_BYTES => {
                history.push((request, result.clone()))
            }
            _ => self.history = None,
        }
    }
}

/// Makes one call under a savepoint. The inner error is one after which the flow can go on.
async fn call<D: Dialect>(
    mut link: Link<'_, D>,
    request: &Request,
    locks: &mut Locks,
) -> Result<Result<Datum>, Setback> {
    D::control(link.connection, "SAVEPOINT toolwright_call").await?;
    let settings = request
        .transaction
        .as_ref()
        .map(|own| own.settings.clone())
        .unwrap_or_default();
    locks.ignores_reads = request
        .transaction
        .as_ref()
        .is_some_and(|own| own.asks_for_less());
    let mut stale_tries = stale_tries(request);
    let result = loop {
        let failure = match run_inside(link.reborrow(), request, &settings, Some(locks)).await {
            Ok(result) => break Ok(result),
            Err(failure) => failure,
        };
        let Failure {
            error,
            refusal,
            is_stale,
        } = failure;
        if refusal == Some(Refusal::Conflict) {
            return Err(Setback::Conflict(error));
        }
        if let Some(stopped) = locks.take_stopped_write() {
            return Err(Setback::NotSerializable(error, Box::new(stopped)));
        }
        // If the server has rolled all back, the savepoint is gone.
        if D::control(link.connection, "ROLLBACK TO SAVEPOINT toolwright_call")
            .await
            .is_err()
        {
            return Err(Setback::Fault(error.into()));
        }
        if !is_stale || stale_tries == 0 {
            break Err(error);
        }
        stale_tries -= 1;
    };
    D::control(link.connection, "RELEASE SAVEPOINT toolwright_call").await?;
    Ok(result)
}
