//! What an application says of its identity provider.

use std::sync::Arc;

use url::Url;

use super::Issuer;
use crate::serve::server::HttpOptions;
use crate::{Error, Result};

/// Which tokens a server accepts, for [`HttpOptions::oauth_with`].
///
/// ```
/// use toolwright::server::{HttpOptions, OAuth};
///
/// let cognito = OAuth::new("https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_example", "my-app-client-id")
///     .audience_claim("client_id")
///     .resource("https://tools.example.com/mcp");
/// let options = HttpOptions::new().oauth_with(cognito)?;
/// # Ok::<(), toolwright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct OAuth {
    pub(super) issuer: String,
    pub(super) audiences: Vec<String>,
    pub(super) audience_claim: String,
    pub(super) scope_claims: Vec<String>,
    resource: Option<String>,
}

impl OAuth {
    /// Accepts the access tokens that `issuer` has signed for `audience`, which is any text.
    pub fn new(issuer: impl AsRef<str>, audience: impl AsRef<str>) -> Self {
        Self {
            issuer: trimmed(issuer),
            audiences: vec![trimmed(audience)],
            audience_claim: "aud".to_owned(),
            scope_claims: Vec::new(),
            resource: None,
        }
    }

    /// Also accepts tokens for this audience.
    pub fn audience(mut self, audience: impl AsRef<str>) -> Self {
        self.audiences.push(trimmed(audience));
        self
    }

    /// Sets the server's public URL, which clients discover. By default it is the first audience that is an HTTP URL.
    pub fn resource(self, url: impl AsRef<str>) -> Self {
        Self {
            resource: Some(trimmed(url)),
            ..self
        }
    }

    /// Reads a token's audience from this claim, in place of `aud`.
    pub fn audience_claim(self, name: impl AsRef<str>) -> Self {
        Self {
            audience_claim: trimmed(name),
            ..self
        }
    }

    /// Reads a token's scopes from this claim, in place of `scope` and `scp`. Each further call adds a claim.
    pub fn scope_claim(mut self, name: impl AsRef<str>) -> Self {
        self.scope_claims.push(trimmed(name));
        self
    }

    /// The server's public URL, as it was written and parsed.
    pub(super) fn public_url(&self) -> Result<(String, Url)> {
        let example = "such as `https://tools.example.com/mcp`";
        if let Some(resource) = &self.resource {
            let url = http_url(resource).ok_or_else(|| {
                Error::invalid_arguments(format_args!(
                    "the OAuth resource must be the server's URL, {example}"
                ))
            })?;
            return Ok((resource.clone(), url));
        }
        for audience in &self.audiences {
            if let Some(url) = http_url(audience) {
                return Ok((audience.clone(), url));
            }
        }
        Err(Error::invalid_arguments(format_args!(
            "no OAuth audience is the server's URL, which clients need in order to log in. Give that, {example}, \
             with `--oauth-resource` or `OAuth::resource`"
        )))
    }

    /// Refuses an empty text, which mostly comes of a variable that was not set.
    fn check_texts(&self) -> Result<()> {
        let what = if self.audiences.iter().any(String::is_empty) {
            "an OAuth audience"
        } else if self.audience_claim.is_empty() {
            "the name of the OAuth audience claim"
        } else if self.scope_claims.iter().any(String::is_empty) {
            "the name of an OAuth scope claim"
        } else {
            return Ok(());
        };
        Err(Error::invalid_arguments(format_args!("{what} is empty")))
    }
}

fn trimmed(text: impl AsRef<str>) -> String {
    text.as_ref().trim().to_owned()
}

pub(super) fn http_url(text: &str) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

impl HttpOptions {
    /// Asks for a JWT that `issuer` has signed for `audience`, the server's public URL, in place of a shared token.
    ///
    /// Its claims are in each call's [context](crate::ToolContext::claims); the token itself is not, so no tool can pass it on.
    pub fn oauth(self, issuer: &str, audience: &str) -> Result<Self> {
        self.oauth_with(OAuth::new(issuer, audience))
    }

    /// Like [`oauth`](Self::oauth), for a provider whose tokens have another audience or other claims.
    pub fn oauth_with(mut self, settings: OAuth) -> Result<Self> {
        settings.check_texts()?;
        let issuer = Issuer::new(settings)?;
        let host = issuer.public_host.clone();
        self.token = None;
        self.issuer = Some(Arc::new(issuer));
        Ok(self.allow_host(host))
    }
}
