//! SQLite, which checks statements in the process.

#[cfg(feature = "sqlite")]
pub mod analyser;
pub(crate) mod comparisons;
pub(crate) mod orderings;
pub mod schema;

use super::Engine;

pub(super) struct Sqlite;

impl Engine for Sqlite {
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
