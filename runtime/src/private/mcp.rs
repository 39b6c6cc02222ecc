//! What the command line needs of MCP.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::McpServer;

use crate::serve::mcp::{Remote, Server};
use crate::source::mcp::Connection;
use crate::{Registry, Result, Toolkit};

/// A view of `registry` with the plugins' tools before its own. One that a `native` entry names is there only as that entry.
///
/// It fails if a saved workflow does not fit the signature of such a tool.
pub fn with_plugins(registry: &Registry, plugins: Vec<Toolkit>) -> Result<Registry> {
    let functions = registry.view(plugins.into_iter().fold(Toolkit::new(), Toolkit::with));
    let mut own = registry.toolkit();
    for tool in &mut own.tools {
        if let Some(function) = tool
            .unbound_native()
            .and_then(|native| functions.get(&native.function))
        {
            *tool = tool.backed_by(&function);
        }
    }
    let all = registry.view(functions.toolkit().with(own));
    crate::flow::workflow::saved::check_stand_ins(&all)?;
    Ok(all)
}

/// `server` with another `grace` on stdio, and what waits that long for its runs after a signal has dropped it.
pub fn with_stdio_grace(
    mut server: Server,
    grace: Option<Duration>,
) -> (Server, BoxFuture<'static, ()>) {
    server.stdio_grace = grace.unwrap_or(server.stdio_grace);
    let (runs, grace) = (server.runs.clone(), server.stdio_grace);
    (
        server,
        Box::pin(async move { _ = runs.finish(grace).await }),
    )
}

/// The definitions of a declared server's tools, for the lock file.
pub async fn remote_tools(name: &str, server: &McpServer) -> Result<Vec<Value>> {
    Arc::new(Connection::new(Remote::declared(name, server.clone())))
        .list()
        .await
}

/// `server`, which serves what `arrange` gives after each good edit of `files`.
#[cfg(feature = "load")]
pub fn reloading(
    server: Server,
    files: crate::load::watch::Watched,
    arrange: impl Fn() -> Result<Registry> + Clone + Send + Sync + 'static,
) -> Server {
    server.reloading(files, arrange)
}
