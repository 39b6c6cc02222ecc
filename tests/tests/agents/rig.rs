//! rig's tools work here, and ours work there.

use rig_core::message::{ToolName, ToolResultContent};
use rig_core::tool::{DynamicTool, PortableTool, ToolErrorKind, ToolExecutionError, ToolOutput};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolwright::rig_0_44::{from_rig, from_rig_dynamic, to_rig};
use toolwright::{CallInfo, Error, ErrorKind, Hook, Registry, Result, ToolContext, tool};

struct Divide;

#[derive(Deserialize, JsonSchema)]
struct Operands {
    a: i64,
    b: Option<i64>,
}

impl PortableTool for Divide {
    const NAME: &'static str = "divide";
    type Args = Operands;
    type Output = i64;
    type Error = std::io::Error;

    fn description(&self) -> String {
        "Divides.".into()
    }

    fn parameters(&self) -> Value {
        schemars::schema_for!(Operands).into()
    }

    async fn call(&self, Operands { a, b }: Operands) -> std::io::Result<i64> {
        a.checked_div(b.unwrap_or(2))
            .ok_or_else(|| std::io::Error::other("for operators only"))
    }
}

fn fixed(name: &str, result: Result<ToolOutput, ToolExecutionError>) -> DynamicTool {
    DynamicTool::new(
        ToolName::new(name).unwrap(),
        "",
        json!({"type": "object"}),
        move |_| Box::pin(std::future::ready(result.clone())),
    )
}

#[tokio::test]
async fn a_typed_rig_tool_is_checked_and_called_like_any_other() {
    let (registry, cx) = (Registry::new(), ToolContext::new());
    registry.register(
        from_rig(Divide)
            .unwrap()
            .prefix("math_")
            .unwrap()
            .include(["divide"])
            .unwrap(),
    );
    assert_eq!(
        registry.list_as_code(),
        "MATH_DIVIDE(a: i64, b: Option<i64>)  // Divides."
    );
    assert_eq!(
        registry
            .call("math_divide", json!({"a": "8"}), &cx)
            .await
            .unwrap(),
        4
    );
    let error = registry
        .call("math_divide", json!({"b": 1}), &cx)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArguments);
    let error = registry
        .call("math_divide", json!({"a": 1, "b": 0}), &cx)
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::Failed, "the tool failed")
    );
}

#[tokio::test]
async fn rig_outputs_and_errors_keep_their_meaning() {
    let blocks = vec![
        ToolResultContent::text("1"),
        ToolResultContent::json(json!(2)),
    ];
    for (result, expected) in [
        (Ok(ToolOutput::text("{}")), Ok(json!("{}"))),
        (Ok(ToolOutput::json(json!({"a": 1}))), Ok(json!({"a": 1}))),
        (ToolOutput::content(blocks), Ok(json!(["1", 2]))),
        (
            Err(ToolExecutionError::refused("no")),
            Err(ErrorKind::Denied),
        ),
        (
            Err(ToolExecutionError::rate_limited("later")),
            Err(ErrorKind::Unavailable),
        ),
    ] {
        let registry = Registry::new();
        registry.register(from_rig_dynamic([fixed("it", result)]).unwrap());
        let found = registry
            .call("it", json!({"any": 1}), &ToolContext::new())
            .await;
        assert_eq!(found.map_err(|error| error.kind()), expected);
    }
}

#[test]
fn a_name_that_providers_refuse_is_an_error() {
    for name in ["files.read", "flow_run"] {
        assert!(
            from_rig_dynamic([fixed(name, Ok("".into()))])
                .unwrap_err()
                .message()
                .contains(name)
        );
    }
}

/// Greets a customer.
#[tool]
fn greet(name: &str, cx: &ToolContext) -> String {
    format!(
        "Hi {name} of {}, says the {}",
        cx.baggage()["tenant"],
        cx.caller().as_str()
    )
}

struct NotEve;

impl Hook for NotEve {
    async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
        if call.arguments()["name"] == "Eve" {
            Err(Error::denied("not her"))
        } else {
            Ok(())
        }
    }
}

fn greeter() -> Vec<DynamicTool> {
    let registry = Registry::new();
    registry.register(GREET);
    registry.add_hook(NotEve);
    to_rig(&registry, &ToolContext::new().with_baggage("tenant", 7))
}

#[tokio::test]
async fn our_tools_keep_their_context_checks_and_hooks_in_rig() {
    let [tool] = &greeter()[..] else { panic!() };
    assert_eq!(tool.definition().parameters["required"], json!(["name"]));
    let output = tool.execute(json!({"name": "Ada"})).await.unwrap();
    assert_eq!(output.as_text(), Some("Hi Ada of 7, says the agent"));
    for (arguments, kind, feedback) in [
        (
            json!({"nmae": "Ada"}),
            ToolErrorKind::InvalidArgs,
            "did you mean `name`",
        ),
        (
            json!({"name": "Eve"}),
            ToolErrorKind::PermissionDenied,
            "not her",
        ),
    ] {
        let error = tool.execute(arguments).await.unwrap_err();
        assert!(
            error.kind() == kind && error.model_feedback().unwrap().contains(feedback),
            "{error}"
        );
    }
}
