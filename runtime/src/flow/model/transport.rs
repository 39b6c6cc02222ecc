//! What the requests to all providers share: secrets kept out of errors, retries and limits.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use reqwest::Response;
use reqwest::header::HeaderMap;
use toolwright_plan::Template;
use url::Url;

use crate::client::{self, Peer, Retries};
use crate::{ErrorKind, Result};

pub(super) const TIMEOUT: Duration = Duration::from_secs(300);
pub(super) const RETRIES: u32 = 2;
pub(super) const MAX_BYTES: usize = 32 << 20;

/// The server of the model that errors call `label`.
pub(super) fn peer(label: &str, base_url: &Template, api_key: Option<&Template>) -> Peer {
    let mut peer = Peer::at(&format!("the model `{label}`"), base_url);
    if let Some(key) = api_key {
        peer.secrets.add_variables(key);
        peer.secrets.add(&key.resolve().unwrap_or_default());
    }
    if let Ok(url) = Url::parse(&base_url.resolve().unwrap_or_default()) {
        peer.secrets.add_url(&url);
    }
    peer
}

/// A 2xx response, whose body is still to be read.
pub(super) async fn post(
    peer: &Peer,
    url: Url,
    mut headers: HeaderMap,
    body: Bytes,
    mut retries: Retries,
) -> Result<Response> {
    super::endpoint::add_azure_key(&url, &mut headers);
    loop {
        let post = client::shared()?
            .post(url.clone())
            .headers(headers.clone())
            .body(body.clone());
        let (error, is_transient) = match post.send().await {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(response) => {
                let status = response.status();
                let advice = response
                    .headers()
                    .get("x-should-retry")
                    .and_then(|value| value.to_str().ok()?.parse().ok());
                let is_transient =
                    advice.unwrap_or(client::is_transient(status) || status.is_server_error());
                (peer.status_error(response).await, is_transient)
            }
            Err(error) => {
                let error = peer.transport_error(&error);
                let is_transient = error.kind() == ErrorKind::Unavailable;
                (error, is_transient)
            }
        };
        if !(is_transient && retries.wait(error.facts().retry_after).await) {
            return Err(error);
        }
    }
}

pub(super) async fn in_time<T>(
    peer: &Peer,
    limit: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| {
        peer.error(
            ErrorKind::Timeout,
            format_args!("did not answer within {limit:?}"),
        )
    };
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// The body as it comes, up to `max_bytes`.
pub(super) fn chunks(
    response: Response,
    peer: Peer,
    max_bytes: usize,
) -> impl Stream<Item = Result<Bytes>> + Send {
    let mut received = 0usize;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| peer.transport_error(&error))?;
        received = received.saturating_add(chunk.len());
        if received > max_bytes {
            Err(peer.size_error(max_bytes))
        } else {
            Ok(chunk)
        }
    })
}
