//! Gets a Supabase project's migrations past what only Supabase's own server has.
//!
//! The schemas that each project starts with are in `resources/migrations/supabase.sql`.

mod extensions;
mod platform;

pub(super) use extensions::{blame, partial_stand_ins};

use super::link::{Link, LinkError, ServerError};
use crate::sql::script::ScriptStatement;

const SYNTAX_ERROR: &str = "42601";
const UNDEFINED_FUNCTION: &str = "42883";
const UNDEFINED_TABLE: &str = "42P01";
const UNDEFINED_OBJECT: &str = "42704";

/// Whether `table`, which has its schema before it, is in one of Supabase's own schemas.
pub fn owns(table: &str) -> bool {
    table
        .split_once('.')
        .is_some_and(|(schema, _)| platform::SCHEMAS.contains(&schema))
}

/// What becomes of a statement that the server has refused.
pub(super) enum Remedy {
    /// It is done as far as it can be, or no tool's types depend on it.
    GoOn,
    /// What it lacked has been made.
    TryAgain,
    /// It is the project's own mistake.
    None,
}

/// Call it in a transaction, once the statement has been rolled back.
pub(super) fn remedy(
    link: &mut dyn Link,
    statement: &ScriptStatement,
    refusal: &ServerError,
) -> Result<Remedy, LinkError> {
    if platform::is_harmless(statement, refusal) {
        return Ok(Remedy::GoOn);
    }
    extensions::remedy(link, statement, refusal)
}
