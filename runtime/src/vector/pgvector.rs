//! The `pgvector` provider: a PostgreSQL table with an id, a text, metadata and a vector.

use std::fmt::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Row};
use tokio::runtime::{Handle, Id};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::declared::Settings;
use super::index::{Candidate, Entry, Index, Probe, missing_collection, wrong_dimension};
use super::{Document, StoreFuture};
use crate::call::{timed_out, within};
use crate::client::Peer;
use crate::{Error, ErrorKind, Result};

const CONNECTIONS: usize = 8;
const WRITE_BATCH: usize = 500;

pub(super) struct Pgvector {
    options: PgConnectOptions,
    peer: Peer,
    /// A socket belongs to the runtime that opened it. A connection in use is dropped with its call.
    idle: Mutex<Vec<(Id, PgConnection)>>,
    permits: Semaphore,
    /// The names, quoted.
    table: String,
    id: String,
    text: String,
    metadata: String,
    embedding: String,
}

/// A connection in a transaction whose statements the server stops at the time limit.
struct Transaction<'a> {
    connection: PgConnection,
    _permit: SemaphorePermit<'a>,
}

impl Pgvector {
    pub(super) fn new(settings: &Settings<'_>) -> Result<Self> {
        let mut peer = Peer::new("PostgreSQL");
        peer.secrets.add_variables(settings.url()?);
        let invalid = || Error::failed("its `url` is not a valid PostgreSQL URL");
        let url = url::Url::parse(settings.url()?.resolve()?.trim()).map_err(|_| invalid())?;
        if toolwright_plan::Driver::of_url(url.as_str()) != Some(toolwright_plan::Driver::Postgres) {
            return Err(invalid());
        }
        peer.secrets.add_url(&url);
        let column =
            |key, usual: &str| Ok::<_, Error>(quoted(settings.option(key)?.as_deref().unwrap_or(usual)));
        Ok(Self {
            options: crate::sql::connect_options(url.as_str(), toolwright_plan::Driver::Postgres)?.0,
            peer,
            idle: Mutex::default(),
            permits: Semaphore::new(CONNECTIONS),
            table: settings.collection.splitn(2, '.').map(quoted).collect::<Vec<_>>().join("."),
            id: column("id_column", "id")?,
            text: column("text_column", "text")?,
            metadata: column("metadata_column", "metadata")?,
            embedding: column("embedding_column", "embedding")?,
        })
    }

    async fn begin(&self, timeout: Duration) -> sqlx::Result<Transaction<'_>> {
        let _permit = self.permits.acquire().await.map_err(|_| sqlx::Error::PoolClosed)?;
        let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128);
        let begin =
            || sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; SET LOCAL statement_timeout = {milliseconds}")));
        // This also finds the connections that a restart of the server has ended.
        while let Some(mut connection) = self.take_idle() {
            if begin().execute(&mut connection).await.is_ok() {
                return Ok(Transaction { connection, _permit });
            }
        }
        let mut connection = self.options.connect().await?;
        begin().execute(&mut connection).await?;
        Ok(Transaction { connection, _permit })
    }

    fn take_idle(&self) -> Option<PgConnection> {
        let (mut idle, current) =
            (self.idle.lock().unwrap_or_else(PoisonError::into_inner), Handle::current().id());
        let at = idle.iter().rposition(|(runtime, _)| *runtime == current)?;
        Some(idle.remove(at).1)
    }

    async fn commit(&self, mut transaction: Transaction<'_>) -> sqlx::Result<()> {
        sqlx::raw_sql("COMMIT").execute(&mut transaction.connection).await?;
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() == CONNECTIONS {
            idle.remove(0);
        }
        idle.push((Handle::current().id(), transaction.connection));
        Ok(())
    }

    async fn select(&self, probe: &Probe<'_>) -> sqlx::Result<Vec<Candidate>> {
        let Self { table, id, text, metadata, embedding, .. } = self;
        let vectors = if probe.with_vectors { embedding } else { "'{}'" };
        let mut sql = format!(
            "SELECT {id}::text, {text}::text, {metadata}::text, {vectors}::real[], {embedding} <=> $1::real[]::vector \
             FROM {table} WHERE {embedding} IS NOT NULL"
        );
        for key in (3..).step_by(2).take(probe.filter.equalities().count()) {
            let _ =
                write!(sql, " AND {metadata}::jsonb -> ${key}::text = ANY(${}::text[]::jsonb[])", key + 1);
        }
        sql.push_str(" ORDER BY 5 LIMIT $2");
        let count = i64::try_from(probe.count).unwrap_or(i64::MAX);
        let mut query = sqlx::query(AssertSqlSafe(sql)).bind(probe.vector).bind(count);
        for (key, allowed) in probe.filter.equalities() {
            query = query.bind(key).bind(allowed.iter().map(Value::to_string).collect::<Vec<_>>());
        }

        let mut transaction = self.begin(probe.timeout).await?;
        let rows = query.fetch_all(&mut transaction.connection).await?;
        self.commit(transaction).await?;
        let candidate = |row: &sqlx::postgres::PgRow| {
            let metadata =
                serde_json::from_str::<Option<_>>(row.try_get::<Option<&str>, _>(2)?.unwrap_or("null"));
            let metadata =
                metadata.map_err(|_| sqlx::Error::Decode("a row's metadata is not a JSON object".into()))?;
            let text = row.try_get::<Option<String>, _>(1)?.unwrap_or_default();
            let document = Document { id: row.try_get(0)?, text, metadata: metadata.unwrap_or_default() };
            // The distance to a vector of zeros is NaN.
            let score =
                Some(1.0 - row.try_get::<f64, _>(4)?).filter(|score| score.is_finite()).unwrap_or(0.0);
            Ok(Candidate { found: document.into_match(score), vector: row.try_get(3)? })
        };
        rows.iter().map(candidate).collect()
    }

    async fn begin_with_table(&self, dimension: usize, timeout: Duration) -> sqlx::Result<Transaction<'_>> {
        let Self { table, id, text, metadata, embedding, .. } = self;
        let mut transaction = self.begin(timeout).await?;
        // Asked first, since even `IF NOT EXISTS` needs the right to create.
        let is_missing = sqlx::query_scalar("SELECT to_regclass($1) IS NULL").bind(table);
        if is_missing.fetch_one(&mut transaction.connection).await? {
            // Two writers that both found no table would otherwise collide in the catalog.
            let create = format!(
                "SELECT pg_advisory_xact_lock(hashtext('toolwright vector store')); \
                 CREATE EXTENSION IF NOT EXISTS vector; \
                 CREATE TABLE IF NOT EXISTS {table} ({id} text PRIMARY KEY, {text} text NOT NULL, \
                 {metadata} jsonb NOT NULL, {embedding} vector({dimension}) NOT NULL)"
            );
            sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut transaction.connection).await?;
        }
        Ok(transaction)
    }

    async fn insert(&self, transaction: &mut Transaction<'_>, entries: &[Entry]) -> sqlx::Result<()> {
        let Self { table, id, text, metadata, embedding, .. } = self;
        let sql = format!(
            "INSERT INTO {table} ({id}, {text}, {metadata}, {embedding}) \
             SELECT a, b, c::jsonb, d::vector FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS t (a, b, c, d) \
             ON CONFLICT ({id}) DO UPDATE \
             SET {text} = excluded.{text}, {metadata} = excluded.{metadata}, {embedding} = excluded.{embedding}"
        );
        let column = |of: fn(&Entry) -> String| entries.iter().map(of).collect::<Vec<_>>();
        let query = sqlx::query(AssertSqlSafe(sql))
            .bind(column(|entry| entry.document.id.clone()))
            .bind(column(|entry| entry.document.text.clone()))
            .bind(column(|entry| Value::from(entry.document.metadata.clone()).to_string()))
            .bind(column(|entry| format!("{:?}", entry.vector)));
        query.execute(&mut transaction.connection).await.map(drop)
    }

    /// `dimension` is that of the vectors that were sent.
    fn error(&self, error: &sqlx::Error, dimension: usize, timeout: Duration) -> Error {
        let Some(refusal) = error.as_database_error() else {
            return match error {
                sqlx::Error::Io(cause) => {
                    self.peer.error(ErrorKind::Unavailable, format_args!("cannot be reached: {cause}"))
                }
                sqlx::Error::Tls(cause) => {
                    self.peer.error(ErrorKind::Unavailable, format_args!("cannot be reached: {cause}"))
                }
                _ => self
                    .peer
                    .error(ErrorKind::Failed, format_args!("gave a reply that cannot be read: {error}")),
            };
        };
        let (code, message) = (refusal.code().unwrap_or_default(), refusal.message());
        let other_dimension = || {
            message.split([' ', ',']).filter_map(|word| word.parse::<usize>().ok()).find(|n| *n != dimension)
        };
        let kind = match &*code {
            "22000"
                if message.contains("dimensions")
                    && let Some(stored) = other_dimension() =>
            {
                return wrong_dimension(stored, dimension);
            }
            "42P01" => return missing_collection(format_args!("there is no table {}", self.table)),
            "57014" => return timed_out(timeout),
            "42501" | "25006" | "28000" | "28P01" => ErrorKind::Denied,
            _ if ["08", "40", "53", "57"].iter().any(|class| code.starts_with(class)) => {
                ErrorKind::Unavailable
            }
            _ => ErrorKind::Failed,
        };
        self.peer.error(kind, format_args!("answered: {message}"))
    }
}

impl Index for Pgvector {
    fn nearest<'a>(&'a self, probe: Probe<'a>) -> StoreFuture<'a, Vec<Candidate>> {
        Box::pin(async move {
            self.select(&probe).await.map_err(|error| self.error(&error, probe.vector.len(), probe.timeout))
        })
    }

    fn upsert(&self, mut entries: Vec<Entry>, timeout: Duration) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            // Writers that lock rows in one order cannot deadlock.
            entries.sort_by(|a, b| a.document.id.cmp(&b.document.id));
            let dimension = entries[0].vector.len();
            let failed = |error| self.error(&error, dimension, timeout);
            let begin = async { self.begin_with_table(dimension, timeout).await.map_err(failed) };
            let mut transaction = within(Some(timeout), begin).await?;
            for batch in entries.chunks(WRITE_BATCH) {
                within(Some(timeout), async { self.insert(&mut transaction, batch).await.map_err(failed) })
                    .await?;
            }
            within(Some(timeout), async { self.commit(transaction).await.map_err(failed) }).await
        })
    }

    fn remove<'a>(&'a self, ids: &'a [String], timeout: Duration) -> StoreFuture<'a, ()> {
        let sql = format!("DELETE FROM {} WHERE {}::text = ANY($1)", self.table, self.id);
        let delete = async move {
            let mut transaction = self.begin(timeout).await?;
            sqlx::query(AssertSqlSafe(sql)).bind(ids).execute(&mut transaction.connection).await?;
            self.commit(transaction).await
        };
        Box::pin(within(Some(timeout), async move {
            delete.await.map_err(|error| self.error(&error, 0, timeout))
        }))
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
