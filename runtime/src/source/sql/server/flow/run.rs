//! Makes the calls of one run of a flow, and remembers them, so that a new transaction can repeat them.

use futures_util::FutureExt;
use tokio::sync::MutexGuard;
use tokio::sync::mpsc::UnboundedReceiver;
use toolwright_plan::{Isolation, Returns};

use super::Interruption;
use crate::source::sql::server::app_connection::{patience, with_time_limit};
use crate::source::sql::server::fault::Failure;
use crate::source::sql::server::locks::{Locks, StoppedWrite};
use crate::source::sql::server::steps::{run_inside, stale_tries};
use crate::source::sql::server::{Link, Refusal, SqlDialect};
use crate::source::sql::transaction::Order;
use crate::source::sql::{Clock, FlowHabits, Request};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

/// How much memory a flow's arguments and results may take. Past that they are dropped, and cannot be repeated.
const HISTORY_BYTES: usize = 16 << 20;

/// One run of a flow, which outlasts its transactions.
pub(super) struct FlowRun<'a> {
    orders: &'a mut UnboundedReceiver<Order>,
    pub habits: &'a FlowHabits,
    /// The order whose answer the flow is waiting for.
    pending: Option<Order>,
    /// The time limit of that order.
    pub clock: Clock,
    /// The calls that have been answered; `None` once they are too much to keep.
    history: Option<Vec<(Request, Result<Datum>)>>,
    history_bytes: usize,
    /// Set while its transaction may lock whole tables.
    pub table_locks: Option<MutexGuard<'a, ()>>,
    /// The isolation of its transaction. It is `None` while that is the database's default, and nobody has asked which.
    pub isolation: Option<Isolation>,
    /// The strictest that a call has asked for, and what later calls are expected to.
    pub asked: Option<Isolation>,
    pub expected: Option<Isolation>,
    /// Whether the connection is the application's, which cannot be closed to stop a statement.
    pub is_lent: bool,
    /// Whether the transaction is the application's too.
    pub cannot_start_over: bool,
}

impl<'a> FlowRun<'a> {
    /// Waits for the flow's first call.
    pub(super) async fn start(
        orders: &'a mut UnboundedReceiver<Order>,
        habits: &'a FlowHabits,
        clock: Clock,
    ) -> Result<Self> {
        let mut run = Self {
            orders,
            habits,
            pending: None,
            clock,
            history: Some(Vec::new()),
            history_bytes: 0,
            table_locks: None,
            isolation: None,
            asked: None,
            expected: None,
            is_lent: false,
            cannot_start_over: false,
        };
        run.pending = Some(run.next_order().await?);
        Ok(run)
    }

    /// Whether no call of the flow has been answered yet.
    pub(super) fn is_in_first_call(&self) -> bool {
        self.history.as_ref().is_some_and(Vec::is_empty)
    }

    /// How long to wait for the server's answer to the current call.
    pub(super) fn patience<D: SqlDialect>(&self) -> Clock {
        if self.is_lent && D::TIMEOUT_SETTING.is_some() {
            Clock::start(patience::<D>(self.clock.time_left()))
        } else {
            self.clock
        }
    }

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
            Order::Run(request, ..) => request.clock,
            // A commit and its retries get the time limit of the last call.
            Order::Commit => Clock::start(self.clock.timeout),
        };
        Ok(order)
    }

    /// Repeats the answered calls in a new transaction, and checks that each gives the same result.
    pub(super) async fn repeat<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        locks: &mut Locks,
    ) -> Result<(), Interruption> {
        // The connection may still have the row limit of its last call.
        D::lift_row_limit(link.reborrow()).await?;
        for index in 0..self
            .history
            .as_ref()
            .ok_or(Interruption::Unrepeatable)?
            .len()
        {
            self.repeat_call(link.reborrow(), locks, index).await?;
        }
        Ok(())
    }

    async fn repeat_call<D: SqlDialect>(
        &mut self,
        link: Link<'_, D>,
        locks: &mut Locks,
        index: usize,
    ) -> Result<(), Interruption> {
        let (request, before) =
            &mut self.history.as_mut().ok_or(Interruption::Unrepeatable)?[index];
        request.clock = self.clock;
        locks.call = index;
        let now = call(link, request, locks, self.is_lent).await?;
        if now.as_ref().map_err(Error::message) != before.as_ref().map_err(Error::message) {
            return Err(Interruption::Unrepeatable);
        }
        Ok(())
    }

    /// Makes the flow's calls until it asks for the commit.
    pub(super) async fn serve<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        locks: &mut Locks,
    ) -> Result<(), Interruption> {
        loop {
            let order = self
                .next_order()
                .await
                .map_err(|error| Interruption::Fault(error.into()))?;
            let Order::Run(request, asked, _) = &order else {
                self.pending = Some(order);
                return Ok(());
            };
            let (writes, asked) = (!request.only_reads(), *asked);
            self.pending = Some(order);
            if !self.is_lent {
                // A call that is late drops this whole task, and its statement is cancelled.
                self.answer(link.reborrow(), locks, writes, asked).await?;
                continue;
            }
            let clock = self.patience::<D>();
            let answered = self.answer(link.reborrow(), locks, writes, asked);
            clock
                .within(answered.map(Ok))
                .await
                .map_err(|late| Interruption::Fault(late.into()))??;
        }
    }

    /// Makes the pending call. That stays pending if it is to be made again.
    async fn answer<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        locks: &mut Locks,
        writes: bool,
        asked: Option<Isolation>,
    ) -> Result<(), Interruption> {
        self.require_isolation(link.reborrow(), asked).await?;
        if writes {
            self.habits.note_write();
            self.lock_what_was_read(link.reborrow(), locks).await?;
        }
        let Some(Order::Run(request, ..)) = &self.pending else {
            return Ok(());
        };
        locks.call = self.history.as_ref().map_or(0, Vec::len);
        let result = match call(link.reborrow(), request, locks, self.is_lent).await {
            Err(Interruption::NotSerializable(error, stopped)) if self.may_lock_tables() => {
                let clock = self.clock;
                let locking = self.lock_tables(link.reborrow(), locks, (*stopped).clone());
                return clock
                    .within(locking.map(Ok))
                    .await
                    .map_err(|late| Interruption::Fault(late.into()))?
                    .map_err(|_| Interruption::NotSerializable(error, stopped));
            }
            result => result?,
        };
        if let Some(Order::Run(request, _, reply)) = self.pending.take() {
            self.remember(request, &result);
            reply.send(result);
        }
        Ok(())
    }

    /// Interrupts a transaction that is weaker than a call has `asked`, or than later ones are expected to.
    async fn require_isolation<D: SqlDialect>(
        &mut self,
        link: Link<'_, D>,
        asked: Option<Isolation>,
    ) -> Result<(), Interruption> {
        if asked > self.asked {
            self.asked = asked;
            self.habits.note_isolation(asked);
        }
        let Some(wanted) = asked.max(self.expected) else {
            return Ok(());
        };
        if self.isolation.is_none() {
            self.isolation = D::isolation(link.connection).await?;
        }
        if self.isolation < Some(wanted) {
            return Err(Interruption::TooWeak(wanted));
        }
        Ok(())
    }

    /// Whether this run should lock whole tables. It should if it may have seen a generated id, which a new
    /// transaction would not repeat.
    fn may_lock_tables(&mut self) -> bool {
        // The application would hold those locks for as long as it likes.
        if self.cannot_start_over {
            return false;
        }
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
    async fn lock_tables<D: SqlDialect>(
        &mut self,
        mut link: Link<'_, D>,
        locks: &mut Locks,
        stopped: StoppedWrite,
    ) -> Result<(), Interruption> {
        D::control(link.connection, "ROLLBACK TO SAVEPOINT toolwright_call").await?;
        D::control(link.connection, "RELEASE SAVEPOINT toolwright_call").await?;
        let calls = locks
            .lock_tables(link.reborrow(), stopped)
            .await?
            .ok_or(Interruption::Unrepeatable)?;
        for index in calls {
            let (request, _) = &self.history.as_ref().ok_or(Interruption::Unrepeatable)?[index];
            if !locks.only_reads(link.reborrow(), request).await? {
                return Err(Interruption::Unrepeatable);
            }
            self.repeat_call(link.reborrow(), locks, index).await?;
        }
        Ok(())
    }

    /// Before the first write of a run that was expected only to read, makes its calls so far again with locks.
    async fn lock_what_was_read<D: SqlDialect>(
        &mut self,
        link: Link<'_, D>,
        locks: &mut Locks,
    ) -> Result<(), Interruption> {
        let Some(mut afresh) = locks.start_locking() else {
            return Ok(());
        };
        match self.repeat(link, &mut afresh).await {
            Ok(()) => *locks = afresh,
            // The reads still count as unlocked, which matters only if the flow writes those tables.
            Err(Interruption::Unrepeatable) => self.history = None,
            Err(interruption) => return Err(interruption),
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
async fn call<D: SqlDialect>(
    mut link: Link<'_, D>,
    request: &Request,
    locks: &mut Locks,
    is_lent: bool,
) -> Result<Result<Datum>, Interruption> {
    D::control(link.connection, "SAVEPOINT toolwright_call").await?;
    let mut settings = request
        .transaction
        .as_ref()
        .map(|own| own.settings.clone())
        .unwrap_or_default();
    if is_lent {
        settings = with_time_limit::<D>(settings, request.clock.time_left());
    }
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
            return Err(Interruption::Conflict(error));
        }
        if let Some(stopped) = locks.take_stopped_write() {
            return Err(Interruption::NotSerializable(error, Box::new(stopped)));
        }
        // If the server has rolled all back, the savepoint is gone.
        if D::control(link.connection, "ROLLBACK TO SAVEPOINT toolwright_call")
            .await
            .is_err()
        {
            return Err(Interruption::Fault(error.into()));
        }
        if !is_stale || stale_tries == 0 {
            break Err(error);
        }
        stale_tries -= 1;
    };
    D::control(link.connection, "RELEASE SAVEPOINT toolwright_call").await?;
    Ok(result)
}
