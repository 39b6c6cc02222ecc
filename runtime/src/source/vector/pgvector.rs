//! The `pgvector` provider: a PostgreSQL table with an id, a text, metadata and a vector.

use std::fmt::Write;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sqlx::postgres::{PgArguments, PgConnection, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Executor, Postgres, Row};
use toolwright_plan::Driver;
use toolwright_plan::policies::{Name, Reach};

use super::declared::Settings;
use super::index::{
    Candidate, Entry, Index, Probe, StoreCall, missing_collection, wrong_dimension,
};
use super::{Document, StoreFuture};
use crate::client::Peer;
use crate::core::call::{unconfirmed, within};
use crate::source::sql::Clock;
use crate::source::sql::policies::PolicyGuard;
use crate::source::sql::server::{Mode, PooledConnection, Refusal};
use crate::source::sql::store::StoreDatabase;
use crate::{Error, ErrorKind, Result};

const WRITE_BATCH: usize = 500;

const NO_SUCH_TABLE: &str = "42P01";

/// The extension's schema, which need not be on the search path.
const SCHEMA: &str =
    "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'";

/// An index gives a fixed number of candidates, before any filter. From pgvector 0.8 on it can go on to find more.
const SCAN_ON: &str = "\
    SELECT set_config('hnsw.iterative_scan', 'strict_order', true), set_config('ivfflat.iterative_scan', 'relaxed_order', true)
    FROM pg_extension WHERE extname = 'vector' AND extversion !~ '^0[.][0-7][.]'";

/// Where the table is.
enum Place {
    Datasource(String),
    Url(SecretString),
}

pub(super) struct Pgvector {
    place: Place,
    read_guard: PolicyGuard,
    write_guard: PolicyGuard,
    peer: Peer,
    /// The names, quoted.
    table: String,
    id: String,
    text: String,
    metadata: String,
    embedding: String,
}

/// A statement that leaves nothing prepared, as it must behind a pooler.
fn query(sql: String) -> Query<'static, Postgres, PgArguments> {
    sqlx::query(AssertSqlSafe(sql)).persistent(false)
}

/// The extension's schema, once `first` has run. Without the extension, the next statement says what is missing.
async fn schema(connection: &mut PgConnection, first: &str) -> sqlx::Result<String> {
    let rows = connection
        .fetch_all(AssertSqlSafe(format!("{first}; {SCHEMA}")))
        .await?;
    rows.last()
        .map_or_else(|| Ok("public".to_owned()), |row| row.try_get(0))
}

impl Pgvector {
    pub(super) fn new(settings: &Settings<'_>) -> Result<Self> {
        let mut peer = Peer::new("PostgreSQL");
        let place = match settings.datasource() {
            Some(name) => Place::Datasource(name.to_owned()),
            None => {
                let url = settings.url()?.resolve()?;
                if Driver::of_url(&url) != Some(Driver::Postgres) {
                    return Err(Error::failed("its `url` is not a valid PostgreSQL URL"));
                }
                peer.secrets.add_variables(settings.url()?);
                Place::Url(url.into())
            }
        };
        let table = match settings.collection.split_once('.') {
            Some((schema, table)) => Name::new(Some(schema), table),
            None => Name::new(None, settings.collection),
        };
        let guard = |writes| {
            PolicyGuard::new(vec![Reach {
                relations: [table.clone()].into(),
                writes,
                ..Reach::default()
            }])
        };
        let column = |key, usual: &str| {
            Ok::<_, Error>(quoted(settings.option(key)?.as_deref().unwrap_or(usual)))
        };
        Ok(Self {
            place,
            read_guard: guard(false),
            write_guard: guard(true),
            peer,
            table: settings
                .collection
                .splitn(2, '.')
                .map(quoted)
                .collect::<Vec<_>>()
                .join("."),
            id: column("id_column", "id")?,
            text: column("text_column", "text")?,
            metadata: column("metadata_column", "metadata")?,
            embedding: column("embedding_column", "embedding")?,
        })
    }

    async fn select(
        &self,
        connection: &mut PgConnection,
        probe: &Probe<'_>,
    ) -> sqlx::Result<Vec<Candidate>> {
        let Self {
            table,
            id,
            text,
            metadata,
            embedding,
            ..
        } = self;
        let schema = schema(connection, SCAN_ON).await?;
        let vectors = if probe.with_vectors {
            embedding
        } else {
            "'{}'"
        };
        let mut sql = format!(
            "SELECT {id}::text, {text}::text, {metadata}::text, {vectors}::real[], \
             {embedding} OPERATOR({schema}.<=>) $1::real[]::{schema}.vector FROM {table} WHERE {embedding} IS NOT NULL"
        );
        for key in (3..).step_by(2).take(probe.filter.equalities().count()) {
            let _ = write!(
                sql,
                " AND {metadata}::jsonb -> ${key}::text = ANY(${}::text[]::jsonb[])",
                key + 1
            );
        }
        sql.push_str(" ORDER BY 5 LIMIT $2");
        let search = || {
            let mut search = query(sql.clone())
                .bind(probe.vector)
                .bind(i64::try_from(probe.count).unwrap_or(i64::MAX));
            for (key, allowed) in probe.filter.equalities() {
                search = search
                    .bind(key)
                    .bind(allowed.iter().map(Value::to_string).collect::<Vec<_>>());
            }
            search
        };
        let mut rows = connection.fetch_all(search()).await?;
        // Even a scan that goes on gives up at `hnsw.max_scan_tuples`, so only an exact one shows that there are no more.
        if rows.len() < probe.count {
            connection
                .execute("SET LOCAL enable_indexscan = off")
                .await?;
            rows = connection.fetch_all(search()).await?;
        }
        rows.iter().map(candidate).collect()
    }

    /// Makes the table if it is missing, and gives the extension's schema.
    async fn ensure_table(
        &self,
        connection: &mut PgConnection,
        dimension: usize,
    ) -> sqlx::Result<String> {
        let Self {
            table,
            id,
            text,
            metadata,
            embedding,
            ..
        } = self;
        // Asked first, since even `IF NOT EXISTS` needs the right to create.
        let found = connection
            .fetch_one(query("SELECT to_regclass($1) IS NOT NULL".into()).bind(table))
            .await?;
        if found.try_get(0)? {
            return schema(connection, "").await;
        }
        // Two writers that both found no table would otherwise collide in the catalog.
        let install = "SELECT pg_advisory_xact_lock(hashtext('toolwright vector store')); CREATE EXTENSION IF NOT EXISTS vector";
        let schema = schema(connection, install).await?;
        let create = format!(
            "CREATE TABLE IF NOT EXISTS {table} ({id} text PRIMARY KEY, {text} text NOT NULL, \
             {metadata} jsonb NOT NULL, {embedding} {schema}.vector({dimension}) NOT NULL)"
        );
        connection.execute(AssertSqlSafe(create)).await?;
        Ok(schema)
    }

    async fn insert(
        &self,
        connection: &mut PgConnection,
        schema: &str,
        entries: &[Entry],
    ) -> sqlx::Result<()> {
        let Self {
            table,
            id,
            text,
            metadata,
            embedding,
            ..
        } = self;
        let sql = format!(
            "INSERT INTO {table} ({id}, {text}, {metadata}, {embedding}) \
             SELECT a, b, c::jsonb, d::{schema}.vector \
             FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS t (a, b, c, d) \
             ON CONFLICT ({id}) DO UPDATE \
             SET {text} = excluded.{text}, {metadata} = excluded.{metadata}, {embedding} = excluded.{embedding}"
        );
        let column = |of: fn(&Entry) -> String| entries.iter().map(of).collect::<Vec<_>>();
        let insert = query(sql)
            .bind(column(|entry| entry.document.id.clone()))
            .bind(column(|entry| entry.document.text.clone()))
            .bind(column(|entry| {
                Value::from(entry.document.metadata.clone()).to_string()
            }))
            .bind(column(|entry| format!("{:?}", entry.vector)));
        connection.execute(insert).await.map(drop)
    }

    /// It is found at each call, since the application may register the datasource at any time.
    fn database(&self, call: &StoreCall) -> Result<StoreDatabase> {
        match &self.place {
            Place::Datasource(name) => StoreDatabase::named(name, &call.resources, &call.cx),
            Place::Url(url) => {
                StoreDatabase::at_url(url.expose_secret(), &call.resources, &call.cx)
            }
        }
    }

    async fn begin(&self, mode: Mode, call: &StoreCall) -> Result<PooledConnection<Postgres>> {
        let guard = if call.bypass_policies {
            None
        } else if mode.writes() {
            Some(&self.write_guard)
        } else {
            Some(&self.read_guard)
        };
        let (database, clock) = (self.database(call)?, Clock::start(call.timeout));
        clock.within(database.begin(mode, guard, &clock)).await
    }

    async fn commit_write(
        &self,
        mut pooled: PooledConnection<Postgres>,
        timeout: Duration,
    ) -> Result<()> {
        let committed = within(Some(timeout), async { Ok(pooled.commit().await) }).await;
        committed
            .map_err(|late| unconfirmed(&late))?
            .map_err(|error| {
                let is_lost = Refusal::of::<Postgres>(&error) == Refusal::Closing;
                pooled.error(&error, is_lost)
            })
    }

    /// Gives what a statement gave, or else ends the transaction that it has failed.
    async fn check<T>(
        &self,
        pooled: &mut PooledConnection<Postgres>,
        done: sqlx::Result<T>,
        dimension: usize,
    ) -> Result<T> {
        let error = match done {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        if Refusal::of::<Postgres>(&error) == Refusal::Closing {
            return Err(pooled.error(&error, false));
        }
        pooled.roll_back().await;
        Err(self.error(&error, dimension))
    }

    /// `dimension` is that of the vectors that were sent.
    fn error(&self, error: &sqlx::Error, dimension: usize) -> Error {
        let Some(refusal) = error.as_database_error() else {
            return self.peer.error(
                ErrorKind::Failed,
                format_args!("gave a reply that cannot be read: {error}"),
            );
        };
        let (code, message) = (refusal.code().unwrap_or_default(), refusal.message());
        let other_dimension = || {
            message
                .split([' ', ','])
                .filter_map(|word| word.parse::<usize>().ok())
                .find(|n| *n != dimension)
        };
        match &*code {
            "22000"
                if message.contains("dimensions")
                    && let Some(stored) = other_dimension() =>
            {
                wrong_dimension(stored, dimension)
            }
            NO_SUCH_TABLE => missing_collection(format_args!("there is no table {}", self.table)),
            _ => self.peer.error(
                Refusal::of::<Postgres>(error).kind(),
                format_args!("answered: {message}"),
            ),
        }
    }
}

impl Index for Pgvector {
    fn admit(&self, call: &StoreCall, writes: bool) -> Result<()> {
        let database = self.database(call)?;
        if writes {
            database.require_writable()
        } else {
            Ok(())
        }
    }

    fn nearest<'a>(&'a self, probe: Probe<'a>) -> StoreFuture<'a, Vec<Candidate>> {
        Box::pin(async move {
            let mut pooled = self.begin(Mode::ReadOnly, probe.call).await?;
            let found = self.select(pooled.link().connection, &probe).await;
            let found = self.check(&mut pooled, found, probe.vector.len()).await?;
            pooled.roll_back().await;
            Ok(found)
        })
    }

    fn upsert<'a>(&'a self, mut entries: Vec<Entry>, call: &'a StoreCall) -> StoreFuture<'a, ()> {
        let timeout = call.timeout;
        Box::pin(async move {
            // Writers that lock rows in one order cannot deadlock.
            entries.sort_by(|a, b| a.document.id.cmp(&b.document.id));
            let dimension = entries[0].vector.len();
            let mut pooled = self.begin(Mode::Write, call).await?;
            let prepare = async {
                let schema = self.ensure_table(pooled.link().connection, dimension).await;
                self.check(&mut pooled, schema, dimension).await
            };
            let schema = within(Some(timeout), prepare).await?;
            for batch in entries.chunks(WRITE_BATCH) {
                let insert = async {
                    let inserted = self.insert(pooled.link().connection, &schema, batch).await;
                    self.check(&mut pooled, inserted, dimension).await
                };
                within(Some(timeout), insert).await?;
            }
            self.commit_write(pooled, timeout).await
        })
    }

    fn labels<'a>(
        &'a self,
        key: &'a str,
        call: &'a StoreCall,
    ) -> StoreFuture<'a, Vec<(String, String)>> {
        Box::pin(within(Some(call.timeout), async move {
            let Self {
                table,
                id,
                metadata,
                ..
            } = self;
            let mut pooled = self.begin(Mode::ReadOnly, call).await?;
            let label = format!("{metadata}::jsonb ->> $1::text");
            let sql = format!("SELECT {id}::text, {label} FROM {table} WHERE {label} IS NOT NULL");
            let rows = pooled
                .link()
                .connection
                .fetch_all(query(sql).bind(key))
                .await;
            let pair = |row: &PgRow| Ok((row.try_get(0)?, row.try_get(1)?));
            let labels = match rows {
                Err(sqlx::Error::Database(refusal))
                    if refusal.code().as_deref() == Some(NO_SUCH_TABLE) =>
                {
                    Ok(Vec::new())
                }
                rows => rows.and_then(|rows| rows.iter().map(pair).collect()),
            };
            let labels = self.check(&mut pooled, labels, 0).await?;
            pooled.roll_back().await;
            Ok(labels)
        }))
    }

    fn remove<'a>(&'a self, ids: &'a [String], call: &'a StoreCall) -> StoreFuture<'a, ()> {
        let timeout = call.timeout;
        Box::pin(async move {
            let mut pooled = self.begin(Mode::Write, call).await?;
            let delete = async {
                let sql = format!(
                    "DELETE FROM {} WHERE {}::text = ANY($1)",
                    self.table, self.id
                );
                let deleted = pooled.link().connection.execute(query(sql).bind(ids)).await;
                self.check(&mut pooled, deleted, 0).await
            };
            within(Some(timeout), delete).await?;
            self.commit_write(pooled, timeout).await
        })
    }
}

fn candidate(row: &PgRow) -> sqlx::Result<Candidate> {
    let metadata =
        serde_json::from_str::<Option<_>>(row.try_get::<Option<&str>, _>(2)?.unwrap_or("null"));
    let metadata = metadata
        .map_err(|_| sqlx::Error::Decode("a row's metadata is not a JSON object".into()))?;
    let text = row.try_get::<Option<String>, _>(1)?.unwrap_or_default();
    let document = Document {
        id: row.try_get(0)?,
        text,
        metadata: metadata.unwrap_or_default(),
    };
    // The distance to a vector of zeros is NaN.
    let score = Some(1.0 - row.try_get::<f64, _>(4)?)
        .filter(|score| score.is_finite())
        .unwrap_or(0.0);
    Ok(Candidate {
        found: document.into_match(score),
        vector: row.try_get(3)?,
    })
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
