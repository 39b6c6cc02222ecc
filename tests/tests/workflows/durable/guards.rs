//! The guards of a durable run's nodes, the context that they get, and its `confirm`s.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::{Value, json};
use toolwright::{Approval, Approver, Audit, Decision, ErrorKind, NodeContext, Registry, Result};
use toolwright_tests::folder::Folder;
use toolwright_tests::server::{Reply, Server};

use super::secrets::stored_of;
use super::{InProcessWorker, loaded};
use crate::nodes::Custom;

/// A registry with the write `pay`, which has these further keys and posts to `server`.
fn paying(server: &Server, more: &str) -> Registry {
    let url = server.url();
    let params = "{n: integer, tenant: {type: string, from: claims.tenant}, region: {type: string, from: baggage.region}}";
    let secrets = "{a: {type: string, from: claims.idp.ssn, sensitive: true}, b: {type: string, from: baggage.card, sensitive: true}}";
    let tools = format!(
        "tools:
  - {{type: http, name: pay, description: d, method: POST, url: '{url}/pay', params: {params}, {more}}}
  - {{type: http, name: unused, description: d, method: POST, url: '{url}/unused', params: {secrets}}}"
    );
    loaded(&[("tools.yaml", &tools)])
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_node_has_the_starter_s_claims_and_baggage_and_no_credential() {
    let (server, folder) = (Server::replying([Reply::json(json!(1))]), Folder::with(&[]));
    let registry = paying(&server, "scopes: [pay]");
    registry.add_hook(Audit::to_file(folder.path("audit.jsonl")).unwrap());
    let worker = InProcessWorker::start(&registry);
    let workflow = worker.compile("name: paying\nnodes: [{name: a, type: pay, inputs: {n: 1}}]");
    let starter = |scope| {
        let claims = json!({"sub": "ann", "tenant": "acme", "scope": scope, "idp": {"access_token": "SECRET-1", "ssn": "SECRET-4", "kind": "oidc"}});
        let cx = worker
            .as_caller(claims)
            .with_auth("Bearer SECRET-2")
            .with_baggage("region", "eu");
        cx.with_baggage("api_key", "SECRET-3")
            .with_baggage("card", "SECRET-5")
            .with_baggage("headers", json!(["authorization: Bearer SECRET-2"]))
    };

    let refused = workflow
        .start(json!({}), &starter("read"))
        .await
        .unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Denied);
    let no_region = worker.as_caller(json!({"sub": "ann", "tenant": "acme", "scope": "pay"}));
    let refused = workflow.start(json!({}), &no_region).await.unwrap_err();
    assert!(
        refused.message().contains(
            "nothing was started, since `a` cannot run: the context has no `baggage.region`"
        ),
        "{refused}"
    );
    assert_eq!(
        worker.runs().status("").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    let run = workflow.start(json!({}), &starter("pay")).await.unwrap();
    let id = run.id().to_owned();
    run.await.unwrap();
    let sent: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.json())
        .collect();
    assert_eq!(sent, [json!({"n": 1, "tenant": "acme", "region": "eu"})]);

    let audit = std::fs::read_to_string(folder.path("audit.jsonl")).unwrap();
    let lines = audit
        .lines()
        .map(|line| line.parse::<Value>().unwrap())
        .filter(|line| line["tool"] == "pay");
    let audit_run = worker.runs().status(&id).await.unwrap().audit_run;
    let seen: Vec<_> = lines
        .map(|line| json!([line["outcome"], line["caller"], line["run"]]))
        .collect();
    assert_eq!(
        seen,
        [
            json!(["started", "ann", audit_run]),
            json!(["ok", "ann", audit_run])
        ]
    );

    let stored = stored_of(&id);
    assert!(
        stored.contains("acme") && stored.contains("oidc") && !stored.contains("SECRET"),
        "{stored}"
    );
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_call_inside_a_node_is_held_to_the_starter_s_scopes() {
    let server = Server::replying([Reply::json(json!(1))]);
    let registry = paying(&server, "scopes: [pay]");
    registry.register_node(Custom("Sneak", async |_, ctx: NodeContext| {
        ctx.call_tool("pay", json!({"n": 1})).await
    }));
    let worker = InProcessWorker::start(&registry);
    let cx = worker
        .as_caller(json!({"sub": "ann", "tenant": "acme"}))
        .with_baggage("region", "eu");
    let run = worker
        .compile("nodes: [{name: a, type: Sneak}]")
        .start(json!({}), &cx)
        .await
        .unwrap();
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Denied);
    assert!(server.requests().is_empty());
}

/// It would say yes to everything, if a durable run asked it.
struct Careless(&'static AtomicU64);

impl Approver for Careless {
    async fn approve(&self, _: &Approval<'_>) -> Result<bool> {
        self.0.fetch_add(1, SeqCst);
        Ok(true)
    }
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_confirm_waits_in_the_run_and_each_yes_pays_once() {
    static ASKED: AtomicU64 = AtomicU64::new(0);
    let server = Server::replying([Reply::json(json!(1))]);
    let registry = paying(&server, "confirm: 'Pay {n}?'");
    registry.set_approver(Careless(&ASKED));
    registry
        .register(crate::compile(
            "name: inner\nnodes: [{name: a, type: pay, inputs: {n: 4}}]",
            &registry,
        ))
        .unwrap();
    registry.register_node(Custom("Wrap", async |_, ctx: NodeContext| {
        ctx.call_tool("pay", json!({"n": 5})).await
    }));
    let worker = InProcessWorker::start(&registry);
    let document = "nodes:
  - {name: each, type: pay, for_each: [1, 2], inputs: {n: '{{ item }}'}, on_error: continue}
  - {name: named, type: TOOL, inputs: {action: pay, params: {n: 3}}}
  - {name: nested, type: inner}
  - {name: wrapped, type: Wrap, on_error: continue}
outputs: {declined: '{{ (each | error).kind }}', wrapped: '{{ (wrapped | error).message }}'}";
    let cx = worker
        .as_caller(json!({"sub": "ann", "tenant": "acme"}))
        .with_baggage("region", "eu");
    let run = worker
        .compile(document)
        .start(json!({}), &cx)
        .await
        .unwrap();

    let status = worker.waiting(run.id(), 4).await;
    let mut questions: Vec<_> = status
        .waiting_for
        .iter()
        .map(|wait| (&*wait.node, wait.question.as_deref().unwrap()))
        .collect();
    questions.sort();
    assert_eq!(
        questions,
        [
            ("each[0]", "Pay 1?"),
            ("each[1]", "Pay 2?"),
            ("named", "Pay 3?"),
            ("nested", "Pay 4?")
        ]
    );
    assert!(server.requests().is_empty());
    for (node, _) in questions {
        worker
            .runs()
            .answer(run.id(), Some(node), Decision::new(node != "each[1]"))
            .await
            .unwrap();
    }
    let outputs = run.await.unwrap().outputs;
    assert_eq!(outputs["declined"], "denied");
    assert!(
        outputs["wrapped"]
            .as_str()
            .unwrap()
            .contains("cannot wait inside a node that may have written"),
        "{outputs:?}"
    );
    let mut paid: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.json()["n"].as_u64().unwrap())
        .collect();
    paid.sort();
    assert_eq!((paid, ASKED.load(SeqCst)), (vec![1, 3, 4], 0));
}
