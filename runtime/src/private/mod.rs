//! What generated code and the `toolwright` command need. None of it is a stable interface.

pub mod api;
pub mod codec;
mod codes;
mod compiled;
mod connection;
#[cfg(feature = "durable")]
pub mod durable;
mod either;
mod flow;
mod function;
mod json_lines;
mod labels;
#[cfg(feature = "mcp")]
mod mcp;
mod native;
mod node;
mod node_function;
mod nulls;
mod ports;
mod probe;
mod records;
mod states;
#[cfg(feature = "_sql")]
mod transaction_flow;
mod wiring;

pub use std::borrow::Cow;
pub use std::marker::PhantomData;
pub use std::sync::Arc;

pub use crate::__error_codes as error_codes;
pub use crate::__open_enumeration as open_enumeration;
pub use crate::core::declared::{Entry, tools_in};
pub use crate::core::mock::{Answer, Mockable, function_mock, mock_function, mock_planned};
pub use crate::core::resources::CompiledResources;
pub use crate::core::tool::OwnType;
pub use crate::core::{NodePlaceholder, Placeholder};
#[cfg(feature = "workflow")]
pub use crate::flow::workflow::{
    NodeSpec,
    typed::{HasFields, Path},
};
pub use crate::load::bind::{missing_function, toolkit_of};
#[cfg(feature = "_sql")]
pub use crate::source::sql::{Callee, FlowOutline, FlowTransaction};
#[cfg(feature = "vector")]
pub use crate::source::vector::{handle::stored_labels, label::Label};
pub use codes::code_of;
pub use compiled::{Arguments, Bundle, Compiled};
pub use connection::{Connection, database};
pub use either::{Either, First, IntoEither, Second};
pub use flow::*;
pub use function::*;
pub use json_lines::{statements_stopped, stream_text};
pub use labels::{Labelled, assert_labels};
#[cfg(feature = "mcp")]
pub use mcp::{remote_tools, with_plugins, with_stdio_grace};
pub use native::{FromArgument, NativeArguments, native, pass};
pub use node::*;
pub use node_function::*;
pub use ports::*;
pub use probe::*;
pub use records::*;
pub use states::{L, Leaf, R, Set, Unset};
#[cfg(feature = "_sql")]
pub use transaction_flow::*;
#[cfg(all(feature = "load", feature = "mcp"))]
pub use {crate::load::watch::Watched, mcp::reloading};
pub use {inventory, serde, serde_json, toolwright_plan as plan};

pub use crate::core::node::{Node, NodeDeclaration};
#[cfg(feature = "_server")]
pub use crate::serve::server::signal::stop_signal;
#[cfg(feature = "postgres")]
pub use crate::source::sql::PostgresConnection;
#[cfg(feature = "mysql")]
pub use crate::source::sql::connect_to_mysql;
pub use crate::value::{Datum, Fields, FromDatum, IntoDatum, indented};
pub use crate::{
    __api_enumeration as api_enumeration, __api_record as api_record, __enumeration as enumeration,
    __outputs as outputs, __planned as planned, __record as record, __union as union,
    __wiring as wiring, Call, IntoArg, Registry, Result, Tool, ToolContext, Toolkit,
};

/// A JSON object about which nothing more is known.
pub type JsonObject = serde_json::Map<String, serde_json::Value>;

/// Which features are on. A build script cannot see them, so generated code asserts on these.
#[allow(missing_docs)]
pub mod features {
    pub const HTTP: bool = cfg!(feature = "http");
    pub const CONDITIONS: bool = cfg!(feature = "conditions");
    pub const SQLITE: bool = cfg!(feature = "sqlite-standalone");
    pub const POSTGRES: bool = cfg!(feature = "postgres");
    pub const MYSQL: bool = cfg!(feature = "mysql");
    pub const SQL: bool = cfg!(feature = "_sql");
    pub const QUERY: bool = cfg!(feature = "query");
    pub const RATE_LIMITS: bool = cfg!(feature = "rate-limits");
    pub const VECTOR: bool = cfg!(feature = "vector");
    pub const LOCAL_EMBEDDINGS: bool = cfg!(feature = "local-embeddings");
    pub const MCP: bool = cfg!(feature = "mcp");
    pub const FLOWS: bool = cfg!(feature = "flows");
    pub const DURABLE: bool = cfg!(feature = "durable");
}

/// The diagnostics as the checker made them, so that the command prints them as it does all others.
#[cfg(feature = "workflow")]
pub fn report_of(diagnostics: &[crate::Diagnostic]) -> toolwright_check::Report {
    let mut report = toolwright_check::Report::default();
    for diagnostic in diagnostics.iter().filter_map(crate::Diagnostic::of_checker) {
        report.push(diagnostic.clone());
    }
    report
}

/// The writes of a run that has failed, as clients get them.
#[cfg(feature = "workflow")]
pub fn writes_json(error: &crate::Error) -> Option<serde_json::Value> {
    error.writes_json()
}

/// The request of a run whose input is this JSON, with its numbers as they are written.
#[cfg(feature = "workflow")]
pub fn request_of(input: &str) -> Result<crate::workflow::Request> {
    let input = crate::value::ExactJson::parse(input).map_err(crate::Error::invalid_arguments)?;
    Ok(crate::workflow::Request::exact(input))
}

/// The JSON of a run's outcome, with the numbers of its JSON values as they were written.
#[cfg(feature = "workflow")]
pub fn outcome_text(outcome: crate::workflow::Outcome) -> String {
    outcome.into_exact_json().to_string()
}

/// The context of a call that the command's user starts, for which every guard holds.
pub fn started_by_client(cx: ToolContext) -> ToolContext {
    cx.started_by(crate::core::provenance::Starter::Client)
}

/// Says why nobody can be asked. `why` completes "it needs a person's approval, and ..".
pub fn explain_lack_of_approver(registry: &Registry, why: &'static str) {
    registry.explain_lack_of_approver(why);
}

/// Whether the application has an approver of its own, which the command must not replace.
pub fn has_approver(registry: &Registry) -> bool {
    registry.approver().is_some()
}

/// The feature that calls of `tool` need, if this program was built without it.
pub fn missing_feature(tool: &Tool, registry: &Registry) -> Option<&'static str> {
    tool.missing_feature(registry)
}

/// Fails if one of the registry's tools is known to be unsafe to offer.
pub async fn vet(registry: &Registry) -> Result<()> {
    registry.vet().await
}

/// The result `json` of `tool` with its rows in this format, and with its lists cut to `max_bytes` if that is given.
pub fn fitted(
    tool: &Tool,
    json: String,
    rows: crate::RowFormat,
    max_bytes: Option<usize>,
) -> String {
    let fit = crate::core::fitting::Fit {
        rows,
        max_bytes,
        spares_own_limits: true,
        has_flows: false,
    };
    fit.apply(tool, &json).map_or(json, |fitted| fitted.json)
}

/// Whether it is one of the tools of a `query` entry.
#[cfg(all(feature = "query", feature = "_sql"))]
pub fn runs_models_sql(tool: &Tool) -> bool {
    tool.source::<crate::source::sql::query::QuerySource>()
        .is_some()
}
