//! `Approval`, `Sleep` and `repeat` in process, and what the check says of them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use toolwright::workflow::{Input, NodeSpec, Repeat, Request};
use toolwright::{
    Approval, Approver, Decision, Error, ErrorKind, NodeContext, Registry, Result, ToolContext,
    Workflow, tool,
};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

use crate::compile;
use crate::failures::paying;
use crate::nodes::Custom;

/// Registers `Count`, which gives and streams how often it has run.
fn counting(registry: &Registry) -> Arc<AtomicU64> {
    let count = Arc::new(AtomicU64::new(0));
    let own = count.clone();
    registry.register_node(Custom("Count", move |_, ctx: NodeContext| {
        let now = own.fetch_add(1, SeqCst) + 1;
        ctx.emit_stream(format!("<{now}>"));
        ctx.add_detail(now);
        async move { Ok(now.into()) }
    }));
    count
}

#[track_caller]
pub fn mistakes(document: &str, registry: &Registry) -> String {
    Workflow::parse(document)
        .unwrap()
        .compile(registry)
        .unwrap_err()
        .to_string()
}

pub fn claims(claims: Value) -> Map<String, Value> {
    serde_json::from_value(claims).unwrap()
}

#[tokio::test]
async fn a_repeat_runs_until_its_condition_holds_and_only_its_last_round_speaks() {
    let registry = Registry::new();
    counting(&registry);
    let document = "inputs: {goal: integer}
nodes: [{name: n, type: Count, output: true, repeat: {until: '{{ n.result >= input.goal }}', every: 0.001, max: 3}}]
outputs: {n: '{{ n.result }}'}";
    let workflow = compile(document, &registry);
    let outcome = workflow
        .run(json!({"goal": 3}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        (
            &*outcome.answer,
            &outcome.outputs["n"],
            outcome.details.len()
        ),
        ("<3>", &json!(3), 1)
    );

    // Each of the three rounds has written, and none may be hidden by the next.
    let error = workflow
        .run(json!({"goal": 9}), &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(
        error
            .message()
            .contains("`until` was still false after the last of 3 rounds"),
        "{error}"
    );
    let results: Vec<_> = error
        .writes()
        .iter()
        .map(|write| write.result.clone().unwrap()["result"].clone())
        .collect();
    assert_eq!(results, [4, 5, 6]);
}

#[tokio::test]
async fn with_for_each_the_condition_reads_the_item_and_its_own_result() {
    let registry = Registry::new();
    let rounds = Arc::new(Mutex::new([0, 0]));
    let own = rounds.clone();
    registry.register_node(Custom("Poll", move |index: Value, _| {
        let mut rounds = own.lock().unwrap();
        let count = &mut rounds[index.as_u64().unwrap() as usize];
        *count += 1;
        std::future::ready(Ok(json!(*count)))
    }));
    let mut workflow = Workflow::new("polls");
    let repeat = Repeat::until(Input::template("{{ poll.result == item }}"), 5)
        .every(std::time::Duration::ZERO);
    let spec = NodeSpec::new("Poll")
        .for_each(json!([3, 1]))
        .input("value", Input::reference("loop.index0"));
    let poll = workflow.add_node("poll", spec.repeat(repeat));
    workflow.add_output("all", &poll);
    let outcome = workflow
        .compile(&registry)
        .unwrap()
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        outcome.outputs["all"],
        json!([{"result": 3}, {"result": 1}])
    );
    assert_eq!(*rounds.lock().unwrap(), [3, 1]);
}

#[tokio::test]
async fn each_round_has_its_own_retries_and_its_own_idempotency_key() {
    let replies = [
        Reply::empty(503),
        Reply::json(json!(1)),
        Reply::empty(503),
        Reply::json(json!(2)),
    ];
    let server = Server::replying(replies);
    let registry = paying(&server, "idempotency_key: true");
    let document = "nodes:
  - {name: a, type: pay, inputs: {n: 1}, retry: {times: 1, delay: 0.001}, repeat: {until: '{{ a == 2 }}', every: 0, max: 2}}";
    compile(document, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    let keys: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.header("idempotency-key").unwrap().to_owned())
        .collect();
    assert_eq!((&keys[0], &keys[2]), (&keys[1], &keys[3]));
    assert_eq!(keys.iter().collect::<BTreeSet<_>>().len(), 2);
}

#[tokio::test]
async fn sleeps_take_none_of_the_places_of_other_nodes() {
    let registry = Registry::new();
    registry.register_node(Custom("Fail", async |_, _| {
        Err(Error::failed("it had its turn"))
    }));
    let document = "nodes:
  - {name: long, type: Sleep, for_each: '{{ range(40) | list }}', inputs: {seconds: 1000}}
  - {name: short, type: Sleep, inputs: {seconds: 0.01}}
  - {name: last, type: Fail}
edges: [[short, last]]";
    let error = compile(document, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap_err();
    assert!(error.message().contains("it had its turn"), "{error}");

    let computed = "inputs: {s: number}\nnodes: [{name: nap, type: Sleep, inputs: {seconds: '{{ input.s }}'}}]";
    for seconds in [-1.0, 1e300] {
        let error = compile(computed, &registry)
            .run(json!({"s": seconds}), &ToolContext::new())
            .await
            .unwrap_err();
        assert!(error.message().contains("`seconds`"), "{error}");
    }
}

const APPROVED_COUNT: &str = "inputs: {what: string, scopes: {type: array, items: string, required: false}}
nodes:
  - {name: ask, type: Approval, inputs: {question: 'Pay {{ input.what }}?', scopes: '{{ input.scopes }}'}, timeout: 0.5}
  - {name: pay, type: Count, when: '{{ ask.approved }}'}
outputs: {ask: '{{ ask }}'}";

/// An approver that knows only `confirm`s. It says yes unless the question has a "no", and never answers "never".
#[derive(Clone, Default)]
struct Plain(Arc<Mutex<Vec<String>>>);

impl Approver for Plain {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        self.0.lock().unwrap().push(call.question().to_owned());
        if call.question().contains("never") {
            std::future::pending::<()>().await;
        }
        Ok(!call.question().contains("no"))
    }
}

/// It puts every question to `maria`.
struct Managers;

impl Approver for Managers {
    async fn approve(&self, _: &Approval<'_>) -> Result<bool> {
        Ok(false)
    }

    async fn decide(&self, call: &Approval<'_>) -> Result<Decision> {
        Ok(Decision::new(true)
            .by("maria")
            .comment(call.scopes().join(" ")))
    }

    fn asks_others(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn an_approval_asks_whoever_a_confirm_would() {
    let (registry, asked) = (Registry::new(), Plain::default());
    let paid = counting(&registry);
    registry.set_approver(asked.clone());
    let unscoped = APPROVED_COUNT.replace(", scopes: '{{ input.scopes }}'", "");
    let (workflow, cx) = (compile(&unscoped, &registry), ToolContext::new());

    let yes = workflow
        .run(json!({"what": "5\n\u{1b}[2J"}), &cx)
        .await
        .unwrap();
    assert_eq!(
        yes.outputs["ask"],
        json!({"approved": true, "by": null, "comment": null})
    );
    let no = workflow.run(json!({"what": "no"}), &cx).await.unwrap();
    assert_eq!(no.outputs["ask"]["approved"], false);
    let late = workflow
        .run(json!({"what": "never"}), &cx)
        .await
        .unwrap_err();
    assert_eq!(
        (late.kind(), late.message()),
        (
            ErrorKind::Timeout,
            "node `ask`: nobody answered within 500ms"
        )
    );
    let scoped = compile(APPROVED_COUNT, &registry);
    let error = scoped
        .run(json!({"what": "5", "scopes": ["approve"]}), &cx)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    for input in [json!({"what": "5", "scopes": []}), json!({"what": "5"})] {
        let error = scoped.run(input, &cx).await.unwrap_err();
        assert!(
            error.message().contains("`scopes` came out empty"),
            "{error}"
        );
    }

    assert_eq!(
        *asked.0.lock().unwrap(),
        ["Pay 5  [2J?", "Pay no?", "Pay never?"]
    );
    assert_eq!(paid.load(SeqCst), 1);
}

#[tokio::test]
async fn an_approval_with_scopes_is_never_the_starter_s() {
    let registry = Registry::new();
    let paid = counting(&registry);
    registry.set_approver(Managers);
    let workflow = compile(APPROVED_COUNT, &registry);
    let input = json!({"what": "5", "scopes": ["a", "b"]});
    let started_by = |name| ToolContext::new().with_claims(claims(json!({"sub": name})));

    let outcome = workflow
        .run(input.clone(), &started_by("ann"))
        .await
        .unwrap();
    assert_eq!(
        outcome.outputs["ask"],
        json!({"approved": true, "by": "maria", "comment": "a b"})
    );
    let error = workflow.run(input, &started_by("maria")).await.unwrap_err();
    assert!(
        error
            .message()
            .contains("whoever started a run cannot answer an approval"),
        "{error}"
    );
    assert_eq!(paid.load(SeqCst), 1);
}

#[tokio::test]
async fn a_run_whose_approval_cannot_be_given_writes_nothing() {
    let document = "nodes:
  - {name: pay, type: Count}
  - {name: ask, type: Approval, inputs: {question: Fine?, scopes: SCOPES}}
edges: [[pay, ask]]";
    for (scopes, has_approver) in [("[]", false), ("[approve]", true)] {
        let registry = Registry::new();
        let paid = counting(&registry);
        if has_approver {
            registry.set_approver(Plain::default());
        }
        let workflow = compile(&document.replace("SCOPES", scopes), &registry);
        let error = workflow
            .run(json!({}), &ToolContext::new())
            .await
            .unwrap_err();
        assert!(
            error
                .message()
                .contains("the workflow wrote nothing, since `ask` cannot run"),
            "{error}"
        );
        assert_eq!(paid.load(SeqCst), 0);
    }
}

#[test]
fn yes_on_the_command_line_is_the_starter_s_answer() {
    let document = "nodes: [{name: ask, type: Approval, inputs: {question: Fine?, scopes: SCOPES}}]\noutputs: {ok: '{{ ask.approved }}'}";
    let folder = Folder::with(&[
        ("own.yaml", &document.replace("SCOPES", "[]")),
        ("scoped.yaml", &document.replace("SCOPES", "[approve]")),
    ]);
    assert_eq!(
        run(toolwright!(folder, "flow", "run", "own.yaml", "--yes")).json()["outputs"]["ok"],
        true
    );
    assert!(
        run(toolwright!(folder, "flow", "run", "own.yaml"))
            .stderr
            .contains("no terminal to ask on")
    );
    let scoped = run(toolwright!(folder, "flow", "run", "scoped.yaml", "--yes"));
    assert!(
        scoped.code == 1
            && scoped
                .stderr
                .contains("someone else, with the scope `approve`"),
        "{scoped:?}"
    );
}

#[tokio::test]
async fn a_dry_run_waits_for_nothing_and_asks_nobody() {
    let (registry, asked) = (Registry::new(), Plain::default());
    counting(&registry);
    registry.set_approver(asked.clone());
    let document = "nodes:
  - {name: nap, type: Sleep, inputs: {seconds: 1000}}
  - {name: poll, type: Answer, inputs: {text: once}, repeat: {until: '{{ poll.text == \"never\" }}', every: 1000, max: 2}}
  - {name: ask, type: Approval, inputs: {question: Fine?}}
  - {name: pay, type: Count, when: '{{ ask.approved }}'}";
    let outcome = compile(document, &registry)
        .run(Request::new(json!({})).dry_run(), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(outcome.answer, "once");
    assert_eq!(
        json!(outcome.would_write),
        json!([{"node": "pay", "type": "Count", "inputs": {}, "depends_on": ["ask"]}])
    );
    assert!(asked.0.lock().unwrap().is_empty());
}

#[test]
fn the_check_knows_the_nodes_that_wait() {
    let registry = Registry::new();
    for (node, words) in [
        (
            "type: Answer, inputs: {text: a}, repeat: {until: '{{ n.txet }}', max: 2}",
            "did you mean `text`?",
        ),
        (
            "type: Answer, inputs: {text: a}, for_each: [1], repeat: {until: '{{ n[0].text }}', max: 2}",
            "has no",
        ),
        (
            "type: Answer, inputs: {text: a}, repeat: {until: 'n.text == 1', max: 2}",
            "`until` must be one expression",
        ),
        (
            "type: Answer, inputs: {text: a}, repeat: {until: '{{ n.text }}'}",
            "`max`",
        ),
        (
            "type: Answer, inputs: {text: a}, repeat: {until: '{{ n.text }}', max: 0}",
            "`max`",
        ),
        (
            "type: Answer, inputs: {text: a}, repeat: {until: '{{ n.text }}', max: 2, every: 1m}",
            "with no unit",
        ),
        (
            "type: Answer, inputs: {text: a}, repeat: 3",
            "write `repeat: {until",
        ),
        (
            "type: Answer, inputs: {text: '{{ n.text }}'}, repeat: {until: '{{ n.text }}', max: 2}",
            "form a cycle",
        ),
        ("type: Sleep, inputs: {seconds: -1}", "`seconds`"),
        ("type: Sleep", "needs the input `seconds`"),
        (
            "type: Approval, inputs: {question: a, scopes: ['two words']}",
            "a scope is one word",
        ),
    ] {
        let found = mistakes(&format!("nodes: [{{name: n, {node}}}]"), &registry);
        assert!(found.contains(words), "{node}: {found}");
    }
}

/// Writes something down.
#[tool]
fn note(what: Option<Value>) -> bool {
    what.is_some()
}

#[test]
fn a_write_that_a_no_would_not_stop_is_a_mistake() {
    let registry = Registry::new();
    registry.register(NOTE);
    let document = |nodes: &str| {
        format!(
            "nodes:
  - {{name: order, type: Answer, inputs: {{text: a}}}}
  - {{name: ask, type: Approval, inputs: {{question: Fine?}}}}
  - {{name: each, type: Approval, for_each: [1, 2], inputs: {{question: Fine?}}}}
  - {{name: yes_, type: Answer, when: '{{{{ ask.approved }}}}', inputs: {{text: a}}}}
  - {{name: told, type: Answer, inputs: {{text: '{{{{ ask.approved }}}}'}}}}
  - {{name: pay, type: note, {nodes}"
        )
    };
    let after_a_no = "`pay` may write, and would run after a no";
    for (pay, words) in [
        (
            "}\nedges: [[ask, pay]]",
            "write `when: \"{{ ask.approved }}\"`",
        ),
        ("}", after_a_no),
        ("inputs: {what: '{{ ask.comment }}'}}", after_a_no),
        ("when: '{{ ask.by }}'}", after_a_no),
        ("when: '{{ ask }}'}", "add `.approved`"),
        ("when: '{{ ask and order.text }}'}", "add `.approved`"),
        (
            "when: '{{ each }}'}",
            "not (each | rejectattr('approved') | list)",
        ),
        ("for_each: '{{ each }}'}", after_a_no),
        ("}\nedges: [[told, pay]]", after_a_no),
        // `order` has run, so `pay` is not skipped with `yes_`.
        (
            "inputs: {what: '{{ order.text }}'}}\nedges: [[yes_, pay]]",
            after_a_no,
        ),
    ] {
        let found = mistakes(&document(pay), &registry);
        assert!(found.contains(words), "{pay}: {found}");
    }
    for pay in [
        "when: true}",
        "inputs: {what: '{{ small.text }}'}}\n  - {name: small, type: Answer, when: '{{ order.text }}', inputs: {text: a}}",
        "}\nedges: [[pay, ask], [pay, each]]",
        "when: '{{ ask.approved }}'}",
        "when: '{{ not ask.approved }}'}",
        "when: true}\nedges: [[ask, pay]]",
        "}\nedges: [[yes_, pay]]",
        "when: '{{ yes_.text }}', inputs: {what: '{{ order.text }}'}}",
        "inputs: {what: '{{ ask }}'}}",
        "when: \"{{ not (each | rejectattr('approved') | list) }}\"}",
        "for_each: \"{{ each | selectattr('approved') | list }}\"}",
        "for_each: '{{ each }}', inputs: {what: '{{ item.approved }}'}}",
    ] {
        compile(&document(pay), &registry);
    }
}
