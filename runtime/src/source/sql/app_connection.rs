//! Runs a call or a flow on a sqlx connection that the application has passed to `call_in`.
//!
//! The methods are `inline`, so that they are compiled only into a program that uses `call_in`.

use std::any::Any;

use futures_util::future::BoxFuture;
use toolwright_plan::Driver;

use super::flow::{FlowConnection, FlowConnectionRef};
use super::transaction::FlowCalls;
use super::{ReportOnDrop, Request, SqlSource, older_server};
use crate::Result;
use crate::core::call::{AppConnection, Invocation, PlannedSource};
use crate::value::Datum;

macro_rules! app_connection {
    ($connection:ty, $driver:ident, $run_on:path, $serve_on:path) => {
        impl AppConnection for $connection {
            #[inline]
            fn run<'a>(
                &'a mut self,
                source: &'a dyn PlannedSource,
                call: Invocation<'a>,
            ) -> BoxFuture<'a, Result<Datum>> {
                let Some(source) = (source as &dyn Any).downcast_ref::<SqlSource>() else {
                    return source.run(call);
                };
                Box::pin(async move {
                    let effect = call.effect;
                    let (declared, registered) = source.find(&call);
                    effect.set_sent(false);
                    let read_only = registered.is_some_and(|datasource| datasource.is_read_only());
                    let request = source.request(call, declared, read_only, Driver::$driver)?;
                    let _report = ReportOnDrop(&request, effect);
                    $run_on(self, &request)
                        .await
                        .map_err(|error| older_server::explain(error, declared))
                })
            }
        }

        impl FlowConnection for $connection {
            fn driver(&self) -> Driver {
                Driver::$driver
            }

            #[inline]
            fn serve<'a>(
                &'a mut self,
                request: &'a Request,
                calls: &'a FlowCalls,
            ) -> BoxFuture<'a, Result<()>> {
                Box::pin($serve_on(self, request, calls))
            }
        }

        impl<'a> From<&'a mut $connection> for FlowConnectionRef<'a> {
            #[inline]
            fn from(connection: &'a mut $connection) -> Self {
                Self(connection)
            }
        }
    };
}

#[cfg(feature = "sqlite")]
app_connection!(
    sqlx::SqliteConnection,
    Sqlite,
    super::sqlite::run_on,
    super::sqlite::serve_on
);
#[cfg(feature = "postgres")]
app_connection!(
    sqlx::PgConnection,
    Postgres,
    super::server::run_on::<sqlx::Postgres>,
    super::server::serve_on::<sqlx::Postgres>
);
#[cfg(feature = "mysql")]
app_connection!(
    sqlx::MySqlConnection,
    Mysql,
    super::server::run_on::<sqlx::MySql>,
    super::server::serve_on::<sqlx::MySql>
);
