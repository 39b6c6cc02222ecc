//! Sends a request to a resolver's address, with the `Host` and the TLS name of its URL.

use std::net::IpAddr;

use reqwest::Request;
use reqwest::header::{HOST, HeaderValue};
use url::{Host, Position};

use crate::client::Route;
use crate::{Error, Result};

/// Where a resolver said to connect.
pub(super) struct Address {
    host: Host,
    /// Without it, the URL's.
    port: Option<u16>,
}

impl Address {
    /// Reads what the resolver `name` gave.
    pub(super) fn parse(text: &str, name: &str) -> Result<Self> {
        let text = text.trim();
        let parsed = match (text.parse(), text.rsplit_once(':')) {
            (Ok(IpAddr::V6(bare)), _) => Some((Host::Ipv6(bare), None)),
            (_, Some((host, port))) if !text.ends_with(']') => {
                Host::parse(host).ok().zip(port.parse().ok().map(Some))
            }
            _ => Host::parse(text).ok().zip(Some(None)),
        };
        parsed
            .map(|(host, port)| Self { host, port })
            .ok_or_else(|| {
                Error::failed(format_args!(
                    "the resolver `{name}` gave an address that is not `host` or `host:port`"
                ))
            })
    }

    /// Points `request` here, and gives the route on which to send it.
    pub(super) fn redirect(&self, request: &mut Request) -> Route {
        if let Ok(authority) =
            HeaderValue::from_str(&request.url()[Position::BeforeHost..Position::AfterPort])
        {
            request.headers_mut().entry(HOST).or_insert(authority);
        }
        // Neither setter fails on an HTTP URL. The port is in the key of the client's pool, and the host in the route.
        let url = request.url_mut();
        if self.port.is_some() {
            let _ = url.set_port(self.port);
        }
        let literal = match url.host() {
            Some(Host::Ipv4(literal)) => IpAddr::from(literal),
            Some(Host::Ipv6(literal)) => IpAddr::from(literal),
            _ => return Route::To(self.host.clone()),
        };
        // An IP address is never looked up, so the URL itself has to change.
        let _ = url.set_host(Some(&self.host.to_string()));
        Route::As(literal)
    }
}
