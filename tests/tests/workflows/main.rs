//! Workflows: the checker, the engine, the gateway and the `flow` command.

mod bundled;
mod chat;
mod checking;
mod command;
mod decimals;
mod durable;
mod expressions;
mod failures;
mod gateway;
mod input_types;
mod keys;
mod leaving;
mod left_out;
mod nodes;
mod official;
mod purity;
mod random_documents;
mod random_graphs;
mod running;
mod rust_nodes;
mod send_null;
mod traces;
mod untrusted;
mod waiting;
mod warnings;
mod writes;

use std::time::Duration;

use serde_json::Value;
use toolwright::workflow::{CompiledWorkflow, Outcome};
use toolwright::{Registry, Result, ToolContext, Workflow, tool};

mod store {
    toolwright::include_tools!("flows");
}

/// Gives its argument back.
#[tool]
async fn echo(value: Option<Value>) -> Value {
    value.unwrap_or_default()
}

/// Adds one.
#[tool]
async fn next(n: i64) -> i64 {
    n + 1
}

/// Gives its text back after a while.
#[tool]
async fn slowly(text: String, millis: u64) -> String {
    tokio::time::sleep(Duration::from_millis(millis)).await;
    text
}

fn registry() -> Registry {
    let registry = Registry::new();
    registry.register(store::toolkit().with(ECHO).with(NEXT).with(SLOWLY));
    registry
}

#[track_caller]
fn compile(document: &str, registry: &Registry) -> CompiledWorkflow {
    Workflow::parse(document)
        .unwrap()
        .compile(registry)
        .unwrap()
}

async fn run(document: &str, input: Value) -> Result<Outcome> {
    Workflow::parse(document)?
        .compile(&registry())?
        .run(input, &ToolContext::new())
        .await
}
