//! Runs a call on a connection of the application's: under a savepoint if that has a transaction, and else in one of its own.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection};

use super::fault::refused;
use super::run::is_answer;
use super::{Dialect, Link, steps};
use crate::core::call::timed_out;
use crate::source::sql::Request;
use crate::value::Datum;
use crate::{Error, Result};

pub(in crate::source::sql) async fn run_on<D: Dialect>(
    connection: &mut D::Connection,
    request: &Request,
) -> Result<Datum> {
    let timeout = request.clock.timeout;
    // A server that keeps the time itself leaves the connection ready for more, so it gets the first word. Its
    // limit is for each statement, and the last one may start just before the call's own time is up.
    let longest = if D::TIMEOUT_SETTING.is_some() {
        timeout.saturating_mul(2).saturating_add(Duration::from_secs(1))
    } else {
        timeout
    };
    tokio::time::timeout(longest, run::<D>(connection, request))
        .await
        .unwrap_or_else(|_| Err(timed_out(timeout)))
}

async fn run<D: Dialect>(connection: &mut D::Connection, request: &Request) -> Result<Datum> {
    let refused = |error| refused::<D>(&error);
    let (target, mut session) = (D::lent_target(), D::Session::default());
    let isolation = request.transaction.as_ref().and_then(|own| own.isolation);
    let mut settings = request.transaction.as_ref().map(|own| own.settings.clone()).unwrap_or_default();
    if let Some(name) = D::TIMEOUT_SETTING {
        let milliseconds = request.clock.timeout.as_millis().clamp(1, i32::MAX as u128);
        settings.insert(0, (name.to_owned(), Some(milliseconds.to_string())));
    }

    let is_open =
        D::inspect_lent(Link { connection, session: &mut session, target }).await.map_err(refused)?;
    let is_nested = connection.is_in_transaction();
    if is_open != is_nested {
        // sqlx would take its savepoint for the whole transaction and commit that, or the other way round.
        return Err(Error::failed(match is_open {
            true => {
                "the connection's transaction was begun behind sqlx's back; begin it with `Connection::begin`"
            }
            false => "the connection's transaction has already ended on the server",
        }));
    }
    if is_nested
        && let Some(wanted) = isolation
        && D::isolation(connection).await.map_err(refused)?.is_some_and(|own| own < wanted)
    {
        return Err(Error::failed(format_args!(
            "it needs a transaction that is {}, and this one is not",
            wanted.sql()
        )));
    }
    // If this is dropped, sqlx rolls back before the connection's next statement.
    let mut own = match is_nested {
        true => connection.begin().await,
        false => connection.begin_with(AssertSqlSafe(D::begin_sql(request.read_only, isolation))).await,
    }
    .map_err(refused)?;
    let result = steps::run_inside(
        Link::<D> { connection: &mut *own, session: &mut session, target },
        request,
        &settings,
    )
    .await;
    // A savepoint cannot be read-only, so on such a datasource whatever a function wrote is undone instead.
    if result.is_err() || request.read_only {
        let undone = own.rollback().await.map_err(refused);
        return result.and_then(|result| undone.map(|()| result));
    }
    request.set_may_be_applied(!request.only_reads());
    if let Err(error) = own.commit().await {
        request.set_may_be_applied(request.may_be_applied() && !is_answer::<D>(&error));
        return Err(refused(error).marked_as_maybe_applied(request.may_be_applied()));
    }
    result
}
