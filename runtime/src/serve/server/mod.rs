//! What the HTTP servers share: where they listen, whom they let in, and how they stop.
//!
//! [`HttpOptions`] holds the guards and the function that makes a request's
//! [`ToolContext`](crate::ToolContext). Binding them gives a [`Listener`], which the MCP server or
//! the gateway then serves.

mod body;
mod connection;
mod guard;
mod listener;
#[cfg(feature = "oauth")]
mod oauth;
mod options;
mod origin;
mod refusal;
mod request;
pub(crate) mod signal;

pub(crate) use guard::{Admitted, Guard};
pub use listener::Listener;
#[cfg(feature = "oauth")]
pub use oauth::OAuth;
pub use options::HttpOptions;
pub use request::RequestHead;
