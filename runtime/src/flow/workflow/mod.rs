//! Workflows: graphs of tools and nodes, built in Rust or read from a document, and checked before they run.
//!
//! ```
//! use toolwright::workflow::Workflow;
//! use toolwright::{Registry, ToolContext, serde_json::json};
//!
//! # #[tokio::main] async fn main() -> toolwright::Result<()> {
//! let document = r#"
//! inputs: { name: string }
//! nodes:
//!   - { name: reply, type: Answer, inputs: { text: "Hello {{ input.name }}" } }
//! "#;
//! let workflow = Workflow::parse(document)?.compile(&Registry::new())?;
//! let outcome = workflow.run(json!({"name": "Ada"}), &ToolContext::new()).await?;
//! assert_eq!(outcome.answer, "Hello Ada");
//! # Ok(()) }
//! ```

mod builder;
mod builtin;
pub(crate) mod bundled;
mod catalog;
mod compiled;
mod diagnostics;
mod engine;
mod event;
mod flow_tools;
mod input;
mod listing;
mod mermaid;
mod models;
mod policy;
mod spec;
pub(crate) mod typed;

pub use builder::Workflow;
pub use compiled::{CompiledWorkflow, Request};
pub use diagnostics::Diagnostics;
pub use engine::Events;
pub use event::{Event, NodeStatus, Outcome};
#[cfg(feature = "agent")]
pub(crate) use flow_tools::compile_source;
pub use flow_tools::flow_tools;
#[cfg(feature = "mcp-server")]
pub(crate) use flow_tools::flow_tools_for_clients;
pub use input::Input;
pub use listing::{format_guide, node_types, node_types_as_text};
pub use policy::{OnError, Retry};
pub use spec::{IntoNode, NodeHandle, NodeSpec};
pub use typed::{ANSWER, CHAT_LLM, Configured, Output, TypedNode, Wire};
