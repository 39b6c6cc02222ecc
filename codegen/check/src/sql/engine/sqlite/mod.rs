//! SQLite, which checks statements in the process.

#[cfg(feature = "sqlite")]
pub mod analyser;
pub(in crate::sql) mod comparisons;
pub(in crate::sql) mod orderings;
pub(crate) mod schema;

use super::Engine;
use crate::sql::lexer::Syntax;

pub(super) struct Sqlite;

const SYNTAX: Syntax = Syntax {
    sqlite_forms: true,
    backticks: true,
    postgres_forms: false,
    mysql_forms: false,
    nested_comments: false,
};

impl Engine for Sqlite {
    fn syntax(&self) -> Syntax {
        SYNTAX
    }

    fn is_dynamically_typed(&self) -> bool {
        true
    }

    fn may_keep_dates_as_text(&self) -> bool {
        true
    }

    fn locks_rows(&self) -> bool {
        false
    }

    fn has_settings(&self) -> bool {
        false
    }

    fn has_functions_that_write(&self) -> bool {
        false
    }
}
