//! What PostgreSQL and MySQL share: URLs, TLS, pools, and the way in which a statement runs.

mod borrowed;
mod catalog;
pub(super) mod connector;
mod fault;
mod flow;
mod gather;
mod lease;
mod lent;
mod locks;
mod retries;
mod run;
mod steps;
pub(super) mod tls;
pub(super) mod tunnel;
pub(super) mod url;

use std::sync::Arc;

pub(crate) use catalog::{Relation, Routine};
use connector::Connector;
pub(crate) use fault::{Fault, Refusal};
pub(super) use gather::{Gathered, gather};
pub(crate) use lease::Lease;
pub(super) use lent::run_on;
pub(crate) use locks::Protection;
use sqlx::Connection;
use sqlx::error::DatabaseError;
use toolwright_plan::policies::Name;
use toolwright_plan::{Driver, Isolation, Reading, Rendered, ServerVersion};

use super::Request;
use super::policies::PolicyGuard;
use super::transaction::Settings;
use crate::Result;

/// How many values one statement can have: both protocols count them in 16 bits.
pub(super) const MOST_VALUES: usize = 65_535;

pub(super) type Options<D> = <<D as sqlx::Database>::Connection as Connection>::Options;

/// A database server, with the connections to it.
pub(crate) struct Server<D: Dialect>(Arc<Connector<D>>);

impl<D: Dialect> Clone for Server<D> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<D: Dialect> Server<D> {
    pub fn at(url: &str, connections: usize) -> Result<Self> {
        Ok(Self(Arc::new(Connector::own(D::target(url)?, connections))))
    }

    pub fn of_pool(pool: sqlx::Pool<D>) -> Self {
        Self(Arc::new(Connector::borrowed(pool)))
    }
}

/// How a statement runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// By itself where that is safe, since it only reads.
    Read,
    /// In a read-only transaction.
    ReadOnly,
    /// The same for a query with a row limit; but by itself, where the session can be made read-only.
    Guarded,
    /// In a transaction that is committed once the result is known to be good.
    Write,
    /// By itself where that can be done, since a procedure may commit, which it cannot inside our transaction.
    Procedure,
}

impl Mode {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Procedure)
    }
}

/// A connection, with what is known of it and of where it leads.
pub(crate) struct Link<'a, D: Dialect> {
    pub connection: &'a mut D::Connection,
    pub session: &'a mut D::Session,
    pub target: &'a D::Target,
}

impl<D: Dialect> Link<'_, D> {
    pub fn reborrow(&mut self) -> Link<'_, D> {
        Link {
            connection: self.connection,
            session: self.session,
            target: self.target,
        }
    }
}

/// What differs between the servers.
pub(crate) trait Dialect: sqlx::Database {
    const DRIVER: Driver;
    /// Whether a procedure can commit only when no transaction is open around it.
    const CALLS_OUTSIDE_TRANSACTIONS: bool;

    /// The setting with which the server itself stops a statement after so many milliseconds.
    const TIMEOUT_SETTING: Option<&str> = None;

    /// The same for its wait for a lock, on a server that is slow to find a deadlock.
    const LOCK_TIMEOUT_SETTING: Option<&str> = None;
    /// How an application gets a transaction with [`Protection::Full`], for messages.
    const HOW_TO_SERIALIZE: &str;

    /// Where connections go, and how they are set up.
    type Target: Send + Sync;
    /// How the server knows one connection.
    type Session: Default + Send + Sync;

    fn target(url: &str) -> Result<Self::Target>;

    fn target_of_pool(pool: sqlx::Pool<Self>) -> Self::Target;

    /// Where the target leads, for messages.
    fn address(target: &Self::Target) -> String;

    /// What messages must leave out.
    fn password(target: &Self::Target) -> &str;

    /// Opens a connection: to the host of the session that it is `beside`, or else to the first that suits.
    fn connect(
        target: &Self::Target,
        beside: Option<&Self::Session>,
    ) -> impl Future<Output = sqlx::Result<(Self::Connection, Self::Session)>> + Send;

    /// Fills in the session of a connection of the application's, and says whether a transaction is open on it.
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

    /// Makes such a session read-only, or as it was before. It sends nothing if that is so already.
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

    /// The target of connections that the application lends us, of which nothing is known beforehand.
    fn lent_target() -> &'static Self::Target;

    /// As [`Self::inspect`], for a connection whose open transaction a call will join.
    fn inspect_lent(link: Link<'_, Self>) -> impl Future<Output = sqlx::Result<bool>> + Send {
        Self::inspect(link)
    }

    /// The isolation of the open transaction, if the server tells it.
    fn isolation(
        _: &mut Self::Connection,
    ) -> impl Future<Output = sqlx::Result<Option<Isolation>>> + Send {
        async { Ok(None) }
    }

    /// What the open transaction's isolation does for its reads.
    fn protection(
        connection: &mut Self::Connection,
    ) -> impl Future<Output = sqlx::Result<Protection>> + Send;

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
        async { Err(super::transaction::has_no_settings().into()) }
    }

    /// Runs a statement that has no arguments and no result.
    fn control(
        connection: &mut Self::Connection,
        sql: &'static str,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// Binds the arguments, runs the statement and [`gather`]s its rows.
    fn execute(
        link: Link<'_, Self>,
        request: &Request,
        rendered: &Rendered,
        mode: Mode,
    ) -> impl Future<Output = Result<Gathered, Fault>> + Send;

    /// Undoes what [`Self::execute`] changed in the session, before the application gets its connection back.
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

    /// The name of the constraint that a refusal is about.
    fn constraint(error: &dyn DatabaseError) -> Option<&str> {
        error.constraint()
    }

    /// What a refusal means.
    fn classify(error: &dyn DatabaseError) -> Refusal;
}
