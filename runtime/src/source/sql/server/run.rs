//! Runs a tool's statement on a server: whether it gets a transaction, and when it may run again.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::BoxFuture;
use toolwright_plan::{Driver, Rendered, Verb};

use super::retries::{Retries, is_atomic};
use super::{Fault, Gathered, Mode, PooledConnection, Refusal, Server, SqlDialect};
use crate::Result;
use crate::source::sql::{Backend, Request};
use crate::value::Datum;

/// How long a call that has timed out waits for the server to be told, so that a program may exit right after.
pub(super) const GRACE: Duration = Duration::from_millis(250);

impl<D: SqlDialect> Backend for Server<D> {
    fn driver(&self) -> Driver {
        D::DRIVER
    }

    fn run<'a>(&'a self, request: &'a Arc<Request>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(self.run_in_time(request))
    }

    #[cfg(feature = "query")]
    fn login(&self) -> Option<crate::source::sql::query::Login> {
        D::login(&self.0.config)
    }

    #[cfg(feature = "query")]
    fn reader(&self, connections: usize) -> Option<Box<dyn crate::source::sql::query::Reader>> {
        Some(D::reader(Self(Arc::new(
            self.0.with_own_pool(connections)?,
        ))))
    }
}

impl<D: SqlDialect> Server<D> {
    /// Runs the call within its time limit.
    ///
    /// The rare paths are boxed, to keep this future under 1 KiB: glibc takes a lock for larger blocks.
    async fn run_in_time(&self, request: &Request) -> Result<Datum> {
        // The connection is kept outside the time limit, so that a time-out can wait for its statement to be cancelled.
        let mut slot = None;
        let result = request
            .clock
            .within(self.attempts(request, &mut slot))
            .await;
        let cancelling = slot.and_then(|mut pooled| pooled.end());
        if let (Some(cancelling), Err(_)) = (cancelling, &result) {
            let _ = tokio::time::timeout(GRACE, cancelling).await;
        }
        result
    }

    /// Runs the call, and again only if the last attempt is known to have changed nothing.
    ///
    /// The connection in use is left in `slot`, so that the caller can end it after a time-out.
    async fn attempts(
        &self,
        request: &Request,
        slot: &mut Option<PooledConnection<D>>,
    ) -> Result<Datum> {
        if let Some(transaction) = &request.transaction {
            return match &transaction.calls {
                Some(calls) => Box::pin(self.flow(request, calls, slot)).await,
                None => Box::pin(self.transaction(request, transaction, slot)).await,
            };
        }
        let rendered = request.render(D::DRIVER, super::MOST_VALUES)?;
        let (mut may_be_dead, mut may_be_stale) = (true, true);
        let mut retries = Retries::of_statement();
        loop {
            let mode = mode_of::<D>(request);
            *slot = None;
            let pooled = slot.insert(self.begin(mode, None, &request.clock).await?);
            let error = match attempt(pooled, request, &rendered, mode).await {
                Ok(result) => return Ok(result),
                Err(Fault::Result(error)) => {
                    return Err(error.marked_as_maybe_applied(request.may_be_applied()));
                }
                Err(Fault::Stale(_)) if !request.may_be_applied() && take(&mut may_be_stale) => {
                    continue;
                }
                Err(Fault::Driver(error) | Fault::Stale(error)) => error,
            };
            match Refusal::of::<D>(&error) {
                Refusal::Closing
                    if matches!(mode, Mode::Read | Mode::Guarded)
                        && pooled.was_idle()
                        && take(&mut may_be_dead) =>
                {
                    pooled.discard();
                }
                Refusal::ReadOnly if mode == Mode::ReadOnly && !request.read_only => {
                    request.statement.is_known_to_write.store(true, Relaxed);
                }
                Refusal::Conflict
                    if is_atomic(request) && retries.allow(Refusal::Conflict, &request.clock) =>
                {
                    *slot = None;
                    Box::pin(retries.pause()).await;
                }
                _ => return Err(pooled.error(&error, request.may_be_applied())),
            }
        }
    }
}

fn mode_of<D: SqlDialect>(request: &Request) -> Mode {
    let statement = &request.statement;
    if request.read_only {
        let has_limit = statement.sql.verb == Verb::Query && request.rows_to_fetch().is_some();
        return if statement.reads && has_limit {
            Mode::Guarded
        } else {
            Mode::ReadOnly
        };
    }
    if statement.reads {
        return Mode::Read;
    }
    match statement.sql.verb {
        Verb::Call if D::CALLS_OUTSIDE_TRANSACTIONS => Mode::Procedure,
        // A write is read to its end, while a read is cut at its row limit. So a query that only may write,
        // through some function, counts as a read until the server says otherwise.
        Verb::Query
            if request.rows_to_fetch().is_some() && !statement.is_known_to_write.load(Relaxed) =>
        {
            Mode::ReadOnly
        }
        Verb::Query | Verb::Write | Verb::Call | Verb::Other => Mode::Write,
    }
}

async fn attempt<D: SqlDialect>(
    pooled: &mut PooledConnection<D>,
    request: &Request,
    rendered: &Rendered,
    mode: Mode,
) -> Result<Datum, Fault> {
    let executed = match D::execute(pooled.link(), request, rendered, mode).await {
        // The server is still sending rows, so the connection is closed when it is dropped, and the
        // statement is cancelled.
        Ok(Gathered {
            result,
            is_over: false,
        }) => return Ok(result?),
        Ok(Gathered {
            result,
            is_over: true,
        }) => result.map_err(Fault::Result),
        Err(Fault::Driver(error)) if !is_answer::<D>(&error) => return Err(error.into()),
        Err(fault) => Err(fault),
    };
    if executed.is_err() {
        pooled.roll_back().await;
        return executed;
    }
    request.set_may_be_applied(mode.writes());
    if let Err(error) = pooled.commit().await {
        // A commit that the server refuses, as for a deferred constraint, has undone the write.
        if is_answer::<D>(&error) && request.statement.sql.verb != Verb::Call {
            request.set_may_be_applied(false);
        }
        return Err(error.into());
    }
    executed
}

/// Whether the server refused the statement, and the connection is as it was.
pub(super) fn is_answer<D: SqlDialect>(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some() && Refusal::of::<D>(error) != Refusal::Closing
}
