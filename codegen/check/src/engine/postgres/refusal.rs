//! Makes a refusal of a server's error, with the place that it means and a suggestion.

use super::session::PostgresSession;
use super::supabase;
use crate::engine::server::{LinkError, Refusal, lost};
use crate::report::suggest::nearest;

const UNDEFINED_TABLE: &str = "42P01";

const UNDEFINED_COLUMN: &str = "42703";

const COLUMNS: &str = "\
    SELECT attname::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE relname = $1 AND pg_table_is_visible(c.oid) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

const TABLES: &str = "\
    SELECT relname::text FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND pg_table_is_visible(oid) ORDER BY 1";

/// The server's complaint about `sql`.
pub(super) fn refusal(session: &mut PostgresSession, sql: &str, error: LinkError) -> Refusal {
    let error = match error {
        LinkError::Refused(error) if !error.is_about_server() => error,
        other => return lost(other),
    };
    let offset = error.offset(sql);
    let message = match supabase::blame(&mut *session.link, &error) {
        Some(stand_in) => format!("{}; {stand_in}", error.message),
        None => error.message,
    };
    let mut hint = error.advice;
    if hint.is_none() && error.code == UNDEFINED_TABLE {
        hint = suggest_table(session, &message);
    }
    if hint.is_none() && error.code == UNDEFINED_COLUMN {
        hint = suggest_written_column(session, &message);
    }
    Refusal::Invalid {
        message,
        offset,
        hint,
    }
}

/// Suggests a table for the name that `message` quotes.
fn suggest_table(session: &mut PostgresSession, message: &str) -> Option<String> {
    let name = message.split('"').nth(1)?;
    suggest(name, &session.texts(TABLES, &[]).unwrap_or_default())
}

/// For `column "a" of relation "t" does not exist`. The server has hints only for the columns that a statement reads.
fn suggest_written_column(session: &mut PostgresSession, message: &str) -> Option<String> {
    let [_, name, " of relation ", table, _] = message.split('"').collect::<Vec<_>>()[..] else {
        return None;
    };
    suggest(name, &session.texts(COLUMNS, &[table]).unwrap_or_default())
}

/// A name that has capitals is shown with the quotes that it needs.
fn suggest(name: &str, known: &[String]) -> Option<String> {
    let others = known
        .iter()
        .map(String::as_str)
        .filter(|other| *other != name);
    let meant = nearest(name, others)?;
    if meant == meant.to_lowercase() {
        Some(format!("did you mean `{meant}`?"))
    } else {
        Some(format!("did you mean `\"{meant}\"`?"))
    }
}
