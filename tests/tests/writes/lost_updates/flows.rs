//! The same in a flow, where one tool reads, Rust computes, and another tool writes.
//!
//! A flow's runs learn from each other, so a test that counts on a first run has a flow of its own.
//! It also states its `isolation`, since that run would else begin at the level of the strictest tool here.

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use serde_json::json;
use sqlx::Executor;
use tokio::sync::Barrier;
use toolwright::{ErrorKind, Result, ToolContext, flow};
use toolwright_tests::database::{Driver, SERVERS};

use super::{CONNECTIONS, rich_bank};
use crate::subject::{Reach, Subject, on};
use crate::tools::{
    ADD_BY_UNION, BALANCE, BALANCE_BY_UNION, SET_BALANCE, TRANSFER, TRANSFER_BY_READING,
};
use crate::{SCHEMA, balances, bank};

async fn balance(cx: &ToolContext, id: i64) -> Result<i64> {
    Ok(BALANCE().id(id).call(cx).await?["balance"]
        .as_i64()
        .unwrap())
}

/// Moves one, by reading both balances and writing them back.
#[flow(transaction)]
async fn move_one(cx: &ToolContext, from: i64, to: i64) -> Result<()> {
    let (source, target) = (balance(cx, from).await?, balance(cx, to).await?);
    SET_BALANCE(id = from, balance = source - 1).await?;
    SET_BALANCE(id = to, balance = target + 1).await?;
    Ok(())
}

/// Lets a tool that reads first join a transaction that another has begun.
#[flow(transaction)]
async fn move_later(cx: &ToolContext) -> Result<()> {
    BALANCE(id = 9).await.unwrap_err();
    TRANSFER_BY_READING(from = 3, to = 4, amount = 1).await?;
    Ok(())
}

on!(all: flows_that_lock_in_one_order_all_succeed, a_read_that_cannot_be_locked_loses_no_update);
on!(direct: opposed_flows_lose_no_update);

async fn flows_that_lock_in_one_order_all_succeed(driver: Driver, reach: Reach) {
    let (_db, cx) = rich_bank(driver, reach).await;
    transfer_one_way(&cx).await;
    for result in join_all((0..20).map(|_| MOVE_LATER().call(&cx))).await {
        result.unwrap();
    }
    assert_eq!(balances(&cx).await[2..], [80, 120]);
}

pub async fn transfer_one_way(cx: &ToolContext) {
    let before = balances(cx).await;
    for result in join_all((0..60).map(|_| MOVE_ONE().from(1).to(2).call(cx))).await {
        result.unwrap();
    }
    assert_eq!(balances(cx).await[..2], [before[0] - 60, before[1] + 60]);
}

/// Whether a run has succeeded. One that has not must say that it can be repeated.
pub fn has_succeeded(result: &Result<()>) -> bool {
    let Err(error) = result else { return true };
    assert!(
        error.kind() == ErrorKind::Unavailable && !error.may_have_been_applied(),
        "{error}"
    );
    assert!(
        error.message().contains("none of its SQL was applied"),
        "{error}"
    );
    false
}

/// The same as `move_one`, but its runs take turns apart from that one's.
#[flow(transaction)]
async fn move_either_way(cx: &ToolContext, from: i64) -> Result<()> {
    MOVE_ONE(from = from, to = 3 - from).await
}

async fn opposed_flows_lose_no_update(driver: Driver, reach: Reach) {
    let (_db, cx) = rich_bank(driver, reach).await;
    let results = join_all((0..100).map(|n| MOVE_EITHER_WAY().from(1 + n % 2).call(&cx))).await;
    let count = |skip| {
        results
            .iter()
            .skip(skip)
            .step_by(2)
            .filter(|result| has_succeeded(result))
            .count() as i64
    };
    let (there, back) = (count(0), count(1));
    assert_eq!(
        balances(&cx).await[..2],
        [1000 - there + back, 1000 + there - back]
    );
    assert!(there + back > 50, "{there} and {back}");
}

/// Adds one to the first account and one to the second, each after a read that no server can lock.
#[flow(transaction)]
async fn add_unlocked(cx: &ToolContext) -> Result<()> {
    TRANSFER(from = 3, to = 4, amount = 1).await?;
    let old = BALANCE_BY_UNION(id = 1).await?["balance"].as_i64().unwrap();
    SET_BALANCE(id = 1, balance = old + 1).await?;
    ADD_BY_UNION(id = 2).await?;
    Ok(())
}

/// The same where nothing gets in its way, so that each run starts at the default isolation.
#[flow(transaction)]
async fn add_unlocked_alone(cx: &ToolContext) -> Result<()> {
    ADD_UNLOCKED().await
}

/// Adds one to the first account, with no earlier write whose lock would make the runs take turns.
#[flow(transaction)]
async fn race_unlocked(cx: &ToolContext) -> Result<()> {
    let old = BALANCE_BY_UNION(id = 1).await?["balance"].as_i64().unwrap();
    SET_BALANCE(id = 1, balance = old + 1).await.map(drop)
}

async fn a_read_that_cannot_be_locked_loses_no_update(driver: Driver, reach: Reach) {
    let (_db, cx) = bank(driver, reach, CONNECTIONS).await;
    ADD_UNLOCKED_ALONE().call(&cx).await.unwrap();
    assert_eq!(balances(&cx).await, [101, 101, 99, 101]);
    let results = join_all((0..12).map(|_| ADD_UNLOCKED().call(&cx))).await;
    let done = results
        .iter()
        .filter(|result| has_succeeded(result))
        .count() as i64;
    assert_eq!(
        balances(&cx).await,
        [101 + done, 101 + done, 99 - done, 101 + done]
    );
    let results = join_all((0..40).map(|_| RACE_UNLOCKED().call(&cx))).await;
    let raced = results
        .iter()
        .filter(|result| has_succeeded(result))
        .count() as i64;
    assert!(raced > 0);
    assert_eq!(balances(&cx).await[0], 101 + done + raced);
}

/// Where two runs meet, and how often they have got that far.
static MEETING: LazyLock<Barrier> = LazyLock::new(|| Barrier::new(2));
static ARRIVALS: AtomicUsize = AtomicUsize::new(0);

/// Takes one from its own account, waits for the other run, and then takes one from that run's account.
#[flow(transaction)]
async fn cross(cx: &ToolContext, own: i64) -> Result<()> {
    TRANSFER(from = own, to = own + 2, amount = 1).await?;
    ARRIVALS.fetch_add(1, SeqCst);
    MEETING.wait().await;
    TRANSFER(from = 3 - own, to = 5 - own, amount = 1).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_deadlock_that_changes_no_result_repeats_only_the_sql() {
    for driver in SERVERS {
        let (_db, cx) = bank(driver, Reach::Url, 2).await;
        tokio::try_join!(CROSS().own(1).call(&cx), CROSS().own(2).call(&cx)).unwrap();
        assert_eq!(
            (balances(&cx).await, ARRIVALS.swap(0, SeqCst)),
            (vec![98, 98, 102, 102], 2)
        );
    }
}

/// Reads the first account, has another change it, and goes on whatever becomes of its own write.
#[flow(transaction, read_only, isolation = "read_committed")]
async fn overtaken(cx: &ToolContext, url: String) -> Result<()> {
    let old = balance(cx, 1).await?;
    let other = Subject::at(&url, Reach::Url, 1);
    other
        .database()
        .run("UPDATE accounts SET balance = 500 WHERE id = 1")
        .await;
    let error = SET_BALANCE(id = 1, balance = old + 1).await.unwrap_err();
    assert_eq!(
        BALANCE(id = 1).await.unwrap_err().message(),
        error.message()
    );
    Ok(())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_flow_that_says_it_only_reads_takes_no_lock_and_still_loses_no_update() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    assert!(!has_succeeded(
        &OVERTAKEN().url(db.url.clone()).call(&cx).await
    ));
    assert_eq!(balances(&cx).await[0], 500);
}

/// Only reads, and does not say so.
#[flow(transaction, isolation = "read_committed")]
async fn look(cx: &ToolContext) -> Result<i64> {
    Ok(balance(cx, 1).await? + balance(cx, 2).await?)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_flow_that_has_only_ever_read_waits_for_no_writer() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    assert_eq!(LOOK().call(&cx).await.unwrap(), 200);
    let mut writer = db.database().postgres().await;
    writer
        .execute("BEGIN; UPDATE accounts SET balance = 0")
        .await
        .unwrap();
    assert_eq!(LOOK().call(&cx).await.unwrap(), 200);
}

/// Takes one from the first account, and gives the order's generated id, unless it is only to look.
#[flow(transaction, isolation = "read_committed")]
async fn buy(cx: &ToolContext, only_looks: bool) -> Result<i64> {
    let old = balance(cx, 1).await?;
    if only_looks {
        return Ok(0);
    }
    let order = cx.registry().call("order", json!({}), cx).await?;
    SET_BALANCE(id = 1, balance = old - 1).await?;
    Ok(order["id"].as_i64().unwrap())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_flow_that_has_only_ever_read_can_still_write() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    db.database().run("CREATE TABLE orders (id serial)").await;
    db.tool(
        "order",
        "INSERT INTO orders DEFAULT VALUES RETURNING id",
        "returns: one",
    );
    BUY().only_looks(true).call(&cx).await.unwrap();
    assert_eq!(BUY().only_looks(false).call(&cx).await.unwrap(), 1);
    assert_eq!(balances(&cx).await[0], 99);
}

/// Sees a generated id, and then overwrites two tables that it has read without a lock.
async fn order_and_add(cx: &ToolContext) -> Result<()> {
    let call = async |name, arguments| cx.registry().call(name, arguments, cx).await;
    let id = call("order", json!({})).await?["id"].take();
    let old = call("joined", json!({})).await?["balance"]
        .as_i64()
        .unwrap();
    SET_BALANCE().id(1).balance(old + 1).call(cx).await?;
    call("settle", json!({"id": id})).await.map(drop)
}

#[flow(transaction, isolation = "read_committed")]
async fn order_alone(cx: &ToolContext) -> Result<()> {
    order_and_add(cx).await
}

#[flow(transaction, isolation = "read_committed")]
async fn order_in_a_crowd(cx: &ToolContext) -> Result<()> {
    order_and_add(cx).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_first_run_that_cannot_be_repeated_succeeds_and_loses_no_update() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, CONNECTIONS).await;
    db.database()
        .run("CREATE TABLE orders (id serial, settled bool)")
        .await;
    let joined = "SELECT max(balance) AS balance, count(settled) AS settled FROM accounts a LEFT JOIN orders ON true WHERE a.id = 1";
    db.tool(
        "order",
        "INSERT INTO orders DEFAULT VALUES RETURNING id",
        "returns: one",
    )
    .tool("joined", joined, "returns: one")
    .tool(
        "settle",
        "UPDATE orders SET settled = true WHERE id = :id",
        "params: {id: integer}",
    );
    for expected in [101, 102] {
        ORDER_ALONE().call(&cx).await.unwrap();
        assert_eq!(balances(&cx).await[0], expected);
    }
    let results = join_all((0..20).map(|_| ORDER_IN_A_CROWD().call(&cx))).await;
    let done = results
        .iter()
        .filter(|result| has_succeeded(result))
        .count() as i64;
    assert_eq!(balances(&cx).await[0], 102 + done);
    assert_eq!(db.value("SELECT count(*) FROM orders").await, 2 + done);
}

/// Sees a generated id, and has another change the balance that it has read without a lock.
#[flow(transaction, isolation = "read_committed")]
async fn order_overtaken(cx: &ToolContext, url: String) -> Result<()> {
    cx.registry().call("order", json!({}), cx).await?;
    let old = BALANCE_BY_UNION(id = 1).await?["balance"].as_i64().unwrap();
    Subject::at(&url, Reach::Url, 1)
        .database()
        .run("UPDATE accounts SET balance = 500 WHERE id = 1")
        .await;
    SET_BALANCE(id = 1, balance = old + 1).await.map(drop)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_read_is_made_again_once_its_table_is_locked() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, 1).await;
    db.database().run("CREATE TABLE orders (id serial)").await;
    db.tool(
        "order",
        "INSERT INTO orders DEFAULT VALUES RETURNING id",
        "returns: one",
    );
    assert!(!has_succeeded(
        &ORDER_OVERTAKEN().url(db.url.clone()).call(&cx).await
    ));
    assert_eq!(balances(&cx).await[0], 500);
}

/// Reads a table that it may not lock, and one of which it may lock only a part, and then writes.
#[flow(transaction, isolation = "read_committed")]
async fn survey(cx: &ToolContext) -> Result<serde_json::Value> {
    let fee = cx.registry().call("fee", json!({}), cx).await?;
    let all = cx.registry().call("all", json!({}), cx).await?;
    SET_BALANCE(id = 1, balance = balance(cx, 1).await? - 1).await?;
    Ok(json!([fee["fee"], all["rows"].as_array().map(Vec::len)]))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lock_needs_no_more_rights_and_hides_no_row() {
    let rights = "
        DO $$ BEGIN CREATE ROLE flow_clerk; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
        CREATE TABLE fees AS SELECT 3 AS fee;
        ALTER TABLE accounts ENABLE ROW LEVEL SECURITY;
        CREATE POLICY see ON accounts FOR SELECT USING (true);
        CREATE POLICY change ON accounts FOR UPDATE USING (id = 1);
        GRANT SELECT ON fees TO flow_clerk;
        GRANT SELECT, UPDATE ON accounts TO flow_clerk;";
    let owner = Subject::new(
        Driver::Postgres,
        Reach::Url,
        1,
        &format!("{SCHEMA}{rights}"),
    )
    .await;
    let db = Subject::at(&format!("{}?role=flow_clerk", owner.url), Reach::Url, 1);
    db.tool("fee", "SELECT fee FROM fees", "returns: one").tool(
        "all",
        "SELECT id FROM accounts",
        "",
    );
    let cx = ToolContext::new().with_registry(&db.registry);
    assert_eq!(SURVEY().call(&cx).await.unwrap(), json!([3, 4]));
    assert_eq!(balances(&cx).await, [99, 100, 100, 100]);
}

/// Adds one to the largest balance.
#[flow(transaction)]
async fn add_to_largest(cx: &ToolContext) -> Result<()> {
    let row = cx
        .registry()
        .call("largest", json!({"ids": [1], "sort": "most"}), cx)
        .await?;
    SET_BALANCE(id = 1, balance = row["balance"].as_i64().unwrap() + 1).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_checked_query_with_a_choice_and_a_converted_column_is_locked() {
    let (db, cx) = bank(Driver::Postgres, Reach::Url, CONNECTIONS).await;
    let sql = "SELECT balance, '::1'::inet AS host FROM accounts WHERE id IN (:ids) ORDER BY {sort}; -- one";
    db.locked_tool(
        "largest",
        sql,
        "returns: one, params: {sort: {choices: {most: balance DESC, first: id}}}",
    );
    for result in join_all((0..20).map(|_| ADD_TO_LARGEST().call(&cx))).await {
        result.unwrap();
    }
    assert_eq!(balances(&cx).await[0], 120);
}
