//! Makes a refusal of a server's error, with the place that it means and a suggestion.

use super::session::MysqlSession;
use crate::engine::server::{LinkError, Refusal, lost};
use crate::report::suggest::did_you_mean;

const UNKNOWN_COLLATION: u16 = 1273;
pub(super) const UNKNOWN_COLUMN: u16 = 1054;
const SYNTAX_ERROR: u16 = 1064;
const UNKNOWN_TABLE: u16 = 1146;

const TABLES: &str = "SELECT CAST(TABLE_NAME AS CHAR) FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() ORDER BY 1";

/// The columns of each table whose name is somewhere in the statement.
const COLUMNS: &str = "\
    SELECT CAST(COLUMN_NAME AS CHAR) FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND INSTR(?, TABLE_NAME) > 0 ORDER BY 1";

/// The server's complaint about `sql`.
pub(super) fn refusal(session: &mut MysqlSession, sql: &str, error: LinkError) -> Refusal {
    let error = match error {
        LinkError::Refused(error) if !error.is_about_server() => error,
        other => return lost(other),
    };
    let hint = match error.number {
        SYNTAX_ERROR if let Some(refusal) = syntax_error(sql, &error.message) => return refusal,
        UNKNOWN_COLLATION => Some(
            "MySQL and MariaDB have different ones: pick your own server with `server_version`, or `--scratch-url`".to_owned(),
        ),
        UNKNOWN_TABLE => suggest(&error.message, &session.list(TABLES).unwrap_or_default()),
        UNKNOWN_COLUMN => suggest(&error.message, &session.texts(COLUMNS, &[sql]).unwrap_or_default()),
        _ => None,
    };
    Refusal::Invalid {
        message: error.message,
        offset: None,
        hint,
    }
}

/// The server gives no position, but its message quotes the text from the mistake on: `.. near 'AND 1' at line 1`.
fn syntax_error(sql: &str, message: &str) -> Option<Refusal> {
    let (_, rest) = message.split_once(" near '")?;
    let (near, _) = rest.rsplit_once("' at line ")?;
    let message = match near.split_whitespace().next() {
        Some(word) => format!("syntax error at `{word}`"),
        None => "syntax error at the end of the statement".to_owned(),
    };
    Some(Refusal::Invalid {
        message,
        offset: sql.rfind(near.strip_suffix("...").unwrap_or(near)),
        hint: None,
    })
}

/// Suggests one of the `known` names for the one that `message` quotes, as in `Unknown column 't.a'`.
fn suggest(message: &str, known: &[String]) -> Option<String> {
    let path = message.split('\'').nth(1)?;
    let name = path.rsplit('.').next()?;
    let others = known.iter().filter(|known| *known != name);
    did_you_mean(name, others.map(String::as_str))
}
