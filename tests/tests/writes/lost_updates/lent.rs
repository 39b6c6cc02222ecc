//! The same in the application's own transaction, whose isolation is the database's default.

use futures_util::future::join_all;
use sqlx::{Connection, Executor, MySqlConnection, PgConnection, SqliteConnection};
use toolwright::ToolContext;
use toolwright_tests::database::Driver;

use crate::subject::{Reach, Subject};
use crate::tools::{
    ADD_BY_FUNCTION, ADD_BY_FUNCTION_OF_ROW, ADD_BY_SUBQUERY, ADD_BY_UNION, ADD_OR_OPEN,
    ADD_SHARING, ADD_THROUGH, RECORD_MOST, TRANSFER_BY_READING, TRANSFER_CARELESSLY,
};
use crate::{balances, bank};

/// Eight connections each make five calls, in transactions or outside any. `$call` adds one to account 4.
macro_rules! all_arrive {
    ($connection:ty, $db:expr, $cx:expr, $call:expr) => {
        for has_transaction in [true, false] {
            let before = balances($cx).await[3];
            let caller = async |_| {
                let mut connection = <$connection>::connect(&$db.url).await.unwrap();
                for _ in 0..5 {
                    if has_transaction {
                        let mut tx = connection.begin().await.unwrap();
                        $call.call_in(&mut tx, $cx).await.unwrap();
                        tx.commit().await.unwrap();
                    } else {
                        $call.call_in(&mut connection, $cx).await.unwrap();
                    }
                }
            };
            join_all((0..8).map(caller)).await;
            assert_eq!(balances($cx).await[3], before + 40);
        }
    };
}

#[tokio::test]
async fn calls_wait_for_each_other_on_sqlite() {
    let (db, cx) = bank(Driver::Sqlite, Reach::Url, 1).await;
    all_arrive!(
        SqliteConnection,
        db,
        &cx,
        TRANSFER_BY_READING().from(3).to(4).amount(1)
    );
}

const VIEW: &str = "CREATE VIEW shown AS SELECT id, balance FROM accounts";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn reads_are_locked_on_postgres() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    db.database().run(VIEW).await;
    all_arrive!(
        PgConnection,
        db,
        &cx,
        TRANSFER_BY_READING().from(3).to(4).amount(1)
    );
    all_arrive!(PgConnection, db, &cx, ADD_BY_SUBQUERY().id(4));
    all_arrive!(PgConnection, db, &cx, ADD_THROUGH().id(4));
    all_arrive!(PgConnection, db, &cx, ADD_OR_OPEN().id(4));
    all_arrive!(PgConnection, db, &cx, ADD_SHARING().id(4));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn reads_are_locked_on_mysql() {
    let (db, cx) = bank(Driver::Mysql, Reach::Url, 1).await;
    transfers_in_mysql_transactions(&db, &cx).await;
}

pub async fn transfers_in_mysql_transactions(db: &Subject, cx: &ToolContext) {
    db.database().run(VIEW).await;
    all_arrive!(
        MySqlConnection,
        db,
        cx,
        TRANSFER_BY_READING().from(3).to(4).amount(1)
    );
    all_arrive!(MySqlConnection, db, cx, ADD_BY_SUBQUERY().id(4));
    all_arrive!(MySqlConnection, db, cx, ADD_THROUGH().id(4));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_read_is_newer_than_mysql_s_snapshot() {
    let (db, cx) = bank(Driver::Mysql, Reach::Url, 1).await;
    let mut connection = db.database().mysql().await;
    let mut tx = connection.begin().await.unwrap();
    tx.execute("SET innodb_snapshot_isolation = OFF; SELECT * FROM accounts")
        .await
        .unwrap();
    db.database().run("UPDATE accounts SET balance = 200").await;
    TRANSFER_BY_READING()
        .from(1)
        .to(2)
        .amount(1)
        .call_in(&mut tx, &cx)
        .await
        .unwrap();
    // This one asks for less, and gets it.
    TRANSFER_CARELESSLY()
        .from(3)
        .to(4)
        .amount(1)
        .call_in(&mut tx, &cx)
        .await
        .unwrap();
    tx.commit().await.unwrap();
    assert_eq!(balances(&cx).await, [199, 201, 99, 101]);
}

/// `$strict` begins a transaction in which no update can be lost, and the refusals show `$line`.
macro_rules! refuses_what_it_cannot_lock {
    ($connection:expr, $cx:expr, $line:expr, $strict:expr) => {{
        let mut tx = $connection.begin().await.unwrap();
        // It writes another table than it reads, so it has no update to lose.
        RECORD_MOST().call_in(&mut tx, $cx).await.unwrap();
        for error in [
            ADD_BY_FUNCTION_OF_ROW()
                .call_in(&mut tx, $cx)
                .await
                .unwrap_err(),
            ADD_BY_UNION()
                .id(1)
                .call_in(&mut tx, $cx)
                .await
                .unwrap_err(),
            ADD_THROUGH().id(1).call_in(&mut tx, $cx).await.unwrap_err(),
            ADD_BY_FUNCTION()
                .id(1)
                .call_in(&mut tx, $cx)
                .await
                .unwrap_err(),
        ] {
            assert!(
                error.message().contains("could lose an update") && error.message().contains($line),
                "{error}"
            );
            assert!(!error.message().contains("FOR UPDATE"), "{error}");
        }
        tx.commit().await.unwrap();
        assert_eq!(balances($cx).await, [100; 4]);

        let mut tx = $strict;
        ADD_BY_UNION().id(1).call_in(&mut tx, $cx).await.unwrap();
        ADD_THROUGH().id(1).call_in(&mut tx, $cx).await.unwrap();
        ADD_BY_FUNCTION().id(1).call_in(&mut tx, $cx).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(balances($cx).await[0], 103);
    }};
}

const SUMMING_VIEW: &str =
    "CREATE VIEW shown AS SELECT id, max(balance) AS balance FROM accounts GROUP BY id";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_cannot_be_locked_is_refused_on_postgres() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    let function = "CREATE FUNCTION balance_of(int) RETURNS int AS 'SELECT balance FROM accounts WHERE id = $1' LANGUAGE sql";
    db.database()
        .run(&format!("{SUMMING_VIEW}; {function}"))
        .await;
    let (mut connection, line) = (
        db.database().postgres().await,
        "BEGIN ISOLATION LEVEL SERIALIZABLE",
    );
    refuses_what_it_cannot_lock!(
        connection,
        &cx,
        line,
        connection.begin_with(line).await.unwrap()
    );

    // A row that is not there cannot be locked either.
    let mut tx = connection.begin().await.unwrap();
    let error = ADD_OR_OPEN().id(9).call_in(&mut tx, &cx).await.unwrap_err();
    assert!(error.message().contains(line), "{error}");
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn what_cannot_be_locked_is_refused_on_mysql() {
    let (db, cx) = bank(Driver::Mysql, Reach::Url, 1).await;
    let function = "CREATE FUNCTION balance_of(n int) RETURNS int READS SQL DATA RETURN (SELECT balance FROM accounts WHERE id = n)";
    db.database()
        .run(&format!("{SUMMING_VIEW}; {function}"))
        .await;
    let (mut connection, line) = (
        db.database().mysql().await,
        "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
    );
    refuses_what_it_cannot_lock!(connection, &cx, line, {
        connection.execute(line).await.unwrap();
        connection.begin().await.unwrap()
    });
}
