//! All that asks a database about a statement, and what differs between the databases.
//! The floors above ask an `Engine`, and never which database they have.

pub mod analysis;
mod answerer;
pub mod constraints;
mod database;
pub(crate) mod findings;
mod kept;
pub(crate) mod kinds;
pub mod lock;
mod locking;
pub mod mysql;
pub(crate) mod own_types;
pub mod postgres;
mod recorded;
mod schema_files;
pub mod server;
pub mod shape;
pub mod sqlite;

use toolwright_plan::{Driver, Kind, Param, Piece, Verb};

#[cfg(feature = "editor")]
pub(crate) use self::answerer::Listing;
pub(crate) use self::answerer::{Failure, Question};
pub use self::database::{Database, Mode};
use self::findings::Findings;
pub use self::kept::KeptDatabases;
pub use self::locking::Locker;
pub use self::schema_files::read_schema;
use self::server::ServerEngine;
use crate::sql::SqlFault;
use crate::sql::entry::SqlEntry;
use crate::sql::lexer::Token;
use crate::sql::statement::ToolStatement;

/// The rules of one database. What a method gives by default is what holds when the database is unknown.
pub(crate) trait Engine: Sync {
    /// Whether it demands one type of each parameter and column, converts none, and takes a list as an array.
    fn is_strictly_typed(&self) -> bool {
        false
    }

    /// Whether any column can hold any value, so that types come from our own inference.
    fn is_dynamically_typed(&self) -> bool {
        false
    }

    /// Whether a date may be text to it, which it compares as any other text.
    fn may_keep_dates_as_text(&self) -> bool {
        false
    }

    /// Whether a function that a query calls can change data.
    fn has_functions_that_write(&self) -> bool {
        true
    }

    /// Whether it tells the columns of this statement without running it.
    fn describes(&self, _: &[Token]) -> bool {
        true
    }

    /// Whether a statement of this sort can commit the transaction that it runs in.
    fn may_commit(&self, _: Verb) -> bool {
        false
    }

    /// Whether transactions write side by side, and lock rows to keep out of each other's way.
    fn locks_rows(&self) -> bool {
        true
    }

    /// What to write after a parameter whose kind is known, if the database would otherwise guess at it.
    fn cast(&self, _: &Kind) -> Option<&'static str> {
        None
    }

    /// The statement inside a query that selects `list` from its result; see [`ServerEngine::select_list`].
    fn convert_result(&self, pieces: Vec<Piece>, _: Verb, _list: &str) -> Vec<Piece> {
        pieces
    }

    /// Whether an `INSERT` tells the id that it has generated.
    fn tells_inserted_id(&self) -> bool {
        false
    }

    /// Whether a transaction can have settings of its own.
    fn has_settings(&self) -> bool {
        true
    }

    /// The pattern for text that contains the parameter `name`.
    fn containing(&self, name: &str) -> String {
        format!("'%' || :{name} || '%'")
    }

    /// What is valid on it, but can hardly be meant.
    fn warnings(&self, _: &[Token]) -> Vec<SqlFault> {
        Vec::new()
    }

    /// Corrects the columns' types once the parameters' are settled.
    fn revise_columns(&self, _: &SqlEntry, _: &ToolStatement, _: &[Param], _: &mut Findings) {}

    /// Adds to a checked statement's plan the types that a call would otherwise ask the server for.
    fn carry_types(&self, _: &mut toolwright_plan::Statement, _: &[Param], _: &Findings) {}

    /// How to ask it about a statement, if it is a server.
    fn server(&self) -> Option<&dyn ServerEngine> {
        None
    }
}

/// The engine of `driver`.
pub(crate) fn of(driver: Option<Driver>) -> &'static dyn Engine {
    match driver {
        Some(Driver::Sqlite) => &sqlite::Sqlite,
        Some(Driver::Postgres) => &postgres::Postgres,
        Some(Driver::Mysql) => &mysql::Mysql,
        None => &Unknown,
    }
}

/// A database whose URL is known only when the program runs.
struct Unknown;

impl Engine for Unknown {
    fn may_keep_dates_as_text(&self) -> bool {
        true
    }
}
