//! The idempotency keys of a run, as an API sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde_json::{Value, json};
use toolwright::{Error, NodeContext, Registry, ToolContext};
use toolwright_tests::server::{Reply, Server};

use crate::compile;
use crate::failures::paying;
use crate::nodes::Custom;

/// An API that is unavailable the first time that it sees each `n`, and the tool `pay` that posts to it.
fn reluctant_api() -> (Server, Registry) {
    let seen = Mutex::new(BTreeSet::new());
    let server = Server::start(move |request| {
        if seen.lock().unwrap().insert(request.json()["n"].as_u64()) {
            Reply::empty(503)
        } else {
            Reply::json(json!(1))
        }
    });
    let registry = paying(&server, "idempotency_key: true");
    (server, registry)
}

/// The keys that the API got with each `n`.
fn keys_by_n(server: &Server) -> BTreeMap<u64, Vec<String>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    for request in server.requests() {
        let key = request.header("idempotency-key").unwrap().to_owned();
        let n = request.json()["n"].as_u64().unwrap();
        keys.entry(n).or_default().push(key);
    }
    keys
}

fn count_distinct_keys(server: &Server) -> usize {
    let keys = keys_by_n(server).into_values().flatten();
    keys.collect::<BTreeSet<_>>().len()
}

#[tokio::test]
async fn a_retry_keeps_its_key_and_each_step_item_and_nested_run_has_its_own() {
    let (server, registry) = reluctant_api();
    registry.register_node(Custom("Pay", async |n, ctx: NodeContext| {
        ctx.call_tool("pay", json!({"n": n})).await
    }));
    let inner = "name: inner\ninputs: {n: integer}\nnodes: [{name: a, type: pay}]";
    registry.register(compile(inner, &registry)).unwrap();
    let document = "nodes:
  - {name: a, type: pay, inputs: {n: 1}, RETRY}
  - {name: b, type: pay, for_each: [2, 3], inputs: {n: '{{ item }}'}, RETRY}
  - {name: c, type: TOOL, inputs: {action: pay, params: {n: 4}}, RETRY}
  - {name: d, type: Pay, inputs: {value: 5}, RETRY}
  - {name: e, type: inner, for_each: [6, 7], inputs: {n: '{{ item }}'}, RETRY}"
        .replace("RETRY", "retry: {times: 1, delay: 0.001}");
    compile(&document, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();

    for (n, keys) in keys_by_n(&server) {
        assert!(keys.len() == 2 && keys[0] == keys[1], "{n}: {keys:?}");
        let uuid = uuid::Uuid::parse_str(&keys[0]).unwrap();
        assert_eq!(uuid.get_version_num(), 4);
    }
    assert_eq!(count_distinct_keys(&server), 7);
}

#[tokio::test]
async fn each_call_of_one_node_has_its_own_key() {
    let server = Server::replying([Reply::json(json!(1))]);
    let registry = paying(&server, "idempotency_key: true");
    let inner = compile("nodes: [{name: a, type: pay}]", &registry);
    registry.register_node(Custom("PayOften", move |_, ctx: NodeContext| {
        let inner = inner.clone();
        async move {
            for _ in 0..2 {
                ctx.call_tool("pay", json!({})).await?;
                inner.run(json!({}), ctx.tool_context()).await?;
            }
            Ok::<_, Error>(Value::Null)
        }
    }));
    compile("nodes: [{name: a, type: PayOften}]", &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(count_distinct_keys(&server), 4);
}

#[tokio::test]
async fn runs_share_no_key_whatever_their_caller_sets_or_seeds() {
    let server = Server::replying([Reply::json(json!(1))]);
    let registry = paying(&server, "idempotency_key: true");
    let workflow = compile("nodes: [{name: a, type: pay}]", &registry);
    let cx = ToolContext::new()
        .with_flow_id("same")
        .with_request_id("same")
        .with_trace_id("same");
    for _ in 0..3 {
        fastrand::seed(1);
        workflow.run(json!({}), &cx).await.unwrap();
    }
    assert_eq!(count_distinct_keys(&server), 3);
}
