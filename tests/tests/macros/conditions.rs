//! `#[cfg]` and `#[cfg_attr]` on arguments. Here `test` holds, and `not(test)` does not.

use serde_json::json;
use toolwright::workflow::{ANSWER, Workflow};
use toolwright::{Registry, Result, Tool, ToolContext, flow, node, tool, tools};

use crate::{call, tool_of};

/// The names of its parameters, in alphabetical order.
fn parameters(tool: &Tool) -> Vec<String> {
    let schema = tool.input_schema();
    let mut names: Vec<_> = schema["properties"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    names.sort();
    names
}

/// Adds.
#[tool(name = "sum")]
fn add(
    #[cfg(not(test))] absent: NoSuchType,
    #[cfg(test)] a: i64,
    #[cfg_attr(test, tool(default = 10), doc = "The second.")] b: i64,
    #[cfg_attr(not(test), tool(default = 1))]
    #[cfg(any(test, unix))]
    c: i64,
    #[cfg_attr(test, cfg(not(test)))] nested: i64,
    #[cfg(not(test))] c: String,
) -> i64 {
    a + b + c
}

#[tokio::test]
async fn a_tool_has_only_the_arguments_whose_conditions_hold() {
    let tool = tool_of(SUM);
    assert_eq!(parameters(&tool), ["a", "b", "c"]);
    assert_eq!(tool.input_schema()["required"], json!(["a", "c"]));
    assert_eq!(
        tool.input_schema()["properties"]["b"]["description"],
        "The second."
    );
    assert_eq!(add(1, 2, 3), 6);
    assert_eq!(SUM().a(1).c(2).call(&ToolContext::new()).await.unwrap(), 13);
    assert_eq!(call(SUM, json!({"a": 1, "c": 2})).await.unwrap(), 13);
    let refused = call(SUM, json!({"a": 1, "c": 2, "absent": 3})).await;
    assert!(refused.unwrap_err().message().contains("`absent`"));
}

#[flow]
async fn twice(
    #[cfg(test)] cx: &ToolContext,
    #[cfg(not(test))] absent: i64,
    n: i64,
) -> Result<i64> {
    SUM(a = n, b = 0, c = n).await
}

#[tokio::test]
async fn so_has_a_flow() {
    assert_eq!(parameters(&tool_of(TWICE)), ["n"]);
    assert_eq!(TWICE().n(2).call(&ToolContext::new()).await.unwrap(), 4);
    assert_eq!(call(TWICE, json!({"n": 3})).await.unwrap(), 6);
}

#[node]
fn loud(#[cfg(not(test))] absent: i64, #[cfg(test)] text: &str) -> String {
    text.to_uppercase()
}

#[tokio::test]
async fn so_has_a_node() {
    let mut workflow = Workflow::new("shout");
    let loud = workflow.add_node("loud", LOUD().node().text("hi"));
    workflow.add_node("reply", ANSWER().node().text(loud.result()));
    let compiled = workflow.compile(&Registry::new()).unwrap();
    let outcome = compiled.run(json!({}), &ToolContext::new()).await.unwrap();
    assert_eq!(outcome.answer, "HI");
}

struct Offset(i64);

#[tools]
impl Offset {
    #[cfg_attr(test, tool)]
    fn shift(&self, #[cfg(not(test))] absent: i64, #[cfg(test)] n: i64) -> i64 {
        self.0 + n
    }

    #[cfg(not(test))]
    #[tool]
    fn absent(&self, #[cfg(test)] n: i64) {}
}

#[tokio::test]
async fn so_has_a_method() {
    assert_eq!(Offset(1).toolkit().tools().len(), 1);
    assert_eq!(parameters(&tool_of(Offset(1).toolkit())), ["n"]);
    assert_eq!(call(Offset(1).toolkit(), json!({"n": 2})).await.unwrap(), 3);
}
