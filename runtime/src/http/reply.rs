//! Turns the body of a 2xx reply into the tool's result.

use std::borrow::Cow;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use toolwright_plan::{Http, Kind};

use super::direct::Direct;
use crate::client::{Peer, text_of};
use crate::json_path::JsonPath;
use crate::value::{Conformer, Datum};
use crate::{ErrorKind, Result};

/// A tool's paths, parsed.
pub(super) struct Reader {
    success: Option<JsonPath>,
    response_path: Option<JsonPath>,
    direct: Option<Direct>,
    /// Whether the tool makes no sense of text, so that a reply is JSON whatever its server calls it.
    needs_json: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Json,
    Text,
    Other,
    Unstated,
}

impl Reader {
    pub(super) fn new(http: &Http) -> Result<Self> {
        let success = http.success.as_ref().map(|success| JsonPath::new(&success.path)).transpose()?;
        let response_path = http.response_path.as_ref().map(JsonPath::new).transpose()?;
        let is_tree = matches!(http.output.kind, Kind::Array(_) | Kind::Object(_) | Kind::Map(_));
        Ok(Self {
            direct: Direct::new(http),
            needs_json: is_tree || success.is_some() || response_path.is_some(),
            success,
            response_path,
        })
    }

    pub(super) fn read(
        &self,
        http: &Http,
        response: &Response,
        body: &[u8],
        peer: impl Fn() -> Peer,
    ) -> Result<Datum> {
        if let Some(direct) = &self.direct
            && (self.needs_json || content_of(response) == Content::Json)
            && let Some(json) = json_text(response, body)
            && let Some(datum) = direct.read(&json, &http.output)
        {
            return Ok(datum);
        }
        let decoded = self.decode(response, body, &peer)?;
        let has_body = decoded.is_some();
        let mut value = decoded.unwrap_or_default();
        if let Some((path, success)) = self.success.as_ref().zip(http.success.as_ref()) {
            path.require(&value, success.message.as_deref())?;
        }
        // These messages quote the reply's keys and numbers.
        let blanked = |error| peer().secrets.blank_error(&error);
        if let Some(path) = self.response_path.as_ref().filter(|_| has_body) {
            value = path.pick(&value).map_err(blanked)?;
        }
        Conformer::reply(value, &http.output).map_err(blanked)
    }

    fn decode(&self, response: &Response, body: &[u8], peer: &impl Fn() -> Peer) -> Result<Option<Value>> {
        let content = content_of(response);
        let is_json = content == Content::Json || self.needs_json;
        if body.is_empty() || is_json && body.trim_ascii().is_empty() {
            return Ok(None);
        }
        let (text, is_malformed) = text_of(response, body);
        if is_malformed && (is_json || content != Content::Text || text.contains('\0')) {
            let what = "sent binary data, or text in another charset than it states";
            return Err(peer().error(ErrorKind::Failed, what));
        }
        if is_json || content == Content::Unstated {
            match serde_json::from_str(&text) {
                Ok(value) => return Ok(Some(value)),
                Err(fault) if is_json => return Err(peer().not_json(&fault, &text)),
                Err(_) => {}
            }
        }
        Ok(Some(text.into_owned().into()))
    }
}

/// A reply that states no charset is mostly UTF-8 with no byte order mark. If not, it will not parse, and is read again.
fn json_text<'a>(response: &Response, body: &'a [u8]) -> Option<Cow<'a, str>> {
    if response.headers().get(CONTENT_TYPE).is_some_and(|header| header == "application/json") {
        return str::from_utf8(body).ok().map(Cow::from);
    }
    let (text, is_malformed) = text_of(response, body);
    (!is_malformed).then_some(text)
}

fn content_of(response: &Response) -> Content {
    let Some(header) = response.headers().get(CONTENT_TYPE) else { return Content::Unstated };
    let media_type = header.as_bytes().split(|byte| *byte == b';').next().unwrap_or_default().trim_ascii();
    let ends_with =
        |end: &[u8]| media_type[media_type.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end);
    if ends_with(b"/json") || ends_with(b"+json") {
        Content::Json
    } else if media_type.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"text/")) {
        Content::Text
    } else {
        Content::Other
    }
}
