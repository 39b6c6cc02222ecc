//! What a running server offers, and its answers to rmcp on either transport.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::Server;
use super::budget::{Budget, Estimate};
use super::http::ReplySlot;
use super::reply::Reply;
use crate::core::call;
use crate::core::toolkit::unknown_tool;
use crate::flow::workflow::{flow_tools, format_guide};
use crate::{Caller, Dialect, Registry, Tool, ToolContext};

const ABOUT_FLOWS: &str = "When calls depend on each other, or one is needed for each item of a list, write a \
    workflow and pass it to `flow_run` as `source`. `flow_compile` checks one without running it. \
    `flow_list_tools` and `flow_list_nodes` give the inputs and outputs of the node types.";

pub(super) struct Catalog {
    /// The tools that workflows reach, which the `flow_*` tools are not among.
    pub registry: Registry,
    tools: Vec<Tool>,
    /// One for each of `tools`.
    estimates: Vec<Estimate>,
    budget: Arc<Budget>,
    by_name: HashMap<String, usize>,
    info: ServerConfig,
}

impl Catalog {
    pub(super) fn new(server: Server) -> Arc<Self> {
        let mut toolkit = server.registry.toolkit();
        toolkit.tools.retain(|tool| {
            let obstacle = tool
                .planned()
                .and_then(|planned| planned.source.obstacle(&planned.resources, &server.registry));
            obstacle
                .inspect(|why| tracing::warn!("the tool `{}` is not served: {why}", tool.name()))
                .is_none()
        });
        let registry = server.registry.view(toolkit);
        let mut tools = registry.list();
        let mut instructions: Vec<_> = server.instructions.into_iter().collect();
        instructions.push(format!("The tools:\n{}", overview(&tools)));
        if server.flows {
            tools.extend(flow_tools(&registry).tools);
            instructions.extend([ABOUT_FLOWS, format_guide().trim_end()].map(str::to_owned));
        }
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(server.name, server.version))
            .with_instructions(instructions.join("\n\n"));
        let by_name = tools.iter().enumerate().map(|(index, tool)| (tool.name().to_owned(), index)).collect();
        let estimates = tools.iter().map(Estimate::new).collect();
        Arc::new(Self { registry, tools, estimates, budget: Arc::default(), by_name, info })
    }

    /// `cx` as calls get it.
    pub(super) fn context(&self, cx: ToolContext) -> ToolContext {
        cx.with_caller(Caller::Mcp).with_registry(&self.registry)
    }

    /// The protocol counts an unknown name as a fault of the request, and not as a failed call.
    pub(super) fn find(&self, name: &str) -> Result<usize, ErrorData> {
        self.by_name.get(name).copied().ok_or_else(|| {
            ErrorData::invalid_params(unknown_tool(name, self.tools.iter().map(Tool::name)).to_string(), None)
        })
    }

    /// Calls the tool that was found at `index`, once there is room for its reply. Its time-out starts then.
    pub(super) async fn call(&self, index: usize, mut arguments: Value, cx: &ToolContext) -> Reply {
        let (tool, estimate) = (&self.tools[index], &self.estimates[index]);
        let mut again = tool.is_read_only().then(|| arguments.clone());
        loop {
            let mut reservation = self.budget.reserve(estimate).await;
            let mut reply = Reply::new(tool, call::by_name_to_datum(tool, arguments, cx).await);
            estimate.note(reply.size());
            // Many replies at once were larger than expected. A read can give its own up and wait for its turn.
            if reservation.resize(reply.size())
                && let Some(same) = again.take()
            {
                arguments = same;
                continue;
            }
            reply.reservation = Some(reservation);
            return reply;
        }
    }
}

/// A line for each tool. Clients put the instructions into every prompt, so a long list is cut short.
fn overview(tools: &[Tool]) -> String {
    const SHOWN: usize = 200;
    let line = |tool: &Tool| {
        let params: Vec<_> = tool.0.signature.visible().map(|field| field.name.as_str()).collect();
        let summary = tool.description().lines().next().map(|summary| format!(": {summary}"));
        format!("- {}({}){}", tool.name(), params.join(", "), summary.unwrap_or_default())
    };
    let rest = (tools.len() > SHOWN).then(|| format!("and {} more", tools.len() - SHOWN));
    tools.iter().take(SHOWN).map(line).chain(rest).collect::<Vec<_>>().join("\n")
}

fn definition(tool: &Tool) -> Result<model::Tool, ErrorData> {
    serde_json::from_value(tool.definition(Dialect::Mcp))
        .map_err(|error| ErrorData::internal_error(format!("cannot list `{}`: {error}", tool.name()), None))
}

#[derive(Clone)]
pub(super) struct Handler {
    pub catalog: Arc<Catalog>,
    /// The context of a call that came in no HTTP request.
    pub cx: ToolContext,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        self.catalog.info.clone()
    }

    fn get_tool(&self, name: &str) -> Option<model::Tool> {
        self.catalog.find(name).and_then(|index| definition(&self.catalog.tools[index])).ok()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.and_then(|page| page.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params("the list has one page, and so no cursor", None));
        }
        self.catalog
            .tools
            .iter()
            .map(definition)
            .collect::<Result<_, _>>()
            .map(ListToolsResult::with_all_items)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.catalog.find(&request.name)?;
        let of_request = context.extensions.get::<Parts>().map(|parts| &parts.extensions);
        let cx = self.catalog.context(of_request.and_then(|all| all.get()).unwrap_or(&self.cx).clone());
        let arguments = request.arguments.map_or(Value::Null, Value::Object);
        let reply = context.ct.run_until_cancelled(self.catalog.call(tool, arguments, &cx)).await;
        let reply = reply.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        Ok(match of_request.and_then(|all| all.get::<ReplySlot>()) {
            Some(slot) => slot.fill(reply).into(),
            None => reply.into_result().into(),
        })
    }
}
