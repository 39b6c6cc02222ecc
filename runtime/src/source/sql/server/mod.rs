//! What PostgreSQL and MySQL share: URLs, TLS, pools, and the way in which a statement runs.

mod app_connection;
mod app_pool;
mod catalog;
pub(super) mod connector;
mod dialect;
mod fault;
mod flow;
mod gather;
mod locks;
mod pooled;
#[cfg(feature = "query")]
pub(super) mod reader;
mod retries;
mod run;
mod steps;
pub(super) mod tls;
pub(super) mod tunnel;
pub(super) mod url;

use std::sync::Arc;

pub(super) use app_connection::run_on;
pub(crate) use catalog::{Relation, Routine};
use connector::Connector;
pub(crate) use dialect::SqlDialect;
pub(crate) use fault::{Fault, Refusal};
pub(super) use flow::serve_on;
pub(super) use gather::{Gathered, gather};
pub(crate) use locks::Protection;
pub(crate) use pooled::PooledConnection;
use sqlx::Connection;

use crate::Result;

/// How many values one statement can have: both protocols count them in 16 bits.
pub(super) const MOST_VALUES: usize = 65_535;

pub(super) type Options<D> = <<D as sqlx::Database>::Connection as Connection>::Options;

/// A database server, with the connections to it.
pub(crate) struct Server<D: SqlDialect>(Arc<Connector<D>>);

impl<D: SqlDialect> Clone for Server<D> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<D: SqlDialect> Server<D> {
    pub fn at(url: &str, connections: usize) -> Result<Self> {
        Ok(Self(Arc::new(Connector::own(
            D::config_of_url(url)?,
            connections,
        ))))
    }

    pub fn of_pool(pool: sqlx::Pool<D>) -> Self {
        Self(Arc::new(Connector::of_app_pool(pool)))
    }

    /// The same server through a second pool, if this one is the application's.
    #[cfg(all(feature = "postgres", feature = "vector"))]
    pub fn spare_of_app_pool(&self) -> Option<Self> {
        Some(Self(Arc::new(self.0.spare_of_app_pool()?)))
    }
}

/// How a statement runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// The statement only reads, and gets no transaction unless the connection needs one.
    Read,
    /// The statement runs in a read-only transaction.
    ReadOnly,
    /// A query with a row limit on a read-only datasource. It needs no transaction if the whole session can be made
    /// read-only, and otherwise gets a read-only one.
    Guarded,
    /// The statement runs in a transaction that is committed once the result is known to be good.
    Write,
    /// A procedure's call gets no transaction unless the connection needs one, since it could not commit inside one.
    Procedure,
}

impl Mode {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Procedure)
    }
}

/// A connection, with its session and the configuration that it was opened with.
pub(crate) struct Link<'a, D: SqlDialect> {
    pub connection: &'a mut D::Connection,
    pub session: &'a mut D::Session,
    pub config: &'a D::Config,
}

impl<D: SqlDialect> Link<'_, D> {
    pub fn reborrow(&mut self) -> Link<'_, D> {
        Link {
            connection: self.connection,
            session: self.session,
            config: self.config,
        }
    }
}
