//! What generated code and the `toolwright` command need. None of it is a stable interface.

mod compiled;
mod declared;
mod flow;
mod function;
#[cfg(feature = "mcp")]
mod mcp;
mod native;
mod node;
mod node_function;
mod probe;
mod records;
mod wiring;

pub use std::marker::PhantomData;
pub use std::sync::Arc;

#[cfg(feature = "workflow")]
pub use crate::workflow::{
    NodeSpec,
    typed::{HasFields, Path},
};
pub use compiled::{Arguments, Bundle, Compiled};
pub use declared::{Entry, tools_in};
pub use flow::*;
pub use function::*;
#[cfg(feature = "mcp")]
pub use mcp::{remote_tools, with_plugins};
pub use native::{Lend, NativeArguments, lend, native};
pub use node::*;
pub use node_function::*;
pub use probe::*;
pub use records::*;
pub use {inventory, serde, serde_json, toolwright_plan as plan};

pub use crate::node::{Node, NodeDeclaration};
#[cfg(feature = "_server")]
pub use crate::server::signal::stop_signal;
#[cfg(feature = "postgres")]
pub use crate::sql::PostgresConnection;
#[cfg(feature = "mysql")]
pub use crate::sql::connect_to_mysql;
pub use crate::value::{Datum, Fields, FromDatum, IntoDatum};
pub use crate::{
    __enumeration as enumeration, __outputs as outputs, __planned as planned, __record as record,
    __wiring as wiring, Call, IntoArg, Registry, Result, Tool, ToolContext, Toolkit,
};

/// A JSON object about which nothing more is known.
pub type JsonObject = serde_json::Map<String, serde_json::Value>;

/// The builder that a placeholder function returns, before any argument is set.
pub trait Placeholder: Sized {
    /// The tool that it calls.
    fn tool(self) -> Tool;

    /// What `Registry::register` does with the placeholder.
    fn register_in(self, registry: &Registry) {
        registry.register(self.tool());
    }
}

/// The state of a builder's argument that has not been given.
pub struct Unset;

/// The state of a builder's argument that has been given.
pub struct Set;

/// Which features are on. A build script cannot see them, so generated code asserts on these.
#[allow(missing_docs)]
pub mod features {
    pub const HTTP: bool = cfg!(feature = "http");
    pub const SQLITE: bool = cfg!(feature = "sqlite");
    pub const POSTGRES: bool = cfg!(feature = "postgres");
    pub const MYSQL: bool = cfg!(feature = "mysql");
    pub const SQL: bool = cfg!(feature = "_sql");
    pub const VECTOR: bool = cfg!(feature = "vector");
    pub const LOCAL_EMBEDDINGS: bool = cfg!(feature = "local-embeddings");
    pub const MCP: bool = cfg!(feature = "mcp");
    pub const WORKFLOW: bool = cfg!(feature = "workflow");
}

/// The toolkit of a checked bundle. A `native` entry is bound to the program's `#[tool]` of that path, if it has one.
pub fn toolkit_of(bundle: plan::Bundle) -> crate::Toolkit {
    let resources = crate::resources::Resources::new(bundle.resources);
    let mut tools: Vec<Tool> = Vec::with_capacity(bundle.tools.len());
    for plan in bundle.tools {
        let tool = match &plan.action {
            plan::Action::Workflow(workflow) => {
                let siblings =
                    tools.iter().filter(|tool| workflow.uses.iter().any(|name| name == tool.name()));
                let siblings = siblings.cloned().collect();
                Tool::workflow(plan, resources.clone(), siblings)
            }
            _ => Tool::planned(plan, resources.clone(), None),
        };
        let function = tool.unbound_native().and_then(declared::find);
        tools.push(function.map_or_else(|| tool.clone(), |found| tool.backed_by(found)));
    }
    crate::Toolkit { tools, resources: vec![resources] }
}

/// The function that `tool` names, if it is a `native` entry that this program cannot run.
pub fn missing_function(tool: &Tool) -> Option<&str> {
    tool.unbound_native().map(|native| native.function.as_str())
}

/// The diagnostics as the checker made them, so that the command prints them as it does all others.
#[cfg(feature = "workflow")]
pub fn report_of(diagnostics: &[crate::Diagnostic]) -> toolwright_check::Report {
    let mut report = toolwright_check::Report::default();
    diagnostics.iter().for_each(|diagnostic| report.push(diagnostic.0.clone()));
    report
}
