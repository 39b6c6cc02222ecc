//! Workflows: graphs of tools and nodes, built in Rust or read from a document, and checked before they run.
//!
//! The feature `flows` runs those that tools.yaml names. To read or build one in the program, turn on `workflow`.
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

#[cfg(feature = "workflow")]
mod builder;
mod builtin;
#[cfg(feature = "workflow")]
mod catalog;
mod compiled;
mod diagnostics;
#[cfg(feature = "durable")]
pub mod durable;
mod durable_source;
mod engine;
mod event;
#[cfg(feature = "workflow")]
mod flow_tools;
#[cfg(feature = "workflow")]
mod input;
#[cfg(feature = "workflow")]
mod listing;
mod mermaid;
mod models;
#[cfg(feature = "workflow")]
mod policy;
mod runner;
pub(crate) mod saved;
mod sensitive;
#[cfg(feature = "workflow")]
mod spec;
#[cfg(feature = "workflow")]
pub(crate) mod typed;
mod waiting;

#[cfg(feature = "workflow")]
pub use builder::Workflow;
use compiled::Tracing;
pub use compiled::{CompiledWorkflow, Request};
pub use diagnostics::Diagnostics;
pub use engine::Events;
pub use event::{Event, NodeStatus, Outcome};
#[cfg(feature = "agent")]
pub(crate) use flow_tools::compile_source;
#[cfg(feature = "workflow")]
pub use flow_tools::flow_tools;
#[cfg(all(feature = "mcp-server", feature = "workflow"))]
pub(crate) use flow_tools::flow_tools_for_clients;
#[cfg(feature = "workflow")]
pub use input::Input;
#[cfg(feature = "workflow")]
pub use listing::{format_guide, node_types, node_types_as_text};
#[cfg(feature = "workflow")]
pub use policy::{OnError, Repeat, Retry};
#[cfg(feature = "workflow")]
pub use spec::{IntoNode, NodeHandle, NodeSpec};
#[cfg(feature = "workflow")]
pub use typed::{ANSWER, CHAT_LLM, Configured, Output, TypedNode, Wire};
