//! Tools for LLM applications that are checked when you build.
//!
//! A tool is a SQL statement, an HTTP request or a vector search in `tools.yaml`, which
//! `toolwright-codegen` checks in `build.rs` and [`include_tools!`] brings in, or a Rust function
//! marked [`#[tool]`](macro@tool). Rust calls it through a typed placeholder; a model calls it by
//! name, through a [`Registry`]. Tools of other kinds are made while the program runs, from a
//! [`ToolSource`] or a closure.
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

// The floors, from the top down. Each uses only those below it.
#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

mod serve;

mod load;

mod flow;

mod interop;

mod source;

#[cfg(feature = "_client")]
mod client;

mod core;

mod trace;

mod value;

mod error;

pub use crate::core::node;
#[cfg(feature = "agent")]
pub use crate::flow::agent;
#[cfg(feature = "flows")]
pub use crate::flow::{model, workflow};

// Items come after the modules, so that rustdoc names each by its module.
pub use toolwright_macros::{Outputs, flow, node, tool, tools};
pub use {schemars, serde_json};

#[doc(inline)]
pub use crate::__private::TOOL;
pub use crate::core::approval::{Approval, Approver, Decision};
pub use crate::core::audit::Audit;
pub use crate::core::call::{Call, RowStream};
pub use crate::core::context::{Auth, Caller, ToolContext};
pub use crate::core::fitting::RowFormat;
pub use crate::core::hook::{CallInfo, Hook};
pub use crate::core::limits::Limits;
pub use crate::core::message::{Message, Role, ToolCall};
pub use crate::core::node::{Node, NodeContext};
pub use crate::core::registry::{Register, Registry};
pub use crate::core::results::{Affected, Match, Rows};
pub use crate::core::tool::Tool;
pub use crate::core::tool_source::{ToolSource, ToolSpec};
pub use crate::core::toolkit::Toolkit;
pub use crate::error::{Error, ErrorKind, NodeWrite, Result, Violation};
#[cfg(feature = "agent")]
pub use crate::flow::agent::{FotAgent, ReActAgent};
#[cfg(any(feature = "load", feature = "flows"))]
pub use crate::flow::diagnostic::Diagnostic;
#[cfg(feature = "flows")]
pub use crate::flow::model::ChatModel;
#[cfg(feature = "workflow")]
pub use crate::flow::workflow::Workflow;
pub use crate::interop::dialect::Dialect;
#[cfg(feature = "rig-0_44")]
pub use crate::interop::rig_0_44;
#[cfg(feature = "_sqlx")]
pub use crate::interop::sqlx_0_9;
#[cfg(feature = "otel")]
pub use crate::interop::telemetry;
#[cfg(feature = "load")]
pub use crate::load::{
    HttpToolSource, LoadError, Loader, NativeToolSource, OptionalPath, SqlToolSource,
    VectorToolSource,
};
#[cfg(feature = "gateway")]
pub use crate::serve::gateway;
#[cfg(feature = "mcp-server")]
pub use crate::serve::mcp;
#[cfg(feature = "_server")]
pub use crate::serve::server;
#[cfg(feature = "http")]
pub use crate::source::http::addressing;
#[cfg(feature = "_sql")]
pub use crate::source::sql::Datasource;
#[cfg(feature = "vector")]
pub use crate::source::vector;
pub use crate::value::{IntoArg, types};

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
