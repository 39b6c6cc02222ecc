//! The settings of an MCP server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;

use super::transport::{http, stdio};
use crate::core::fitting::{Fit, MODEL_RESULT_BYTES};
use crate::serve::runs::{GRACE, Runs};
use crate::serve::server::Listener;
use crate::{Registry, Result, RowFormat, ToolContext};

/// Serves the tools that a registry has when serving starts, under its hooks and limits.
///
/// To serve only some, pass a [`Registry::view`]; workflows then reach only those too.
/// Serving fails at once if the login of a `query` tool can do more than read.
#[derive(Clone, Debug)]
pub struct Server {
    pub(super) registry: Registry,
    pub(super) name: String,
    pub(super) version: String,
    pub(super) instructions: Option<String>,
    pub(super) flows: bool,
    pub(super) flow_models: Vec<String>,
    pub(super) search: bool,
    rows: RowFormat,
    max_result_bytes: usize,
    pub(super) updates: Option<Updates>,
    pub(crate) runs: Runs,
    /// How long a run may go on once a server on stdio has lost its client.
    pub(crate) stdio_grace: Duration,
}

/// Starts a stream of the registries to serve in place of the first.
#[derive(Clone)]
pub(super) struct Updates(pub Arc<dyn Fn() -> BoxStream<'static, Registry> + Send + Sync>);

impl fmt::Debug for Updates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Updates(..)")
    }
}

impl Server {
    /// A server of the registry's tools and, with the feature `mcp`, the four `flow_*` tools.
    pub fn new(registry: &Registry) -> Self {
        Self {
            registry: registry.clone(),
            name: "toolwright".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            instructions: None,
            flows: cfg!(feature = "mcp"),
            flow_models: Vec::new(),
            search: false,
            rows: RowFormat::default(),
            max_result_bytes: MODEL_RESULT_BYTES,
            updates: None,
            runs: Runs::default(),
            stdio_grace: GRACE,
        }
    }

    /// The name and version that clients are told.
    #[must_use]
    pub fn named(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            ..self
        }
    }

    /// Text for the model, put after the `instructions` of tools.yaml and before the server's own.
    #[must_use]
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self {
            instructions: Some(text.into()),
            ..self
        }
    }

    /// Whether clients may write and run workflows, through the `flow_*` tools.
    #[must_use]
    pub fn flows(self, flows: bool) -> Self {
        Self {
            flows: flows && cfg!(feature = "workflow"),
            ..self
        }
    }

    /// Lets the workflows that clients write ask this chat model, on the operator's key. Otherwise they can ask none.
    #[must_use]
    pub fn flow_model(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        if !self.flow_models.contains(&name) {
            self.flow_models.push(name);
        }
        self
    }

    /// Whether it lists `tool_search` and `tool_call` in place of the tools, so that any number fits a model's context.
    #[must_use]
    pub fn search(self, search: bool) -> Self {
        Self { search, ..self }
    }

    /// How the rows of SQL tools are sent: as objects, or as a table, which takes fewer tokens.
    #[must_use]
    pub fn rows(self, rows: RowFormat) -> Self {
        Self { rows, ..self }
    }

    /// The size to which a list is cut, at a whole item, unless its tool has a limit of its own: 64 KiB.
    #[must_use]
    pub fn max_result_bytes(self, max_result_bytes: usize) -> Self {
        Self {
            max_result_bytes,
            ..self
        }
    }

    pub(super) fn fit(&self) -> Fit {
        Fit {
            rows: self.rows,
            max_bytes: Some(self.max_result_bytes),
            spares_own_limits: true,
            has_flows: self.flows,
        }
    }

    /// Registers the tools of `loader`'s files, loads them again whenever one changes, and tells the clients.
    ///
    /// A wrong edit is logged by `tracing`, and the tools stay as they were. Running calls finish.
    #[cfg(feature = "load")]
    pub fn watch(self, loader: crate::Loader) -> Result<Self, crate::LoadError> {
        let registry = self.registry.clone();
        let files = crate::load::watch::Watched::load(loader.0, &registry)?;
        Ok(self.reloading(files, move || Ok(registry.clone())))
    }

    /// After each good edit of `files`, serves what `arrange` gives.
    #[cfg(feature = "load")]
    pub(crate) fn reloading(
        self,
        files: crate::load::watch::Watched,
        arrange: impl Fn() -> Result<Registry> + Clone + Send + Sync + 'static,
    ) -> Self {
        use futures_util::{StreamExt, stream};

        // The stream takes the files out of here, so that these settings do not keep the first tools alive.
        let files = std::sync::Mutex::new(Some(files));
        let start = move || {
            let files = files.lock().ok().and_then(|mut files| files.take());
            let registries = stream::unfold((files, arrange.clone()), async |(files, arrange)| {
                let mut files = files?;
                loop {
                    files = files.changed().await?;
                    match arrange() {
                        Ok(registry) => return Some((registry, (Some(files), arrange))),
                        Err(error) => tracing::error!("the tools stay as they were: {error}"),
                    }
                }
            });
            registries.boxed()
        };
        Self {
            updates: Some(Updates(Arc::new(start))),
            ..self
        }
    }

    /// Serves on standard input and output, until the input has ended and the last call is answered.
    ///
    /// Meanwhile, on Unix, whatever else the process prints goes to standard error.
    pub async fn serve_stdio(self) -> Result<()> {
        self.serve_stdio_with(ToolContext::new()).await
    }

    /// As [`serve_stdio`](Self::serve_stdio), with this context for every call.
    pub async fn serve_stdio_with(self, cx: ToolContext) -> Result<()> {
        self.registry.vet().await?;
        stdio::serve(self, cx).await
    }

    /// Serves stateless streamable HTTP at `/mcp`, until the listener is told to stop and the last call is answered.
    pub async fn serve_http(self, listener: Listener) -> Result<()> {
        self.registry.vet().await?;
        let runs = self.runs.clone();
        listener
            .serve(runs, |options, closing| {
                http::routes(self, options, closing)
            })
            .await
    }
}
