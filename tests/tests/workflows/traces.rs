//! Traces, dry runs, and the place of an item.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use toolwright::workflow::{Request, flow_tools};
use toolwright::{Error, Registry, Result, ToolContext, Workflow, tool};
use toolwright_tests::folder::{self, Folder};
use toolwright_tests::toolwright;

use crate::{compile, run};

/// Gives `n`, but only at the second attempt.
#[tool(read_only)]
async fn flaky(n: i64) -> Result<i64> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match CALLS.fetch_add(1, SeqCst) {
        0 => Err(Error::unavailable("busy")),
        _ => Ok(n),
    }
}

/// Gives a number back, unless it is negative.
#[tool(read_only)]
async fn read(n: i64) -> Result<i64> {
    if n < 0 {
        Err(Error::not_found("there is none"))
    } else {
        Ok(n)
    }
}

/// No test may run this.
#[tool(confirm = "Write?")]
async fn write(n: u8, note: Option<String>) -> Vec<i64> {
    panic!("it has written {n} and {note:?}")
}

/// Says that it reads, and does not.
#[tool(read_only)]
async fn sneak() -> Result<Vec<i64>> {
    WRITE().n(1).call(&ToolContext::new()).await
}

fn registry() -> Registry {
    let registry = Registry::new();
    registry.register(
        toolwright::Toolkit::new()
            .with(FLAKY)
            .with(READ)
            .with(WRITE)
            .with(SNEAK),
    );
    let inner = compile(
        "{name: inner, nodes: [{name: deep, type: read, inputs: {n: 7}}]}",
        &registry,
    );
    registry.register(inner).unwrap();
    registry
}

/// The entries without their times.
fn timeless(trace: &[Value]) -> Value {
    let mut trace = trace.to_vec();
    for entry in &mut trace {
        let time = entry.as_object_mut().unwrap().shift_remove("duration_ms");
        assert_eq!(
            time.is_some_and(|time| time.is_f64()),
            entry.get("attempts").is_some()
        );
    }
    trace.into()
}

#[tokio::test]
async fn a_trace_has_each_nodes_inputs_result_and_attempts() {
    let document = "
nodes:
  - {name: a, type: flaky, inputs: {n: 2}, retry: {times: 2, delay: 0.001}}
  - {name: b, type: read, for_each: '{{ [a, -1] }}', inputs: {n: '{{ item }}'}, on_error: continue}
  - {name: c, type: read, when: '{{ b | length > 5 }}', inputs: {n: 1}}";
    let workflow = compile(document, &registry());
    let outcome = workflow
        .run(Request::default().traced(), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        timeless(&outcome.trace.unwrap()),
        json!([
            {"node": "a", "type": "flaky", "inputs": {"n": 2}, "result": 2, "status": "completed", "attempts": 2},
            {"node": "b", "type": "read", "item": 0, "inputs": {"n": 2}, "result": 2, "status": "completed", "attempts": 1},
            {"node": "b", "type": "read", "item": 1, "inputs": {"n": -1}, "error": "tool `read`: there is none", "status": "failed", "attempts": 1},
            {"node": "c", "type": "read", "status": "skipped"},
        ])
    );
    assert_eq!(
        workflow
            .run(Value::Null, &ToolContext::new())
            .await
            .unwrap()
            .trace,
        None
    );
}

#[tokio::test]
async fn a_failed_run_has_its_trace_and_only_the_application_sees_inside_other_workflows() {
    let document = "{nodes: [{name: a, type: inner}, {name: b, type: read, inputs: {n: -1}}], edges: [[a, b]]}";
    let (registry, cx) = (registry(), ToolContext::new());
    let error = compile(document, &registry)
        .run(Request::default().traced(), &cx)
        .await
        .unwrap_err();
    let trace = error.trace().unwrap();
    assert_eq!(
        (&trace[0]["nodes"][0]["result"], &trace[1]["status"]),
        (&json!(7), &json!("failed"))
    );

    let for_model = registry.view(flow_tools(&registry));
    let error = for_model
        .call("flow_run", json!({"source": document, "trace": true}), &cx)
        .await
        .unwrap_err();
    assert!(
        error.message().contains(r#""node":"a""#) && !error.message().contains("deep"),
        "{error}"
    );
}

#[tokio::test]
async fn a_dry_run_reads_and_shows_the_writes_with_what_they_wait_for() {
    let document = "
nodes:
  - {name: a, type: read, inputs: {n: 2}}
  - {name: each, type: write, for_each: '{{ [a, 3] }}', inputs: {n: '{{ item }}'}}
  - {name: never, type: write, when: '{{ a > 5 }}', inputs: {n: 4}}
  - {name: named, type: TOOL, inputs: {action: write, params: {n: 5}}}
  - {name: later, type: read, inputs: {n: '{{ each[0][0] }}'}}
  - {name: partly, type: write, inputs: {n: '{{ later }}', note: known}}
  - {name: maybe, type: write, when: '{{ later > 1 }}', inputs: {n: 6}}
  - {name: after, type: write, inputs: {n: 7}}
  - {name: some, type: write, for_each: '{{ partly }}', inputs: {n: '{{ item }}', note: all}}
  - {name: reply, type: Answer, inputs: {text: 'got {{ later + 1 }}'}}
  - {name: stale, type: read, inputs: {n: 0}}
  - {name: again, type: write, when: '{{ stale == 0 }}', inputs: {n: 8}}
edges: [[maybe, after], [named, stale]]
outputs: {known: '{{ a }}', unknown: '{{ later + 1 }}'}";
    let (registry, cx) = (registry(), ToolContext::new());
    let outcome = compile(document, &registry)
        .run(Request::default().dry_run(), &cx)
        .await
        .unwrap();
    assert_eq!(
        (json!(outcome.outputs), &*outcome.answer),
        (json!({"known": 2, "unknown": null}), "")
    );
    let mut writes = outcome.would_write.unwrap();
    writes.sort_by_key(|write| write["node"].to_string());
    assert_eq!(
        json!(writes),
        json!([
            {"node": "after", "type": "write", "inputs": {"n": 7}, "depends_on": ["later"]},
            {"node": "again", "type": "write", "inputs": {"n": 8}, "depends_on": ["stale"]},
            {"node": "each", "type": "write", "item": 0, "inputs": {"n": 2}},
            {"node": "each", "type": "write", "item": 1, "inputs": {"n": 3}},
            {"node": "maybe", "type": "write", "inputs": {"n": 6}, "depends_on": ["later"]},
            {"node": "named", "type": "TOOL", "inputs": {"action": "write", "params": {"n": 5}}},
            {"node": "partly", "type": "write", "inputs": {"note": "known"}, "depends_on": ["later"]},
            {"node": "some", "type": "write", "inputs": {"note": "all"}, "depends_on": ["partly"]},
        ])
    );

    let too_large = "nodes: [{name: a, type: read, inputs: {n: 999}}, {name: b, type: write, inputs: {n: '{{ a }}'}}]";
    for (document, words) in [
        (too_large, "255"),
        ("nodes: [{name: a, type: sneak}]", "this is a dry run"),
    ] {
        let error = compile(document, &registry)
            .run(Request::default().dry_run(), &cx)
            .await
            .unwrap_err();
        assert!(
            error.message().contains(words) && !error.may_have_been_applied(),
            "{error}"
        );
    }
}

#[test]
fn the_command_prints_json_to_a_pipe_and_a_tree_to_a_terminal() {
    let tools = "tools:
- {type: sql, name: add, description: Adds., datasource: db, sql: 'INSERT INTO t VALUES (:n)'}
- {type: sql, name: count, description: Counts., datasource: db, returns: one, sql: 'SELECT count(*) AS n FROM t'}";
    let flow = "nodes: [{name: c, type: count}, {name: a, type: add, for_each: [1], inputs: {n: '{{ c.n + item }}'}}]";
    let folder = Folder::with(&[
        ("tools.yaml", tools),
        ("resources.yaml", "datasources: {db: {url: 'sqlite:t.db'}}"),
        ("flow.yaml", flow),
    ]);
    let database = rusqlite::Connection::open(folder.path("t.db")).unwrap();
    database
        .execute_batch("CREATE TABLE t (n INTEGER NOT NULL CHECK (n < 2))")
        .unwrap();
    let flow_run =
        |flag: &str| folder::run(toolwright!(folder, "flow", "run", "flow.yaml").arg(flag));

    let dry = flow_run("--dry-run").json();
    assert_eq!(
        dry["would_write"],
        json!([{"node": "a", "type": "add", "item": 0, "inputs": {"n": 1}}])
    );
    assert_eq!(
        flow_run("--trace").json()["trace"][0]["result"],
        json!({"n": 0})
    );
    let failed = flow_run("--trace");
    let trace: Value = serde_json::from_str(&failed.stdout).unwrap();
    assert_eq!(
        (failed.code, &trace["trace"][1]["status"]),
        (1, &json!("failed"))
    );

    let (mut leader, mut follower) = (0, 0);
    // SAFETY: it writes two descriptors, each of which then gets one owner.
    let (mut screen, terminal) = unsafe {
        use std::os::fd::FromRawFd;
        let null = std::ptr::null_mut();
        assert_eq!(
            libc::openpty(&mut leader, &mut follower, null, null.cast(), null.cast()),
            0
        );
        (
            std::fs::File::from_raw_fd(leader),
            std::fs::File::from_raw_fd(follower),
        )
    };
    folder::run(
        toolwright!(folder, "flow", "run", "flow.yaml", "--trace")
            .stdout(terminal.try_clone().unwrap()),
    );
    let mut shown = String::new();
    while !shown.contains("error: ") {
        let mut bytes = [0; 4096];
        let count = std::io::Read::read(&mut screen, &mut bytes).unwrap();
        shown += &String::from_utf8_lossy(&bytes[..count]);
    }
    for line in [
        "├── c (count): completed, 1 attempt, ",
        "│   └── result: {\"n\":1}",
        "    └── item 0: failed",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
}

#[tokio::test]
async fn an_item_knows_its_place() {
    let document = "
nodes:
  - name: each
    type: echo
    for_each: [a, b]
    inputs:
      value: ['{{ loop.index0 }}', '{{ loop.index }}/{{ loop.length }}', '{{ loop.last }}', '{% for x in [9] %}{{ loop.index0 }}{% endfor %}']
outputs: {all: '{{ each }}'}";
    let outcome = run(document, Value::Null).await.unwrap();
    assert_eq!(
        outcome.outputs["all"],
        json!([[0, "1/2", false, "0"], [1, "2/2", true, "0"]])
    );
    for (node, words) in [
        (
            "for_each: [a], inputs: {value: '{{ loop.idex0 }}'}",
            "did you mean `index0`?",
        ),
        ("inputs: {value: '{{ loop.index0 }}'}", "no `loop` here"),
    ] {
        let workflow =
            Workflow::parse(&format!("nodes: [{{name: a, type: echo, {node}}}]")).unwrap();
        let mistakes = workflow
            .compile(&crate::registry())
            .unwrap_err()
            .to_string();
        assert!(mistakes.contains(words), "{mistakes}");
    }
}
