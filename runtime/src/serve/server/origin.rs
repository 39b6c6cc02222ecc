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
        // DNS rebinding needs a name that the page's owner controls, so an IP address is safe.
        if is_loopback(host.host()) || (self.any_address && address(host.host()).is_some()) {
            return true;
        }
        self.hosts.iter().any(|allowed| {
            allowed == "*"
                || allowed.eq_ignore_ascii_case(host.host())
                || allowed.eq_ignore_ascii_case(host.as_str())
        })
    }

    /// Whether the application named this origin.
    pub(super) fn lists_origin(&self, origin: &str) -> bool {
        let origin = WebOrigin::parse(origin);
        self.origins.iter().any(|allowed| {
            allowed == "*" || origin.is_some() && WebOrigin::parse(allowed) == origin
        })
    }

    pub(super) fn allows_origin(&self, origin: &str) -> bool {
        WebOrigin::parse(origin).is_some_and(|origin| is_loopback(&origin.host))
            || self.lists_origin(origin)
    }

    /// Refuses an allowed host or origin that could never match.
    pub(super) fn check_allowed(&self) -> Result<()> {
        for host in &self.hosts {
            if host != "*" && authority(host).is_none() {
                return Err(Error::invalid_arguments(format_args!(
                    "`{host}` is no host; write it as `tools.example.com` or `tools.example.com:8443`"
                )));
            }
        }
        for origin in &self.origins {
            if origin != "*" && WebOrigin::parse(origin).is_none() {
                return Err(Error::invalid_arguments(format_args!(
                    "`{origin}` is no origin; write it as `https://app.example.com`"
                )));
            }
        }
        Ok(())
    }
}

#[derive(PartialEq)]
struct WebOrigin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl WebOrigin {
    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok()?;
        if uri.path() != "/" {
            return None;
        }
        let scheme = uri.scheme_str()?.to_ascii_lowercase();
        let host = authority(uri.authority()?.as_str())?;
        let default_port = match scheme.as_str() {
            "http" => Some(80),
            "https" => Some(443),
            _ => None,
        };
        let port = host.port_u16().or(default_port);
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
