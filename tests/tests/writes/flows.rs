//! A flow whose SQL calls are one transaction.

mod concurrent;
mod isolation;
mod lent;
mod tool_sets;

mod first {
    toolwright::include_tools!("flow_sets");
}

mod second {
    toolwright::include_tools!("flow_sets_more");
}

use toolwright::{Error, Result, ToolContext, flow};
use toolwright_tests::database::Driver;

use crate::subject::{Reach, Subject, on};
use crate::tools::{BALANCE, GET_ACCOUNT, TRANSFER};
use crate::{SCHEMA, balances, bank};

/// The bank with a table of orders, whose ids are generated.
async fn shop(driver: Driver, reach: Reach, connections: u32) -> (Subject, ToolContext) {
    let id = ["INTEGER", "serial", "INTEGER AUTO_INCREMENT"][driver as usize];
    let schema = format!("{SCHEMA} CREATE TABLE orders (id {id} PRIMARY KEY, note TEXT);");
    let reach = if reach == Reach::Memory {
        Reach::Url
    } else {
        reach
    };
    let db = Subject::new(driver, reach, connections, &schema).await;
    db.registry.register(first::toolkit());
    let cx = ToolContext::new().with_registry(&db.registry);
    (db, cx)
}

/// Moves money twice, and then ends as it is told.
#[flow(transaction)]
async fn relay(cx: &ToolContext, ending: String) -> Result<i64> {
    // A read must not make the transaction read-only.
    BALANCE(id = 1).await?;
    TRANSFER(from = 1, to = 2, amount = 10).await?;
    // A failed call is undone by itself.
    assert!(TRANSFER(from = 1, to = 9, amount = 10).await.is_err());
    TRANSFER(from = 2, to = 3, amount = 110).await?;
    match ending.as_str() {
        "fail" => return Err(Error::failed("no")),
        "hang" => {
            cx.registry().remove("relay");
            std::future::pending().await
        }
        "elsewhere" => drop(GET_ACCOUNT(ids = Vec::new()).await?),
        _ => {}
    }
    Ok(BALANCE(id = 3).await?["balance"]
        .as_i64()
        .unwrap_or_default())
}

/// Goes on after an inner flow has failed.
#[flow(transaction)]
async fn careless(cx: &ToolContext) -> Result<bool> {
    Ok(RELAY(ending = "fail").await.is_err())
}

/// Fails after an inner flow has ended as it is told.
#[flow]
async fn relay_and_fail(cx: &ToolContext, ending: String) -> Result<()> {
    RELAY(ending = ending).await?;
    Err(Error::failed("later"))
}

#[tokio::test]
async fn a_failure_tells_a_model_of_a_write_only_once_that_is_committed() {
    let (db, cx) = bank(Driver::Sqlite, Reach::Url, 1).await;
    db.registry.register(RELAY_AND_FAIL);
    for (ending, is_applied) in [("fail", false), ("well", true)] {
        let failed = db
            .registry
            .call("relay_and_fail", serde_json::json!({"ending": ending}), &cx)
            .await;
        assert_eq!(failed.unwrap_err().may_have_been_applied(), is_applied);
    }
}

on!(all: it_commits_all_or_nothing);

async fn it_commits_all_or_nothing(driver: Driver, reach: Reach) {
    let (db, cx) = bank(driver, reach, 1).await;
    db.registry.register(RELAY);
    assert_eq!(
        RELAY()
            .ending("fail")
            .call(&cx)
            .await
            .unwrap_err()
            .message(),
        "no"
    );
    assert!(
        RELAY()
            .ending("elsewhere")
            .call(&cx)
            .await
            .unwrap_err()
            .message()
            .contains("another datasource")
    );
    assert!(
        CARELESS()
            .call(&cx)
            .await
            .unwrap_err()
            .message()
            .contains("ended early")
    );
    assert_eq!(balances(&cx).await, [100; 4]);

    assert_eq!(
        db.call("relay", serde_json::json!({"ending": "well"}))
            .await,
        210
    );
    assert_eq!(balances(&cx).await, [90, 0, 210, 100]);

    TRANSFER()
        .from(3)
        .to(2)
        .amount(100)
        .call(&cx)
        .await
        .unwrap();
    // The flow takes itself out of the registry to say that it hangs.
    tokio::select! {
        ended = RELAY().ending("hang").call(&cx) => panic!("{ended:?}"),
        () = crate::subject::eventually("it hangs", async || db.registry.get("relay").is_none()) => {}
    }
    assert_eq!(balances(&cx).await, [90, 100, 110, 100]);
}

#[flow(transaction)]
async fn count_earlier(cx: &ToolContext) -> Result<serde_json::Value> {
    let at = serde_json::json!({"at": "2030-01-01T10:00:00Z"});
    TOOL(action = "earlier", params = at).await
}

#[tokio::test]
async fn a_flow_on_the_applications_sqlite_pool_can_compare_dates() {
    let schema =
        "CREATE TABLE events (at DATETIME); INSERT INTO events VALUES ('2030-01-01 09:00:00');";
    let db = Subject::new(Driver::Sqlite, Reach::Pool, 1, schema).await;
    let keys = "returns: one, params: {at: {format: date-time}}";
    db.tool(
        "earlier",
        "SELECT count(*) AS n FROM events WHERE at < :at",
        keys,
    );
    let cx = ToolContext::new().with_registry(&db.registry);
    assert_eq!(COUNT_EARLIER().call(&cx).await.unwrap()["n"], 1);
}
