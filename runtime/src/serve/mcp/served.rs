//! What all requests to one running server share.

use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Server;
use super::asking::{HeldCalls, Waiting};
use super::budget::Budget;
use super::catalog::Catalog;
use crate::core::task::erased;
use crate::serve::server::runs::Runs;

pub(super) struct Served {
    server: Server,
    /// The tools of now. A call keeps the catalog that it started with.
    catalog: watch::Sender<Arc<Catalog>>,
    pub budget: Arc<Budget>,
    pub waiting: Arc<Waiting>,
    pub held: Arc<HeldCalls>,
    /// Ends the streams that would else stay open for ever.
    pub closing: CancellationToken,
    reloader: OnceLock<AbortOnDropHandle<()>>,
}

impl Served {
    pub fn new(mut server: Server, closing: CancellationToken) -> Arc<Self> {
        // Only the catalog keeps tools, so that those of before a reload close their connections.
        let registry = std::mem::take(&mut server.registry);
        let catalog = watch::Sender::new(Catalog::new(&server, &registry));
        let (budget, waiting, held, reloader) = Default::default();
        let served = Arc::new(Self {
            server,
            catalog,
            budget,
            waiting,
            held,
            closing,
            reloader,
        });
        served.start_reloading();
        served
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub fn runs(&self) -> &Runs {
        &self.server.runs
    }

    pub fn reloads(&self) -> bool {
        self.server.updates.is_some()
    }

    /// Tells of each new catalog from now on.
    pub fn changes(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    /// Starts to watch the files, unless that has begun. A router can be made before there is a runtime.
    pub fn start_reloading(&self) {
        let Some(updates) = self
            .server
            .updates
            .as_ref()
            .filter(|_| self.reloader.get().is_none())
        else {
            return;
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        self.reloader.get_or_init(|| {
            let (mut registries, server, catalog) =
                (updates.0(), self.server.clone(), self.catalog.clone());
            AbortOnDropHandle::new(runtime.spawn(erased(async move {
                while let Some(registry) = registries.next().await {
                    catalog.send_replace(Catalog::new(&server, &registry));
                }
            })))
        });
    }
}
