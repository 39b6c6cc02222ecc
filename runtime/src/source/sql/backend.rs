//! What the rest knows of a database, and the one place that picks it by a URL.

use std::sync::Arc;

use std::any::Any;

use futures_util::future::BoxFuture;
use toolwright_plan::{self as plan, Driver, Piece};

use super::Request;
use crate::core::call::feature_is_off;
use crate::value::Datum;
use crate::{Error, Result};

/// As many as a sqlx pool has.
const DEFAULT_CONNECTIONS: u32 = 10;

/// What runs statements.
pub(crate) trait Backend: Any + Send + Sync {
    fn driver(&self) -> Driver;

    /// It keeps to the time-out itself, since stopping a statement on a server is more than a drop.
    fn run<'a>(&'a self, request: &'a Arc<Request>) -> BoxFuture<'a, Result<Datum>>;

    /// Its login, if it is a server's.
    #[cfg(feature = "query")]
    fn login(&self) -> Option<super::query::Login> {
        None
    }

    /// The same database for `query` tools, with this many connections of their own. `None` for the application's pool.
    #[cfg(feature = "query")]
    fn reader(&self, _connections: usize) -> Option<Box<dyn super::query::Reader>> {
        None
    }
}

pub(super) fn pool_size(max_connections: Option<u32>) -> usize {
    max_connections.unwrap_or(DEFAULT_CONNECTIONS).max(1) as usize
}

pub(super) fn open(url: &str, declared: plan::Datasource) -> Result<Box<dyn Backend>> {
    let connections = pool_size(declared.max_connections);
    match Driver::of_url(url) {
        #[cfg(feature = "sqlite-standalone")]
        Some(Driver::Sqlite) => Ok(Box::new(super::sqlite::Database::new(
            url,
            declared,
            connections,
        )?)),
        #[cfg(feature = "postgres")]
        Some(Driver::Postgres) => Ok(Box::new(super::Server::<sqlx::Postgres>::at(
            url,
            connections,
        )?)),
        #[cfg(feature = "mysql")]
        Some(Driver::Mysql) => Ok(Box::new(super::Server::<sqlx::MySql>::at(
            url,
            connections,
        )?)),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        Some(driver) => Err(feature_is_off(driver.feature())),
        None => Err(Error::unavailable(
            "its URL must start with `sqlite:`, `postgresql://` or `mysql://`",
        )),
    }
}

/// The query for the name and the type of each column of a table; see [`super::scales::param`].
pub(super) fn columns_query(driver: Driver) -> Vec<Piece> {
    match driver {
        #[cfg(feature = "sqlite-standalone")]
        Driver::Sqlite => super::sqlite::columns::query(),
        #[cfg(feature = "postgres")]
        Driver::Postgres => super::postgres::columns::query(),
        #[cfg(feature = "mysql")]
        Driver::Mysql => super::mysql::columns::query(),
        #[allow(unreachable_patterns, reason = "it is needed when a feature is off")]
        _ => unreachable!("no database is opened without its feature"),
    }
}
