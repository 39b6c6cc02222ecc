//! Has the server plan an `INSERT`, since MariaDB counts the columns of an `INSERT .. SELECT` only then.

use super::refusal::{UNKNOWN_COLUMN, refusal};
use super::session::MysqlSession;
use crate::engine::server::{LinkError, Refusal, lost};

/// An ambiguous or unknown column, one that is named twice, and counts of columns and values that differ.
const UNPLANNABLE: [u16; 4] = [1052, UNKNOWN_COLUMN, 1110, 1136];

/// Explains `sql` with a zero for each of its `markers`.
pub(super) fn explain(
    session: &mut MysqlSession,
    sql: &str,
    markers: usize,
) -> Result<(), Refusal> {
    let verb = sql.split_whitespace().next().unwrap_or_default();
    if !verb.eq_ignore_ascii_case("INSERT") && !verb.eq_ignore_ascii_case("REPLACE") {
        return Ok(());
    }
    // Planning may call a stored function, so whatever that does is undone.
    let link = &mut session.link;
    link.execute("START TRANSACTION").map_err(lost)?;
    let explained = link.execute_with(&format!("EXPLAIN {sql}"), &vec![0; markers]);
    link.execute("ROLLBACK").map_err(lost)?;
    match explained {
        Ok(()) => Ok(()),
        // Any other refusal may be due to the zeros, and not to the statement.
        Err(LinkError::Refused(error)) if !UNPLANNABLE.contains(&error.number) => Ok(()),
        Err(error) => Err(refusal(session, sql, error)),
    }
}
