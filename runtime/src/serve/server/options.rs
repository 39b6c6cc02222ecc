//! The settings of an HTTP server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::RequestHead;
use crate::core::claims::TOKEN_VARIABLE;
use crate::{Auth, Error, Result, ToolContext};

type MakeContext = dyn Fn(RequestHead) -> BoxFuture<'static, Result<ToolContext>> + Send + Sync;

/// Whom an HTTP server lets in, and the [`ToolContext`] that their calls get.
///
/// ```
/// use toolwright::server::HttpOptions;
/// use toolwright::{Error, ToolContext};
///
/// let options = HttpOptions::new().allow_host("tools.example.com").context(|request| async move {
///     // The proxy in front has authenticated the user and set this header.
///     let tenant = request.header("x-tenant").ok_or_else(|| Error::denied("no tenant"))?;
///     Ok(ToolContext::new().with_baggage("tenant", tenant))
/// });
/// ```
#[derive(Clone)]
pub struct HttpOptions {
    pub(super) token: Option<Auth>,
    #[cfg(feature = "oauth")]
    pub(super) issuer: Option<Arc<super::oauth::Issuer>>,
    pub(super) unauthenticated: bool,
    pub(super) hosts: Vec<String>,
    /// Whether any IP address will do as `Host`, as it must for a server that others reach.
    pub(super) any_address: bool,
    pub(super) origins: Vec<String>,
    pub(super) max_body_bytes: Option<usize>,
    pub(super) grace: Duration,
    pub(super) context: Option<Arc<MakeContext>>,
}

impl HttpOptions {
    /// Options that let in only loopback hosts and origins, and ask for the bearer token in
    /// `TOOLWRIGHT_TOKEN` if that is set. If it is set and empty, [`bind`](Self::bind) fails and a router
    /// lets nobody in.
    pub fn new() -> Self {
        let token =
            std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
        Self {
            token: token.map(Auth::new),
            #[cfg(feature = "oauth")]
            issuer: None,
            unauthenticated: false,
            hosts: Vec::new(),
            any_address: false,
            origins: Vec::new(),
            max_body_bytes: None,
            grace: crate::serve::runs::GRACE,
            context: None,
        }
    }

    /// Asks for this bearer token, in place of the environment's. With an empty one, [`bind`](Self::bind)
    /// fails and a router lets nobody in.
    #[must_use]
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self {
            token: Some(Auth::new(token.as_ref().trim())),
            ..self
        }
    }

    /// Refuses an empty token. It mostly comes of a secret that was not filled in, and must never mean "no token".
    pub(super) fn check_token(&self) -> Result<()> {
        if self
            .token
            .as_ref()
            .is_some_and(|token| token.expose().is_empty())
        {
            return Err(Error::invalid_arguments(format_args!(
                "the server's bearer token is empty. Give {TOKEN_VARIABLE} a value, or unset it to serve with no token"
            )));
        }
        Ok(())
    }

    /// Whether each request must have a token of an OAuth issuer.
    pub(crate) fn has_issuer(&self) -> bool {
        #[cfg(feature = "oauth")]
        return self.issuer.is_some();
        #[cfg(not(feature = "oauth"))]
        false
    }

    /// Permits an address other than loopback with no token, for when a proxy or
    /// [`context`](Self::context) authenticates. A token that is set is still asked for.
    #[must_use]
    pub fn allow_unauthenticated(self) -> Self {
        Self {
            unauthenticated: true,
            ..self
        }
    }

    /// Also accepts this `Host`: a name on any port, `name:port`, or `*` for all.
    #[must_use]
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Also accepts this `Origin`, such as `https://app.example.com` or `*` for all, and answers it with CORS headers.
    #[must_use]
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// The size of a request's body. By default it is the registry's limit on arguments, and 64 KiB around them.
    #[must_use]
    pub fn max_body_bytes(self, bytes: usize) -> Self {
        Self {
            max_body_bytes: Some(bytes),
            ..self
        }
    }

    /// How long running calls may take to finish once the server is told to stop: 60 seconds.
    #[must_use]
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Makes the context of each request that passed the guards; without this it is empty.
    ///
    /// An error refuses the request, with status 403 if it is [`denied`](crate::Error::denied).
    /// The server sets the context's caller and registry itself.
    #[must_use]
    pub fn context<F>(self, make: impl Fn(RequestHead) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ToolContext>> + Send + 'static,
    {
        Self {
            context: Some(Arc::new(move |request| Box::pin(make(request)))),
            ..self
        }
    }
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpOptions")
            .field("token", &self.token)
            .field("hosts", &self.hosts)
            .field("origins", &self.origins)
            .finish_non_exhaustive()
    }
}
