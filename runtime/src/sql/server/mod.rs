//! What PostgreSQL and MySQL share: when a statement runs in a transaction, and when it may run again.

mod connect;
mod fault;
mod gather;
mod lease;
mod settings;
mod url;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use self::url::connect_options;
use connect::Connector;
pub(super) use fault::Fault;
pub(super) use gather::{Gathered, gather};
use lease::{Lease, State};
pub(super) use settings::Settings;
use sqlx::Connection;
use sqlx::error::DatabaseError;
use toolwright_plan::{Driver, Rendered, Returns};

use super::Request;
use crate::value::Datum;
use crate::{ErrorKind, Result};

/// How long a call that has timed out waits for the server to be told, so that a program may exit right after.
const GRACE: Duration = Duration::from_millis(250);
/// A connection that was idle for longer may have been forgotten by a firewall.
const FRESH: Duration = Duration::from_secs(1);
/// How long such a connection has to answer, before another is tried.
const GREETING: Duration = Duration::from_secs(3);

pub(super) type Options<D> = <<D as sqlx::Database>::Connection as Connection>::Options;

/// What differs between the servers.
pub(crate) trait Dialect: sqlx::Database {
    const DRIVER: Driver;

    /// Where the options lead, for messages.
    fn address(options: &Options<Self>) -> String;

    /// Asks how the server knows this connection. One that is ours is first given its `settings`.
    fn identify(
        connection: &mut Self::Connection,
        settings: Option<&Settings>,
    ) -> impl Future<Output = sqlx::Result<Session>> + Send;

    /// Runs a statement that begins or ends a transaction.
    fn control(
        connection: &mut Self::Connection,
        sql: &'static str,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// Binds the arguments, runs the statement and [`gather`]s its rows. `offset` is the [`Session`]'s.
    fn execute(
        connection: &mut Self::Connection,
        offset: i32,
        request: &Request,
        rendered: &Rendered,
        to_the_end: bool,
    ) -> impl Future<Output = Result<Gathered, Fault>> + Send;

    /// Stops `sql`, which `session` was running when we closed it.
    fn cancel(
        connection: &mut Self::Connection,
        session: &Session,
        sql: &str,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// What a refusal means.
    fn classify(error: &dyn DatabaseError) -> Refusal;
}

/// How a server knows a connection.
#[derive(Default)]
pub(crate) struct Session {
    pub id: i64,
    /// Tells this server from another at the same address, where an id alone could be someone else's.
    #[cfg_attr(not(feature = "mysql"), allow(dead_code))]
    pub server: String,
    /// How many seconds east of UTC the zone is in which instants travel.
    pub offset: i32,
}

/// Why a server refused.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refusal {
    /// It is ending the connection.
    Closing,
    /// It has no room for another connection.
    Full,
    /// The statement writes, and the transaction is read-only.
    ReadOnly,
    /// The statement was prepared before a change of the schema, and has now been forgotten.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    Stale,
    Other(ErrorKind),
}

/// How a statement runs.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// By itself, since it only reads.
    Read,
    /// In a read-only transaction.
    ReadOnly,
    /// In a transaction that is committed once the result is known to be good.
    Write,
    /// By itself, since a PostgreSQL procedure may commit, which it cannot inside our transaction.
    Procedure,
}

pub(crate) struct Server<D: Dialect>(Arc<Connector<D>>);

impl<D: Dialect> Server<D> {
    pub fn at(url: &str, connections: usize) -> Result<Self> {
        Ok(Self(Arc::new(Connector::at(url, connections)?)))
    }

    pub fn of_pool(pool: sqlx::Pool<D>) -> Self {
        Self(Arc::new(Connector::of_pool(pool)))
    }

    pub async fn run(&self, request: Request) -> Result<Datum> {
        let request = Arc::new(request);
        let mut lease = None;
        let result = request.in_time(self.attempts(&request, &mut lease)).await;
        let stopping = lease.and_then(|mut lease| lease.end());
        if let (Some(stopping), Err(_)) = (stopping, &result) {
            let _ = tokio::time::timeout(GRACE, stopping).await;
        }
        result
    }

    /// Tries again only where the last try is known to have changed nothing.
    async fn attempts(&self, request: &Arc<Request>, held: &mut Option<Lease<D>>) -> Result<Datum> {
        let rendered = request.render(D::DRIVER)?;
        let (mut may_be_dead, mut may_be_stale) = (true, true);
        loop {
            let manner = manner(request, &rendered, D::DRIVER);
            *held = None;
            let lease = held.insert(self.0.lease(request).await?);
            let mut progress = Progress::NotSent;
            let error = match attempt(lease, request, &rendered, manner, &mut progress).await {
                Ok(result) => return Ok(result),
                Err(Fault::Result(error)) => return Err(error),
                Err(Fault::Driver(error)) => error,
            };
            match fault::refusal::<D>(&error) {
                Refusal::Closing => {
                    lease.state = State::Broken;
                    self.0.forget_idle();
                    let is_harmless = progress == Progress::NotSent || manner == Manner::Read;
                    if !(is_harmless && lease.idle_for.is_some() && std::mem::take(&mut may_be_dead)) {
                        return Err(self.0.lost(&error, progress == Progress::MayBeApplied));
                    }
                }
                Refusal::ReadOnly if manner == Manner::ReadOnly && !request.read_only => {
                    request.statement.is_known_to_write.store(true, Relaxed);
                }
                Refusal::Stale if manner != Manner::Procedure && std::mem::take(&mut may_be_stale) => {}
                _ => return Err(self.0.error(&error)),
            }
        }
    }
}

fn manner(request: &Request, rendered: &Rendered, driver: Driver) -> Manner {
    let statement = &request.statement;
    let starts_with =
        |verbs: &[&str]| verbs.iter().any(|verb| verb.eq_ignore_ascii_case(first_word(&rendered.text)));
    // A write is read to its end, while a read is cut at its row limit. So a query that only may write, through
    // some function, counts as a read until the server says otherwise.
    let may_be_cut = statement.sql.returns == Returns::Many && request.max_rows != u64::MAX;
    if request.read_only {
        Manner::ReadOnly
    } else if statement.reads {
        Manner::Read
    } else if driver == Driver::Postgres && starts_with(&["call"]) {
        Manner::Procedure
    } else if may_be_cut && starts_with(&["select", "with"]) && !statement.is_known_to_write.load(Relaxed) {
        Manner::ReadOnly
    } else {
        Manner::Write
    }
}

fn first_word(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start_matches(|c: char| c.is_whitespace() || c == '(');
        let comment = [("--", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| sql.starts_with(start));
        match comment.and_then(|(_, end)| sql.split_once(end)) {
            Some((_, rest)) => sql = rest,
            None => return sql.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    NotSent,
    Sent,
    MayBeApplied,
}

async fn attempt<D: Dialect>(
    lease: &mut Lease<D>,
    request: &Request,
    rendered: &Rendered,
    manner: Manner,
    progress: &mut Progress,
) -> Result<Datum, Fault> {
    let begin = match manner {
        Manner::ReadOnly => Some("START TRANSACTION READ ONLY"),
        Manner::Write => Some("START TRANSACTION"),
        Manner::Read | Manner::Procedure => None,
    };
    // The first exchange shows whether the connection is still alive, while nothing is at stake.
    lease.state = State::Broken;
    let (idle_for, connection) = (lease.idle_for, lease.connection());
    let is_doubtful = idle_for.is_some_and(|idle| idle > FRESH || manner == Manner::Procedure);
    let greeting = async {
        match begin {
            Some(begin) => D::control(connection, begin).await,
            None if is_doubtful => connection.ping().await,
            None => Ok(()),
        }
    };
    if is_doubtful {
        let answered = tokio::time::timeout(GREETING.min(request.patience() / 2), greeting).await;
        answered.map_err(|silent| sqlx::Error::Io(silent.into()))??;
    } else {
        greeting.await?;
    }

    lease.state = State::Running;
    *progress = if manner == Manner::Procedure { Progress::MayBeApplied } else { Progress::Sent };
    let to_the_end = matches!(manner, Manner::Write | Manner::Procedure);
    let offset = lease.session.offset;
    let result = match D::execute(lease.connection(), offset, request, rendered, to_the_end).await {
        Ok(Gathered { result, is_over: false }) => return Ok(result?),
        Ok(Gathered { result, is_over: true }) => result.map_err(Fault::Result),
        Err(Fault::Driver(error)) if error.as_database_error().is_none() => return Err(error.into()),
        Err(fault) => Err(fault),
    };

    lease.state = State::Broken;
    if begin.is_some() && result.is_ok() {
        *progress = if manner == Manner::Write { Progress::MayBeApplied } else { Progress::Sent };
        D::control(lease.connection(), "COMMIT").await?;
    } else if begin.is_some() && D::control(lease.connection(), "ROLLBACK").await.is_err() {
        return result;
    }
    lease.state = State::Ready;
    result
}
