//! SQL tools: finds the datasource, and runs the statement there within the limits.

mod column;
mod datasource;
#[cfg(feature = "mysql")]
mod mysql;
mod null_test;
mod number_place;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod request;
mod rows;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod server;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;

pub use datasource::Datasource;
pub(crate) use datasource::{Backend, Target};
use request::{Request, Statement};
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(crate) use server::Server;
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub use server::connect_options;
use toolwright_plan::{Database, RowLimit, Sql};

use crate::call::{Invocation, Via};
use crate::resources::Resources;
use crate::value::{Datum, suggestion};
use crate::{Error, Result};

/// Runs the statement. `reads` says that it is known to change nothing.
pub(crate) async fn run(sql: &Sql, reads: bool, call: Invocation<'_>) -> Result<Datum> {
    let statement = call.prepared(|| Ok(Arc::new(Statement::new(sql, call.params, reads))))?;
    let (declared, registered) = match &sql.database {
        Database::Named(name) => (
            call.resources.plan.datasources.get(name),
            call.cx.registry().registered().get::<Datasource>(name),
        ),
        Database::Inline(declared) => (Some(declared), None),
    };
    let datasource = match (&registered, statement.datasource.get()) {
        (Some(datasource), _) | (None, Some(datasource)) => datasource,
        (None, None) => {
            let opened = open(&sql.database, call.resources)?;
            statement.datasource.get_or_init(|| opened)
        }
    };
    let backend = datasource.backend(declared).map_err(|error| at(&sql.database, error))?;
    if let Some(checked) = declared.and_then(|declared| declared.driver).filter(|d| *d != backend.driver()) {
        let fault =
            format!("it is a {} database, but its tools were checked for {checked}", backend.driver());
        return Err(at(&sql.database, Error::unavailable(fault)));
    }
    let request = Request {
        statement: statement.clone(),
        arguments: call.arguments,
        read_only: datasource.is_read_only() || declared.is_some_and(|declared| declared.read_only),
        max_rows: match sql.row_limit {
            RowLimit::Rows(rows) => rows,
            RowLimit::Default if call.via == Via::Name => call.limits.rows_by_name,
            RowLimit::Default | RowLimit::None => u64::MAX,
        },
        max_bytes: call.limits.result_bytes,
        timeout: call.timeout,
        started: tokio::time::Instant::now(),
    };
    backend.run(request).await.map_err(|error| at(&sql.database, error))
}

/// The bundle's own datasource. Tools that give the same `url` share one.
fn open(database: &Database, resources: &Resources) -> Result<Arc<Datasource>> {
    let (name, declared) = match database {
        Database::Named(name) => (Some(name), resources.plan.datasources.get(name)),
        Database::Inline(declared) => (None, Some(declared)),
    };
    let Some((url, declared)) = declared.and_then(|declared| Some((declared.url.as_ref()?, declared))) else {
        let name = name.map_or("", String::as_str);
        let others = resources.plan.datasources.keys().map(String::as_str).filter(|other| *other != name);
        return Err(Error::unavailable(format_args!(
            "the datasource `{name}` has no `url`{}; give it one in resources.yaml, or call \
             `Registry::register_datasource`",
            suggestion(name, others).filter(|_| declared.is_none()).unwrap_or_default()
        )));
    };
    let url = url.resolve().map_err(|missing| at(database, missing.into()))?;
    let key = name.map_or_else(|| format!("url {url}"), |name| format!("name {name}"));
    Ok(resources.opened.get_or_insert_with(&key, || Datasource::url(&url).relative_to(declared.base.clone())))
}

/// Says which datasource is unavailable.
fn at(database: &Database, error: Error) -> Error {
    match (database, error.kind()) {
        (Database::Named(name), crate::ErrorKind::Unavailable) => {
            Error::unavailable(format_args!("the datasource `{name}`: {}", error.message()))
        }
        _ => error,
    }
}
