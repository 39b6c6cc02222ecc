//! What is recorded of MCP servers' tools.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::engine::Mode;
use crate::engine::lock::{COMMAND, LockFile};
use crate::input::files::DATA_BYTES;
use crate::input::tree::Text;
use crate::resources::McpServerEntry;
use crate::{Diagnostic, Files, Report};

/// The servers' sections of the lock files, each read when a tool first needs it.
#[derive(Default)]
pub(crate) struct RemoteTools(BTreeMap<String, Option<BTreeMap<String, Value>>>);

impl RemoteTools {
    /// The definition of `tool` on a server that has `lock`. Without one, a fault has been reported.
    pub(crate) fn find(
        &mut self,
        (server, lock): (&McpServerEntry, &Text),
        tool: &Text,
        mode: &Mode,
        files: &mut Files,
        report: &mut Report,
    ) -> Option<Value> {
        if let Mode::Lock(locker) = mode {
            let answer = locker.remote_tool(server, lock, tool);
            return answer.map_err(|fault| report.push(fault)).ok();
        }
        let name = server.name.as_str();
        let tools = self
            .0
            .entry(name.to_owned())
            .or_insert_with(|| section(name, lock, files, report))
            .as_ref()?;
        let definition = tools.get(tool.as_str());
        if definition.is_none() {
            let fault = Diagnostic::error(format!(
                "the lock file has no entry for `{tool}` of `{name}`"
            ));
            report.push(relock(fault.at(tool.span())));
        }
        definition.cloned()
    }
}

fn section(
    name: &str,
    lock: &Text,
    files: &mut Files,
    report: &mut Report,
) -> Option<BTreeMap<String, Value>> {
    let fault =
        |why: &str| Diagnostic::error(format!("the lock file `{lock}` {why}")).at(lock.span());
    if !files.exists(&lock.path()) {
        report.push(relock(fault("does not exist")));
        return None;
    }
    let source = files.read(&lock.path(), DATA_BYTES, Some(lock.span()), report)?;
    report.push(
        match LockFile::parse(source.text()).map(|mut file| file.mcp_servers.remove(name)) {
            Ok(Some(tools)) => return Some(tools),
            Ok(None) => relock(fault(&format!("has nothing for the MCP server `{name}`"))),
            Err(why) if LockFile::may_replace(source.text()) => relock(fault(&why)),
            Err(why) => fault(&why),
        },
    );
    None
}

fn relock(fault: Diagnostic) -> Diagnostic {
    fault.help(format!("run `{COMMAND}` with the server in reach"))
}
