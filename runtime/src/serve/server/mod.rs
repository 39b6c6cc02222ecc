//! What the HTTP servers share: where they listen, whom they let in, and how they stop.
//!
//! [`HttpOptions`] holds the guards and the function that makes a request's
//! [`ToolContext`](crate::ToolContext). Binding them gives a [`Listener`], which the MCP server or
//! the gateway then serves.

mod connection;
mod guard;
mod intake;
mod listener;
mod options;
mod origin;
mod request;
pub(crate) mod signal;

pub(crate) use intake::Intake;
pub use listener::Listener;
pub use options::HttpOptions;
pub use request::RequestHead;
