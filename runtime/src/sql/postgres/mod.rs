//! PostgreSQL. The server says what type each parameter has, and values travel in its binary forms.

mod decode;
mod encode;
mod numeric;
mod wire;

use sqlx::error::DatabaseError;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgConnection, PgDatabaseError, PgQueryResult, PgRow};
use sqlx::{Arguments, AssertSqlSafe, Column, Either, Executor, Postgres, Row, SqlSafeStr, Statement};
use toolwright_plan::{Driver, Rendered};

use super::Request;
use super::server::{Dialect, Fault, Gathered, Refusal, Session, Settings, gather};
use crate::value::Datum;
use crate::{Error, ErrorKind};

/// Behind a pooler the process may by now serve someone else, so its statement must be ours.
const CANCEL: &str = "\
    SELECT pg_cancel_backend(pid) FROM pg_stat_activity
    WHERE pid = $1 AND (state = 'disabled' OR state = 'active' AND starts_with($2, query))";

/// With this the server notices by itself that we are gone, even if we never get to cancel.
const WATCH_CLIENT: &str = "SET client_connection_check_interval = 1000";

impl Dialect for Postgres {
    const DRIVER: Driver = Driver::Postgres;

    fn address(options: &PgConnectOptions) -> String {
        let tcp = || format!("{}:{}", options.get_host(), options.get_port());
        options.get_socket().map_or_else(tcp, |socket| socket.display().to_string())
    }

    async fn identify(connection: &mut PgConnection, settings: Option<&Settings>) -> sqlx::Result<Session> {
        if let Some(zone) = settings.and_then(|settings| settings.zone.as_deref()) {
            sqlx::query("SELECT set_config('TimeZone', $1, false)")
                .bind(zone)
                .execute(&mut *connection)
                .await?;
        }
        if settings.is_some() && connection.server_version_num() >= Some(140_000) {
            // A server on Windows refuses it.
            let _ = connection.execute(WATCH_CLIENT).await;
        }
        let pid: i32 = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(connection).await?;
        Ok(Session { id: pid.into(), ..Session::default() })
    }

    async fn control(connection: &mut PgConnection, sql: &'static str) -> sqlx::Result<()> {
        connection.execute(sql).await.map(drop)
    }

    async fn execute(
        connection: &mut PgConnection,
        _: i32,
        request: &Request,
        rendered: &Rendered,
        to_the_end: bool,
    ) -> Result<Gathered, Fault> {
        // From the connection's cache, after the first time.
        let statement = connection.prepare(AssertSqlSafe(rendered.text.as_str()).into_sql_str()).await?;
        let types = statement.parameters().and_then(Either::left).unwrap_or_default();
        if types.len() != rendered.binds.len() {
            return Err(Error::failed("the statement has `$n` markers of its own; write `:name`").into());
        }
        let mut arguments = PgArguments::default();
        for (bind, info) in rendered.binds.iter().zip(types) {
            let argument = request.argument(*bind, Driver::Postgres);
            let value = encode::Encoded::new(&argument, info)?;
            arguments.add(value).map_err(|error| argument.refused(error))?;
        }
        let read = |row: &PgRow, index: usize| match row
            .try_get_raw(index)
            .map_err(|error| error.to_string())?
            .as_bytes()
        {
            Ok(bytes) => decode::decode(bytes, row.columns()[index].type_info()),
            Err(_) => Ok(Datum::Null),
        };
        // By its text, since sqlx keeps the old columns of a statement that it is handed when the table has changed.
        let stream = connection.fetch_many(sqlx::query_with(statement.into_sql(), arguments));
        Ok(gather(stream, request, to_the_end, PgQueryResult::rows_affected, read).await?)
    }

    async fn cancel(connection: &mut PgConnection, session: &Session, sql: &str) -> sqlx::Result<()> {
        sqlx::query(CANCEL).bind(session.id).bind(sql).execute(connection).await.map(drop)
    }

    fn classify(error: &dyn DatabaseError) -> Refusal {
        let Some(error) = error.try_downcast_ref::<PgDatabaseError>() else {
            return Refusal::Other(ErrorKind::Failed);
        };
        match (error.code(), error.code().get(..2).unwrap_or_default()) {
            ("53300", _) => Refusal::Full,
            ("25006", _) => Refusal::ReadOnly,
            ("0A000", _) if error.routine() == Some("RevalidateCachedQuery") => Refusal::Stale,
            ("57014", _) if error.message().contains("timeout") => Refusal::Other(ErrorKind::Timeout),
            ("57014" | "08P01", _) => Refusal::Other(ErrorKind::Failed),
            (_, "08" | "57") => Refusal::Closing,
            // A lock that was not to be had, a deadlock, or a lack of resources.
            ("55P03", _) | (_, "40" | "53") => Refusal::Other(ErrorKind::Unavailable),
            ("42501", _) | (_, "28") => Refusal::Other(ErrorKind::Denied),
            _ => Refusal::Other(ErrorKind::Failed),
        }
    }
}
