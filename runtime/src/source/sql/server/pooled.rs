//! A connection that one call has checked out of a pool.
//!
//! However the call ends, it leaves no statement running and no transaction open.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Connection;
use tokio::runtime::{self, Handle};
use tokio::task::JoinHandle;
use toolwright_plan::Isolation;

use super::app_pool::AppPoolConnection;
use super::connector::Connector;
use super::fault::from_server;
use super::{Link, Mode, Refusal, Server, SqlDialect};
use crate::source::sql::Clock;
use crate::source::sql::pool::Permit;
use crate::{Error, Result};

/// A connection that was idle for longer may have been forgotten by a firewall.
const FRESH: Duration = Duration::from_secs(1);
/// How long a connection that is not [`FRESH`] has to answer, before another is tried.
const FIRST_ANSWER: Duration = Duration::from_secs(3);

/// When it is dropped, it goes back to its pool if it is ready for another call, and is closed otherwise.
pub(crate) struct PooledConnection<D: SqlDialect> {
    connector: Arc<Connector<D>>,
    checkout: Option<Checkout<D>>,
    session: D::Session,
    readiness: Readiness,
    in_transaction: bool,
    /// How long the connection had been in our pool, if it came from there.
    idle_for: Option<Duration>,
}

/// The connection itself, with what its pool needs to take it back.
pub(super) enum Checkout<D: SqlDialect> {
    OwnPool {
        connection: D::Connection,
        permit: Permit,
        runtime: runtime::Id,
    },
    AppPool(Box<dyn AppPoolConnection<D>>),
}

/// Whether a connection can be used again.
#[derive(Clone, Copy, PartialEq)]
enum Readiness {
    /// Another call can have the connection.
    Ready,
    /// It is dead, or may be in a transaction or in the middle of a message.
    Broken,
    /// The server may still be at work on a statement or a commit.
    Running,
}

impl<D: SqlDialect> Server<D> {
    /// A connection that is ready for a statement, in a transaction if `mode` or the connection needs one.
    pub async fn begin(
        &self,
        mode: Mode,
        isolation: Option<Isolation>,
        clock: &Clock,
    ) -> Result<PooledConnection<D>> {
        let mut may_retry = true;
        loop {
            let mut pooled = self.0.acquire(clock).await?;
            let Err(error) = pooled.begin(mode, isolation, clock).await else {
                return Ok(pooled);
            };
            if Refusal::of::<D>(&error) != Refusal::Closing {
                return Err(self.0.error(&error));
            }
            self.0.forget_idle();
            if !(pooled.was_idle() && std::mem::take(&mut may_retry)) {
                return Err(self.0.lost(&error, false));
            }
        }
    }
}

impl<D: SqlDialect> PooledConnection<D> {
    pub(super) fn new(
        connector: Arc<Connector<D>>,
        checkout: Checkout<D>,
        session: D::Session,
        idle_for: Option<Duration>,
    ) -> Self {
        Self {
            connector,
            checkout: Some(checkout),
            session,
            readiness: Readiness::Ready,
            in_transaction: false,
            idle_for,
        }
    }

    pub fn link(&mut self) -> Link<'_, D> {
        let checkout = self
            .checkout
            .as_mut()
            .expect("the connection is checked out until `end`");
        let connection = match checkout {
            Checkout::OwnPool { connection, .. } => connection,
            Checkout::AppPool(connection) => connection.connection(),
        };
        Link {
            connection,
            session: &mut self.session,
            config: &*self.connector.config,
        }
    }

    /// Whether the connection waited in our pool, where it may have died unnoticed.
    pub(super) fn was_idle(&self) -> bool {
        self.idle_for.is_some()
    }

    /// Makes the first round trip. That finds a dead connection before any statement of the call has been sent.
    async fn begin(
        &mut self,
        mode: Mode,
        isolation: Option<Isolation>,
        clock: &Clock,
    ) -> sqlx::Result<()> {
        self.readiness = Readiness::Broken;
        let is_shared = D::needs_transaction(&self.session);
        let can_guard =
            matches!(self.checkout, Some(Checkout::OwnPool { .. })) && D::can_guard(&self.session);
        let mode = if mode == Mode::Guarded && !can_guard {
            Mode::ReadOnly
        } else {
            mode
        };
        self.in_transaction = is_shared || matches!(mode, Mode::ReadOnly | Mode::Write);
        let is_doubtful = self
            .idle_for
            .is_some_and(|idle| idle > FRESH || mode == Mode::Procedure);
        // A pooler answers only once a server is free, so its silence does not mean a dead connection.
        let has_limit = is_doubtful && !is_shared;
        let in_transaction = self.in_transaction;
        let mut link = self.link();
        let exchange = async {
            if can_guard && mode != Mode::ReadOnly {
                D::guard(link.reborrow(), mode == Mode::Guarded).await?;
            }
            if in_transaction {
                D::begin(link, mode == Mode::ReadOnly, isolation).await
            } else if is_doubtful {
                link.connection.ping().await
            } else {
                Ok(())
            }
        };
        if has_limit {
            let answered = Box::pin(tokio::time::timeout(
                FIRST_ANSWER.min(clock.longest_wait() / 2),
                exchange,
            ))
            .await;
            answered.map_err(|silent| sqlx::Error::Io(silent.into()))??;
        } else {
            exchange.await?;
        }
        self.readiness = Readiness::Running;
        Ok(())
    }

    /// Ends a statement that has succeeded.
    pub async fn commit(&mut self) -> sqlx::Result<()> {
        if self.in_transaction {
            // The connection still counts as running, since a commit can wait for a standby for ever,
            // and must then be cancelled.
            let committed = D::control(self.link().connection, "COMMIT").await;
            committed.inspect_err(|_| self.readiness = Readiness::Broken)?;
        }
        self.release().await;
        Ok(())
    }

    /// Ends a statement that has failed, but that the server has finished with.
    pub async fn roll_back(&mut self) {
        self.readiness = Readiness::Broken;
        if !self.in_transaction || D::control(self.link().connection, "ROLLBACK").await.is_ok() {
            self.release().await;
        }
    }

    async fn release(&mut self) {
        self.readiness = Readiness::Broken;
        let is_from_app_pool = matches!(self.checkout, Some(Checkout::AppPool(_)));
        if !is_from_app_pool || D::restore(self.link()).await.is_ok() {
            self.readiness = Readiness::Ready;
        }
    }

    /// Says that the caller has itself ended the transaction, so that another call can have the connection.
    #[cfg(feature = "query")]
    pub fn mark_ready(&mut self) {
        self.readiness = Readiness::Ready;
    }

    /// Says goodbye to the server, which would log a connection that just ends.
    #[cfg(feature = "query")]
    pub async fn close(&mut self) {
        self.readiness = Readiness::Broken;
        if let Some(Checkout::OwnPool {
            connection,
            permit: _permit,
            ..
        }) = self.checkout.take()
        {
            // The connection ends either way.
            let _ = connection.close().await;
        }
    }

    /// Marks the connection as dead, and drops the pool's idle ones, which most likely are too.
    pub(super) fn discard(&mut self) {
        self.readiness = Readiness::Broken;
        self.connector.forget_idle();
    }

    /// The error for what the driver reported on this connection.
    pub fn error(&mut self, error: &sqlx::Error, may_be_applied: bool) -> Error {
        if Refusal::of::<D>(error) == Refusal::Closing {
            self.discard();
            return self.connector.lost(error, may_be_applied);
        }
        let error = from_server(self.connector.error(error), self.link());
        // A procedure may have committed before it failed. Its message is kept as the server gave it.
        error.marked_as_maybe_applied(may_be_applied)
    }

    /// Gives the connection back, or closes it, which rolls back. Returns the task that stops its statement.
    pub(super) fn end(&mut self) -> Option<JoinHandle<()>> {
        let session = std::mem::take(&mut self.session);
        let permit = match (self.checkout.take()?, self.readiness) {
            (
                Checkout::OwnPool {
                    mut connection,
                    permit: _permit,
                    runtime,
                },
                Readiness::Ready,
            ) => {
                // Otherwise each connection would keep as much memory as its largest value took.
                connection.shrink_buffers();
                self.connector.keep(connection, session, runtime);
                return None;
            }
            (Checkout::AppPool(mut connection), Readiness::Ready) => {
                connection.connection().shrink_buffers();
                return None;
            }
            (Checkout::OwnPool { permit, .. }, _) => Some(permit),
            (Checkout::AppPool(connection), _) => {
                connection.discard();
                None
            }
        };
        if self.readiness != Readiness::Running {
            return None;
        }
        let runtime = Handle::try_current().ok()?;
        let connector = self.connector.clone();
        Some(crate::core::call::cleanup::spawn(&runtime, async move {
            // The permit is kept until the statement has stopped, so that the pool's size bounds the server's work.
            let _permit = permit;
            if let Err(error) = connector.cancel(&session).await {
                tracing::warn!(
                    "a statement could not be cancelled, and may still be running: {error}"
                );
            }
        }))
    }
}

impl<D: SqlDialect> Drop for PooledConnection<D> {
    fn drop(&mut self) {
        self.end();
    }
}
