//! The tools that a server offers, and what it says of them.

use std::sync::Arc;

use foldhash::HashMap;
use rmcp::ErrorData;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};

use super::Server;
use super::budget::Estimate;
use crate::core::provenance::Starter;
use crate::core::toolkit::unknown_tool;
use crate::flow::search::search_tools;
use crate::{Caller, Registry, Tool, ToolContext};

/// A widely used client cuts the instructions off after this many characters.
const INSTRUCTIONS_CHARACTERS: usize = 2048;
/// OpenAI refuses a request with more.
const MOST_LISTED: usize = 128;

const ABOUT_FLOWS: &str = "When calls depend on each other, or one is needed for each item of a list, write a \
    workflow and pass it to `flow_run` as `source`. First call `flow_list_nodes`, which gives the guide to \
    writing one and the node types. `flow_compile` checks a workflow without running it.";
const ABOUT_SEARCH: &str = "This server has more tools than it lists. Find one with `tool_search`, and call it \
    with `tool_call`. Give `names` to the `flow_list_*` tools, since their whole lists are long.";

pub(super) struct Catalog {
    /// The tools that workflows and search reach, which their own tools are not among.
    pub registry: Registry,
    /// Those, and then the server's own.
    pub tools: Vec<Tool>,
    /// Where the listed ones start.
    first_listed: usize,
    /// One for each of `tools`.
    pub estimates: Vec<Estimate>,
    by_name: HashMap<String, usize>,
    pub info: ServerConfig,
    /// Whether a call may come to a `confirm` that is for the client's user.
    pub may_ask: bool,
}

impl Catalog {
    pub(super) fn new(server: &Server, all: &Registry) -> Arc<Self> {
        let mut tools = all.list();
        tools.retain(|tool| {
            let obstacle = tool
                .planned()
                .and_then(|planned| planned.source.obstacle(&planned.resources, all));
            obstacle
                .inspect(|why| tracing::warn!("the tool `{}` is not served: {why}", tool.name()))
                .is_none()
        });
        let registry = all.narrowed(tools.clone());
        // Rust code can call a tool with `confirm` that is not served, or even registered.
        let may_ask = !all.nodes().is_empty()
            || tools
                .iter()
                .any(|tool| tool.may_ask() || tool.0.only_calls_others || tool.runs_code());
        let instructions = instructions(server, &tools);
        let first_listed = if server.search { tools.len() } else { 0 };
        if server.search {
            tools.extend(search_tools(&registry).tools);
        }
        #[cfg(feature = "workflow")]
        if server.flows {
            let models = server.flow_models.as_slice().into();
            tools.extend(crate::flow::workflow::flow_tools_for_clients(&registry, models).tools);
        }
        if tools.len() - first_listed > MOST_LISTED {
            let count = tools.len();
            tracing::warn!(
                "{count} tools are listed, and OpenAI takes {MOST_LISTED}; serve fewer with `--tag`, or use `--search`"
            );
        }
        let capabilities = ServerCapabilities::builder().enable_tools();
        let capabilities = if server.updates.is_some() {
            capabilities.enable_tool_list_changed()
        } else {
            capabilities
        };
        let info = ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new(&server.name, &server.version))
            .with_instructions(instructions);
        let by_name = tools
            .iter()
            .enumerate()
            .map(|(index, tool)| (tool.name().to_owned(), index))
            .collect();
        let estimates = tools.iter().map(Estimate::new).collect();
        Arc::new(Self {
            registry,
            tools,
            first_listed,
            estimates,
            by_name,
            info,
            may_ask,
        })
    }

    /// `cx` as calls get it.
    pub(super) fn context(&self, cx: ToolContext) -> ToolContext {
        // Setting the caller copies a context that is shared.
        let cx = if cx.caller() == Caller::Mcp {
            cx
        } else {
            cx.with_caller(Caller::Mcp)
        };
        cx.with_registry(&self.registry).started_by(Starter::Client)
    }

    /// What `tools/list` shows to this caller.
    pub(super) fn listed(&self, cx: &ToolContext) -> impl Iterator<Item = &Tool> + Clone {
        self.tools[self.first_listed..]
            .iter()
            .filter(|tool| tool.is_open_to(cx))
    }

    /// The protocol counts an unknown name as a fault of the request, and not as a failed call.
    pub(super) fn find(&self, name: &str, cx: &ToolContext) -> Result<usize, ErrorData> {
        self.by_name.get(name).copied().ok_or_else(|| {
            ErrorData::invalid_params(
                unknown_tool(name, self.listed(cx).map(Tool::name)).to_string(),
                None,
            )
        })
    }
}

/// The application's text and ours, and then a line for as many tools as fit.
fn instructions(server: &Server, tools: &[Tool]) -> String {
    let own = [
        server.instructions.as_deref(),
        server.search.then_some(ABOUT_SEARCH),
        server.flows.then_some(ABOUT_FLOWS),
    ];
    let mut text = own.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let mut room = INSTRUCTIONS_CHARACTERS
        .saturating_sub(text.encode_utf16().count() + "and 1000000 more".len() + 1);
    // Every caller gets the same text.
    let public: Vec<_> = tools
        .iter()
        .filter(|tool| tool.scopes().is_empty() && !server.search)
        .collect();
    for (shown, tool) in public.iter().enumerate() {
        let params: Vec<_> = tool
            .0
            .signature
            .visible()
            .map(|field| field.name.as_str())
            .collect();
        let summary = tool
            .description()
            .lines()
            .next()
            .map(|summary| format!(": {summary}"));
        let title = if shown == 0 { "\n\nThe tools:" } else { "" };
        let line = format!(
            "{title}\n- {}({}){}",
            tool.name(),
            params.join(", "),
            summary.unwrap_or_default()
        );
        let Some(left) = room.checked_sub(line.encode_utf16().count()) else {
            text.extend((shown > 0).then(|| format!("\nand {} more", public.len() - shown)));
            break;
        };
        (text, room) = (text + &line, left);
    }
    text.trim_start().to_owned()
}
