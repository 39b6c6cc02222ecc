//! PostgreSQL. The server says what type each parameter has, and values travel in its binary forms.

mod catalog;
pub(super) mod columns;
mod connect;
mod cursor;
mod decode;
mod encode;
mod execute;
mod literal;
mod numeric;
mod planned;
mod pooler;
mod prepared;
#[cfg(feature = "query")]
mod query;
mod session;
mod settings;
mod tenants;
mod tunnel;
mod url;
mod wire;

use std::sync::LazyLock;

use futures_util::future::BoxFuture;
use secrecy::ExposeSecret;
use sqlx::error::DatabaseError;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgDatabaseError};
use sqlx::{Executor, PgPool, Postgres};
use toolwright_plan::policies::Name;
use toolwright_plan::{
    ConstraintName, ConstraintSort, Driver, Isolation, Reading, Rendered, ServerVersion,
};

use self::connect::PostgresConfig;
use self::session::Session;
use super::Request;
use super::policies::PolicyGuard;
use super::server::{
    Fault, Gathered, Link, Mode, Protection, Refusal, Relation, Routine, SqlDialect,
};
use super::transaction::Settings;
use crate::{ErrorKind, Result};

impl SqlDialect for Postgres {
    const DRIVER: Driver = Driver::Postgres;
    const CALLS_OUTSIDE_TRANSACTIONS: bool = true;
    const TIMEOUT_SETTING: Option<&str> = Some("statement_timeout");
    const LOCK_TIMEOUT_SETTING: Option<&str> = Some("lock_timeout");
    const HOW_TO_SERIALIZE: &str =
        r#"begin your transaction with `begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE")`"#;
    const REPEATABLE_READ: Protection = Protection::Snapshot;

    type Config = PostgresConfig;
    type Session = Session;

    fn config_of_url(url: &str) -> Result<PostgresConfig> {
        url::config_of_url(url)
    }

    fn config_of_pool(pool: PgPool) -> PostgresConfig {
        PostgresConfig {
            pool: Some(pool),
            ..PostgresConfig::default()
        }
    }

    fn address(config: &PostgresConfig) -> String {
        config.address()
    }

    fn password(config: &PostgresConfig) -> &str {
        config.password.expose_secret()
    }

    #[cfg(feature = "query")]
    fn login(config: &PostgresConfig) -> Option<super::query::Login> {
        config.login()
    }

    #[cfg(feature = "query")]
    fn reader(server: super::Server<Self>) -> Box<dyn super::query::Reader> {
        Box::new(server)
    }

    async fn connect(
        config: &PostgresConfig,
        beside: Option<&Session>,
    ) -> sqlx::Result<(PgConnection, Session)> {
        config.connect(beside).await
    }

    async fn inspect(link: Link<'_, Self>) -> sqlx::Result<bool> {
        session::inspect(link).await
    }

    /// sqlx sends `extra_float_digits` by default, and PgBouncer refuses it by default.
    fn spare_options(options: PgConnectOptions) -> PgConnectOptions {
        options.extra_float_digits(None)
    }

    fn needs_transaction(session: &Session) -> bool {
        session.is_pooled
    }

    fn can_guard(session: &Session) -> bool {
        !session.is_pooled
    }

    async fn guard(link: Link<'_, Self>, is_on: bool) -> sqlx::Result<()> {
        if link.session.is_guarded == is_on {
            Ok(())
        } else {
            Box::pin(session::guard(link, is_on)).await
        }
    }

    async fn begin(
        link: Link<'_, Self>,
        read_only: bool,
        isolation: Option<Isolation>,
    ) -> sqlx::Result<()> {
        session::begin_isolated(link, read_only, isolation).await
    }

    fn begin_sql(read_only: bool, isolation: Option<Isolation>) -> String {
        let level = isolation
            .map(|isolation| format!(" ISOLATION LEVEL {}", isolation.sql()))
            .unwrap_or_default();
        format!(
            "START TRANSACTION{level}{};",
            if read_only { " READ ONLY" } else { "" }
        )
    }

    fn app_connection_config() -> &'static PostgresConfig {
        static CONFIG: LazyLock<PostgresConfig> = LazyLock::new(PostgresConfig::default);
        &CONFIG
    }

    async fn inspect_app_connection(link: Link<'_, Self>) -> sqlx::Result<bool> {
        session::inspect_app_connection(link).await
    }

    async fn isolation(connection: &mut PgConnection) -> sqlx::Result<Option<Isolation>> {
        let level: String = sqlx::Row::try_get(
            &connection.fetch_one("SHOW transaction_isolation").await?,
            0,
        )?;
        let stricter = [Isolation::RepeatableRead, Isolation::Serializable];
        Ok(stricter
            .into_iter()
            .find(|known| level.eq_ignore_ascii_case(known.sql()))
            .or(Some(Isolation::ReadCommitted)))
    }

    fn locking_clause(reading: Reading) -> Option<&'static str> {
        match reading {
            // `FOR UPDATE` would also hold up each insert of a row that refers to these.
            // Of two clauses, the stronger holds.
            Reading::Rows | Reading::Shared => Some("FOR NO KEY UPDATE"),
            Reading::Combined | Reading::Unlockable => None,
        }
    }

    async fn lock_table(link: Link<'_, Self>, name: &Name) -> sqlx::Result<bool> {
        catalog::lock_table(link, name).await
    }

    async fn relation(link: Link<'_, Self>, name: &Name) -> sqlx::Result<Relation> {
        catalog::relation(link, name).await
    }

    async fn routine(link: Link<'_, Self>, name: &Name) -> sqlx::Result<Option<Routine>> {
        catalog::routine(link, name).await
    }

    async fn set(
        link: Link<'_, Self>,
        settings: &Settings,
        guard: Option<&PolicyGuard>,
    ) -> Result<Settings, Fault> {
        tenants::set(link, settings, guard).await
    }

    async fn control(connection: &mut PgConnection, sql: &'static str) -> sqlx::Result<()> {
        connection.execute(sql).await.map(drop)
    }

    fn execute(
        link: Link<'_, Self>,
        request: &Request,
        rendered: &Rendered,
        mode: Mode,
    ) -> impl Future<Output = Result<Gathered, Fault>> + Send {
        execute::execute(link, request, rendered, mode)
    }

    async fn cancel(link: Link<'_, Self>, closed: &Session) -> sqlx::Result<()> {
        session::cancel(link.connection, closed).await
    }

    fn version(link: Link<'_, Self>) -> Option<ServerVersion> {
        // 9.6.1 is 90601, and 16.4 is 160004.
        let number = link.connection.server_version_num()?;
        ServerVersion::of_postgres(&format!("{}.{}", number / 10_000, number / 100 % 100))
    }

    fn broken_constraint(error: &dyn DatabaseError) -> Option<ConstraintName> {
        let error = error.try_downcast_ref::<sqlx::postgres::PgDatabaseError>()?;
        // Other errors name a constraint too, such as that for a value too long for an index.
        let sort = match error.code() {
            "23505" | "23P01" => ConstraintSort::Key,
            "23503" | "23001" => ConstraintSort::ForeignKey,
            "23514" => ConstraintSort::Check,
            _ => return None,
        };
        Some(ConstraintName {
            schema: error.schema().map(String::from),
            table: error.table().or(error.data_type()).map(String::from),
            ..ConstraintName::new(sort, error.constraint()?)
        })
    }

    fn classify(error: &dyn DatabaseError) -> Refusal {
        let Some(error) = error.try_downcast_ref::<PgDatabaseError>() else {
            return Refusal::Other(ErrorKind::Failed);
        };
        match (error.code(), error.code().get(..2).unwrap_or_default()) {
            // PgBouncer has one code for all of its own errors, and unlike a server names no routine.
            ("08P01", _) if error.routine().is_none() => classify_pooler(error.message()),
            ("53300", _) => Refusal::Full,
            ("40001" | "40P01", _) => Refusal::Conflict,
            // `NOWAIT` has the same code.
            ("55P03", _) if error.routine() == Some("ProcessInterrupts") => Refusal::LockTimeout,
            ("25006", _) => Refusal::ReadOnly,
            ("57014", _) if error.message().contains("timeout") => {
                Refusal::Other(ErrorKind::Timeout)
            }
            ("57014", _) => Refusal::Cancelled,
            ("08P01", _) => Refusal::Other(ErrorKind::Failed),
            (_, "08" | "57") => Refusal::Closing,
            // A lock that was not to be had, or a lack of resources.
            ("55P03", _) | (_, "40" | "53") => Refusal::Other(ErrorKind::Unavailable),
            ("42501", _) | (_, "28") => Refusal::Other(ErrorKind::Denied),
            _ => Refusal::Other(ErrorKind::Failed),
        }
    }
}

fn classify_pooler(message: &str) -> Refusal {
    if message.starts_with("unsupported startup parameter") {
        Refusal::StartupParameter
    } else if message.starts_with("no more connections allowed") {
        Refusal::Full
    } else if message.contains("authentication failed") || message.contains("no such user") {
        Refusal::Other(ErrorKind::Denied)
    } else {
        Refusal::Closing
    }
}

fn is_about_connection(error: &dyn DatabaseError) -> bool {
    matches!(Postgres::classify(error), Refusal::Closing | Refusal::Full)
}

fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    error
        .as_database_error()
        .and_then(|error| error.code())
        .is_some_and(|code| codes.contains(&&*code))
}

/// A connection as a tool would get it, for a program that asks the server about statements and runs none.
pub struct PostgresConnection {
    /// It keeps no prepared statement.
    pub connection: PgConnection,
    /// Opens a read-only transaction that has the URL's settings.
    pub begin: String,
    /// Whether a question must be inside such a transaction.
    pub is_pooled: bool,
}

impl PostgresConnection {
    /// The outer error is a fault of the URL. Unboxed, the whole login would be compiled again in the caller's crate.
    pub fn open(url: &str) -> BoxFuture<'_, Result<sqlx::Result<Self>>> {
        Box::pin(async {
            let mut config = url::config_of_url(url)?;
            config
                .hosts
                .iter_mut()
                .for_each(connect::Host::disable_statement_cache);
            Ok(config
                .connect(None)
                .await
                .map(|(connection, session)| Self {
                    connection,
                    begin: session::begin_sql(&config, &session, true, None),
                    is_pooled: session.is_pooled,
                }))
        })
    }
}
