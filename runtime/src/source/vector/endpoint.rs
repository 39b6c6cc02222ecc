//! A server that takes and gives JSON: Chroma, or one that embeds.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolwright_plan::Template;

use crate::client::{self, Peer, Retries};
use crate::{Error, ErrorKind, Result};

/// Vectors are large as JSON and never reach the caller, so the limit on results does not fit them.
const REPLY_BYTES: usize = 256 << 20;

/// Every request here can be repeated safely.
const RETRIES: u32 = 2;
const RETRY_TIME: Duration = Duration::from_secs(10);

pub(super) struct Endpoint {
    base: Url,
    headers: HeaderMap,
    pub peer: Peer,
}

impl Endpoint {
    /// `name` is how errors speak of the server.
    pub(super) fn new(name: &str, url: &Template) -> Result<Self> {
        let mut peer = Peer::at(name, url);
        let base = Url::parse(url.resolve()?.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| {
            peer.error(
                ErrorKind::Failed,
                "has no valid `http://` or `https://` URL",
            )
        })?;
        peer.secrets.add_url(&base);
        Ok(Self {
            base,
            headers: HeaderMap::from_iter([(ACCEPT_ENCODING, client::ENCODINGS)]),
            peer,
        })
    }

    /// Sends `credential` with each request.
    pub(super) fn authorize(&mut self, header: HeaderName, credential: &str) -> Result<()> {
        let mut value = HeaderValue::from_str(credential.trim()).map_err(|_| {
            self.peer.error(
                ErrorKind::Failed,
                "has a key with a character that a header cannot hold",
            )
        })?;
        value.set_sensitive(true);
        self.headers.insert(header, value);
        self.peer.secrets.add(credential);
        Ok(())
    }

    /// Posts `body` to the path of these segments, or with no body gets it.
    pub(super) async fn exchange<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<T> {
        self.exchange_with(Retries::new(RETRIES, RETRY_TIME), path, body)
            .await
    }

    pub(super) async fn exchange_with<T: DeserializeOwned>(
        &self,
        retries: Retries,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<T> {
        let reply = self.send(retries, path, body).await?;
        serde_json::from_slice(&reply)
            .map_err(|fault| self.peer.not_json(&fault, &String::from_utf8_lossy(&reply)))
    }

    async fn send(
        &self,
        mut retries: Retries,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<Bytes> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| Error::failed("the URL has no path"))?
            .pop_if_empty()
            .extend(path);
        let method = if body.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        let response = loop {
            let mut request = client::shared()?
                .request(method.clone(), url.clone())
                .headers(self.headers.clone());
            if let Some(body) = body {
                request = request.json(body);
            }
            let (is_transient, error) = match request.send().await {
                Ok(reply) if reply.status().is_success() => break reply,
                Ok(reply) => (
                    client::is_transient(reply.status()),
                    self.peer.status_error(reply).await,
                ),
                Err(error) => (error.is_request(), self.peer.transport_error(&error)),
            };
            if !(is_transient && retries.wait(error.facts().retry_after).await) {
                return Err(error);
            }
        };
        self.peer.body(response, REPLY_BYTES).await
    }
}
