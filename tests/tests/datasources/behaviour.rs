//! What holds on every database, through a URL and through the application's pool alike.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolwright::ErrorKind::*;
use toolwright_tests::database::Driver;

use crate::subject::{Reach, Subject, eventually, on};

on! {
    all:
    each_shape_of_result,
    lists_choices_and_optional_filters,
    a_row_limit_cuts_ten_million_rows_short,
    the_size_of_a_result_is_limited,
    a_write_whose_call_fails_is_undone,
    a_write_beyond_its_row_limit_is_applied_whole,
    the_connection_enforces_the_declared_read_only,
    a_time_out_or_a_drop_stops_the_statement,
    many_calls_share_few_connections,
    text_stays_text,
}

const SCHEMA: &str = "
    CREATE TABLE items (id INTEGER PRIMARY KEY, name VARCHAR(100) NOT NULL, stock INTEGER);
    INSERT INTO items VALUES (1, 'bolt', 5), (2, 'nut', NULL), (3, 'gear', 2);
    CREATE TABLE digits (d INTEGER NOT NULL);
    INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);";

const NONE: Value = Value::Null;

/// A `FROM` list of ten to the power `count` rows.
fn digits(count: usize) -> String {
    (0..count)
        .map(|n| format!("digits d{n}"))
        .collect::<Vec<_>>()
        .join(", ")
}

async fn each_shape_of_result(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let query = "SELECT name, stock FROM items WHERE id >= :id ORDER BY id";
    db.tool("many", query, "")
        .tool("one", query, "returns: one")
        .tool("optional", query, "returns: optional");
    db.tool("restock", "UPDATE items SET stock = 9 WHERE id >= :id", "");
    let gear = json!({"name": "gear", "stock": 2});
    // On SQLite, the later rounds run in place.
    for _ in 0..5 {
        let rows = json!({"rows": [{"name": "nut", "stock": null}, gear], "truncated": false});
        assert_eq!(db.call("many", json!({"id": 2})).await, rows);
        assert_eq!(
            db.call("many", json!({"id": 4})).await,
            json!({"rows": [], "truncated": false})
        );
        assert_eq!(db.call("one", json!({"id": 3})).await, gear);
        db.fails("one", json!({"id": 4}), NotFound).await;
        assert_eq!(db.call("optional", json!({"id": 3})).await, gear);
        assert_eq!(db.call("optional", json!({"id": 4})).await, NONE);
        for tool in ["one", "optional"] {
            assert!(
                db.fails(tool, json!({"id": 1}), Failed)
                    .await
                    .contains("several rows")
            );
        }
    }
    assert_eq!(
        db.call("restock", json!({"id": 2})).await,
        json!({"rows_affected": 2})
    );
    assert_eq!(
        db.call("restock", json!({"id": 4})).await,
        json!({"rows_affected": 0})
    );
    assert_eq!(db.call("one", json!({"id": 3})).await["stock"], 9);
}

async fn lists_choices_and_optional_filters(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    db.tool(
        "find",
        "SELECT id FROM items WHERE (:ids IS NULL OR id IN (:ids)) AND id NOT IN (:but)
         AND (:name IS NULL OR name = :name) ORDER BY {sort}",
        "params: {sort: {choices: {id: id, name: name}, default: id}, but: {type: array, items: integer, default: []}}",
    );
    for (arguments, expected) in [
        (json!({}), json!([1, 2, 3])),
        (json!({"sort": "name"}), json!([1, 3, 2])),
        (json!({"ids": [3, 1, 7]}), json!([1, 3])),
        (json!({"ids": []}), json!([])),
        (json!({"but": [1, 2]}), json!([3])),
        (json!({"name": "nut"}), json!([2])),
        (
            json!({"ids": (2..30_000).collect::<Vec<_>>()}),
            json!([2, 3]),
        ),
    ] {
        let found = db.call("find", arguments).await;
        assert_eq!(
            found["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row["id"].clone())
                .collect::<Value>(),
            expected
        );
    }
    let long = json!({"ids": (3..100_000).collect::<Vec<_>>()});
    match driver {
        Driver::Postgres => assert_eq!(db.call("find", long).await["rows"], json!([{"id": 3}])),
        _ => assert!(
            db.fails("find", long, InvalidArguments)
                .await
                .contains("too many items")
        ),
    }
}

async fn a_row_limit_cuts_ten_million_rows_short(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    for (column, power, keys, count, truncated) in [
        ("d0.d", 2, "", 100, false),
        ("d0.d", 3, "", 100, true),
        ("d0.d", 7, "", 100, true),
        // Reading these to their end would take hours. A server is not known to leave all as it is in `sign`.
        ("sign(d0.d)", 11, "", 100, true),
        ("d0.d", 1, "row_limit: 10", 10, false),
        ("d0.d", 1, "row_limit: 9", 9, true),
        ("d0.d", 3, "row_limit: none", 1000, false),
    ] {
        // PostgreSQL would first store a part of the larger product.
        let from = match (driver, power) {
            (Driver::Postgres, 11) => {
                "(SELECT generate_series(1, 100000000000) AS d) d0".to_owned()
            }
            _ => digits(power),
        };
        let result = db
            .tool("rows", &format!("SELECT {column} AS d FROM {from}"), keys)
            .call("rows", NONE)
            .await;
        assert_eq!(
            (
                result["rows"].as_array().unwrap().len(),
                &result["truncated"]
            ),
            (count, &json!(truncated))
        );
    }
}

async fn the_size_of_a_result_is_limited(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let filler = |length: usize| {
        let text = db.pick(["printf('%.*c', N, 'x')", "repeat('x', N)", "repeat('x', N)"]);
        text.replace('N', &length.to_string())
    };
    let just_below = (8 << 20) - 100;
    assert_eq!(
        db.value(&format!("SELECT {} AS text", filler(just_below)))
            .await
            .as_str()
            .unwrap()
            .len(),
        just_below
    );
    db.tool(
        "huge",
        &format!("SELECT {} AS text FROM {}", filler(100_000), digits(5)),
        "row_limit: none",
    );
    assert!(
        db.fails("huge", NONE, Failed)
            .await
            .contains("larger than the limit of 8388608 bytes")
    );
    assert_eq!(db.value("SELECT count(*) FROM items").await, 3);
}

async fn a_write_whose_call_fails_is_undone(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    db.tool(
        "take",
        "DELETE FROM items WHERE id >= :id RETURNING name",
        "returns: one",
    );
    db.tool("take_all", "DELETE FROM items RETURNING name", "");
    let insert = db.pick(["INSERT OR FAIL", "INSERT", "INSERT"]);
    db.tool(
        "add",
        &format!("{insert} INTO items VALUES (4, 'pin', 1), (1, 'again', 1)"),
        "",
    );

    assert!(
        db.fails("take", json!({"id": 1}), Failed)
            .await
            .contains("several rows")
    );
    db.fails("add", NONE, Failed).await;
    db.set_result_bytes(20);
    assert!(
        db.fails("take_all", NONE, Failed)
            .await
            .contains("larger than the limit")
    );
    db.registry.set_limits(Default::default());
    assert_eq!(db.value("SELECT count(*) FROM items").await, 3);

    assert_eq!(
        db.call("take", json!({"id": 3})).await,
        json!({"name": "gear"})
    );
    assert_eq!(db.value("SELECT count(*) FROM items").await, 2);
}

async fn a_write_beyond_its_row_limit_is_applied_whole(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let sql = db.pick([
        "DELETE FROM digits RETURNING d",
        "WITH gone AS (DELETE FROM digits RETURNING d) SELECT d FROM gone",
        "DELETE FROM digits RETURNING d",
    ]);
    let result = db
        .tool("clear", sql, "row_limit: 2")
        .call("clear", NONE)
        .await;
    assert_eq!(
        (
            result["rows"].as_array().unwrap().len(),
            &result["truncated"]
        ),
        (2, &json!(true))
    );
    assert_eq!(db.value("SELECT count(*) FROM digits").await, 0);
}

async fn the_connection_enforces_the_declared_read_only(driver: Driver, reach: Reach) {
    let function = [
        "",
        "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM items; SELECT 1'",
        "CREATE FUNCTION wipe() RETURNS int MODIFIES SQL DATA BEGIN DELETE FROM items; RETURN 1; END",
    ];
    let db = Subject::new(
        driver,
        reach,
        1,
        &format!("{SCHEMA} {}", function[driver as usize]),
    )
    .await;
    assert_eq!(db.value("SELECT count(*) FROM items").await, 3);
    db.declare(
        "count",
        "SELECT count(*) AS n FROM items",
        "returns: one",
        ", read_only: true",
    );
    assert_eq!(db.call("count", NONE).await, json!({"n": 3}));
    if driver != Driver::Sqlite {
        db.declare("wipe", "SELECT wipe()", "", ", read_only: true")
            .fails("wipe", NONE, Denied)
            .await;
        assert_eq!(db.call("count", NONE).await, json!({"n": 3}));
    }
    if driver == Driver::Postgres {
        // A query can change its own session, and the next one must not gain by that.
        let unlock = "SELECT set_config('default_transaction_read_only', 'off', false)";
        db.declare("unlock", unlock, "", ", read_only: true")
            .call("unlock", NONE)
            .await;
        db.fails("wipe", NONE, Denied).await;
    }
    // A bundle that may write still can, on the same connection.
    assert_eq!(
        db.tool("clear", "DELETE FROM items", "")
            .call("clear", NONE)
            .await,
        json!({"rows_affected": 3})
    );

    db.registry
        .register_datasource("db", toolwright::Datasource::url(&db.url).read_only());
    db.fails("clear", NONE, Denied).await;
}

async fn a_time_out_or_a_drop_stops_the_statement(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let endless = db.pick([
        "(WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless) SELECT max(n) FROM endless)",
        "(SELECT 1 FROM pg_sleep(600) endless)",
        "(SELECT BENCHMARK(100000000000, MD5('endless')))",
    ]);
    let running = db.pick([
        "SELECT 0",
        "SELECT count(*) FROM pg_stat_activity
         WHERE datname = current_database() AND state = 'active' AND query LIKE '%end' || 'less%'",
        "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE CONCAT('%end', 'less%')",
    ]);
    let read = format!("SELECT {endless} AS n");
    let write = format!("UPDATE items SET stock = CASE id WHEN 3 THEN {endless} ELSE 77 END");
    for (sql, is_dropped) in [
        (&read, false),
        (&read, true),
        (&write, false),
        (&write, true),
    ] {
        if is_dropped {
            let call = db.tool("slow", sql, "timeout: 600").try_call("slow", NONE);
            assert!(
                tokio::time::timeout(Duration::from_millis(300), call)
                    .await
                    .is_err()
            );
        } else {
            db.tool("slow", sql, "timeout: 0.3");
            // A busy machine can spend that time on the connection.
            let is_late = |error: toolwright::Error| error.kind() == Timeout;
            eventually("it timed out", async || {
                db.try_call("slow", NONE).await.is_err_and(is_late)
            })
            .await;
        }
        // There is one connection, so this waits for the statement to end.
        assert_eq!(
            db.value("SELECT count(*) FROM items WHERE stock = 77")
                .await,
            0
        );
        eventually("the server stopped", async || db.value(running).await == 0).await;
    }
}

async fn many_calls_share_few_connections(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 3, SCHEMA).await;
    db.tool("add", "UPDATE items SET stock = stock + 1 WHERE id = 1", "");
    db.tool(
        "get",
        "SELECT stock FROM items WHERE id = 1",
        "returns: one",
    );
    join_all((0..100).map(|n| db.call(if n % 4 == 0 { "add" } else { "get" }, NONE))).await;
    assert_eq!(db.call("get", NONE).await, json!({"stock": 30}));
}

async fn text_stays_text(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    db.tool("rename", "UPDATE items SET name = :name WHERE id = 1", "");
    for name in [
        "'; DROP TABLE items; --",
        "a\\'b \"c\" :id ? $1 {x}",
        "城市 🦀",
        "",
        "007",
        "[1]",
    ] {
        db.call("rename", json!({"name": name})).await;
        assert_eq!(db.value("SELECT name FROM items WHERE id = 1").await, name);
    }
}
