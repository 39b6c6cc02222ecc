//! A server as the [`Reader`] of `query` tools: each statement runs in a read-only transaction that is rolled back.

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{TryFutureExt, TryStreamExt};
use sqlx::error::DatabaseError;
use sqlx::{Column, Row};
use tokio::task::coop::consume_budget;
use tokio::time::timeout;
use toolwright_plan::Driver;

use super::gather::DRAIN;
use super::run::{GRACE, is_answer};
use super::{Fault, Link, Mode, PooledConnection, Refusal, Server, SqlDialect};
use crate::core::call::timed_out;
use crate::source::sql::Clock;
use crate::source::sql::query::{Complaint, Login, Powers, Question, Reader, Table};
use crate::source::sql::rows::Unreadable;
use crate::value::Datum;
use crate::{Error, ErrorKind, Result};

/// What differs between PostgreSQL and MySQL for a model's statement.
pub(crate) trait QueryDialect: SqlDialect {
    /// See [`Reader::catalog_queries`].
    const CATALOG_QUERIES: [&str; 2];
    /// Whether [`Self::end`] undoes all that a statement can do to its session. If not, the connection is closed.
    const CAN_RESET: bool;

    /// Opens a read-only transaction, in which the server itself stops a statement once the time is up.
    fn begin_reading(
        link: Link<'_, Self>,
        clock: &Clock,
    ) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// Runs the statement, if the server parses it as one query.
    fn query(
        link: Link<'_, Self>,
        question: &Question,
    ) -> impl Future<Output = sqlx::Result<Answer>> + Send;

    /// What the login can do besides reading.
    fn powers(link: Link<'_, Self>) -> impl Future<Output = sqlx::Result<Powers>> + Send;

    /// Rolls back, and releases the locks that would outlive that.
    fn end(connection: &mut Self::Connection) -> impl Future<Output = sqlx::Result<()>> + Send;

    /// Adds to `complaint` what the server's `refusal` tells of the mistake in `sql`.
    fn locate(complaint: Complaint, refusal: &dyn DatabaseError, sql: &str) -> Complaint;
}

pub(crate) struct Answer {
    pub table: Result<Table>,
    /// Whether the server has finished with the statement.
    pub is_over: bool,
}

impl<D: QueryDialect> Reader for Server<D> {
    fn driver(&self) -> Driver {
        D::DRIVER
    }

    fn catalog_queries(&self) -> [&'static str; 2] {
        D::CATALOG_QUERIES
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Table, Complaint>> {
        Box::pin(async move {
            // The connection is kept outside the time limit, so that a time-out can wait for its statement to be cancelled.
            let mut slot = None;
            let clock = &question.clock;
            // The server's own limit comes first, and leaves a connection that can be cleaned up.
            let limit = clock.time_left().saturating_add(GRACE);
            let answer = timeout(limit, self.answer(question, &mut slot)).await;
            if let Some(cancelling) = slot.and_then(|mut pooled| pooled.end()) {
                let _ = timeout(GRACE, cancelling).await;
            }
            answer.unwrap_or_else(|_| Err(timed_out(clock.timeout).into()))
        })
    }

    fn login(&self) -> Option<Login> {
        D::login(&self.0.config)
    }

    fn powers(&self, clock: Clock) -> BoxFuture<'_, Result<Powers>> {
        Box::pin(async move {
            let judged = async {
                let mut pooled = self.begin_reading(&clock).await?;
                let powers = D::powers(pooled.link()).await;
                let powers = powers.map_err(|error| pooled.error(&error, false))?;
                finish(&mut pooled).await;
                Ok(powers)
            };
            clock.within(judged).await
        })
    }
}

impl<D: QueryDialect> Server<D> {
    /// A connection in a read-only transaction.
    async fn begin_reading(&self, clock: &Clock) -> Result<PooledConnection<D>> {
        let mut may_be_dead = true;
        loop {
            let mut pooled = self.begin(Mode::Read, None, clock).await?;
            let Err(error) = D::begin_reading(pooled.link(), clock).await else {
                return Ok(pooled);
            };
            let is_dead = Refusal::of::<D>(&error) == Refusal::Closing && pooled.was_idle();
            let error = pooled.error(&error, false);
            if !(is_dead && std::mem::take(&mut may_be_dead)) {
                return Err(error);
            }
        }
    }

    async fn answer(
        &self,
        question: &Question,
        slot: &mut Option<PooledConnection<D>>,
    ) -> Result<Table, Complaint> {
        let pooled = slot.insert(self.begin_reading(&question.clock).await?);
        let answered = async {
            if !question.settings.is_empty() {
                D::set(pooled.link(), &question.settings, None).await?;
            }
            D::query(pooled.link(), question).err_into::<Fault>().await
        };
        let (result, is_over) = match answered.await {
            Ok(Answer { table, is_over }) => (table.map_err(Complaint::from), is_over),
            Err(Fault::Result(error)) => (Err(error.into()), true),
            Err(Fault::Driver(error) | Fault::Stale(error)) => {
                let complaint = complaint::<D>(pooled.error(&error, false), &error, question);
                (Err(complaint), is_answer::<D>(&error))
            }
        };
        // Otherwise the connection is closed when it is dropped, and its statement is cancelled.
        if is_over {
            finish(pooled).await;
        }
        result
    }
}

/// Ends the transaction. A connection that is not known to be as new is not used again.
async fn finish<D: QueryDialect>(pooled: &mut PooledConnection<D>) {
    if D::end(pooled.link().connection).await.is_ok() && D::CAN_RESET {
        pooled.mark_ready();
    } else {
        pooled.close().await;
    }
}

fn complaint<D: QueryDialect>(error: Error, cause: &sqlx::Error, question: &Question) -> Complaint {
    if error.kind() == ErrorKind::Timeout && question.clock.longest_wait().is_zero() {
        return timed_out(question.clock.timeout).into();
    }
    match cause.as_database_error() {
        Some(refusal) if !question.is_ours => D::locate(error.into(), refusal, &question.sql),
        _ => error.into(),
    }
}

/// Reads a result whose `first` row has come, and no further than is needed. `read` is as for [`Table::push`].
pub(in crate::source::sql) async fn collect<R: Row>(
    first: R,
    mut rest: BoxStream<'_, sqlx::Result<R>>,
    question: &Question,
    read: impl Fn(&R, usize, usize) -> Result<Datum, Unreadable> + Send,
) -> sqlx::Result<Answer> {
    let mut table = Table::new(first.columns().iter().map(Column::name));
    let mut row = first;
    let taken = loop {
        match table.push(question, |index, room| read(&row, index, room)) {
            Ok(true) => {}
            taken => break taken,
        }
        // sqlx does not yield while the socket has data, and a time-out needs it to.
        consume_budget().await;
        match rest.try_next().await? {
            Some(next) => row = next,
            None => {
                return Ok(Answer {
                    table: Ok(table),
                    is_over: true,
                });
            }
        }
    };
    let is_over = matches!(timeout(DRAIN, drain(rest)).await, Ok(Ok(())));
    Ok(Answer {
        table: taken.map(|_| table),
        is_over,
    })
}

/// Reads rows that nobody wants.
async fn drain<R>(mut rows: BoxStream<'_, sqlx::Result<R>>) -> sqlx::Result<()> {
    while rows.try_next().await?.is_some() {
        consume_budget().await;
    }
    Ok(())
}
