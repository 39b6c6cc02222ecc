//! `query` tools, which run a model's own SQL.
//!
//! Nothing here reads that SQL. Each database has a [`Reader`], in which the database itself keeps a statement to reading.

mod complaint;
mod login;
mod reader;
mod schema;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use toolwright_plan::{DatabaseRef, Driver, Query, QueryJob, RowLimit, SCHEMA_SUFFIX};

#[allow(
    unused_imports,
    reason = "which of these are used depends on the databases"
)]
pub(super) use self::complaint::{Complaint, ONLY_QUERIES, Unknown};
pub(super) use self::login::{Login, VettedReader};
pub(super) use self::reader::{Powers, Question, Reader, Table};
use self::schema::Schema;
use super::{Clock, Datasource, at, obstacle_of, open, require_driver, transaction};
use crate::core::call::{Invocation, PlannedSource, Via};
use crate::core::resources::Resources;
use crate::value::Datum;
use crate::{Error, ErrorKind, Registry, Result};

/// The longest statement. No model writes more, and a parser's work can grow faster than its text.
const STATEMENT_BYTES: usize = 64 << 10;
/// The most that is read of a catalog.
const CATALOG_BYTES: usize = 64 << 20;
/// How long a server that starts waits for the database to judge the login.
const VETTING_TIME: Duration = Duration::from_secs(5);

/// One of the two tools of a `query` entry.
pub(crate) struct QuerySource {
    query: Query,
    database: DatabaseRef,
}

impl QuerySource {
    pub fn new(query: Query) -> Self {
        Self {
            database: DatabaseRef::Named(query.datasource.clone()),
            query,
        }
    }

    /// The datasource's reader, once its login is known to be fit.
    async fn reader(
        &self,
        resources: &Resources,
        registry: &Registry,
        clock: Clock,
    ) -> Result<Arc<VettedReader>> {
        let name = &self.query.datasource;
        let declared = resources.plan.datasources.get(name);
        let datasource: Arc<Datasource> = match registry.registered().get(name) {
            Some(registered) => registered,
            None => open(&self.database, resources, registry)?,
        };
        let vetted = datasource
            .reader(declared)
            .map_err(|error| at(&self.database, error))?;
        let driver = vetted.reader.driver();
        require_driver(&self.database, declared, driver)?;
        if self.query.tables.is_some() && driver != Driver::Sqlite {
            return Err(Error::denied(format_args!(
                "`tables` is for SQLite, and `{name}` is {driver}; grant its login `SELECT` on those tables alone"
            )));
        }
        let checked = vetted.require_fit(name, resources, registry, clock).await;
        checked.map_err(|error| at(&self.database, error))?;
        Ok(vetted)
    }

    async fn call(&self, call: Invocation<'_>) -> Result<Datum> {
        let clock = Clock::start(call.timeout);
        let vetted = self
            .reader(call.resources, call.cx.registry(), clock)
            .await?;
        let reader = &*vetted.reader;
        let declared = call.resources.plan.datasources.get(&self.query.datasource);
        // The catalog is asked under the same settings, since they may choose the schemas.
        let of_catalog = Question {
            sql: String::new(),
            is_ours: true,
            tables: self.query.tables.clone(),
            settings: transaction::settings(declared, call.cx)?,
            max_rows: u64::MAX,
            max_bytes: CATALOG_BYTES,
            clock,
        };
        let argument = match &call.arguments[0] {
            Datum::Text(text) => text.as_str(),
            _ => "",
        };
        let answer = match &self.query.job {
            QueryJob::Describe(comments) => Schema::read(reader, &of_catalog)
                .await
                .map(|schema| schema.with_comments(comments).describe(argument)),
            QueryJob::Ask(row_limit) => ask(reader, argument, *row_limit, of_catalog, &call).await,
        };
        answer.map_err(|error| at(&self.database, error))
    }
}

/// Runs the model's `sql`. A complaint about a name gets help from the catalog.
async fn ask(
    reader: &dyn Reader,
    sql: &str,
    row_limit: RowLimit,
    of_catalog: Question,
    call: &Invocation<'_>,
) -> Result<Datum> {
    let sql = without_terminator(sql);
    require_plain_text(sql)?;
    let question = Question {
        sql: sql.to_owned(),
        is_ours: false,
        max_rows: match row_limit {
            RowLimit::Rows(rows) => rows,
            RowLimit::Default if call.via != Via::Program => call.limits.rows_by_name,
            RowLimit::Default | RowLimit::None => u64::MAX,
        },
        max_bytes: call.limits.result_bytes,
        ..of_catalog.clone()
    };
    let complaint = match reader.ask(&question).await {
        Ok(table) => return Ok(table.into_datum()),
        Err(complaint) => complaint,
    };
    let schema = match complaint.unknown {
        Some(_) => Schema::read(reader, &of_catalog).await.ok(),
        None => None,
    };
    let schema_tool = format!("{}{SCHEMA_SUFFIX}", call.tool.name());
    Err(complaint.explain(sql, schema.as_ref(), &schema_tool))
}

/// `sql` without the `;` that may end it, and the `--` comments after that. A subquery can have no `;`.
fn without_terminator(sql: &str) -> &str {
    let statement = match sql.rsplit_once(';') {
        Some((statement, rest)) if is_only_comments(rest) => statement,
        _ => sql,
    };
    statement.trim_end_matches(|c: char| c == ';' || c.is_whitespace())
}

/// With nothing in `rest` that could close a string, a name or a comment, the `;` before it cannot be inside one.
fn is_only_comments(rest: &str) -> bool {
    let may_close = rest.contains(['\'', '"', '`', ']'])
        || rest.contains("*/")
        || rest.matches('$').count() > 1;
    let mut lines = rest.split(['\n', '\r']).map(str::trim);
    !may_close && lines.all(|line| line.is_empty() || line.starts_with("--"))
}

fn require_plain_text(sql: &str) -> Result<()> {
    let fault = if sql.is_empty() {
        "is empty; write one SELECT statement".to_owned()
    } else if sql.len() > STATEMENT_BYTES {
        format!("is over the limit of {STATEMENT_BYTES} bytes")
    } else if sql.contains('\0') {
        // A database would take it for the end of the statement.
        "has a NUL character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid_arguments(format_args!("`sql` {fault}")))
}

impl PlannedSource for QuerySource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(self.call(call))
    }

    fn is_database(&self) -> bool {
        true
    }

    fn is_closed_world(&self) -> bool {
        true
    }

    fn has_own_limit(&self) -> bool {
        matches!(self.query.job, QueryJob::Ask(limit) if limit != RowLimit::Default)
    }

    fn way_to_the_rest(&self) -> Option<&'static str> {
        Some(match self.query.job {
            QueryJob::Ask(_) => {
                "For the rest, page with ORDER BY, LIMIT and OFFSET, or aggregate, filter or select less."
            }
            QueryJob::Describe(_) => "For other tables, name them in `search`.",
        })
    }

    fn obstacle(&self, resources: &Resources, registry: &Registry) -> Option<String> {
        obstacle_of(&self.database, resources, registry)
    }

    fn vet<'a>(
        &'a self,
        resources: &'a Resources,
        registry: &'a Registry,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let is_asking = matches!(self.query.job, QueryJob::Ask(_));
            if !is_asking || self.obstacle(resources, registry).is_some() {
                return Ok(());
            }
            match self
                .reader(resources, registry, Clock::start(VETTING_TIME))
                .await
            {
                // A server that is down may come back, and no statement runs before it has judged the login.
                Err(error)
                    if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout) =>
                {
                    let name = &self.query.datasource;
                    tracing::warn!(
                        "the login of `{name}` will be checked at the first call: {error}"
                    );
                    Ok(())
                }
                vetted => vetted.map(drop),
            }
        })
    }
}
