//! A flow in the application's own transaction.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{Connection, Executor};
use toolwright::{CallInfo, Error, ErrorKind, Hook, Result, ToolContext, flow};
use toolwright_tests::database::Driver;
use toolwright_tests::pooler::{Kind, Pooler};

use super::first::{COUNT_ACCOUNTS, ORDER};
use super::{CARELESS, RELAY, shop};
use crate::subject::{Reach, eventually};
use crate::tools::{BALANCE, BALANCE_BY_UNION, SET_BALANCE, TRANSFER};
use crate::{balances, bank};

#[flow(transaction, timeout = 1)]
async fn pay_and_stop(cx: &ToolContext, panics: bool) -> Result<()> {
    TRANSFER(from = 1, to = 2, amount = 1).await?;
    assert!(!panics, "as it was told");
    std::future::pending().await
}

/// Adds one to the first account, by reading it and writing it back.
#[flow(transaction)]
async fn add_one(cx: &ToolContext) -> Result<()> {
    let old = BALANCE(id = 1).await?["balance"].as_i64().unwrap();
    SET_BALANCE(id = 1, balance = old + 1).await.map(drop)
}

/// Notes each call, and denies `set_balance`.
#[derive(Default)]
struct Watch(Mutex<Vec<String>>);

impl Hook for Watch {
    async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
        self.0.lock().unwrap().push(call.tool().name().to_owned());
        match call.tool().name() {
            "set_balance" => Err(Error::denied("not now")),
            _ => Ok(()),
        }
    }
}

macro_rules! follows_the_transaction {
    ($connection:ty, $db:expr, $url:expr, $cx:expr) => {{
        let (mut connection, cx) = (<$connection>::connect($url).await.unwrap(), $cx);
        for commits in [false, true] {
            let mut tx = connection.begin().await.unwrap();
            tx.execute("UPDATE accounts SET balance = 50 WHERE id = 4")
                .await
                .unwrap();
            for (ending, words) in [("fail", "no"), ("elsewhere", "the datasource `typed`")] {
                let error = RELAY()
                    .ending(ending)
                    .call_in(&mut tx, cx)
                    .await
                    .unwrap_err();
                let message = error.message();
                assert!(
                    message.contains(words) || message.contains("another datasource"),
                    "{error}"
                );
            }
            let error = CARELESS().call_in(&mut tx, cx).await.unwrap_err();
            assert!(error.message().contains("ended early"), "{error}");
            PAY_AND_STOP()
                .panics(true)
                .call_in(&mut tx, cx)
                .await
                .unwrap_err();
            if commits {
                let error = PAY_AND_STOP()
                    .panics(false)
                    .call_in(&mut tx, cx)
                    .await
                    .unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Timeout);
            }
            // The flow takes itself out of the registry to say that it hangs.
            $db.registry.register(RELAY);
            tokio::select! {
                ended = RELAY().ending("hang").call_in(&mut tx, cx) => panic!("{ended:?}"),
                () = eventually("it hangs", async || $db.registry.get("relay").is_none()) => {}
            }
            assert_eq!(
                RELAY().ending("well").call_in(&mut tx, cx).await.unwrap(),
                210
            );
            if commits {
                tx.commit().await.unwrap();
                assert_eq!(balances(cx).await, [90, 0, 210, 50]);
            } else {
                tx.rollback().await.unwrap();
                assert_eq!(balances(cx).await, [100; 4]);
            }
        }

        // With no transaction open, the flow has one of its own.
        PAY_AND_STOP()
            .panics(true)
            .call_in(&mut connection, cx)
            .await
            .unwrap_err();
        ADD_ONE().call_in(&mut connection, cx).await.unwrap();
        assert_eq!(balances(cx).await, [91, 0, 210, 50]);

        let watch = Arc::new(Watch::default());
        $db.registry.add_hook(watch.clone());
        let error = ADD_ONE().call_in(&mut connection, cx).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied);
        assert_eq!(
            *watch.0.lock().unwrap(),
            ["add_one", "balance", "set_balance"]
        );
        assert!(!connection.is_in_transaction());
    }};
}

macro_rules! loses_no_update {
    ($connection:ty, $driver:expr) => {{
        let (db, cx) = bank($driver, Reach::Url, 1).await;
        let add = async || {
            let mut connection = <$connection>::connect(&db.url).await.unwrap();
            let mut tx = connection.begin().await.unwrap();
            ADD_ONE().call_in(&mut tx, &cx).await.unwrap();
            tx.commit().await.unwrap();
            ADD_ONE().call_in(&mut connection, &cx).await.unwrap();
        };
        join_all((0..6).map(|_| add())).await;
        assert_eq!(balances(&cx).await[0], 112);
    }};
}

#[tokio::test]
async fn a_flow_follows_the_transaction_on_sqlite() {
    let (db, cx) = bank(Driver::Sqlite, Reach::Url, 1).await;
    follows_the_transaction!(sqlx::SqliteConnection, db, &db.url, &cx);
    loses_no_update!(sqlx::SqliteConnection, Driver::Sqlite);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_flow_follows_the_transaction_on_postgres() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    follows_the_transaction!(sqlx::PgConnection, db, &db.url, &cx);
    loses_no_update!(sqlx::PgConnection, Driver::Postgres);

    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    let ignored = "ignore_startup_parameters = extra_float_digits";
    let pooler = Pooler::start(Kind::Old, &db.database(), 1, ignored).await;
    follows_the_transaction!(sqlx::PgConnection, db, &pooler.url, &cx);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_flow_follows_the_transaction_on_mysql() {
    let (db, cx) = bank(Driver::Mysql, Reach::Url, 1).await;
    follows_the_transaction!(sqlx::MySqlConnection, db, &db.url, &cx);
    loses_no_update!(sqlx::MySqlConnection, Driver::Mysql);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_flow_times_out_on_a_connection_that_is_still_busy() {
    let (db, cx) = bank(Driver::Mysql, Reach::Url, 1).await;
    let mut connection = db.database().mysql().await;
    assert!(connection.execute("DO SLEEP(600)").now_or_never().is_none());
    let call = PAY_AND_STOP().panics(false).call_in(&mut connection, &cx);
    let ended = tokio::time::timeout(Duration::from_secs(60), call).await;
    assert_eq!(ended.unwrap().unwrap_err().kind(), ErrorKind::Timeout);
}

#[flow(transaction)]
async fn order_strictly(cx: &ToolContext) -> Result<()> {
    ORDER().await?;
    COUNT_ACCOUNTS().await.map(drop)
}

#[flow(transaction)]
async fn add_unlocked(cx: &ToolContext) -> Result<()> {
    let old = BALANCE_BY_UNION(id = 1).await?["balance"].as_i64().unwrap();
    SET_BALANCE(id = 1, balance = old + 1).await.map(drop)
}

macro_rules! needs_its_isolation {
    ($connection:ty, $driver:expr, $serializable:literal) => {{
        let (db, cx) = shop($driver, Reach::Url, 1).await;
        let mut connection = <$connection>::connect(&db.url).await.unwrap();
        let mut tx = connection.begin().await.unwrap();
        for error in [
            ORDER_STRICTLY().call_in(&mut tx, &cx).await.unwrap_err(),
            COUNT_ACCOUNTS().call_in(&mut tx, &cx).await.unwrap_err(),
            ADD_UNLOCKED().call_in(&mut tx, &cx).await.unwrap_err(),
        ] {
            assert!(error.message().contains("LEVEL SERIALIZABLE"), "{error}");
        }
        tx.commit().await.unwrap();

        ORDER_STRICTLY()
            .call_in(&mut connection, &cx)
            .await
            .unwrap();
        ADD_UNLOCKED().call_in(&mut connection, &cx).await.unwrap();
        let mut tx = connection.begin_with($serializable).await.unwrap();
        ORDER_STRICTLY().call_in(&mut tx, &cx).await.unwrap();
        ADD_UNLOCKED().call_in(&mut tx, &cx).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(db.value("SELECT count(*) FROM orders").await, 2);
        assert_eq!(balances(&cx).await[0], 102);
    }};
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_transaction_that_is_too_weak_is_refused_and_stays_usable() {
    needs_its_isolation!(
        sqlx::PgConnection,
        Driver::Postgres,
        "BEGIN ISOLATION LEVEL SERIALIZABLE"
    );
    needs_its_isolation!(
        sqlx::MySqlConnection,
        Driver::Mysql,
        "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE; BEGIN"
    );
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_refused_call_leaves_mysql_s_variables_as_they_were() {
    let (db, cx) = shop(Driver::Mysql, Reach::Url, 1).await;
    let pool = MySqlPoolOptions::new().max_connections(1);
    let pool = pool.connect(&db.url).await.unwrap();
    pool.execute("SET group_concat_max_len = 7").await.unwrap();

    let mut tx = pool.begin().await.unwrap();
    COUNT_ACCOUNTS().call_in(&mut tx, &cx).await.unwrap_err();
    tx.rollback().await.unwrap();

    // A transaction behind sqlx's back is refused by `call_in`, and passed over in a pool.
    let mut connection = pool.acquire().await.unwrap();
    connection.execute("BEGIN").await.unwrap();
    let refused = ADD_ONE().call_in(&mut *connection, &cx).await;
    refused.unwrap_err();
    drop(connection);
    db.registry.register_datasource("db", pool.clone());
    BALANCE().id(1).call(&cx).await.unwrap();

    let own = sqlx::query_scalar::<_, u64>("SELECT @@group_concat_max_len");
    assert_eq!(own.fetch_one(&pool).await.unwrap(), 7);
}

#[flow(transaction, timeout = 1)]
async fn pay_in_time(cx: &ToolContext, to: i64) -> Result<serde_json::Value> {
    TRANSFER(from = 1, to = to, amount = 5).await?;
    TOOL(action = "mode").await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_time_out_stops_the_statement_and_no_setting_stays() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    let mode = "SELECT current_setting('app.mode') AS mode";
    db.declare("mode", mode, "returns: one", ", settings: {app.mode: tool}");
    let (mut own, mut other) = (
        db.database().postgres().await,
        db.database().postgres().await,
    );
    other
        .execute("BEGIN; SELECT FROM accounts WHERE id = 2 FOR UPDATE")
        .await
        .unwrap();

    let mut tx = own.begin().await.unwrap();
    tx.execute("SET LOCAL app.mode = 'own'").await.unwrap();
    let error = PAY_IN_TIME().to(2).call_in(&mut tx, &cx).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    let seen = PAY_IN_TIME().to(3).call_in(&mut tx, &cx).await.unwrap();
    assert_eq!(seen["mode"], "tool");
    let settings =
        "SELECT current_setting('statement_timeout') || ' ' || current_setting('app.mode')";
    let after: String = sqlx::query_scalar(settings)
        .fetch_one(&mut *tx)
        .await
        .unwrap();
    tx.commit().await.unwrap();
    assert_eq!(
        (after.as_str(), balances(&cx).await),
        ("0 own", vec![95, 100, 105, 100])
    );
}
