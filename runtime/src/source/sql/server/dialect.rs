//! What differs between PostgreSQL and MySQL.

use sqlx::error::DatabaseError;
use toolwright_plan::policies::Name;
use toolwright_plan::{ConstraintName, Driver, Isolation, Reading, Rendered, ServerVersion};

use super::{Fault, Gathered, Link, Mode, Options, Protection, Refusal, Relation, Routine};
use crate::Result;
use crate::source::sql::Request;
use crate::source::sql::policies::PolicyGuard;
use crate::source::sql::transaction::{Settings, has_no_settings};

/// What the shared code needs from one kind of server.
pub(crate) trait SqlDialect: sqlx::Database {
    const DRIVER: Driver;
    /// Whether a procedure can commit only when no transaction is open around it.
    const CALLS_OUTSIDE_TRANSACTIONS: bool;

    /// The setting with which the server itself stops a statement after so many milliseconds.
    const TIMEOUT_SETTING: Option<&str> = None;

    /// The setting that limits a statement's wait for a lock, on a server that is slow to find a deadlock.
    const LOCK_TIMEOUT_SETTING: Option<&str> = None;
    /// How an application gets a transaction with [`Protection::Full`], for messages.
    const HOW_TO_SERIALIZE: &str;
    /// What `REPEATABLE READ` does for a transaction's reads.
    const REPEATABLE_READ: Protection;

    /// Where connections go, and how they are set up.
    type Config: Send + Sync;
    /// What is known of one connection, such as the id that cancels its statement.
    type Session: Default + Send + Sync;

    fn config_of_url(url: &str) -> Result<Self::Config>;

    fn config_of_pool(pool: sqlx::Pool<Self>) -> Self::Config;

    /// The server's address, for messages.
    fn address(config: &Self::Config) -> String;

    /// The password, so that messages can leave it out.
    fn password(config: &Self::Config) -> &str;

    /// Who logs in, and where.
    #[cfg(feature = "query")]
    fn login(config: &Self::Config) -> Option<crate::source::sql::query::Login>;

    /// `server` as what runs the statements of `query` tools.
    #[cfg(feature = "query")]
    fn reader(server: super::Server<Self>) -> Box<dyn crate::source::sql::query::Reader>;

    /// Opens a connection: to the host of the session that it is `beside`, or else to the first that suits.
    fn connect(
        config: &Self::Config,
        beside: Option<&Self::Session>,
    ) -> impl Future<Output = sqlx::Result<(Self::Connection, Self::Session)>> + Send;

    /// Fills in the session of a connection of the application's pool, and says whether a transaction is open on it.
    fn inspect(link: Link<'_, Self>) -> impl Future<Output = sqlx::Result<bool>> + Send;

    /// The options of the application's pool, for more connections like its own.
    fn spare_options(options: Options<Self>) -> Options<Self> {
        options
    }

    /// Whether even a read must run in a transaction on this connection.
    fn needs_transaction(session: &Self::Session) -> bool;

    /// Whether a session of our own can be made read-only, and each statement can check that it still is.
    fn can_guard(_: &Self::Session) -> bool {
        false
    }

    /// Makes a session that [`Self::can_guard`] read-only, or undoes that. It sends nothing if that is so already.
    fn guard(_: Link<'_, Self>, _is_on: bool) -> impl Future<Output = sqlx::Result<()>> + Send {
        async { Ok(()) }
    }

    fn begin(
        link: Link<'_, Self>,
        read_only: bool,
        isolation: Option<Isolation>,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// The statements that open a transaction, and nothing more.
    fn begin_sql(read_only: bool, isolation: Option<Isolation>) -> String;

    /// The configuration to assume for a connection that the application passes to `call_in`.
    fn app_connection_config() -> &'static Self::Config;

    /// Fills in the session of a connection that is passed to `call_in`, and says whether a transaction is open on it.
    fn inspect_app_connection(
        link: Link<'_, Self>,
    ) -> impl Future<Output = sqlx::Result<bool>> + Send {
        Self::inspect(link)
    }

    /// The isolation of a transaction that we did not give one. `None` is less than `READ COMMITTED`.
    fn isolation(
        connection: &mut Self::Connection,
    ) -> impl Future<Output = sqlx::Result<Option<Isolation>>> + Send;

    /// What that isolation does for the transaction's reads.
    fn protection(
        connection: &mut Self::Connection,
    ) -> impl Future<Output = sqlx::Result<Protection>> + Send {
        async { Ok(Protection::at::<Self>(Self::isolation(connection).await?)) }
    }

    /// What makes a query of this sort lock its rows, if anything does.
    fn locking_clause(reading: Reading) -> Option<&'static str>;

    /// Keeps other writers out of a table until the transaction ends. Says whether that could be done.
    fn lock_table(_: Link<'_, Self>, _: &Name) -> impl Future<Output = sqlx::Result<bool>> + Send {
        async { Ok(false) }
    }

    /// What the table or view of this name is.
    fn relation(
        link: Link<'_, Self>,
        name: &Name,
    ) -> impl Future<Output = sqlx::Result<Relation>> + Send;

    /// What the function or procedure of this name does, if it is the application's own and may use a table.
    fn routine(
        link: Link<'_, Self>,
        name: &Name,
    ) -> impl Future<Output = sqlx::Result<Option<Routine>>> + Send;

    /// Gives the open transaction `settings`, and returns those that would undo that.
    /// With a guard, it denies a call that row-level security does not bind under them.
    fn set(
        _: Link<'_, Self>,
        _settings: &Settings,
        _: Option<&PolicyGuard>,
    ) -> impl Future<Output = Result<Settings, Fault>> + Send {
        async { Err(has_no_settings().into()) }
    }

    /// Runs a statement that has no arguments and no result.
    fn control(
        connection: &mut Self::Connection,
        sql: &'static str,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// Binds the arguments, runs the statement and [`gather`](super::gather())s its rows.
    fn execute(
        link: Link<'_, Self>,
        request: &Request,
        rendered: &Rendered,
        mode: Mode,
    ) -> impl Future<Output = Result<Gathered, Fault>> + Send;

    /// Lifts the limit on rows that [`Self::execute`] may have left in the session.
    fn lift_row_limit(_: Link<'_, Self>) -> impl Future<Output = sqlx::Result<()>> + Send {
        async { Ok(()) }
    }

    /// Undoes what [`Self::inspect`] and [`Self::execute`] changed in the session, before the application gets its connection back.
    fn restore(_: Link<'_, Self>) -> impl Future<Output = sqlx::Result<()>> + Send {
        async { Ok(()) }
    }

    /// Stops what `closed` was running when we closed its connection, and nothing else.
    fn cancel(
        link: Link<'_, Self>,
        closed: &Self::Session,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// The server's major release, as it was told when the connection was set up or inspected.
    fn version(link: Link<'_, Self>) -> Option<ServerVersion>;

    /// The constraint that a refused write has broken, as far as the error names it.
    fn broken_constraint(error: &dyn DatabaseError) -> Option<ConstraintName>;

    /// What a refusal means.
    fn classify(error: &dyn DatabaseError) -> Refusal;
}
