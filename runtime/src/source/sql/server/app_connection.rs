//! Runs a call on a connection that the application has passed to `call_in`.
//!
//! If the application has a transaction open, the call runs under a savepoint. Otherwise it begins its own.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, SqlSafeStr};
use toolwright_plan::Isolation;

use super::fault::{Failure, refused};
use super::locks::{Locks, Protection};
use super::retries::{Retries, is_atomic};
use super::run::is_answer;
use super::{Link, SqlDialect, steps};
use crate::core::call::timed_out;
use crate::source::sql::Request;
use crate::source::sql::scope::Scope;
use crate::source::sql::transaction::{Settings, Transaction};
use crate::value::Datum;
use crate::{Error, Result};

pub(in crate::source::sql) async fn run_on<D: SqlDialect>(
    connection: &mut D::Connection,
    request: &Request,
) -> Result<Datum> {
    let timeout = request.clock.timeout;
    if request.is_stream() {
        let work = Box::pin(run::<D>(connection, request));
        return request.limit_each_wait(patience::<D>(timeout), work).await;
    }
    tokio::time::timeout(patience::<D>(timeout), run::<D>(connection, request))
        .await
        .unwrap_or_else(|_| Err(timed_out(timeout)))
}

/// How long to wait for a call whose time limit is `timeout`.
///
/// When the server stops a statement itself, the connection stays usable, so our own limit must come later.
/// The server's limit is for each statement, and the last one may start just before the call's time is up.
pub(super) fn patience<D: SqlDialect>(timeout: Duration) -> Duration {
    if D::TIMEOUT_SETTING.is_some() {
        timeout
            .saturating_mul(2)
            .saturating_add(Duration::from_secs(1))
    } else {
        timeout
    }
}

/// `settings` with the one by which the server itself stops a statement, if it has one.
pub(super) fn with_time_limit<D: SqlDialect>(mut settings: Settings, limit: Duration) -> Settings {
    if let Some(name) = D::TIMEOUT_SETTING {
        let milliseconds = limit.as_micros().div_ceil(1000).clamp(1, i32::MAX as u128);
        settings.insert(0, (name.to_owned(), Some(milliseconds.to_string())));
    }
    settings
}

/// Fills in the session, and says whether the application has a transaction open.
pub(super) async fn has_transaction<D: SqlDialect>(mut link: Link<'_, D>) -> Result<bool> {
    let is_open = D::inspect_app_connection(link.reborrow())
        .await
        .map_err(|error| refused::<D>(&error))?;
    if is_open != link.connection.is_in_transaction() {
        let _ = D::restore(link).await;
        // sqlx would take its savepoint for the whole transaction and commit that, or the other way round.
        return Err(Error::failed(if is_open {
            "the connection's transaction was begun behind sqlx's back; begin it with `Connection::begin`"
        } else {
            "the connection's transaction has already ended on the server"
        }));
    }
    Ok(is_open)
}

/// The error for a call that asks for a stricter isolation than the application's transaction has.
pub(super) fn too_weak<D: SqlDialect>(wanted: Isolation) -> Error {
    Error::failed(format_args!(
        "it needs a transaction that is {}, and this one is not; {}",
        wanted.sql(),
        D::HOW_TO_SERIALIZE.replace(Isolation::Serializable.sql(), wanted.sql())
    ))
}

async fn run<D: SqlDialect>(connection: &mut D::Connection, request: &Request) -> Result<Datum> {
    let (config, mut session) = (D::app_connection_config(), D::Session::default());
    let settings = request
        .transaction
        .as_ref()
        .map(|own| own.settings.clone())
        .unwrap_or_default();
    let settings = with_time_limit::<D>(settings, request.clock.timeout);
    let mut link = Link::<D> {
        connection,
        session: &mut session,
        config,
    };
    let is_nested = has_transaction(link.reborrow()).await?;
    match &request.transaction {
        Some(transaction) if is_nested => join(link, request, transaction, &settings).await,
        Some(transaction) => {
            run_alone(link, request, Retries::new::<D>(transaction), &settings).await
        }
        None if !is_nested && is_atomic(request) => {
            run_alone(link, request, Retries::of_statement(), &settings).await
        }
        None => attempt(link, request, &settings, None)
            .await
            .map_err(|failure| failure.error),
    }
}

/// Runs a call in the application's transaction. The application chose the isolation, so only locks can
/// keep an update from being lost.
async fn join<D: SqlDialect>(
    link: Link<'_, D>,
    request: &Request,
    transaction: &Transaction,
    settings: &Settings,
) -> Result<Datum> {
    let refused = |error| refused::<D>(&error);
    if let Some(wanted) = transaction.isolation
        && D::isolation(link.connection).await.map_err(refused)? < Some(wanted)
    {
        let _ = D::restore(link).await;
        return Err(too_weak::<D>(wanted));
    }
    let mut locks = None;
    let acts_on_reads = transaction
        .statements
        .iter()
        .any(|statement| statement.sql.access.feeds_write);
    if acts_on_reads && !transaction.asks_for_less() {
        let protection = D::protection(link.connection).await.map_err(refused)?;
        if protection != Protection::Full {
            locks = Some(Locks::of_call(protection));
        }
    }
    let error = match attempt(link, request, settings, locks.as_mut()).await {
        Ok(result) => return Ok(result),
        Err(failure) => failure.error,
    };
    let Some(stopped) = locks.and_then(|mut locks| locks.take_stopped_write()) else {
        return Err(error);
    };
    let parent = if stopped.lacks_parent_lock {
        ", or have an earlier step lock a row that all such calls share, such as a parent, with `FOR UPDATE`"
    } else {
        ""
    };
    Err(error.reworded(format_args!(
        "{}; {}{parent}. If the write is right whatever others do meanwhile, give the tool `isolation: read_committed`",
        error.message(),
        D::HOW_TO_SERIALIZE
    )))
}

/// Runs a call in transactions of its own until one is free of conflicts, as on a connection of ours.
async fn run_alone<D: SqlDialect>(
    mut link: Link<'_, D>,
    request: &Request,
    mut retries: Retries,
    settings: &Settings,
) -> Result<Datum> {
    loop {
        let turn = retries.turn(&request.statement.queue, &request.clock).await;
        let failure = match attempt(
            link.reborrow(),
            request,
            &retries.settings::<D>(settings),
            None,
        )
        .await
        {
            Ok(result) => return Ok(result),
            Err(failure) => failure,
        };
        drop(turn);
        if request.has_given_rows()
            || !failure
                .refusal
                .is_some_and(|refusal| retries.allow(refusal, &request.clock))
        {
            return Err(failure.error);
        }
        retries.pause().await;
    }
}

/// Runs a call, and again if it was undone because the types of a statement were out of date.
async fn attempt<D: SqlDialect>(
    mut link: Link<'_, D>,
    request: &Request,
    settings: &Settings,
    mut locks: Option<&mut Locks>,
) -> Result<Datum, Failure> {
    let mut stale_tries = steps::stale_tries(request);
    loop {
        match run_once(link.reborrow(), request, settings, locks.as_deref_mut()).await {
            Err(failure) if failure.is_stale && stale_tries > 0 && !request.has_given_rows() => {
                stale_tries -= 1;
            }
            result => return result,
        }
    }
}

/// Runs a call under a savepoint, or in a transaction of its own if the connection has none.
async fn run_once<D: SqlDialect>(
    Link {
        connection,
        session,
        config,
    }: Link<'_, D>,
    request: &Request,
    settings: &Settings,
    locks: Option<&mut Locks>,
) -> Result<Datum, Failure> {
    let failed = |error| Failure::of::<D>(&error);
    let isolation = request
        .transaction
        .as_ref()
        .and_then(|own| own.own_isolation());
    let begin = (!connection.is_in_transaction()).then(|| {
        let begin = D::begin_sql(request.read_only || request.is_stream(), isolation);
        AssertSqlSafe(begin).into_sql_str()
    });
    let mut own = Scope::<D>::begin(connection, begin).await.map_err(failed)?;
    let mut link = Link::<D> {
        connection: &mut *own,
        session,
        config,
    };
    let result = steps::run_inside(link.reborrow(), request, settings, locks).await;
    let restored = D::restore(link).await.map_err(failed);
    let result = result.and_then(|result| restored.map(|()| result));
    // A stream that is dropped while its savepoint is being released would roll back to one that is gone.
    let has_nothing_to_keep = request.is_stream() && request.statement.reads;
    // A savepoint cannot be read-only, so on such a datasource whatever a function wrote is undone instead.
    if result.is_err() || request.read_only || has_nothing_to_keep {
        let undone = own.rollback().await.map_err(failed);
        // What could not be undone is not tried again.
        let result = result.map_err(|failure| Failure {
            is_stale: failure.is_stale && undone.is_ok(),
            ..failure
        });
        return result.and_then(|result| undone.map(|()| result));
    }
    request.set_may_be_applied(!request.only_reads());
    if let Err(error) = own.commit().await {
        request.set_may_be_applied(request.may_be_applied() && !is_answer::<D>(&error));
        let failure = failed(error);
        return Err(Failure {
            error: failure
                .error
                .marked_as_maybe_applied(request.may_be_applied()),
            ..failure
        });
    }
    result
}
