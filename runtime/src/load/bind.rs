//! The one place that binds a plan's action to its source.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use toolwright_plan::{self as plan, Action};

use crate::core::call::{Invocation, PlannedSource, feature_is_off};
use crate::core::declared;
use crate::core::resources::Resources;
use crate::core::tool::Handler;
use crate::source::native::NativeSource;
use crate::value::Datum;
use crate::{Registry, Result, Tool, Toolkit};

/// The tool of a plan. `function` runs a `native` entry, and `siblings` are the tools that a workflow uses.
pub(crate) fn tool(
    mut plan: plan::Tool,
    resources: &Arc<Resources>,
    function: Option<Handler>,
    siblings: Vec<Tool>,
) -> Tool {
    // The checker cannot see what a `#[tool]` asks of its callers.
    for sibling in &siblings {
        plan.signature.add_scopes(sibling.scopes());
        plan.signature.needs_credential |= sibling.0.signature.needs_credential;
    }
    plan.signature.needs_credential = plan.needs_credential();
    plan.signature.picks_secret = plan.picks_secret();
    // A durable workflow's own call only stores a run. Its nodes are called, and ask, on a worker.
    let in_process = match &plan.action {
        Action::Workflow(saved) if !saved.graph.is_durable => Some(saved),
        _ => None,
    };
    let asks_inside =
        in_process.is_some_and(|saved| saved.has_approval() || siblings.iter().any(Tool::may_ask));
    let (output, is_workflow) = (plan.output(), in_process.is_some());
    #[allow(
        unreachable_patterns,
        reason = "the later arms are reached when a feature is off"
    )]
    let source: Box<dyn PlannedSource> = match plan.action {
        #[cfg(not(feature = "rate-limits"))]
        _ if plan.signature.rate_limit.is_some() => Box::new(NeedsFeature("rate-limits")),
        Action::Native(native) => Box::new(NativeSource { native, function }),
        #[cfg(feature = "http")]
        Action::Http(http) => Box::new(crate::source::http::HttpSource::new(*http)),
        #[cfg(feature = "_sql")]
        Action::Sql(sql) => Box::new(crate::source::sql::SqlSource::new(*sql, &plan.signature)),
        #[cfg(all(feature = "query", feature = "_sql"))]
        Action::Query(query) => Box::new(crate::source::sql::query::QuerySource::new(query)),
        #[cfg(feature = "vector")]
        Action::Vector(vector) => Box::new(crate::source::vector::VectorSource::new(vector)),
        #[cfg(feature = "mcp")]
        Action::Mcp(mcp) => Box::new(crate::source::mcp::McpSource(mcp)),
        #[cfg(feature = "flows")]
        Action::Workflow(saved) => {
            let source = crate::flow::workflow::saved::WorkflowSource::new(*saved, siblings);
            source.mark_sensitive(&mut plan.signature);
            Box::new(source)
        }
        Action::Http(_) => Box::new(NeedsFeature("http")),
        Action::Sql(_) => Box::new(NeedsFeature("sqlite`, `postgres` or `mysql")),
        Action::Query(_) => Box::new(NeedsFeature("query")),
        Action::Vector(_) => Box::new(NeedsFeature("vector")),
        Action::Mcp(_) => Box::new(NeedsFeature("mcp")),
        Action::Workflow(_) => Box::new(NeedsFeature("flows")),
    };
    Tool::of_source(plan.signature, output, source, resources.clone())
        .edited(|tool| (tool.only_calls_others, tool.asks_inside) = (is_workflow, asks_inside))
}

/// Stands for a source that this program was built without.
struct NeedsFeature(&'static str);

impl PlannedSource for NeedsFeature {
    fn run<'a>(&'a self, _: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(async { Err(feature_is_off(self.0)) })
    }

    fn missing_feature(&self, _: &Resources, _: &Registry) -> Option<&'static str> {
        Some(self.0)
    }
}

/// The toolkit of a checked bundle. A `native` entry is bound to the program's `#[tool]` of that path, if it has one.
pub fn toolkit_of(bundle: plan::Bundle) -> Toolkit {
    toolkit_on(Resources::new(bundle.resources), bundle.tools)
}

pub(super) fn toolkit_on(resources: std::sync::Arc<Resources>, plans: Vec<plan::Tool>) -> Toolkit {
    let mut tools: Vec<Tool> = Vec::with_capacity(plans.len());
    for plan in plans {
        let mut siblings = Vec::new();
        if let Action::Workflow(workflow) = &plan.action {
            siblings.extend(
                tools
                    .iter()
                    .filter(|tool| workflow.uses.iter().any(|name| name == tool.name()))
                    .cloned(),
            );
        }
        let tool = tool(plan, &resources, None, siblings);
        tools.push(match tool.unbound_native().and_then(declared::find) {
            Some(function) => tool.backed_by(function),
            None => tool,
        });
    }
    Toolkit {
        tools,
        resources: vec![resources],
    }
}

/// The function that `tool` names, if it is a `native` entry that this program cannot run.
pub fn missing_function(tool: &Tool) -> Option<&str> {
    tool.unbound_native().map(|native| native.function.as_str())
}
