//! One call's hold on a connection. However the call ends, no statement is left running and no transaction open.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Connection;
use tokio::runtime::{self, Handle};
use tokio::task::JoinHandle;
use toolwright_plan::Isolation;

use super::borrowed::Loan;
use super::connector::Connector;
use super::fault::from_server;
use super::{Dialect, Link, Mode, Refusal, Server};
use crate::source::sql::Clock;
use crate::source::sql::pool::Permit;
use crate::{Error, Result};

/// A connection that was idle for longer may have been forgotten by a firewall.
const FRESH: Duration = Duration::from_secs(1);
/// How long such a connection has to answer, before another is tried.
const FIRST_ANSWER: Duration = Duration::from_secs(3);

pub(crate) struct Lease<D: Dialect> {
    connector: Arc<Connector<D>>,
    held: Option<Held<D>>,
    session: D::Session,
    state: State,
    in_transaction: bool,
    /// How long the connection had been in our pool, if it came from there.
    idle_for: Option<Duration>,
}

pub(super) enum Held<D: Dialect> {
    Own {
        connection: D::Connection,
        permit: Permit,
        runtime: runtime::Id,
    },
    Borrowed(Box<dyn Loan<D>>),
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Another call can have the connection.
    Ready,
    /// It is dead, or may be in a transaction or in the middle of a message.
    Broken,
    /// The server may still be at work on a statement or a commit.
    Running,
}

impl<D: Dialect> Server<D> {
    /// A connection that is ready for a statement, in a transaction if `mode` or the connection needs one.
    pub async fn begin(
        &self,
        mode: Mode,
        isolation: Option<Isolation>,
        clock: &Clock,
    ) -> Result<Lease<D>> {
        let mut may_retry = true;
        loop {
            let mut lease = self.0.lease(clock).await?;
            let Err(error) = lease.begin(mode, isolation, clock).await else {
                return Ok(lease);
            };
            if Refusal::of::<D>(&error) != Refusal::Closing {
                return Err(self.0.error(&error));
            }
            self.0.forget_idle();
            if !(lease.was_idle() && std::mem::take(&mut may_retry)) {
                return Err(self.0.lost(&error, false));
            }
        }
    }
}

impl<D: Dialect> Lease<D> {
    pub(super) fn new(
        connector: Arc<Connector<D>>,
        held: Held<D>,
        session: D::Session,
        idle_for: Option<Duration>,
    ) -> Self {
        Self {
            connector,
            held: Some(held),
            session,
            state: State::Ready,
            in_transaction: false,
            idle_for,
        }
    }

    pub fn link(&mut self) -> Link<'_, D> {
        let connection = match self
            .held
            .as_mut()
            .expect("a lease holds its connection until it ends")
        {
            Held::Own { connection, .. } => connection,
            Held::Borrowed(loan) => loan.connection(),
        };
        Link {
            connection,
            session: &mut self.session,
            target: &self.connector.target,
        }
    }

    /// Whether the connection waited in our pool, where it may have died unnoticed.
    pub(super) fn was_idle(&self) -> bool {
        self.idle_for.is_some()
    }

    /// The first exchange, which also shows whether the connection is still alive while nothing is at stake.
    async fn begin(
        &mut self,
        mode: Mode,
        isolation: Option<Isolation>,
        clock: &Clock,
    ) -> sqlx::Result<()> {
        self.state = State::Broken;
        let is_shared = D::needs_transaction(&self.session);
        let can_guard = matches!(self.held, Some(Held::Own { .. })) && D::can_guard(&self.session);
        let mode = if mode == Mode::Guarded && !can_guard {
            Mode::ReadOnly
        } else {
            mode
        };
        self.in_transaction = is_shared || matches!(mode, Mode::ReadOnly | Mode::Write);
        let is_doubtful = self
            .idle_for
            .is_some_and(|idle| idle > FRESH || mode == Mode::Procedure);
        // A pooler answers only once a server is free, so silence says nothing there.
        let has_limit = is_doubtful && !is_shared;
        let (in_transaction, mut link) = (self.in_transaction, self.link());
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
        self.state = State::Running;
        Ok(())
    }

    /// Ends a statement that has succeeded.
    pub async fn commit(&mut self) -> sqlx::Result<()> {
        if self.in_transaction {
            // Still running meanwhile: a commit can wait for a standby for ever, and must then be cancelled.
            let committed = D::control(self.link().connection, "COMMIT").await;
            committed.inspect_err(|_| self.state = State::Broken)?;
        }
        self.release().await;
        Ok(())
    }

    /// Ends a statement that has failed, but that the server has finished with.
    pub async fn roll_back(&mut self) {
        self.state = State::Broken;
        if !self.in_transaction || D::control(self.link().connection, "ROLLBACK").await.is_ok() {
            self.release().await;
        }
    }

    async fn release(&mut self) {
        self.state = State::Broken;
        let is_borrowed = matches!(self.held, Some(Held::Borrowed(_)));
        if !is_borrowed || D::restore(self.link()).await.is_ok() {
            self.state = State::Ready;
        }
    }

    /// Says that the connection is dead.
    pub(super) fn discard(&mut self) {
        self.state = State::Broken;
        self.connector.forget_idle();
    }

    /// The error for what the driver reported on this connection.
    pub fn error(&mut self, error: &sqlx::Error, may_be_applied: bool) -> Error {
        if Refusal::of::<D>(error) == Refusal::Closing {
            self.discard();
            return self.connector.lost(error, may_be_applied);
        }
        let error = from_server(self.connector.error(error), self.link());
        // A procedure that fails has its own words for that, but may have committed before.
        error.marked_as_maybe_applied(may_be_applied)
    }

    /// Gives the connection back, or closes it, which rolls back. Returns the task that stops its statement.
    pub(super) fn end(&mut self) -> Option<JoinHandle<()>> {
        let session = std::mem::take(&mut self.session);
        let permit = match (self.held.take()?, self.state) {
            (
                Held::Own {
                    mut connection,
                    permit: _permit,
                    runtime,
                },
                State::Ready,
            ) => {
                // Else each connection would keep as much memory as its largest value took.
                connection.shrink_buffers();
                self.connector.keep(connection, session, runtime);
                return None;
            }
            (Held::Borrowed(mut loan), State::Ready) => {
                loan.connection().shrink_buffers();
                return None;
            }
            (Held::Own { permit, .. }, _) => Some(permit),
            (Held::Borrowed(loan), _) => {
                loan.discard();
                None
            }
        };
        let runtime = Handle::try_current()
            .ok()
            .filter(|_| self.state == State::Running)?;
        let connector = self.connector.clone();
        Some(crate::core::call::cleanup::spawn(&runtime, async move {
            // Held until the statement has stopped, so that the pool's size bounds the server's work.
            let _permit = permit;
            if let Err(error) = connector.cancel(&session).await {
                tracing::warn!(
                    "a statement could not be cancelled, and may still be running: {error}"
                );
            }
        }))
    }
}

impl<D: Dialect> Drop for Lease<D> {
    fn drop(&mut self) {
        self.end();
    }
}
