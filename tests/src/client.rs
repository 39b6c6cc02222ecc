//! An HTTP client for the servers that tests start.

use std::time::Duration;

use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

/// Long enough for a busy machine; only a failing test waits for it.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Speaks plain HTTP, past any proxy.
pub fn http_client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .tls_backend_preconfigured(no_tls())
        .timeout(TIMEOUT)
        .build()
        .unwrap()
}

/// reqwest wants a TLS set-up even for plain HTTP.
#[allow(deprecated, reason = "no handshake is ever made")]
fn no_tls() -> ClientConfig {
    ClientConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth()
}
