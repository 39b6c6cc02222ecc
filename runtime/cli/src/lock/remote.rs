//! Asks MCP servers for their tools.

use std::collections::BTreeMap;

use serde_json::Value;
use toolwright_check::Diagnostic;
use toolwright_check::input::tree::Text;
use toolwright_check::resources::McpServerEntry;

/// The list of each server that was asked so far.
#[derive(Default)]
pub struct Lists(BTreeMap<String, Result<Vec<Value>, Diagnostic>>);

impl Lists {
    /// What the lock file keeps of `tool`. It blocks, so it is for a thread off the executor.
    pub fn definition(
        &mut self,
        server: &McpServerEntry,
        tool: &Text,
    ) -> Result<Value, Diagnostic> {
        let name = server.name.as_str();
        let ask = || {
            let list = toolwright::__private::remote_tools(name, &server.server);
            let list = tokio::runtime::Handle::current().block_on(list);
            list.map_err(|error| Diagnostic::error(error.to_string()).at(server.name.span()))
        };
        let list = self
            .0
            .entry(name.to_owned())
            .or_insert_with(ask)
            .as_ref()
            .map_err(Clone::clone)?;
        let Some(found) = list
            .iter()
            .find(|definition| definition["name"] == tool.as_str())
        else {
            let fault = Diagnostic::error(format!("the MCP server `{name}` has no tool `{tool}`"))
                .at(tool.span());
            return Err(fault.suggest(
                tool,
                list.iter()
                    .filter_map(|definition| definition["name"].as_str()),
            ));
        };
        Ok(toolwright_plan::remote::essentials(found))
    }
}
