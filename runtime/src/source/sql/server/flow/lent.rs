//! Makes a flow's calls on a connection that the application has passed to `call_in`.

use sqlx::{AssertSqlSafe, SqlSafeStr};

use super::run::FlowRun;
use super::tries::Tries;
use super::{Interruption, is_conflict};
use crate::source::sql::Request;
use crate::source::sql::scope::Scope;
use crate::source::sql::server::app_connection::{has_transaction, too_weak};
use crate::source::sql::server::fault::refused;
use crate::source::sql::server::locks::Locks;
use crate::source::sql::server::run::is_answer;
use crate::source::sql::server::{Fault, Link, SqlDialect};
use crate::source::sql::transaction::FlowCalls;
use crate::{Error, Result};

pub(in crate::source::sql) async fn serve_on<D: SqlDialect>(
    connection: &mut D::Connection,
    request: &Request,
    calls: &FlowCalls,
) -> Result<()> {
    let mut orders = calls.orders.lock().await;
    let mut run = FlowRun::start(&mut orders, calls.foresight.habits, request.clock).await?;
    run.is_lent = true;
    let mut link = Link::<D> {
        connection,
        session: &mut D::Session::default(),
        config: D::app_connection_config(),
    };
    // The flow's `call_in` waits for this future, and the connection may be silent or busy with an older statement.
    let clock = run.patience::<D>();
    if clock.within(has_transaction(link.reborrow())).await? {
        return join(link, request, run).await;
    }
    let Link {
        connection,
        session,
        config,
    } = link;
    let mut tries = Tries::new::<D>(request, calls, run);
    loop {
        let begin = D::begin_sql(request.read_only, tries.prepare().await?);
        let begun = Scope::<D>::begin(connection, Some(AssertSqlSafe(begin).into_sql_str())).await;
        let mut own = begun.map_err(|error| refused::<D>(&error))?;
        let mut link = Link::<D> {
            connection: &mut *own,
            session,
            config,
        };
        let ran = tries.attempt(link.reborrow()).await?;
        let ran = restore_after(ran, link).await;
        let interruption = match ran {
            Ok(()) => match own.commit().await {
                Err(error) if is_conflict::<D>(&error) => {
                    Some(Interruption::Conflict(refused::<D>(&error)))
                }
                Err(error) => {
                    let may_be_applied = !request.read_only && !is_answer::<D>(&error);
                    return Err(refused::<D>(&error).marked_as_maybe_applied(may_be_applied));
                }
                Ok(()) => None,
            },
            Err(Interruption::Fault(fault)) => return Err(undo(own, fault).await),
            Err(interruption) => {
                own.rollback().await.map_err(|error| refused::<D>(&error))?;
                Some(interruption)
            }
        };
        if !tries.goes_on(interruption).await? {
            return Ok(());
        }
    }
}

/// Runs the flow under a savepoint. The application's transaction cannot be replaced, so nothing is tried again.
async fn join<D: SqlDialect>(
    Link {
        connection,
        session,
        config,
    }: Link<'_, D>,
    request: &Request,
    mut run: FlowRun<'_>,
) -> Result<()> {
    let refused = |error| refused::<D>(&error);
    run.cannot_start_over = true;
    let may_write = !request.read_only && !run.habits.says_read_only();
    let mut savepoint = Scope::<D>::begin(connection, None).await.map_err(refused)?;
    let mut link = Link::<D> {
        connection: &mut *savepoint,
        session,
        config,
    };
    let mut locks = Locks::of_flow(may_write, None);
    let ran = run.serve(link.reborrow(), &mut locks).await;
    let error = match restore_after(ran, link).await {
        // A savepoint cannot be read-only, so on such a datasource whatever a function wrote is undone instead.
        Ok(()) if request.read_only => return savepoint.rollback().await.map_err(refused),
        Ok(()) => return savepoint.commit().await.map_err(refused),
        Err(Interruption::Fault(fault)) => return Err(undo(savepoint, fault).await),
        Err(Interruption::Conflict(error)) => error,
        Err(Interruption::TooWeak(wanted)) => too_weak::<D>(wanted),
        Err(Interruption::NotSerializable(error, _)) => {
            error.reworded(format_args!("{}; {}", error.message(), D::HOW_TO_SERIALIZE))
        }
        Err(Interruption::Unrepeatable) => Error::unavailable("what the flow had read has changed"),
    };
    Err(undo(savepoint, error.into()).await)
}

/// Puts the session back as the application had it, unless a statement that was cut off may still run.
async fn restore_after<D: SqlDialect>(
    ran: Result<(), Interruption>,
    link: Link<'_, D>,
) -> Result<(), Interruption> {
    if let Err(Interruption::Fault(Fault::Result(error))) = &ran
        && error.kind() == crate::ErrorKind::Timeout
    {
        return ran;
    }
    let restored = D::restore(link).await;
    ran?;
    restored.map_err(|error| Interruption::Fault(Fault::Driver(error)))
}

/// Rolls back after `fault`, and gives its error.
async fn undo<D: SqlDialect>(transaction: Scope<'_, D>, fault: Fault) -> Error {
    let error = match fault {
        Fault::Result(error) => error,
        Fault::Driver(error) | Fault::Stale(error) => refused::<D>(&error),
    };
    // A statement that was cut off may still run, and nothing waits for it. Dropping queues the rollback behind it.
    if error.kind() != crate::ErrorKind::Timeout || D::TIMEOUT_SETTING.is_some() {
        let _ = transaction.rollback().await;
    }
    error
}
