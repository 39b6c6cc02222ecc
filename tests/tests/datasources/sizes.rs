//! The limits on a result bound what is sent, and a cut result costs no connection.

use serde_json::{Value, json};
use toolwright::ErrorKind::*;
use toolwright_tests::database::Driver;

use crate::subject::{Reach, Subject, on};

on!(all: keys_and_escapes_count_towards_the_limit, a_large_json_value_is_whole_or_refused);
on!(direct: a_read_that_is_cut_keeps_its_connection);

const NONE: Value = Value::Null;
const DIGITS: &str = "
    CREATE TABLE digits (d INTEGER NOT NULL);
    INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);";

async fn keys_and_escapes_count_towards_the_limit(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, DIGITS).await;
    let long_keys = format!(
        "SELECT a.d AS {}, b.d AS {} FROM digits a, digits b",
        "k".repeat(60),
        "l".repeat(60)
    );
    let escapes = format!("SELECT '{}' AS t FROM digits", "\u{1}".repeat(100));
    for sql in [long_keys, escapes] {
        db.set_result_bytes(1 << 20);
        let sent = db.tool("rows", &sql, "").call("rows", NONE).await["rows"]
            .to_string()
            .len();
        db.set_result_bytes(sent);
        db.call("rows", NONE).await;
        db.set_result_bytes(sent - 2);
        assert!(
            db.fails("rows", NONE, Failed)
                .await
                .contains("larger than the limit")
        );
    }
}

async fn a_large_json_value_is_whole_or_refused(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, "CREATE TABLE t (doc JSON NOT NULL)").await;
    let document: Value = (0..5000).map(|n| json!({"n": n, "s": "é\n"})).collect();
    let text = serde_json::to_string_pretty(&document).unwrap();
    let insert = db.pick([
        "INSERT INTO t VALUES (json(:a))",
        "INSERT INTO t VALUES (:a::text::json)",
        "INSERT INTO t VALUES (:a)",
    ]);
    db.tool("put", insert, "params: {a: string}")
        .call("put", json!({"a": text}))
        .await;
    // MariaDB's JSON is text to a statement that is not checked.
    assert_eq!(
        db.value("SELECT doc FROM t").await,
        if driver == Driver::Mysql {
            text.into()
        } else {
            document
        }
    );
    db.set_result_bytes(50_000);
    assert!(
        db.fails("value", NONE, Failed)
            .await
            .contains("larger than the limit of 50000 bytes")
    );
}

async fn a_read_that_is_cut_keeps_its_connection(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, DIGITS).await;
    let session = db.pick(["", "SELECT pg_backend_pid()", "SELECT CONNECTION_ID()"]);
    let before = db.value(session).await;
    let many =
        "SELECT a.d FROM digits a, digits b, digits c, digits e, digits f, digits g, digits h";
    db.tool("cut", many, "").tool(
        "whole",
        "SELECT a.d FROM digits a, digits b, digits c",
        "row_limit: none",
    );
    db.tool(
        "sorted",
        "SELECT d FROM digits ORDER BY d DESC",
        "row_limit: 2",
    );
    for _ in 0..3 {
        assert_eq!(db.call("cut", NONE).await["truncated"], true);
        assert_eq!(
            db.call("whole", NONE).await["rows"]
                .as_array()
                .unwrap()
                .len(),
            1000
        );
        assert_eq!(
            db.call("sorted", NONE).await,
            json!({"rows": [{"d": 9}, {"d": 8}], "truncated": true})
        );
    }
    assert_eq!(db.value(session).await, before);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn the_applications_connection_gets_no_row_limit() {
    let db = Subject::new(Driver::Mysql, Reach::Url, 1, DIGITS).await;
    let pool = sqlx::mysql::MySqlPoolOptions::new()
        .max_connections(1)
        .connect(&db.url)
        .await
        .unwrap();
    db.registry.register_datasource("db", pool.clone());
    db.tool("cut", "SELECT d FROM digits", "row_limit: 2")
        .call("cut", NONE)
        .await;
    assert_eq!(
        sqlx::query("SELECT d FROM digits")
            .fetch_all(&pool)
            .await
            .unwrap()
            .len(),
        10
    );
}

#[tokio::test]
async fn arguments_within_the_limit_are_taken() {
    let db = Subject::new(Driver::Sqlite, Reach::Memory, 1, DIGITS).await;
    db.tool(
        "count",
        "SELECT json_array_length(:all) AS n",
        "returns: one, params: {all: {type: array, items: integer}}",
    );
    // 2.7 MB of JSON, and then 4.4 MB.
    assert_eq!(
        db.call("count", json!({"all": vec![10; 900_000]})).await,
        json!({"n": 900_000})
    );
    db.fails(
        "count",
        json!({"all": vec![100; 1_100_000]}),
        InvalidArguments,
    )
    .await;
}
