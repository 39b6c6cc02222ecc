//! Gets connections to a server, from our own pool or the application's, and says why when it cannot.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Connection;
use tokio::runtime::{self, Handle};
use tokio::time::{Instant, sleep, timeout};

use super::app_pool::{AnyAppPool, AppPool};
use super::fault::cause;
use super::pooled::{Checkout, PooledConnection};
use super::{Link, Refusal, SqlDialect};
use crate::source::sql::Clock;
use crate::source::sql::pool::Pool;
use crate::{Error, ErrorKind, Result};

/// The longest wait for a server that does not answer.
pub(in crate::source::sql) const CONNECT: Duration = Duration::from_secs(10);
/// The longest wait for a server that has no room for another connection.
const FULL: Duration = Duration::from_secs(3);

pub(super) struct Connector<D: SqlDialect> {
    pub config: Arc<D::Config>,
    pool: PoolKind<D>,
}

/// Whose pool the connections come from.
enum PoolKind<D: SqlDialect> {
    Own(Pool<Idle<D>>),
    App(Box<dyn AnyAppPool<D>>),
}

struct Idle<D: SqlDialect> {
    connection: D::Connection,
    session: D::Session,
    /// `None` for a connection that is new.
    since: Option<Instant>,
    /// A socket makes progress only while the runtime that opened it runs.
    runtime: runtime::Id,
}

impl<D: SqlDialect> Connector<D> {
    pub fn own(config: D::Config, connections: usize) -> Self {
        Self {
            config: Arc::new(config),
            pool: PoolKind::Own(Pool::new(connections)),
        }
    }

    /// A second pool of connections to the same server, unless this one is the application's.
    #[cfg(feature = "query")]
    pub fn with_own_pool(&self, connections: usize) -> Option<Self> {
        matches!(self.pool, PoolKind::Own(_)).then(|| Self {
            config: self.config.clone(),
            pool: PoolKind::Own(Pool::new(connections)),
        })
    }

    pub fn of_app_pool(pool: sqlx::Pool<D>) -> Self {
        Self {
            config: Arc::new(D::config_of_pool(pool.clone())),
            pool: PoolKind::App(Box::new(AppPool::new(pool))),
        }
    }

    #[cfg(all(feature = "postgres", feature = "vector"))]
    pub fn spare_of_app_pool(&self) -> Option<Self> {
        match &self.pool {
            PoolKind::Own(_) => None,
            PoolKind::App(pool) => Some(pool.spare_connector()),
        }
    }

    pub async fn acquire(self: &Arc<Self>, clock: &Clock) -> Result<PooledConnection<D>> {
        let pool = match &self.pool {
            PoolKind::Own(pool) => pool,
            PoolKind::App(pool) => return pool.acquire(self, clock).await,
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
        let checkout = Checkout::OwnPool {
            connection,
            permit,
            runtime,
        };
        Ok(PooledConnection::new(
            self.clone(),
            checkout,
            session,
            since.map(|since| since.elapsed()),
        ))
    }

    /// Takes the idle connection that this tokio runtime used last.
    fn take_idle(&self) -> Option<Idle<D>> {
        let PoolKind::Own(pool) = &self.pool else {
            return None;
        };
        let (mut idle, current) = (pool.idle(), Handle::current().id());
        if let Some(at) = idle.iter().rposition(|idle| idle.runtime == current) {
            return Some(idle.remove(at));
        }
        // The caller will open a new connection. If the pool is full, an idle one of another runtime makes room.
        if idle.len() > pool.free_permits() {
            idle.remove(0);
        }
        None
    }

    pub fn keep(&self, connection: D::Connection, session: D::Session, runtime: runtime::Id) {
        if let PoolKind::Own(pool) = &self.pool {
            pool.idle().push(Idle {
                connection,
                session,
                since: Some(Instant::now()),
                runtime,
            });
        }
    }

    /// Closes the idle connections: when one connection is dead, the others most likely are too.
    pub fn forget_idle(&self) {
        if let PoolKind::Own(pool) = &self.pool {
            pool.idle().clear();
        }
    }

    /// Opens a connection to cancel the statement of one that was closed. The new one then joins our pool.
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
            config: &*self.config,
        };
        let cancelled = timeout(CONNECT, D::cancel(link, closed)).await;
        cancelled
            .map_err(|_| self.silent())?
            .map_err(|error| self.error(&error))?;
        match self.pool {
            PoolKind::Own(_) => self.keep(connection, session, runtime),
            PoolKind::App(_) => drop(timeout(CONNECT, connection.close()).await),
        }
        Ok(())
    }

    /// Opens a connection. While the server has no room for one, it also takes one that comes back to our pool.
    async fn open(&self, longest_wait: Duration, beside: Option<&D::Session>) -> Result<Idle<D>> {
        let started = Instant::now();
        let mut pause = Duration::from_millis(20);
        loop {
            let time_left = longest_wait.min(CONNECT).saturating_sub(started.elapsed());
            let opened = timeout(time_left, D::connect(&self.config, beside)).await;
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
        format!("{} at {}", D::DRIVER, D::address(&self.config))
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
        // Only the cause is searched for the password. A password such as `connect` must not garble our own words.
        let cause = Error::new(kind, cause(error)).without(D::password(&self.config));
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
            // The kind is not `Unavailable`, since that would invite another try.
            Error::failed(lost).with_unknown_outcome("the write may or may not have been applied")
        } else {
            Error::unavailable(lost)
        }
    }

    pub fn error(&self, error: &sqlx::Error) -> Error {
        super::fault::refused::<D>(error)
    }
}
