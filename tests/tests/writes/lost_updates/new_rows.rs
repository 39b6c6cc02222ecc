//! A lock holds only the rows that were found, and keeps nobody from adding another.

use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::{Connection, Executor};
use toolwright::{Result, ToolContext, flow};
use toolwright_tests::database::Driver;

use super::CONNECTIONS;
use super::flows::has_succeeded;
use crate::bank;
use crate::subject::{Check, Reach, Subject, on};
use crate::tools::{
    APPEND, APPEND_LOCKING_LAST, APPEND_LOCKING_PARENT, COPY_BALANCE, OPEN_THEN_ADD,
};

/// The bank with one entry, of 0.
async fn ledger(driver: Driver, reach: Reach) -> (Subject, ToolContext) {
    let (db, cx) = bank(driver, reach, CONNECTIONS).await;
    db.database()
        .run("INSERT INTO entries VALUES (1, 0, NULL)")
        .await;
    (db, cx)
}

async fn last(db: &Subject) -> Value {
    db.value("SELECT max(amount) FROM entries").await
}

on!(direct: a_lock_of_the_author_s_hides_no_insert, flows_append_no_number_twice);

async fn a_lock_of_the_author_s_hides_no_insert(driver: Driver, reach: Reach) {
    let (db, cx) = ledger(driver, reach).await;
    for result in join_all((0..20).map(|_| APPEND_LOCKING_LAST().call(&cx))).await {
        result.unwrap();
    }
    assert_eq!(last(&db).await, 20);

    let read = "SELECT coalesce((SELECT balance FROM accounts WHERE id = :id FOR UPDATE), 0) AS n";
    let overwrite = db.pick([
        "",
        "ON CONFLICT (id) DO UPDATE SET balance = excluded.balance",
        "ON DUPLICATE KEY UPDATE balance = VALUES(balance)",
    ]);
    let steps = json!([
        {"name": "old", "sql": read, "returns": "one"},
        {"sql": format!("INSERT INTO accounts VALUES (:id, 1 + :old.n) {overwrite}")},
    ]);
    db.checked_by(
        Check::None,
        "count",
        &format!("steps: {steps}, params: {{id: integer}}"),
    );
    join_all((0..50).map(|n| db.call("count", json!({"id": 10 + n / 5})))).await;
    assert_eq!(
        db.value("SELECT count(*) FROM accounts WHERE balance = 5")
            .await,
        10
    );
}

#[flow(transaction)]
async fn append_in_rust(cx: &ToolContext) -> Result<()> {
    let last = cx.registry().call("last", json!({}), cx).await?["amount"]
        .as_i64()
        .unwrap();
    cx.registry()
        .call("add", json!({"amount": last + 1}), cx)
        .await
        .map(drop)
}

async fn flows_append_no_number_twice(driver: Driver, reach: Reach) {
    let (db, cx) = ledger(driver, reach).await;
    db.tool(
        "last",
        "SELECT amount FROM entries ORDER BY amount DESC LIMIT 1",
        "returns: one",
    );
    db.tool(
        "add",
        "INSERT INTO entries VALUES (1, :amount, NULL)",
        "params: {amount: integer}",
    );
    APPEND_IN_RUST().call(&cx).await.unwrap();
    let results = join_all((0..20).map(|_| APPEND_IN_RUST().call(&cx))).await;
    assert_eq!(
        last(&db).await,
        1 + results
            .iter()
            .filter(|result| has_succeeded(result))
            .count()
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_insert_that_another_could_outdate_is_refused_in_the_application_s_transaction() {
    let (db, cx) = ledger(Driver::Postgres, Reach::Url).await;
    let mut connection = db.database().postgres().await;
    for (level, parent_lock_helps) in [("READ COMMITTED", true), ("REPEATABLE READ", false)] {
        let begin = sqlx::AssertSqlSafe(format!("BEGIN ISOLATION LEVEL {level}"));
        let mut tx = connection.begin_with(begin).await.unwrap();
        for error in [
            APPEND().call_in(&mut tx, &cx).await.unwrap_err(),
            APPEND_LOCKING_LAST()
                .call_in(&mut tx, &cx)
                .await
                .unwrap_err(),
        ] {
            assert!(error.message().contains("LEVEL SERIALIZABLE"), "{error}");
            assert_eq!(
                error.message().contains("such as a parent"),
                parent_lock_helps,
                "{error}"
            );
        }
        assert_eq!(
            APPEND_LOCKING_PARENT().call_in(&mut tx, &cx).await.is_ok(),
            parent_lock_helps
        );
        let error = OPEN_THEN_ADD()
            .id(9)
            .call_in(&mut tx, &cx)
            .await
            .unwrap_err();
        assert!(error.message().contains("LEVEL SERIALIZABLE"), "{error}");
        OPEN_THEN_ADD().id(1).call_in(&mut tx, &cx).await.unwrap();
        COPY_BALANCE().call_in(&mut tx, &cx).await.unwrap();
        tx.rollback().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_read_under_a_parent_s_lock_is_newer_than_mysql_s_snapshot() {
    let (db, cx) = ledger(Driver::Mysql, Reach::Url).await;
    let mut connection = db.database().mysql().await;
    let mut tx = connection.begin().await.unwrap();
    tx.execute("SET innodb_snapshot_isolation = OFF; SELECT * FROM entries")
        .await
        .unwrap();
    APPEND_LOCKING_PARENT().call(&cx).await.unwrap();
    APPEND_LOCKING_PARENT().call_in(&mut tx, &cx).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(last(&db).await, 2);
}
