//! Runs that a program starts, follows and cancels.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolwright::types::Decimal;
use toolwright::workflow::durable::{NodeState, RunState, WaitKind};
use toolwright::{Decision, Error, ErrorKind, NodeContext, Registry, node, tool};
use toolwright_tests::folder::run;
use toolwright_tests::temporal::{address, temporal_command, unique};
use toolwright_tests::wait::eventually;

use super::InProcessWorker;
use crate::nodes::Custom;

pub mod saved {
    toolwright::include_tools!("durable");
}

/// A price that is not known at every other look.
#[tool(read_only)]
pub fn price_of() -> Decimal {
    static LOOKS: AtomicU64 = AtomicU64::new(0);
    let is_known = LOOKS.fetch_add(1, SeqCst) % 2 == 1;
    if is_known { "19.99" } else { "0.00" }.parse().unwrap()
}

/// Puts the run's id after a text.
#[node]
pub fn stamp(text: &str, ctx: &NodeContext) -> String {
    format!("{text} in {}", ctx.tool_context().flow_id().unwrap())
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_placeholder_starts_a_run_whose_worker_is_the_application() {
    let registry = Registry::new();
    registry.register(saved::toolkit());
    let worker = InProcessWorker::start(&registry);
    let id = unique("quote");
    let run = saved::QUOTE()
        .count(3)
        .start(&worker.cx)
        .id(&id)
        .await
        .unwrap();
    assert!(run.is_new());

    eventually("it asks", async || {
        run.status().await.unwrap().node("ask") == Some(NodeState::Waiting)
    })
    .await;
    let status = worker.waiting(&id, 1).await;
    assert_eq!(
        status.waiting_for[0].question.as_deref(),
        Some("Is 59.97 fine?")
    );
    assert_eq!(
        (status.node("price"), status.node("stamped")),
        (Some(NodeState::Completed), Some(NodeState::Pending))
    );
    worker
        .runs()
        .answer(&id, None, Decision::new(true).by("maria").comment("fine"))
        .await
        .unwrap();
    let first = run.await.unwrap();
    assert_eq!(first.answer, format!("fine in {id}"));
    assert_eq!(
        (first.outputs.total.to_string(), first.outputs.by),
        ("59.97".into(), Some("maria".into()))
    );

    // The id is still taken once its run has ended.
    let again = saved::Quote {
        count: 4,
        note: None,
    }
    .start(&worker.cx)
    .id(&id)
    .await
    .unwrap();
    assert!(!again.is_new());
    assert_eq!(again.await.unwrap().answer, first.answer);
    let other = worker.compile("name: other\nnodes: [{name: a, type: Answer, inputs: {text: a}}]");
    let taken = other
        .start(json!({}), &worker.cx)
        .id(&id)
        .await
        .unwrap_err();
    assert!(
        taken.message().contains("another workflow or caller"),
        "{taken}"
    );
    let late = worker
        .runs()
        .answer(&id, None, Decision::new(false))
        .await
        .unwrap_err();
    assert!(late.message().contains("has ended already"), "{late}");
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_program_s_call_waits_and_a_call_by_name_gives_the_id() {
    let registry = Registry::new();
    let worker = InProcessWorker::start(&registry);
    let workflow = worker.compile("name: echo\ninputs: {v: any}\nnodes: [{name: a, type: Answer, inputs: {text: '{{ input.v }}'}}]\noutputs: {v: '{{ input.v }}'}");
    registry.register(workflow).unwrap();

    let long = r#"{"a":1.10,"b":123456789012345678901234567890}"#;
    let started = registry
        .call_text("echo", &format!(r#"{{"v":{long}}}"#), &worker.cx)
        .await
        .unwrap();
    let started: Value = started.parse().unwrap();
    assert_eq!(started["state"], "running");
    let status = worker
        .runs()
        .wait(started["id"].as_str().unwrap())
        .await
        .unwrap();
    let text = serde_json::to_string(&status).unwrap();
    assert!(
        text.contains(&format!(r#""outputs":{{"v":{long}}}"#)),
        "{text}"
    );
    assert_eq!(status.outcome.unwrap().answer, long);

    let ctx = NodeContext::new("caller").with_tool_context(worker.cx.clone());
    assert_eq!(
        ctx.call_tool("echo", json!({"v": 5})).await.unwrap()["outputs"]["v"],
        5
    );
    let wrong = registry
        .call("echo", json!({"w": 1}), &worker.cx)
        .await
        .unwrap_err();
    assert_eq!(wrong.kind(), ErrorKind::InvalidArguments);
    eventually("both runs are listed", async || {
        worker
            .runs()
            .list()
            .try_collect::<Vec<_>>()
            .await
            .unwrap()
            .len()
            == 2
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn each_of_several_questions_gets_its_own_answer_and_the_first_counts() {
    let worker = InProcessWorker::start(&Registry::new());
    let document = "nodes:
  - {name: each, type: Approval, for_each: [a, b], inputs: {question: '{{ item }}?'}}
  - {name: late, type: Approval, inputs: {question: Quick?}, timeout: 0.2, on_error: continue}
  - {name: nap, type: Sleep, inputs: {seconds: 0.2}}
  - {name: cut, type: Sleep, inputs: {seconds: 1000}, timeout: 0.2, on_error: continue}
outputs: {each: '{{ each | map(attribute=\"approved\") | list }}', late: '{{ (late | error).message }}', cut: '{{ (cut | error).kind }}'}";
    let run = worker
        .compile(document)
        .start(json!({}), &worker.cx)
        .await
        .unwrap();
    let (runs, id) = (worker.runs(), run.id().to_owned());
    let status = worker.waiting(&id, 2).await;
    assert!(
        status
            .waiting_for
            .iter()
            .all(|wait| wait.kind == WaitKind::Approval)
    );

    let several = runs
        .answer(&id, None, Decision::new(true))
        .await
        .unwrap_err();
    assert!(
        several
            .message()
            .contains("name the node: `each[0]`, `each[1]`"),
        "{several}"
    );
    let gone = runs
        .answer(&id, Some("late"), Decision::new(true))
        .await
        .unwrap_err();
    assert!(
        gone.message().contains("`late` waits for no approval"),
        "{gone}"
    );
    let (yes, no) = tokio::join!(
        runs.answer(&id, Some("each[1]"), Decision::new(true)),
        runs.answer(&id, Some("each[1]"), Decision::new(false))
    );
    assert_ne!(yes.is_ok(), no.is_ok(), "{yes:?} {no:?}");
    runs.answer(&id, Some("each"), Decision::new(false))
        .await
        .unwrap();
    assert_eq!(
        json!(run.await.unwrap().outputs),
        json!({"each": [false, yes.is_ok()], "late": "nobody answered within 200ms", "cut": "timeout"})
    );
}

/// Registers `Write`, which notes that it has begun, and ends when `release` gets a permit.
fn held_write(registry: &Registry) -> (Arc<AtomicU64>, Arc<Semaphore>) {
    let (begun, release) = (Arc::new(AtomicU64::new(0)), Arc::new(Semaphore::new(0)));
    let own = (begun.clone(), release.clone());
    registry.register_node(Custom("Write", move |_, _| {
        let (begun, release) = own.clone();
        async move {
            begun.fetch_add(1, SeqCst);
            release.acquire().await.unwrap().forget();
            Ok("written".into())
        }
    }));
    (begun, release)
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_run_that_stops_waits_for_its_running_write_and_starts_no_other() {
    let registry = Registry::new();
    let (begun, release) = held_write(&registry);
    registry.register_node(Custom("Fail", async |_, _| {
        Err(Error::not_found("no such thing").with_code("missing"))
    }));
    let worker = InProcessWorker::start(&registry);
    let document = "nodes:
  - {name: first, type: Write}
  - {name: second, type: Write}
  - {name: go, type: Approval, inputs: {question: Fail?}}
  - {name: broken, type: Fail, when: true}
edges: [[first, second], [go, broken]]";
    for (round, is_cancelled) in [(1, true), (2, false)] {
        let run = worker
            .compile(document)
            .start(json!({}), &worker.cx)
            .await
            .unwrap();
        let id = run.id().to_owned();
        eventually("the write has begun", async || begun.load(SeqCst) == round).await;
        if is_cancelled {
            run.cancel().await.unwrap();
            eventually("it asks no more", async || {
                run.status().await.unwrap().waiting_for.is_empty()
            })
            .await;
        } else {
            worker
                .runs()
                .answer(&id, None, Decision::new(true))
                .await
                .unwrap();
            eventually("it has failed", async || {
                run.status().await.unwrap().node("broken") == Some(NodeState::Failed)
            })
            .await;
        }
        assert_eq!(run.status().await.unwrap().state, RunState::Running);
        release.add_permits(1);

        let error = run.await.unwrap_err();
        let writes: Vec<_> = error
            .writes()
            .iter()
            .map(|write| (&*write.node, write.result.clone()))
            .collect();
        assert_eq!(
            writes,
            [("first", Some(json!({"result": "written"})))],
            "{error}"
        );
        let status = worker.runs().status(&id).await.unwrap();
        if is_cancelled {
            assert_eq!(
                (status.state, error.kind()),
                (RunState::Cancelled, ErrorKind::Cancelled)
            );
        } else {
            assert_eq!(
                (status.state, error.kind(), error.code()),
                (RunState::Failed, ErrorKind::NotFound, Some("missing"))
            );
        }
        assert_eq!(
            (status.node("first"), status.node("second")),
            (Some(NodeState::Completed), Some(NodeState::Pending))
        );
        assert_eq!(begun.load(SeqCst), round);
    }
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_run_that_is_cancelled_or_late_before_any_worker_comes_writes_nothing() {
    let registry = Registry::new();
    let (begun, _) = held_write(&registry);
    let temporal = toolwright_temporal::Temporal::at(&address())
        .unwrap()
        .task_queue(unique("queue"));
    registry.register(temporal.clone());
    let cx = toolwright::ToolContext::new().with_registry(&registry);
    let start = |more: &str| {
        crate::compile(
            &format!("durable: true\n{more}\nnodes: [{{name: a, type: Write}}]"),
            &registry,
        )
        .start(json!({}), &cx)
    };
    let late = start("timeout: 0.001").await.unwrap();
    let cancelled = start("").await.unwrap();
    cancelled.cancel().await.unwrap();
    let status = cancelled.status().await.unwrap();
    assert_eq!(
        (status.state, status.lacks_worker, status.node("a")),
        (RunState::Running, true, None)
    );

    let _worker = InProcessWorker::on(temporal, &registry);
    for (run, kind) in [
        (late, ErrorKind::Timeout),
        (cancelled, ErrorKind::Cancelled),
    ] {
        let error = run.await.unwrap_err();
        assert_eq!(
            (error.kind(), error.may_have_been_applied()),
            (kind, false),
            "{error}"
        );
    }
    assert_eq!(begun.load(SeqCst), 0);
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_run_that_is_terminated_in_temporal_is_in_doubt() {
    let worker = InProcessWorker::start(&Registry::new());
    let workflow = worker.compile("nodes: [{name: nap, type: Sleep, inputs: {seconds: 1000}}]");
    let handle = workflow.start(json!({}), &worker.cx).await.unwrap();
    let id = handle.id().to_owned();
    assert_eq!(
        worker.waiting(&id, 1).await.waiting_for[0].kind,
        WaitKind::Sleep
    );
    assert_eq!(
        run(&mut temporal_command(
            &address(),
            &["workflow", "terminate", "--workflow-id", &id]
        ))
        .code,
        0
    );
    assert!(handle.await.unwrap_err().may_have_been_applied());
    let status = worker.runs().status(&id).await.unwrap();
    assert_eq!(
        (status.state, status.waiting_for.len()),
        (RunState::Cancelled, 0)
    );
}
