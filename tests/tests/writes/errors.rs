//! What code can learn of an error.

use std::error::Error as _;

use serde_json::{Value, json};
use toolwright::{ErrorKind, Loader, Registry, ToolContext, Violation, tool};
use toolwright_tests::database::Driver;
use toolwright_tests::server::{Reply, Server};

use crate::bank;
use crate::subject::{Reach, on};

on!(all: each_broken_constraint_is_told_apart);

async fn each_broken_constraint_is_told_apart(driver: Driver, reach: Reach) {
    let (db, _) = bank(driver, reach, 1).await;
    for (sql, violation, state, names) in [
        (
            "INSERT INTO entries VALUES (1, 1, 'a'), (1, 1, 'a')",
            Violation::Unique,
            "23505",
            ["entries.note", "once", "once"],
        ),
        (
            "INSERT INTO entries VALUES (9, 1, 'a')",
            Violation::ForeignKey,
            "23503",
            ["", "has_account", "has_account"],
        ),
        (
            "UPDATE accounts SET balance = -1",
            Violation::Check,
            "23514",
            ["in_credit"; 3],
        ),
        (
            "UPDATE accounts SET balance = NULL",
            Violation::NotNull,
            "23502",
            ["accounts.balance", "", ""],
        ),
    ] {
        let error = db
            .tool("t", sql, "")
            .try_call("t", Value::Null)
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), error.violation()),
            (ErrorKind::Failed, Some(violation)),
            "{error}"
        );
        assert_eq!(
            error.sqlstate(),
            db.pick([None, Some(state), Some("23000")])
        );
        assert_eq!(error.constraint().unwrap_or_default(), db.pick(names));
    }
}

#[tokio::test]
async fn an_http_error_has_its_status() {
    let (server, registry) = (Server::replying([Reply::empty(409)]), Registry::new());
    let tools = format!(
        "tools: [{{type: http, name: t, description: d, url: '{}'}}]",
        server.url()
    );
    registry.register(Loader::new().tools_text(&tools).load().unwrap());
    assert_eq!(
        registry
            .call("t", Value::Null, &ToolContext::new())
            .await
            .unwrap_err()
            .status(),
        Some(409)
    );
}

#[derive(Debug, PartialEq)]
struct OutOfStock(String);

impl std::fmt::Display for OutOfStock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "no {} left", self.0)
    }
}

impl std::error::Error for OutOfStock {}

/// Fails with its own type.
#[tool]
fn own(sku: String) -> Result<(), OutOfStock> {
    Err(OutOfStock(sku))
}

/// Fails through anyhow.
#[tool]
fn wrapped(sku: String) -> anyhow::Result<()> {
    Err(OutOfStock(sku).into())
}

#[tokio::test]
async fn a_function_s_own_error_can_be_downcast_unless_it_holds_the_credential() {
    let (registry, cx) = (
        Registry::new(),
        ToolContext::new().with_auth("Bearer sesame"),
    );
    registry.register(OWN);
    let by_name = registry
        .call("own", json!({"sku": "tea"}), &cx)
        .await
        .unwrap_err();
    for error in [
        by_name,
        OWN().sku("tea").call(&cx).await.unwrap_err(),
        WRAPPED().sku("tea").call(&cx).await.unwrap_err(),
    ] {
        assert_eq!(
            (error.kind(), error.message()),
            (ErrorKind::Failed, "no tea left")
        );
        assert_eq!(
            error.source().unwrap().downcast_ref(),
            Some(&OutOfStock("tea".into()))
        );
    }
    assert!(
        OWN()
            .sku("sesame")
            .call(&cx)
            .await
            .unwrap_err()
            .source()
            .is_none()
    );
}
