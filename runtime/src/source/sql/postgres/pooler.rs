//! Runs a statement behind a pooler, where each transaction may get another backend.
//!
//! sqlx names its prepared statements `sqlx_s_1`, `sqlx_s_2`, .. on every connection, so there a name can stand for
//! another client's statement. The unnamed statement is no safer by itself, since sqlx prepares and executes in
//! separate round trips. So every call has a transaction, which holds one backend, and leaves no name behind.
//!
//! That makes four round trips: to begin, to parse, to execute and to commit. sqlx waits for each answer before it sends
//! more, so no two can share one. A statement whose types the plan lacks takes a fifth, to ask for them.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sqlx::postgres::{PgArguments, PgConnection, PgRow, PgTypeInfo};
use sqlx::{AssertSqlSafe, Column, Connection, Executor, Postgres, Row, SqlSafeStr, ValueRef};
use toolwright_plan::{Driver, Rendered, Verb};

use super::execute::{arguments, fetch, parameters_of};
use super::planned::Planned;
use super::prepared::Limit;
use super::session::{self, last_row};
use super::settings::literal;
use crate::Error;
use crate::source::sql::Request;
use crate::source::sql::server::{Fault, Gathered, Link, MOST_VALUES, Mode};

/// Keeps sqlx from finding the text among the named statements that the application has prepared.
pub(super) const PREFIX: &str = "/* toolwright */ ";

const NAME_IS_TAKEN: &str = "42P05";
const PROCEDURE_COMMITS: &str = "2D000";

/// What sqlx knows of each type, by its number and its name.
#[derive(Default)]
pub(super) struct ParameterTypes(Mutex<HashMap<(i64, String), PgTypeInfo>>);

impl ParameterTypes {
    fn known(&self) -> MutexGuard<'_, HashMap<(i64, String), PgTypeInfo>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks at each call, so that a changed column's type is seen at once.
    async fn of(&self, connection: &mut PgConnection, sql: &str) -> sqlx::Result<Vec<PgTypeInfo>> {
        let name = format!("toolwright_{:x}", fastrand::u64(..));
        let ask = format!(
            "PREPARE {name} AS {sql};
             SELECT t::oid::int8, format_type(t, -1) FROM pg_prepared_statements,
                    unnest(parameter_types) WITH ORDINALITY AS u (t, n) WHERE name = '{name}' ORDER BY n;
             DEALLOCATE {name}"
        );
        let mut types = Vec::new();
        for row in connection.fetch_all(AssertSqlSafe(ask)).await? {
            let key: (i64, String) = (row.try_get(0)?, row.try_get(1)?);
            let known = self.known().get(&key).cloned();
            let info = match known {
                Some(info) => info,
                None => {
                    // sqlx looks up the type of a column. The subquery has no row, for a domain that refuses NULL.
                    let sample = format!("{PREFIX}SELECT (SELECT NULL::{} WHERE false)", key.1);
                    let row = connection
                        .fetch_one(unnamed(sample, PgArguments::default()))
                        .await?;
                    let info = row.try_column(0)?.type_info().clone();
                    self.known().insert(key, info.clone());
                    info
                }
            };
            types.push(info);
        }
        Ok(types)
    }
}

pub(super) fn unnamed(
    sql: String,
    arguments: PgArguments,
) -> sqlx::query::Query<'static, Postgres, PgArguments> {
    sqlx::query_with(AssertSqlSafe(sql), arguments).persistent(false)
}

/// The types of the parameters of a statement that `PREPARE` does not take, such as `CALL`.
async fn types_by_protocol(
    connection: &mut PgConnection,
    sql: &str,
) -> sqlx::Result<Vec<PgTypeInfo>> {
    connection.execute("SAVEPOINT toolwright_prepare").await?;
    let statement = loop {
        match connection.prepare(AssertSqlSafe(sql).into_sql_str()).await {
            // Another sqlx client has left that name on this backend. Each try takes the next one.
            Err(error) if super::has_code(&error, &[NAME_IS_TAKEN]) => {
                connection.execute("ROLLBACK TO toolwright_prepare").await?;
            }
            prepared => break prepared,
        }
    };
    connection.clear_cached_statements().await?;
    let statement = statement?;
    connection.execute("RELEASE toolwright_prepare").await?;
    Ok(parameters_of(&statement).to_vec())
}

pub(super) async fn execute(
    link: Link<'_, Postgres>,
    request: &Request,
    rendered: &Rendered,
    limit: Limit,
    mode: Mode,
) -> Result<Gathered, Fault> {
    match Planned::of(request, rendered, limit) {
        Some(planned) => planned.execute(link.connection, mode).await,
        None => Box::pin(ask_and_execute(link, request, rendered, limit, mode)).await,
    }
}

async fn ask_and_execute(
    link: Link<'_, Postgres>,
    request: &Request,
    rendered: &Rendered,
    limit: Limit,
    mode: Mode,
) -> Result<Gathered, Fault> {
    let sql = format!("{PREFIX}{}", limit.around(&rendered.text));
    let types = match request.statement.sql.verb {
        _ if rendered.binds.is_empty() => Vec::new(),
        Verb::Query | Verb::Write => {
            link.config
                .parameter_types
                .of(link.connection, &sql)
                .await?
        }
        Verb::Call | Verb::Other => types_by_protocol(link.connection, &sql).await?,
    };
    let values = arguments(request, rendered, &types)?;
    match fetch(link.connection, unnamed(sql, values.clone()), request, mode).await {
        Err(error) if mode == Mode::Procedure && super::has_code(&error, &[PROCEDURE_COMMITS]) => {
            Box::pin(call_that_commits(link, request, values)).await
        }
        gathered => Ok(gathered?),
    }
}

/// Runs a procedure that has tried to commit inside our transaction, which undid what it had done.
///
/// Outside a transaction only a simple query is safe, and that has no arguments and gives text. So the server
/// first writes the arguments as constants, and afterwards reads the result back into its types.
async fn call_that_commits(
    mut link: Link<'_, Postgres>,
    request: &Request,
    values: PgArguments,
) -> Result<Gathered, Fault> {
    if !link.config.settings.is_empty() {
        return Err(Error::failed(
            "the procedure commits, and behind a pooler the URL's settings hold only until a commit; \
             give them to the role with `ALTER ROLE .. SET`, or connect directly",
        )
        .into());
    }
    link.connection.execute("ROLLBACK").await?;
    session::begin(link.reborrow(), false).await?;
    let constant = |n| format!("format('(%L::%s)', ${n}, format_type(pg_typeof(${n}), -1))");
    let constants: Vec<_> = (1..=sqlx::Arguments::len(&values)).map(constant).collect();
    let query = unnamed(
        format!("{PREFIX}SELECT ARRAY[{}]::text[]", constants.join(", ")),
        values,
    );
    let constants: Vec<String> = link.connection.fetch_one(query).await?.try_get(0)?;
    link.connection.execute("ROLLBACK").await?;

    let tag = link
        .session
        .tag
        .insert(format!("/* toolwright {:x} */", fastrand::u64(..)));
    let call = format!(
        "{tag} {}",
        request
            .render(Driver::Postgres, MOST_VALUES)?
            .with_constants(&constants)
    );
    request.set_may_be_applied(true);
    let row = link.connection.fetch_all(AssertSqlSafe(call)).await?.pop();

    session::begin(link.reborrow(), false).await?;
    let select = match row {
        Some(row) => select_of(link.connection, &row).await?,
        None => "SELECT WHERE false".to_owned(),
    };
    Ok(fetch(
        link.connection,
        unnamed(select, PgArguments::default()),
        request,
        Mode::Procedure,
    )
    .await?)
}

/// A query that gives a row of text again, with its names and types.
async fn select_of(connection: &mut PgConnection, row: &PgRow) -> sqlx::Result<String> {
    let mut columns = Vec::new();
    for column in row.columns() {
        let value = row.try_get_raw(column.ordinal())?;
        let value = if value.is_null() {
            "NULL".to_owned()
        } else {
            literal(value.as_str().map_err(sqlx::Error::Decode)?)
        };
        let (ty, name) = (
            column.type_info().oid().unwrap_or_default().0,
            literal(column.name()),
        );
        columns.push(format!(
            "format('%L::%s AS %I', {value}::text, format_type({ty}, -1), {name})"
        ));
    }
    last_row(
        connection,
        format!(
            "SELECT 'SELECT ' || concat_ws(', ', {})",
            columns.join(", ")
        ),
    )
    .await?
    .try_get(0)
}
