//! Runs a call on a sqlx connection of the application's.
//!
//! With `inline`, all of that is compiled where `call_in` is used, and so in most programs not at all.

use std::any::Any;

use futures_util::future::BoxFuture;
use toolwright_plan::Driver;

use super::{ReportOnDrop, SqlSource, older_server};
use crate::Result;
use crate::core::call::{Invocation, Lendable, Source};
use crate::value::Datum;

macro_rules! lendable {
    ($connection:ty, $driver:ident, $run_on:path) => {
        impl Lendable for $connection {
            #[inline]
            fn run<'a>(
                &'a mut self,
                source: &'a dyn Source,
                call: Invocation<'a>,
            ) -> BoxFuture<'a, Result<Datum>> {
                let Some(source) = (source as &dyn Any).downcast_ref::<SqlSource>() else {
                    return source.run(call);
                };
                Box::pin(async move {
                    let (effect, (declared, registered)) = (call.effect, source.find(&call));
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
    };
}

#[cfg(feature = "sqlite")]
lendable!(sqlx::SqliteConnection, Sqlite, super::sqlite::run_on);
#[cfg(feature = "postgres")]
lendable!(
    sqlx::PgConnection,
    Postgres,
    super::server::run_on::<sqlx::Postgres>
);
#[cfg(feature = "mysql")]
lendable!(
    sqlx::MySqlConnection,
    Mysql,
    super::server::run_on::<sqlx::MySql>
);
