//! Turns the body of a 2xx reply into the tool's result.

use std::borrow::Cow;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use toolwright_plan::{Http, Kind, Type};

use super::direct::Direct;
use super::error_body;
use crate::client::{Peer, text_of};
use crate::core::condition::Condition;
use crate::core::json_path::JsonPath;
use crate::value::{Conformer, Datum, ExactJson};
use crate::{ErrorKind, Result};

/// A tool's paths, parsed.
pub(super) struct Reader {
    success: Option<Condition>,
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
        let success = http.success.as_ref().map(Condition::new).transpose()?;
        let response_path = http.response_path.as_ref().map(JsonPath::new).transpose()?;
        let is_tree = http.output.kind.is_nested();
        Ok(Self {
            direct: Direct::new(http),
            needs_json: is_tree || success.is_some() || response_path.is_some(),
            success,
            response_path,
        })
    }

    /// The result, but for its headers.
    pub(super) fn read(
        &self,
        http: &Http,
        response: &Response,
        body: &[u8],
        peer: &dyn Fn() -> Peer,
    ) -> Result<Datum> {
        if !self.needs_json && http.output.kind == Kind::Bytes {
            return Ok(Datum::Bytes(body.to_vec()));
        }
        let (text, content) = self.text(http, response, body, peer)?;
        if http.is_any_media_type && !self.needs_json {
            return self.result(http, json_or_text(text, content, &http.output), peer);
        }
        if content == Content::Json
            && let Some(datum) = self
                .direct
                .as_ref()
                .and_then(|direct| direct.read(&text, &http.output))
        {
            return Ok(datum);
        }
        self.result(http, decoded(text, content, http, peer)?, peer)
    }

    /// The whole reply, unless it is empty.
    pub(super) fn tree(
        &self,
        http: &Http,
        response: &Response,
        body: &[u8],
        peer: &dyn Fn() -> Peer,
    ) -> Result<Option<ExactJson>> {
        let (text, content) = self.text(http, response, body, peer)?;
        decoded(text, content, http, peer)
    }

    /// The body as text, and what that is to be taken for.
    fn text<'a>(
        &self,
        http: &Http,
        response: &Response,
        body: &'a [u8],
        peer: &dyn Fn() -> Peer,
    ) -> Result<(Cow<'a, str>, Content)> {
        let content = match (!self.needs_json).then(|| content_of(response)) {
            None => Content::Json,
            Some(Content::Json | Content::Unstated) if http.is_text => Content::Other,
            Some(stated) => stated,
        };
        let (text, is_malformed) = text_of(response, body);
        // What is sent as text may have a stray byte, unless it has a NUL too.
        if is_malformed && (content != Content::Text || text.contains('\0')) {
            let what = "sent binary data, or text in another charset than it states";
            return Err(peer().error(ErrorKind::Failed, what));
        }
        Ok((text, content))
    }

    /// The result in a whole reply.
    pub(super) fn result(
        &self,
        http: &Http,
        reply: Option<ExactJson>,
        peer: &dyn Fn() -> Peer,
    ) -> Result<Datum> {
        let has_body = reply.is_some();
        let mut value = reply.unwrap_or_default();
        // With a `response_path`, `output` is the type of only a part.
        let whole = match self.response_path {
            Some(_) => Type::any(),
            None => &http.output,
        };
        if let Some(success) = &self.success
            && let Err(error) = success.require(&value.tree, whole)
        {
            if !has_body {
                return Err(error);
            }
            return Err(error_body::attach(error, &value.to_string(), http, &peer()));
        }
        // These messages quote the reply's keys and numbers.
        let blanked = |error| peer().secrets.blank_error(&error);
        if let Some(path) = self.response_path.as_ref().filter(|_| has_body) {
            value = match path.pick(&value) {
                Err(_) if http.path_may_be_absent => ExactJson::default(),
                picked => picked.map_err(blanked)?,
            };
        }
        Conformer::exact_reply(value, &http.output).map_err(blanked)
    }
}

fn decoded(
    text: Cow<'_, str>,
    content: Content,
    http: &Http,
    peer: &dyn Fn() -> Peer,
) -> Result<Option<ExactJson>> {
    Ok(match content {
        _ if text.is_empty() && !http.is_text => None,
        Content::Json if text.trim_ascii().is_empty() => None,
        Content::Json => {
            Some(ExactJson::parse(&text).map_err(|fault| peer().not_json(&fault, &text))?)
        }
        Content::Unstated if let Ok(value) = ExactJson::parse(&text) => Some(value),
        Content::Unstated | Content::Text | Content::Other => Some(Value::from(text).into()),
    })
}

/// A reply of `ty` that may have any media type. Servers then call it whatever `Accept` asked for, even bare text.
fn json_or_text(text: Cow<'_, str>, content: Content, ty: &Type) -> Option<ExactJson> {
    let is_string = matches!(*ty.kind.resolved(), Kind::String | Kind::Enum(_));
    if text.is_empty() && (!is_string || ty.nullable) {
        return None;
    }
    if matches!(content, Content::Json | Content::Unstated)
        && let Ok(json) = ExactJson::parse(&text)
        && (!is_string || json.tree.is_string() || json.tree.is_null() && ty.nullable)
    {
        return Some(json);
    }
    Some(Value::from(text).into())
}

/// The header `name`. One that came twice has its values joined.
pub(super) fn header(response: &Response, name: &str) -> Option<String> {
    let values = response
        .headers()
        .get_all(name)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()));
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.join(", "))
}

/// The headers that the result has, if it has any.
pub(super) fn headers(http: &Http, response: &Response) -> Option<Datum> {
    let header = |name: &String| header(response, name).map_or(Datum::Null, Datum::Text);
    (!http.response_headers.is_empty())
        .then(|| Datum::Record(http.response_headers.iter().map(header).collect()))
}

fn content_of(response: &Response) -> Content {
    let Some(header) = response.headers().get(CONTENT_TYPE) else {
        return Content::Unstated;
    };
    let media_type = header
        .as_bytes()
        .split(|byte| *byte == b';')
        .next()
        .unwrap_or_default()
        .trim_ascii();
    let ends_with = |end: &[u8]| {
        media_type[media_type.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end)
    };
    if ends_with(b"/json") || ends_with(b"+json") {
        Content::Json
    } else if media_type
        .get(..5)
        .is_some_and(|start| start.eq_ignore_ascii_case(b"text/"))
    {
        Content::Text
    } else {
        Content::Other
    }
}
