//! The server as an OAuth resource server: it says who issues its tokens, and checks them.

mod keys;
mod purpose;
mod settings;
mod signature;
mod token;

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use axum::http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use axum::routing::get;
use axum::{Json, Router};
use jsonwebtoken::get_current_timestamp;
use serde_json::{Map, Value, json};
use url::{Position, Url};

use self::keys::Keys;
pub use self::settings::OAuth;
use self::token::SignedToken;
use crate::core::claims::ScopeClaims;
use crate::{Error, Result, ToolContext};

const METADATA: &str = "/.well-known/oauth-protected-resource";
/// Checking a signature costs more than a quick tool does, so this many tokens are remembered.
const MOST_VERIFIED: usize = 4096;
const ENTRA_HOSTS: [&str; 3] = [
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
];

type Claims = Arc<Map<String, Value>>;

pub(super) struct Issuer {
    settings: OAuth,
    /// The server's public URL.
    resource: String,
    public_host: String,
    metadata_url: String,
    is_entra: bool,
    scope_claims: Arc<ScopeClaims>,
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

impl Issuer {
    fn new(settings: OAuth) -> Result<Self> {
        let url = Url::parse(&settings.issuer)
            .ok()
            .filter(keys::is_safe)
            .ok_or_else(|| {
                Error::invalid_arguments(
                    "the OAuth issuer must be an `https://` URL, or an `http://` one on loopback",
                )
            })?;
        let (resource, public) = settings.public_url()?;
        let (origin, path) = (
            &public[..Position::BeforePath],
            public.path().trim_end_matches('/'),
        );
        let host = url.host_str().unwrap_or_default();
        Ok(Self {
            resource,
            public_host: public.host_str().unwrap_or_default().to_owned(),
            metadata_url: format!("{origin}{METADATA}{path}"),
            is_entra: ENTRA_HOSTS.contains(&host) || host.ends_with(".ciamlogin.com"),
            scope_claims: Arc::new(ScopeClaims(settings.scope_claims.clone())),
            settings,
            keys: Arc::new(Keys::new(url)),
            verified: RwLock::default(),
        })
    }

    /// `cx` with the claims of a token that has been verified.
    pub(super) fn log_in(&self, cx: ToolContext, claims: Claims) -> ToolContext {
        let cx = cx.with_claims(claims);
        if self.scope_claims.0.is_empty() {
            cx
        } else {
            cx.with_extension(self.scope_claims.clone())
        }
    }

    /// What a client must ask the issuer for, to get a token with `scopes`.
    pub(super) fn scopes_to_request(&self, scopes: &[String]) -> Vec<String> {
        if !self.is_entra {
            return scopes.to_vec();
        }
        // Entra ID takes a bare name for a scope of Microsoft Graph, although its tokens have the bare names.
        let resource = self.resource.trim_end_matches('/');
        if scopes.is_empty() || !self.scope_claims.names().contains(&"scp") {
            // Roles cannot be asked for by name.
            return vec![format!("{resource}/.default")];
        }
        scopes
            .iter()
            .map(|scope| format!("{resource}/{scope}"))
            .collect()
    }

    /// The routes of the protected-resource metadata, which anyone may read.
    pub(super) fn routes(
        self: &Arc<Self>,
        scopes: impl Fn() -> Vec<String> + Clone + Send + Sync + 'static,
    ) -> Router {
        let issuer = Arc::clone(self);
        let metadata = get(move || {
            let mut metadata = json!({
                "resource": issuer.resource,
                "authorization_servers": [issuer.settings.issuer],
                "bearer_methods_supported": ["header"]
            });
            let scopes = issuer.scopes_to_request(&scopes());
            if !scopes.is_empty() {
                metadata["scopes_supported"] = scopes.into();
            }
            async { ([(ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(metadata)) }
        });
        Router::new()
            .route(METADATA, metadata.clone())
            .route(&format!("{METADATA}/{{*path}}"), metadata)
    }

    /// The value of `WWW-Authenticate`, with these further parameters.
    pub(super) fn challenge(&self, more: &[(&str, &str)]) -> String {
        let all = more
            .iter()
            .copied()
            .chain([("resource_metadata", &*self.metadata_url)]);
        format!(
            "Bearer {}",
            all.map(|(name, value)| format!("{name}=\"{value}\""))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    pub(super) async fn verify(&self, token: &str) -> Result<Claims, Unverified> {
        match self.remembered(token) {
            Some(claims) => Ok(claims),
            None => Box::pin(self.verify_anew(token))
                .await
                .or_else(|why| self.remembered(token).ok_or(why)),
        }
    }

    fn remembered(&self, token: &str) -> Option<Claims> {
        let verified = self.verified.read().unwrap_or_else(PoisonError::into_inner);
        let known = verified.get(token)?;
        (get_current_timestamp() < known.expires && self.keys.still_has(&known.key))
            .then(|| known.claims.clone())
    }

    async fn verify_anew(&self, text: &str) -> Result<Claims, Unverified> {
        let token = SignedToken::parse(text).map_err(Unverified::Invalid)?;
        let keys = self
            .keys
            .having(token.header().kid.as_deref())
            .await
            .ok_or(Unverified::IssuerIsDown)?;
        let key = keys
            .fitting(token.header())
            .find(|key| token.is_signed_with(&key.decoding))
            .ok_or(Unverified::Invalid(token::FOREIGN_SIGNATURE))?;

        let expires = token
            .check_issuer_and_lifetime(&keys.issuer, get_current_timestamp())
            .map_err(Unverified::Invalid)?;
        let claims = token.claims().map_err(Unverified::Invalid)?;
        purpose::check(&claims, &self.settings, &self.resource).map_err(Unverified::Invalid)?;

        let claims = Arc::new(claims);
        let verified = Verified {
            claims: claims.clone(),
            expires,
            key: key.identity.clone(),
        };
        self.remember(text, verified);
        Ok(claims)
    }

    fn remember(&self, token: &str, verified: Verified) {
        let mut remembered = self
            .verified
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        if remembered.len() >= MOST_VERIFIED {
            remembered.clear();
        }
        remembered.insert(token.to_owned(), verified);
    }
}
