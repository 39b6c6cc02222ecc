//! Asks PostgreSQL about statements, without running them.

use sqlx::error::DatabaseError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgColumn, PgConnection, PgDatabaseError, PgErrorPosition, PgTypeInfo};
use sqlx::{AssertSqlSafe, Column, Either, Executor, SqlSafeStr, Statement};
use toolwright::__private::PostgresConnection;
use toolwright_check::lock::ServerType;
use toolwright_check::sql::engine::server::{Origin, Prepared, PreparedColumn, Refusal, Server};
use toolwright_check::suggest::did_you_mean;

use super::connection::{lost, wait};

const TYPE: &str = "\
    SELECT format_type(oid, NULL), typname::text, typbasetype, CASE typcategory WHEN 'A' THEN typelem ELSE 0 END,
           ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = pg_type.oid ORDER BY enumsortorder)
    FROM pg_type WHERE oid = $1";

/// A foreign table, a table that inherits, and a constraint that is `NOT VALID` can each let a NULL through.
const ORIGIN: &str = "\
    SELECT relname::text, attname::text,
           attnotnull AND (relkind = 'p' OR relkind = 'r' AND NOT relhassubclass) AND NOT EXISTS (
               SELECT FROM pg_constraint
               WHERE conrelid = attrelid AND contype = 'n' AND NOT convalidated AND attnum = ANY(conkey))
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid WHERE attrelid = $1 AND attnum = $2";

/// Only a volatile function can write. A few of the built-in ones are volatile for another reason.
const MAY_WRITE: &str = "\
    SELECT EXISTS (
        SELECT FROM pg_proc WHERE lower(proname) = ANY($1) AND provolatile = 'v'
        AND proname NOT IN ('random', 'clock_timestamp', 'gen_random_uuid', 'pg_sleep', 'system', 'bernoulli'))";

const TABLES: &str = "\
    SELECT relname::text FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND pg_table_is_visible(oid) ORDER BY 1";

/// A rule, a domain, or a trigger before each row's insert (type 7) may give a column its value.
const REQUIRED: &str = "\
    SELECT attname::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = to_regclass($1) AND relkind IN ('r', 'p') AND NOT relhasrules AND attnum > 0 AND NOT attisdropped
      AND attnotnull AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgtype & 7 = 7
                      AND (tgrelid = attrelid OR tgrelid IN (SELECT relid FROM pg_partition_tree(attrelid))))
    ORDER BY attnum";

const REFERENCES: &str = "\
    SELECT t.relname || '.' || a.attname, ft.relname || '.' || fa.attname
    FROM pg_constraint CROSS JOIN unnest(conkey, confkey) AS k (own, other)
    JOIN pg_class t ON t.oid = conrelid JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, own)
    JOIN pg_class ft ON ft.oid = confrelid JOIN pg_attribute fa ON (fa.attrelid, fa.attnum) = (confrelid, other)
    WHERE contype = 'f'";

const UNDEFINED_TABLE: &str = "42P01";

/// A conflict target with no index, a join or a lock that cannot be done, and a relation that cannot be changed.
/// Planning can also fail for reasons of this session's, such as its privileges or a setting that it lacks.
const UNPLANNABLE: [&str; 3] = ["42P10", "0A000", "42809"];

/// A connection to PostgreSQL.
pub struct Postgres(pub PostgresConnection);

impl Postgres {
    /// Puts a question to the server. Behind a pooler, only a transaction keeps its round trips on one backend.
    pub fn ask<T>(
        &mut self,
        question: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        let PostgresConnection { connection, begin, is_pooled } = &mut self.0;
        wait(async {
            if !*is_pooled {
                return question(connection).await;
            }
            connection.execute(AssertSqlSafe(begin.as_str())).await?;
            let answer = question(connection).await;
            let ended = connection.execute("ROLLBACK").await;
            answer.and_then(|answer| ended.map(|_| answer))
        })
    }

    fn server_type(&mut self, info: &PgTypeInfo) -> Result<ServerType, Refusal> {
        let (mut oid, mut suffix) = (info.oid().unwrap_or(Oid(0)), String::new());
        loop {
            let query = sqlx::query_as::<_, (String, String, Oid, Oid, Vec<String>)>(TYPE).bind(oid);
            let (name, bare, base, item, values) =
                self.ask(async |connection| query.fetch_one(connection).await).map_err(lost)?;
            if base != Oid(0) {
                oid = base;
            } else if item != Oid(0) && bare.starts_with('_') {
                (oid, suffix) = (item, suffix + "[]");
            } else {
                // An extension's type is the same in whichever schema it was installed.
                return Ok(ServerType { name: if bare == "citext" { bare } else { name } + &suffix, values });
            }
        }
    }

    fn origin(&mut self, column: &PgColumn) -> Result<Option<Origin>, Refusal> {
        let Some((table, number)) = column.relation_id().zip(column.relation_attribute_no()) else {
            return Ok(None);
        };
        let query = sqlx::query_as(ORIGIN).bind(table).bind(number);
        let found = self.ask(async |connection| query.fetch_optional(connection).await).map_err(lost)?;
        Ok(found.map(|(table, column, not_null)| Origin { table, column, not_null }))
    }

    /// Runs `sql`, and gives the server's refusal if there is one.
    pub(super) fn attempt(&mut self, sql: String) -> Result<Option<Box<dyn DatabaseError>>, Refusal> {
        match wait(self.0.connection.execute(AssertSqlSafe(sql))) {
            Err(sqlx::Error::Database(refused)) => Ok(Some(refused)),
            other => other.map(|_| None).map_err(lost),
        }
    }

    fn refusal(&mut self, sql: &str, error: sqlx::Error) -> Refusal {
        let refused = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
        // These classes are about the connection and the server's own state.
        let about_statement =
            |refused: &&PgDatabaseError| !matches!(refused.code().get(..2), Some("08" | "53" | "57"));
        let Some(refused) = refused.filter(about_statement) else { return lost(error) };
        let offset = match refused.position() {
            Some(PgErrorPosition::Original(position)) => {
                Some(sql.char_indices().nth(position.saturating_sub(1)).map_or(sql.len(), |(at, _)| at))
            }
            _ => None,
        };
        let mut hint = refused.hint().or(refused.detail()).map(str::to_owned);
        if let (None, UNDEFINED_TABLE, Some(name)) =
            (&hint, refused.code(), refused.message().split('"').nth(1))
        {
            let tables: Vec<String> = self
                .ask(async |connection| sqlx::query_scalar(TABLES).fetch_all(connection).await)
                .unwrap_or_default();
            let quoted = |table: &String| {
                if *table == table.to_lowercase() { table.clone() } else { format!("\"{table}\"") }
            };
            let exact = tables.iter().find(|table| table.eq_ignore_ascii_case(name) && *table != name);
            hint = exact.map(|table| format!("did you mean `{}`?", quoted(table)));
            hint = hint.or_else(|| did_you_mean(name, tables.iter().map(String::as_str)));
        }
        Refusal::Invalid { message: refused.message().to_owned(), offset, hint }
    }
}

impl Server for Postgres {
    fn prepare(&mut self, sql: &str) -> Result<Prepared, Refusal> {
        let prepared =
            self.ask(async |connection| connection.prepare(AssertSqlSafe(sql).into_sql_str()).await);
        let statement = prepared.map_err(|error| self.refusal(sql, error))?;
        let params = statement.parameters().and_then(Either::left).unwrap_or_default();
        let params = params.iter().map(|info| self.server_type(info)).collect::<Result<_, _>>()?;
        let columns = statement.columns().iter().map(|column| {
            let ty = self.server_type(column.type_info())?;
            Ok(PreparedColumn { name: column.name().to_owned(), ty, origin: self.origin(column)? })
        });
        Ok(Prepared { params, columns: columns.collect::<Result<_, _>>()? })
    }

    fn plan(&mut self, sql: &str, markers: usize) -> Result<(), Refusal> {
        // Planning may call a stable function, which is kept from writing.
        self.attempt(self.0.begin.clone())?;
        let mut refused = None;
        // A plan for these very NULLs could fail where one for any arguments does not.
        if self.attempt("SET LOCAL plan_cache_mode = force_generic_plan".into())?.is_none()
            && self.attempt(format!("PREPARE toolwright_plan AS {sql}"))?.is_none()
        {
            let nulls =
                if markers == 0 { String::new() } else { format!("({})", vec!["NULL"; markers].join(", ")) };
            refused = self.attempt(format!("SAVEPOINT s; EXPLAIN EXECUTE toolwright_plan{nulls}"))?;
            self.attempt("ROLLBACK TO s; DEALLOCATE toolwright_plan".into())?;
        }
        self.attempt("ROLLBACK".into())?;
        match refused.filter(|refused| refused.code().is_some_and(|code| UNPLANNABLE.contains(&&*code))) {
            Some(refused) => {
                Err(Refusal::Invalid { message: refused.message().to_owned(), offset: None, hint: None })
            }
            None => Ok(()),
        }
    }

    fn required_columns(&mut self, table: &str) -> Result<Vec<String>, Refusal> {
        self.ask(async |connection| sqlx::query_scalar(REQUIRED).bind(table).fetch_all(connection).await)
            .map_err(lost)
    }

    /// PostgreSQL names a view's own column as the origin, and that is never `NOT NULL`.
    fn transparent_views(&mut self) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }

    fn references(&mut self) -> Result<Vec<(String, String)>, Refusal> {
        self.ask(async |connection| sqlx::query_as(REFERENCES).fetch_all(connection).await).map_err(lost)
    }

    fn access_warnings(
        &mut self,
        sql: &str,
        markers: usize,
        settings: &[(String, toolwright_plan::Setting)],
    ) -> Result<Vec<String>, Refusal> {
        super::access::warnings(self, sql, markers, settings)
    }

    fn may_write(&mut self, functions: &[String]) -> Result<bool, Refusal> {
        self.ask(async |connection| sqlx::query_scalar(MAY_WRITE).bind(functions).fetch_one(connection).await)
            .map_err(lost)
    }
}
