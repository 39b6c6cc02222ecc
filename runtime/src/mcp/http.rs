//! The server over stateless streamable HTTP.

use std::sync::Arc;

use axum::Router;
use axum::routing::any_service;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::Server;
use super::catalog::{Catalog, Handler};
use crate::{Registry, ToolContext};

/// `/mcp` with no guard yet, and the registry that it serves.
pub(super) fn routes(server: Server) -> (Router, Registry) {
    let handler = Handler { catalog: Catalog::new(server), cx: ToolContext::new() };
    let registry = handler.catalog.registry.clone();
    // The guard in front checks the host, the origin and the size.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_max_request_body_bytes(usize::MAX);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    (Router::new().route("/mcp", any_service(service)), registry)
}

/// The server as a part of an application's own axum 0.8 router.
pub mod axum_0_8 {
    use crate::mcp::Server;
    use crate::server::HttpOptions;

    /// A router with the route `/mcp`, behind the guards of `options`, to `merge` or `nest`.
    ///
    /// Binding, health checks and shutdown are the application's. Each name or address under which
    /// it is reached, other than loopback, needs [`HttpOptions::allow_host`].
    pub fn router<S: Clone + Send + Sync + 'static>(
        server: Server,
        options: &HttpOptions,
    ) -> axum::Router<S> {
        let (routes, registry) = super::routes(server);
        options.guard(routes, &registry).with_state(())
    }
}
