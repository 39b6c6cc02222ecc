//! Calls of one flow that are under way together, on a pool of one connection.

use futures_util::{StreamExt, stream};
use serde_json::json;
use toolwright::{Error, Loader, Result, ToolContext, flow};
use toolwright_tests::database::Driver;
use toolwright_tests::folder::Folder;

use crate::subject::{Reach, on};
use crate::tools::{BALANCE, SET_BALANCE, TRANSFER};
use crate::{balances, bank};

#[flow(transaction)]
async fn pay(cx: &ToolContext, to: i64) -> Result<()> {
    TRANSFER(from = 1, to = to, amount = 1).await.map(drop)
}

#[flow(transaction)]
async fn all_at_once(cx: &ToolContext, on_server: bool) -> Result<()> {
    // The stream is not polled while the loop's own call waits behind the stream's.
    let mut reads = stream::iter(1..=4)
        .map(|id: i64| BALANCE(id = id))
        .buffered(3);
    for id in 1..=4 {
        let old = reads.next().await.unwrap()?["balance"].as_i64().unwrap();
        SET_BALANCE(id = id, balance = old * 2).await?;
    }
    // The first call fails, so the second never begins. SQLite's thread may end the first before the second is polled.
    if on_server {
        let refused = tokio::try_join!(
            TRANSFER(from = 1, to = 9, amount = 1),
            SET_BALANCE(id = 4, balance = 0),
        );
        assert!(refused.is_err());
    }
    tokio::try_join!(PAY(to = 2), PAY(to = 3)).map(drop)
}

on!(all: calls_take_turns);

async fn calls_take_turns(driver: Driver, reach: Reach) {
    let (_db, cx) = bank(driver, reach, 1).await;
    let flow = ALL_AT_ONCE().on_server(driver != Driver::Sqlite);
    flow.call(&cx).await.unwrap();
    assert_eq!(balances(&cx).await, [198, 201, 201, 200]);
}

#[flow(transaction)]
async fn around_workflow(cx: &ToolContext, fails: bool) -> Result<()> {
    PAY(to = 2).await?;
    TOOL(action = "empty_two", params = json!({})).await?;
    if fails {
        Err(Error::failed("no"))
    } else {
        Ok(())
    }
}

#[tokio::test]
async fn the_nodes_of_a_workflow_join_the_transaction() {
    let (db, cx) = bank(Driver::Sqlite, Reach::Url, 1).await;
    let folder = Folder::with(&[
        ("resources.yaml", "datasources: {db: {driver: sqlite}}"),
        (
            "tools.yaml",
            "flows: [empty_two.yaml]\ntools: [{type: sql, name: empty, description: x, datasource: db, \
             params: {id: integer}, sql: 'UPDATE accounts SET balance = 0 WHERE id = :id'}]",
        ),
        ("empty_two.yaml", WORKFLOW),
    ]);
    let loader = Loader::new().tools(folder.path("tools.yaml"));
    db.registry.register(loader.load().unwrap());
    let error = AROUND_WORKFLOW().fails(true).call(&cx).await.unwrap_err();
    assert_eq!((error.message(), balances(&cx).await), ("no", vec![100; 4]));
    AROUND_WORKFLOW().fails(false).call(&cx).await.unwrap();
    assert_eq!(balances(&cx).await, [99, 101, 0, 0]);
}

const WORKFLOW: &str = "
name: empty_two
description: Empties two accounts side by side
nodes:
  - { name: third, type: empty, inputs: { id: 3 } }
  - { name: fourth, type: empty, inputs: { id: 4 } }
outputs: { emptied: '{{ third.rows_affected + fourth.rows_affected }}' }
";
