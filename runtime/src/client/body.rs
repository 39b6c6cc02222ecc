//! Reads a reply's body under a limit, and decodes its text.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, Version};

use super::coding::Coding;

/// Why there is no body.
pub(crate) enum Unread {
    Broken(reqwest::Error),
    /// Over this many bytes once decompressed.
    TooLarge(usize),
    /// In the `Content-Encoding` with this text, which cannot be undone here.
    Encoded(String),
    Corrupt(std::io::Error),
}

/// The body, decompressed, of at most `limit` bytes.
pub(crate) async fn read_body(response: &mut Response, limit: usize) -> Result<Bytes, Unread> {
    let coding = Coding::of(response.headers());
    let most = if matches!(coding, Ok(Some(_))) {
        Coding::worst_size(limit)
    } else {
        limit
    };
    let sent = read_sent(response, most)
        .await
        .map_err(Unread::Broken)?
        .ok_or(Unread::TooLarge(limit))?;
    if sent.is_empty() {
        return Ok(sent);
    }
    let Some(coding) = coding.map_err(Unread::Encoded)? else {
        return Ok(sent);
    };
    let content = coding
        .unpack(&sent, limit.saturating_add(1))
        .map_err(Unread::Corrupt)?;
    if content.len() > limit {
        Err(Unread::TooLarge(limit))
    } else {
        Ok(content.into())
    }
}

/// The body, decompressed, or its first `bytes`. `None` if it breaks off before that.
///
/// `sent` keeps what has come, so that a second call can ask for more.
pub(super) async fn read_start(
    response: &mut Response,
    sent: &mut Vec<u8>,
    bytes: usize,
) -> Option<Vec<u8>> {
    let coding = Coding::of(response.headers()).ok()?;
    while sent.len() < Coding::worst_size(bytes)
        && let Some(chunk) = response.chunk().await.ok()?
    {
        sent.extend_from_slice(&chunk);
    }
    match coding {
        Some(coding) => coding.unpack(sent, bytes).ok(),
        None => Some(sent[..sent.len().min(bytes)].to_vec()),
    }
}

/// The bytes as they come, or `None` as soon as they are known to be more than `limit`.
async fn read_sent(response: &mut Response, limit: usize) -> reqwest::Result<Option<Bytes>> {
    let length = response.content_length();
    if length.is_some_and(|length| length > limit as u64) {
        return Ok(None);
    }
    // Most bodies come in one piece, which is then not copied.
    let first = response.chunk().await?.unwrap_or_default();
    // HTTP/2 would reset a stream that is not read to its end.
    if length == Some(first.len() as u64) && response.version() < Version::HTTP_2 {
        return Ok(Some(first));
    }
    let mut joined = Vec::new();
    while first.len() <= limit
        && let Some(next) = response.chunk().await?
    {
        if joined.is_empty() {
            joined.extend_from_slice(&first);
        }
        if next.len() > limit - joined.len() {
            return Ok(None);
        }
        joined.extend_from_slice(&next);
    }
    Ok((first.len() <= limit).then(|| {
        if joined.is_empty() {
            first
        } else {
            joined.into()
        }
    }))
}

/// `body` as text in the charset of its byte order mark, else of `Content-Type`, else UTF-8;
/// and whether some of it was not valid there.
pub(crate) fn text_of<'a>(response: &Response, body: &'a [u8]) -> (Cow<'a, str>, bool) {
    // Only a type with parameters can name a charset, and parsing one allocates.
    let stated = response
        .headers()
        .get(CONTENT_TYPE)
        .filter(|value| value.as_bytes().contains(&b';'));
    let media_type = stated.and_then(|value| value.to_str().ok()?.parse::<Mime>().ok());
    let label = media_type
        .as_ref()
        .and_then(|media_type| media_type.get_param(mime::CHARSET));
    let charset =
        label.and_then(|label| Encoding::for_label_no_replacement(label.as_str().as_bytes()));
    let (text, _, is_malformed) = charset.unwrap_or(UTF_8).decode(body);
    // A charset that we do not know is mostly a misspelt UTF-8. UTF-32 must not pass as that.
    let is_doubtful = label.is_some() && charset.is_none() && text.contains('\0');
    (text, is_malformed || is_doubtful)
}
