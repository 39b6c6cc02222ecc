//! Runs a call that is a transaction on a server, and again after a deadlock or a serialization failure.

use std::time::Duration;

use tokio::sync::mpsc::Receiver;
use toolwright_plan::Verb;

use super::fault::refused;
use super::run::is_answer;
use super::{Dialect, Fault, Lease, Link, MOST_VALUES, Mode, Refusal, Server};
use crate::source::sql::Request;
use crate::source::sql::transaction::{Order, Settings, Steps, Transaction};
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

/// The pause before another try is random, up to a bound that doubles from the first of these to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(200)];

impl<D: Dialect> Server<D> {
    pub(super) async fn transaction(
        &self,
        request: &Request,
        transaction: &Transaction,
        held: &mut Option<Lease<D>>,
    ) -> Result<Datum> {
        let mode = if request.only_reads() { Mode::ReadOnly } else { Mode::Write };
        // A flow's own code has run between its calls, and cannot be run again.
        let may_repeat = transaction.calls.is_none();
        let (mut stale_tries, mut pause) = (transaction.statements.len(), PAUSES[0]);
        loop {
            let lease = held.insert(self.begin(mode, transaction.isolation, &request.clock).await?);
            let mut steps = Steps::of(request);
            let ran = match &transaction.calls {
                Some(calls) => serve(lease.link(), &mut *calls.lock().await).await,
                None => {
                    run(lease.link(), &mut steps, &transaction.settings, mode).await.map(|(result, _)| result)
                }
            };
            let (error, is_stale) = match end(lease, request, mode, ran).await {
                Ok(result) => return Ok(result),
                Err(Fault::Result(error)) => return Err(steps.locate(error)),
                Err(Fault::Stale(error)) => (error, true),
                Err(Fault::Driver(error)) => (error, false),
            };
            let is_conflict = Refusal::of::<D>(&error) == Refusal::Conflict;
            if may_repeat && is_stale && stale_tries > 0 {
                stale_tries -= 1;
                *held = None;
            } else if may_repeat && is_conflict && pause < request.clock.longest_wait() {
                *held = None;
                tokio::time::sleep(pause.mul_f64(fastrand::f64())).await;
                pause = PAUSES[1].min(pause * 2);
            } else {
                return Err(steps.locate(lease.error(&error, request.may_be_applied())));
            }
        }
    }
}

/// Commits what has succeeded, and rolls back what has not.
async fn end<D: Dialect>(
    lease: &mut Lease<D>,
    request: &Request,
    mode: Mode,
    ran: Result<Datum, Fault>,
) -> Result<Datum, Fault> {
    match &ran {
        Ok(_) => {
            request.set_may_be_applied(mode.writes());
            // A commit that the server refuses has undone the write.
            lease
                .commit()
                .await
                .inspect_err(|error| request.set_may_be_applied(mode.writes() && !is_answer::<D>(error)))?;
        }
        // The end of the lease closes such a connection, which rolls back.
        Err(Fault::Driver(error)) if !is_answer::<D>(error) => {}
        Err(_) => lease.roll_back().await,
    }
    ran
}

/// Runs every step in the open transaction. Gives the result, and the settings that would undo `settings`.
pub(super) async fn run<D: Dialect>(
    mut link: Link<'_, D>,
    steps: &mut Steps<'_>,
    settings: &Settings,
    mode: Mode,
) -> Result<(Datum, Settings), Fault> {
    let before = if settings.is_empty() {
        Vec::new()
    } else {
        D::set(link.reborrow(), settings, steps.policy_guard()).await?
    };
    while let Some(request) = steps.next()? {
        if !D::CALLS_OUTSIDE_TRANSACTIONS && matches!(request.statement.sql.verb, Verb::Call | Verb::Other) {
            let message =
                format!("on {} this statement may commit, so it cannot run in a transaction", D::DRIVER);
            return Err(Error::failed(message).into());
        }
        let rendered = request.render(D::DRIVER, MOST_VALUES)?;
        let result = D::execute(link.reborrow(), &request, &rendered, mode).await?.result?;
        steps.record(&request, result);
    }
    Ok((steps.result(), before))
}

/// Runs a call inside a transaction that goes on afterwards, and so takes its settings back.
pub(super) async fn run_inside<D: Dialect>(
    mut link: Link<'_, D>,
    request: &Request,
    settings: &Settings,
) -> Result<Datum> {
    let mut steps = Steps::of(request);
    // This mode leaves no limit on rows in the session.
    let ran = match run(link.reborrow(), &mut steps, settings, Mode::Write).await {
        Ok((result, before)) if !before.is_empty() => D::set(link, &before, None).await.map(|_| result),
        ran => ran.map(|(result, _)| result),
    };
    ran.map_err(|fault| match fault {
        Fault::Result(error) => steps.locate(error),
        Fault::Driver(error) | Fault::Stale(error) => steps.locate(refused::<D>(&error)),
    })
}

/// Makes a flow's calls, each under a savepoint, until it asks for the commit.
async fn serve<D: Dialect>(mut link: Link<'_, D>, orders: &mut Receiver<Order>) -> Result<Datum, Fault> {
    // The connection may still have the row limit of its last call.
    D::restore(link.reborrow()).await?;
    loop {
        let (request, reply) = match orders.recv().await {
            Some(Order::Run(request, reply)) => (request, reply),
            Some(Order::Commit) => return Ok(Datum::Null),
            None => return Err(Error::new(ErrorKind::Cancelled, "the flow has failed").into()),
        };
        D::control(link.connection, "SAVEPOINT toolwright_call").await?;
        let settings = request.transaction.as_ref().map(|own| own.settings.clone()).unwrap_or_default();
        let result = run_inside(link.reborrow(), &request, &settings).await;
        if let Err(error) = &result {
            // After a deadlock, MySQL has rolled all back, and the savepoint is gone.
            if D::control(link.connection, "ROLLBACK TO SAVEPOINT toolwright_call").await.is_err() {
                return Err(error.clone().into());
            }
        }
        D::control(link.connection, "RELEASE SAVEPOINT toolwright_call").await?;
        let _ = reply.send(result);
    }
}
