//! Statements that were never checked, whose arguments are bound as the server wants them.

use serde_json::{Value, json};
use toolwright::ErrorKind::*;
use toolwright_tests::database::Driver;

use crate::subject::{Reach, Subject, on};

on!(servers: scalars_take_the_types_of_their_places, a_changed_table_is_seen_at_once, a_procedure_runs);

const NONE: Value = Value::Null;

async fn scalars_take_the_types_of_their_places(driver: Driver, reach: Reach) {
    let schema =
        "CREATE TABLE orders (id INTEGER, user_id BIGINT, status TEXT, amount DECIMAL(10, 2), day DATE);
                  INSERT INTO orders VALUES (1, 7, '5', 19.90, '2024-01-31')";
    let db = Subject::new(driver, reach, 1, schema).await;
    db.tool(
        "find",
        "SELECT id, amount, day FROM orders
         WHERE user_id = :user AND status = :status AND amount = :amount AND day = :day LIMIT :limit",
        "returns: one",
    );
    for arguments in [
        json!({"user": 7, "status": "5", "amount": "19.9", "day": "2024-01-31", "limit": 5}),
        json!({"user": "7", "status": 5, "amount": 19.9, "day": "2024-01-31", "limit": "5"}),
    ] {
        assert_eq!(
            db.call("find", arguments).await,
            json!({"id": 1, "amount": "19.90", "day": "2024-01-31"})
        );
    }
    let message = db
        .tool("twice", "SELECT id, id FROM orders", "")
        .fails("twice", NONE, Failed)
        .await;
    assert!(message.contains("two columns are named `id`"), "{message}");
}

async fn a_changed_table_is_seen_at_once(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, "CREATE TABLE t (a INTEGER)").await;
    db.tool(
        "add",
        "INSERT INTO t (a) VALUES (1) RETURNING *",
        "returns: one",
    )
    .tool("all", "SELECT * FROM t", "");
    assert_eq!(db.call("add", NONE).await, json!({"a": 1}));
    db.call("all", NONE).await;
    db.database()
        .run("ALTER TABLE t ADD COLUMN b INTEGER DEFAULT 2")
        .await;
    assert_eq!(db.call("add", NONE).await["a"], 1);
    assert_eq!(
        db.call("all", NONE).await["rows"],
        json!([{"a": 1, "b": 2}, {"a": 1, "b": 2}])
    );
}

async fn a_procedure_runs(driver: Driver, reach: Reach) {
    let procedure = match driver {
        Driver::Postgres => {
            "(n int, INOUT a int = 0) LANGUAGE plpgsql AS 'BEGIN INSERT INTO t VALUES (n); COMMIT; a = n; END'"
        }
        _ => "(n int) BEGIN INSERT INTO t VALUES (n); SELECT a FROM t; SELECT 1, 2; END",
    };
    let db = Subject::new(
        driver,
        reach,
        1,
        &format!("CREATE TABLE t (a INTEGER); CREATE PROCEDURE put{procedure}"),
    )
    .await;
    assert_eq!(
        db.tool("put", "CALL put(:n)", "")
            .call("put", json!({"n": 4}))
            .await["rows"],
        json!([{"a": 4}])
    );
    assert_eq!(db.value("SELECT count(*) FROM t").await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_reads_and_writes_values_as_it_does_their_text() {
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, "SELECT").await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut digits = |most| {
        (0..random.usize(1..most))
            .map(|_| ['0', '0', '1', '9'][random.usize(..4)])
            .collect::<String>()
    };
    let decimals: Vec<_> = (0..200)
        .map(|_| format!("-{}.{}e-{}", digits(14), digits(14), digits(3)))
        .collect();
    let sql = "SELECT :a::numeric = :b::text::numeric AS same, :a::numeric AS ours, :b::text::numeric::text AS theirs";
    db.tool("decimal", sql, "returns: one");
    for text in decimals {
        let row = db.call("decimal", json!({"a": text, "b": text})).await;
        assert!(
            row["same"] == true && row["ours"] == row["theirs"],
            "{text}: {row}"
        );
    }
    for (ty, ours, theirs) in [
        ("date", "-0043-03-15", "0044-03-15 BC"),
        (
            "timestamp",
            "1999-12-31T23:59:59.999999",
            "1999-12-31 23:59:59.999999",
        ),
        ("timestamptz", "2024-01-31T11:30:00Z", "2024-01-31 13:30+02"),
        ("timetz", "13:30:00-05:30", "13:30-05:30"),
        (
            "interval",
            "P1Y2M-3DT4H5M6.5S",
            "1 year 2 months -3 days +04:05:06.5",
        ),
    ] {
        db.tool(
            "both",
            &format!("SELECT :a::{ty} = '{theirs}' AS same, '{theirs}'::{ty} AS v"),
            "returns: one",
        );
        assert_eq!(
            db.call("both", json!({"a": ours})).await,
            json!({"same": true, "v": ours})
        );
    }
    assert_eq!(
        db.value("SELECT ARRAY[[1, NULL], [3, 4]]").await,
        json!([[1, null], [3, 4]])
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_postgres_cannot_take_or_give_is_named() {
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, "SELECT").await;
    for (sql, arguments, kind, expected) in [
        (
            "SELECT :n::int",
            json!({"n": "seven"}),
            InvalidArguments,
            "`n` must be an integer",
        ),
        (
            "SELECT :n::smallint",
            json!({"n": 40_000}),
            InvalidArguments,
            "`int2` can hold",
        ),
        (
            "SELECT :n::time",
            json!({"n": "25:00"}),
            InvalidArguments,
            "`n` must be a time",
        ),
        (
            "SELECT :n::text",
            json!({"n": "a\0b"}),
            InvalidArguments,
            "NUL",
        ),
        (
            "SELECT :n::point",
            json!({"n": "(1,2)"}),
            Failed,
            "`:n::text::point`",
        ),
        (
            "SELECT point(1, 2) AS p",
            NONE,
            Failed,
            "the column `p` holds a value of the unsupported type `point`",
        ),
        ("SELECT 1 / 0", NONE, Failed, "division by zero"),
    ] {
        let message = db.tool("bad", sql, "").fails("bad", arguments, kind).await;
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn an_untyped_number_does_not_match_all_text_on_mysql() {
    let schema = "CREATE TABLE u (id BIGINT, name TEXT, bits BIT(8), flag BOOL);
                  INSERT INTO u VALUES (9007199254740993, 'ada', 0, 1), (9007199254740992, '0', 0, 0)";
    let db = Subject::new(Driver::Mysql, Reach::Url, 1, schema).await;
    for (condition, n) in [
        ("name = :n", json!(0)),
        ("name = :n", json!(false)),
        ("name = :n", json!(0.0)),
        (":n = name -- a + b", json!(0)),
        ("name = /* any */ :n", json!(0)),
        ("name IN (:n)", json!([0, 7])),
        ("name BETWEEN :n AND :n", json!(0)),
        ("name = COALESCE(:n, name)", json!(0)),
        ("flag = :n", json!(false)),
        ("id = :n", json!(9_007_199_254_740_992_i64)),
        ("id + :n = 9007199254740993", json!(1)),
        ("TRUE ORDER BY id LIMIT :n", json!(1)),
    ] {
        db.tool("find", &format!("SELECT name FROM u WHERE {condition}"), "");
        assert_eq!(
            db.call("find", json!({"n": n})).await["rows"],
            json!([{"name": "0"}]),
            "{condition}"
        );
    }
    db.tool(
        "set",
        "UPDATE u SET flag = :flag, bits = :bits WHERE name = :n",
        "",
    );
    assert_eq!(
        db.call("set", json!({"flag": true, "bits": 5, "n": 0}))
            .await["rows_affected"],
        1
    );
    db.tool("add", "INSERT INTO u (name, bits) VALUES (:n, :n)", "")
        .call("add", json!({"n": 2}))
        .await;
    assert_eq!(db.value("SELECT CAST(sum(bits) AS SIGNED) FROM u").await, 7);
}
