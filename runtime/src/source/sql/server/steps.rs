//! Runs a call that is a transaction on a server, and again after a deadlock or a serialization failure.

use toolwright_plan::Verb;

use super::fault::{Failure, from_server};
use super::locks::Locks;
use super::retries::Retries;
use super::run::is_answer;
use super::{Fault, Link, MOST_VALUES, Mode, PooledConnection, Refusal, Server, SqlDialect};
use crate::source::sql::Request;
use crate::source::sql::transaction::{Settings, Steps, Transaction};
use crate::value::Datum;
use crate::{Error, Result};

impl<D: SqlDialect> Server<D> {
    pub(super) async fn transaction(
        &self,
        request: &Request,
        transaction: &Transaction,
        slot: &mut Option<PooledConnection<D>>,
    ) -> Result<Datum> {
        let mode = if request.only_reads() {
            Mode::ReadOnly
        } else {
            Mode::Write
        };
        let (mut stale_tries, mut retries) = (stale_tries(request), Retries::new::<D>(transaction));
        loop {
            let turn = retries.turn(&request.statement.queue, &request.clock).await;
            let pooled = slot.insert(
                self.begin(mode, transaction.own_isolation(), &request.clock)
                    .await?,
            );
            let (mut steps, settings) = (
                Steps::of(request),
                retries.settings::<D>(&transaction.settings),
            );
            let ran = run(pooled.link(), &mut steps, &settings, mode, None)
                .await
                .map(|(result, _)| result);
            let (error, is_stale) = match end(pooled, request, mode, ran).await {
                Ok(result) => return Ok(result),
                Err(Fault::Result(error)) => return Err(steps.locate(error)),
                Err(Fault::Stale(error)) => (error, true),
                Err(Fault::Driver(error)) => (error, false),
            };
            drop(turn);
            let may_retry = !request.has_given_rows();
            if may_retry && is_stale && stale_tries > 0 {
                stale_tries -= 1;
                *slot = None;
            } else if may_retry && retries.allow(Refusal::of::<D>(&error), &request.clock) {
                *slot = None;
                retries.pause().await;
            } else {
                return Err(steps.locate(pooled.error(&error, request.may_be_applied())));
            }
        }
    }
}

/// How often a call is tried again after [`Fault::Stale`]: each of its statements may find that out once.
pub(super) fn stale_tries(request: &Request) -> usize {
    request
        .transaction
        .as_ref()
        .map_or(1, |transaction| transaction.statements.len())
}

/// Commits what has succeeded, and rolls back what has not.
pub(super) async fn end<D: SqlDialect>(
    pooled: &mut PooledConnection<D>,
    request: &Request,
    mode: Mode,
    ran: Result<Datum, Fault>,
) -> Result<Datum, Fault> {
    match &ran {
        Ok(_) => {
            request.set_may_be_applied(mode.writes());
            // A commit that the server refuses has undone the write.
            pooled.commit().await.inspect_err(|error| {
                request.set_may_be_applied(mode.writes() && !is_answer::<D>(error))
            })?;
        }
        // Such a connection is closed when it is dropped, which rolls back.
        Err(Fault::Driver(error)) if !is_answer::<D>(error) => {}
        // So is that of a stream, since a `ROLLBACK` may have to wait for all the rows that are left.
        Err(Fault::Result(_)) if request.is_stream() => {}
        Err(_) => pooled.roll_back().await,
    }
    ran
}

/// Runs every step in the open transaction. Gives the result, and the settings that would undo `settings`.
async fn run<D: SqlDialect>(
    mut link: Link<'_, D>,
    steps: &mut Steps<'_>,
    settings: &Settings,
    mode: Mode,
    mut locks: Option<&mut Locks>,
) -> Result<(Datum, Settings), Fault> {
    let before = if settings.is_empty() {
        Vec::new()
    } else {
        D::set(link.reborrow(), settings, steps.policy_guard()).await?
    };
    while let Some(request) = steps.next()? {
        if !D::CALLS_OUTSIDE_TRANSACTIONS
            && matches!(request.statement.sql.verb, Verb::Call | Verb::Other)
        {
            let message = format!(
                "on {} this statement may commit, so it cannot run in a transaction",
                D::DRIVER
            );
            return Err(Error::failed(message).into());
        }
        let result = match &mut locks {
            Some(locks) => locks.execute(link.reborrow(), &request).await?,
            None => execute(link.reborrow(), &request, mode).await??,
        };
        steps.record(&request, result);
    }
    Ok((steps.result(), before))
}

/// Runs one statement as it was written. The inner error is a fault in the rows, such as that there is none.
pub(super) async fn execute<D: SqlDialect>(
    link: Link<'_, D>,
    request: &Request,
    mode: Mode,
) -> Result<Result<Datum>, Fault> {
    let rendered = request.render(D::DRIVER, MOST_VALUES)?;
    Ok(D::execute(link, request, &rendered, mode).await?.result)
}

/// Runs a call inside a transaction that goes on afterwards, and then restores that transaction's settings.
pub(super) async fn run_inside<D: SqlDialect>(
    mut link: Link<'_, D>,
    request: &Request,
    settings: &Settings,
    mut locks: Option<&mut Locks>,
) -> Result<Datum, Failure> {
    let mut steps = Steps::of(request);
    let held = locks.as_deref().map(Locks::held);
    // This mode leaves no limit on rows in the session.
    let ran = match run(
        link.reborrow(),
        &mut steps,
        settings,
        Mode::Write,
        locks.as_deref_mut(),
    )
    .await
    {
        Ok((result, before)) if !before.is_empty() => {
            D::set(link.reborrow(), &before, None).await.map(|_| result)
        }
        ran => ran.map(|(result, _)| result),
    };
    let failure = match ran {
        Ok(result) => return Ok(result),
        Err(Fault::Result(error)) => Failure::from(error),
        Err(Fault::Driver(error)) => Failure::of::<D>(&error),
        Err(Fault::Stale(error)) => Failure {
            is_stale: true,
            ..Failure::of::<D>(&error)
        },
    };
    // The caller undoes a call that has failed, which frees the locks that it has taken.
    if let Some((locks, held)) = locks.zip(held) {
        locks.release_to(held);
    }
    Err(Failure {
        error: steps.locate(from_server(failure.error, link)),
        ..failure
    })
}
