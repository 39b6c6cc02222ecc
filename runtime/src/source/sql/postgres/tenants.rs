//! Gives a transaction its datasource's settings, and denies the call if row-level security would not bind it then.
//!
//! Every call with settings comes through here, on whichever connection it runs: SQL tools and pgvector stores alike.

use sqlx::postgres::PgConnection;
use sqlx::{AssertSqlSafe, Executor, Postgres, Row};
use tokio::time::Instant;
use toolwright_plan::policies::{BYPASS_HINT, Judging, Walk};

use crate::Error;
use crate::source::sql::policies::PolicyGuard;
use crate::source::sql::server::{Fault, Link};
use crate::source::sql::transaction::Settings;

/// All that a verdict depends on, besides the catalog. A connection that the application passes in may lead to any server.
const IDENTITY: &str = "\
    json_build_array(extract(epoch FROM pg_postmaster_start_time()), current_database(), current_user,
                     current_setting('search_path'))::text";

/// Sets `settings` until the transaction ends, and returns what they were, the last first.
pub(super) async fn set(
    link: Link<'_, Postgres>,
    settings: &Settings,
    guard: Option<&PolicyGuard>,
) -> Result<Settings, Fault> {
    let change = |index: usize| {
        format!(
            "current_setting(${0}, true), set_config(${0}, ${1}, true)",
            2 * index + 1,
            2 * index + 2
        )
    };
    let mut columns: Vec<_> = (0..settings.len()).map(change).collect();
    if guard.is_some() {
        // The server works the columns out in order, so the last one sees the new role and costs no round trip.
        columns.push(IDENTITY.to_owned());
    }
    let sql = format!("SELECT {}", columns.join(", "));
    let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(!link.session.is_pooled);
    for (name, value) in settings {
        query = query.bind(name).bind(value);
    }
    let row = link
        .connection
        .fetch_all(query)
        .await?
        .pop()
        .ok_or(sqlx::Error::RowNotFound)?;
    if let Some(guard) = guard {
        let identity: &str = row.try_get(2 * settings.len())?;
        if !guard.has_passed(identity) {
            let asked = Instant::now();
            Box::pin(require_policies(link.connection, guard)).await?;
            guard.remember(identity.to_owned(), asked);
        }
    }
    let mut before = Vec::with_capacity(settings.len());
    for (index, (name, _)) in settings.iter().enumerate().rev() {
        before.push((name.clone(), row.try_get(2 * index)?));
    }
    Ok(before)
}

/// Asks the catalog, as the role that the call runs as.
async fn require_policies(connection: &mut PgConnection, guard: &PolicyGuard) -> Result<(), Fault> {
    let mut walk = Walk::new(&guard.reaches, Judging::Call);
    while let Some(question) = walk.next_query() {
        // It leaves nothing prepared, as it must behind a pooler.
        let mut query = sqlx::query_scalar(AssertSqlSafe(question.sql)).persistent(false);
        for argument in question.arguments {
            query = query.bind(argument);
        }
        let rows: Vec<String> = query.fetch_all(&mut *connection).await?;
        walk.take_rows(&rows).map_err(|error| {
            Error::failed(format_args!("the server's catalog cannot be read: {error}"))
        })?;
    }
    let findings = walk.finish();
    let Some(leak) = findings.leaks.first() else {
        return Ok(());
    };
    let why = if findings.is_of_any_relation {
        "; what this call uses is not known, as when its SQL is not checked or a function builds a query, so all \
         that its role may use counts"
    } else {
        ""
    };
    Err(Error::denied(format_args!(
        "{}{why}; {}; {BYPASS_HINT}",
        leak.message(),
        leak.remedy()
    ))
    .into())
}
