//! Runs HTTP tools.

pub mod addressing;
mod body;
mod cookies;
mod credentials;
mod direct;
mod error_body;
mod exchange;
mod header;
mod oauth;
mod pages;
mod reply;
mod request;
mod routing;
mod style;
mod url;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::Response;
use toolwright_plan::{Auth, Http};

use self::addressing::HeldLease;
use self::credentials::Sent;
use self::exchange::Exchange;
use self::oauth::Tokens;
use self::reply::Reader;
use self::request::{Blueprint, Extras};
use crate::Result;
use crate::client::Peer;
use crate::core::call::{Invocation, PlannedSource, prepare_once, unset_variable, within};
use crate::core::resources::Resources;
use crate::value::Datum;

/// What is worked out once for a tool.
struct Prepared {
    request: Blueprint,
    reader: Reader,
    peer: Peer,
    credentials: Sent,
    /// How often a request may be sent again.
    retries: u32,
    tokens: Option<Arc<Tokens>>,
}

/// An `http` tool.
pub(crate) struct HttpSource {
    http: Http,
    prepared: std::sync::OnceLock<Prepared>,
}

impl HttpSource {
    pub fn new(http: Http) -> Self {
        Self {
            http,
            prepared: std::sync::OnceLock::new(),
        }
    }
}

impl PlannedSource for HttpSource {
    fn run<'a>(&'a self, mut call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(async move { run(self, &mut call).await })
    }

    /// Each page has a key of its own.
    fn is_idempotent(&self) -> bool {
        self.http.is_idempotent() && self.http.paginate.is_none()
    }

    fn has_own_limit(&self) -> bool {
        let pages = self.http.paginate.as_ref();
        self.http.max_bytes.is_some() || pages.is_some_and(|pages| pages.states_max_items)
    }

    fn default_timeout(&self, limits: &crate::Limits) -> Duration {
        limits.http_timeout
    }

    fn obstacle(&self, _: &Resources, _: &crate::Registry) -> Option<String> {
        let headers = self.http.headers.iter().map(|(_, value)| value);
        let auth = self.http.auth.iter().flat_map(Auth::templates);
        unset_variable([&self.http.url].into_iter().chain(headers).chain(auth))
    }
}

/// Makes the call within its time limit.
///
/// What is rare is boxed, to keep this future under 1 KiB: glibc takes a lock for larger blocks, which workers fight over.
async fn run(source: &HttpSource, call: &mut Invocation<'_>) -> Result<Datum> {
    let http = &source.http;
    let prepared = prepare_once(&source.prepared, || {
        let mut peer = Peer::at("the server", &http.url);
        let grant = http.auth.iter().find_map(|auth| {
            if let Auth::OAuth2(grant) = auth {
                Some(grant)
            } else {
                None
            }
        });
        Ok(Prepared {
            request: Blueprint::new(http, call.params(), &mut peer.secrets)?,
            reader: Reader::new(http)?,
            peer,
            credentials: Sent::of(http, call.params())?,
            retries: if http.is_idempotent() {
                http.retries
            } else {
                0
            },
            tokens: grant
                .map(|grant| Tokens::of(grant, call.resources))
                .transpose()?,
        })
    })?;
    call.effect.set_sent(false);
    // Kept outside the time limit, so that a lease can tell a time-out from a caller that left.
    let mut held = None;
    let timeout = Some(call.timeout);
    let result =
        if http.paginate.is_some() || http.idempotency_key.is_some() || prepared.tokens.is_some() {
            Box::pin(within(timeout, elaborate(http, prepared, call, &mut held))).await
        } else {
            let exchange = Exchange {
                http,
                prepared,
                call,
                extras: Extras::default(),
            };
            within(timeout, pin!(exchange.attempts(&mut held, read_whole))).await
        };
    if let Some(held) = held {
        held.end(result.as_ref().err());
    }
    result
}

fn read_whole(exchange: &Exchange<'_>, response: &Response, body: &[u8]) -> Result<Datum> {
    let datum = exchange
        .prepared
        .reader
        .read(exchange.http, response, body, &|| exchange.peer())?;
    let mut result = match reply::headers(exchange.http, response) {
        Some(headers) => Datum::Record(vec![datum, headers]),
        None => datum,
    };
    exchange.prepared.credentials.blank(exchange, &mut result);
    Ok(result)
}

/// A call that has a token, an idempotency key or pages.
async fn elaborate(
    http: &Http,
    prepared: &Prepared,
    call: &mut Invocation<'_>,
    held: &mut Option<HeldLease>,
) -> Result<Datum> {
    if let Some(paginate) = &http.paginate {
        return pages::gather(http, paginate, prepared, call, held).await;
    }
    let key = generates_keys(http)
        .then(|| idempotency_key(call))
        .transpose()?;
    let extras = Extras {
        idempotency_key: key.as_deref(),
        ..Extras::default()
    };
    Exchange {
        http,
        prepared,
        call,
        extras,
    }
    .with_token(held, read_whole)
    .await
}

fn generates_keys(http: &Http) -> bool {
    http.idempotency_key
        .as_ref()
        .is_some_and(|key| key.is_generated)
}

/// A new UUID, which all attempts of one request share. It is random, unless the context derives its ids.
fn idempotency_key(call: &Invocation<'_>) -> Result<String> {
    let purpose = format!("idempotency key of {}", call.tool.name());
    let id = call
        .cx
        .derived_or_else(&purpose, crate::client::random_id)?;
    let mut bytes = id.to_be_bytes();
    // The bits that mark version 4.
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    Ok([
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-"))
}
