//! Finds the tools that cannot run in this process, so that no model is offered them.

use toolwright_plan::{Action, Database, McpServer, Template};

use crate::tool::Body;
use crate::{Registry, Tool};

/// Why no call of `tool` can succeed. It connects to nothing, since a server that is down may come back.
pub(super) fn obstacle(tool: &Tool, registry: &Registry) -> Option<String> {
    let Body::Planned(planned) = &tool.0.body else { return None };
    let resources = &planned.resources.plan;
    match &planned.action {
        Action::Http(http) => unset([&http.url].into_iter().chain(values(&http.headers))),
        Action::Sql(sql) => match &sql.database {
            Database::Inline(datasource) => unset(&datasource.url),
            Database::Named(name) if has_datasource(registry, name) => None,
            Database::Named(name) => {
                match resources.datasources.get(name).and_then(|entry| entry.url.as_ref()) {
                    Some(url) => unset([url]),
                    None => Some(format!("the datasource `{name}` has no `url`, and none was registered")),
                }
            }
        },
        Action::Mcp(mcp) => match resources.mcp_servers.get(&mcp.server)? {
            McpServer::Http { url, headers } => unset([url].into_iter().chain(values(headers))),
            McpServer::Command { command, args, env, .. } => {
                unset([command].into_iter().chain(args).chain(values(env)))
            }
        },
        Action::Workflow(_) => {
            let unbound =
                planned.bundled.siblings.iter().filter(|sibling| sibling.unbound_native().is_some());
            // As when it runs, a registered tool stands in for the entry of its name.
            let mut nodes =
                unbound.map(|sibling| registry.get(sibling.name()).unwrap_or_else(|| sibling.clone()));
            nodes.find_map(|node| missing_function(&node))
        }
        Action::Native(_) => missing_function(tool),
        Action::Vector(_) => None,
    }
}

fn missing_function(tool: &Tool) -> Option<String> {
    let function = &tool.unbound_native()?.function;
    Some(format!("neither this program nor a `--plugin` has the native function `{function}`"))
}

fn values(entries: &[(String, Template)]) -> impl Iterator<Item = &Template> {
    entries.iter().map(|(_, value)| value)
}

fn unset<'a>(templates: impl IntoIterator<Item = &'a Template>) -> Option<String> {
    templates.into_iter().find_map(|template| Some(template.read_env().err()?.to_string()))
}

#[cfg(feature = "_sql")]
fn has_datasource(registry: &Registry, name: &str) -> bool {
    registry.registered().get::<crate::sql::Datasource>(name).is_some()
}

#[cfg(not(feature = "_sql"))]
fn has_datasource(_: &Registry, _: &str) -> bool {
    false
}
