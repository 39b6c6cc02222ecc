//! Turns the body of a 2xx reply into the tool's result.

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use toolwright_plan::{Http, Kind};

use super::direct::Direct;
use crate::client::{Peer, text_of};
use crate::core::json_path::JsonPath;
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
        let content = content_of(response);
        let is_json = content == Content::Json || self.needs_json;
        let (text, is_malformed) = text_of(response, body);
        // What is sent as text may have a stray byte, unless it has a NUL too.
        if is_malformed && (is_json || content != Content::Text || text.contains('\0')) {
            let what = "sent binary data, or text in another charset than it states";
            return Err(peer().error(ErrorKind::Failed, what));
        }
        if is_json
            && let Some(datum) = self.direct.as_ref().and_then(|direct| direct.read(&text, &http.output))
        {
            return Ok(datum);
        }
        let decoded = if text.is_empty() || is_json && text.trim_ascii().is_empty() {
            None
        } else if is_json {
            Some(serde_json::from_str(&text).map_err(|fault| peer().not_json(&fault, &text))?)
        } else if content == Content::Unstated
            && let Ok(value) = serde_json::from_str(&text)
        {
            Some(value)
        } else {
            Some(Value::from(text))
        };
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
