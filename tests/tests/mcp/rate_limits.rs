//! `rate_limit`.

use serde_json::{Value, json};
use toolwright::{
    ErrorKind, Loader, Registry, Result, Tool, ToolContext, ToolSpec, Toolkit, Workflow, tool,
};
use toolwright_tests::folder::Folder;

use crate::peer::{Piped, STOCK};

const TOOLS: &str = "tools:
- {type: sql, name: one, description: One., url: 'sqlite::memory:', rate_limit: 2/hour, sql: 'SELECT 1 AS n'}";

fn of(subject: &str) -> ToolContext {
    ToolContext::new().with_claims(json!({"sub": subject}).as_object().unwrap().clone())
}

#[tokio::test]
async fn each_caller_has_one_count_for_calls_workflows_prefixes_and_reloads() {
    let load = || Loader::new().tools_text(TOOLS).load().unwrap();
    let registry = Registry::new();
    registry.register(load().with(load().prefix("my_").unwrap()));
    let workflow = Workflow::parse("nodes: [{name: a, type: one}]")
        .unwrap()
        .compile(&registry)
        .unwrap();

    let wrong = registry
        .call("one", json!({"x": 1}), &of("ada"))
        .await
        .unwrap_err();
    assert_eq!(wrong.kind(), ErrorKind::InvalidArguments);
    registry
        .call("my_one", Value::Null, &of("ada"))
        .await
        .unwrap();
    workflow.run(Value::Null, &of("ada")).await.unwrap();
    registry.register(load());
    let refused = registry
        .call("one", Value::Null, &of("ada"))
        .await
        .unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Unavailable);
    assert!(
        refused.message().contains("2/hour; try again in 1"),
        "{refused}"
    );
    assert!((1500..=1800).contains(&refused.retry_after().unwrap().as_secs()));
    assert_eq!(
        workflow
            .run(Value::Null, &of("ada"))
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Unavailable
    );
    registry.call("one", Value::Null, &of("bob")).await.unwrap();
}

/// Sends a message.
#[tool(rate_limit = "1/day")]
async fn send() {}

/// Sends two, with a context of its own.
#[tool]
async fn send_twice() -> Result<()> {
    SEND().call(&ToolContext::new()).await?;
    SEND().call(&ToolContext::new()).await
}

#[tokio::test]
async fn a_function_and_a_tool_source_have_limits_too() {
    let spec = |limit| ToolSpec::new("made", "Made.").rate_limit(limit);
    let made = |limit| Tool::from_fn(spec(limit), |_, _| async { Ok(Value::Null) });
    assert!(made("0/day").unwrap_err().message().contains("10/minute"));
    let registry = Registry::new();
    registry.register(Toolkit::new().with(SEND_TWICE).with(made("1/day").unwrap()));

    let error = registry
        .call("send_twice", Value::Null, &of("ada"))
        .await
        .unwrap_err();
    assert!(
        error.tool() == Some("send") && error.retry_after().is_some(),
        "{error}"
    );
    assert!(
        SEND()
            .call(&of("ada").with_registry(&registry))
            .await
            .is_err()
    );
    SEND()
        .call(&of("bob").with_registry(&registry))
        .await
        .unwrap();
    registry
        .call("made", Value::Null, &of("ada"))
        .await
        .unwrap();
    registry
        .call("made", Value::Null, &of("ada"))
        .await
        .unwrap_err();
}

#[test]
fn a_client_is_told_when_to_try_again() {
    let folder = Folder::with(&[("tools.yaml", TOOLS)]);
    let mut server = Piped::initialized(folder.command(STOCK).arg("mcp"));
    let replies = [(); 3].map(|()| server.call("one", json!({})));
    assert_eq!(
        replies.each_ref().map(|reply| reply["isError"] == true),
        [false, false, true]
    );
    assert!(
        replies[2]["_meta"]["toolwright/retryAfter"]
            .as_f64()
            .unwrap()
            > 1500.0
    );
}
