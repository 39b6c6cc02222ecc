//! The Model Context Protocol: serving a registry, and importing the tools of other servers.
//!
//! ```no_run
//! use toolwright::{Registry, mcp, tool};
//!
//! /// Adds two numbers.
//! #[tool]
//! fn add(a: i64, b: i64) -> i64 {
//!     a + b
//! }
//!
//! #[tokio::main]
//! async fn main() -> toolwright::Result<()> {
//!     let registry = Registry::new();
//!     registry.register(ADD);
//!     mcp::Server::new(&registry).serve_stdio().await
//! }
//! ```

mod dispatch;
mod server;
mod transport;

#[cfg(feature = "mcp")]
pub use crate::source::mcp::Remote;
pub use server::Server;
pub use transport::http::axum_0_8;
