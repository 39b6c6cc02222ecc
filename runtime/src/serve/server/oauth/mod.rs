//! The server as an OAuth resource server: it says who issues its tokens, and checks them.

mod keys;
mod signature;

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use axum::http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use axum::routing::get;
use axum::{Json, Router};
use jsonwebtoken::errors::ErrorKind as Fault;
use jsonwebtoken::{AlgorithmFamily, Validation, get_current_timestamp};
use serde_json::{Map, Value, json};
use url::{Position, Url};

use self::keys::Keys;
use super::HttpOptions;
use crate::{Error, Result};

const METADATA: &str = "/.well-known/oauth-protected-resource";
/// Checking a signature costs more than a quick tool does, so this many tokens are remembered.
const MOST_VERIFIED: usize = 4096;
/// By how many seconds the issuer's clock may be ahead of ours.
const CLOCK_SKEW: u64 = 30;

type Claims = Arc<Map<String, Value>>;

pub(super) struct Issuer {
    url: String,
    audience: String,
    metadata_url: String,
    keys: Arc<Keys>,
    verified: RwLock<HashMap<String, Verified>>,
}

struct Verified {
    claims: Claims,
    expires: u64,
    key: String,
}

/// Why a token does not let its bearer in.
pub(super) enum Unverified {
    /// The reason goes into a header, in quotes.
    Invalid(&'static str),
    IssuerIsDown,
}

impl HttpOptions {
    /// Asks for a JWT that `issuer` has signed for `audience`, the server's public URL, in place of a shared token.
    ///
    /// Its claims are in each call's [context](crate::ToolContext::claims); the token itself is not, so no tool can pass it on.
    pub fn oauth(mut self, issuer: &str, audience: &str) -> Result<Self> {
        let (issuer, audience) = (issuer.trim(), audience.trim());
        let parsed = Url::parse(issuer).ok().filter(keys::is_safe).ok_or_else(|| {
            Error::invalid_arguments(
                "the OAuth issuer must be an `https://` URL, or an `http://` one on loopback",
            )
        })?;
        let resource = Url::parse(audience).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let resource = resource.ok_or_else(|| {
            Error::invalid_arguments(
                "the OAuth audience must be the server's URL, such as `https://tools.example.com/mcp`",
            )
        })?;
        signature::ensure_provider();
        self.token = None;
        self.issuer = Some(Arc::new(Issuer {
            url: issuer.to_owned(),
            audience: audience.to_owned(),
            metadata_url: format!(
                "{}{METADATA}{}",
                &resource[..Position::BeforePath],
                resource.path().trim_end_matches('/')
            ),
            keys: Arc::new(Keys::new(parsed)),
            verified: RwLock::default(),
        }));
        Ok(self.allow_host(resource.host_str().unwrap_or_default()))
    }
}

impl Issuer {
    /// The routes of the protected-resource metadata, which anyone may read.
    pub(super) fn routes(
        self: &Arc<Self>,
        scopes: impl Fn() -> Vec<String> + Clone + Send + Sync + 'static,
    ) -> Router {
        let issuer = Arc::clone(self);
        let metadata = get(move || {
            let mut metadata = json!({
                "resource": issuer.audience, "authorization_servers": [issuer.url], "bearer_methods_supported": ["header"]
            });
            if let Some(scopes) = Some(scopes()).filter(|scopes| !scopes.is_empty()) {
                metadata["scopes_supported"] = scopes.into();
            }
            async { ([(ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(metadata)) }
        });
        Router::new().route(METADATA, metadata.clone()).route(&format!("{METADATA}/{{*path}}"), metadata)
    }

    /// The value of `WWW-Authenticate`, with these further parameters.
    pub(super) fn challenge(&self, more: &[(&str, &str)]) -> String {
        let all = more.iter().copied().chain([("resource_metadata", &*self.metadata_url)]);
        format!(
            "Bearer {}",
            all.map(|(name, value)| format!("{name}=\"{value}\"")).collect::<Vec<_>>().join(", ")
        )
    }

    pub(super) async fn verify(&self, token: &str) -> Result<Claims, Unverified> {
        match self.remembered(token) {
            Some(claims) => Ok(claims),
            None => Box::pin(self.verify_anew(token)).await.or_else(|why| self.remembered(token).ok_or(why)),
        }
    }

    fn remembered(&self, token: &str) -> Option<Claims> {
        let verified = self.verified.read().unwrap_or_else(PoisonError::into_inner);
        let known = verified.get(token)?;
        (get_current_timestamp() < known.expires && self.keys.still_has(&known.key))
            .then(|| known.claims.clone())
    }

    async fn verify_anew(&self, token: &str) -> Result<Claims, Unverified> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| Unverified::Invalid("the token is no signed JWT"))?;
        // Else the issuer's public key would serve as a shared secret.
        if AlgorithmFamily::Hmac.algorithms().contains(&header.alg) {
            return Err(Unverified::Invalid("the token is not signed with a key of the issuer"));
        }
        let keys = self.keys.having(header.kid.as_deref()).await.ok_or(Unverified::IssuerIsDown)?;
        let mut validation = Validation::new(header.alg);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW, true);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&keys.issuer]);
        // Clients differ in whether the URL that they ask a token for ends in a slash.
        let bare = self.audience.trim_end_matches('/');
        validation.set_audience(&[bare, &format!("{bare}/")]);

        let mut refusal = "the token is not signed with a key of the issuer";
        for key in keys.fitting(&header) {
            match jsonwebtoken::decode::<Map<String, Value>>(token, &key.decoding, &validation) {
                Ok(decoded) => return self.remember(token, decoded.claims, &key.identity),
                Err(fault) => {
                    refusal = match fault.kind() {
                        Fault::ExpiredSignature => "the token has expired",
                        Fault::ImmatureSignature => "the token is not valid yet",
                        Fault::InvalidAudience => "the token is for another audience",
                        Fault::InvalidIssuer => "the token is from another issuer",
                        Fault::MissingRequiredClaim(_) => "the token lacks one of exp, iss and aud",
                        _ => refusal,
                    }
                }
            }
        }
        Err(Unverified::Invalid(refusal))
    }

    fn remember(&self, token: &str, claims: Map<String, Value>, key: &str) -> Result<Claims, Unverified> {
        let expires = claims.get("exp").and_then(Value::as_f64).unwrap_or_default() as u64;
        if get_current_timestamp() >= expires {
            return Err(Unverified::Invalid("the token has expired"));
        }
        let (claims, mut verified) =
            (Arc::new(claims), self.verified.write().unwrap_or_else(PoisonError::into_inner));
        if verified.len() >= MOST_VERIFIED {
            verified.clear();
        }
        verified.insert(token.to_owned(), Verified { claims: claims.clone(), expires, key: key.to_owned() });
        Ok(claims)
    }
}
