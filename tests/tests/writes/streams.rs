//! Rows as they come, on each database and by each way to reach it.

mod command;
mod gate;
mod lent;

mod tools {
    toolwright::include_tools!("streams");
}

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use toolwright::{Error, ErrorKind, Result, RowStream, ToolContext, flow};
use toolwright_tests::database::Driver;

use self::tools::{ENDLESS, EXPORT, RENAME};
use crate::subject::{Reach, Subject, eventually, on};

const SCHEMA: &str = include_str!("../../fixtures/streams/schema.sql");

/// The numbers below 3000, with one connection to them, and a context whose tools use that.
async fn numbers(driver: Driver, reach: Reach) -> (Subject, ToolContext) {
    // The bundle's datasource has no schema to fill a database in memory from.
    let reach = if reach == Reach::Memory {
        Reach::Url
    } else {
        reach
    };
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let cx = ToolContext::new().with_registry(&db.registry);
    (db, cx)
}

/// Streams a tool as the command does.
fn by_name(db: &Subject, name: &str, arguments: Value) -> RowStream<'static, String> {
    let (arguments, cx) = (arguments.to_string(), ToolContext::new());
    let rows = toolwright::__private::stream_text(&db.registry, name, &arguments, &cx);
    rows.unwrap().unwrap()
}

/// How many rows come before the error, which must be the last item.
async fn until_error<T>(mut rows: RowStream<'_, T>) -> (usize, Error) {
    let mut count = 0;
    loop {
        match rows.next().await.expect("the stream ended with no error") {
            Ok(_) => count += 1,
            Err(error) => {
                assert!(rows.next().await.is_none());
                return (count, error);
            }
        }
    }
}

fn set_timeout(db: &Subject, timeout: Duration) {
    let mut limits = db.registry.limits();
    limits.sql_timeout = timeout;
    db.registry.set_limits(limits);
}

on!(all:
    all_rows_come_in_order,
    the_byte_limit_is_for_each_row,
    a_drop_stops_the_statement_and_frees_the_connection,
    the_time_limit_is_for_each_wait,
    a_failure_midway_is_the_last_item,
    a_flow_can_call_tools_while_it_reads,
);

async fn all_rows_come_in_order(driver: Driver, reach: Reach) {
    let (db, cx) = numbers(driver, reach).await;
    // It outlives its context, on another task.
    let rows = EXPORT().below(2500).stream(&cx.clone());
    let found = tokio::spawn(rows.map_ok(|row| row["n"].clone()).try_collect::<Vec<_>>());
    let wanted: Vec<Value> = (0..2500).map(Value::from).collect();
    assert_eq!(found.await.unwrap().unwrap(), wanted);
    assert!(
        tools::Export { below: 0 }
            .stream(&cx)
            .next()
            .await
            .is_none()
    );

    // Only the tool's own `row_limit` cuts a stream, which then says so.
    let sql = "SELECT n, name FROM numbers WHERE n < :below ORDER BY n";
    for (keys, below, count, is_cut) in [
        ("", 300, 300, false),
        ("row_limit: 21", 300, 21, true),
        ("row_limit: 21", 21, 21, false),
    ] {
        db.locked_tool("listed", sql, keys);
        let mut rows = by_name(&db, "listed", json!({"below": below}));
        let lines: Vec<_> = rows.by_ref().try_collect().await.unwrap();
        assert_eq!(lines[20], r#"{"n":20,"name":"a number"}"#);
        assert_eq!((lines.len(), rows.truncated()), (count, is_cut));
    }

    let steps = "steps: [{name: last, sql: 'SELECT d FROM digits WHERE d = 9', returns: one}, \
                 {sql: 'SELECT n FROM numbers WHERE n > :last.d'}]";
    db.checked_by(crate::subject::Check::Lock, "stepped", steps);
    db.set_result_bytes(100);
    let lines: Vec<_> = by_name(&db, "stepped", json!({}))
        .try_collect()
        .await
        .unwrap();
    assert_eq!(lines.len(), 2990);
}

async fn the_byte_limit_is_for_each_row(driver: Driver, reach: Reach) {
    let (db, cx) = numbers(driver, reach).await;
    db.set_result_bytes(100);
    EXPORT().below(3000).call(&cx).await.unwrap_err();
    let rows: Vec<_> = EXPORT()
        .below(3000)
        .stream(&cx)
        .try_collect()
        .await
        .unwrap();
    assert_eq!(rows.len(), 3000);

    let long = "x".repeat(101);
    let sql = format!("SELECT CASE n WHEN 50 THEN '{long}' END AS a FROM numbers ORDER BY n");
    db.tool("long", &sql, "");
    let (count, error) = until_error(by_name(&db, "long", json!({}))).await;
    assert_eq!(count, 50);
    assert!(
        error
            .message()
            .starts_with("a row is larger than the limit of 100"),
        "{error}"
    );
    assert_eq!(EXPORT().below(2).call(&cx).await.unwrap().len(), 2);
}

/// Whether a session of the server is at work on this database, or has a transaction open there.
async fn server_is_busy(db: &Subject) -> bool {
    let count: i64 = if db.driver == Driver::Postgres {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
                   AND state <> 'idle' AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
        let mut connection = db.database().postgres().await;
        sqlx::query_scalar(sql).fetch_one(&mut connection).await
    } else {
        let sql = "SELECT count(*) FROM information_schema.processlist \
                   WHERE db = database() AND command <> 'Sleep' AND id <> connection_id()";
        let mut connection = db.database().mysql().await;
        sqlx::query_scalar(sql).fetch_one(&mut connection).await
    }
    .unwrap();
    count > 0
}

/// A query that works for hours and finds no row.
const FRUITLESS: &str = "SELECT a.n FROM numbers a CROSS JOIN numbers b CROSS JOIN numbers c CROSS JOIN numbers d \
                         WHERE a.n + b.n + c.n + d.n < 0";

async fn a_drop_stops_the_statement_and_frees_the_connection(driver: Driver, reach: Reach) {
    let (db, cx) = numbers(driver, reach).await;
    let mut rows = ENDLESS().stream(&cx);
    for _ in 0..5000 {
        rows.next().await.unwrap().unwrap();
    }
    assert!(driver == Driver::Sqlite || server_is_busy(&db).await);
    drop(rows);
    // On SQLite, this write needs the reader's lock to be gone.
    RENAME().n(1).call(&cx).await.unwrap();
    if driver == Driver::Sqlite {
        return;
    }
    eventually("the server is idle", async || !server_is_busy(&db).await).await;

    // The same while the stream is waiting for a row.
    let mut rows = by_name(db.tool("fruitless", FRUITLESS, ""), "fruitless", json!({}));
    tokio::select! {
        row = rows.next() => panic!("{row:?}"),
        () = eventually("the server works", async || server_is_busy(&db).await) => {}
    }
    drop(rows);
    RENAME().n(1).call(&cx).await.unwrap();
    eventually("the server is idle", async || !server_is_busy(&db).await).await;
}

async fn the_time_limit_is_for_each_wait(driver: Driver, reach: Reach) {
    let (db, cx) = numbers(driver, reach).await;
    let limit = Duration::from_secs(2);
    RENAME().n(1).call(&cx).await.unwrap();
    set_timeout(&db, limit);
    let mut rows = ENDLESS().stream(&cx);
    rows.next().await.unwrap().unwrap();
    tokio::time::sleep(limit + limit / 10).await;
    for _ in 0..5000 {
        rows.next().await.unwrap().unwrap();
    }
    drop(rows);
    // The next time-out must not be that of the wait for a new connection.
    set_timeout(&db, Duration::from_secs(30));
    RENAME().n(1).call(&cx).await.unwrap();

    db.tool("fruitless", FRUITLESS, "timeout: 0.5");
    let (count, error) = until_error(by_name(&db, "fruitless", json!({}))).await;
    assert_eq!((count, error.kind()), (0, ErrorKind::Timeout), "{error}");
    RENAME().n(1).call(&cx).await.unwrap();
    // A task cancels the statement, and the end of the test would drop that task.
    if driver != Driver::Sqlite {
        eventually("the server is idle", async || !server_is_busy(&db).await).await;
    }
}

async fn a_failure_midway_is_the_last_item(driver: Driver, reach: Reach) {
    let (db, cx) = numbers(driver, reach).await;
    let failing = db.pick([
        "abs(-9223372036854775807 - n / 2000)",
        "1 / (2000 - n)",
        "9223372036854775807 + n DIV 2000",
    ]);
    let sql = format!("SELECT {failing} AS a FROM (SELECT n FROM numbers ORDER BY n LIMIT 3000) t");
    let (count, error) =
        until_error(by_name(db.tool("failing", &sql, ""), "failing", json!({}))).await;
    // PostgreSQL sends nothing of the batch that has the failure.
    assert!((1..=2000).contains(&count), "{count}");
    assert_eq!(
        (error.kind(), error.tool()),
        (ErrorKind::Failed, Some("failing")),
        "{error}"
    );
    RENAME().n(1).call(&cx).await.unwrap();
}

#[flow(transaction)]
async fn rename_each(cx: &ToolContext) -> Result<u64> {
    let (mut rows, mut renamed) = (EXPORT().below(5).stream(cx), 0);
    while let Some(row) = rows.next().await {
        let n = row?["n"].as_i64().unwrap();
        renamed += RENAME(n = n).await?.rows_affected;
    }
    Ok(renamed)
}

async fn a_flow_can_call_tools_while_it_reads(driver: Driver, reach: Reach) {
    let (_db, cx) = numbers(driver, reach).await;
    assert_eq!(RENAME_EACH().call(&cx).await.unwrap(), 5);
}

#[tokio::test]
async fn a_write_is_committed_before_its_first_row() {
    let (db, _) = numbers(Driver::Sqlite, Reach::Url).await;
    db.tool("take", "DELETE FROM numbers WHERE n < 2000 RETURNING n", "");
    let mut rows = by_name(&db, "take", json!({}));
    rows.next().await.unwrap().unwrap();
    drop(rows);
    assert_eq!(db.value("SELECT count(*) AS n FROM numbers").await, 1000);

    db.tool(
        "sure",
        "SELECT n FROM numbers",
        "success_condition: '$.truncated'",
    );
    assert_eq!(until_error(by_name(&db, "sure", json!({}))).await.0, 0);
}

#[tokio::test]
async fn on_sqlite_a_row_does_not_wait_for_the_next() {
    let (db, _) = numbers(Driver::Sqlite, Reach::Url).await;
    db.tool(
        "three",
        &format!("SELECT d FROM digits WHERE d < 3 UNION ALL {FRUITLESS}"),
        "",
    );
    let lines: Vec<_> = by_name(&db, "three", json!({}))
        .take(3)
        .try_collect()
        .await
        .unwrap();
    assert_eq!(lines, [r#"{"d":0}"#, r#"{"d":1}"#, r#"{"d":2}"#]);
    db.tool("rename", "UPDATE numbers SET name = ''", "")
        .call("rename", json!({}))
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn on_postgres_a_stream_only_reads_and_never_starts_over() {
    let pooled = Reach::UrlVia(toolwright_tests::pooler::Kind::Old);
    for reach in [Reach::Url, pooled] {
        let (db, _) = numbers(Driver::Postgres, reach).await;
        let script = "
            CREATE TYPE mood AS ENUM ('glad', 'sad');
            CREATE FUNCTION wipe() RETURNS SETOF int LANGUAGE sql AS 'DELETE FROM numbers RETURNING n';
            CREATE FUNCTION conflict(n int) RETURNS int LANGUAGE plpgsql AS
                $$ BEGIN IF n = 5 THEN RAISE serialization_failure; END IF; RETURN n; END $$";
        db.database().run(script).await;

        db.tool("wipe", "SELECT * FROM wipe()", "");
        let (count, error) = until_error(by_name(&db, "wipe", json!({}))).await;
        assert_eq!((count, error.kind()), (0, ErrorKind::Denied), "{error}");

        db.tool("conflict", "SELECT conflict(d) FROM digits", "");
        let (count, error) = until_error(by_name(&db, "conflict", json!({}))).await;
        assert!((1..=5).contains(&count), "{count}");
        assert_eq!(error.sqlstate(), Some("40001"), "{error}");

        // A connection learns of such a type while the cursor is open.
        db.locked_tool(
            "moods",
            "SELECT m FROM unnest(enum_range(NULL::mood)) m WHERE m >= :least",
            "",
        );
        let moods: Vec<_> = by_name(&db, "moods", json!({"least": "glad"}))
            .try_collect()
            .await
            .unwrap();
        assert_eq!(moods, [r#"{"m":"glad"}"#, r#"{"m":"sad"}"#]);
    }
}
