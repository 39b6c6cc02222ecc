//! Hand-written nodes in a run: their context, their failures, and their cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolwright::node::{FieldSchema, FieldType, NodeDeclaration, Values};
use toolwright::workflow::{Event, Request};
use toolwright::{Error, Message, Node, NodeContext, Registry, Result, ToolContext};

use crate::compile;

/// A node with the optional input `value` and the output `result`, which `F` computes.
pub struct Custom<F>(pub &'static str, pub F);

impl<F, R> Node for Custom<F>
where
    F: Fn(Value, NodeContext) -> R + Send + Sync + 'static,
    R: Future<Output = Result<Value>> + Send,
{
    fn declaration(&self) -> NodeDeclaration {
        NodeDeclaration::new(self.0, "")
            .with_input("value", FieldSchema::new(FieldType::Any).optional())
            .with_output("result", FieldType::Any)
    }

    async fn run(&self, mut inputs: Values, ctx: &NodeContext) -> Result<Values> {
        let result = (self.1)(inputs.remove("value").unwrap_or_default(), ctx.clone()).await?;
        Ok(Values::from_iter([("result".into(), result)]))
    }
}

/// Registers `Forever`, which streams a word and never ends. The count is that of its runs, and two more.
pub fn forever(registry: &Registry) -> Arc<()> {
    let alive = Arc::new(());
    let own = alive.clone();
    registry.register_node(Custom("Forever", move |_, ctx: NodeContext| {
        let alive = own.clone();
        async move {
            let _alive = alive;
            ctx.emit_stream("started");
            std::future::pending().await
        }
    }));
    alive
}

/// Returns whatever it is given as its outputs.
struct Careless;

impl Node for Careless {
    fn declaration(&self) -> NodeDeclaration {
        NodeDeclaration::new("Careless", "")
            .with_input("outputs", FieldType::Dict)
            .with_input(
                "history",
                FieldSchema::new(FieldType::ChatHistory).optional(),
            )
            .with_output("count", FieldType::Int)
    }

    async fn run(&self, inputs: Values, _: &NodeContext) -> Result<Values> {
        Ok(inputs["outputs"].as_object().unwrap().clone())
    }
}

#[tokio::test]
async fn a_node_is_held_to_its_declaration() {
    let registry = Registry::new();
    registry.register_node(Careless);
    let workflow = compile(
        "inputs: {outputs: any, history: any}\nnodes: [{name: mine, type: Careless}]",
        &registry,
    );
    let cases = [
        (
            json!({"outputs": {"count": 1}, "history": [1, "two"]}),
            None,
        ),
        (
            json!({"outputs": {}, "history": null}),
            Some("node `mine`: it did not return its declared output `count`"),
        ),
        (
            json!({"outputs": {"count": "1"}, "history": []}),
            Some("node `mine`: its output `count` must be an integer"),
        ),
        (
            json!({"outputs": {}, "history": 5}),
            Some("node `mine`: `history` must be an array, not 5"),
        ),
    ];
    for (input, expected) in cases {
        let error = workflow.run(input, &ToolContext::new()).await.err();
        assert_eq!(error.as_ref().map(Error::message), expected);
    }
}

#[tokio::test]
async fn nodes_share_messages_and_variables_and_only_output_nodes_are_heard() {
    let registry = Registry::new();
    registry.register_node(Custom("Count", async |_, ctx: NodeContext| {
        let count = ctx.variable("count").unwrap().as_i64().unwrap() + 1;
        ctx.set_variable("count", count);
        ctx.emit_stream(format!(
            "{} {count} {}",
            ctx.name(),
            ctx.messages()[0].text()
        ));
        ctx.add_detail(count);
        Ok(Value::Null)
    }));
    let workflow = compile(
        "nodes: [{name: b, type: Count, output: true}, {name: a, type: Count}]\nedges: [[a, b]]",
        &registry,
    );
    let request = Request::new(json!({}))
        .with_messages([Message::user("hi")])
        .with_variable("count", 10);
    let details = json!([
        {"moduleName": "a", "moduleType": "Count", "data": 11},
        {"moduleName": "b", "moduleType": "Count", "data": 12},
    ]);
    let outcome = workflow.run(request, &ToolContext::new()).await.unwrap();
    assert_eq!(
        json!(outcome),
        json!({"answer": "b 12 hi", "outputs": {}, "details": details})
    );
}

#[tokio::test]
async fn text_streams_at_once_but_only_in_its_turn() {
    let (registry, go) = (Registry::new(), Arc::new(Notify::new()));
    let gate = go.clone();
    registry.register_node(Custom("Halting", move |_, ctx: NodeContext| {
        let gate = gate.clone();
        async move {
            ctx.emit_stream("one ");
            gate.notified().await;
            ctx.emit_stream("two ");
            Ok(Value::Null)
        }
    }));
    let document = "nodes: [{name: a, type: Halting, output: true}, {name: b, type: Answer, inputs: {text: three}}]";
    let mut events = compile(document, &registry).stream(json!({}), &ToolContext::new());
    let mut at_hand = || {
        std::iter::from_fn(|| events.next().now_or_never()?)
            .map(|event| json!(event.unwrap()))
            .collect::<Vec<_>>()
    };
    let status =
        |name, status| json!({"event": "flowNodeStatus", "data": {"name": name, "status": status}});
    let answer = |text| json!({"event": "answer", "data": {"text": text}});
    assert_eq!(
        at_hand(),
        [
            status("a", "running"),
            status("b", "running"),
            answer("one "),
            status("b", "completed")
        ]
    );
    go.notify_one();
    let end = json!({"event": "flowResponses", "data": {"answer": "one two three", "outputs": {}, "details": []}});
    assert_eq!(
        at_hand(),
        [answer("two three"), status("a", "completed"), end]
    );
}

#[tokio::test]
async fn a_panic_fails_the_run_and_cancels_the_other_nodes() {
    let registry = Registry::new();
    let alive = forever(&registry);
    registry.register_node(Custom("Broken", async |_, _| panic!("with hunter2-token")));
    let workflow = compile(
        "nodes: [{name: a, type: Forever}, {name: b, type: Broken}]",
        &registry,
    );
    let mut events = workflow.stream(
        json!({}),
        &ToolContext::new().with_auth("Bearer hunter2-token"),
    );
    let all: Vec<_> = events.by_ref().collect().await;
    let [.., Ok(status), Err(error)] = &all[..] else {
        panic!("{all:?}")
    };
    assert_eq!(status.data(), json!({"name": "b", "status": "failed"}));
    assert_eq!(
        error.to_string().lines().next(),
        Some("node `b`: panicked: with [redacted]; a write that it made may have been applied")
    );
    assert!(
        matches!(error.writes(), [a, b] if a.is_in_doubt() && b.is_in_doubt()),
        "{error}"
    );
    assert_eq!(Arc::strong_count(&alive), 2);
}

#[tokio::test]
async fn dropping_a_run_cancels_it() {
    let registry = Registry::new();
    let alive = forever(&registry);
    let mut events = compile("nodes: [{name: a, type: Forever, output: true}]", &registry)
        .stream(json!({}), &ToolContext::new());
    while !matches!(events.next().await.unwrap().unwrap(), Event::Answer(_)) {}
    assert_eq!(Arc::strong_count(&alive), 3);
    drop(events);
    assert_eq!(Arc::strong_count(&alive), 2);
}

#[tokio::test]
async fn sixteen_run_at_once_and_no_more() {
    let (registry, counts) = (
        Registry::new(),
        Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]),
    );
    let shared = counts.clone();
    registry.register_node(Custom("Busy", move |_, _| {
        let counts = shared.clone();
        async move {
            counts[1].fetch_max(counts[0].fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::task::yield_now().await;
            counts[0].fetch_sub(1, SeqCst);
            Ok(Value::Null)
        }
    }));
    let document = "nodes: [{name: a, type: Busy, for_each: '{{ range(40) }}'}, {name: b, type: Busy, for_each: '{{ range(40) }}'}]";
    compile(document, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(counts[1].load(SeqCst), 16);
}

#[tokio::test]
async fn a_node_that_streams_without_end_is_stopped() {
    let registry = Registry::new();
    registry.register_node(Custom("Flood", async |_, ctx: NodeContext| {
        loop {
            ctx.emit_stream("x".repeat(1 << 20));
            tokio::task::yield_now().await;
        }
    }));
    // The first node's turn never ends, so all of the second's text has to be kept.
    forever(&registry);
    let workflow = compile(
        "nodes: [{name: a, type: Forever, output: true}, {name: b, type: Flood, output: true}]",
        &registry,
    );
    let error = workflow
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(
        error.message().lines().next(),
        Some("node `b`: the answer and the details are over the limit of 8388608 bytes")
    );
}

#[tokio::test]
async fn a_node_sees_the_variables_of_those_that_ended_before_it_started() {
    let registry = Registry::new();
    registry.register_node(Custom("Mark", async |_, ctx: NodeContext| {
        ctx.set_variable(ctx.name(), true);
        tokio::task::yield_now().await;
        Ok(ctx.variables().into())
    }));
    let document = "nodes: [{name: a, type: Mark}, {name: b, type: Mark}, {name: c, type: Mark}]
edges: [[a, c], [b, c]]
outputs: {b: '{{ b.result }}', c: '{{ c.result }}'}";
    let outcome = compile(document, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        json!(outcome.outputs),
        json!({"b": {"b": true}, "c": {"a": true, "b": true, "c": true}})
    );
}

#[tokio::test]
async fn text_that_another_task_streams_wakes_the_run() {
    let registry = Registry::new();
    registry.register_node(Custom("Delegate", async |_, ctx: NodeContext| {
        tokio::spawn(async move { ctx.emit_stream("from afar") });
        std::future::pending().await
    }));
    let mut events = compile(
        "nodes: [{name: a, type: Delegate, output: true}]",
        &registry,
    )
    .stream(json!({}), &ToolContext::new());
    let second = events.by_ref().skip(1).next().await.unwrap();
    assert_eq!(second.unwrap(), Event::Answer("from afar".into()));
}

#[test]
fn a_node_that_streams_at_each_poll_does_not_keep_the_thread() {
    let registry = Registry::new();
    registry.register_node(Custom("Chatter", async |_, ctx: NodeContext| {
        loop {
            ctx.emit_stream("x".repeat(1000));
            tokio::task::yield_now().await;
        }
    }));
    let workflow = compile("nodes: [{name: a, type: Chatter, output: true}]", &registry);
    let first_poll = workflow.run(json!({}), &ToolContext::new()).now_or_never();
    assert!(first_poll.is_none());
}

#[tokio::test]
async fn the_limit_on_text_and_details_is_for_all_nodes_together() {
    let registry = Registry::new();
    let mut limits = registry.limits();
    limits.result_bytes = 1000;
    registry.set_limits(limits);
    registry.register_node(Custom("Wordy", async |fails: Value, ctx: NodeContext| {
        ctx.emit_stream("x".repeat(300));
        ctx.add_detail("x".repeat(200));
        tokio::task::yield_now().await;
        if fails == true {
            return Err(Error::failed("no"));
        }
        Ok(Value::Null)
    }));
    let run = async |items: &str| {
        let document = format!(
            "nodes: [{{name: a, type: Wordy, output: true, on_error: continue, for_each: {items}, inputs: {{value: '{{{{ item }}}}'}}}}]"
        );
        let workflow = compile(&document, &registry);
        workflow.run(json!({}), &ToolContext::new()).await
    };
    let error = run("[false, false]").await.unwrap_err();
    assert!(error.message().contains("limit of 1000 bytes"), "{error}");
    // What a failed attempt has emitted no longer counts.
    assert_eq!(run("[true, false]").await.unwrap().answer.len(), 300);
}
