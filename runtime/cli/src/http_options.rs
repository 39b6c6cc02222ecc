//! The flags that the two HTTP servers share.

use toolwright::server::{HttpOptions, Listener, OAuth};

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
    /// What those tokens must be for: the server's URL, or another id; can be repeated
    #[arg(long, value_name = "TEXT", requires = "oauth_issuer")]
    oauth_audience: Vec<String>,
    /// The server's public URL, which clients discover [default: the first audience that is a URL]
    #[arg(long, value_name = "URL", requires = "oauth_issuer")]
    oauth_resource: Option<String>,
    /// The claim that has a token's audience, such as Cognito's `client_id` [default: aud]
    #[arg(long, value_name = "CLAIM", requires = "oauth_issuer")]
    oauth_audience_claim: Option<String>,
    /// The claim that has a token's scopes, such as Entra ID's `roles`; can be repeated [default: scope and scp]
    #[arg(long, value_name = "CLAIM", requires = "oauth_issuer")]
    oauth_scope_claim: Vec<String>,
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

    fn oauth(&self) -> Option<OAuth> {
        let (first, others) = self.oauth_audience.split_first()?;
        let mut oauth = OAuth::new(self.oauth_issuer.as_ref()?, first);
        for audience in others {
            oauth = oauth.audience(audience);
        }
        if let Some(url) = &self.oauth_resource {
            oauth = oauth.resource(url);
        }
        if let Some(claim) = &self.oauth_audience_claim {
            oauth = oauth.audience_claim(claim);
        }
        for claim in &self.oauth_scope_claim {
            oauth = oauth.scope_claim(claim);
        }
        Some(oauth)
    }

    /// Binds `address`, and prints the URL of `path` there, since with port 0 nobody knows it yet.
    pub(crate) async fn bind(&self, address: &str, path: &str) -> toolwright::Result<Listener> {
        let mut options = self
            .allow_host
            .iter()
            .fold(HttpOptions::new(), HttpOptions::allow_host);
        options = self
            .allow_origin
            .iter()
            .fold(options, HttpOptions::allow_origin);
        if let Some(oauth) = self.oauth() {
            options = options.oauth_with(oauth)?;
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
        crate::output::note(format_args!(
            "listening on http://{}{path}",
            listener.address()
        ));
        Ok(listener)
    }
}
