//! One request of a call: its attempts, redirects, and the leases of addresses.

use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Method, Request, Response, StatusCode};
use toolwright_plan::Http;

use super::addressing::{self, HeldLease};
use super::oauth::Token;
use super::request::Extras;
use super::routing::Address;
use super::{Prepared, error_body};
use crate::client::{self, MAX_REDIRECTS, Peer, Retries, Route};
use crate::core::call::Invocation;
use crate::source::arguments::Arguments;
use crate::trace::{Operation, Sort, Span};
use crate::{Error, ErrorKind, Result};

/// Makes a `T` of a 2xx reply and its body.
pub(super) trait Read<T>:
    Fn(&Exchange<'_>, &Response, &[u8]) -> Result<T> + Copy + Send + Sync
{
}

impl<T, F: Fn(&Exchange<'_>, &Response, &[u8]) -> Result<T> + Copy + Send + Sync> Read<T> for F {}

/// A failed attempt.
struct Setback {
    error: Error,
    /// Whether another attempt may work.
    is_transient: bool,
    retry_after: Option<Duration>,
}

impl Setback {
    fn in_transit(error: Error) -> Self {
        Self {
            is_transient: matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout),
            ..error.into()
        }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self {
            error,
            is_transient: false,
            retry_after: None,
        }
    }
}

/// One request.
#[derive(Clone, Copy)]
pub(super) struct Exchange<'a> {
    pub http: &'a Http,
    pub prepared: &'a Prepared,
    pub call: &'a Invocation<'a>,
    pub extras: Extras<'a>,
}

fn send(
    mut request: Request,
    address: Option<&Address>,
) -> Result<impl Future<Output = reqwest::Result<Response>> + use<>> {
    let route = match address {
        Some(address) => address.redirect(&mut request),
        None if request.url().scheme() == "http" => Route::Plain,
        None => Route::Direct,
    };
    Ok(client::routed(&route)?.execute(request))
}

/// `request` with the headers that make the server's span a child of ours.
fn traced(mut request: Request, span: &Span) -> Request {
    for (name, value) in span.headers() {
        request
            .headers_mut()
            .extend(HeaderName::try_from(name).ok().zip(value.parse().ok()));
    }
    request
}

impl Exchange<'_> {
    /// Sends the request with an OAuth token, and once more with a new one if the API refuses that.
    pub(super) async fn with_token<T>(
        &self,
        held: &mut Option<HeldLease>,
        read: impl Read<T>,
    ) -> Result<T> {
        let Some(tokens) = &self.prepared.tokens else {
            return self.attempts(held, read).await;
        };
        let mut refused = None;
        loop {
            let token = tokens.get(refused.as_ref(), self.call.timeout).await?;
            let refused_token = refused.as_ref().map(|refused: &Token| &*refused.text);
            let extras = Extras {
                token: Some(&token.text),
                refused_token,
                ..self.extras
            };
            let exchange = Exchange { extras, ..*self };
            match exchange.attempts(held, read).await {
                // A refusal that comes after a redirect does not say that the request was not carried out.
                Err(error) if error.may_have_been_applied() && !self.http.is_idempotent() => {
                    return Err(error);
                }
                Err(error) if token.may_have_ended(&error) && refused.is_none() => {
                    refused = Some(token)
                }
                result => return result,
            }
        }
    }

    /// The most bytes of a reply.
    pub(super) fn limit(&self) -> usize {
        let own = self
            .http
            .max_bytes
            .map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        own.unwrap_or(self.call.limits.result_bytes)
    }

    pub(super) async fn attempts<T>(
        &self,
        held: &mut Option<HeldLease>,
        read: impl Read<T>,
    ) -> Result<T> {
        let mut retries = Retries::new(self.prepared.retries, self.call.timeout);
        loop {
            let mut span = Span::start(|| self.operation());
            let attempted = self.attempt(held, read, &mut span).await;
            span.end(
                attempted
                    .as_ref()
                    .err()
                    .map(|setback| setback.error.kind().as_str()),
            );
            let setback = match attempted {
                Ok(datum) => return Ok(datum),
                Err(setback) => setback,
            };
            let error = self.with_doubt(setback.error);
            if let Some(held) = held.take() {
                held.end(Some(&error));
            }
            if !(setback.is_transient && Box::pin(retries.wait(setback.retry_after)).await) {
                return Err(match retries.attempts() {
                    1 => error,
                    many => {
                        error.reworded(format_args!("after {many} attempts, {}", error.message()))
                    }
                });
            }
        }
    }

    /// The host is told as it is written, since a variable's value may be a secret, and a path has arguments.
    fn operation(&self) -> Operation {
        let method = self.http.method.as_str();
        let operation =
            Operation::new(Sort::HttpAttempt, method).with("http.request.method", method);
        let written = self.prepared.peer.written_host();
        match written
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
        {
            Some((host, port)) => operation
                .with("server.address", host)
                .with("server.port", port),
            None => operation.with("server.address", written),
        }
    }

    async fn attempt<T>(
        &self,
        held: &mut Option<HeldLease>,
        read: impl Read<T>,
        span: &mut Span,
    ) -> Result<T, Setback> {
        let (mut sent, address) = match &self.http.addressing {
            Some(resolver) => {
                let (request, address) = Box::pin(self.addressed(resolver, held)).await?;
                (
                    send(traced(request, span), Some(&address))?,
                    Some(Box::new(address)),
                )
            }
            None => (send(traced(self.request()?, span), None)?, None),
        };
        let mut hops = Vec::new();
        // An attempt that is refused says nothing of an earlier one that got no answer.
        let (effect, was_sent) = (self.call.effect, self.call.effect.is_sent());
        effect.set_sent(!self.call.tool.is_read_only());
        let mut response = loop {
            let response = sent.await.map_err(|error| {
                if hops.is_empty() && (error.is_connect() || error.is_builder()) {
                    effect.set_sent(was_sent);
                }
                Setback::in_transit(self.peer().transport_error(&error))
            })?;
            if let Some(held) = held {
                held.status = Some(response.status().as_u16());
            }
            if response.status().is_success() {
                span.set_status_code(response.status().as_u16());
                break response;
            }
            let Some(next) = self
                .follow(&response, &mut hops)?
                .map(|next| send(next, address.as_deref()))
            else {
                let status = response.status();
                span.set_status_code(status.as_u16());
                if hops.is_empty()
                    && (status.is_client_error() || status == StatusCode::SERVICE_UNAVAILABLE)
                {
                    effect.set_sent(was_sent);
                }
                return Err(Box::pin(self.refused(response, was_sent)).await);
            };
            sent = next?;
        };

        let body = client::read_body(&mut response, self.limit()).await;
        let body = body.map_err(|fault| Setback::in_transit(self.peer().body_error(fault)))?;
        Ok(read(self, &response, &body)?)
    }

    async fn addressed(
        &self,
        resolver: &str,
        held: &mut Option<HeldLease>,
    ) -> Result<(Request, Address)> {
        let request = self.request()?;
        let lease = addressing::lease(self.call.cx.registry(), resolver, request.url()).await;
        let lease = lease.map_err(|error| self.blanked(&error))?;
        let address = Address::parse(held.insert(HeldLease::begin(lease)).address(), resolver)?;
        Ok((request, address))
    }

    pub(super) fn request(&self) -> Result<Request> {
        self.prepared.request.fill(
            self.http,
            Arguments::of(self.call),
            self.call.cx,
            self.extras,
        )
    }

    /// The request that a redirect within the origin asks for. `hops` holds the redirects so far.
    fn follow(
        &self,
        response: &Response,
        hops: &mut Vec<(StatusCode, String)>,
    ) -> Result<Option<Request>> {
        let location = response
            .headers()
            .get(LOCATION)
            .filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308));
        let Some(location) = location else {
            return Ok(None);
        };
        let failed = |what| self.prepared.peer.error(ErrorKind::Failed, what);
        if hops.len() == MAX_REDIRECTS {
            return Err(failed("redirected the request too many times"));
        }
        hops.push((
            response.status(),
            String::from_utf8_lossy(location.as_bytes()).into_owned(),
        ));
        // Replayed from the start, so that a call with no redirect keeps no copy of its request.
        let mut request = self.request()?;
        for (status, location) in hops {
            let mut next = request
                .url()
                .join(location)
                .map_err(|_| failed("redirected the request to an invalid URL"))?;
            if next.origin() != request.url().origin() {
                return Ok(None);
            }
            let _ = (next.set_username(""), next.set_password(None));
            *request.url_mut() = next;
            let becomes_get = match status.as_u16() {
                301 | 302 => request.method() == Method::POST,
                303 => request.method() != Method::HEAD,
                _ => false,
            };
            if becomes_get {
                (*request.method_mut(), *request.body_mut()) = (Method::GET, None);
                request.headers_mut().remove(CONTENT_TYPE);
                request.headers_mut().remove(CONTENT_LENGTH);
            }
        }
        Ok(Some(request))
    }

    /// `error`, which says so if this attempt or an earlier one may have been carried out.
    fn with_doubt(&self, error: Error) -> Error {
        if self.call.effect.is_sent() {
            error.with_unknown_outcome(Error::CHECK_BEFORE_REPEATING)
        } else {
            error
        }
    }

    /// `was_sent` tells whether an earlier attempt may have been carried out.
    async fn refused(&self, response: Response, was_sent: bool) -> Setback {
        let is_transient = client::is_transient(response.status());
        let (peer, limit) = (self.peer(), self.limit().min(error_body::MOST_BYTES));
        let error = match peer.status_error_and_text(response, limit).await {
            (error, Some(reply)) => error_body::attach(error, &reply, self.http, &peer),
            (error, None) => error,
        };
        let retry_after = error.facts().retry_after;
        if self.is_still_running(&error, was_sent, retry_after.is_some()) {
            self.call.effect.set_sent(!self.call.tool.is_read_only());
            return Setback {
                error,
                is_transient: true,
                retry_after,
            };
        }
        Setback {
            error,
            is_transient,
            retry_after,
        }
    }

    /// Whether `error` says that a request with this idempotency key has not ended yet. APIs say so with a 409,
    /// which is also what they answer to a request that conflicts with their data.
    fn is_still_running(&self, error: &Error, was_sent: bool, asks_to_wait: bool) -> bool {
        let Some(key) = self
            .http
            .idempotency_key
            .as_ref()
            .filter(|_| error.status() == Some(409))
        else {
            return false;
        };
        let message = error
            .message()
            .to_ascii_lowercase()
            .replace(['_', '-'], " ");
        if was_sent || message.contains("idempoten") {
            return true;
        }
        // A key that is made from arguments may have been sent by another call.
        let says_so = [
            "in progress",
            "in flight",
            "outstanding",
            "still running",
            "processing",
        ];
        !key.is_generated && (asks_to_wait || says_so.iter().any(|words| message.contains(words)))
    }

    fn blanked(&self, error: &Error) -> Error {
        self.peer().secrets.blank_error(error)
    }

    /// The server with all that this call's errors must not repeat. Only a failure pays for gathering it.
    #[cold]
    pub(super) fn peer(&self) -> Peer {
        let mut peer = self.prepared.peer.clone();
        Arguments::of(self.call).hide(&mut peer.secrets);
        self.extras
            .refused_token
            .into_iter()
            .for_each(|token| peer.secrets.add(token));
        if let Ok(request) = self.request() {
            peer.secrets.add_url(request.url());
            super::credentials::hide_headers(
                request.headers(),
                self.http,
                self.call.params(),
                &mut peer.secrets,
            );
        }
        peer
    }
}
