//! A run in flight, and a worker whose files have been edited.

use serde_json::json;
use toolwright::workflow::Outcome;
use toolwright::{Decision, Result};
use toolwright_tests::server::{Reply, Server};

use super::{InProcessWorker, loaded};

const FLOW: &str = "name: main
durable: true
nodes:
  - {name: go, type: Approval, inputs: {question: Go?}}
  - {name: look, type: look, when: '{{ go.approved }}', inputs: {id: 1}}
outputs: {double: '{{ look.total * 2 }}'}";

const TOOL: &str = "name: look, params: {id: integer}, output: {properties: {total: {type: string, format: decimal}}}";

/// Starts a run, and lets a worker with this `tool` and another document take it over. Also gives the number of requests.
async fn taken_over_with(tool: &str) -> (Result<Outcome>, usize) {
    let server = Server::replying([Reply::json(json!({"total": "1.10", "more": 1}))]);
    let tools = |tool| {
        format!(
            "flows: main.yaml\ntools: [{{type: http, description: d, url: '{}', {tool}}}]",
            server.url()
        )
    };
    let before = loaded(&[("tools.yaml", &tools(TOOL)), ("main.yaml", FLOW)]);
    let first = InProcessWorker::start(&before);
    let id = before.call("main", json!({}), &first.cx).await.unwrap()["id"]
        .as_str()
        .unwrap()
        .to_owned();
    first.waiting(&id, 1).await;
    let temporal = first.stop().await;

    let edited =
        "name: main\ndurable: true\nnodes: [{name: other, type: Answer, inputs: {text: edited}}]";
    let second = InProcessWorker::on(
        temporal,
        &loaded(&[("tools.yaml", &tools(tool)), ("main.yaml", edited)]),
    );
    second
        .runs()
        .answer(&id, None, Decision::new(true))
        .await
        .unwrap();
    let status = second.runs().wait(&id).await.unwrap();
    (
        status.outcome.ok_or_else(|| status.error.unwrap()),
        server.requests().len(),
    )
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_run_keeps_its_graph_and_takes_a_tool_that_has_only_grown() {
    let grown = TOOL
        .replace(
            "{id: integer}",
            "{id: integer, page: {type: integer, default: 1}}",
        )
        .replace("{total:", "{more: integer, total:");
    let (outcome, requests) = taken_over_with(&grown).await;
    assert_eq!(
        (json!(outcome.unwrap().outputs), requests),
        (json!({"double": "2.20"}), 1)
    );
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_tool_that_no_longer_fits_fails_its_node_before_it_runs() {
    let cases = [
        ("name: look", "name: peek", "this worker has no `look`"),
        ("{id: integer}", "{key: integer}", "it has no input `id`"),
        (
            "{id: integer}",
            "{id: integer, shop: string}",
            "it needs the input `shop`",
        ),
        ("{total:", "{sum:", "`look.total` is gone"),
        (", format: decimal", "", "`look.total` is now a string"),
        (
            "name: look",
            "name: look, method: POST",
            "it only read, and now it may write",
        ),
    ];
    let check = async |(old, new, words)| {
        let (outcome, requests) = taken_over_with(&TOOL.replace(old, new)).await;
        let error = outcome.unwrap_err();
        assert!(
            error.message().starts_with("node `look`: it was not run")
                && error.message().contains(words),
            "{error}"
        );
        assert_eq!((requests, error.may_have_been_applied()), (0, false));
    };
    futures_util::future::join_all(cases.map(check)).await;
}
