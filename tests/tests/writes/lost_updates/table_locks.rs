//! `LOCK TABLE` and `SET CONSTRAINTS` as steps on PostgreSQL.

use futures_util::future::{join_all, try_join_all};
use serde_json::{Value, json};
use sqlx::{Connection, Executor};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::pooler::Kind;
use toolwright_tests::toolwright;

use super::{CONNECTIONS, isolation_of};
use crate::subject::{Check, Reach, Subject};
use crate::tools::RAISE_TO_TOTAL;
use crate::{SCHEMA, balances, bank};

const TICKETS: &str = "CREATE TABLE tickets (n int CONSTRAINT one_each UNIQUE DEFERRABLE CONSTRAINT positive CHECK (n > 0));
    CREATE MATERIALIZED VIEW sold AS SELECT n FROM tickets";

fn steps(statements: &[&str]) -> String {
    let steps: Value = statements.iter().map(|sql| json!({"sql": sql})).collect();
    format!("steps: {steps}")
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_table_lock_gives_each_call_its_own_number() {
    for (reach, check) in [
        (Reach::Url, Check::Lock),
        (Reach::Pool, Check::None),
        (Reach::UrlVia(Kind::Old), Check::Lock),
    ] {
        let db = Subject::new(Driver::Postgres, reach, CONNECTIONS, TICKETS).await;
        let next = steps(&[
            "LOCK TABLE tickets IN SHARE ROW EXCLUSIVE MODE",
            "INSERT INTO tickets SELECT coalesce(max(n), 0) + 1 FROM tickets",
        ]);
        db.checked_by(check, "next", &next);
        join_all((0..50).map(|_| db.call("next", Value::Null))).await;
        assert_eq!(db.value("SELECT max(n) FROM tickets").await, 50);

        // Between its two updates, two tickets have one number.
        let swap = steps(&[
            "SET CONSTRAINTS one_each DEFERRED",
            "UPDATE tickets SET n = 2 WHERE n = 1",
            "UPDATE tickets SET n = 1 WHERE ctid = (SELECT ctid FROM tickets WHERE n = 2 LIMIT 1)",
        ]);
        db.checked_by(check, "swap", &swap);
        assert_eq!(db.call("swap", Value::Null).await["rows_affected"], 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_a_lock_that_keeps_writers_out_of_what_is_read_replaces_serializable() {
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    for (lock, expected) in [
        ("LOCK accounts", "read committed"),
        (
            "LOCK TABLE entries, accounts IN EXCLUSIVE MODE",
            "read committed",
        ),
        ("LOCK TABLE accounts IN SHARE MODE", "serializable"),
        ("LOCK TABLE accounts IN ROW EXCLUSIVE MODE", "serializable"),
        ("LOCK TABLE ONLY accounts", "serializable"),
    ] {
        let steps = [
            lock,
            "SELECT sum(balance) FROM accounts",
            "UPDATE accounts SET balance = 1",
        ];
        assert_eq!(
            isolation_of(&database, &steps, "").await,
            expected,
            "{lock}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_table_lock_lasts_as_long_as_the_application_s_transaction() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, CONNECTIONS).await;
    let raise = async |_| {
        let mut connection = db.database().postgres().await;
        let mut tx = connection.begin().await?;
        RAISE_TO_TOTAL().call_in(&mut tx, &cx).await.unwrap();
        let mut other = db.database().postgres().await;
        let write = "BEGIN; LOCK accounts IN ROW EXCLUSIVE MODE NOWAIT";
        assert!(other.execute(write).await.is_err());
        tx.commit().await
    };
    try_join_all((0..5).map(raise)).await.unwrap();
    assert_eq!(balances(&cx).await[0], 100 + 5 * 300);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_name_that_cannot_be_locked_or_deferred_fails_the_check() {
    let url = Database::create(Driver::Postgres, TICKETS).await.url;
    for (sql, keys, expected) in [
        ("LOCK tickets, tikets", "", "did you mean `tickets`?"),
        ("LOCK TABLE sold", "", "sold"),
        ("LOCK TABLE tickets IN SHARED MODE", "", "syntax error"),
        (
            "LOCK TABLE tickets",
            ", read_only: true",
            "the datasource is read-only",
        ),
        (
            "SET CONSTRAINTS one_eech DEFERRED",
            "",
            "did you mean `one_each`?",
        ),
        ("SET CONSTRAINTS positive DEFERRED", "", "is not deferrable"),
    ] {
        let tools = format!(
            "tools: [{{type: sql, name: t, description: d, datasource: db, {}}}]",
            steps(&[sql])
        );
        let resources =
            format!("datasources: {{db: {{url: '{url}', lock: toolwright.lock{keys}}}}}");
        let folder = Folder::with(&[("tools.yaml", &tools), ("resources.yaml", &resources)]);
        let ran = run(toolwright!(folder, "tools", "lock"));
        assert!(ran.code != 0 && ran.stderr.contains(expected), "{ran:?}");
    }
}
