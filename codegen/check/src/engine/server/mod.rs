//! What PostgreSQL and MySQL share: reaching a server, asking it about a statement, and reading its answer.
//!
//! Nothing here knows which of the two it has. Each implements the two traits below in its own folder:
//! `Server` for one connection, and `ServerEngine` for what needs none.

mod answer;
mod complaint;
mod derived;
mod hints;
mod items;
mod left_out;
mod link;
mod live;
mod nulls;
mod our_types;
mod params;
mod patches;
mod prepared;
pub(super) mod process;
pub(super) mod programs;
mod refusal;
mod scales;
mod sent;
mod servers;
mod tables;
mod type_keys;

use std::collections::BTreeMap;

use toolwright_plan::policies::{PolicyFindings, Reach};
use toolwright_plan::{Cast, Driver, Kind, MarkerType, ServerVersion, Setting, Type};

pub(super) use self::derived::{DerivedTable, common_tables, never_null};
pub(super) use self::hints::Hints;
pub(super) use self::items::item_columns;
pub(crate) use self::left_out::RequiredColumns;
pub use self::link::{Dialer, LinkError, ServerError};
pub use self::live::LiveServer;
pub(super) use self::nulls::{Nulls, alias, without_alias};
pub(super) use self::params::{hinted, is_operand};
pub(crate) use self::prepared::{
    ColumnOrigin, Insight, PreparedColumn, PreparedStatement, Relations,
};
use self::programs::Programs;
pub(crate) use self::refusal::{Refusal, lost, signed};
pub(crate) use self::sent::SentStatement;
pub(crate) use self::servers::ScratchDatabase;
pub use self::servers::{Servers, is_server_url};
pub use self::tables::{CommentRow, ReadableColumn, SchemaColumn, TableRow};
use super::constraints::Constraints;
use super::lock::{LockedColumn, LockedParam, LockedValue, ServerType};
use super::shape::Shape;
use crate::Diagnostic;
use crate::resources::DatasourceEntry;

/// One connection to a server, and all that the checker asks through it. It prepares a tool's statement, and never runs it.
pub(crate) trait Server: Send {
    /// Which kind of server it is.
    fn driver(&self) -> Driver;

    /// The rules of that kind.
    fn engine(&self) -> &'static dyn ServerEngine;

    /// Its major release, unless it did not tell that when the connection was made.
    fn version(&self) -> Option<ServerVersion>;

    // About a statement.

    /// Prepares `sql`, which has the server's own parameter markers.
    fn prepare(&mut self, sql: &str) -> Result<PreparedStatement, Refusal>;

    /// Finds the faults of a prepared statement that show only when the server plans it.
    fn plan(&mut self, sql: &str, markers: usize) -> Result<(), Refusal>;

    /// What the server's own parse tree of a valid statement shows, if it shows its tree.
    fn insight(&mut self, _sql: &str) -> Result<Option<Insight>, Refusal> {
        Ok(None)
    }

    /// What a statement that it has `prepared` builds in the column at `index`.
    fn shape(
        &mut self,
        sent: &SentStatement,
        prepared: &PreparedStatement,
        index: usize,
    ) -> Result<Shape<LockedValue>, Refusal>;

    /// The policies and missing privileges that a prepared statement would meet under `settings`.
    fn access_warnings(
        &mut self,
        _sql: &str,
        _markers: usize,
        _settings: &[(String, Setting)],
    ) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }

    // About the things that a statement names.

    /// The columns that an `INSERT` must give a value. `table` is as a statement writes it.
    fn required_columns(&mut self, table: &str) -> Result<RequiredColumns, Refusal>;

    /// The views whose columns the server traces to the tables behind them.
    fn transparent_views(&mut self) -> Result<Vec<String>, Refusal>;

    /// Each column of a foreign key with the one that it refers to, both as `table.column`.
    fn references(&mut self) -> Result<Vec<(String, String)>, Refusal>;

    /// The columns and the fields of composites that have the domain `name`, or an array of it. `None` if it is no domain.
    fn domain_columns(&mut self, _name: &str) -> Result<Option<Vec<String>>, Refusal> {
        Ok(None)
    }

    /// What the schema shows of the things that a statement names, if the server has row-level security.
    fn follow(&mut self, _: &Reach) -> Result<Option<PolicyFindings>, Refusal> {
        Ok(None)
    }

    /// Whether a function with one of these lower-case names may change data.
    fn may_write(&mut self, functions: &[String]) -> Result<bool, Refusal>;

    // About the whole database. An error is the server's message.

    /// Each column of each table and view, in order.
    fn schema_columns(&mut self) -> Result<Vec<SchemaColumn>, String>;

    /// The tables and views that the login may read, with their keys.
    fn tables(&mut self) -> Result<Vec<TableRow>, String>;

    /// The keys, unique indexes and checks.
    fn constraints(&mut self) -> Result<Constraints, String>;

    /// The comments on tables and columns.
    fn comments(&mut self) -> Result<Vec<CommentRow>, String>;

    /// Those of the `columns` of `table` that the login may read.
    fn readable_columns(
        &mut self,
        table: &str,
        columns: Vec<ReadableColumn>,
    ) -> Result<Vec<ReadableColumn>, String>;

    /// Runs a query whose one column is text, and tells whether it gives a row.
    fn has_rows(&mut self, query: &str) -> Result<bool, String>;

    // On the server of `--scratch-url`.

    /// Makes the database `scratch`, applies the datasource's `schema`, and gives a connection to the result.
    fn make_scratch(
        self: Box<Self>,
        scratch: &ScratchDatabase,
        datasource: &DatasourceEntry,
        dialer: &dyn Dialer,
    ) -> Result<LiveServer, Diagnostic>;

    /// Drops the scratch database `name`, if it exists.
    fn drop_scratch(&mut self, name: &str) -> Result<(), String>;
}

/// What differs between the kinds of server, apart from a connection.
pub(crate) trait ServerEngine {
    // Reaching a server.

    /// Connects to `url`.
    fn connect(&self, url: &str, dialer: &dyn Dialer) -> Result<LiveServer, String>;

    /// The machine's programs for a throw-away server.
    fn programs(&self) -> Programs;

    /// Starts a throw-away server that has the datasource's `schema`.
    ///
    /// `None` if the machine lacks its programs, or if it can be reached only through a `dialer`, which a build has not.
    fn start_throwaway(
        &self,
        datasource: &DatasourceEntry,
        dialer: Option<&dyn Dialer>,
    ) -> Option<Result<LiveServer, Diagnostic>>;

    /// What to install so that a build can start a throw-away server. `None` if a build never can.
    fn advice_for_a_build(&self, _: &DatasourceEntry) -> Option<String> {
        None
    }

    /// Whether `table`, as `schema.name`, is not the project's own, but stands in for one of its hosting platform's.
    fn is_stand_in(&self, _: &DatasourceEntry, _table: &str) -> bool {
        false
    }

    // Types.

    /// Our kind for a built-in type that the runtime reads and writes as it is.
    fn built_in(&self, name: &str) -> Option<Kind>;

    /// Our type for one of a parameter or, if `is_result`, of a column. `None` if it is not supported.
    fn our_type(&self, ty: &ServerType, is_result: bool) -> Option<Type>;

    /// A name in quotes.
    fn quoted(&self, name: &str) -> String;

    /// How to select a column whose type is not supported.
    fn cast_column(&self, name: &str, ty: &ServerType) -> String;

    /// The cast that a parameter's marker needs.
    fn cast_param(&self, _: &LockedParam) -> Option<Cast> {
        None
    }

    /// The type that the server infers for a parameter's marker, inside that cast.
    fn marker(&self, _: &LockedParam) -> Option<MarkerType> {
        None
    }

    /// What to select from a result with these columns, if the runtime cannot read them as they are.
    fn select_list(&self, _: &[LockedColumn]) -> Option<String> {
        None
    }

    /// Whether a parameter that is `declared` can be passed where the server takes `ty`.
    fn agrees(&self, _declared: &Kind, _: &ServerType, _is_list: bool) -> bool {
        true
    }

    // Statements.

    /// Prepares the statement, after adding any casts that it needs to `sent`.
    fn describe(
        &self,
        server: &mut dyn Server,
        sent: &mut SentStatement,
    ) -> Result<PreparedStatement, Refusal> {
        sent.describe(server)
    }

    /// Finds the parameters' types, and corrects the columns that depend on them.
    fn params(
        &self,
        server: &mut dyn Server,
        sent: &SentStatement,
        prepared: &mut PreparedStatement,
    ) -> Result<BTreeMap<String, LockedParam>, Refusal>;
}

/// The engine of `driver`. `None` for SQLite, which a URL or a damaged lock file can name.
fn of(driver: Driver) -> Option<&'static dyn ServerEngine> {
    super::of(Some(driver)).server()
}
