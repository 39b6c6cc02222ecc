//! Runs a checked statement behind a pooler, with the types that its plan carries.
//!
//! The schema may have changed since the check. Were the server told the old types, it would convert in silence: round
//! a `numeric` into what is now an integer column, or compare with a `citext` column as with `text`. So it is left to
//! infer the types, and a query around the statement makes it refuse the text unless they are the plan's:
//!
//! ```sql
//! SELECT * FROM (SELECT name FROM t WHERE id = $1) AS toolwright_rows WHERE true OR ARRAY[$1, NULL] = NULL::int4[]
//! ```
//!
//! Only arrays of the very same type can be compared, and beside the NULL a domain becomes the type that it restricts.
//! The server finds a mismatch while it parses, so nothing has run by then. Its planner drops the condition.

use std::fmt::Write;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use sqlx::postgres::{PgConnection, PgDatabaseError, PgErrorPosition};
use sqlx::{Executor, Row};
use toolwright_plan::{BindRole, MarkerType, Rendered, Verb};

use super::encode::Encoded;
use super::execute::{encode_each, fetch};
use super::pooler::{PREFIX, unnamed};
use super::prepared::Limit;
use crate::source::sql::Request;
use crate::source::sql::rows::Collector;
use crate::source::sql::server::{Fault, Gathered, Mode};

/// The type of a marker that only tells whether there is an argument.
static PRESENCE: LazyLock<MarkerType> = LazyLock::new(|| MarkerType {
    name: "bool".to_owned(),
    oid: Some(16),
    is_array: false,
});

const NOT_SUPPORTED: &str = "0A000";
const SYNTAX_ERROR: &str = "42601";
const NO_PRIVILEGE: &str = "42501";

/// One call of a statement whose types are all known.
pub(super) struct Planned<'a> {
    request: &'a Request,
    rendered: &'a Rendered,
    limit: Limit,
    /// By marker.
    types: Vec<&'a MarkerType>,
    gives_rows: bool,
}

/// The statement inside the query that checks its types.
struct Text {
    sql: String,
    /// How many characters come before the end of the statement itself.
    end: usize,
}

impl<'a> Planned<'a> {
    /// `None` if the server must be asked for the types, or if there are none to know.
    pub fn of(request: &'a Request, rendered: &'a Rendered, limit: Limit) -> Option<Self> {
        let checked = request.statement.sql.types.as_ref()?;
        if rendered.binds.is_empty() || request.statement.must_ask_types.load(Relaxed) {
            return None;
        }
        let mut types = Vec::with_capacity(rendered.binds.len());
        for bind in &rendered.binds {
            let ty = if matches!(bind.role, BindRole::Presence | BindRole::Given) {
                &*PRESENCE
            } else {
                checked.params[bind.param].as_ref()?
            };
            types.push(ty);
        }
        Some(Self {
            request,
            rendered,
            limit,
            types,
            gives_rows: checked.gives_rows,
        })
    }

    /// After [`Fault::Stale`], the next try asks the server.
    pub async fn execute(
        &self,
        connection: &mut PgConnection,
        mode: Mode,
    ) -> Result<Gathered, Fault> {
        let arguments = encode_each(self.request, self.rendered, |index, argument| {
            Encoded::planned(argument, self.types[index])
        })?;
        let Text { sql, end } = self.text();
        let query = unnamed(sql, arguments);
        if self.gives_rows || !self.is_write() {
            return fetch(connection, query, self.request, mode)
                .await
                .map_err(|error| self.fault(error, end));
        }
        let row = connection
            .fetch_one(query)
            .await
            .map_err(|error| self.fault(error, end))?;
        let affected: i64 = row.try_get(0)?;
        Ok(Gathered {
            result: Collector::new(self.request).finish(affected.cast_unsigned()),
            is_over: true,
        })
    }

    fn is_write(&self) -> bool {
        self.request.statement.sql.verb == Verb::Write
    }

    fn text(&self) -> Text {
        let statement = &self.rendered.text;
        let mut sql = PREFIX.to_owned();
        // A write cannot be a subquery. As a common table it has no count of its own, so its rows are counted.
        let (before, after) = match (self.is_write(), self.gives_rows) {
            (false, _) => ("SELECT * FROM (", ") AS toolwright_rows"),
            (true, true) => ("toolwright_rows AS (", ") SELECT * FROM toolwright_rows"),
            (true, false) => (
                "toolwright_rows AS (",
                " RETURNING 1) SELECT pg_catalog.count(*) FROM toolwright_rows",
            ),
        };
        match self.rendered.after_with {
            Some(at) => sql.extend([&statement[..at], ", ", before, &statement[at..]]),
            None if self.is_write() => sql.extend(["WITH ", before, statement]),
            None => sql.extend([before, statement]),
        }
        let end = sql.chars().count();
        sql.extend([after, " WHERE true"]);
        for (number, ty) in (1..).zip(&self.types) {
            let item = if ty.is_array { "[1]" } else { "" };
            let _ = write!(
                sql,
                " OR ARRAY[${number}{item}, NULL] = NULL::{}[]",
                ty.name
            );
        }
        sql += &self.limit.clause();
        Text { sql, end }
    }

    fn fault(&self, error: sqlx::Error, end: usize) -> Fault {
        let refusal = error
            .as_database_error()
            .and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
        if !refusal.is_some_and(|refusal| self.is_due_to_outer_query(refusal, end)) {
            return Fault::Driver(error);
        }
        self.request.statement.must_ask_types.store(true, Relaxed);
        Fault::Stale(error)
    }

    /// Whether the statement by itself, which ends after `end` characters, might not have been refused.
    fn is_due_to_outer_query(&self, refusal: &PgDatabaseError, end: usize) -> bool {
        // An error with a context comes from a function or a trigger, and so after the text was accepted.
        if refusal.r#where().is_some() {
            return false;
        }
        // Some writes cannot be common tables: one that a rule rewrites, and a `MERGE` before version 17.
        if self.is_write() && [NOT_SUPPORTED, SYNTAX_ERROR].contains(&refusal.code()) {
            return true;
        }
        match refusal.position() {
            Some(PgErrorPosition::Original(position)) => position > end,
            // Before version 14, an array of enums or domains must have their type's number, which no plan can know.
            _ => refusal.code().starts_with("42") && refusal.code() != NO_PRIVILEGE,
        }
    }
}
