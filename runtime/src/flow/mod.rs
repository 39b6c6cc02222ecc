//! What calls several tools in turn: workflows, agents, and the chat models that they ask.

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(any(feature = "load", feature = "flows"))]
pub(crate) mod diagnostic;
#[cfg(feature = "flows")]
pub mod model;
#[cfg(any(feature = "agent", feature = "mcp-server"))]
pub(crate) mod search;
#[cfg(feature = "flows")]
pub mod workflow;
