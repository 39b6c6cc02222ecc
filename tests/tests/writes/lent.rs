//! Calls in the application's own transaction.

use sqlx::{Connection, Executor};
use toolwright::{ErrorKind, Violation};
use toolwright_tests::database::Driver;
use toolwright_tests::pooler::{Kind, Pooler};

use crate::subject::Reach;
use crate::tools::{BALANCE, TRANSFER, TRANSFER_ALONE};
use crate::{balances, bank};

macro_rules! follows_the_transaction {
    ($connection:ty, $url:expr, $cx:expr) => {{
        let (mut connection, cx) = (<$connection>::connect($url).await.unwrap(), $cx);
        for commits in [false, true] {
            let mut tx = connection.begin().await.unwrap();
            tx.execute("UPDATE accounts SET balance = 50 WHERE id = 4")
                .await
                .unwrap();
            TRANSFER()
                .from(4)
                .to(1)
                .amount(20)
                .call_in(&mut tx, cx)
                .await
                .unwrap();
            let error = TRANSFER()
                .from(1)
                .to(9)
                .amount(20)
                .call_in(&mut tx, cx)
                .await
                .unwrap_err();
            assert_eq!(error.violation(), Some(Violation::ForeignKey), "{error}");
            assert_eq!(
                BALANCE().id(1).call_in(&mut *tx, cx).await.unwrap()["balance"],
                120
            );
            if commits {
                tx.commit().await.unwrap()
            } else {
                tx.rollback().await.unwrap()
            }
            assert_eq!(
                balances(cx).await,
                if commits {
                    [120, 100, 100, 30]
                } else {
                    [100; 4]
                }
            );
        }

        // With no transaction open, a call has one of its own.
        TRANSFER_ALONE()
            .from(2)
            .to(3)
            .amount(1)
            .call_in(&mut connection, cx)
            .await
            .unwrap();
        assert_eq!(balances(cx).await, [120, 99, 101, 30]);

        connection
            .execute("BEGIN; UPDATE accounts SET balance = 0")
            .await
            .unwrap();
        TRANSFER()
            .from(2)
            .to(3)
            .amount(0)
            .call_in(&mut connection, cx)
            .await
            .unwrap_err();
        connection.execute("ROLLBACK").await.unwrap();
        assert_eq!(balances(cx).await, [120, 99, 101, 30]);
    }};
}

#[tokio::test]
async fn a_call_follows_the_transaction_on_sqlite() {
    let (db, cx) = bank(Driver::Sqlite, Reach::Url, 1).await;
    follows_the_transaction!(sqlx::SqliteConnection, &db.url, &cx);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_call_follows_the_transaction_on_postgres() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    follows_the_transaction!(sqlx::PgConnection, &db.url, &cx);

    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    let pooler = Pooler::start(
        Kind::Old,
        &db.database(),
        1,
        "ignore_startup_parameters = extra_float_digits",
    )
    .await;
    follows_the_transaction!(sqlx::PgConnection, &pooler.url, &cx);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_call_follows_the_transaction_on_mysql() {
    let (db, cx) = bank(Driver::Mysql, Reach::Url, 1).await;
    follows_the_transaction!(sqlx::MySqlConnection, &db.url, &cx);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_time_out_or_a_weaker_isolation_leaves_the_transaction_usable() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    let mut limits = db.registry.limits();
    limits.sql_timeout = std::time::Duration::from_secs(1);
    db.registry.set_limits(limits);
    let (mut own, mut other) = (
        db.database().postgres().await,
        db.database().postgres().await,
    );
    other
        .execute("BEGIN; SELECT FROM accounts WHERE id = 2 FOR UPDATE")
        .await
        .unwrap();

    let mut tx = own.begin().await.unwrap();
    let error = TRANSFER()
        .from(1)
        .to(2)
        .amount(5)
        .call_in(&mut tx, &cx)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    let error = TRANSFER_ALONE()
        .from(1)
        .to(3)
        .amount(5)
        .call_in(&mut tx, &cx)
        .await
        .unwrap_err();
    assert!(error.message().contains("SERIALIZABLE"), "{error}");
    TRANSFER()
        .from(1)
        .to(3)
        .amount(7)
        .call_in(&mut tx, &cx)
        .await
        .unwrap();
    let timeout: String = sqlx::query_scalar("SHOW statement_timeout")
        .fetch_one(&mut *tx)
        .await
        .unwrap();
    tx.commit().await.unwrap();
    assert_eq!(
        (timeout.as_str(), balances(&cx).await),
        ("0", vec![93, 100, 107, 100])
    );
}
