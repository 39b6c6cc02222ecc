//! The truth about a write: whether it may have been applied, and whose work is committed or stopped.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sqlx::pool::PoolOptions;
use sqlx::{Connection, Executor, MySql, Postgres, Row, Sqlite};
use toolwright::ErrorKind::*;
use toolwright::{CallInfo, Error, Hook};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::private_server::PrivateServer;
use toolwright_tests::proxy::Proxy;

use crate::subject::{Reach, Subject, eventually, on};

on!(direct: a_commit_that_gets_no_answer_may_have_been_applied);
on!(all: a_failed_condition_undoes_the_write);
on!(all: a_condition_reads_a_decimal_as_a_number);
on!(all: a_condition_judges_the_rows_beyond_the_limit);

const NONE: Value = Value::Null;
const LOG: &str = "CREATE TABLE entries (n INTEGER NOT NULL)";
const COUNT: &str = "SELECT count(*) FROM entries";

/// Keeps the last error that a call ended with.
#[derive(Default)]
struct LastError(Mutex<Option<Error>>);

impl Hook for LastError {
    fn after(&self, _: &CallInfo<'_>, result: Result<&Value, &Error>) {
        *self.0.lock().unwrap() = result.err().cloned();
    }
}

#[track_caller]
fn assert_unknown(error: &Error, kind: toolwright::ErrorKind) {
    let message = error.message();
    assert!(
        error.kind() == kind && error.may_have_been_applied(),
        "{error:?}"
    );
    assert!(
        message.contains("may have been applied") && !message.contains("was stopped"),
        "{message}"
    );
}

async fn a_commit_that_gets_no_answer_may_have_been_applied(driver: Driver, reach: Reach) {
    let direct = Subject::new(driver, Reach::Url, 1, LOG).await;
    let proxy = Proxy::silent_after(&direct.url, b"COMMIT").await;
    let (db, last) = (
        Subject::at(&proxy.url, reach, 2),
        Arc::new(LastError::default()),
    );
    db.registry.add_hook(last.clone());
    db.tool("add", "INSERT INTO entries VALUES (1)", "timeout: 2");
    assert_unknown(&db.try_call("add", NONE).await.unwrap_err(), Timeout);
    assert_eq!(direct.value(COUNT).await, 1);

    db.tool("add", "INSERT INTO entries VALUES (2)", "");
    tokio::select! {
        answer = db.try_call("add", NONE) => panic!("{answer:?}"),
        () = eventually("the row is there", async || direct.value(COUNT).await == 2) => {}
    }
    assert_unknown(last.0.lock().unwrap().as_ref().unwrap(), Cancelled);

    // Before the commit, the same stall is known to have undone the write.
    let proxy = Proxy::silent_after(&direct.url, b"VALUES (3)").await;
    let db = Subject::at(&proxy.url, reach, 2);
    let error = db
        .tool("add", "INSERT INTO entries VALUES (3)", "timeout: 2")
        .try_call("add", NONE)
        .await
        .unwrap_err();
    assert!(
        error.message().ends_with("was stopped") && !error.may_have_been_applied(),
        "{error:?}"
    );
    assert_eq!(direct.value(COUNT).await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_that_waits_for_an_absent_standby_may_have_been_applied() {
    let server = PrivateServer::new(
        Driver::Postgres,
        &["-c", "synchronous_standby_names=absent"],
    )
    .await;
    server
        .database
        .run(&format!("SET synchronous_commit = local; {LOG}"))
        .await;
    let db = Subject::at(&server.database.url, Reach::Url, 1);
    db.tool("add", "INSERT INTO entries VALUES (1)", "timeout: 2");
    assert_unknown(&db.try_call("add", NONE).await.unwrap_err(), Timeout);
    // The row shows only once its backend has been told to stop waiting.
    eventually("the row is there", async || db.value(COUNT).await == 1).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_that_is_refused_is_known_to_be_undone() {
    let schema = "CREATE TABLE entries (n INTEGER UNIQUE DEFERRABLE INITIALLY DEFERRED)";
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, schema).await;
    let error = db
        .tool("add", "INSERT INTO entries VALUES (1), (1)", "")
        .try_call("add", NONE)
        .await
        .unwrap_err();
    assert!(
        error.message().contains("duplicate key") && !error.may_have_been_applied(),
        "{error:?}"
    );
}

async fn a_failed_condition_undoes_the_write(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, LOG).await;
    db.tool(
        "add",
        "INSERT INTO entries VALUES (:n) RETURNING n",
        "returns: one, success_condition: n",
    );
    db.fails("add", json!({"n": 0}), Failed).await;
    db.call("add", json!({"n": 1})).await;
    assert_eq!(db.value(COUNT).await, 1);
}

async fn a_condition_reads_a_decimal_as_a_number(driver: Driver, reach: Reach) {
    let schema = "CREATE TABLE accounts (id INTEGER NOT NULL, credit DECIMAL(8, 2) NOT NULL);
        INSERT INTO accounts VALUES (1, 0), (2, 9.5), (3, 10.5)";
    let db = Subject::new(driver, reach, 1, schema).await;
    let sql = "SELECT credit FROM accounts WHERE id = :id";
    for (condition, holds) in [
        ("credit", [false, true, true]),
        ("$[?$.credit > 9.75]", [false, false, true]),
        ("$[?$.credit == 9.5]", [false, true, false]),
        ("$[?$.credit >= 0]", [true, true, true]),
        (r#"$[?$.credit <= "9.75"]"#, [true, true, false]),
    ] {
        let keys = format!("returns: one, success_condition: '{condition}'");
        db.tool("unchecked", sql, &keys);
        db.locked_tool("checked", sql, &keys);
        for tool in ["unchecked", "checked"] {
            for (id, holds) in (1..).zip(holds) {
                let result = db.try_call(tool, json!({"id": id})).await;
                assert_eq!(result.is_ok(), holds, "{tool} {condition}: {result:?}");
            }
        }
    }
}

async fn a_condition_judges_the_rows_beyond_the_limit(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, LOG).await;
    let rows: Vec<_> = (1..150).map(|n| format!("({n})")).collect();
    let sql = format!(
        "INSERT INTO entries VALUES {}, (:last) RETURNING n",
        rows.join(", ")
    );
    let none_negative = "success_condition: '$[?!$.rows[?@.n < 0]]'";
    db.tool("add", &sql, none_negative);
    db.fails("add", json!({"last": -1}), Failed).await;
    assert_eq!(db.value(COUNT).await, 0);
    let added = db.call("add", json!({"last": 150})).await;
    assert_eq!(added["rows"].as_array().unwrap().len(), 100);
    assert_eq!(added["truncated"], true);

    for (condition, holds) in [
        ("$.rows[?@.n == 150]", true),
        ("$.rows[?@.n == 151]", false),
        ("rows.149", true),
        ("rows.0", true),
        ("$[?$.truncated == false]", false),
    ] {
        let keys = format!("row_limit: 1, success_condition: '{condition}'");
        db.locked_tool("list", "SELECT n FROM entries ORDER BY n", &keys);
        let first = json!({"rows": [{"n": 1}], "truncated": true});
        let listed = db.try_call("list", NONE).await.ok();
        assert_eq!(listed, holds.then_some(first), "{condition}");
    }
}

/// Leaves a transaction with a row open on the pool's one connection, calls tools, and then ends it with `end`.
macro_rules! with_open_transaction {
    ($database:ty, $db:ident, $end:expr, $calls:expr) => {{
        let pool = PoolOptions::<$database>::new()
            .max_connections(1)
            .connect(&$db.url)
            .await
            .unwrap();
        $db.registry.register_datasource("db", pool.clone());
        pool.execute("BEGIN; INSERT INTO entries VALUES (1)")
            .await
            .unwrap();
        $calls;
        pool.execute($end).await.unwrap();
        $db.value("SELECT CAST(coalesce(sum(n), 0) AS CHAR(9)) FROM entries")
            .await
            .as_str()
            .unwrap()
            .trim()
            .to_owned()
    }};
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_transaction_that_the_application_left_open_stays_its_own() {
    for (end, sum) in [("ROLLBACK", "10"), ("COMMIT", "11")] {
        let calls = async |db: &Subject| {
            db.tool("add", "INSERT INTO entries VALUES (10)", "")
                .call("add", NONE)
                .await;
            db.declare("count", COUNT, "", ", read_only: true")
                .call("count", NONE)
                .await;
        };
        let db = Subject::new(Driver::Postgres, Reach::Url, 1, LOG).await;
        assert_eq!(
            with_open_transaction!(Postgres, db, end, calls(&db).await),
            sum
        );
        let db = Subject::new(Driver::Mysql, Reach::Url, 1, LOG).await;
        assert_eq!(
            with_open_transaction!(MySql, db, end, calls(&db).await),
            sum
        );
    }
}

#[tokio::test]
async fn on_sqlite_such_a_transaction_refuses_a_write() {
    for (end, sum) in [("ROLLBACK", "0"), ("COMMIT", "1")] {
        let db = Subject::new(Driver::Sqlite, Reach::Url, 1, LOG).await;
        db.tool("add", "INSERT INTO entries VALUES (10)", "");
        let refused = async || {
            assert!(
                db.fails("add", NONE, Unavailable)
                    .await
                    .contains("transaction open")
            )
        };
        assert_eq!(
            with_open_transaction!(Sqlite, db, end, refused().await),
            sum
        );
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn after_a_restart_a_time_out_kills_no_stranger() {
    let mut server = PrivateServer::new(Driver::Mysql, &[]).await;
    let database = Database {
        driver: Driver::Mysql,
        url: server.database.url.clone(),
    };
    // Ids start low after the restart, so ours must be past those that starting takes.
    for _ in 0..10 {
        database.mysql().await.close().await.unwrap();
    }
    let proxy = Proxy::silent_after(&database.url, b"stalled").await;
    let db = Subject::at(&proxy.url, Reach::Url, 1);
    let id = db.value("SELECT CONNECTION_ID()").await.as_u64().unwrap();
    db.tool("slow", "SELECT 'stalled'", "timeout: 600");
    let restart = async {
        eventually("the statement was sent", async || proxy.has_stalled()).await;
        server.stop();
        server.start().await;
        loop {
            let mut stranger = database.mysql().await;
            if stranger
                .fetch_one("SELECT CONNECTION_ID()")
                .await
                .unwrap()
                .get::<u64, _>(0)
                == id
            {
                break stranger;
            }
        }
    };
    let mut stranger = tokio::select! {
        answer = db.try_call("slow", NONE) => panic!("{answer:?}"),
        stranger = restart => stranger,
    };
    // There is one connection, so this waits until the dropped call has been dealt with.
    db.value("SELECT 1").await;
    stranger.execute("SELECT 1").await.unwrap();
}
