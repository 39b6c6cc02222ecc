//! The `flow_*` tools, called as any tool is.

use serde_json::{Value, json};
use toolwright::workflow::flow_tools;
use toolwright::{ErrorKind, Registry, ToolContext};

use crate::shop::{self, TOTAL};

/// The shop with the flow tools in the same registry, twice over.
fn registry() -> Registry {
    let registry = Registry::new();
    registry.register(shop::toolkit());
    registry.register(flow_tools(&registry));
    registry.register(flow_tools(&registry));
    registry
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|one| one["name"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn the_lists_have_only_what_a_workflow_can_run() {
    let (registry, cx) = (registry(), ToolContext::new());
    let tools = registry
        .call("flow_list_tools", Value::Null, &cx)
        .await
        .unwrap();
    assert_eq!(
        names(&tools["tools"]),
        ["find_user", "list_orders", "drop_orders"]
    );
    let details = |names| registry.call("flow_list_nodes", json!({"names": names}), &cx);
    let nodes = details(vec!["TOOL", "drop_orders"]).await.unwrap();
    assert_eq!(names(&nodes["nodes"]), ["TOOL", "drop_orders"]);
    let error = details(vec!["flow_run"]).await.unwrap_err().to_string();
    assert!(error.contains("no node type `flow_run`"), "{error}");
}

#[tokio::test]
async fn mistakes_are_a_result_of_compile_and_an_error_of_run() {
    let (registry, cx) = (registry(), ToolContext::new());
    let wrong = json!({"source": TOTAL.replace("user.id", "user.di")});
    let report = registry
        .call("flow_compile", wrong.clone(), &cx)
        .await
        .unwrap();
    assert_eq!(
        (&report["ok"], &report["diagnostics"][0]["line"]),
        (&json!(false), &json!(4))
    );
    let error = registry.call("flow_run", wrong, &cx).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidArguments && error.message().contains("`di`"),
        "{error}"
    );

    let source = format!(
        "inputs: {{who: string}}{}",
        TOTAL.replace("Ada", "'{{ input.who }}'")
    );
    let report = registry
        .call("flow_compile", json!({"source": source}), &cx)
        .await
        .unwrap();
    assert_eq!(
        (&report["ok"], &report["input_schema"]["required"]),
        (&json!(true), &json!(["who"]))
    );
    let outcome = registry
        .call(
            "flow_run",
            json!({"source": source, "input": {"who": "Bob"}}),
            &cx,
        )
        .await;
    assert_eq!(
        outcome.unwrap(),
        json!({"answer": "Bob spent 5.", "outputs": {}, "details": []})
    );
}
