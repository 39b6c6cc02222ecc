//! Answers that stand in for tools.

use serde_json::json;
use toolwright::{Affected, Error, ErrorKind, Registry, ToolContext, Workflow, tool};

use crate::tools::{Account, GET_ACCOUNT, GetAccount, TRANSFER, Transfer};
use crate::types::AccountId;

/// Asks a bank that is not there.
#[tool]
fn rate(currency: &str, days: Option<u32>) -> toolwright::Result<f64> {
    Err(Error::unavailable(format_args!(
        "no rate for {currency} in {days:?} days"
    )))
}

#[tokio::test]
async fn a_mock_answers_typed_calls_calls_by_name_and_nodes_in_its_registry_alone() {
    let registry = Registry::new();
    let cx = ToolContext::new().with_registry(&registry);
    registry.mock(GET_ACCOUNT, |args: GetAccount| {
        Ok(vec![Account {
            id: args.ids[0],
            balance: 7,
        }]
        .into())
    });
    registry.mock(TRANSFER, |args: Transfer| {
        if args.amount > 9 {
            Err(Error::denied("no"))
        } else {
            Ok(Affected::new(1))
        }
    });
    registry.mock(RATE, |(currency, _): (String, Option<u32>)| {
        Ok(currency.len() as f64)
    });

    assert_eq!(
        GET_ACCOUNT().ids([AccountId(1)]).call(&cx).await.unwrap()[0].balance,
        7
    );
    assert_eq!(
        TRANSFER()
            .from(1)
            .to(2)
            .amount(10)
            .call(&cx)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Denied
    );
    assert_eq!(RATE().currency("EUR").call(&cx).await.unwrap(), 3.0);

    let by_name = registry
        .call("get_account", json!({"ids": [5]}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        by_name,
        json!({"rows": [{"id": 5, "balance": 7}], "truncated": false})
    );
    assert_eq!(
        registry
            .call("rate", json!({"currency": "EUR"}), &cx)
            .await
            .unwrap(),
        3.0
    );
    assert_eq!(
        registry
            .call("transfer", json!({}), &cx)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::InvalidArguments
    );

    let document = "{nodes: [{name: a, type: transfer, inputs: {from: 1, to: 2, amount: 3}}], outputs: {n: '{{ a.rows_affected }}'}}";
    let workflow = Workflow::parse(document)
        .unwrap()
        .compile(&registry)
        .unwrap();
    assert_eq!(workflow.run(json!({}), &cx).await.unwrap().outputs["n"], 1);

    let other = ToolContext::new().with_registry(&Registry::new());
    assert_eq!(
        GET_ACCOUNT()
            .ids([AccountId(1)])
            .call(&other)
            .await
            .unwrap()[0]
            .balance,
        100
    );
    assert!(RATE().currency("EUR").call(&other).await.is_err());
}
