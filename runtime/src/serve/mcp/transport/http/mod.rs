//! The server over streamable HTTP. It keeps no session, so any replica can answer any request.

mod headers;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::core::claims::all_scopes;
use crate::serve::mcp::Server;
use crate::serve::mcp::dispatch::{
    ClientPeer, DeferredAnswer, Dispatched, Dispatcher, Disposition, Incoming, Outgoing,
};
use crate::serve::server::{Admitted, Guard, HttpOptions, RequestHead};

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";
/// Proxies close a stream that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct McpRoute {
    dispatcher: Dispatcher,
    guard: Arc<Guard>,
}

/// `/mcp` behind the guards of `options`. Cancelling `closing` ends the streams that would otherwise stay open.
pub(in crate::serve::mcp) fn routes(
    server: Server,
    options: &HttpOptions,
    closing: CancellationToken,
) -> Router {
    let dispatcher = Dispatcher::new(server, closing);
    let registry = dispatcher.registry();
    if !all_scopes(&registry).is_empty() && !options.has_issuer() {
        tracing::warn!(
            "without `--oauth-issuer`, only a caller whom the application gives claims can use the tools with `scopes`"
        );
    }
    // The guard gets a view without tools, since it would keep them alive after a reload.
    let guard = Guard::new(options, &registry.narrowed(Vec::new()));
    let route = Arc::new(McpRoute { dispatcher, guard });
    let open_routes = route.guard.open_routes({
        let route = route.clone();
        move || all_scopes(&route.dispatcher.registry())
    });
    Router::new()
        .route("/mcp", any(handle))
        .route("/mcp/", any(handle))
        .with_state(route)
        .merge(open_routes)
}

async fn handle(State(route): State<Arc<McpRoute>>, request: Request) -> Response {
    let answer = |admitted| route.answer(admitted);
    route.guard.pass(request, answer).await
}

impl McpRoute {
    async fn answer(&self, admitted: Admitted) -> Response {
        let Admitted { head, body, cx } = admitted;
        if head.0.method != Method::POST {
            return self.notifications(&head);
        }
        if !headers::accepts(&head, JSON) {
            let why = "the request's `Accept` must allow application/json";
            return (StatusCode::NOT_ACCEPTABLE, why).into_response();
        }
        if !headers::has_json_body(&head) {
            let why = "the request's `Content-Type` must be application/json";
            return (StatusCode::UNSUPPORTED_MEDIA_TYPE, why).into_response();
        }

        let (outbox, messages) = mpsc::channel(1);
        let peer = ClientPeer {
            cx,
            handshake: headers::handshake(&head),
            outbox: headers::accepts(&head, EVENT_STREAM).then_some(outbox),
            // A client cancels a request by closing its connection, which drops this future.
            cancellations: None,
            trace: head.parent(),
            network: "tcp",
        };
        match self.dispatch(&head, &body, &peer) {
            Dispatched::Accepted => StatusCode::ACCEPTED.into_response(),
            Dispatched::Unsolicited => {
                let why = "no question of this caller's waits here; a proxy must send a session's requests to one replica";
                (StatusCode::BAD_REQUEST, why).into_response()
            }
            Dispatched::Answered(answer) => self.json(answer),
            Dispatched::Initialized(answer, handshake) => {
                let response = self.json(answer);
                if handshake.can_elicit && self.dispatcher.may_ask() {
                    let session = [(headers::SESSION, headers::new_session_id())];
                    return (session, response).into_response();
                }
                response
            }
            Dispatched::Deferred(answer) => self.json_or_events(answer, messages).await,
        }
    }

    fn dispatch(&self, head: &RequestHead, body: &[u8], peer: &ClientPeer<'_>) -> Dispatched {
        let incoming = match Incoming::read(body) {
            Ok(incoming) => incoming,
            Err(error) => return Dispatched::Answered(error),
        };
        match headers::check(head, &incoming) {
            Ok(()) => self.dispatcher.dispatch(incoming, peer),
            Err(rejection) => Dispatched::Answered(Outgoing::error(&incoming.id(), rejection)),
        }
    }

    /// A client that has sent `initialize` gets its notifications from a `GET`, if this server has any to send.
    fn notifications(&self, head: &RequestHead) -> Response {
        if head.0.method == Method::GET
            && headers::handshake(head).is_some()
            && let Some(notifications) = self.dispatcher.session_notifications()
        {
            return events(notifications);
        }
        (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")]).into_response()
    }

    /// Sends the answer as JSON. If another message comes first, such as a question, all go out as a stream of events.
    async fn json_or_events(
        &self,
        mut answer: DeferredAnswer,
        mut messages: mpsc::Receiver<Outgoing>,
    ) -> Response {
        let first = tokio::select! {
            biased;
            answer = &mut answer => {
                return match answer {
                    Some(answer) => self.json(answer),
                    None => StatusCode::ACCEPTED.into_response(),
                };
            }
            Some(first) = messages.recv() => first,
        };
        let rest = stream::unfold(Some((answer, messages)), async |unanswered| {
            let (mut answer, mut messages) = unanswered?;
            tokio::select! {
                biased;
                Some(message) = messages.recv() => Some((message, Some((answer, messages)))),
                answer = &mut answer => Some((answer?, None)),
            }
        });
        events(stream::iter([first]).chain(rest).boxed())
    }

    fn json(&self, answer: Outgoing) -> Response {
        let status = match &answer.disposition {
            Disposition::Served | Disposition::ToolFailed | Disposition::Refused => StatusCode::OK,
            Disposition::BadRequest => StatusCode::BAD_REQUEST,
            Disposition::UnknownMethod => StatusCode::NOT_FOUND,
            Disposition::LacksScopes(scopes) => return self.guard.lacking_scopes(scopes),
        };
        // The body owns the answer, which so counts against the budget until it has been written.
        let body = Body::from(Bytes::from_owner(answer));
        let content_type = [(CONTENT_TYPE, HeaderValue::from_static(JSON))];
        (status, content_type, body).into_response()
    }
}

/// A response with a server-sent event for each of `messages`.
fn events(messages: BoxStream<'static, Outgoing>) -> Response {
    let events = stream::unfold(messages, async |mut messages| {
        let pieces = match tokio::time::timeout(KEEP_ALIVE, messages.next()).await {
            Ok(Some(message)) => vec![
                Bytes::from("event: message\ndata: "),
                Bytes::from_owner(message),
                Bytes::from("\n\n"),
            ],
            Ok(None) => return None,
            Err(_silent) => vec![Bytes::from(":\n\n")],
        };
        Some((stream::iter(pieces), messages))
    });
    let headers = [
        (CONTENT_TYPE.as_str(), EVENT_STREAM),
        (CACHE_CONTROL.as_str(), "no-cache"),
        // Without this, nginx holds the events back.
        ("x-accel-buffering", "no"),
    ];
    let body = Body::from_stream(events.flatten().map(Ok::<_, Infallible>));
    (headers, body).into_response()
}

/// The server as a part of an application's own axum 0.8 router.
pub mod axum_0_8 {
    use crate::serve::mcp::Server;
    use crate::serve::server::HttpOptions;

    /// A router with the route `/mcp`, behind the guards of `options`, to `merge` or `nest`.
    ///
    /// Binding, health checks and shutdown are the application's. Each name or address under which
    /// it is reached, other than loopback, needs [`HttpOptions::allow_host`]. With OAuth, `merge` it, since
    /// clients look for `/.well-known` at the root.
    pub fn router<S: Clone + Send + Sync + 'static>(
        server: Server,
        options: &HttpOptions,
    ) -> axum::Router<S> {
        super::routes(server, options, Default::default()).with_state(())
    }
}
