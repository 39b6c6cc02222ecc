//! SQLite, on connections of our own.
//!
//! Handing a call to another thread costs several times what a point query does. So a read that
//! has been quick runs in place, under a budget and without waiting for locks. All else, and a
//! read that spends its budget, goes to the blocking pool.

#[cfg(feature = "sqlite")]
mod app_connection;
#[cfg(feature = "sqlite")]
mod app_pool;
pub(super) mod columns;
mod execute;
mod file;
mod instant;
mod math;
mod open;
mod pace;
#[cfg(feature = "query")]
mod query;
mod steps;
mod watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

#[cfg(feature = "sqlite")]
pub(super) use app_connection::{run_on, serve_on};
use execute::{Fault, Mode, execute};
use futures_util::future::BoxFuture;
use open::{Connection, Opener};
pub(super) use pace::Pace;
use tokio::sync::{Mutex, OwnedMutexGuard};
use toolwright_plan::{Datasource, Driver};

use super::pool::{Permit, Pool};
use super::{Backend, Request};
use crate::value::Datum;
use crate::{Error, Result};

/// The longest that a read may hold up the executor.
const BUDGET: Duration = Duration::from_millis(1);
/// SQLite cannot be stopped inside a function such as `instr` or `LIKE`, whose time can grow with the square of this.
const ARGUMENT_BYTES: usize = 4 << 10;
/// After a read that took longer, other tasks get their turn at once, not when tokio's own budget is spent.
const BRIEF: Duration = Duration::from_micros(50);

pub(crate) struct Database(Arc<Shared>);

struct Shared {
    opener: Opener,
    pool: Pool<Connection>,
    /// SQLite has one writer at a time. Ours queue here, in order, instead of polling its lock.
    writer: Arc<Mutex<()>>,
}

/// What a call holds while its statement runs.
struct Turn {
    _permit: Permit,
    _writer: Option<OwnedMutexGuard<()>>,
}

impl Backend for Database {
    fn driver(&self) -> Driver {
        Driver::Sqlite
    }

    fn run<'a>(&'a self, request: &'a Arc<Request>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(self.run_where_it_suits(request))
    }

    #[cfg(feature = "query")]
    fn reader(&self, connections: usize) -> Option<Box<dyn super::query::Reader>> {
        Some(Box::new(query::SqliteReader::new(
            self.0.clone(),
            connections,
        )))
    }
}

impl Database {
    pub fn new(url: &str, declared: Datasource, connections: usize) -> Result<Self> {
        let opener = Opener::new(url, declared)?;
        Ok(Self(Arc::new(Shared {
            opener,
            pool: Pool::new(connections),
            writer: Arc::default(),
        })))
    }

    async fn run_where_it_suits(&self, request: &Arc<Request>) -> Result<Datum> {
        // Nothing below need wait, so a loop of calls would never let another task run.
        tokio::task::coop::consume_budget().await;
        let (pace, reads) = (&request.statement.pace, request.only_reads());
        // A transaction always goes to a thread.
        let is_plain = request.transaction.is_none();
        let _trial = if reads && is_plain {
            pace.trial().await
        } else {
            None
        };
        let writer = if reads || (is_plain && pace.is_quick()) {
            None
        } else {
            let turn = tokio::time::timeout(
                request.clock.longest_wait(),
                self.0.writer.clone().lock_owned(),
            )
            .await;
            Some(
                turn.map_err(|_| Error::unavailable("the database stayed locked by other writes"))?,
            )
        };
        // The path is chosen after the wait. Else calls that queue behind threads would keep each other on threads.
        let turn = Turn {
            _permit: self.0.pool.permit(&request.clock).await?,
            _writer: writer,
        };
        if is_plain
            && pace.is_quick()
            && request.arguments.iter().map(Datum::size).sum::<usize>() <= ARGUMENT_BYTES
        {
            let started = Instant::now();
            let result = self.run_in_place(request, started + BUDGET.min(request.clock.timeout));
            let took = started.elapsed();
            // A run that spent its budget counts now, since on its thread it may never end.
            if result.is_some() || took >= BUDGET {
                pace.note_read(took);
            }
            if let Some(result) = result {
                drop(turn);
                if took > BRIEF {
                    tokio::task::yield_now().await;
                }
                return result;
            }
        }
        request
            .clock
            .within(Box::pin(self.run_on_thread(request.clone(), turn)))
            .await
    }

    /// `None` if it could not be done here and now.
    fn run_in_place(&self, request: &Request, deadline: Instant) -> Option<Result<Datum>> {
        let _in_use = match self.0.opener.file() {
            Some(file) => Some(file.try_use()?),
            None => None,
        };
        let mut connection = self.0.pool.idle().pop()?;
        let result = connection
            .prepare_for(request)
            .and_then(|raw| watch::hurry(raw, deadline).map(|()| raw))
            .map_err(Fault::from)
            .and_then(|raw| execute(raw, request, Mode::OnlyRead));
        self.0.pool.idle().push(connection);
        match result {
            Ok(done) => Some(Ok(done.result)),
            Err(Fault::Result(error)) => Some(Err(error)),
            Err(Fault::Sqlite(_) | Fault::Writes) => None,
        }
    }

    async fn run_on_thread(&self, request: Arc<Request>, turn: Turn) -> Result<Datum> {
        let shared = self.0.clone();
        watch::on_thread(move |stop| {
            let _turn = turn;
            let may_write = !request.only_reads();
            let in_use = shared
                .opener
                .file()
                .map(|file| file.start_use(&shared.pool, may_write))
                .transpose()?;
            let idle = shared.pool.idle().pop();
            let mut connection = idle.map_or_else(|| shared.opener.open(), Ok)?;
            let started = Instant::now();
            let result = connection
                .prepare_for(&request)
                .and_then(|raw| watch::lift_limits(raw).map(|()| raw))
                .and_then(|raw| stop.watch(raw, &request).map(|()| raw))
                .map_err(Fault::from)
                .and_then(|raw| execute(raw, &request, Mode::Until(&stop)));
            // A lookup that finds nothing is as quick as one that does.
            match result
                .as_ref()
                .map_or(request.statement.reads, |done| !done.wrote)
            {
                _ if request.transaction.is_some() => {}
                true => request.statement.pace.note_read(started.elapsed()),
                false => request.statement.pace.note_write(),
            }
            let wrote = result.as_ref().is_ok_and(|done| done.wrote);
            let kept = in_use
                .as_ref()
                .map_or(Ok(()), |in_use| in_use.finish(connection.raw(), wrote));
            // Before the file's use ends, so that whoever finds it replaced closes this connection too.
            if connection.is_reusable() {
                shared.pool.idle().push(connection);
            }
            kept.and(Ok(result?.result))
        })
        .await
    }
}

/// Whether an error with this `message` may be for want of what [`add_functions`] adds.
fn misses_functions(message: &str) -> bool {
    message.contains("no such function") || message.contains("no such collation")
}

/// Adds the functions that statements may call and SQLite lacks.
fn add_functions(connection: &mut rusqlite::Connection) -> rusqlite::Result<()> {
    math::register(connection)?;
    instant::register(connection)
}
