//! A flow gets the isolation that it or any of its tools asks for, on its first run too.
//!
//! A flow's runs learn from each other, so each test has flows of its own.

use std::sync::LazyLock;

use serde_json::{Value, json};
use sqlx::Executor;
use tokio::sync::Barrier;
use toolwright::{ErrorKind, Result, ToolContext, flow};
use toolwright_tests::database::Driver;
use toolwright_tests::pooler::{Kind, Pooler};

use super::first::{self, CHANCE, COUNT_ACCOUNTS, COUNT_ENTRIES, LEVEL, ORDER, PEEK};
use super::shop;
use crate::balances;
use crate::subject::{Reach, Subject, on};
use crate::tools::TRANSFER;

#[flow(transaction)]
async fn order_and_count(cx: &ToolContext) -> Result<()> {
    ORDER().await?;
    PEEK().await?;
    first::COUNT_ENTRIES().await?;
    TRANSFER(from = 1, to = 2, amount = 1).await.map(drop)
}

on!(all: a_stricter_tool_can_follow_a_generated_id);

async fn a_stricter_tool_can_follow_a_generated_id(driver: Driver, reach: Reach) {
    let (db, cx) = shop(driver, reach, 1).await;
    ORDER_AND_COUNT().call(&cx).await.unwrap();
    assert_eq!(balances(&cx).await, [99, 101, 100, 100]);
    assert_eq!(db.value("SELECT max(id) FROM orders").await, 1);
}

static MEETING: LazyLock<Barrier> = LazyLock::new(|| Barrier::new(2));

/// Counts one table, and once the other run has counted too, adds to the table which that one has counted.
#[flow(transaction)]
async fn skew(cx: &ToolContext, adds_account: bool) -> Result<Value> {
    ORDER().await?;
    if adds_account {
        COUNT_ENTRIES().await?;
    } else {
        COUNT_ACCOUNTS().await?;
    }
    MEETING.wait().await;
    TOOL(action = if adds_account { "open" } else { "enter" }).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn write_skew_is_refused_on_postgres() {
    let (db, cx) = shop(Driver::Postgres, Reach::Url, 2).await;
    db.tool("open", "INSERT INTO accounts VALUES (5, 0)", "")
        .tool("enter", "INSERT INTO entries VALUES (1, 0, NULL)", "");
    let run = |adds_account: bool| SKEW().adds_account(adds_account).call(&cx);
    let (one, other) = tokio::join!(run(true), run(false));
    assert_ne!(one.is_ok(), other.is_ok(), "{one:?} {other:?}");
    assert_eq!(one.and(other).unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(db.value("SELECT count(*) FROM orders").await, 1);
}

/// Whether another connection is kept from the accounts, as it is after a serializable read on MySQL.
async fn are_accounts_held(url: &str) -> bool {
    let mut other = Subject::at(url, Reach::Url, 1).database().mysql().await;
    let lock = "SELECT id FROM accounts FOR UPDATE NOWAIT";
    other.execute(lock).await.is_err()
}

#[flow(transaction, read_only)]
async fn count_by_chance(cx: &ToolContext, url: String) -> Result<[bool; 2]> {
    CHANCE().await?;
    let before = are_accounts_held(&url).await;
    COUNT_ACCOUNTS().await?;
    Ok([before, are_accounts_held(&url).await])
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_serializable_read_holds_off_writers_on_mysql() {
    let (db, cx) = shop(Driver::Mysql, Reach::Url, 1).await;
    let held = COUNT_BY_CHANCE().url(db.url.clone()).call(&cx).await;
    assert_eq!(held.unwrap(), [false, true]);
}

async fn level(cx: &ToolContext) -> Result<Value> {
    Ok(LEVEL().call(cx).await?["level"].clone())
}

#[flow(transaction)]
async fn plain(cx: &ToolContext) -> Result<Value> {
    use first::LEVEL as SHOW;
    Ok(SHOW().await?["level"].clone())
}

#[flow(transaction, isolation = "repeatable_read")]
async fn stated(cx: &ToolContext) -> Result<Value> {
    level(cx).await
}

#[flow(transaction, isolation = "read_committed")]
async fn outbid(cx: &ToolContext) -> Result<Value> {
    ORDER().await?;
    COUNT_ENTRIES().call(cx).await?;
    level(cx).await
}

#[flow(transaction)]
async fn around_stated(cx: &ToolContext) -> Result<Value> {
    ORDER().await?;
    STATED().await
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn the_level_is_the_strictest_that_is_asked_for() {
    let (db, _) = shop(Driver::Postgres, Reach::Url, 1).await;
    // Behind a pooler, each transaction sets the URL's default for itself.
    let pooler = Pooler::start(Kind::Old, &db.database(), 1, "").await;
    let default = "default_transaction_isolation=read%20committed";
    let pooled = Subject::at(&format!("{}?{default}", pooler.url), Reach::Url, 1);
    for registry in [&db.registry, &pooled.registry] {
        let cx = ToolContext::new().with_registry(registry);
        assert_eq!(PLAIN().call(&cx).await.unwrap(), "read committed");
        assert_eq!(OUTBID().call(&cx).await.unwrap(), "serializable");
        assert_eq!(STATED().call(&cx).await.unwrap(), "repeatable read");
        // The inner flow hands its context on, so the first run of the outer one is stricter still.
        assert_ne!(AROUND_STATED().call(&cx).await.unwrap(), "read committed");
        assert_eq!(AROUND_STATED().call(&cx).await.unwrap(), "repeatable read");
    }
}

/// Calls tools by name, which no macro can see, and gives the level that it ends with.
async fn call_each(cx: &ToolContext, names: &[String]) -> Result<Value> {
    for name in names {
        cx.registry().call(name, json!({}), cx).await?;
    }
    level(cx).await
}

#[flow(transaction)]
async fn strict_at_first(cx: &ToolContext, names: Vec<String>) -> Result<Value> {
    call_each(cx, &names).await
}

#[flow(transaction)]
async fn strict_later(cx: &ToolContext, names: Vec<String>) -> Result<Value> {
    call_each(cx, &names).await
}

#[flow(transaction, isolation = "read_committed")]
async fn repeated(cx: &ToolContext, names: Vec<String>) -> Result<Value> {
    call_each(cx, &names).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_tool_that_the_macro_cannot_see_never_runs_weaker() {
    let (db, _) = shop(Driver::Postgres, Reach::Url, 1).await;
    db.registry.register(STRICT_AT_FIRST);
    db.registry.register(STRICT_LATER);
    db.registry.register(REPEATED);
    let (strict, lax) = (
        json!({"names": ["order", "count_entries"]}),
        json!({"names": ["order"]}),
    );
    for _ in 0..2 {
        assert_eq!(
            db.call("strict_at_first", strict.clone()).await,
            "serializable"
        );
    }

    let repeatable = json!({"names": ["peek", "count_entries"]});
    assert_eq!(db.call("repeated", repeatable).await, "serializable");

    db.call("strict_later", lax.clone()).await;
    assert_eq!(db.call("strict_later", lax).await, "read committed");
    let refused = db
        .fails("strict_later", strict.clone(), ErrorKind::Unavailable)
        .await;
    assert!(
        refused.contains(r#"isolation = "serializable""#),
        "{refused}"
    );
    assert_eq!(db.call("strict_later", strict).await, "serializable");
    assert_eq!(db.value("SELECT count(*) FROM orders").await, 5);
}
