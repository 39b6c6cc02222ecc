//! Makes a refusal of a server's error, with the place that it means and a suggestion.

use super::session::PostgresSession;
use super::supabase;
use crate::engine::server::{LinkError, Refusal, lost};
use crate::report::suggest::did_you_mean;

const UNDEFINED_TABLE: &str = "42P01";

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
    Refusal::Invalid {
        message,
        offset,
        hint,
    }
}

/// Suggests a table for the name that `message` quotes.
fn suggest_table(session: &mut PostgresSession, message: &str) -> Option<String> {
    let name = message.split('"').nth(1)?;
    let tables = session.texts(TABLES, &[]).unwrap_or_default();
    let in_another_case = tables
        .iter()
        .find(|table| table.eq_ignore_ascii_case(name) && *table != name);
    match in_another_case {
        Some(table) if *table == table.to_lowercase() => Some(format!("did you mean `{table}`?")),
        Some(table) => Some(format!("did you mean `\"{table}\"`?")),
        None => did_you_mean(name, tables.iter().map(String::as_str)),
    }
}
