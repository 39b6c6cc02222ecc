//! `timeout`, `retry` and `on_error`.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use toolwright::ErrorKind::{Failed, Timeout, Unavailable};
use toolwright::workflow::{Event, NodeStatus, OnError, Outcome, Retry, TypedNode};
use toolwright::{Loader, Registry, Result, ToolContext, Workflow, tool};
use toolwright_tests::folder::Folder;
use toolwright_tests::server::{Reply, Server};

use crate::{SLOWLY, compile, registry, run};

/// The usual tools, and `pay`, which posts to `server` and has these further keys.
pub fn paying(server: &Server, keys: &str) -> Registry {
    let tools = format!(
        "tools: [{{type: http, name: pay, description: d, method: POST, url: '{}', params: {{n: {{default: 0}}}}, {keys}}}]",
        server.url()
    );
    let (folder, registry) = (Folder::with(&[("tools.yaml", &tools)]), registry());
    registry.register(
        Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .unwrap(),
    );
    registry
}

async fn pay(server: &Server, tool: &str, node: &str) -> Result<Outcome> {
    let document = format!("nodes: [{{name: pay, type: pay, {node}}}]");
    compile(&document, &paying(server, tool))
        .run(json!({}), &ToolContext::new())
        .await
}

#[tokio::test]
async fn a_later_node_undoes_what_a_failed_one_left() {
    let document = r#"
nodes:
  - {name: pay, type: pay, retry: {times: 3, delay: 0.001}, on_error: continue}
  - {name: undo, type: slowly, when: "{{ pay is failed }}", inputs: {text: "{{ (pay | error).message }}", millis: 0}}
  - {name: done, type: Answer, when: "{{ pay is not failed }}", inputs: {text: paid}}
outputs: {pay: "{{ pay }}", undo: "{{ undo }}", why: "{{ (pay | error).kind }} {{ (pay | error).status }}"}"#;
    let server = Server::replying([
        Reply::empty(503),
        Reply::text("no funds").status(402),
        Reply::json(json!(1)),
    ]);
    let workflow = compile(document, &paying(&server, ""));
    assert!(workflow.warnings().is_empty(), "{}", workflow.warnings());
    let mut events: Vec<_> = workflow
        .stream(json!({}), &ToolContext::new())
        .try_collect()
        .await
        .unwrap();
    let Some(Event::FlowResponses(Outcome {
        answer, outputs, ..
    })) = events.pop()
    else {
        panic!()
    };
    assert_eq!(
        (&*answer, &outputs["pay"], &outputs["why"]),
        ("", &Value::Null, &json!("failed 402"))
    );
    assert!(outputs["undo"].as_str().unwrap().contains("no funds"));
    let of_pay = events.iter().filter_map(|event| match event {
        Event::FlowNodeStatus { name, status, .. } if name == "pay" => Some(*status),
        _ => None,
    });
    assert_eq!(
        of_pay.collect::<Vec<_>>(),
        [
            NodeStatus::Running,
            NodeStatus::Retrying,
            NodeStatus::Failed
        ]
    );
    assert_eq!(
        workflow
            .run(json!({}), &ToolContext::new())
            .await
            .unwrap()
            .answer,
        "paid"
    );
}

#[tokio::test]
async fn a_write_in_doubt_is_repeated_only_with_the_same_idempotency_key() {
    for (doubt, kind, timeout) in [
        (Reply::reset(), Unavailable, 60.0),
        (Reply::empty(504), Unavailable, 60.0),
        (Reply::hang(), Timeout, 1.0),
    ] {
        let node = format!("timeout: {timeout}, retry: {{times: 5, delay: 0.001}}");
        let server = Server::replying([doubt.clone(), Reply::json(json!(1))]);
        let error = pay(&server, "", &node).await.unwrap_err();
        assert_eq!(
            (
                error.kind(),
                error.may_have_been_applied(),
                server.requests().len()
            ),
            (kind, true, 1)
        );

        let server = Server::replying([doubt, Reply::json(json!(1))]);
        for _ in 0..2 {
            pay(&server, "idempotency_key: true", &node).await.unwrap();
        }
        let keys: Vec<_> = server
            .requests()
            .iter()
            .map(|sent| sent.header("idempotency-key").unwrap().to_owned())
            .collect();
        assert!(
            keys[0] == keys[1] && keys[0] != keys[keys.len() - 1],
            "{keys:?}"
        );
    }
}

#[tokio::test]
async fn a_get_that_writes_is_not_repeated_either() {
    let (server, registry) = (
        Server::replying([Reply::empty(504), Reply::json(json!(1))]),
        registry(),
    );
    let send = format!(
        "{{type: http, name: send, description: d, url: '{}', read_only: false}}",
        server.url()
    );
    registry.register(
        Loader::new()
            .tools_text(&format!("tools: [{send}]"))
            .load()
            .unwrap(),
    );
    let workflow = compile(
        "nodes: [{name: send, type: send, retry: {times: 5, delay: 0.001}}]",
        &registry,
    );
    let error = workflow
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(
        (error.may_have_been_applied(), server.requests().len()),
        (true, 1)
    );
}

#[tokio::test]
async fn a_refusal_does_not_clear_an_earlier_doubt_and_on_picks_the_kinds() {
    let server = Server::replying([Reply::reset(), Reply::empty(400)]);
    let node = "retry: {times: 3, delay: 0.001, on: [unavailable, failed]}";
    let error = pay(&server, "idempotency_key: true", node)
        .await
        .unwrap_err();
    assert_eq!(
        (
            error.kind(),
            error.may_have_been_applied(),
            server.requests().len()
        ),
        (Failed, true, 4)
    );
}

#[tokio::test]
async fn each_item_fails_by_itself() {
    let server = Server::start(|sent| {
        if sent.json()["n"] == 2 {
            Reply::empty(404)
        } else {
            Reply::json(json!("ok"))
        }
    });
    let document = r#"
nodes: [{name: pay, type: pay, for_each: [1, 2, 3], inputs: {n: "{{ item }}"}, on_error: continue, output: true}]
outputs: {all: "{{ pay }}", any: "{{ pay is failed }}", kinds: "{{ (pay | error).items | map(attribute='kind') }}"}"#;
    let outcome = compile(document, &paying(&server, ""))
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    let outputs =
        json!({"all": ["ok", null, "ok"], "any": true, "kinds": [null, "not_found", null]});
    assert_eq!(
        (&*outcome.answer, json!(outcome.outputs)),
        ("okok", outputs)
    );
}

#[tokio::test]
async fn a_run_and_a_typed_node_have_time_limits() {
    let document = "timeout: 0.01\nnodes: [{name: a, type: slowly, on_error: continue, inputs: {text: a, millis: 600000}}]";
    let error = run(document, json!({})).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_been_applied()),
        (Timeout, true)
    );
    assert!(
        error.message().contains("`a` (slowly) is in doubt"),
        "{error}"
    );

    let mut workflow = Workflow::new("typed");
    let slow = SLOWLY()
        .node()
        .text("a")
        .millis(600_000)
        .timeout(Duration::from_millis(10));
    workflow.add_node("a", slow.retry(Retry::times(2)).on_error(OnError::Continue));
    workflow.add_output(
        "kind",
        toolwright::workflow::Input::template("{{ (a | error).kind }}"),
    );
    let outcome = workflow
        .compile(&registry())
        .unwrap()
        .run(json!({}), &ToolContext::new())
        .await;
    assert_eq!(outcome.unwrap().outputs["kind"], "timeout");
}

#[tokio::test]
async fn mistakes_about_failure_are_found_by_the_check() {
    for (keys, asked, words) in [
        ("", "a is failed", "on_error: continue"),
        (
            "on_error: continue",
            "(a | error).mesage",
            "did you mean `message`",
        ),
        (
            "on_error: continue",
            "input is failed",
            "takes the name of a node",
        ),
        ("on_error: ignore", "1", "`on_error` cannot be"),
        ("retry: 3", "1", "retry: {times: 3}"),
        ("retry: {times: 101}", "1", "100"),
        (
            "retry: {times: 1, on: timout}",
            "1",
            "did you mean `timeout`",
        ),
        ("timeout: 5s", "1", "seconds"),
    ] {
        let document = format!(
            "nodes: [{{name: a, type: echo, {keys}}}]\noutputs: {{x: '{{{{ {asked} }}}}'}}"
        );
        let error = run(&document, json!({})).await.unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}

#[tokio::test]
async fn any_item_in_doubt_puts_the_node_in_doubt_and_bad_data_can_be_survived() {
    let server = Server::start(|sent| Reply::empty(if sent.json()["n"] == 1 { 400 } else { 504 }));
    let document = r#"
nodes: [{name: pay, type: pay, for_each: ["1", "x", "2"], inputs: {n: "{{ item | fromjson }}"}, on_error: continue}]
outputs: {any: "{{ (pay | error).may_have_been_applied }}", each: "{{ (pay | error).items | map(attribute='status') }}"}"#;
    let outcome = compile(document, &paying(&server, ""))
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        json!(outcome.outputs),
        json!({"any": true, "each": [400, null, 504]})
    );
}

#[tokio::test]
async fn a_server_that_asks_for_a_long_wait_is_not_asked_again() {
    let server = Server::replying([Reply::empty(429).header("retry-after", "3600")]);
    let error = pay(&server, "", "retry: {times: 3}").await.unwrap_err();
    assert_eq!((error.status(), server.requests().len()), (Some(429), 1));
}

static PANICS: AtomicU64 = AtomicU64::new(0);

/// Panics after its work.
#[tool]
fn pay_and_panic() {
    PANICS.fetch_add(1, SeqCst);
    panic!("after paying");
}

/// So does this.
#[tool]
async fn pay_and_panic_async() {
    PANICS.fetch_add(1, SeqCst);
    panic!("after paying");
}

/// Only reads.
#[tool(read_only)]
fn read_and_panic() {
    PANICS.fetch_add(1, SeqCst);
    panic!("after reading");
}

#[tokio::test]
async fn a_write_that_panics_is_in_doubt_and_is_not_tried_again() {
    let registry = Registry::new();
    registry.register(PAY_AND_PANIC);
    registry.register(PAY_AND_PANIC_ASYNC);
    registry.register(READ_AND_PANIC);
    for (tool, tries, in_doubt) in [
        ("pay_and_panic", 1, 1),
        ("pay_and_panic_async", 1, 1),
        ("read_and_panic", 3, 0),
    ] {
        let document = format!(
            "nodes: [{{name: a, type: {tool}, retry: {{times: 2, delay: 0.001, on: [failed]}}}}]"
        );
        let error = compile(&document, &registry)
            .run(json!({}), &ToolContext::new())
            .await
            .unwrap_err();
        let doubts = error
            .writes()
            .iter()
            .filter(|write| write.is_in_doubt())
            .count();
        assert_eq!(
            (PANICS.swap(0, SeqCst), doubts),
            (tries, in_doubt),
            "{tool}: {error}"
        );
    }
}
