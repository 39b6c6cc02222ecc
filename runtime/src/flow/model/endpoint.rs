//! Where each API's requests go, given a `base_url`. Its query is kept: Azure has `api-version` there.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use url::Url;

use crate::client::Peer;
use crate::{ErrorKind, Result};

/// A `base_url`.
pub(super) struct Base(Url);

impl Base {
    pub(super) fn parse(url: &str, peer: &Peer) -> Result<Self> {
        match Url::parse(url.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err(peer.error(
                ErrorKind::Failed,
                "has a `base_url` that is no http or https URL",
            )),
        }
    }

    /// The URL of one of OpenAI's APIs, such as `/responses`. Azure's portal shows URLs that end in it already.
    pub(super) fn openai(&self, api: &str) -> Url {
        self.joined(&[api], api)
    }

    #[cfg(feature = "providers")]
    pub(super) fn anthropic(&self) -> Url {
        self.joined(&["/v1/messages", "/messages", "/v1"], "/v1/messages")
    }

    /// The URL of a model's stream, in the base's version of the API, or else in `v1beta`.
    #[cfg(feature = "providers")]
    pub(super) fn gemini(&self, model: &str) -> Url {
        let named = ["/v1", "/v1alpha"]
            .into_iter()
            .find(|version| self.path().ends_with(version));
        let version = named.unwrap_or("/v1beta");
        let mut url = self.joined(
            &[version],
            &format!("{version}/models/{model}:streamGenerateContent"),
        );
        url.query_pairs_mut().append_pair("alt", "sse");
        url
    }

    /// The URL with `ending` added to its path, in place of the first of `replaced` that the path ends in.
    fn joined(&self, replaced: &[&str], ending: &str) -> Url {
        let path = self.path();
        let root = replaced
            .iter()
            .find_map(|old| path.strip_suffix(old))
            .unwrap_or(path);
        let mut url = self.0.clone();
        url.set_path(&format!("{root}{ending}"));
        url
    }

    fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

/// Azure's URLs with an `api-version` take a key in `api-key`, and as a bearer only a token of Entra ID.
pub(super) fn add_azure_key(url: &Url, headers: &mut HeaderMap) {
    if !url.query_pairs().any(|(name, _)| name == "api-version") {
        return;
    }
    let Some(key) = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "))
    else {
        return;
    };
    // Such a token is a JWT, which begins with `{"` in Base64.
    if key.is_empty() || key.starts_with(b"eyJ") {
        return;
    }
    if let Ok(mut value) = HeaderValue::from_bytes(key) {
        value.set_sensitive(true);
        headers.insert("api-key", value);
    }
}
