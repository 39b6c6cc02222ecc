//! What `call_in` takes, so that a connection to another kind of database does not compile.

use crate::core::call::AppConnectionRef;
#[cfg(feature = "_sql")]
use crate::source::sql::FlowConnectionRef;

/// The kinds of database that a tool can have been checked for.
#[allow(missing_docs)]
pub mod database {
    pub struct Sqlite;
    pub struct Postgres;
    pub struct Mysql;
    /// One whose URL is known only when the program runs.
    pub struct Unknown;
}

/// A connection to a database of the kind `D`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no connection to this tool's kind of database",
    label = "expected `&mut` of a sqlx 0.9 transaction or connection for `{D}`"
)]
pub trait Connection<D> {
    /// The sqlx connection inside it, for one call.
    fn as_app_connection(&mut self) -> AppConnectionRef<'_>;

    /// The same, for the calls of a flow.
    #[cfg(feature = "_sql")]
    fn as_flow_connection(&mut self) -> FlowConnectionRef<'_>;
}

#[cfg(feature = "_sqlx")]
macro_rules! connections {
    ($database:ty, $connection:ty: $($kind:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl Connection<$kind> for $connection {
            #[inline]
            fn as_app_connection(&mut self) -> AppConnectionRef<'_> {
                AppConnectionRef(self)
            }

            #[inline]
            fn as_flow_connection(&mut self) -> FlowConnectionRef<'_> {
                FlowConnectionRef::from(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Connection<$kind> for sqlx::Transaction<'_, $database> {
            #[inline]
            fn as_app_connection(&mut self) -> AppConnectionRef<'_> {
                AppConnectionRef(&mut **self)
            }

            #[inline]
            fn as_flow_connection(&mut self) -> FlowConnectionRef<'_> {
                FlowConnectionRef::from(&mut **self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Connection<$kind> for sqlx::pool::PoolConnection<$database> {
            #[inline]
            fn as_app_connection(&mut self) -> AppConnectionRef<'_> {
                AppConnectionRef(&mut **self)
            }

            #[inline]
            fn as_flow_connection(&mut self) -> FlowConnectionRef<'_> {
                FlowConnectionRef::from(&mut **self)
            }
        }
    )+};
}

#[cfg(feature = "sqlite")]
connections!(sqlx::Sqlite, sqlx::SqliteConnection: database::Sqlite, database::Unknown);
#[cfg(feature = "postgres")]
connections!(sqlx::Postgres, sqlx::PgConnection: database::Postgres, database::Unknown);
#[cfg(feature = "mysql")]
connections!(sqlx::MySql, sqlx::MySqlConnection: database::Mysql, database::Unknown);
