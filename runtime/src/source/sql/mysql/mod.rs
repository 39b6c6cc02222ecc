//! MySQL and MariaDB.

mod catalog;
pub(super) mod columns;
mod connect;
mod constraint;
mod decode;
mod encode;
mod nested;
#[cfg(feature = "query")]
mod query;
mod session;
mod tunnel;

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::BoxFuture;
use secrecy::ExposeSecret;
use sqlx::error::DatabaseError;
use sqlx::mysql::{
    MySqlArguments, MySqlConnection, MySqlDatabaseError, MySqlQueryResult, MySqlRow,
};
use sqlx::{AssertSqlSafe, Executor, MySql, MySqlPool};
use toolwright_plan::policies::Name;
use toolwright_plan::{
    BindRole, ConstraintName, Driver, Isolation, Reading, Rendered, ServerVersion, Verb,
};

use self::connect::MysqlConfig;
use self::session::Session;
use super::Request;
use super::server::{
    Fault, Gathered, Link, Mode, Protection, Refusal, Relation, Routine, SqlDialect, gather,
};
use crate::types::{DateTime, Timestamp};
use crate::{ErrorKind, Result};

/// A connection as a tool would get it, for a program that asks the server about statements and runs none.
///
/// The outer error is a fault of the URL. Unboxed, the whole login would be compiled again in the caller's crate.
pub fn connect_to_mysql(url: &str) -> BoxFuture<'_, Result<sqlx::Result<MySqlConnection>>> {
    Box::pin(async {
        Ok(MysqlConfig::of_url(url)?
            .connect(None)
            .await
            .map(|(connection, _)| connection))
    })
}

impl SqlDialect for MySql {
    const DRIVER: Driver = Driver::Mysql;
    const CALLS_OUTSIDE_TRANSACTIONS: bool = false;
    const HOW_TO_SERIALIZE: &str = "run `SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE` before you begin your transaction";
    const REPEATABLE_READ: Protection = Protection::LockedRanges;

    type Config = MysqlConfig;
    type Session = Session;

    fn config_of_url(url: &str) -> Result<MysqlConfig> {
        MysqlConfig::of_url(url)
    }

    fn config_of_pool(pool: MySqlPool) -> MysqlConfig {
        MysqlConfig::of_pool(pool)
    }

    fn address(config: &MysqlConfig) -> String {
        config.address()
    }

    fn password(config: &MysqlConfig) -> &str {
        config.password.expose_secret()
    }

    #[cfg(feature = "query")]
    fn login(config: &MysqlConfig) -> Option<super::query::Login> {
        config.login()
    }

    #[cfg(feature = "query")]
    fn reader(server: super::Server<Self>) -> Box<dyn super::query::Reader> {
        Box::new(server)
    }

    async fn connect(
        config: &MysqlConfig,
        beside: Option<&Session>,
    ) -> sqlx::Result<(MySqlConnection, Session)> {
        config.connect(beside).await
    }

    async fn inspect(link: Link<'_, Self>) -> sqlx::Result<bool> {
        session::inspect(link).await
    }

    /// Without autocommit, a read would open a transaction and leave it open.
    fn needs_transaction(session: &Session) -> bool {
        !session.autocommit
    }

    async fn begin(
        link: Link<'_, Self>,
        read_only: bool,
        isolation: Option<Isolation>,
    ) -> sqlx::Result<()> {
        link.connection
            .execute(AssertSqlSafe(Self::begin_sql(read_only, isolation)))
            .await
            .map(drop)
    }

    fn begin_sql(read_only: bool, isolation: Option<Isolation>) -> String {
        let level = isolation
            .map(|isolation| format!("SET TRANSACTION ISOLATION LEVEL {}; ", isolation.sql()));
        format!(
            "{}START TRANSACTION{}",
            level.unwrap_or_default(),
            if read_only { " READ ONLY" } else { "" }
        )
    }

    fn app_connection_config() -> &'static MysqlConfig {
        static CONFIG: LazyLock<MysqlConfig> = LazyLock::new(MysqlConfig::default);
        &CONFIG
    }

    async fn isolation(connection: &mut MySqlConnection) -> sqlx::Result<Option<Isolation>> {
        catalog::isolation(connection).await
    }

    /// A query with this clause also reads the newest rows, and not those of the transaction's snapshot.
    fn locking_clause(reading: Reading) -> Option<&'static str> {
        match reading {
            Reading::Rows | Reading::Combined => Some("FOR UPDATE"),
            // It takes no second clause. The share lock keeps the rows as they are, and a deadlock is found at once.
            Reading::Shared => Some(""),
            Reading::Unlockable => None,
        }
    }

    async fn relation(link: Link<'_, Self>, name: &Name) -> sqlx::Result<Relation> {
        catalog::relation(link.connection, name).await
    }

    async fn routine(link: Link<'_, Self>, name: &Name) -> sqlx::Result<Option<Routine>> {
        catalog::routine(link.connection, name).await
    }

    async fn control(connection: &mut MySqlConnection, sql: &'static str) -> sqlx::Result<()> {
        connection.execute(sql).await.map(drop)
    }

    async fn execute(
        mut link: Link<'_, Self>,
        request: &Request,
        rendered: &Rendered,
        mode: Mode,
    ) -> Result<Gathered, Fault> {
        let (sql, offset) = (&request.statement.sql, link.config.offset);
        let mut arguments = MySqlArguments::default();
        for bind in &rendered.binds {
            let takes_number = matches!(bind.role, BindRole::Number | BindRole::Given);
            encode::add(
                &mut arguments,
                &request.argument(*bind),
                takes_number,
                offset,
            )?;
        }
        let rows = request
            .rows_to_fetch()
            .filter(|_| sql.verb == Verb::Query && !mode.writes());
        session::limit_rows(link.reborrow(), rows).await?;
        session::keep_aggregates_whole(link.reborrow()).await?;
        if request.is_stream() {
            Box::pin(session::wait_for_reader(link.reborrow())).await?;
        }
        // A procedure can commit our transaction.
        request.set_may_be_applied(sql.verb == Verb::Call && mode.writes());
        let query = sqlx::query_with(AssertSqlSafe(rendered.text.as_str()), arguments);
        let planned = sql.columns.as_deref().unwrap_or_default();
        let packet_bytes = link.session.packet_bytes;
        let read = |row: &MySqlRow, index: usize, room: usize| {
            decode::require_whole(row, index, packet_bytes)?;
            if sql.nested.is_some()
                && let Some(value) = nested::decode(row, index, sql, offset, room)?
            {
                return Ok(value);
            }
            decode::decode(
                row,
                index,
                planned.get(index).map(|field| &field.ty.kind),
                offset,
                room,
            )
        };
        let stream = link.connection.fetch_many(query);
        let affected = |done: &MySqlQueryResult| {
            request.inserted_id.store(done.last_insert_id(), Relaxed);
            done.rows_affected()
        };
        let mut gathered = gather(stream, request, mode.writes(), affected, read).await?;
        if gathered.is_over
            && gathered.result.is_ok()
            && nested::has_optional_object(sql)
            && Box::pin(nested::has_dropped_json(link.connection)).await?
        {
            gathered.result = Err(crate::Error::failed(format_args!(
                "the result holds {}",
                decode::CUT_SHORT
            )));
        }
        Ok(gathered)
    }

    async fn lift_row_limit(link: Link<'_, Self>) -> sqlx::Result<()> {
        session::limit_rows(link, None).await
    }

    async fn restore(link: Link<'_, Self>) -> sqlx::Result<()> {
        session::restore(link).await
    }

    async fn cancel(link: Link<'_, Self>, closed: &Session) -> sqlx::Result<()> {
        session::cancel(link, closed).await
    }

    fn version(link: Link<'_, Self>) -> Option<ServerVersion> {
        link.session.version
    }

    fn broken_constraint(error: &dyn DatabaseError) -> Option<ConstraintName> {
        constraint::in_message(number(error), error.message())
    }

    fn classify(error: &dyn DatabaseError) -> Refusal {
        match number(error) {
            1040 | 1203 | 1226 => Refusal::Full,
            // A deadlock, or a row that has changed since the snapshot under MariaDB's `innodb_snapshot_isolation`.
            1213 | 1020 => Refusal::Conflict,
            1792 => Refusal::ReadOnly,
            // A shutdown, a killed connection, or one that was idle for too long.
            1053 | 1152..=1161 | 1927 | 4031 => Refusal::Closing,
            // A lock that was not to be had, a lack of resources, or an interruption by a shutdown.
            1021 | 1037 | 1041 | 1205 | 1317 | 3572 => Refusal::Other(ErrorKind::Unavailable),
            1969 | 3024 => Refusal::Other(ErrorKind::Timeout),
            1044 | 1045 | 1142 | 1143 | 1227 | 1290 | 1370 | 1698 | 1836 => {
                Refusal::Other(ErrorKind::Denied)
            }
            _ => Refusal::Other(ErrorKind::Failed),
        }
    }
}

/// What a clock shows this many seconds after `time`. The zero date stays as it is.
fn later(time: DateTime, seconds: i32) -> DateTime {
    Timestamp::new(time, -seconds).map_or(time, Timestamp::utc)
}

fn number(error: &dyn DatabaseError) -> u16 {
    error
        .try_downcast_ref::<MySqlDatabaseError>()
        .map_or(0, MySqlDatabaseError::number)
}

fn has_number(error: &sqlx::Error, wanted: u16) -> bool {
    error
        .as_database_error()
        .is_some_and(|error| number(error) == wanted)
}
