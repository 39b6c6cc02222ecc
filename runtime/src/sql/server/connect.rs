//! Gets connections to a server, from our own pool or the application's, and says why when it cannot.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use sqlx::pool::PoolConnection;
use sqlx::{ConnectOptions, Connection};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::fault::{cause, refusal};
use super::lease::{Held, Lease, State};
use super::url::connect_options;
use super::{Dialect, Options, Refusal, Session, Settings};
use crate::sql::Request;
use crate::sql::pool::Pool;
use crate::{Error, ErrorKind, Result};

/// The longest wait for a server that does not answer.
const CONNECT: Duration = Duration::from_secs(10);
/// The longest wait for a server that has no room for another connection.
const FULL: Duration = Duration::from_secs(3);
/// After this wait for the application's pool, we look whether its server is there at all.
const SUSPICION: Duration = Duration::from_millis(500);

pub(super) enum Connector<D: Dialect> {
    Own { options: Options<D>, settings: Settings, password: SecretString, pool: Pool<Idle<D>> },
    Borrowed { pool: sqlx::Pool<D>, last_look: Mutex<Option<(Instant, Result<()>)>> },
}

pub(super) struct Idle<D: Dialect> {
    connection: D::Connection,
    session: Session,
    /// `None` for a connection that is new.
    since: Option<Instant>,
}

impl<D: Dialect> Idle<D> {
    pub fn new(connection: D::Connection, session: Session) -> Self {
        Self { connection, session, since: Some(Instant::now()) }
    }
}

impl<D: Dialect> Connector<D> {
    pub fn at(url: &str, connections: usize) -> Result<Self> {
        let (options, settings, url) = connect_options(url, D::DRIVER)?;
        let in_query = url.query_pairs().find(|(key, _)| key == "password").map(|(_, password)| password);
        let password =
            in_query.unwrap_or_else(|| percent_decode_str(url.password().unwrap_or("")).decode_utf8_lossy());
        Ok(Self::Own { options, settings, password: (&*password).into(), pool: Pool::new(connections) })
    }

    pub fn of_pool(pool: sqlx::Pool<D>) -> Self {
        Self::Borrowed { pool, last_look: Mutex::default() }
    }

    pub async fn lease(self: &Arc<Self>, request: &Arc<Request>) -> Result<Lease<D>> {
        let lease = |held, session, idle_for| {
            let (connector, request) = (self.clone(), request.clone());
            Lease { connector, request, held: Some(held), session, state: State::Broken, idle_for }
        };
        match &**self {
            Self::Own { pool, .. } => {
                let place = pool.place(request.patience()).await?;
                let idle = pool.idle().pop();
                let Idle { connection, session, since } = match idle {
                    Some(idle) => idle,
                    None => Box::pin(self.open(request.patience())).await?,
                };
                Ok(lease(Held::Own(connection, place), session, since.map(|since| since.elapsed())))
            }
            Self::Borrowed { pool, last_look } => {
                let connection = Box::pin(self.borrow(pool, last_look, request)).await?;
                let mut lease = lease(Held::Borrowed(connection), Session::default(), None);
                let session = Box::pin(D::identify(lease.connection(), None)).await;
                lease.session = session.map_err(|error| self.unreachable(&error))?;
                Ok(lease)
            }
        }
    }

    pub fn keep(&self, idle: Idle<D>) {
        if let Self::Own { pool, .. } = self {
            pool.idle().push(idle);
        }
    }

    /// When one connection is dead, the others most likely are.
    pub fn forget_idle(&self) {
        if let Self::Own { pool, .. } = self {
            pool.idle().clear();
        }
    }

    /// Stops the statement of a closed connection, from another one, which then takes its place in our pool.
    pub async fn cancel(&self, session: &Session, request: &Request) -> Result<()> {
        let rendered = request.render(D::DRIVER)?;
        let mut other = self.open(CONNECT).await?;
        let cancelled = timeout(CONNECT, D::cancel(&mut other.connection, session, &rendered.text)).await;
        cancelled.map_err(|_| self.silent())?.map_err(|error| self.error(&error))?;
        match self {
            Self::Own { .. } => self.keep(Idle::new(other.connection, other.session)),
            Self::Borrowed { .. } => drop(timeout(CONNECT, other.connection.close()).await),
        }
        Ok(())
    }

    /// A new connection; or while the server is full, one that has come back to our pool.
    async fn open(&self, patience: Duration) -> Result<Idle<D>> {
        let started = Instant::now();
        let mut pause = Duration::from_millis(20);
        loop {
            let opened =
                timeout(patience.min(CONNECT).saturating_sub(started.elapsed()), self.connect()).await;
            let error = match opened.map_err(|_| self.silent())? {
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            };
            if refusal::<D>(&error) != Refusal::Full || started.elapsed() + pause > (patience / 2).min(FULL) {
                return Err(self.unreachable(&error));
            }
            sleep(pause).await;
            pause *= 2;
            if let Self::Own { pool, .. } = self
                && let Some(idle) = pool.idle().pop()
            {
                return Ok(idle);
            }
        }
    }

    async fn connect(&self) -> sqlx::Result<Idle<D>> {
        let mut connection = self.options().connect().await?;
        let settings = if let Self::Own { settings, .. } = self { Some(settings) } else { None };
        let session = D::identify(&mut connection, settings).await?;
        Ok(Idle { connection, session, since: None })
    }

    /// A sqlx pool retries a server that refuses it until its own time-out, and then does not say why.
    async fn borrow(
        &self,
        pool: &sqlx::Pool<D>,
        last_look: &Mutex<Option<(Instant, Result<()>)>>,
        request: &Request,
    ) -> Result<PoolConnection<D>> {
        let started = Instant::now();
        let server_is_gone = async {
            sleep(SUSPICION.min(request.patience() / 2)).await;
            let mut last_look = last_look.lock().await;
            // One look serves all the calls that were waiting at the time.
            if last_look.as_ref().is_none_or(|(at, _)| *at < started) {
                let look = match self.options().connect().await {
                    Ok(connection) => connection.close().await.or(Ok(())),
                    Err(error) if refusal::<D>(&error) == Refusal::Closing => Err(self.unreachable(&error)),
                    Err(_) => Ok(()),
                };
                *last_look = Some((Instant::now(), look));
            }
            let look = last_look.as_ref().map_or(Ok(()), |(_, look)| look.clone());
            drop(last_look);
            match look {
                Ok(()) => std::future::pending().await,
                Err(error) => error,
            }
        };
        match select(pin!(timeout(request.patience(), pool.acquire())), pin!(server_is_gone)).await {
            Either::Left((Ok(Ok(connection)), _)) => Ok(connection),
            Either::Left((Ok(Err(sqlx::Error::PoolTimedOut)) | Err(_), _)) => {
                Err(Error::unavailable("the application's pool had no connection free in time"))
            }
            Either::Left((Ok(Err(error)), _)) => Err(self.unreachable(&error)),
            Either::Right((error, _)) => Err(error),
        }
    }

    fn options(&self) -> Options<D> {
        match self {
            Self::Own { options, .. } => options.clone(),
            Self::Borrowed { pool, .. } => (*pool.connect_options()).clone(),
        }
    }

    fn server(&self) -> String {
        format!("{} at {}", D::DRIVER, D::address(&self.options()))
    }

    fn silent(&self) -> Error {
        Error::unavailable(format_args!("{} did not answer in time", self.server()))
    }

    fn unreachable(&self, error: &sqlx::Error) -> Error {
        let is_denied = refusal::<D>(error) == Refusal::Other(ErrorKind::Denied);
        let kind = if is_denied { ErrorKind::Denied } else { ErrorKind::Unavailable };
        // Only what the server or the driver says could repeat the password, which may also be a word of ours.
        let cause = Error::new(kind, cause(error));
        let cause = if let Self::Own { password, .. } = self {
            cause.without(password.expose_secret())
        } else {
            cause
        };
        Error::new(kind, format_args!("cannot connect to {}: {}", self.server(), cause.message()))
    }

    pub fn lost(&self, error: &sqlx::Error, may_be_applied: bool) -> Error {
        let lost = format!("the connection to {} was lost: {}", self.server(), cause(error));
        match may_be_applied {
            // Not `Unavailable`, which invites another try.
            true => Error::failed(format_args!("{lost}; the write may or may not have been applied")),
            false => Error::unavailable(lost),
        }
    }

    pub fn error(&self, error: &sqlx::Error) -> Error {
        let kind = match refusal::<D>(error) {
            Refusal::Closing | Refusal::Full => ErrorKind::Unavailable,
            Refusal::ReadOnly => ErrorKind::Denied,
            Refusal::Stale => ErrorKind::Failed,
            Refusal::Other(kind) => kind,
        };
        Error::new(kind, cause(error))
    }
}
