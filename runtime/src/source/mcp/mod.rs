//! Tools of other MCP servers: imported while the program runs, or named by a `type: mcp` entry.

mod connection;
mod fault;
mod outcome;
mod remote;
mod transport;

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::remote::RemoteTool;
use toolwright_plan::{Kind, Mcp, McpServer, Signature, names};

pub(crate) use self::connection::Connection;
pub use self::remote::Remote;
use crate::core::call::{Invocation, PlannedSource, require_success, unset_variable, within};
use crate::core::resources::Resources;
use crate::value::{Conformer, Datum, object_of};
use crate::{Error, Result, Tool, Toolkit};

impl Toolkit {
    /// The tools of an MCP server, which stays connected while any of them lives.
    ///
    /// If the server dies, the calls in flight fail and the next call starts it again. A character
    /// that providers refuse in a name becomes `_`. Another toolwright's `flow_*` tools are left
    /// out, since they would reach the tools that [`include`](Self::include) leaves out.
    ///
    /// ```no_run
    /// use toolwright::{Toolkit, mcp::Remote};
    ///
    /// # async fn import() -> toolwright::Result<Toolkit> {
    /// let files = Toolkit::from_mcp(Remote::command("python3", ["files.py"])).await?;
    /// files.prefix("fs_")?.include(["read_file", "list_directory"])
    /// # }
    /// ```
    pub async fn from_mcp(server: Remote) -> Result<Self> {
        let connection = Arc::new(Connection::new(server));
        let listed: Vec<_> = connection
            .list()
            .await?
            .iter()
            .map(RemoteTool::read)
            .collect();
        // A tool whose own name is valid keeps it, wherever in the list it is.
        let valid: HashSet<_> = listed.iter().map(|tool| tool.name.clone()).collect();
        let mut taken = HashSet::new();
        let tools = listed.into_iter().filter_map(|remote| {
            let name = local_name(&remote.name);
            if let Some(fault) = names::fault(&name) {
                // Every toolwright server has the `flow_*` tools, so leaving those out is no news.
                if !name.starts_with("flow_") {
                    tracing::warn!("the remote tool {:?} is left out: {fault}", remote.name);
                }
                return None;
            }
            if name != remote.name && valid.contains(&name) || !taken.insert(name.clone()) {
                tracing::warn!(
                    "the remote tool {:?} is left out, since the name `{name}` is taken",
                    remote.name
                );
                return None;
            }
            Some(imported(name, remote, &connection))
        });
        Ok(tools.collect())
    }
}

fn local_name(remote: &str) -> String {
    let digit = if remote.starts_with(|c: char| c.is_ascii_digit() || c == '-') || remote.is_empty()
    {
        "_"
    } else {
        ""
    };
    let allowed = remote.chars().map(|c| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    });
    digit.chars().chain(allowed).take(64).collect()
}

fn imported(name: String, remote: RemoteTool, connection: &Arc<Connection>) -> Tool {
    let RemoteTool {
        name: remote_name,
        description,
        read_only,
        scopes,
        input,
        output,
        whole,
    } = remote;
    let signature = Signature {
        name,
        description,
        read_only,
        scopes,
        ..Signature::default()
    };
    let target = Arc::new((connection.clone(), remote_name));
    Tool::dynamic(signature, input, output, move |arguments, cx| {
        let (target, limits) = (target.clone(), cx.registry().limits());
        Box::pin(async move {
            let (connection, name) = &*target;
            let timeout = connection.remote.timeout.unwrap_or(limits.sql_timeout);
            within(
                Some(timeout),
                connection.call(name, arguments, whole, cx, &limits),
            )
            .await
        })
    })
}

/// A `type: mcp` entry.
pub(crate) struct McpSource(pub Mcp);

impl PlannedSource for McpSource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(within(Some(call.timeout), Box::pin(run(&self.0, call))))
    }

    fn obstacle(&self, resources: &Resources, _: &crate::Registry) -> Option<String> {
        match resources.plan.mcp_servers.get(&self.0.server)? {
            McpServer::Http { url, headers } => unset_variable(
                [url]
                    .into_iter()
                    .chain(headers.iter().map(|(_, value)| value)),
            ),
            McpServer::Command {
                command, args, env, ..
            } => unset_variable(
                [command]
                    .into_iter()
                    .chain(args)
                    .chain(env.iter().map(|(_, value)| value)),
            ),
        }
    }
}

async fn run(mcp: &Mcp, call: Invocation<'_>) -> Result<Datum> {
    let Some(server) = call.resources.plan.mcp_servers.get(&mcp.server) else {
        return Err(Error::unavailable(format_args!(
            "no MCP server `{}` is declared",
            mcp.server
        )));
    };
    let connection = (call.resources.opened).get_or_insert_with(&mcp.server, || {
        Connection::new(Remote::declared(&mcp.server, server.clone()))
    });
    let arguments = object_of(
        call.params()
            .iter()
            .map(|param| &param.field)
            .zip(call.arguments),
    );
    let mut reply = connection
        .call(&mcp.tool, arguments, mcp.whole, call.cx, call.limits)
        .await?;
    // Many servers send JSON as text. It is read only when the entry looks into it, so a file stays as it is.
    let looks_inside = match mcp.output.kind {
        Kind::Any => mcp.success.is_some(),
        Kind::Object(_) | Kind::Map(_) | Kind::Array(_) => true,
        _ => false,
    };
    if looks_inside && let Some(Ok(json)) = reply.as_str().map(serde_json::from_str::<Value>) {
        reply = json;
    }
    require_success(mcp.success.as_ref(), &reply, &mcp.output)?;
    Conformer::reply(reply, &mcp.output)
}
