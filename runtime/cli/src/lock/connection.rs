//! One connection to a server, for the checker's thread, which is not async.

use std::io;
use std::time::Duration;

use toolwright::__private::{PostgresConnection, connect_to_mysql};
use toolwright_check::engine::postgres::Session;
use toolwright_check::engine::server::{Refusal, Server};
use toolwright_plan::Driver;

use super::mysql::Mysql;
use super::postgres::Postgres;

/// How long a server may take over one question. Preparing waits for a table that a migration has locked.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection to either kind of server.
#[expect(
    clippy::large_enum_variant,
    reason = "there is one for each datasource"
)]
pub enum Connection {
    Postgres(Session),
    Mysql(Mysql),
}

impl Connection {
    /// Connects as a tool would. The error holds no part of the URL that may be secret.
    pub fn open(url: &str) -> Result<Self, String> {
        let opened = match Driver::of_url(url) {
            Some(Driver::Postgres) => {
                let opened = wait(async { Ok(PostgresConnection::open(url).await) })
                    .map_err(|late| cause(&late))?;
                opened
                    .map_err(|fault| fault.to_string())?
                    .map(|opened| Self::Postgres(Session::new(Postgres(opened))))
            }
            Some(Driver::Mysql) => {
                let opened =
                    wait(async { Ok(connect_to_mysql(url).await) }).map_err(|late| cause(&late))?;
                opened
                    .map_err(|fault| fault.to_string())?
                    .map(|opened| Self::Mysql(Mysql::new(opened)))
            }
            _ => return Err("its URL starts with neither `postgres://` nor `mysql://`".to_owned()),
        };
        opened.map_err(|error| cause(&error))
    }

    pub fn driver(&self) -> Driver {
        match self {
            Self::Postgres(_) => Driver::Postgres,
            Self::Mysql(_) => Driver::Mysql,
        }
    }

    pub fn server(&mut self) -> &mut dyn Server {
        match self {
            Self::Postgres(server) => server,
            Self::Mysql(server) => server,
        }
    }
}

/// Waits for a server's answer. Call it from a thread of tokio's blocking pool.
pub fn wait<T>(answer: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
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

/// A failure that is not the statement's.
pub fn lost(error: sqlx::Error) -> Refusal {
    Refusal::Lost(cause(&error))
}

/// What went wrong, without the driver's preamble.
pub fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(refused) => refused.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        sqlx::Error::Configuration(error) => error.to_string(),
        other => other.to_string(),
    }
}
