//! The connections that the command lends to the checker, which has no driver of its own.
//!
//! They only carry text and rows. What to ask, and what an answer means, is in the checker's folder for each database.
//! The checker is not async, so each link blocks on tokio's runtime.

mod mysql;
mod postgres;

use std::io;
use std::time::Duration;

use toolwright::__private::{PostgresConnection, connect_to_mysql};
use toolwright_check::engine::mysql::MysqlLink;
use toolwright_check::engine::postgres::PostgresLink;
use toolwright_check::engine::server::Dialer;

/// How long a server may take over one question. Preparing waits for a table that a migration has locked.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Connects through the runtime's own login, so that a URL means what it does in a call.
pub struct SqlxDialer;

impl Dialer for SqlxDialer {
    fn postgres(&self, url: &str) -> Result<Box<dyn PostgresLink>, String> {
        let connection = connect(PostgresConnection::open(url))?;
        Ok(Box::new(postgres::SqlxPostgres(connection)))
    }

    fn mysql(&self, url: &str) -> Result<Box<dyn MysqlLink>, String> {
        let connection = connect(connect_to_mysql(url))?;
        Ok(Box::new(mysql::SqlxMysql(connection)))
    }
}

/// Runs work that uses links on a thread of tokio's blocking pool.
pub async fn off_the_executor<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

/// Waits for a login, whose outer error is a fault of the URL.
fn connect<C>(
    login: impl Future<Output = toolwright::Result<sqlx::Result<C>>>,
) -> Result<C, String> {
    match wait(async { Ok(login.await) }) {
        Ok(Ok(Ok(connection))) => Ok(connection),
        Ok(Err(bad_url)) => Err(bad_url.to_string()),
        Ok(Ok(Err(error))) | Err(error) => Err(cause(&error)),
    }
}

/// Waits for a server's answer. It must not be called on one of the executor's threads.
fn wait<T>(answer: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let timed = tokio::runtime::Handle::current()
        .block_on(async { tokio::time::timeout(ANSWER_TIMEOUT, answer).await });
    let late = |_| {
        io::Error::new(
            io::ErrorKind::TimedOut,
            format!("no answer in {} s", ANSWER_TIMEOUT.as_secs()),
        )
    };
    timed.map_err(late)?
}

/// What went wrong, without the driver's preamble.
fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(refused) => refused.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        sqlx::Error::Configuration(error) => error.to_string(),
        other => other.to_string(),
    }
}
