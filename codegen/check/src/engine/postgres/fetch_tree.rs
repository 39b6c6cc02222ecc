//! Gets the server's own parse tree of a statement: from its log where the link can read that, or else from a function's body.

use super::session::PostgresSession;
use super::tree::ParseNode;
use crate::engine::server::{LinkError, Refusal, lost};

const PARAMETER_TYPES: &str = "\
    SELECT t::oid::text FROM pg_prepared_statements, unnest(parameter_types) WITH ORDINALITY AS u (t, n)
    WHERE name = 'toolwright_types' ORDER BY n";

const TYPE_NAMES: &str = "\
    SELECT format_type(t::oid, NULL) FROM json_array_elements_text($1::text::json) WITH ORDINALITY AS u (t, n) ORDER BY n";

const FUNCTION_BODY: &str = "SELECT prosqlbody::text FROM pg_proc WHERE proname = 'toolwright_tree' AND pronamespace = pg_my_temp_schema()";

/// The parse tree of a valid statement, if the server shows it.
pub(super) fn of(session: &mut PostgresSession, sql: &str) -> Result<Option<ParseNode>, Refusal> {
    let text = match session.link.logged_tree(sql) {
        Ok(None) => tree_of_function(session, sql),
        logged => logged,
    };
    match text {
        Ok(text) => Ok(text.and_then(|text| ParseNode::query(&text))),
        Err(LinkError::Refused(error)) if !error.is_about_server() => Ok(None),
        Err(error) => Err(lost(error)),
    }
}

/// From version 14 on, a function's body is stored as its tree. So this makes a function of `sql`, reads that, and rolls back.
fn tree_of_function(session: &mut PostgresSession, sql: &str) -> Result<Option<String>, LinkError> {
    let types = serde_json::json!(parameter_types(session, sql)?).to_string();
    let begin = session.link.begin().replacen("READ ONLY", "READ WRITE", 1);
    let body = session.link.execute(&begin).and_then(|()| {
            let types = session.link.query(TYPE_NAMES, &[&types])?.join(", ");
            session.link.execute(&format!(
                "CREATE FUNCTION pg_temp.toolwright_tree({types}) RETURNS void LANGUAGE sql BEGIN ATOMIC {sql}; END"
            ))?;
            session.link.query(FUNCTION_BODY, &[])
        });
    session.link.execute("ROLLBACK")?;
    Ok(body?.pop())
}

/// The number of each marker's type, as the server infers it.
pub(super) fn parameter_types(
    session: &mut PostgresSession,
    sql: &str,
) -> Result<Vec<u32>, LinkError> {
    let types = session.ask(|link| {
        link.execute(&format!("PREPARE toolwright_types AS {sql}"))?;
        let types = link.query(PARAMETER_TYPES, &[]);
        link.execute("DEALLOCATE toolwright_types").and(types)
    })?;
    Ok(types.iter().filter_map(|oid| oid.parse().ok()).collect())
}
