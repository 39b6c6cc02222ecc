//! One client for each tokio runtime and route.
//!
//! A connection is driven by a task of the runtime that opened it. Were it shared, a request from a
//! second runtime would fail when the first shuts down, or hang while the first is not polled.

use std::net::SocketAddr;
use std::sync::{PoisonError, RwLock};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, redirect, retry};
use tokio::runtime::{Handle, Id};
use url::Host;

use super::tls;
use crate::core::task::erased;
use crate::{Error, Result};

pub(crate) const AGENT: &str = concat!("toolwright/", env!("CARGO_PKG_VERSION"));
pub(crate) const MAX_REDIRECTS: usize = 10;

/// Addresses come and go, so the clients of the oldest are dropped.
const MAX_ROUTES: usize = 256;

/// Where a client's connections go. Each has a pool of its own, so no connection serves another route.
#[derive(Clone, PartialEq)]
pub(crate) enum Route {
    /// Where the URL says, following redirects within its origin.
    Following,
    /// Where the URL says. Here and below, redirects are left to the caller.
    Direct,
    /// Where an `http://` URL says.
    Plain,
    /// To this host, whichever domain the URL has.
    To(Host),
    /// Where the URL says, but the certificate must be for this IP address.
    As(std::net::IpAddr),
}

type Clients = Vec<(Route, Client)>;

static RUNTIMES: RwLock<Vec<(Id, Clients)>> = RwLock::new(Vec::new());

/// The client of the current runtime. Ask for it at each request, which is cheap, and do not keep it.
///
/// It has no time-out of its own. A redirect to another origin is not followed, but returned as the reply.
/// It decompresses nothing, and so asks for a plain reply unless the request says otherwise.
pub(crate) fn shared() -> Result<Client> {
    routed(&Route::Following)
}

/// The current runtime's client for `route`.
pub(crate) fn routed(route: &Route) -> Result<Client> {
    let runtime = Handle::try_current()
        .map_err(|_| Error::failed("an HTTP request needs a tokio runtime"))?;
    let id = runtime.id();
    let find = |runtimes: &[(Id, Clients)]| {
        let (_, clients) = runtimes.iter().find(|(known, _)| *known == id)?;
        clients
            .iter()
            .find(|(known, _)| known == route)
            .map(|(_, client)| client.clone())
    };
    if let Some(client) = find(&RUNTIMES.read().unwrap_or_else(PoisonError::into_inner)) {
        return Ok(client);
    }

    let client =
        build(route).map_err(|fault| Error::failed(format_args!("cannot set up HTTP: {fault}")))?;
    let mut runtimes = RUNTIMES.write().unwrap_or_else(PoisonError::into_inner);
    if let Some(earlier) = find(&runtimes) {
        return Ok(earlier);
    }
    let entry = (route.clone(), client.clone());
    if let Some((_, clients)) = runtimes.iter_mut().find(|(known, _)| *known == id) {
        if clients.len() >= MAX_ROUTES {
            clients.remove(0);
        }
        clients.push(entry);
    } else {
        runtimes.push((id, vec![entry]));
        // A runtime that is shutting down drops the task at once, and that takes the lock.
        drop(runtimes);
        let tenancy = Tenancy(id);
        runtime.spawn(erased(async move {
            let _held = tenancy;
            std::future::pending::<()>().await;
        }));
    }
    Ok(client)
}

/// Held by a task that never ends, so that a runtime's clients are dropped with the runtime.
struct Tenancy(Id);

impl Drop for Tenancy {
    fn drop(&mut self) {
        RUNTIMES
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|(id, _)| *id != self.0);
    }
}

fn build(route: &Route) -> Result<Client, Box<dyn std::error::Error>> {
    let builder = Client::builder()
        .user_agent(AGENT)
        .referer(false)
        .redirect(redirect::Policy::none());
    // Another crate of the program may have switched these features of reqwest on.
    let builder = builder.no_gzip().no_deflate().no_brotli().no_zstd();
    let is_direct = is_every_host_direct() || matches!(route, Route::To(_) | Route::As(_));
    let builder = if is_direct {
        builder.no_proxy()
    } else {
        check_proxies().map(|()| builder)?
    };
    // HTTP/2 takes the authority from the URL, which on a route has the address's port; HTTP/1.1 takes `Host`.
    let (any, http1) = (&["h2", "http/1.1"], &["http/1.1"]);
    let (builder, tls) = match route {
        Route::Following => {
            let plain =
                HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
            (
                builder
                    .default_headers(plain)
                    .redirect(redirect::Policy::custom(within_origin)),
                tls::config(any, None),
            )
        }
        Route::Direct => (builder, tls::config(any, None)),
        // reqwest copies each request in case HTTP/2 refuses it, and there is no HTTP/2 without TLS.
        Route::Plain => (
            builder.retry(retry::never().max_retries_per_request(0)),
            tls::config(http1, None),
        ),
        Route::To(host) => (
            builder.dns_resolver(Always(host.clone())),
            tls::config(http1, None),
        ),
        Route::As(address) => (builder, tls::config(http1, Some((*address).into()))),
    };
    Ok(builder.tls_backend_preconfigured(tls?).build()?)
}

/// Saying so spares each request the search for its proxy. And reqwest's own reading of `NO_PROXY=*` leaves IP addresses out.
fn is_every_host_direct() -> bool {
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
        .into_iter()
        .all(|name| variable(name).is_none())
        || variable("NO_PROXY").is_some_and(|hosts| hosts.split(',').any(|host| host.trim() == "*"))
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).or_else(|_| std::env::var(name.to_ascii_lowercase()));
    value.ok().filter(|value| !value.trim().is_empty())
}

/// reqwest passes over a proxy that it cannot use, and the request would then go out directly.
fn check_proxies() -> Result<(), String> {
    let any_url = "http://localhost".parse().expect("it is a URL");
    for own in ["HTTP_PROXY", "HTTPS_PROXY"] {
        let named = [own, "ALL_PROXY"]
            .into_iter()
            .find_map(|name| Some((name, variable(name)?)));
        if let Some((name, proxy)) = named
            && Matcher::builder()
                .all(proxy)
                .build()
                .intercept(&any_url)
                .is_none()
        {
            // The value may hold a password.
            return Err(format!(
                "`{name}` names no proxy; start it with `http://`, `https://`, `socks5://` or `socks5h://`"
            ));
        }
    }
    Ok(())
}

/// The host and port of the proxy that the environment names for `url`.
pub(super) fn proxy_for(url: &url::Url) -> Option<String> {
    let uri = url
        .origin()
        .ascii_serialization()
        .parse()
        .ok()
        .filter(|_| !is_every_host_direct())?;
    let proxy = Matcher::from_env().intercept(&uri)?;
    Some(
        proxy
            .uri()
            .authority()?
            .as_str()
            .rsplit('@')
            .next()?
            .to_owned(),
    )
}

fn within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("too many redirects")
    } else if attempt
        .previous()
        .first()
        .is_some_and(|first| first.origin() == attempt.url().origin())
    {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Answers every name with one host's addresses. Port 0 stands for the URL's.
struct Always(Host);

impl Resolve for Always {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move {
            let found: Vec<SocketAddr> = match host {
                Host::Domain(name) => tokio::net::lookup_host((name.as_str(), 0)).await?.collect(),
                Host::Ipv4(address) => vec![(address, 0).into()],
                Host::Ipv6(address) => vec![(address, 0).into()],
            };
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}
