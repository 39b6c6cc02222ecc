//! The tools that a server offers, and `tools/list`.

use std::sync::Arc;

use foldhash::HashMap;
use rmcp::ErrorData;
use rmcp::model::{
    self, Implementation, ListToolsResult, ServerCapabilities, ServerConfig, ServerResult,
};
use toolwright_plan::remote::{SCOPES_KEY, SENSITIVE_KEY};

use super::budget::SizeEstimate;
use super::instructions::instructions;
use super::lifecycle::Lifecycle;
use super::message::RequestParams;
use crate::core::fitting::Fit;
use crate::core::fitting::table::table_schema;
use crate::core::provenance::Starter;
use crate::core::toolkit::unknown_tool;
use crate::flow::search::search_tools;
use crate::serve::mcp::Server;
use crate::{Caller, Dialect, Registry, RowFormat, Tool, ToolContext};

/// OpenAI refuses a request with more tools than this.
const MOST_LISTED: usize = 128;

pub(super) struct ServedTools {
    /// The application's tools, which workflows and search reach. The server's own tools are not among them.
    pub registry: Registry,
    /// The tools that `tools/list` shows, to a caller who has their scopes.
    listed: Vec<Tool>,
    /// The tools that a client can call: the application's, listed or not, and the server's own.
    by_name: HashMap<String, Arc<ServedTool>>,
    /// What the server says of itself.
    pub info: ServerConfig,
    /// Whether a call may come to a `confirm`.
    pub may_ask: bool,
    /// The form in which a client gets results.
    pub fit: Fit,
}

pub(super) struct ServedTool {
    pub tool: Tool,
    pub reply_size: SizeEstimate,
}

impl ServedTool {
    fn new(tool: Tool) -> Self {
        Self {
            tool,
            reply_size: SizeEstimate::new(),
        }
    }
}

impl ServedTools {
    pub fn new(server: &Server, all: &Registry) -> Arc<Self> {
        let mut tools = all.list();
        tools.retain(|tool| can_run(tool, all));
        let registry = all.narrowed(tools.clone());
        let own_tools = own_tools(server, &registry);

        let mut listed = if server.search {
            Vec::new()
        } else {
            tools.clone()
        };
        listed.extend(own_tools.iter().cloned());
        if listed.len() > MOST_LISTED {
            let count = listed.len();
            tracing::warn!(
                "{count} tools are listed, and OpenAI takes {MOST_LISTED}; serve fewer with `--tag`, or use `--search`"
            );
        }
        // Rust code can call a tool with `confirm` that is not served, or even registered.
        let may_ask = !all.nodes().is_empty()
            || has_durable(&registry)
            || tools.iter().any(|tool| tool.may_ask() || tool.has_steps());
        let info = info(server, &registry);

        let mut by_name = HashMap::default();
        for tool in tools.into_iter().chain(own_tools) {
            by_name.insert(tool.name().to_owned(), Arc::new(ServedTool::new(tool)));
        }
        Arc::new(Self {
            registry,
            listed,
            by_name,
            info,
            may_ask,
            fit: server.fit(),
        })
    }

    /// Makes `cx` the context of a client's call to these tools.
    pub fn context(&self, mut cx: ToolContext) -> ToolContext {
        // Setting the caller copies a context that is shared.
        if cx.caller() != Caller::Mcp {
            cx = cx.with_caller(Caller::Mcp);
        }
        cx.with_registry(&self.registry).started_by(Starter::Client)
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// The protocol counts an unknown name as a fault of the request, and not as a failed call.
    pub fn find(&self, name: &str, cx: &ToolContext) -> Result<Arc<ServedTool>, ErrorData> {
        if let Some(served) = self.by_name.get(name) {
            return Ok(served.clone());
        }
        let error = unknown_tool(name, self.listed_for(cx).map(Tool::name));
        Err(ErrorData::invalid_params(error.to_string(), None))
    }

    /// The result of `tools/list`.
    pub fn list(
        &self,
        params: &RequestParams<'_>,
        lifecycle: Lifecycle,
        cx: &ToolContext,
    ) -> Result<ServerResult, ErrorData> {
        if !params.cursor.as_deref().unwrap_or_default().is_empty() {
            let message = "the list has one page, and so no cursor";
            return Err(ErrorData::invalid_params(message, None));
        }
        let mut definitions = Vec::new();
        for tool in self.listed_for(cx) {
            definitions.push(definition(tool, self.fit.rows, cx)?);
        }
        let mut result =
            ServerResult::ListToolsResult(ListToolsResult::with_all_items(definitions));
        match lifecycle {
            Lifecycle::SelfContained => {
                result.fill_missing_result_type();
                result.fill_missing_cache_hints();
            }
            Lifecycle::Session => {
                result.strip_result_type_for_legacy_peer();
                result.strip_cache_hints_for_legacy_peer();
                result.strip_non_object_output_for_legacy_peer();
            }
        }
        Ok(result)
    }

    fn listed_for(&self, cx: &ToolContext) -> impl Iterator<Item = &Tool> + Clone {
        self.listed.iter().filter(|tool| tool.is_open_to(cx))
    }
}

/// Whether a call of `tool` can succeed in this process. If not, the reason is logged.
fn can_run(tool: &Tool, registry: &Registry) -> bool {
    let why = tool.obstacle(registry);
    if let Some(why) = &why {
        tracing::warn!("the tool `{}` is not served: {why}", tool.name());
    }
    why.is_none()
}

/// The tools for search, for workflows and for durable runs, as far as `server` wants them.
fn own_tools(server: &Server, registry: &Registry) -> Vec<Tool> {
    let mut tools = Vec::new();
    if server.search {
        tools.extend(search_tools(registry).tools);
    }
    #[cfg(feature = "workflow")]
    if server.flows {
        let models = server.flow_models.as_slice().into();
        tools.extend(crate::flow::workflow::flow_tools_for_clients(registry, models).tools);
    }
    #[cfg(feature = "durable")]
    if has_durable(registry) {
        for own in crate::flow::workflow::durable::tools::for_clients() {
            if registry.get(own.name()).is_some() {
                tracing::warn!(
                    "the server's own `{}` is not served, since a tool has that name",
                    own.name()
                );
            } else {
                tools.push(own);
            }
        }
    }
    tools
}

/// Whether one of the tools that are served is a durable workflow.
pub(super) fn has_durable(registry: &Registry) -> bool {
    registry
        .list()
        .iter()
        .any(|tool| tool.0.signature.is_durable)
}

fn info(server: &Server, registry: &Registry) -> ServerConfig {
    let mut capabilities = ServerCapabilities::builder().enable_tools();
    if server.updates.is_some() {
        capabilities = capabilities.enable_tool_list_changed();
    }
    if has_durable(registry) {
        capabilities = capabilities.enable_tasks();
    }
    ServerConfig::new(capabilities.build())
        .with_server_info(Implementation::new(&server.name, &server.version))
        .with_instructions(instructions(server, registry))
}

fn definition(tool: &Tool, rows: RowFormat, cx: &ToolContext) -> Result<model::Tool, ErrorData> {
    let mut definition = tool.definition(Dialect::Mcp);
    if rows == RowFormat::Table && tool.row_type().is_some() {
        definition["outputSchema"] = table_schema(&definition["outputSchema"]);
    }
    // A toolwright that serves the tool on to others keeps these out of its own audit.
    if tool.0.signature.has_sensitive() {
        let sensitive = tool
            .0
            .signature
            .visible()
            .filter(|field| field.ty.is_sensitive);
        definition["_meta"][SENSITIVE_KEY] = sensitive.map(|field| &*field.name).collect();
    }
    // A client that no scope binds may serve the tool on to others, and then has to check their scopes itself.
    if !tool.scopes().is_empty() && cx.granted_scopes().is_none() {
        definition["_meta"][SCOPES_KEY] = tool.scopes().into();
    }
    serde_json::from_value(definition).map_err(|error| {
        ErrorData::internal_error(format!("cannot list `{}`: {error}", tool.name()), None)
    })
}
