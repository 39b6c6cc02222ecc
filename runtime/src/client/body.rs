//! Reads a reply's body under a limit, and decodes its text.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;

/// The body, or `None` as soon as it is known to be over `limit` bytes once decompressed.
pub(crate) async fn read_body(response: &mut Response, limit: usize) -> reqwest::Result<Option<Bytes>> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Ok(None);
    }
    // Most bodies come in one piece, which is then not copied.
    let first = response.chunk().await?.unwrap_or_default();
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
    Ok((first.len() <= limit).then(|| if joined.is_empty() { first } else { joined.into() }))
}

/// `body` as text in the charset of its byte order mark, else of `Content-Type`, else UTF-8;
/// and whether some of it was not valid there.
pub(crate) fn text_of<'a>(response: &Response, body: &'a [u8]) -> (Cow<'a, str>, bool) {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let label = content_type.unwrap_or_default().split(';').skip(1).find_map(|parameter| {
        let (_, label) =
            parameter.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("charset"))?;
        Some(label.trim().trim_matches(['"', '\'']))
    });
    let declared = label.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let (text, _, malformed) = declared.unwrap_or(UTF_8).decode(body);
    // An unknown charset is mostly a misspelt UTF-8, but UTF-32 would pass as that with its zeros.
    let is_wide = label.is_some() && declared.is_none() && text.contains('\0');
    (text, malformed || is_wide)
}
