//! Tools for LLM applications that are checked when you build.
//!
//! A tool is a SQL statement, an HTTP request or a vector search in `tools.yaml`, which
//! `toolwright-codegen` checks in `build.rs` and [`include_tools!`] brings in, or a Rust function
//! marked [`#[tool]`](macro@tool). Rust calls it through a typed placeholder; a model calls it by
//! name, through a [`Registry`].
//!
//! ```
//! use toolwright::{Registry, ToolContext, serde_json::json, tool};
//!
//! /// Greets a customer.
//! #[tool]
//! fn greet(
//!     /// The customer's first name.
//!     name: &str,
//!     #[tool(default = false)] formal: bool,
//! ) -> String {
//!     format!("{}, {name}", if formal { "Good day" } else { "Hi" })
//! }
//!
//! # #[tokio::main] async fn main() -> toolwright::Result<()> {
//! let cx = ToolContext::new();
//! assert_eq!(GREET().name("Ada").call(&cx).await?, "Hi, Ada");
//!
//! let registry = Registry::new();
//! registry.register(GREET);
//! let reply = registry.call("greet", json!({"name": "Ada", "formal": true}), &cx).await?;
//! assert_eq!(reply, "Good day, Ada");
//! # Ok(()) }
//! ```

// The macros write `::toolwright`, also in this crate's own built-in nodes.
extern crate self as toolwright;

#[cfg(feature = "agent")]
pub mod agent;
mod call;
#[cfg(feature = "_client")]
mod client;
mod context;
#[cfg(any(feature = "load", feature = "workflow"))]
mod diagnostic;
mod dialect;
mod error;
#[cfg(any(feature = "http", feature = "vector"))]
mod filling;
#[cfg(feature = "gateway")]
pub mod gateway;
mod hook;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "_json-path")]
mod json_path;
mod limits;
#[cfg(feature = "load")]
mod load;
#[cfg(feature = "mcp")]
pub mod mcp;
mod message;
#[cfg(feature = "workflow")]
pub mod model;
pub mod node;
mod registry;
mod resources;
mod results;
#[cfg(feature = "rig-0_44")]
pub mod rig_0_44;
#[cfg(feature = "_server")]
pub mod server;
#[cfg(feature = "_sql")]
mod sql;
#[cfg(feature = "_sql")]
pub mod sqlx_0_9;
mod tool;
mod toolkit;
pub mod types;
mod value;
#[cfg(feature = "vector")]
pub mod vector;
#[cfg(feature = "workflow")]
pub mod workflow;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

#[doc(inline)]
pub use __private::TOOL;
#[cfg(feature = "agent")]
pub use agent::{FotAgent, ReActAgent};
pub use call::Call;
pub use context::{Auth, Caller, ToolContext};
#[cfg(any(feature = "load", feature = "workflow"))]
pub use diagnostic::Diagnostic;
pub use dialect::Dialect;
pub use error::{Error, ErrorKind, Result};
pub use hook::{CallInfo, Hook};
#[cfg(feature = "http")]
pub use http::addressing;
pub use limits::Limits;
#[cfg(feature = "load")]
pub use load::{
    HttpToolSource, LoadError, Loader, NativeToolSource, OptionalPath, SqlToolSource, VectorToolSource,
};
pub use message::{Message, Role, ToolCall};
#[cfg(feature = "workflow")]
pub use model::ChatModel;
pub use node::{Node, NodeContext};
pub use registry::{Register, Registry};
pub use results::{Affected, Match, Rows};
#[cfg(feature = "_sql")]
pub use sql::Datasource;
pub use tool::Tool;
pub use toolkit::Toolkit;
pub use toolwright_macros::{Outputs, flow, node, tool, tools};
pub use value::IntoArg;
#[cfg(feature = "workflow")]
pub use workflow::Workflow;
pub use {schemars, serde_json};

/// Brings in what `toolwright_codegen` generated: a node struct and a placeholder for each tool,
/// their rows, enums and outputs, and `toolkit()`.
///
/// ```text
/// mod tools {
///     toolwright::include_tools!();
/// }
/// ```
///
/// `include_tools!("admin")` brings in the output of a `Builder` with that `name`.
#[macro_export]
macro_rules! include_tools {
    () => {
        $crate::include_tools!("tools");
    };
    ($name:literal) => {
        ::core::include!(::core::concat!(
            ::core::env!(
                "OUT_DIR",
                "`include_tools!` needs a build.rs that calls `toolwright_codegen::build()`"
            ),
            "/toolwright/",
            $name,
            ".rs"
        ));
    };
}

/// The [`Toolkit`] of all `#[tool]` functions in a module and the modules inside it.
///
/// Name the module by its own path, not by a `use` alias: `tools_in!(crate::orders)`.
#[macro_export]
macro_rules! tools_in {
    ($($segment:ident)::+) => {{
        #[allow(unused_imports)]
        use $($segment)::+::*;
        $crate::__private::tools_in(::core::module_path!(), &[$(::core::stringify!($segment)),+])
    }};
}
