//! MySQL and MariaDB.

mod decode;
mod encode;

use sqlx::error::DatabaseError;
use sqlx::mysql::{
    MySqlArguments, MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlQueryResult, MySqlRow,
};
use sqlx::{AssertSqlSafe, Column, Executor, MySql, Row};
use toolwright_plan::{Driver, Rendered};

use super::Request;
use super::server::{Dialect, Fault, Gathered, Refusal, Session, Settings, gather};
use crate::ErrorKind;
use crate::types::{DateTime, Timestamp};

const IDENTIFY: &str = "SELECT CAST(CONNECTION_ID() AS SIGNED), CAST(CONCAT(@@hostname, ':', @@port) AS CHAR), CAST(0 AS DECIMAL)";
const NO_SUCH_THREAD: u16 = 1094;

impl Dialect for MySql {
    const DRIVER: Driver = Driver::Mysql;

    fn address(options: &MySqlConnectOptions) -> String {
        let tcp = || format!("{}:{}", options.get_host(), options.get_port());
        options.get_socket().map_or_else(tcp, |socket| socket.display().to_string())
    }

    async fn identify(
        connection: &mut MySqlConnection,
        settings: Option<&Settings>,
    ) -> sqlx::Result<Session> {
        if let Some(settings) = settings {
            settings.apply(connection).await?;
        }
        let offset = settings.map_or(0, |settings| settings.offset);
        let row = sqlx::query(IDENTIFY).fetch_one(connection).await?;
        let decimal = row.try_column(2)?.type_info();
        encode::DECIMAL.get_or_init(|| decimal.clone());
        Ok(Session { id: row.try_get(0)?, server: row.try_get(1)?, offset })
    }

    async fn control(connection: &mut MySqlConnection, sql: &'static str) -> sqlx::Result<()> {
        connection.execute(sql).await.map(drop)
    }

    async fn execute(
        connection: &mut MySqlConnection,
        offset: i32,
        request: &Request,
        rendered: &Rendered,
        to_the_end: bool,
    ) -> Result<Gathered, Fault> {
        let mut arguments = MySqlArguments::default();
        for bind in &rendered.binds {
            let takes_number = bind.param >= request.arguments.len();
            encode::add(&mut arguments, &request.argument(*bind, Driver::Mysql), takes_number, offset)?;
        }
        let stream =
            connection.fetch_many(sqlx::query_with(AssertSqlSafe(rendered.text.as_str()), arguments));
        let planned = request.statement.sql.columns.as_deref().unwrap_or_default();
        let read = |row: &MySqlRow, index: usize| {
            decode::decode(row, index, planned.get(index).map(|field| &field.ty.kind), offset)
        };
        Ok(gather(stream, request, to_the_end, MySqlQueryResult::rows_affected, read).await?)
    }

    async fn cancel(connection: &mut MySqlConnection, session: &Session, _: &str) -> sqlx::Result<()> {
        let here = Self::identify(connection, None).await?;
        if here.server != session.server {
            return Err(sqlx::Error::Protocol("the URL now leads to another server".into()));
        }
        match connection.execute(AssertSqlSafe(format!("KILL CONNECTION {}", session.id))).await {
            Err(sqlx::Error::Database(error)) if number(&*error) == NO_SUCH_THREAD => Ok(()),
            killed => killed.map(drop),
        }
    }

    fn classify(error: &dyn DatabaseError) -> Refusal {
        match number(error) {
            1040 | 1203 | 1226 => Refusal::Full,
            1792 => Refusal::ReadOnly,
            // A shutdown, a killed connection, or one that was idle for too long.
            1053 | 1152..=1161 | 1927 | 4031 => Refusal::Closing,
            // A lock that was not to be had, a deadlock, a lack of resources, or an interruption by a shutdown.
            1021 | 1037 | 1041 | 1205 | 1213 | 1317 | 3572 => Refusal::Other(ErrorKind::Unavailable),
            1969 | 3024 => Refusal::Other(ErrorKind::Timeout),
            1044 | 1045 | 1142 | 1143 | 1227 | 1290 | 1370 | 1698 | 1836 => Refusal::Other(ErrorKind::Denied),
            _ => Refusal::Other(ErrorKind::Failed),
        }
    }
}

/// What a clock shows this many seconds after `time`. The zero date stays as it is.
fn later(time: DateTime, seconds: i32) -> DateTime {
    Timestamp::new(time, -seconds).map_or(time, Timestamp::utc)
}

fn number(error: &dyn DatabaseError) -> u16 {
    error.try_downcast_ref::<MySqlDatabaseError>().map_or(0, MySqlDatabaseError::number)
}
