//! Runs tools on the application's own sqlx 0.9 pool.
//!
//! A pool of SQLite, PostgreSQL or MySQL converts into a [`Datasource`]:
//!
//! ```no_run
//! # #[cfg(feature = "postgres")]
//! # async fn connect() -> Result<(), Box<dyn std::error::Error>> {
//! use toolwright::{Registry, sqlx_0_9::sqlx::PgPool};
//!
//! let pool = PgPool::connect("postgresql://localhost/shop").await?;
//! Registry::global().register_datasource("main_db", pool.clone());
//! # Ok(()) }
//! ```

pub use sqlx;

use crate::Datasource;
use crate::source::sql::DatasourceKind;

// With `inline`, all that serves a pool is compiled where it is used, and so in most programs not at all.
#[cfg(feature = "sqlite")]
impl From<sqlx::SqlitePool> for Datasource {
    #[inline]
    fn from(pool: sqlx::SqlitePool) -> Self {
        Self::of(DatasourceKind::Pool(Box::new(pool)))
    }
}

#[cfg(feature = "postgres")]
impl From<sqlx::Pool<sqlx::Postgres>> for Datasource {
    #[inline]
    fn from(pool: sqlx::Pool<sqlx::Postgres>) -> Self {
        Self::of(DatasourceKind::Pool(Box::new(
            crate::source::sql::Server::of_pool(pool),
        )))
    }
}

#[cfg(feature = "mysql")]
impl From<sqlx::Pool<sqlx::MySql>> for Datasource {
    #[inline]
    fn from(pool: sqlx::Pool<sqlx::MySql>) -> Self {
        Self::of(DatasourceKind::Pool(Box::new(
            crate::source::sql::Server::of_pool(pool),
        )))
    }
}
