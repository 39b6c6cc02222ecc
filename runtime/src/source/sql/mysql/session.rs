//! A connection's settings, and how the server knows it.

use futures_util::TryStreamExt;
use sqlx::mysql::{MySqlConnection, MySqlRow};
use sqlx::{AssertSqlSafe, Column, Executor, MySql, Row};
use toolwright_plan::ServerVersion;

use super::connect::MysqlConfig;
use super::{encode, has_number};
use crate::source::sql::server::Link;

/// Ids start again at each restart. `UUID_SHORT()` has the second at which the server started, above a
/// counter of 24 bits.
const IDENTIFY: &str = "\
    SELECT CAST(CONNECTION_ID() AS SIGNED), CAST(CONCAT(@@hostname, ':', @@port) AS CHAR),
           CAST(UUID_SHORT() AS UNSIGNED), CAST(@@sql_select_limit AS UNSIGNED), CAST(@@autocommit AS SIGNED),
           CAST(0 AS DECIMAL), CAST(VERSION() AS CHAR), CAST(@@max_allowed_packet AS UNSIGNED),
           CAST(@@group_concat_max_len AS UNSIGNED), CAST(0 /*M! + @@max_recursive_iterations */ AS UNSIGNED) LIMIT 1";

/// By default a server cuts `GROUP_CONCAT`, and MariaDB also `JSON_ARRAYAGG`, with only a warning: MySQL at 1,024 bytes.
/// This is the most that MariaDB takes, and the most that `max_allowed_packet` can be.
///
/// MariaDB, which alone reads the comment, likewise ends a recursive query after 1,000 rounds. The time-out ends an endless one.
const WHOLE_AGGREGATES: &str =
    "group_concat_max_len = 1073741824 /*M! , max_recursive_iterations = 4294967295 */";

/// A savepoint outlives its statement only inside a transaction. MySQL has no variable that would tell.
const PROBE_TRANSACTION: &str = "SAVEPOINT toolwright_probe; RELEASE SAVEPOINT toolwright_probe";

const NO_SUCH_THREAD: u16 = 1094;
const NO_SUCH_SAVEPOINT: u16 = 1305;

#[derive(Default)]
pub(crate) struct Session {
    /// The index of its host in the URL.
    pub(super) host: usize,
    pub(super) id: i64,
    /// Tells this server from another at the same address.
    pub(super) server: String,
    /// The server's `UUID_SHORT()` when this session was identified.
    pub(super) serial: u64,
    pub(super) version: Option<ServerVersion>,
    pub(super) autocommit: bool,
    /// `max_allowed_packet`.
    pub(super) packet_bytes: u64,
    /// `sql_select_limit` as it was at first, and as it is.
    pub(super) own_limit: u64,
    pub(super) limit: u64,
    /// `net_write_timeout` as it was, if a stream has raised it.
    pub(super) own_write_timeout: Option<u64>,
    /// `group_concat_max_len` as it was at first, and whether it is now [`WHOLE_AGGREGATES`].
    pub(super) own_aggregate_bytes: u64,
    pub(super) has_whole_aggregates: bool,
    /// MariaDB's `max_recursive_iterations` as it was at first.
    pub(super) own_recursions: u64,
}

fn session_of(row: &MySqlRow) -> sqlx::Result<Session> {
    let decimal = row.try_column(5)?.type_info();
    encode::DECIMAL.get_or_init(|| decimal.clone());
    let limit = row.try_get(3)?;
    Ok(Session {
        host: 0,
        id: row.try_get(0)?,
        server: row.try_get(1)?,
        serial: row.try_get(2)?,
        version: ServerVersion::of_mysql(row.try_get(6)?),
        autocommit: row.try_get::<i64, _>(4)? == 1,
        packet_bytes: row.try_get(7)?,
        own_limit: limit,
        limit,
        own_write_timeout: None,
        own_aggregate_bytes: row.try_get(8)?,
        own_recursions: row.try_get(9)?,
        // Both `set_up` and `inspect` see to that.
        has_whole_aggregates: true,
    })
}

/// Prepares a new connection of ours.
pub(super) async fn set_up(
    connection: &mut MySqlConnection,
    config: &MysqlConfig,
) -> sqlx::Result<Session> {
    let (sign, minutes) = (
        if config.offset < 0 { '-' } else { '+' },
        config.offset.abs() / 60,
    );
    let mut set = format!(
        "SET time_zone = '{sign}{:02}:{:02}', autocommit = 1, {WHOLE_AGGREGATES}",
        minutes / 60,
        minutes % 60
    );
    // With another collation than the database's, `CAST(.. AS CHAR)` cannot be compared with a column.
    if !config.has_collation {
        let collation = connection
            .fetch_one("SELECT CAST(@@collation_database AS CHAR)")
            .await?;
        let collation: &str = collation.try_get(0)?;
        let is_name = collation
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_name && collation.starts_with("utf8mb4_") {
            // Not `collation_connection`, which on MariaDB would leave the arguments with the old one.
            set += &format!(", NAMES utf8mb4 COLLATE {collation}");
        }
    }
    connection.execute(AssertSqlSafe(set)).await?;
    session_of(&connection.fetch_one(IDENTIFY).await?)
}

/// Fills in the session of a connection of the application's, and says whether a transaction is open on it.
/// Until [`restore`], the server cuts no aggregate short on it.
pub(super) async fn inspect(link: Link<'_, MySql>) -> sqlx::Result<bool> {
    let statements = format!("{IDENTIFY}; SET {WHOLE_AGGREGATES}; {PROBE_TRANSACTION}");
    let mut rows = link.connection.fetch(AssertSqlSafe(statements));
    *link.session = session_of(&rows.try_next().await?.ok_or(sqlx::Error::RowNotFound)?)?;
    match rows.try_next().await {
        Err(error) if has_number(&error, NO_SUCH_SAVEPOINT) => Ok(false),
        released => released.map(|_| true),
    }
}

/// Has the server stop a query at this many rows, or else where it did at first.
///
/// The protocol cannot stop a result short, other than by giving up the connection.
pub(super) async fn limit_rows(link: Link<'_, MySql>, rows: Option<u64>) -> sqlx::Result<()> {
    let limit = rows.unwrap_or(link.session.own_limit);
    if link.session.limit != limit {
        link.connection
            .execute(AssertSqlSafe(format!("SET sql_select_limit = {limit}")))
            .await?;
        link.session.limit = limit;
    }
    Ok(())
}

/// Lifts the limit on aggregates again, for a call that runs once more after [`restore`].
pub(super) async fn keep_aggregates_whole(link: Link<'_, MySql>) -> sqlx::Result<()> {
    if !link.session.has_whole_aggregates {
        let set = AssertSqlSafe(format!("SET {WHOLE_AGGREGATES}"));
        link.connection.execute(set).await?;
        link.session.has_whole_aggregates = true;
    }
    Ok(())
}

/// Has the server wait as long as it can for a stream's reader. By default it hangs up after a minute.
pub(super) async fn wait_for_reader(link: Link<'_, MySql>) -> sqlx::Result<()> {
    if link.session.own_write_timeout.is_some() {
        return Ok(());
    }
    let raise =
        "SELECT CAST(@@net_write_timeout AS UNSIGNED) LIMIT 1; SET net_write_timeout = 31536000";
    let before = link.connection.fetch_all(raise).await?.pop();
    link.session.own_write_timeout = Some(before.ok_or(sqlx::Error::RowNotFound)?.try_get(0)?);
    Ok(())
}

/// Puts back each variable that a call has changed on a connection of the application's.
pub(super) async fn restore(link: Link<'_, MySql>) -> sqlx::Result<()> {
    let session = link.session;
    let mut set = format!(
        "SET sql_select_limit = {}, group_concat_max_len = {} /*M! , max_recursive_iterations = {} */",
        session.own_limit, session.own_aggregate_bytes, session.own_recursions
    );
    if let Some(seconds) = session.own_write_timeout.take() {
        set += &format!(", net_write_timeout = {seconds}");
    }
    link.connection.execute(AssertSqlSafe(set)).await?;
    session.limit = session.own_limit;
    session.has_whole_aggregates = false;
    Ok(())
}

pub(super) async fn cancel(link: Link<'_, MySql>, closed: &Session) -> sqlx::Result<()> {
    if link.session.server != closed.server {
        return Err(sqlx::Error::Protocol(
            "the URL now leads to another server".into(),
        ));
    }
    // The statement ended with the server that ran it, and its id may now be a stranger's.
    // The counter only rises while a server runs, which tells of a restart within the same second too.
    if link.session.serial >> 24 != closed.serial >> 24 || link.session.serial <= closed.serial {
        return Ok(());
    }
    match link
        .connection
        .execute(AssertSqlSafe(format!("KILL CONNECTION {}", closed.id)))
        .await
    {
        Err(error) if has_number(&error, NO_SUCH_THREAD) => Ok(()),
        killed => killed.map(drop),
    }
}
