//! SQLite, on a connection that is borrowed from the application's sqlx pool and given back as it was.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use sqlx::SqlitePool;

use super::execute::{Fault, Mode, execute, message};
use super::watch::{self, Stop};
use crate::sql::Request;
use crate::value::Datum;
use crate::{Error, Result};

pub(in crate::sql) async fn run_on_pool(pool: &SqlitePool, request: Request) -> Result<Datum> {
    let request = Arc::new(request);
    request.in_time(borrow(pool, request.clone())).await
}

async fn borrow(pool: &SqlitePool, request: Arc<Request>) -> Result<Datum> {
    let acquired = tokio::time::timeout(request.patience(), pool.acquire()).await;
    let mut pooled = acquired.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map_err(Error::unavailable)?;
    watch::on_thread(move |stop| {
        let runtime = tokio::runtime::Handle::current();
        let mut locked = runtime.block_on(pooled.lock_handle()).map_err(Error::unavailable)?;
        // SAFETY: the handle is open, and sqlx's thread leaves it alone while `locked` lives, which is longer
        // than `connection` does. A connection made this way does not close its handle.
        let mut connection =
            unsafe { Connection::from_handle(locked.as_raw_handle().as_ptr()) }.map_err(Fault::from)?;
        let result = run(&mut connection, &request, &stop);
        let is_reusable = connection.is_autocommit();
        drop(connection);
        drop(locked);
        if !is_reusable {
            pooled.close_on_drop();
        }
        Ok(result?)
    })
    .await
}

fn run(connection: &mut Connection, request: &Request, stop: &Stop) -> Result<Datum, Fault> {
    let lock_wait: u32 = connection.pragma_query_value(None, "busy_timeout", |row| row.get(0))?;
    let quoted_strings = connection.db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    let result = stop.watch(connection, request.patience()).map_err(Fault::from).and_then(|()| {
        match execute(connection, request, Mode::Until(stop)) {
            // The application's connections get the math functions only once a statement misses one.
            Err(Fault::Sqlite(error)) if message(&error).contains("no such function") => {
                super::math::register(connection)?;
                execute(connection, request, Mode::Until(stop))
            }
            result => result,
        }
    });
    connection.progress_handler(0, None::<fn() -> bool>)?;
    connection.busy_timeout(Duration::from_millis(lock_wait.into()))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, quoted_strings)?;
    Ok(result?.result)
}
