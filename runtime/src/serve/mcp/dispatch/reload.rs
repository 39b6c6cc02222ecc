//! Replaces the served tools when their files change.

use std::sync::{Arc, OnceLock};

use futures_util::{Stream, StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::served_tools::ServedTools;
use crate::core::task::erased;
use crate::serve::mcp::Server;

/// The tools that are served now. A running call keeps the tools that it started with.
pub(super) struct CurrentTools {
    /// The settings, without their registry.
    server: Server,
    tools: watch::Sender<Arc<ServedTools>>,
    reloader: OnceLock<AbortOnDropHandle<()>>,
}

impl CurrentTools {
    pub fn new(mut server: Server) -> Self {
        // Nothing else may keep the first tools, or their connections would stay open after a reload.
        let registry = std::mem::take(&mut server.registry);
        let current = Self {
            tools: watch::Sender::new(ServedTools::new(&server, &registry)),
            server,
            reloader: OnceLock::new(),
        };
        current.start_reloading();
        current
    }

    pub fn get(&self) -> Arc<ServedTools> {
        self.start_reloading();
        self.tools.borrow().clone()
    }

    pub fn can_change(&self) -> bool {
        self.server.updates.is_some()
    }

    /// Gives an item for each reload from now on.
    pub fn changes(&self) -> impl Stream<Item = ()> + Send + use<> {
        self.start_reloading();
        stream::unfold(self.tools.subscribe(), async |mut tools| {
            tools.changed().await.ok()?;
            Some(((), tools))
        })
    }

    /// An application may make its router before it has a runtime. The first request then starts the task.
    fn start_reloading(&self) {
        let Some(updates) = &self.server.updates else {
            return;
        };
        let Ok(runtime) = Handle::try_current() else {
            return;
        };
        self.reloader.get_or_init(|| {
            let mut registries = updates.0();
            let server = self.server.clone();
            let tools = self.tools.clone();
            AbortOnDropHandle::new(runtime.spawn(erased(async move {
                while let Some(registry) = registries.next().await {
                    tools.send_replace(ServedTools::new(&server, &registry));
                }
            })))
        });
    }
}
