//! Takes connections from the application's own pool.
//!
//! The rest of the runtime sees that pool only as a trait object, so that sqlx's pool is compiled only into a
//! program that has one.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use sqlx::Connection;
use sqlx::pool::PoolConnection;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::connector::Connector;
use super::pooled::{Checkout, PooledConnection};
use super::{Options, Refusal, SqlDialect};
use crate::source::sql::Clock;
use crate::{Error, Result};

/// After this wait for the pool, we look whether its server is there at all.
const PROBE_AFTER: Duration = Duration::from_millis(500);

/// [`AppPool`] as a trait object.
pub(super) trait AnyAppPool<D: SqlDialect>: Send + Sync {
    /// Takes a connection that has no transaction open, so that our `COMMIT` commits only our own work.
    fn acquire<'a>(
        &'a self,
        connector: &'a Arc<Connector<D>>,
        clock: &'a Clock,
    ) -> BoxFuture<'a, Result<PooledConnection<D>>>;

    /// A connector for the second pool, which has the same hooks as the application's.
    #[cfg(all(feature = "postgres", feature = "vector"))]
    fn spare_connector(&self) -> Connector<D>;
}

/// A connection of the application's pool, to which it goes back when it is dropped.
pub(super) trait AppPoolConnection<D: SqlDialect>: Send {
    fn connection(&mut self) -> &mut D::Connection;

    /// Closes the connection, so that it does not go back to the pool.
    fn discard(self: Box<Self>);
}

impl<D: SqlDialect> AppPoolConnection<D> for PoolConnection<D> {
    fn connection(&mut self) -> &mut D::Connection {
        self
    }

    fn discard(self: Box<Self>) {
        drop(self.detach());
    }
}

impl<D: SqlDialect> AnyAppPool<D> for AppPool<D> {
    fn acquire<'a>(
        &'a self,
        connector: &'a Arc<Connector<D>>,
        clock: &'a Clock,
    ) -> BoxFuture<'a, Result<PooledConnection<D>>> {
        Box::pin(self.take_clean(connector, clock))
    }

    #[cfg(all(feature = "postgres", feature = "vector"))]
    fn spare_connector(&self) -> Connector<D> {
        Connector::of_app_pool(self.new_spare())
    }
}

/// A sqlx pool that the application has registered as a datasource.
pub(super) struct AppPool<D: SqlDialect> {
    pool: sqlx::Pool<D>,
    /// A second pool with the same hooks, for when the application's cannot serve a call.
    spare: OnceLock<sqlx::Pool<D>>,
    /// Whether a pooler refuses the parameters that the application's pool connects with.
    is_refused: AtomicBool,
    last_probe: Mutex<Option<(Instant, Result<()>)>>,
    warning: Once,
}

impl<D: SqlDialect> AppPool<D> {
    pub fn new(pool: sqlx::Pool<D>) -> Self {
        Self {
            pool,
            spare: OnceLock::new(),
            is_refused: AtomicBool::new(false),
            last_probe: Mutex::default(),
            warning: Once::new(),
        }
    }

    /// Falls back on the spare pool if the application's gives a connection with a transaction open, or is refused.
    async fn take_clean(
        &self,
        connector: &Arc<Connector<D>>,
        clock: &Clock,
    ) -> Result<PooledConnection<D>> {
        if !self.is_refused.load(Relaxed) || self.pool.is_closed() {
            match self.wait_for(&self.pool, connector, clock).await? {
                Ok(connection) => {
                    let (mut pooled, has_transaction) =
                        Self::inspect(connection, connector).await?;
                    if !has_transaction {
                        return Ok(pooled);
                    }
                    // It goes back to the application as it came.
                    let _ = D::restore(pooled.link()).await;
                    self.warning.call_once(|| {
                        tracing::warn!(
                            "a connection of the application's pool has a transaction open; tools leave it alone"
                        );
                    });
                }
                Err(error) if Refusal::of::<D>(&error) == Refusal::StartupParameter => {
                    self.is_refused.store(true, Relaxed);
                }
                Err(error) => return Err(connector.unreachable(&error)),
            }
        }
        let connection = self.wait_for(self.spare(), connector, clock).await?;
        let connection = connection.map_err(|error| connector.unreachable(&error))?;
        // Only tools use the spare pool, so nobody else's work can be open there.
        Ok(Self::inspect(connection, connector).await?.0)
    }

    /// Checks the connection out, and says whether a transaction is open on it.
    async fn inspect(
        connection: PoolConnection<D>,
        connector: &Arc<Connector<D>>,
    ) -> Result<(PooledConnection<D>, bool)> {
        let mut pooled = PooledConnection::new(
            connector.clone(),
            Checkout::AppPool(Box::new(connection)),
            D::Session::default(),
            None,
        );
        match D::inspect(pooled.link()).await {
            Ok(has_transaction) => Ok((pooled, has_transaction)),
            Err(error) => {
                pooled.discard();
                Err(connector.unreachable(&error))
            }
        }
    }

    fn spare_options(&self) -> Options<D> {
        D::spare_options((*self.pool.connect_options()).clone())
    }

    fn new_spare(&self) -> sqlx::Pool<D> {
        let options = self.pool.options().clone().min_connections(0);
        options.connect_lazy_with(self.spare_options())
    }

    fn spare(&self) -> &sqlx::Pool<D> {
        let spare = self.spare.get_or_init(|| self.new_spare());
        // The application may have changed its password since.
        spare.set_connect_options(self.spare_options());
        spare
    }

    /// Waits for a connection of `pool`. The outer error says that none came in time, or that the server is down.
    /// The inner one is sqlx's own.
    async fn wait_for(
        &self,
        pool: &sqlx::Pool<D>,
        connector: &Connector<D>,
        clock: &Clock,
    ) -> Result<sqlx::Result<PoolConnection<D>>> {
        let acquired = timeout(clock.longest_wait(), pool.acquire());
        match select(pin!(acquired), pin!(self.server_is_gone(connector, clock))).await {
            Either::Left((Ok(Err(sqlx::Error::PoolTimedOut)) | Err(_), _)) => Err(
                Error::unavailable("the application's pool had no connection free in time"),
            ),
            Either::Left((Ok(acquired), _)) => Ok(acquired),
            Either::Right((error, _)) => Err(error),
        }
    }

    /// Probes the server, and returns only if it cannot be reached.
    ///
    /// A sqlx pool retries until its own time-out, and then does not say what went wrong.
    async fn server_is_gone(&self, connector: &Connector<D>, clock: &Clock) -> Error {
        let started = Instant::now();
        sleep(PROBE_AFTER.min(clock.longest_wait() / 2)).await;
        let mut last_probe = self.last_probe.lock().await;
        // One probe serves all the calls that were waiting at the time.
        if last_probe.as_ref().is_none_or(|(at, _)| *at < started) {
            let outcome = match D::connect(&connector.config, None).await {
                Ok((connection, _)) => connection.close().await.or(Ok(())),
                Err(error) if Refusal::of::<D>(&error) == Refusal::Closing => {
                    Err(connector.unreachable(&error))
                }
                Err(_) => Ok(()),
            };
            *last_probe = Some((Instant::now(), outcome));
        }
        if let Some((_, Err(error))) = &*last_probe {
            return error.clone();
        }
        drop(last_probe);
        std::future::pending().await
    }
}
