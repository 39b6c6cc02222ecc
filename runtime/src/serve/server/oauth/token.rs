//! The checks that any signed JWT must pass: its header, signature, issuer and lifetime.
//!
//! Each fails with a reason that can go into a header.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{DecodingKey, Header};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::purpose::texts;
use super::signature::SignatureScheme;

pub(super) const FOREIGN_SIGNATURE: &str = "the token is not signed with a key of the issuer";
const MALFORMED: &str = "the token is no signed JWT";
/// By how many seconds the issuer's clock may be ahead of ours.
const CLOCK_SKEW: u64 = 30;

/// A JWT whose header we understand. Its claims count only once [`is_signed_with`](Self::is_signed_with) has said so.
pub(super) struct SignedToken<'a> {
    text: &'a str,
    header: Header,
    scheme: SignatureScheme,
    /// The encoded header and claims, which the signature covers.
    message: &'a str,
    signature: Vec<u8>,
}

/// The claims of RFC 7519 that say whose a token is, and when. serde refuses a token that has one of them twice.
#[derive(Deserialize)]
struct RegisteredClaims {
    iss: Option<Value>,
    exp: Option<f64>,
    #[serde(default)]
    nbf: f64,
    #[serde(rename = "sub")]
    _subject: Option<IgnoredAny>,
    #[serde(rename = "aud")]
    _audience: Option<IgnoredAny>,
}

impl<'a> SignedToken<'a> {
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let header = jsonwebtoken::decode_header(text).map_err(|_| MALFORMED)?;
        let scheme = SignatureScheme::of(header.alg).ok_or(FOREIGN_SIGNATURE)?;
        if needs_extension(&header) {
            return Err("the token's header asks for an extension that this server lacks");
        }
        let (message, signature) = text.rsplit_once('.').ok_or(MALFORMED)?;
        let signature = URL_SAFE_NO_PAD.decode(signature).map_err(|_| MALFORMED)?;
        Ok(Self {
            text,
            header,
            scheme,
            message,
            signature,
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn is_signed_with(&self, key: &DecodingKey) -> bool {
        key.family() == self.header.alg.family()
            && self
                .scheme
                .verifies(key, self.message.as_bytes(), &self.signature)
    }

    pub fn claims<T: DeserializeOwned>(&self) -> Result<T, &'static str> {
        jsonwebtoken::dangerous::insecure_decode_claims(self.text)
            .map_err(|_| "the token's claims are malformed")
    }

    /// Checks that the token is from `issuer` and valid at `now`, and gives the time at which it expires.
    pub fn check_issuer_and_lifetime(&self, issuer: &str, now: u64) -> Result<u64, &'static str> {
        let claims: RegisteredClaims = self.claims()?;
        let (Some(issuers), Some(expires)) = (claims.iss, claims.exp) else {
            return Err("the token lacks exp or iss");
        };
        let expires = unix_seconds(expires)?;
        if now >= expires {
            return Err("the token has expired");
        }
        if unix_seconds(claims.nbf)? > now + CLOCK_SKEW {
            return Err("the token is not valid yet");
        }
        if !texts(&issuers).contains(&issuer) {
            return Err("the token is from another issuer");
        }
        Ok(expires)
    }
}

/// RFC 7515 has a token refused if its `crit` lists an extension that the reader does not know.
/// We know only `b64: true` of RFC 7797, which means the usual encoding.
fn needs_extension(header: &Header) -> bool {
    let critical = header.crit.as_deref();
    match header.extras.inner().get("b64") {
        None => critical.is_some(),
        Some(Value::Bool(true)) => critical.is_some_and(|names| names != ["b64"]),
        Some(_) => true,
    }
}

/// A claim's time, which may have a fraction, in whole seconds.
fn unix_seconds(time: f64) -> Result<u64, &'static str> {
    if (0.0..u64::MAX as f64).contains(&time) {
        Ok(time as u64)
    } else {
        Err("the token's exp or nbf is out of range")
    }
}
