//! Tells which refusals are only due to our stand-ins being smaller than Supabase's own schemas.
//!
//! `supabase db pull` writes down how those differ between two of Supabase's releases: grants on internal tables,
//! internal triggers, and whole tables. On Supabase such statements find what they name.

use super::{SYNTAX_ERROR, UNDEFINED_FUNCTION, UNDEFINED_OBJECT, UNDEFINED_TABLE};
use crate::engine::postgres::ServerError;
use crate::sql::lexer::Token;
use crate::sql::script::ScriptStatement;

/// The schemas that Supabase and its extensions manage.
pub(super) const SCHEMAS: [&str; 14] = [
    "auth",
    "cron",
    "extensions",
    "graphql",
    "graphql_public",
    "net",
    "pgbouncer",
    "pgmq",
    "pgsodium",
    "realtime",
    "storage",
    "supabase_functions",
    "supabase_migrations",
    "vault",
];

/// A schema, a table, a function, or another object exists already.
const DUPLICATE: [&str; 4] = ["42P06", "42P07", "42723", "42710"];

/// These change or describe a thing, and make none that a tool could name.
const ADJUSTS: &str = "GRANT, REVOKE, COMMENT ON, DROP, ALTER TABLE, ALTER FUNCTION, ALTER TYPE, ALTER SEQUENCE, \
    ALTER SCHEMA, ALTER INDEX, CREATE INDEX, CREATE UNIQUE INDEX";

/// These name the thing that they are about after `ON`.
const SUBJECT_AFTER_ON: &str = "GRANT, REVOKE, COMMENT ON, CREATE INDEX, CREATE UNIQUE INDEX, CREATE TRIGGER, \
    CREATE OR REPLACE TRIGGER, DROP TRIGGER, CREATE POLICY, ALTER POLICY, DROP POLICY";

/// The words that can come before that name.
const BEFORE_SUBJECT: &str = "CREATE ALTER DROP OR REPLACE ON IF NOT EXISTS ONLY ALL IN SCHEMA TABLE TABLES VIEW COLUMN \
    INDEX TYPE SEQUENCE SEQUENCES FUNCTION FUNCTIONS ROUTINES";

pub(super) fn is_harmless(statement: &ScriptStatement, refusal: &ServerError) -> bool {
    let (code, message) = (refusal.code.as_str(), refusal.message.as_str());
    let is_grant = statement.starts_with("GRANT, REVOKE, ALTER DEFAULT PRIVILEGES");
    // A dump of Supabase's PostgreSQL 17 has these, and they are no reason to refuse an older server.
    let is_new_setting = code == UNDEFINED_OBJECT && message.contains("\"transaction_timeout\"");
    let is_new_privilege = is_grant && message.contains("\"maintain\"");
    // A dump has a grant for each function and type of an extension in `public`, as its version there has them.
    let is_of_extension = is_grant && matches!(code, UNDEFINED_FUNCTION | UNDEFINED_OBJECT);
    if is_new_setting || is_new_privilege || is_of_extension {
        return true;
    }
    // Its providers, such as pgsodium, have to be loaded into the server.
    if statement.starts_with("SECURITY LABEL") {
        return code != SYNTAX_ERROR;
    }
    let is_managed = |name: &str| {
        SCHEMAS
            .iter()
            .any(|schema| name.eq_ignore_ascii_case(schema))
    };
    let Some(schema) = schema_of_subject(statement).filter(|schema| is_managed(schema)) else {
        // A project may bring stand-ins of its own.
        let is_shared =
            statement.starts_with("CREATE ROLE") || message.contains("\"supabase_realtime\"");
        return DUPLICATE.contains(&code) && is_shared;
    };
    if DUPLICATE.contains(&code) || (statement.starts_with(ADJUSTS) && code != SYNTAX_ERROR) {
        return true;
    }
    // A policy or a trigger is the project's own work, unless it is on an internal table or calls an internal function.
    let lacks = |what: &str| message.starts_with(&format!("{what}{schema}."));
    statement.starts_with(SUBJECT_AFTER_ON)
        && match code {
            UNDEFINED_TABLE => lacks("relation \""),
            UNDEFINED_FUNCTION => statement.has("TRIGGER") && lacks("function "),
            _ => false,
        }
}

/// The schema that the statement makes or changes, or that of the thing which it does, if it says.
fn schema_of_subject<'a>(statement: &ScriptStatement<'a>) -> Option<&'a str> {
    let mut tokens = statement.tokens();
    if statement.starts_with(SUBJECT_AFTER_ON) {
        tokens = &tokens[tokens.iter().position(|token| token.is("ON"))?..];
    }
    let (before, subject) = tokens.split_at(
        tokens
            .iter()
            .position(|token| !token.is_any(BEFORE_SUBJECT))?,
    );
    let is_schema = before.iter().any(|token| token.is("SCHEMA"));
    let is_qualified = subject.get(1).is_some_and(|next| next.is("."));
    subject
        .first()
        .filter(|_| is_schema || is_qualified)
        .map(Token::name)
}
