//! Builds a tool's request from the arguments and the context.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderMap, HeaderName,
    HeaderValue, USER_AGENT,
};
use reqwest::{Method, Request};
use serde_json::Value;
use toolwright_plan::{self as plan, BodyFormat, Http, JsonTemplate, Param, Part, Template};

use super::url::UrlPattern;
use crate::client::{self, Secrets};
use crate::source::arguments::{Arguments, read_env, texts_of};
use crate::{Error, Result, ToolContext};

const TRACE_ID: HeaderName = HeaderName::from_static("x-trace-id");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// A request with all that does not depend on the call worked out.
pub(super) struct Blueprint {
    pub method: Method,
    url: UrlPattern,
    fixed_headers: HeaderMap,
    /// The headers that take arguments.
    headers: Vec<(HeaderName, Template)>,
    body: Option<(BodyFormat, JsonTemplate)>,
    forward_auth: bool,
}

impl Blueprint {
    pub(super) fn new(http: &Http, params: &[Param], secrets: &mut Secrets) -> Result<Self> {
        let method = match http.method {
            plan::Method::Get => Method::GET,
            plan::Method::Head => Method::HEAD,
            plan::Method::Post => Method::POST,
            plan::Method::Put => Method::PUT,
            plan::Method::Patch => Method::PATCH,
            plan::Method::Delete => Method::DELETE,
            plan::Method::Options => Method::OPTIONS,
        };
        let url = UrlPattern::new(http, params, secrets)?;
        let (mut fixed_headers, mut headers) = (HeaderMap::new(), Vec::new());
        fixed_headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.8"));
        fixed_headers.insert(ACCEPT_ENCODING, client::ENCODINGS);
        // The client would add these two, and grow the map for them at each call.
        fixed_headers.insert(USER_AGENT, HeaderValue::from_static(client::AGENT));
        fixed_headers.extend(url.plain_host().and_then(|host| Some((HOST, host.parse().ok()?))));
        let mut body = None;
        if let Some(plan::Body { format, tree }) = &http.body {
            body = Some((*format, read_env(tree, secrets)?));
            let media_type = match format {
                BodyFormat::Json => "application/json",
                BodyFormat::Form => "application/x-www-form-urlencoded",
            };
            fixed_headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        }
        for (name, written) in &http.headers {
            secrets.add_variables(written);
            let name = HeaderName::try_from(name)
                .map_err(|_| Error::failed(format_args!("`{name}` is no header name")))?;
            let template = written.read_env()?;
            if template.0.iter().any(|part| matches!(part, Part::Param(_))) {
                headers.push((name, template));
            } else {
                fixed_headers.insert(
                    &name,
                    header_value(&name, &template.resolve()?).ok_or_else(|| unsendable(&name))?,
                );
            }
        }
        Ok(Self { method, url, fixed_headers, headers, body, forward_auth: http.forward_auth })
    }

    pub(super) fn fill(&self, arguments: Arguments<'_>, cx: &ToolContext) -> Result<Request> {
        let mut request = Request::new(self.method.clone(), self.url.fill(arguments)?);
        *request.headers_mut() = self.headers(arguments, cx)?;
        move_credentials(&mut request);
        match self.body.as_ref().and_then(|(format, tree)| Some((format, arguments.tree(tree)?))) {
            Some((BodyFormat::Json, tree)) => {
                *request.body_mut() = Some(serde_json::to_vec(&tree).map_err(Error::failed)?.into());
            }
            Some((BodyFormat::Form, tree)) => *request.body_mut() = Some(form(tree.to_value()).into()),
            None => {}
        }
        // Some servers answer 411 to a write with no length, and hyper states none for an empty body.
        if matches!(self.method, Method::POST | Method::PUT | Method::PATCH)
            && request.body().and_then(reqwest::Body::as_bytes).is_none_or(<[u8]>::is_empty)
        {
            request.headers_mut().insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        Ok(request)
    }

    fn headers(&self, arguments: Arguments<'_>, cx: &ToolContext) -> Result<HeaderMap> {
        let mut headers = self.fixed_headers.clone();
        for (name, template) in &self.headers {
            let Some(text) = arguments.template(template) else { continue };
            super::header::require_one_value(name, template, arguments)?;
            let value = header_value(name, &text).ok_or_else(|| {
                let culprit = template.0.iter().find_map(|part| match part {
                    Part::Param(at) if header_value(name, &arguments.text(*at)).is_none() => {
                        Some(&arguments.params[*at])
                    }
                    _ => None,
                });
                let rule = "is sent in a header, so it cannot hold a line break, a control character or non-ASCII text";
                culprit.map_or_else(|| unsendable(name), |param| refusal(param, rule))
            })?;
            headers.insert(name, value);
        }
        let auth = cx.auth().filter(|_| self.forward_auth).map(crate::Auth::expose);
        for (name, text) in [(TRACE_ID, cx.trace_id()), (REQUEST_ID, cx.request_id()), (AUTHORIZATION, auth)]
        {
            if let Some(text) = text.filter(|_| !headers.contains_key(&name)) {
                headers.insert(&name, header_value(&name, text).ok_or_else(|| unsendable(&name))?);
            }
        }
        Ok(headers)
    }
}

/// Any value may be a key, so all are marked sensitive, which keeps them out of errors; but a media type is none.
fn header_value(name: &HeaderName, text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text.trim_matches([' ', '\t'])).ok()?;
    value.set_sensitive(name != ACCEPT && name != CONTENT_TYPE);
    Some(value)
}

fn unsendable(name: &HeaderName) -> Error {
    Error::invalid_arguments(format_args!(
        "the header `{name}` would hold a line break, a control character or non-ASCII text"
    ))
}

/// The error for an argument that breaks `rule`. A caller cannot mend a hidden one.
pub(super) fn refusal(param: &Param, rule: &str) -> Error {
    match &param.from {
        None => Error::invalid_arguments(format_args!("`{}` {rule}", param.field.name)),
        Some(from) => Error::denied(format_args!("the context's `{from}` {rule}")),
    }
}

/// Turns the URL's `user:password@` into basic authentication.
fn move_credentials(request: &mut Request) {
    let url = request.url_mut();
    if url.username().is_empty() && url.password().is_none() {
        return;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let _ = (url.set_username(""), url.set_password(None));
    let basic = format!("Basic {}", STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>()));
    if let Some(value) = header_value(&AUTHORIZATION, &basic) {
        request.headers_mut().entry(AUTHORIZATION).or_insert(value);
    }
}

fn form(members: Value) -> String {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    if let Value::Object(members) = members {
        for (key, value) in members {
            form.extend_pairs(texts_of(value).iter().map(|text| (&key, text)));
        }
    }
    form.finish()
}
