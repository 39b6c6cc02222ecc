//! The server over streamable HTTP. It keeps no session, so any replica can answer any request.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use rmcp::model::{ProtocolVersion, RequestId};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::asking::ByRequest;
use super::budget::Outgoing;
use super::call::Call;
use super::handler::Handler;
use super::message::{LIST_CHANGED, Message, Params, refusal};
use super::served::Served;
use super::{Server, batch};
use crate::ToolContext;
use crate::core::claims::all_scopes;
use crate::serve::server::{Admitted, Guard, HttpOptions, RequestHead, Site};

const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const SESSION: &str = "mcp-session-id";
/// What the session id of a client that can ask its user starts with. The id is all that is kept of `initialize`.
const CAN_ELICIT: &str = "elicitation-";
/// Proxies close a stream that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Endpoint {
    served: Arc<Served>,
    guard: Arc<Guard>,
    rmcp: StreamableHttpService<Handler, NeverSessionManager>,
}

/// `/mcp` behind the guards of `options`.
pub(super) fn site(server: Server, options: &HttpOptions, closing: &CancellationToken) -> Site {
    let served = Served::new(server, closing.clone());
    let registry = served.catalog().registry.clone();
    if !all_scopes(&registry).is_empty() && !options.has_issuer() {
        tracing::warn!(
            "without `--oauth-issuer`, only a caller whom the application gives claims can use the tools with `scopes`"
        );
    }
    // The guard in front checks the host, the origin and the size.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_max_request_body_bytes(usize::MAX);
    let handler = Handler {
        served: served.clone(),
        cx: ToolContext::new().with_only_scopes(Vec::new()),
    };
    let rmcp = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
    // An empty view, since the guard must not keep tools alive that have been reloaded.
    let guard = Guard::new(options, &registry.narrowed(Vec::new()));
    let open = guard.open_routes({
        let served = served.clone();
        move || all_scopes(&served.catalog().registry)
    });
    let runs = served.runs().clone();
    let endpoint = Arc::new(Endpoint {
        served,
        guard,
        rmcp,
    });
    let handle = move |request: Request| {
        let endpoint = endpoint.clone();
        async move {
            endpoint
                .guard
                .pass(request, |admitted| endpoint.answer(admitted))
                .await
        }
        .boxed()
    };
    let router = Router::new()
        .route("/mcp", any(handle.clone()))
        .route("/mcp/", any(handle.clone()));
    Site {
        router: router.merge(open),
        shortcut: Some(("/mcp", Box::new(handle))),
        runs,
    }
}

/// Whether the request's `Accept` allows `media_type`.
fn accepts(head: &RequestHead, media_type: &str) -> bool {
    let covers = |range: &[u8]| match range
        .split(|byte| *byte == b';')
        .next()
        .unwrap_or_default()
        .trim_ascii()
    {
        b"*/*" => true,
        [start @ .., b'*'] => media_type.as_bytes().starts_with(start),
        range => range.eq_ignore_ascii_case(media_type.as_bytes()),
    };
    let mut lines = head.0.headers.get_all(ACCEPT).iter().peekable();
    lines.peek().is_none()
        || lines.any(|line| line.as_bytes().split(|byte| *byte == b',').any(covers))
}

/// Whether the request's headers are those of a version with `initialize`.
fn is_earlier_version(head: &RequestHead) -> bool {
    let is_earlier = |version: &HeaderValue| {
        ProtocolVersion::KNOWN_VERSIONS
            .iter()
            .any(|known| version == known.as_str())
            && version.as_bytes() < ProtocolVersion::V_2026_07_28.as_str().as_bytes()
    };
    head.0.headers.get_all(VERSION).iter().all(is_earlier)
}

/// Whether the headers say of a call what its body does. If not, rmcp words the refusal.
fn agrees(head: &RequestHead, params: &Params<'_>) -> bool {
    if !params.has_version() {
        return params.name.is_some() && is_earlier_version(head);
    }
    params.is_self_contained()
        && head.only_value(VERSION) == Some(ProtocolVersion::V_2026_07_28.as_str())
        && head.header("mcp-method") == Some("tools/call")
        && head
            .header("mcp-name")
            .is_some_and(|name| Some(name) == params.name.as_deref())
}

fn json(line: impl Into<Outgoing>) -> Response {
    let line = line.into();
    let status = if line.is_bad_request {
        StatusCode::BAD_REQUEST
    } else {
        StatusCode::OK
    };
    let mut response = Response::new(Bytes::from_owner(line).into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// A response with an event for each of `lines`.
fn events(lines: impl Stream<Item = Outgoing> + Send + 'static) -> Response {
    let frames = stream::unfold(lines.boxed(), async |mut lines| {
        let frame = match tokio::time::timeout(KEEP_ALIVE, lines.next()).await {
            Ok(line) => [b"event: message\ndata: ", &line?.bytes[..], b"\n"].concat(),
            Err(_) => b":\n\n".into(),
        };
        Some((Ok::<_, Infallible>(frame), lines))
    });
    // The last is for nginx, which would else hold the events back.
    let headers = [
        (CONTENT_TYPE.as_str(), "text/event-stream"),
        (CACHE_CONTROL.as_str(), "no-cache"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(frames)).into_response()
}

impl Endpoint {
    async fn answer(&self, admitted: Admitted) -> Response {
        self.served.start_reloading();
        let Admitted { head, body, cx } = &admitted;
        if head.0.method == Method::GET && self.served.reloads() && is_earlier_version(head) {
            return self.changes();
        }
        let is_json = head
            .only_value(CONTENT_TYPE)
            .is_some_and(|own| own.starts_with("application/json"));
        let is_plain =
            head.0.method == Method::POST && is_json && accepts(head, "application/json");
        if is_plain && body.trim_ascii_start().starts_with(b"[") && is_earlier_version(head) {
            return match Box::pin(batch::answer(&self.served, body, cx, Some(head.parent()))).await
            {
                Ok(answers) => answers.map_or_else(|| StatusCode::ACCEPTED.into_response(), json),
                Err(error) => {
                    (StatusCode::BAD_REQUEST, json(refusal(None::<()>, &error))).into_response()
                }
            };
        }
        let message = Message::read(body)
            .ok()
            .filter(|own| is_plain && own.jsonrpc == "2.0");
        let Some(mut message) = message else {
            return Box::pin(self.by_rmcp(admitted)).await;
        };
        if message.is_response() {
            let is_taken = self.served.waiting.answer(&message, cx);
            let why = "no question of this caller's waits here; a proxy must send a session's requests to one replica";
            return if is_taken {
                StatusCode::ACCEPTED.into_response()
            } else {
                (StatusCode::BAD_REQUEST, why).into_response()
            };
        }
        let params = message.take_params().unwrap_or_default();
        let id = message.id.filter(|id| RequestId::deserialize(*id).is_ok());
        if let Some(id) = id.filter(|_| message.method == "tools/call" && agrees(head, &params)) {
            return match Call::new(&self.served, id, params, cx.clone(), Some(head.parent())) {
                Ok(call) => self.call(call, head).await,
                Err(error) => json(refusal(Some(id), &error)),
            };
        }
        let is_session = message.method == "initialize"
            && params.can_elicit()
            && (self.served.catalog().may_ask || self.served.reloads());
        let mut span = params.span(&message.method, None, Some(head.parent()));
        let mut response = Box::pin(self.by_rmcp(admitted)).await;
        span.end((!response.status().is_success()).then_some("invalid_request"));
        if is_session && let Ok(id) = format!("{CAN_ELICIT}{:032x}", fastrand::u128(..)).parse() {
            response.headers_mut().insert(SESSION, id);
        }
        response
    }

    async fn by_rmcp(&self, admitted: Admitted) -> Response {
        let takes_json = accepts(&admitted.head, "application/json");
        let mut request = admitted.into_request();
        request.headers_mut().remove(SESSION);
        // rmcp wants both to be named, although it answers with JSON.
        if takes_json {
            request.headers_mut().insert(
                ACCEPT,
                HeaderValue::from_static("application/json, text/event-stream"),
            );
        }
        self.rmcp.handle(request).await.into_response()
    }

    async fn call(&self, call: Call, head: &RequestHead) -> Response {
        if !call.is_open_to_its_caller() {
            return self.guard.lacking_scopes(call.tool().scopes());
        }
        let can_elicit = || {
            head.header(SESSION)
                .is_some_and(|id| id.starts_with(CAN_ELICIT))
        };
        if call.may_send_requests() && can_elicit() && accepts(head, "text/event-stream") {
            return Box::pin(self.call_that_may_ask(call)).await;
        }
        json(call.answer().await)
    }

    /// The answer as JSON; or, if a question comes first, a stream of the questions and then the answer.
    async fn call_that_may_ask(&self, call: Call) -> Response {
        let (outbox, mut questions) = mpsc::channel(1);
        let asker = ByRequest {
            outbox,
            waiting: self.served.waiting.clone(),
            closing: self.served.closing.clone(),
        };
        let mut answer = call.asking(asker).answer().boxed();
        let first = tokio::select! {
            biased;
            line = &mut answer => return json(line),
            Some(first) = questions.recv() => first,
        };
        let rest = stream::unfold(Some((answer, questions)), async |state| {
            let (mut answer, mut questions) = state?;
            tokio::select! {
                line = &mut answer => Some((line, None)),
                Some(question) = questions.recv() => Some((question, Some((answer, questions)))),
            }
        });
        events(stream::iter([first]).chain(rest))
    }

    /// The stream on which a client of an earlier version hears that the tools have changed.
    fn changes(&self) -> Response {
        let changes = stream::unfold(self.served.changes(), async |mut changes| {
            changes
                .changed()
                .await
                .ok()
                .map(|()| (Vec::from(LIST_CHANGED).into(), changes))
        });
        events(changes.take_until(self.served.closing.clone().cancelled_owned()))
    }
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
        super::site(server, options, &Default::default())
            .router
            .with_state(())
    }
}
