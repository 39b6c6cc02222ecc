//! What is behind a connection: a backend of our own or a pooler, and which backend to stop at a time-out.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Executor, Postgres, Row};

use super::connect::PostgresConfig;
use super::prepared::Prepared;
use crate::source::sql::server::{Link, SqlDialect};
use toolwright_plan::Isolation;

/// The backend's process, when its server started, the time, and whether a transaction was open before this message.
const IDENTIFY: &str = "\
    SELECT pg_backend_pid(), (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::int8,
           (extract(epoch FROM clock_timestamp()) * 1e6)::int8, now() <> statement_timestamp()";

/// Whether the backend was started with the parameters that sqlx sent, and so for this connection alone.
///
/// A pooler opens backends with parameters of its own, and passes a client's on with `SET`, whose source is `session`.
const IS_DIRECT: &str = "\
    SELECT count(*) = 3 OR count(*) FILTER (WHERE name = 'extra_float_digits') = 1 FROM pg_settings
    WHERE source = 'client' AND name IN ('application_name', 'DateStyle', 'client_encoding', 'extra_float_digits')";

/// With this the server notices by itself that we are gone, even if we never get to cancel.
const WATCH_CLIENT: &str = "SET LOCAL client_connection_check_interval = 1000;";

const IN_FAILED_TRANSACTION: &str = "25P02";

#[derive(Default)]
pub(crate) struct Session {
    /// The index of its host in the URL.
    pub(super) host: usize,
    /// Whether each transaction may get another backend, which other clients use too.
    pub(super) is_pooled: bool,
    pub(super) can_watch_client: bool,
    /// Whether we have made it read-only, which spares each query the two round trips of a transaction.
    pub(super) is_guarded: bool,
    /// Whether it was read-only before we first did.
    pub(super) was_read_only: Option<bool>,
    pub(super) backend: Backend,
    /// The comment that starts a statement for which a pooler chose the backend, and did not tell.
    pub(super) tag: Option<String>,
    pub(super) prepared: Prepared,
}

/// A process id alone could be a stranger's, after a restart or on another server. Times are in microseconds.
#[derive(Default)]
pub(super) struct Backend {
    pid: i32,
    server_started: i64,
    seen_at: i64,
}

/// The backends of the application's pool that are known to be reached directly. Asking takes a millisecond.
#[derive(Default)]
pub(super) struct DirectBackends(Mutex<HashSet<(i32, i64)>>);

impl DirectBackends {
    fn contains(&self, backend: &Backend) -> bool {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .contains(&(backend.pid, backend.server_started))
    }

    fn insert(&self, backend: &Backend) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Most of them have ended by then.
        if known.len() >= 1000 {
            known.clear();
        }
        known.insert((backend.pid, backend.server_started));
    }
}

/// The last row of some statements. They go as one simple query, which leaves nothing prepared on the backend.
pub(super) async fn last_row(connection: &mut PgConnection, sql: String) -> sqlx::Result<PgRow> {
    connection
        .fetch_all(AssertSqlSafe(sql))
        .await?
        .pop()
        .ok_or(sqlx::Error::RowNotFound)
}

fn backend_of(row: &PgRow) -> sqlx::Result<Backend> {
    Ok(Backend {
        pid: row.try_get(0)?,
        server_started: row.try_get(1)?,
        seen_at: row.try_get(2)?,
    })
}

/// What the server refuses counts as `None`.
fn unless_refused<T>(answer: sqlx::Result<T>) -> sqlx::Result<Option<T>> {
    match answer {
        Err(sqlx::Error::Database(refused)) if !super::is_about_connection(&*refused) => Ok(None),
        answer => answer.map(Some),
    }
}

/// In doubt there is a pooler, since what is safe behind one is safe anywhere.
async fn is_direct(connection: &mut PgConnection) -> sqlx::Result<bool> {
    unless_refused(connection.fetch_one(IS_DIRECT).await)?.map_or(Ok(false), |row| row.try_get(0))
}

/// Prepares a new connection of ours.
pub(super) async fn set_up(
    connection: &mut PgConnection,
    config: &PostgresConfig,
) -> sqlx::Result<Session> {
    let is_pooled = config.is_pooled.load(Relaxed) || !is_direct(connection).await?;
    let mut session = Session {
        is_pooled,
        ..Session::default()
    };
    if connection.server_version_num() >= Some(140_000) {
        // A server on Windows refuses it. Two statements in one message are a transaction, which ends the setting.
        let tried = connection
            .execute(AssertSqlSafe(format!("{WATCH_CLIENT} SELECT")))
            .await;
        session.can_watch_client = unless_refused(tried)?.is_some();
    }
    if !is_pooled {
        let ours = own_settings(&session).replace("SET LOCAL", "SET");
        let sql = format!("{ours} {} {IDENTIFY}", config.settings.for_session());
        session.backend = backend_of(&last_row(connection, sql).await?)?;
    }
    Ok(session)
}

fn own_settings(session: &Session) -> String {
    // A float that a statement casts to text keeps all its digits, whatever the server's default is.
    let watch = if session.can_watch_client {
        WATCH_CLIENT
    } else {
        ""
    };
    format!("SET LOCAL extra_float_digits = 2; {watch}")
}

/// Fills in the session of a connection of the application's, and says whether a transaction is open on it.
pub(super) async fn inspect(
    Link {
        connection,
        session,
        config,
    }: Link<'_, Postgres>,
) -> sqlx::Result<bool> {
    let row = match connection.fetch_one(IDENTIFY).await {
        Err(sqlx::Error::Database(refused))
            if refused.code().as_deref() == Some(IN_FAILED_TRANSACTION) =>
        {
            return Ok(true);
        }
        row => row?,
    };
    if row.try_get(3)? {
        return Ok(true);
    }
    session.backend = backend_of(&row)?;
    if !config.is_pooled.load(Relaxed) && !config.direct_backends.contains(&session.backend) {
        if is_direct(connection).await? {
            config.direct_backends.insert(&session.backend);
        } else {
            config.is_pooled.store(true, Relaxed);
        }
    }
    session.is_pooled = config.is_pooled.load(Relaxed);
    Ok(false)
}

/// Inspects a connection that the application has passed to `call_in`. It may lead to any server, so whether it
/// goes through a pooler is not remembered for other connections.
pub(super) async fn inspect_app_connection(
    Link {
        connection,
        session,
        config,
    }: Link<'_, Postgres>,
) -> sqlx::Result<bool> {
    let row = connection.fetch_one(IDENTIFY).await?;
    session.backend = backend_of(&row)?;
    session.is_pooled =
        !config.direct_backends.contains(&session.backend) && !is_direct(connection).await?;
    if !session.is_pooled {
        config.direct_backends.insert(&session.backend);
    }
    row.try_get(3)
}

pub(super) async fn guard(
    Link {
        connection,
        session,
        ..
    }: Link<'_, Postgres>,
    is_on: bool,
) -> sqlx::Result<()> {
    let wanted = is_on || session.was_read_only == Some(true);
    let sql =
        format!("SHOW default_transaction_read_only; SET default_transaction_read_only = {wanted}");
    let before: String = last_row(connection, sql).await?.try_get(0)?;
    session.was_read_only.get_or_insert(before == "on");
    session.is_guarded = is_on;
    Ok(())
}

/// The statements that open a transaction with the URL's settings, each with its semicolon.
pub(super) fn begin_sql(
    config: &PostgresConfig,
    session: &Session,
    read_only: bool,
    isolation: Option<Isolation>,
) -> String {
    if !session.is_pooled {
        return Postgres::begin_sql(read_only, isolation);
    }
    // Last, so that no setting can undo it.
    let mode = if read_only {
        "SET TRANSACTION READ ONLY;"
    } else {
        ""
    };
    format!(
        "{} {} {} {mode}",
        Postgres::begin_sql(false, isolation),
        own_settings(session),
        config.settings.for_transaction(isolation.is_some())
    )
}

pub(super) async fn begin(link: Link<'_, Postgres>, read_only: bool) -> sqlx::Result<()> {
    begin_isolated(link, read_only, None).await
}

pub(super) async fn begin_isolated(
    Link {
        connection,
        session,
        config,
    }: Link<'_, Postgres>,
    read_only: bool,
    isolation: Option<Isolation>,
) -> sqlx::Result<()> {
    let begin = begin_sql(config, session, read_only, isolation);
    if !session.is_pooled {
        return connection.execute(AssertSqlSafe(begin)).await.map(drop);
    }
    // The pooler has only now chosen a backend, and keeps it until the transaction ends.
    session.tag = None;
    session.backend = backend_of(&last_row(connection, begin + IDENTIFY).await?)?;
    Ok(())
}

pub(super) async fn cancel(connection: &mut PgConnection, closed: &Session) -> sqlx::Result<()> {
    let Backend {
        pid,
        server_started,
        seen_at,
    } = closed.backend;
    // What began after we saw the backend is someone else's: a process with the same id, or a pooler's next client.
    let began = if closed.is_pooled {
        "coalesce(xact_start, backend_start)"
    } else {
        "backend_start"
    };
    let ours = match &closed.tag {
        Some(tag) => format!("left(query, {}) = '{tag}' AND state = 'active'", tag.len()),
        None => format!(
            "pid = {pid} AND (extract(epoch FROM {began}) * 1e6)::int8 <= {seen_at}
             AND (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::int8 = {server_started}"
        ),
    };
    // The backend belongs to the user who logged in, which a role from the URL may not signal.
    let sql = format!(
        "SET LOCAL ROLE NONE; SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE {ours}"
    );
    connection.execute(AssertSqlSafe(sql)).await.map(drop)
}
