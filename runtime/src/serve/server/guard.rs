//! What a request passes before it reaches a server's routes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use subtle::ConstantTimeEq;

use super::body::BodyReader;
use super::refusal::HttpRefusal;
use super::{HttpOptions, RequestHead};
use crate::core::provenance::Starter;
use crate::serve::intake::Intake;
use crate::{Error, Limits, Registry, Result, ToolContext};

pub(crate) struct Guard {
    options: HttpOptions,
    registry: Registry,
    intake: Intake,
}

/// A request that has passed.
pub(crate) struct Admitted {
    pub head: RequestHead,
    pub body: Vec<u8>,
    pub cx: ToolContext,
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
            HttpRefusal::new(StatusCode::FORBIDDEN, message).into_response(),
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
            super::refusal::add_challenge(&mut response, challenge);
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
        let mut body = BodyReader::new(body);
        let cors_origin = self.cors_origin(&head);

        let admitted = match self.check_host_and_origin(&head) {
            Ok(()) if cors_origin.is_some() && head.0.method == Method::OPTIONS => {
                Err(preflight(&head))
            }
            Ok(()) => {
                let admitted = self.admit(&head, &mut body).await;
                admitted.map_err(HttpRefusal::into_response)
            }
            Err(refusal) => Err(refusal.into_response()),
        };
        let mut response = match admitted {
            Ok((cx, body)) => serve(Admitted { head, body, cx }).await,
            Err(response) => {
                // A client that sends `Expect` has not begun its body, and reading would invite it to.
                if head.header("expect").is_none() {
                    body.discard().await;
                }
                response
            }
        };
        if let Some(origin) = cors_origin {
            add_cors_headers(&mut response, origin);
        }
        response
    }

    /// The request's `Origin`, if the application has named it.
    fn cors_origin(&self, head: &RequestHead) -> Option<HeaderValue> {
        let origin = head.only_value(header::ORIGIN)?;
        if !self.options.lists_origin(origin) {
            return None;
        }
        HeaderValue::from_str(origin).ok()
    }

    fn check_host_and_origin(&self, head: &RequestHead) -> Result<(), HttpRefusal> {
        // HTTP/2, in an application's own server, has the host in the URI.
        let in_uri = head.0.uri.authority().map(|host| host.as_str());
        let host = head.only_value(header::HOST).or(in_uri);
        if !host.is_some_and(|host| self.options.allows_host(host)) {
            return Err(not_allowed("Host"));
        }
        if head.0.headers.contains_key(header::ORIGIN) {
            let origin = head.only_value(header::ORIGIN);
            if !origin.is_some_and(|origin| self.options.allows_origin(origin)) {
                return Err(not_allowed("Origin"));
            }
        }
        Ok(())
    }

    /// Authenticates the request, makes its context, and only then reads its body.
    async fn admit(
        &self,
        head: &RequestHead,
        body: &mut BodyReader,
    ) -> Result<(ToolContext, Vec<u8>), HttpRefusal> {
        self.check_shared_token(head)?;
        // A caller without claims has no scopes, since the shared token proves none.
        let cx = self.log_in(head).await?.with_only_scopes(Vec::new());
        let cx = cx.started_by(Starter::Client).with_registry(&self.registry);
        let limit = match self.options.max_body_bytes {
            Some(limit) => limit,
            None => self.registry.limits().message_bytes(),
        };
        Ok((cx, body.read(limit, &self.intake).await?))
    }

    fn check_shared_token(&self, head: &RequestHead) -> Result<(), HttpRefusal> {
        let Some(token) = &self.options.token else {
            return Ok(());
        };
        let given = head.bearer_token().unwrap_or_default().as_bytes();
        if given.is_empty() || !bool::from(given.ct_eq(token.expose().as_bytes())) {
            let message = "the request needs `Authorization: Bearer` with the server's token";
            return Err(HttpRefusal::unauthorized(message, "Bearer".into()));
        }
        Ok(())
    }

    /// The application's context for the request, with the claims of its token if the server has an issuer.
    async fn log_in(&self, head: &RequestHead) -> Result<ToolContext, HttpRefusal> {
        #[cfg(feature = "oauth")]
        if let Some(issuer) = &self.options.issuer {
            use super::oauth::Unverified;

            let Some(token) = head.bearer_token() else {
                let message = "the request needs a bearer token";
                return Err(HttpRefusal::unauthorized(message, issuer.challenge(&[])));
            };
            return match issuer.verify(token).await {
                Ok(claims) => Ok(issuer.log_in(self.application_context(head).await?, claims)),
                Err(Unverified::Invalid(why)) => {
                    let details = [("error", "invalid_token"), ("error_description", why)];
                    Err(HttpRefusal::unauthorized(why, issuer.challenge(&details)))
                }
                Err(Unverified::IssuerIsDown) => Err(HttpRefusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the issuer's keys cannot be fetched",
                )),
            };
        }
        Ok(self.application_context(head).await?)
    }

    async fn application_context(&self, head: &RequestHead) -> Result<ToolContext> {
        let Some(make) = &self.options.context else {
            return Ok(ToolContext::new());
        };
        let making = AssertUnwindSafe(async { make(head.clone()).await });
        match making.catch_unwind().await {
            Ok(made) => made,
            Err(_panic) => Err(Error::failed(
                "the server failed to make the request's context",
            )),
        }
    }
}

impl Admitted {
    /// The request again, with its context as an extension.
    #[cfg(feature = "gateway")]
    pub(crate) fn into_request(self) -> Request {
        let body = axum::body::Body::from(self.body);
        let mut request = Request::from_parts(Arc::unwrap_or_clone(self.head.0), body);
        request.extensions_mut().insert(self.cx);
        request
    }
}

fn not_allowed(header: &str) -> HttpRefusal {
    let flag = header.to_ascii_lowercase();
    let message =
        format!("this `{header}` is not allowed; the server's `--allow-{flag}` lets others in");
    HttpRefusal::new(StatusCode::FORBIDDEN, message)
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

fn add_cors_headers(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    let exposed = HeaderValue::from_static("www-authenticate, mcp-session-id");
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}
