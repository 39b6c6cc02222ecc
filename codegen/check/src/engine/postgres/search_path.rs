//! Carries the `search_path` from one migration to the next. All other settings are reset between them.

use super::convert::quoted;
use super::session::PostgresSession;
use crate::Diagnostic;
use crate::resources::scripts::{Placed, Start};
use crate::resources::{DatasourceEntry, first_schema_of};
use crate::sql::script::ScriptStatement;

/// The session's path, and the one that a new session of this login would get from `ALTER DATABASE` or `ALTER ROLE`.
const PATHS: &str = "\
    SELECT current_setting('search_path') AS own, (
        SELECT substr(setting, 13) FROM pg_catalog.pg_db_role_setting, unnest(setconfig) AS setting
        WHERE setting LIKE 'search\\_path=%'
          AND setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))
          AND setrole IN (0, (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = session_user))
        ORDER BY setrole DESC, setdatabase DESC LIMIT 1
    ) AS stored";

pub(super) struct SearchPath {
    /// The datasource's, which outranks a stored one, as it does in a call.
    given: Option<String>,
    /// What a new session has without that.
    stored: String,
    /// What a migration has left in its session.
    left: Option<String>,
    /// What the running migration began with.
    began: String,
}

impl SearchPath {
    pub fn new(
        datasource: &DatasourceEntry,
        session: &mut PostgresSession,
    ) -> Result<Self, String> {
        // A call may see fewer schemas than the migrations, whose extensions are in `public`.
        let given = datasource.search_path().map(|path| joined(&path, "public"));
        Ok(Self {
            given,
            stored: paths(session)?.0,
            left: None,
            began: String::new(),
        })
    }

    /// Sets the path with which `placed` starts.
    pub fn begin(&mut self, placed: &Placed, session: &mut PostgresSession) -> Result<(), String> {
        let fresh = self.fresh();
        self.began = match &self.left {
            // Such a runner makes new tables on its own path, which may be set to find the earlier ones.
            Some(left) if matches!(placed.start, Start::Afresh) => joined(fresh, left),
            Some(left) => left.clone(),
            None => fresh.to_owned(),
        };
        session.execute(&set(&self.began))
    }

    fn fresh(&self) -> &str {
        self.given.as_ref().unwrap_or(&self.stored)
    }

    /// Refuses the first of the `statements` of `placed` that its possible runners would make in different schemas.
    pub fn refuse_guess(
        &self,
        placed: &Placed,
        statements: &[ScriptStatement],
    ) -> Result<(), Diagnostic> {
        let Start::Disputed(choices) = &placed.start else {
            return Ok(());
        };
        if first_schema_of(&self.began) == first_schema_of(self.fresh()) {
            return Ok(());
        }
        let mut inheriting = statements
            .iter()
            .take_while(|statement| !statement.has("SEARCH_PATH"));
        let Some(statement) = inheriting.find(|statement| makes_without_schema(statement)) else {
            return Ok(());
        };
        let message = "the schema of this depends on whether the runner keeps an earlier file's `search_path`";
        Err(statement.fault(
            message.to_owned(),
            Some(0),
            Some(format!("name it on the datasource: {choices}")),
        ))
    }

    /// Notes what `placed` has done to the path.
    pub fn end(&mut self, placed: &Placed, session: &mut PostgresSession) -> Result<(), String> {
        let (own, stored) = paths(session)?;
        if let Some(stored) = stored.filter(|stored| *stored != self.stored) {
            (self.stored, self.left) = (stored, None);
        }
        // A dump empties the path, or moves it from schema to schema, for its own sake.
        let is_dump = is_empty(&own) || placed.script.sql.contains("-- PostgreSQL database dump");
        if own != self.began && !is_dump {
            self.left = Some(own);
        }
        Ok(())
    }
}

/// A call finds its tables by the datasource's path, so later connections to the database `name` must too.
pub(super) fn keep_for_calls(
    datasource: &DatasourceEntry,
    name: &str,
    session: &mut PostgresSession,
) -> Result<(), String> {
    let Some(path) = datasource.search_path() else {
        return Ok(());
    };
    // The login's own setting in this database outranks any that a migration has stored.
    let keep = format!(
        "ALTER ROLE SESSION_USER IN DATABASE {} SET search_path FROM CURRENT",
        quoted(name)
    );
    session.execute(&format!(
        "RESET SESSION AUTHORIZATION; {}; {keep}",
        set(&path)
    ))
}

fn makes_without_schema(statement: &ScriptStatement) -> bool {
    const MAKES: &str = "CREATE TABLE, CREATE UNLOGGED TABLE, CREATE VIEW, CREATE OR REPLACE VIEW, \
        CREATE MATERIALIZED VIEW, CREATE TYPE, CREATE DOMAIN, CREATE FUNCTION, CREATE OR REPLACE FUNCTION";
    let mut head = statement
        .tokens()
        .iter()
        .take_while(|token| !token.is_any("( AS"));
    statement.starts_with(MAKES) && !head.any(|token| token.is("."))
}

fn paths(session: &mut PostgresSession) -> Result<(String, Option<String>), String> {
    session
        .tuples(PATHS, &[])?
        .pop()
        .ok_or_else(|| "the server does not tell it".to_owned())
}

/// The statement that sets it. Behind a pooler, one that took the path as an argument would be rolled back.
fn set(path: &str) -> String {
    let path = super::convert::literal(path);
    format!("SELECT pg_catalog.set_config('search_path', {path}, false)")
}

fn is_empty(path: &str) -> bool {
    matches!(path.trim(), "" | "\"\"")
}

fn joined(first: &str, then: &str) -> String {
    if is_empty(first) {
        then.to_owned()
    } else {
        format!("{first}, {then}")
    }
}
