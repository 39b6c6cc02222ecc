//! Gets connections to a server, from our own pool or the application's, and says why when it cannot.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Connection;
use tokio::runtime::{self, Handle};
use tokio::time::{Instant, sleep, timeout};

use super::borrowed::{Borrowed, Lender};
use super::fault::cause;
use super::lease::{Held, Lease};
use super::{Dialect, Link, Refusal};
use crate::source::sql::Clock;
use crate::source::sql::pool::Pool;
use crate::{Error, ErrorKind, Result};

/// The longest wait for a server that does not answer.
pub(in crate::source::sql) const CONNECT: Duration = Duration::from_secs(10);
/// The longest wait for a server that has no room for another connection.
const FULL: Duration = Duration::from_secs(3);

pub(super) struct Connector<D: Dialect> {
    pub target: D::Target,
    source: Source<D>,
}

enum Source<D: Dialect> {
    Own(Pool<Idle<D>>),
    Borrowed(Box<dyn Lender<D>>),
}

struct Idle<D: Dialect> {
    connection: D::Connection,
    session: D::Session,
    /// `None` for a connection that is new.
    since: Option<Instant>,
    /// A socket makes progress only while the runtime that opened it runs.
    runtime: runtime::Id,
}

impl<D: Dialect> Connector<D> {
    pub fn own(target: D::Target, connections: usize) -> Self {
        Self {
            target,
            source: Source::Own(Pool::new(connections)),
        }
    }

    pub fn borrowed(pool: sqlx::Pool<D>) -> Self {
        Self {
            target: D::target_of_pool(pool.clone()),
            source: Source::Borrowed(Box::new(Borrowed::new(pool))),
        }
    }

    pub async fn lease(self: &Arc<Self>, clock: &Clock) -> Result<Lease<D>> {
        let pool = match &self.source {
            Source::Own(pool) => pool,
            Source::Borrowed(lender) => return lender.lend(self, clock).await,
        };
        let permit = pool.permit(clock).await?;
        let Idle {
            connection,
            session,
            since,
            runtime,
        } = match self.take_idle() {
            Some(idle) => idle,
            None => Box::pin(self.open(clock.longest_wait(), None)).await?,
        };
        let held = Held::Own {
            connection,
            permit,
            runtime,
        };
        Ok(Lease::new(
            self.clone(),
            held,
            session,
            since.map(|since| since.elapsed()),
        ))
    }

    /// The connection that this runtime used last.
    fn take_idle(&self) -> Option<Idle<D>> {
        let Source::Own(pool) = &self.source else {
            return None;
        };
        let (mut idle, current) = (pool.idle(), Handle::current().id());
        if let Some(at) = idle.iter().rposition(|idle| idle.runtime == current) {
            return Some(idle.remove(at));
        }
        // The caller opens one now, for which another runtime's may have to make room.
        if idle.len() > pool.free_permits() {
            idle.remove(0);
        }
        None
    }

    pub fn keep(&self, connection: D::Connection, session: D::Session, runtime: runtime::Id) {
        if let Source::Own(pool) = &self.source {
            pool.idle().push(Idle {
                connection,
                session,
                since: Some(Instant::now()),
                runtime,
            });
        }
    }

    /// When one connection is dead, the others most likely are.
    pub fn forget_idle(&self) {
        if let Source::Own(pool) = &self.source {
            pool.idle().clear();
        }
    }

    /// Stops the statement of a closed connection, from another one, which then takes its place in our pool.
    pub async fn cancel(&self, closed: &D::Session) -> Result<()> {
        let Idle {
            mut connection,
            mut session,
            runtime,
            ..
        } = self.open(CONNECT, Some(closed)).await?;
        let link = Link {
            connection: &mut connection,
            session: &mut session,
            target: &self.target,
        };
        let cancelled = timeout(CONNECT, D::cancel(link, closed)).await;
        cancelled
            .map_err(|_| self.silent())?
            .map_err(|error| self.error(&error))?;
        match self.source {
            Source::Own(_) => self.keep(connection, session, runtime),
            Source::Borrowed(_) => drop(timeout(CONNECT, connection.close()).await),
        }
        Ok(())
    }

    /// A new connection; or while the server is full, one that has come back to our pool.
    async fn open(&self, longest_wait: Duration, beside: Option<&D::Session>) -> Result<Idle<D>> {
        let started = Instant::now();
        let mut pause = Duration::from_millis(20);
        loop {
            let time_left = longest_wait.min(CONNECT).saturating_sub(started.elapsed());
            let opened = timeout(time_left, D::connect(&self.target, beside)).await;
            let error = match opened.map_err(|_| self.silent())? {
                Ok((connection, session)) => {
                    return Ok(Idle {
                        connection,
                        session,
                        since: None,
                        runtime: Handle::current().id(),
                    });
                }
                Err(error) => error,
            };
            let is_full = Refusal::of::<D>(&error) == Refusal::Full;
            if !is_full || started.elapsed() + pause > (longest_wait / 2).min(FULL) {
                return Err(self.unreachable(&error));
            }
            sleep(pause).await;
            pause *= 2;
            if let Some(idle) = self.take_idle() {
                return Ok(idle);
            }
        }
    }

    fn server(&self) -> String {
        format!("{} at {}", D::DRIVER, D::address(&self.target))
    }

    fn silent(&self) -> Error {
        Error::unavailable(format_args!("{} did not answer in time", self.server()))
    }

    pub fn unreachable(&self, error: &sqlx::Error) -> Error {
        let is_denied = Refusal::of::<D>(error) == Refusal::Other(ErrorKind::Denied);
        let kind = if is_denied {
            ErrorKind::Denied
        } else {
            ErrorKind::Unavailable
        };
        // Only what the server or the driver says could repeat the password, which may also be a word of ours.
        let cause = Error::new(kind, cause(error)).without(D::password(&self.target));
        Error::new(
            kind,
            format_args!("cannot connect to {}: {}", self.server(), cause.message()),
        )
    }

    pub fn lost(&self, error: &sqlx::Error, may_be_applied: bool) -> Error {
        let lost = format!(
            "the connection to {} was lost: {}",
            self.server(),
            cause(error)
        );
        if may_be_applied {
            // Not `Unavailable`, which invites another try.
            Error::failed(lost).with_unknown_outcome("the write may or may not have been applied")
        } else {
            Error::unavailable(lost)
        }
    }

    pub fn error(&self, error: &sqlx::Error) -> Error {
        super::fault::refused::<D>(error)
    }
}
