//! What only a connection pooler can get wrong. The other suites run through one too.

use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};
use sqlx::{ConnectOptions, Executor, Row};
use toolwright::ErrorKind::*;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::pooler::{Kind, Pooler};

use crate::subject::{Reach, Subject, eventually, on};

on!(servers: a_column_that_changes_its_type_heals);

const NONE: Value = Value::Null;
const SCHEMA: &str = "
    CREATE TABLE a AS SELECT n AS id, 'a' || n AS name FROM generate_series(1, 100) n;
    CREATE TABLE b AS SELECT n AS id, 'b' || n AS name FROM generate_series(1, 100) n;
    CREATE TABLE trash AS SELECT n AS id FROM generate_series(1, 100) n;
    CREATE SCHEMA other; CREATE TABLE other.a AS SELECT 1 AS id, 'other' AS name";

/// What users set once a stock PgBouncer has refused sqlx.
const TOLERANT: &str = "ignore_startup_parameters = extra_float_digits, options";

/// Another client of the pooler.
async fn stranger(pooler: &Pooler) -> PgConnection {
    pooler
        .url
        .parse::<PgConnectOptions>()
        .unwrap()
        .extra_float_digits(None)
        .connect()
        .await
        .unwrap()
}

async fn text_of(connection: &mut PgConnection, sql: &'static str) -> String {
    connection.fetch_one(sql).await.unwrap().get(0)
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn each_call_gives_its_own_answer() {
    for (kind, reach, settings) in Kind::ALL.into_iter().flat_map(|kind| {
        [
            (kind, Reach::Url, ""),
            (kind, Reach::Url, TOLERANT),
            (kind, Reach::Pool, TOLERANT),
        ]
    }) {
        let database = Database::create(Driver::Postgres, SCHEMA).await;
        let pooler = Pooler::start(
            kind,
            &database,
            if kind == Kind::Session { 9 } else { 3 },
            settings,
        )
        .await;
        if kind != Kind::Session {
            // A sqlx client that knows no better leaves `sqlx_s_1` on a backend.
            let delete = sqlx::query("DELETE FROM a WHERE id = $1 RETURNING name").bind(0);
            stranger(&pooler).await.execute(delete).await.unwrap();
        }
        let servers = [
            Subject::at(&pooler.url, reach, 4),
            Subject::at(&pooler.url, reach, 4),
        ];
        for db in &servers {
            db.tool("a", "SELECT name FROM a WHERE id = :id", "returns: one");
            db.tool("b", "SELECT name FROM b WHERE id = :id", "returns: one");
            db.tool(
                "trash",
                "DELETE FROM trash WHERE id = :id RETURNING 'trash' || id AS name",
                "returns: one",
            );
        }
        let caller = async |caller: usize| {
            for round in 0..12 {
                let (id, tools) = (caller * 12 + round + 1, ["a", "b", "trash"]);
                for tool in tools.iter().cycle().skip(caller).take(3) {
                    let found = servers[caller % 2].call(tool, json!({"id": id})).await;
                    assert_eq!(found["name"], format!("{tool}{id}"), "{kind:?}");
                }
            }
        };
        join_all((0..8).map(caller)).await;
        let counts = "SELECT (SELECT count(*) FROM a) || ' ' || (SELECT count(*) FROM trash)";
        assert_eq!(
            text_of(&mut database.postgres().await, counts).await,
            "100 4"
        );
    }
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn the_urls_settings_hold_for_each_call_and_for_no_other_client() {
    const STATE: &str = "SELECT concat_ws(' ', current_setting('search_path'), current_setting('work_mem'),
        current_setting('extra_float_digits'), current_setting('client_connection_check_interval'),
        current_setting('default_transaction_read_only'), (SELECT count(*) FROM pg_prepared_statements))";
    for (kind, settings) in [
        (Kind::Old, ""),
        (Kind::Old, TOLERANT),
        (Kind::New, ""),
        (Kind::Tracking, TOLERANT),
    ] {
        let database = Database::create(Driver::Postgres, SCHEMA).await;
        let pooler = Pooler::start(kind, &database, 1, settings).await;
        let mut stranger = stranger(&pooler).await;
        let before = text_of(&mut stranger, STATE).await;
        let options =
            "-c%20search_path%3Dother%20-c%20work_mem%3D7MB%20-cdefault_transaction_read_only%3Don";
        let db = Subject::at(
            &format!(
                "{}?pgbouncer=true&timezone=Asia/Tokyo&options={options}",
                pooler.url
            ),
            Reach::Url,
            1,
        );
        db.tool(
            "name",
            "SELECT name, current_setting('TimeZone') AS zone FROM a WHERE id = :id",
            "returns: one",
        );
        assert_eq!(
            db.call("name", json!({"id": 1})).await,
            json!({"name": "other", "zone": "Asia/Tokyo"})
        );
        db.tool("clear", "DELETE FROM a", "")
            .fails("clear", NONE, Denied)
            .await;
        assert_eq!(text_of(&mut stranger, STATE).await, before, "{kind:?}");
    }
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_time_out_stops_its_own_statement_and_not_another_of_the_same_text() {
    const SLEEPING: &str = "SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    for kind in [Kind::Old, Kind::Tracking] {
        let database = Database::create(Driver::Postgres, SCHEMA).await;
        let pooler = Pooler::start(kind, &database, 3, "").await;
        let mut holder = database.postgres().await;
        holder.execute("SELECT pg_advisory_lock(1)").await.unwrap();
        let db = Subject::at(&pooler.url, Reach::Url, 3);
        let sql = "SELECT 1 AS n FROM pg_advisory_xact_lock(1)";
        db.tool("patient", sql, "returns: one")
            .tool("hasty", sql, "returns: one, timeout: 1");
        let hasty = async {
            let waiting = async || text_of(&mut database.postgres().await, SLEEPING).await;
            eventually("the patient call waits", async || waiting().await == "1").await;
            db.fails("hasty", NONE, Timeout).await;
            eventually("the hasty call was cancelled", async || {
                waiting().await == "1"
            })
            .await;
            drop(holder);
        };
        assert_eq!(
            tokio::join!(db.call("patient", NONE), hasty).0,
            json!({"n": 1})
        );
    }
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_procedure_that_commits_gets_its_arguments_as_values() {
    let schema = "
        CREATE TABLE t (words text, bytes bytea, days date[]);
        CREATE PROCEDURE put(INOUT w text, INOUT b bytea, INOUT d date[], INOUT nothing int = NULL) LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO t VALUES (w, b, d); COMMIT; END'";
    let database = Database::create(Driver::Postgres, schema).await;
    let pooler = Pooler::start(Kind::Old, &database, 1, "").await;
    stranger(&pooler)
        .await
        .execute(sqlx::query("SELECT $1").bind(0))
        .await
        .unwrap();
    let options = pooler
        .url
        .parse::<PgConnectOptions>()
        .unwrap()
        .extra_float_digits(None);
    let db = Subject::at(&pooler.url, Reach::Url, 1);
    db.registry
        .register_datasource("db", PgPoolOptions::new().connect_lazy_with(options));
    db.tool(
        "put",
        "CALL put(:w, :b, :d)",
        "returns: one, params: {d: {type: array, items: string}}",
    );
    let mut row =
        json!({"w": "'); DROP TABLE t; -- \\ $1 %s 城", "b": "AP8n", "d": ["2024-01-31"]});
    let found = db.call("put", row.clone()).await;
    row["nothing"] = NONE;
    assert_eq!(
        (found, db.value("SELECT count(*) FROM t").await),
        (row, json!(1))
    );
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_wrong_password_is_denied_by_the_pooler_too() {
    let pooler = Pooler::start(
        Kind::Old,
        &Database::create(Driver::Postgres, "").await,
        1,
        "",
    )
    .await;
    let db = Subject::at(
        &pooler.url.replace("test-password", "hunter2"),
        Reach::Url,
        1,
    );
    assert!(
        !db.tool("one", "SELECT 1", "")
            .fails("one", NONE, Denied)
            .await
            .contains("hunter2")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_direct_connection_keeps_its_statements_prepared() {
    for reach in [Reach::Url, Reach::Pool] {
        let db = Subject::new(Driver::Postgres, reach, 1, SCHEMA).await;
        db.value("SELECT name FROM a WHERE id = 1").await;
        let prepared =
            "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'SELECT name%'";
        assert_eq!(db.value(prepared).await, 1);
    }
}

async fn a_column_that_changes_its_type_heals(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, "CREATE TABLE t (a INTEGER)").await;
    db.tool("add", "INSERT INTO t VALUES (:a)", "");
    db.tool(
        "find",
        "SELECT count(*) AS n FROM t WHERE a = :a",
        "returns: one",
    );
    db.tool("last", "SELECT max(a) AS a FROM t", "returns: one");
    for (ty, value) in [
        ("INTEGER", json!(1)),
        ("BIGINT", json!(1_i64 << 40)),
        ("TEXT", json!("many")),
    ] {
        let change = db.pick([
            "",
            "ALTER TABLE t ALTER COLUMN a TYPE",
            "ALTER TABLE t MODIFY a",
        ]);
        db.database().run(&format!("{change} {ty}")).await;
        assert_eq!(db.call("find", json!({"a": 7})).await, json!({"n": 0}));
        db.call("add", json!({"a": value})).await;
        assert_eq!(db.call("find", json!({"a": value})).await, json!({"n": 1}));
        assert_eq!(db.call("last", NONE).await, json!({"a": value}));
    }
}
