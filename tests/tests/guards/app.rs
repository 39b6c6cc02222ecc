//! An application with every guard, and Rust code of each kind that calls the guarded tools.

use serde_json::{Value, json};
use toolwright::{
    Approval, Approver, CallInfo, Datasource, Error, Hook, NodeContext, Registry, Result,
    ToolContext, Workflow, flow, node, tool,
};

// The path holds both here and in the program `guarded-app`.
#[path = "app_sources.rs"]
mod sources;

mod tools {
    toolwright::include_tools!("guards");
}

/// Text with an `@`, in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct Email(String);

impl TryFrom<String> for Email {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.contains('@') {
            Ok(Self(text.to_lowercase()))
        } else {
            Err("it has no @")
        }
    }
}

impl From<Email> for String {
    fn from(email: Email) -> Self {
        email.0
    }
}

struct RefusesOneText;

impl Hook for RefusesOneText {
    async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
        let is_plain = matches!(
            call.tool().name(),
            "plain" | "plain_source" | "plain_closure"
        );
        let is_refused = is_plain && call.arguments()["text"] == "unwanted";
        if is_refused {
            Err(Error::denied("the hook refuses it"))
        } else {
            Ok(())
        }
    }
}

impl Approver for RefusesOneText {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        Ok(call.question() != "Keep unwanted?")
    }
}

/// A typed call of the tool with this name.
pub async fn typed(cx: &ToolContext, tool: &str, text: &str) -> Result<()> {
    use tools::*;
    match tool {
        "plain" => PLAIN().text(text).call(cx).await.map(drop),
        "for_writers" => FOR_WRITERS().text(text).call(cx).await.map(drop),
        "for_admins" => FOR_ADMINS().text(text).call(cx).await.map(drop),
        "confirmed" => CONFIRMED().text(text).call(cx).await.map(drop),
        "into_reports" => INTO_REPORTS().text(text).call(cx).await.map(drop),
        "as_tenant" => AS_TENANT().text(text).call(cx).await.map(drop),
        "as_region" => AS_REGION().text(text).call(cx).await.map(drop),
        "too_long" => TOO_LONG().text(text).call(cx).await.map(drop),
        "edit_own" => EDIT_OWN().text(text).call(cx).await.map(drop),
        "edit_as_owner" => EDIT_AS_OWNER().text(text).call(cx).await.map(drop),
        "to_email" => {
            let email = Email::try_from(text.to_owned()).map_err(Error::invalid_arguments)?;
            TO_EMAIL().text(email).call(cx).await.map(drop)
        }
        _ => panic!("there is no tool `{tool}`"),
    }
}

/// Makes a typed call.
#[tool]
async fn in_function(cx: &ToolContext, tool: &str, text: &str) -> Result<()> {
    typed(cx, tool, text).await
}

/// Makes a typed call of a function that makes one.
#[flow]
async fn in_flow(cx: &ToolContext, tool: &str, text: &str) -> Result<()> {
    IN_FUNCTION(tool = tool, text = text).await
}

/// Makes a call by name.
#[flow]
async fn by_name_in_flow(cx: &ToolContext, tool: &str, arguments: Value) -> Result<Value> {
    TOOL(action = tool, params = arguments).await
}

/// Makes a typed call.
#[node]
async fn in_node(ctx: &NodeContext, tool: &str, text: &str) -> Result<()> {
    typed(ctx.tool_context(), tool, text).await
}

/// The context of tenant `a`.
pub fn tenant() -> ToolContext {
    ToolContext::new().with_baggage("tenant", "a")
}

/// A user of that tenant, who is no admin.
pub fn caller() -> ToolContext {
    tenant().with_claims(json!({"scope": "notes:write"}).as_object().unwrap().clone())
}

/// A workflow whose one node is `tool`.
pub fn workflow_of(tool: &str, registry: &Registry) -> toolwright::workflow::CompiledWorkflow {
    let node = json!({"name": "called", "type": tool, "inputs": {"text": "{{ input.text }}"}});
    let document =
        json!({"name": format!("saved_{tool}"), "inputs": {"text": "string"}, "nodes": [node]});
    Workflow::parse(&document.to_string())
        .unwrap()
        .compile(registry)
        .unwrap()
}

pub fn registry(sqlite: &str, postgres: Option<&str>) -> Registry {
    let registry = Registry::new();
    registry.register_datasource("db", sqlite);
    registry.register_datasource("reports", Datasource::url(sqlite).read_only());
    if let Some(postgres) = postgres {
        registry.register_datasource("bound", postgres);
        registry.register_datasource("owner", postgres);
    }
    let mut limits = registry.limits();
    limits.result_bytes = 10_000;
    registry.set_limits(limits);
    registry.add_hook(RefusesOneText);
    registry.set_approver(RefusesOneText);

    let toolkit = tools::toolkit().with(sources::toolkit(sqlite));
    registry.register(toolkit.clone());
    let only_calling = ["any_tool", "in_source", "in_closure"];
    for tool in toolkit.exclude(only_calling).unwrap().tools() {
        registry
            .register(workflow_of(tool.name(), &registry))
            .unwrap();
    }
    registry.register(
        toolwright::Toolkit::from(IN_FUNCTION)
            .with(IN_FLOW)
            .with(BY_NAME_IN_FLOW),
    );
    registry.register(IN_NODE);
    registry
}
