//! Checks an `mcp` tool: one tool of a remote server.

use toolwright_plan::{Action, Mcp, Signature};

use super::reply;
use crate::resources::ResourceEntries;
use crate::tree::{Key, Shape, Table};
use crate::{Report, types};

pub const KEYS: &[Key] = &[
    Key::required("server", Shape::Text, "The name of an entry of `mcp_servers`."),
    Key::optional("tool", Shape::Text, "Its name on the server, if that is not `name`."),
    Key::optional("params", Shape::Map(&Shape::Type(types::PARAM)), "The parameters, by name."),
];

pub fn read(
    table: &Table<'_>,
    signature: &mut Signature,
    resources: &ResourceEntries,
    report: &mut Report,
) -> Option<Action> {
    let declared = types::params(table.entries("params", report), types::PARAM, report);
    signature.params = declared.iter().map(|declared| declared.param(None, report)).collect();
    signature.read_only = table.flag("read_only", report).is_some_and(|flag| flag.value);
    let (success, output) = (reply::success(table, report), reply::output(table, report));
    let tool = table.text("tool", report).map_or_else(|| signature.name.clone(), |tool| tool.to_string());
    let server = table.text("server", report)?;
    resources.find(&resources.mcp_servers, "mcp_servers", &server, report);
    Some(Action::Mcp(Mcp { server: server.to_string(), tool, success, output }))
}
