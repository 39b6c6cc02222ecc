//! Tools that write inside an application: steps, its transactions, its tenants, its types, its errors and its mocks.

mod codes;
mod errors;
mod flows;
mod lent;
mod lost_updates;
mod mocks;
mod own_types;
mod patches;
mod places;
mod steps;
mod streams;
#[path = "../datasources/subject.rs"]
#[allow(dead_code, reason = "the suite `datasources` uses the rest")]
mod subject;
mod tenants;
mod types;

mod tools {
    toolwright::include_tools!("writes");
}

use toolwright::ToolContext;
use toolwright_tests::database::Driver;

use crate::subject::{Reach, Subject};

const SCHEMA: &str = include_str!("../../fixtures/writes/schema.sql");

/// Four accounts of 100 each, and a context whose tools use them.
async fn bank(driver: Driver, reach: Reach, connections: u32) -> (Subject, ToolContext) {
    // The bundle's datasource has no schema to fill a database in memory from.
    let reach = if reach == Reach::Memory {
        Reach::Url
    } else {
        reach
    };
    let db = Subject::new(driver, reach, connections, SCHEMA).await;
    let cx = ToolContext::new().with_registry(&db.registry);
    (db, cx)
}

async fn balances(cx: &ToolContext) -> Vec<i64> {
    let mut all = Vec::new();
    for id in 1..=4 {
        all.push(
            tools::BALANCE().id(id).call(cx).await.unwrap()["balance"]
                .as_i64()
                .unwrap(),
        );
    }
    all
}
