//! The checks of `Host` and `Origin`, which keep web pages away from a local server.

use std::net::IpAddr;

use axum::http::Uri;
use axum::http::uri::Authority;

use super::HttpOptions;
use crate::{Error, Result};

impl HttpOptions {
    pub(super) fn allows_host(&self, host: &str) -> bool {
        let Some(host) = authority(host) else {
            return false;
        };
        // Rebinding needs a name that the page's owner controls, so an address is safe.
        is_loopback(host.host())
            || self.any_address && address(host.host()).is_some()
            || self.hosts.iter().any(|allowed| {
                ["*", host.host(), host.as_str()]
                    .iter()
                    .any(|form| form.eq_ignore_ascii_case(allowed))
            })
    }

    /// Whether the application named this origin.
    pub(super) fn lists_origin(&self, origin: &str) -> bool {
        let origin = Origin::parse(origin);
        self.origins
            .iter()
            .any(|allowed| allowed == "*" || origin.is_some() && Origin::parse(allowed) == origin)
    }

    pub(super) fn allows_origin(&self, origin: &str) -> bool {
        Origin::parse(origin).is_some_and(|origin| is_loopback(&origin.host))
            || self.lists_origin(origin)
    }

    /// Refuses an allowed host or origin that could never match.
    pub(super) fn check_allowed(&self) -> Result<()> {
        if let Some(host) = self
            .hosts
            .iter()
            .find(|host| *host != "*" && authority(host).is_none())
        {
            return Err(Error::invalid_arguments(format_args!(
                "`{host}` is no host; write it as `tools.example.com` or `tools.example.com:8443`"
            )));
        }
        match self
            .origins
            .iter()
            .find(|origin| *origin != "*" && Origin::parse(origin).is_none())
        {
            Some(origin) => Err(Error::invalid_arguments(format_args!(
                "`{origin}` is no origin; write it as `https://app.example.com`"
            ))),
            None => Ok(()),
        }
    }
}

#[derive(PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok().filter(|uri: &Uri| uri.path() == "/")?;
        let (scheme, host) = (
            uri.scheme_str()?.to_ascii_lowercase(),
            authority(uri.authority()?.as_str())?,
        );
        let usual = [("http", 80), ("https", 443)]
            .into_iter()
            .find(|(name, _)| *name == scheme);
        let port = host.port_u16().or(usual.map(|(_, port)| port));
        Some(Self {
            scheme,
            host: host.host().to_ascii_lowercase(),
            port,
        })
    }
}

fn authority(text: &str) -> Option<Authority> {
    text.parse()
        .ok()
        .filter(|_| !text.bytes().any(|byte| matches!(byte, b'@' | b'*')))
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || address(host).is_some_and(|address| address.is_loopback())
}
