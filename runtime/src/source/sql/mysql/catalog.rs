//! Asks what a name stands for, before a call relies on a lock.

use sqlx::mysql::{MySqlConnection, MySqlRow};
use sqlx::{Executor, Row};
use toolwright_plan::Isolation;
use toolwright_plan::policies::Name;

use crate::source::sql::server::{Relation, Routine};

/// The plan has a name without quotes in lower case. The definition is empty for a user who lacks `SHOW VIEW`.
const VIEW: &str = "\
    SELECT CAST(view_definition AS CHAR), CAST(is_updatable = 'YES' AS SIGNED) FROM information_schema.views
    WHERE table_schema = COALESCE(?, DATABASE()) AND LOWER(table_name) = LOWER(?)";

/// One whose text we may not see counts as a function that reads, or a procedure that writes.
const ROUTINE: &str = "\
    SELECT CAST(COALESCE(LOWER(routine_definition) REGEXP '(^|[^a-z_])(insert|update|delete)[^a-z_]',
                         routine_type = 'PROCEDURE') AS SIGNED)
    FROM information_schema.routines
    WHERE routine_schema = COALESCE(?, DATABASE()) AND LOWER(routine_name) = LOWER(?)";

/// MySQL knows only the first name, and MariaDB before 11.1 only the second.
const ISOLATION: &str =
    "SHOW SESSION VARIABLES WHERE Variable_name IN ('transaction_isolation', 'tx_isolation')";

async fn ask(
    connection: &mut MySqlConnection,
    sql: &'static str,
    name: &Name,
) -> sqlx::Result<Option<MySqlRow>> {
    Ok(sqlx::query(sql)
        .bind(&name.schema)
        .bind(&name.name)
        .fetch_all(connection)
        .await?
        .pop())
}

pub(super) async fn relation(
    connection: &mut MySqlConnection,
    name: &Name,
) -> sqlx::Result<Relation> {
    let Some(row) = ask(connection, VIEW, name).await? else {
        return Ok(Relation::default());
    };
    let definition = row.try_get::<Option<String>, _>(0)?.unwrap_or_default();
    let is_updatable = row.try_get::<Option<i64>, _>(1)? == Some(1);
    Ok(Relation {
        behind: tables_in(&definition),
        is_opaque: definition.is_empty(),
        // A lock reaches neither a view that is worked out by itself first, nor a subquery.
        escapes_locks: !is_updatable || definition.contains("(select "),
        hides_locked_rows: false,
    })
}

/// The server keeps a view's query with each table as `` `schema`.`table` ``, after `from`, `join` or a parenthesis.
fn tables_in(definition: &str) -> Vec<Name> {
    // Every second part is a quoted name.
    let parts: Vec<_> = definition.split('`').collect();
    let mut tables = Vec::new();
    for window in parts.windows(4).step_by(2) {
        let before = window[0].trim_end_matches(['(', ' ']);
        if window[2] == "." && (before.ends_with("from") || before.ends_with("join")) {
            tables.push(Name::new(Some(window[1]), window[3]));
        }
    }
    tables
}

pub(super) async fn routine(
    connection: &mut MySqlConnection,
    name: &Name,
) -> sqlx::Result<Option<Routine>> {
    let Some(row) = ask(connection, ROUTINE, name).await? else {
        return Ok(None);
    };
    Ok(Some(Routine::that_writes(
        row.try_get::<Option<i64>, _>(0)? == Some(1),
    )))
}

/// The session's isolation. The server does not tell one that was set for a single transaction.
pub(super) async fn isolation(connection: &mut MySqlConnection) -> sqlx::Result<Option<Isolation>> {
    let row = connection
        .fetch_all(ISOLATION)
        .await?
        .pop()
        .ok_or(sqlx::Error::RowNotFound)?;
    Ok(match row.try_get_unchecked::<&str, _>(1)? {
        "SERIALIZABLE" => Some(Isolation::Serializable),
        "REPEATABLE-READ" => Some(Isolation::RepeatableRead),
        "READ-COMMITTED" => Some(Isolation::ReadCommitted),
        _ => None,
    })
}
