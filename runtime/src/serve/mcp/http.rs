//! The server over stateless streamable HTTP.

use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::header::CONTENT_LENGTH;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::any_service;
use rmcp::model::CallToolResult;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Server;
use super::catalog::{Catalog, Handler};
use super::reply::Reply;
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
    (Router::new().route("/mcp", any_service(service).layer(from_fn(write_reply))), registry)
}

/// Takes a call's reply past rmcp, which would need a tree of it and would not say when it has been written.
#[derive(Clone, Default)]
pub(super) struct ReplySlot(Arc<Mutex<Option<Reply>>>);

impl ReplySlot {
    /// Gives the empty result that rmcp gets in its place.
    pub(super) fn fill(&self, reply: Reply) -> CallToolResult {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reply);
        CallToolResult::success(Vec::new())
    }
}

/// Puts the reply into rmcp's answer, which shows the request's id and the form that its version wants.
async fn write_reply(mut request: Request, next: Next) -> Response {
    #[derive(Deserialize)]
    struct Answer {
        id: Box<RawValue>,
        result: Value,
    }

    let slot = ReplySlot::default();
    request.extensions_mut().insert(slot.clone());
    let response = next.run(request).await;
    let Some(reply) = slot.0.lock().unwrap_or_else(PoisonError::into_inner).take() else { return response };
    let (mut head, body) = response.into_parts();
    let mut body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    if let Ok(Answer { id, result }) = serde_json::from_slice(&body) {
        body = Bytes::from_owner(reply.into_line(&id, result.get("resultType").is_some()));
        head.headers.remove(CONTENT_LENGTH);
    }
    Response::from_parts(head, Body::from(body))
}

/// The server as a part of an application's own axum 0.8 router.
pub mod axum_0_8 {
    use crate::serve::mcp::Server;
    use crate::serve::server::HttpOptions;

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
