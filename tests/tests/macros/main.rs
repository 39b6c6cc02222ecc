//! `#[tool]`, `#[tools]`, the registry and hooks, used as an application uses them.
#![warn(clippy::pedantic)]

mod arguments;
mod conditions;
mod finite;
mod flows;
mod functions;
mod hooks;
mod methods;
mod nodes;
mod nulls;
mod registry;
mod schemas;

use serde_json::Value;
use toolwright::{Register, Registry, Result, Tool, ToolContext};

fn registry_of(tools: impl Register<Output = ()>) -> Registry {
    let registry = Registry::new();
    registry.register(tools);
    registry
}

/// The one tool of a placeholder.
fn tool_of(placeholder: impl Register<Output = ()>) -> Tool {
    registry_of(placeholder).list().remove(0)
}

async fn call(placeholder: impl Register<Output = ()>, arguments: Value) -> Result<Value> {
    let registry = registry_of(placeholder);
    registry
        .call(registry.list()[0].name(), arguments, &ToolContext::new())
        .await
}
