//! Runs a call on a connection of the application's SQLite pool, and gives that back as it was.
//!
//! What touches the pool is `inline`, so that it is compiled only into a program that has one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use sqlx::pool::PoolConnection;
use sqlx::{Sqlite, SqlitePool};
use toolwright_plan::Driver;

use super::execute::{Fault, Mode, execute, message};
use super::file;
use super::watch::{self, Stop};
use crate::source::sql::{Backend, Request};
use crate::value::Datum;
use crate::{Error, Result};

impl Backend for SqlitePool {
    fn driver(&self) -> Driver {
        Driver::Sqlite
    }

    #[inline]
    fn run<'a>(&'a self, request: &'a Arc<Request>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(request.clock.within(run_in_pool(self, request.clone())))
    }
}

async fn run_in_pool(pool: &SqlitePool, request: Arc<Request>) -> Result<Datum> {
    // Each round closes a connection to a file that has been replaced, until the pool opens one to the new file.
    loop {
        let acquired = tokio::time::timeout(request.clock.longest_wait(), pool.acquire()).await;
        let pooled = acquired
            .unwrap_or(Err(sqlx::Error::PoolTimedOut))
            .map_err(Error::unavailable)?;
        let request = request.clone();
        if let Some(result) =
            watch::on_thread(move |stop| run_unless_moved(pooled, &request, &stop)).await?
        {
            return Ok(result);
        }
    }
}

#[inline]
fn run_unless_moved(
    mut pooled: PoolConnection<Sqlite>,
    request: &Request,
    stop: &Stop,
) -> Result<Option<Datum>> {
    let runtime = tokio::runtime::Handle::current();
    let mut locked = runtime
        .block_on(pooled.lock_handle())
        .map_err(Error::unavailable)?;
    // SAFETY: the handle is open, and sqlx's thread leaves it alone while `locked` lives, which is longer
    // than `connection` does. A connection made this way does not close its handle.
    let mut connection =
        unsafe { Connection::from_handle(locked.as_raw_handle().as_ptr()) }.map_err(Fault::from)?;
    let had_transaction = !connection.is_autocommit();
    let result = if file::has_moved(&connection) {
        file::leave_moved(&mut connection);
        Ok(None)
    } else {
        run(&mut connection, request, stop).map(Some)
    };
    let write_is_lost = request.may_be_applied() && file::has_moved(&connection);
    // Closing is the last way to end a transaction of ours that could not be rolled back.
    let must_close = matches!(result, Ok(None)) || !(had_transaction || connection.is_autocommit());
    drop(connection);
    drop(locked);
    if must_close {
        let _ = runtime.block_on(pooled.close());
    }
    if write_is_lost {
        Err(file::replaced_during_write())
    } else {
        Ok(result?)
    }
}

fn run(connection: &mut Connection, request: &Request, stop: &Stop) -> Result<Datum, Fault> {
    let lock_wait: u32 = connection.pragma_query_value(None, "busy_timeout", |row| row.get(0))?;
    let quoted_strings = connection.db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    let result = stop
        .watch(connection, request)
        .map_err(Fault::from)
        .and_then(|()| {
            match execute(connection, request, Mode::Until(stop)) {
                // The application's connections get our functions only once a statement misses one.
                Err(Fault::Sqlite(error)) if super::misses_functions(&message(&error)) => {
                    super::add_functions(connection)?;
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
