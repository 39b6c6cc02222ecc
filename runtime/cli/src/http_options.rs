//! The flags that the two HTTP servers share.

use toolwright::server::{HttpOptions, Listener};

/// Flattened into a command whose argument `http` holds the address.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "HTTP (the bearer token is read from TOOLWRIGHT_TOKEN)")]
pub(crate) struct HttpFlags {
    /// Also accept this Host header, such as a proxy's public name; `*` for all
    #[arg(long, value_name = "HOST", requires = "http")]
    allow_host: Vec<String>,
    /// Also accept requests from web pages of this origin; `*` for all
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
    /// Let in only callers with a JWT of this OAuth issuer, in place of the shared token
    #[arg(long, value_name = "URL", requires_all = ["http", "oauth_audience"])]
    oauth_issuer: Option<String>,
    /// The server's public URL, which those tokens must be for
    #[arg(long, value_name = "URL", requires = "oauth_issuer")]
    oauth_audience: Option<String>,
    /// Listen on an address other than loopback although no token is set
    #[arg(long, requires = "http")]
    allow_unauthenticated: bool,
    /// The size of a request's body [default: 4 MiB and 64 KiB]
    #[arg(long, value_name = "BYTES", requires = "http")]
    max_body_bytes: Option<usize>,
    /// How long running calls may take to finish after SIGTERM; on stdio, only runs that have written [default: 60]
    #[arg(long, value_name = "SECONDS")]
    grace: Option<u64>,
}

impl HttpFlags {
    pub(crate) fn grace(&self) -> Option<std::time::Duration> {
        self.grace.map(std::time::Duration::from_secs)
    }

    /// Binds `address`, and prints the URL of `path` there, since with port 0 nobody knows it yet.
    pub(crate) async fn bind(&self, address: &str, path: &str) -> toolwright::Result<Listener> {
        let mut options = self.allow_host.iter().fold(HttpOptions::new(), HttpOptions::allow_host);
        options = self.allow_origin.iter().fold(options, HttpOptions::allow_origin);
        if let Some((issuer, audience)) = self.oauth_issuer.as_ref().zip(self.oauth_audience.as_ref()) {
            options = options.oauth(issuer, audience)?;
        }
        if self.allow_unauthenticated {
            options = options.allow_unauthenticated();
        }
        if let Some(bytes) = self.max_body_bytes {
            options = options.max_body_bytes(bytes);
        }
        if let Some(grace) = self.grace() {
            options = options.grace(grace);
        }
        let listener = options.bind(address).await?;
        crate::output::note(format_args!("listening on http://{}{path}", listener.address()));
        Ok(listener)
    }
}
