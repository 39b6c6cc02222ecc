//! What the error of a failed run says of its writes.

use serde_json::{Value, json};
use toolwright::workflow::flow_tools;
use toolwright::{Error, NodeContext, Registry, Result, ToolContext, flow, node};
use toolwright_tests::folder::run;
use toolwright_tests::toolwright;

use crate::left_out::desk;
use crate::nodes::Custom;
use crate::{ECHO, SLOWLY, compile};

pub const ADDS_AND_FAILS: &str = "name: inner
nodes:
  - {name: a, type: add, inputs: {title: new}}
  - {name: b, type: get, inputs: {id: '{{ a.id + 100 }}'}}";

async fn failure(document: &str, registry: &Registry) -> Error {
    let cx = ToolContext::new().with_auth("Bearer hunter2-token");
    compile(document, registry)
        .run(json!({}), &cx)
        .await
        .unwrap_err()
}

/// The node, item, tool and result of each write.
fn writes(error: &Error) -> Value {
    error
        .writes()
        .iter()
        .map(|write| json!([write.node, write.item, write.tool, write.result]))
        .collect()
}

#[tokio::test]
async fn a_write_that_completed_is_named_with_its_result() {
    let (folder, registry) = desk();
    let error = failure(ADDS_AND_FAILS, &registry).await;
    assert_eq!(writes(&error), json!([["a", null, "add", {"id": 3}]]));
    assert!(error.may_have_been_applied());
    assert!(
        error
            .message()
            .ends_with("- `a` (add) completed with {\"id\":3}"),
        "{error}"
    );

    folder.write("flow.yaml", ADDS_AND_FAILS);
    let streamed = run(toolwright!(folder, "flow", "run", "flow.yaml", "--stream")).stdout;
    let last: Value = serde_json::from_str(streamed.lines().last().unwrap()).unwrap();
    let listed = json!([{"node": "a", "tool": "add", "status": "completed", "result": {"id": 3}}]);
    assert_eq!(last["data"]["writes"], listed);
}

#[tokio::test]
async fn the_message_has_no_secret_of_a_result() {
    let (_folder, registry) = desk();
    let session = json!({"id": 100, "access_token": "abc"});
    registry.register_node(Custom("LogIn", move |_, _| {
        std::future::ready(Ok(session.clone()))
    }));
    let document =
        "nodes: [{name: a, type: LogIn}, {name: b, type: get, inputs: {id: '{{ a.result.id }}'}}]";
    let error = failure(document, &registry).await;
    let line = r#"completed with {"result":{"id":100,"access_token":"[redacted]"}}"#;
    assert!(error.message().ends_with(line), "{error}");
    assert_eq!(writes(&error)[0][3]["result"]["access_token"], "abc");
}

#[tokio::test]
async fn a_write_that_is_cut_off_is_in_doubt_and_one_that_was_refused_is_not_listed() {
    let (_folder, registry) = desk();
    registry.register(SLOWLY);
    let document = "nodes:
  - {name: slow, type: slowly, inputs: {text: a, millis: 600000}}
  - {name: late, type: slowly, timeout: 0.001, on_error: continue, inputs: {text: a, millis: 600000}}
  - {name: each, type: add, for_each: [x, first, y], on_error: continue, inputs: {title: '{{ item }}'}}
  - {name: reads, type: TOOL, inputs: {action: \"{{ 'a' ~ 'll' }}\"}}
  - {name: twice, type: add, inputs: {title: first}}
edges: [[late, twice], [each, twice], [reads, twice]]";
    let error = failure(document, &registry).await;
    let listed: Vec<_> = error
        .writes()
        .iter()
        .map(|write| (&*write.node, write.item, write.is_in_doubt()))
        .collect();
    assert_eq!(
        listed,
        [
            ("slow", None, true),
            ("late", None, true),
            ("each", Some(0), false),
            ("each", Some(2), false)
        ]
    );
    assert!(
        error.message().contains("`slow` (slowly) is in doubt"),
        "{error}"
    );
    assert!(
        error
            .message()
            .contains("`each` (add), item 2, completed with {\"id\":"),
        "{error}"
    );

    let unwritten = failure(
        "nodes: [{name: twice, type: add, inputs: {title: first}}]",
        &registry,
    )
    .await;
    assert!(unwritten.writes().is_empty() && !unwritten.may_have_been_applied());
}

#[tokio::test]
async fn an_output_that_fails_and_a_workflow_inside_another_name_their_writes_too() {
    let (_folder, registry) = desk();
    let late =
        "nodes: [{name: a, type: add, inputs: {title: late}}]\noutputs: {n: '{{ a.id // 0 }}'}";
    assert_eq!(
        writes(&failure(late, &registry).await),
        json!([["a", null, "add", {"id": 3}]])
    );

    registry
        .register(compile(ADDS_AND_FAILS, &registry))
        .unwrap();
    registry.register(flow_tools(&registry));
    let source = "nodes: [{name: one, type: add, inputs: {title: outer}}, {name: two, type: inner}]\nedges: [[one, two]]";
    let error = registry
        .call("flow_run", json!({"source": source}), &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(
        writes(&error),
        json!([["one", null, "add", {"id": 4}], ["two.a", null, "add", {"id": 5}]])
    );
    assert_eq!(error.message().matches("completed").count(), 2, "{error}");
}

#[tokio::test]
async fn the_message_stays_short_and_has_no_secret() {
    let (_folder, registry) = desk();
    registry.register(ECHO);
    let document = "nodes:
  - {name: long, type: echo, inputs: {value: \"{{ 'x' * 490 }}hunter2-token{{ 'x' * 9000 }}\"}}
  - {name: many, type: echo, for_each: '{{ range(5000) }}', inputs: {value: '{{ item }}'}}
  - {name: b, type: get, inputs: {id: 99}}
edges: [[long, many, b]]";
    let error = failure(document, &registry).await;
    assert_eq!(
        (error.writes().len(), &error.writes()[5000].result),
        (5001, &Some(json!(4999)))
    );
    assert!(
        error.message().len() < 6000 && error.message().ends_with("items 99 to 4999, completed"),
        "{error}"
    );
    assert!(!format!("{error} {:?}", error.writes()).contains("hunter"));
}

/// Adds a ticket, and then cannot send the mail about it.
#[flow]
async fn add_and_mail(cx: &ToolContext, title: String) -> Result<()> {
    match title.as_str() {
        "in rust" => ECHO(value = json!(1)).await?,
        _ => TOOL(action = "add", params = json!({"title": title})).await?,
    };
    Err(Error::unavailable("no mail"))
}

/// The same as a node.
#[node]
async fn add_and_post(ctx: &NodeContext, title: String) -> Result<i64> {
    ctx.call_tool("add", json!({"title": title})).await?;
    Err(Error::unavailable("no mail"))
}

#[tokio::test]
async fn rust_code_that_fails_after_a_write_says_so_and_is_not_run_again() {
    let ((_folder, registry), cx) = (desk(), ToolContext::new());
    registry.register(ADD_AND_MAIL);
    registry.register(ADD_AND_POST);
    for title in ["new", "in rust"] {
        let error = registry
            .call("add_and_mail", json!({"title": title}), &cx)
            .await
            .unwrap_err();
        assert!(
            error.may_have_been_applied() && error.message().contains("check before you repeat"),
            "{error}"
        );
    }
    let refused = registry
        .call("add_and_mail", json!({"title": "first"}), &cx)
        .await
        .unwrap_err();
    assert!(!refused.may_have_been_applied(), "{refused}");

    for code in ["add_and_mail", "AddAndPost"] {
        let document = format!(
            "nodes: [{{name: a, type: {code}, retry: {{times: 2}}, inputs: {{title: {code}}}}}]"
        );
        let error = failure(&document, &registry).await;
        // A second attempt would have failed on the unique title.
        assert!(error.message().contains("no mail"), "{error}");
        assert_eq!(writes(&error), json!([["a", null, code, null]]));
    }
}
