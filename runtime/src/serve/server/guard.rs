//! What a request passes before it reaches a server's routes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::{HttpOptions, Intake, RequestHead};
use crate::{Error, ErrorKind, Limits, Registry, ToolContext};

/// The time that a client has to send its body.
const BODY_TIME: Duration = Duration::from_secs(30);

struct Guard {
    options: HttpOptions,
    registry: Registry,
    intake: Intake,
}

/// A body that has been read whole.
#[derive(Default)]
struct Whole {
    bytes: Vec<u8>,
    room: Option<OwnedSemaphorePermit>,
}

struct Refusal(StatusCode, String);

impl Limits {
    /// The size of a message that holds the largest arguments.
    pub(crate) fn message_bytes(&self) -> usize {
        self.argument_bytes.saturating_add(64 << 10)
    }
}

impl HttpOptions {
    /// Puts the guards before `routes`. A handler finds the request's context, which uses
    /// `registry`, as `Extension<ToolContext>`, and a body that has been read whole.
    pub(crate) fn guard(&self, routes: Router, registry: &Registry) -> Router {
        let guard =
            Arc::new(Guard { options: self.clone(), registry: registry.clone(), intake: Intake::default() });
        // Not `layer`, which would also guard the fallback of a router that this one is merged into.
        routes.route_layer(DefaultBodyLimit::disable()).route_layer(from_fn_with_state(guard, pass))
    }
}

async fn pass(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let head = RequestHead(Arc::new(parts));
    let listed = head.header("origin").filter(|origin| guard.options.lists_origin(origin));
    let cors = listed.and_then(|origin| HeaderValue::from_str(origin).ok());
    let (announced, mut body) = (body.size_hint().lower(), body.into_data_stream());

    let mut response = match guard.check_site(&head) {
        Ok(()) if cors.is_some() && head.0.method == Method::OPTIONS => preflight(&head),
        site => match async {
            site?;
            guard.admit(&head, announced, &mut body).await
        }
        .await
        {
            Ok((cx, Whole { bytes: body, room: _room })) => {
                let mut request = Request::from_parts(Arc::unwrap_or_clone(head.0), Body::from(body));
                request.extensions_mut().insert(cx);
                next.run(request).await
            }
            Err(refusal) => {
                // A client that is still writing would see a reset in place of the reason.
                if head.header("expect").is_none() {
                    let rest = async { while let Some(Ok(_)) = body.next().await {} };
                    let _ = timeout(Duration::from_secs(2), rest).await;
                }
                refusal.into_response()
            }
        },
    };
    if let Some(origin) = cors {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        response.headers_mut().append(header::VARY, HeaderValue::from_static("origin"));
    }
    response
}

fn preflight(head: &RequestHead) -> Response {
    let headers = head.header("access-control-request-headers").unwrap_or_default();
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, headers),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}

impl Guard {
    fn check_site(&self, head: &RequestHead) -> Result<(), Refusal> {
        let refuse = |what: &str| {
            let flag = what.to_ascii_lowercase();
            let message =
                format!("this `{what}` is not allowed; the server's `--allow-{flag}` lets others in");
            Err(Refusal(StatusCode::FORBIDDEN, message))
        };
        // HTTP/2, in an application's own server, has the host in the URI.
        let host = head.header("host").or(head.0.uri.authority().map(|host| host.as_str()));
        if !host.is_some_and(|host| self.options.allows_host(host)) {
            return refuse("Host");
        }
        let is_allowed = head.header("origin").is_some_and(|origin| self.options.allows_origin(origin));
        if head.0.headers.contains_key(header::ORIGIN) && !is_allowed { refuse("Origin") } else { Ok(()) }
    }

    async fn admit(
        &self,
        head: &RequestHead,
        announced: u64,
        body: &mut BodyDataStream,
    ) -> Result<(ToolContext, Whole), Refusal> {
        if let Some(token) = &self.options.token {
            let given = head.bearer_token().unwrap_or_default().as_bytes();
            if given.is_empty() || !bool::from(given.ct_eq(token.expose().as_bytes())) {
                let message = "the request needs `Authorization: Bearer` with the server's token";
                return Err(Refusal(StatusCode::UNAUTHORIZED, message.into()));
            }
        }
        let cx = match &self.options.context {
            Some(make) => {
                let made = AssertUnwindSafe(async { make(head.clone()).await }).catch_unwind().await;
                made.unwrap_or_else(|_| {
                    Err(Error::failed("the server failed to make the request's context"))
                })?
            }
            None => ToolContext::new(),
        };
        let limit = self.options.max_body_bytes.unwrap_or_else(|| self.registry.limits().message_bytes());
        let too_large = || {
            Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the request is over the limit of {limit} bytes"))
        };
        let announced =
            usize::try_from(announced).ok().filter(|bytes| *bytes <= limit).ok_or_else(too_large)?;
        let mut whole = Whole { bytes: Vec::new(), room: self.intake.admit(announced).await };
        let read = async {
            while let Some(chunk) = body.next().await {
                let chunk =
                    chunk.map_err(|_| Refusal(StatusCode::BAD_REQUEST, "the body broke off".into()))?;
                if whole.bytes.len() + chunk.len() > limit {
                    return Err(too_large());
                }
                whole.bytes.extend_from_slice(&chunk);
                // A body that announced no length may go on to the limit.
                if whole.room.is_none() && whole.bytes.len() > Intake::SMALL {
                    whole.room = self.intake.admit(limit).await;
                }
            }
            Ok(())
        };
        let slow =
            |_| Refusal(StatusCode::REQUEST_TIMEOUT, format!("the body took longer than {BODY_TIME:?}"));
        timeout(BODY_TIME, read).await.map_err(slow)??;
        Ok((cx.with_registry(&self.registry), whole))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Denied => StatusCode::FORBIDDEN,
            ErrorKind::InvalidArguments => StatusCode::BAD_REQUEST,
            ErrorKind::Unavailable | ErrorKind::Timeout => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        tracing::debug!("refused a request: {message}");
        // OpenAI's clients find the message in this shape, and MCP's show the whole body.
        let mut response = (status, Json(json!({"error": {"message": message}}))).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
