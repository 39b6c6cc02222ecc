//! The settings of an MCP server.

use super::catalog::Catalog;
use crate::serve::server::Listener;
use crate::{Registry, Result, ToolContext};

/// Serves the tools that a registry has when serving starts, under its hooks and limits.
///
/// To serve only some, pass a [`Registry::view`]; workflows then reach only those too.
#[derive(Clone, Debug)]
pub struct Server {
    pub(super) registry: Registry,
    pub(super) name: String,
    pub(super) version: String,
    pub(super) instructions: Option<String>,
    pub(super) flows: bool,
}

impl Server {
    /// A server of the registry's tools and the four `flow_*` tools.
    pub fn new(registry: &Registry) -> Self {
        Self {
            registry: registry.clone(),
            name: "toolwright".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            instructions: None,
            flows: true,
        }
    }

    /// The name and version that clients are told.
    #[must_use]
    pub fn named(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into(), ..self }
    }

    /// Text for the model, put before the instructions that the server writes itself.
    #[must_use]
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// Whether clients may write and run workflows, through the `flow_*` tools.
    #[must_use]
    pub fn flows(self, flows: bool) -> Self {
        Self { flows, ..self }
    }

    /// Serves on standard input and output, until the input has ended and the last call is answered.
    ///
    /// Meanwhile, on Unix, whatever else the process prints goes to standard error.
    pub async fn serve_stdio(self) -> Result<()> {
        self.serve_stdio_with(ToolContext::new()).await
    }

    /// As [`serve_stdio`](Self::serve_stdio), with this context for every call.
    pub async fn serve_stdio_with(self, cx: ToolContext) -> Result<()> {
        super::stdio::serve(Catalog::new(self), cx).await
    }

    /// Serves stateless streamable HTTP at `/mcp`, until the listener is told to stop and the last call is answered.
    pub async fn serve_http(self, listener: Listener) -> Result<()> {
        let (routes, registry) = super::http::routes(self);
        listener.serve(routes, &registry).await
    }
}
