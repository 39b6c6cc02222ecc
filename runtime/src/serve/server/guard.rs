//! What a request passes before it reaches a server's routes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{FutureExt, StreamExt};
use serde_json::{Map, Value, json};
use subtle::ConstantTimeEq;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::{HttpOptions, Intake, RequestHead};
use crate::core::provenance::Starter;
use crate::{Error, ErrorKind, Limits, Registry, ToolContext};

/// The time that a client has to send its body.
const BODY_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Guard {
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

/// A request that has passed.
pub(crate) struct Admitted {
    pub head: RequestHead,
    pub body: Vec<u8>,
    pub cx: ToolContext,
}

struct Refusal(StatusCode, String, Option<String>);

/// A refusal with no `WWW-Authenticate`.
fn refusal(status: StatusCode, message: impl Into<String>) -> Refusal {
    Refusal(status, message.into(), None)
}

impl Limits {
    /// The size of a message that holds the largest arguments.
    pub(crate) fn message_bytes(&self) -> usize {
        self.argument_bytes.saturating_add(64 << 10)
    }
}

impl Guard {
    /// The guard of a server whose contexts use `registry`.
    pub(crate) fn new(options: &HttpOptions, registry: &Registry) -> Arc<Self> {
        Arc::new(Self {
            options: options.clone(),
            registry: registry.clone(),
            intake: Intake::default(),
        })
    }

    /// The routes that tell clients where to get a token, with the `scopes` to ask for.
    #[allow(unused_variables, reason = "OAuth is optional")]
    pub(crate) fn open_routes(
        &self,
        scopes: impl Fn() -> Vec<String> + Clone + Send + Sync + 'static,
    ) -> Router {
        #[cfg(feature = "oauth")]
        if let Some(issuer) = &self.options.issuer {
            return issuer.routes(scopes);
        }
        Router::new()
    }

    /// The answer to a caller whose token lacks one of `scopes`.
    #[cfg(feature = "mcp-server")]
    pub(crate) fn lacking_scopes(&self, scopes: &[String]) -> Response {
        let message = format!(
            "this tool needs a token with the scope `{}`",
            scopes.join(" ")
        );
        self.asking_for_scopes(
            refusal(StatusCode::FORBIDDEN, message).into_response(),
            scopes,
        )
    }

    /// `response` with the challenge by which a client can ask the issuer for `scopes`, if there is an issuer.
    #[allow(unused_variables, unused_mut, reason = "OAuth is optional")]
    pub(crate) fn asking_for_scopes(&self, mut response: Response, scopes: &[String]) -> Response {
        #[cfg(feature = "oauth")]
        if let Some(issuer) = &self.options.issuer {
            let scope = issuer.scopes_to_request(scopes).join(" ");
            let challenge = issuer.challenge(&[("error", "insufficient_scope"), ("scope", &scope)]);
            if let Ok(challenge) = HeaderValue::try_from(challenge) {
                response
                    .headers_mut()
                    .insert(header::WWW_AUTHENTICATE, challenge);
            }
        }
        response
    }

    /// Refuses `request`, or has `serve` answer it.
    pub(crate) async fn pass<F>(
        &self,
        request: Request,
        serve: impl FnOnce(Admitted) -> F,
    ) -> Response
    where
        F: Future<Output = Response>,
    {
        let (parts, body) = request.into_parts();
        let head = RequestHead(Arc::new(parts));
        let listed = head
            .only_value(header::ORIGIN)
            .filter(|origin| self.options.lists_origin(origin));
        let cors = listed.and_then(|origin| HeaderValue::from_str(origin).ok());
        let (announced, mut body) = (body.size_hint().lower(), body.into_data_stream());

        let admitted = match self.check_site(&head) {
            Ok(()) if cors.is_some() && head.0.method == Method::OPTIONS => Err(preflight(&head)),
            Ok(()) => self
                .admit(&head, announced, &mut body)
                .await
                .map_err(Refusal::into_response),
            Err(refused) => Err(refused.into_response()),
        };
        let mut response = match admitted {
            Ok((
                cx,
                Whole {
                    bytes: body,
                    room: _room,
                },
            )) => serve(Admitted { head, body, cx }).await,
            Err(response) => {
                // A client that is still writing would see a reset in place of the reason.
                if head.header("expect").is_none() {
                    let rest = async { while let Some(Ok(_)) = body.next().await {} };
                    let _ = timeout(Duration::from_secs(2), rest).await;
                }
                response
            }
        };
        if let Some(origin) = cors {
            let headers = response.headers_mut();
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            let exposed = HeaderValue::from_static("www-authenticate, mcp-session-id");
            headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
            headers.append(header::VARY, HeaderValue::from_static("origin"));
        }
        response
    }
}

impl Admitted {
    /// The request again, with its context as an extension.
    pub(crate) fn into_request(self) -> Request {
        let mut request =
            Request::from_parts(Arc::unwrap_or_clone(self.head.0), Body::from(self.body));
        request.extensions_mut().insert(self.cx);
        request
    }
}

fn preflight(head: &RequestHead) -> Response {
    let headers = head
        .header("access-control-request-headers")
        .unwrap_or_default();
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
            let message = format!(
                "this `{what}` is not allowed; the server's `--allow-{flag}` lets others in"
            );
            Err(refusal(StatusCode::FORBIDDEN, message))
        };
        // HTTP/2, in an application's own server, has the host in the URI.
        let host =
            head.only_value(header::HOST)
                .or(head.0.uri.authority().map(|host| host.as_str()));
        if !host.is_some_and(|host| self.options.allows_host(host)) {
            return refuse("Host");
        }
        let is_allowed = || {
            head.only_value(header::ORIGIN)
                .is_some_and(|origin| self.options.allows_origin(origin))
        };
        if head.0.headers.contains_key(header::ORIGIN) && !is_allowed() {
            refuse("Origin")
        } else {
            Ok(())
        }
    }

    /// The claims of the request's token, if the server has an issuer.
    #[allow(unused_variables, reason = "OAuth is optional")]
    async fn claims(&self, head: &RequestHead) -> Result<Option<Arc<Map<String, Value>>>, Refusal> {
        #[cfg(feature = "oauth")]
        if let Some(issuer) = &self.options.issuer {
            use super::oauth::Unverified;
            let unauthorized = |why: &str, more: &[_]| {
                Refusal(
                    StatusCode::UNAUTHORIZED,
                    why.into(),
                    Some(issuer.challenge(more)),
                )
            };
            let token = head
                .bearer_token()
                .ok_or_else(|| unauthorized("the request needs a bearer token", &[]))?;
            return issuer
                .verify(token)
                .await
                .map(Some)
                .map_err(|why| match why {
                    Unverified::Invalid(why) => unauthorized(
                        why,
                        &[("error", "invalid_token"), ("error_description", why)],
                    ),
                    Unverified::IssuerIsDown => refusal(
                        StatusCode::SERVICE_UNAVAILABLE,
                        "the issuer's keys cannot be fetched",
                    ),
                });
        }
        Ok(None)
    }

    #[allow(unused_variables, unused_mut, reason = "OAuth is optional")]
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
                return Err(Refusal(
                    StatusCode::UNAUTHORIZED,
                    message.into(),
                    Some("Bearer".into()),
                ));
            }
        }
        let claims = self.claims(head).await?;
        let mut cx = match &self.options.context {
            Some(make) => {
                let made = AssertUnwindSafe(async { make(head.clone()).await })
                    .catch_unwind()
                    .await;
                made.unwrap_or_else(|_| {
                    Err(Error::failed(
                        "the server failed to make the request's context",
                    ))
                })?
            }
            None => ToolContext::new(),
        };
        #[cfg(feature = "oauth")]
        if let Some((issuer, claims)) = self.options.issuer.as_ref().zip(claims) {
            cx = issuer.log_in(cx, claims);
        }
        // The shared token proves no scope.
        let cx = cx.with_only_scopes(Vec::new()).started_by(Starter::Client);
        let limit = self
            .options
            .max_body_bytes
            .unwrap_or_else(|| self.registry.limits().message_bytes());
        let too_large = || {
            refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the request is over the limit of {limit} bytes"),
            )
        };
        let announced = usize::try_from(announced)
            .ok()
            .filter(|bytes| *bytes <= limit)
            .ok_or_else(too_large)?;
        let mut whole = Whole {
            bytes: Vec::new(),
            room: self.intake.admit(announced).await,
        };
        let read = async {
            while let Some(chunk) = body.next().await {
                let chunk =
                    chunk.map_err(|_| refusal(StatusCode::BAD_REQUEST, "the body broke off"))?;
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
        let slow = |_| {
            refusal(
                StatusCode::REQUEST_TIMEOUT,
                format!("the body took longer than {BODY_TIME:?}"),
            )
        };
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
        refusal(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, message, challenge) = self;
        tracing::debug!("refused a request: {message}");
        // OpenAI's clients find the message in this shape, and MCP's show the whole body.
        let mut response = (status, Json(json!({"error": {"message": message}}))).into_response();
        if let Some(challenge) = challenge.and_then(|text| HeaderValue::try_from(text).ok()) {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
