//! Builds a tool's request from the arguments and the context.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, HeaderMap,
    HeaderName, HeaderValue, USER_AGENT,
};
use reqwest::{Method, Request, Url};
use serde_json::Value;
use toolwright_plan::{Auth, Body, BodyFormat, Encoding, Http, Param, Part, Template};

use super::url::UrlPattern;
use super::{cookies, style};
use crate::client::{self, Secrets};
use crate::source::arguments::{Arguments, read_env};
use crate::{Error, Result, ToolContext};

pub(super) const TRACE_ID: HeaderName = HeaderName::from_static("x-trace-id");
pub(super) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// A request with all that does not depend on the call worked out.
pub(super) struct Blueprint {
    pub method: Method,
    url: UrlPattern,
    fixed_headers: HeaderMap,
    /// The headers that take arguments.
    headers: Vec<(HeaderName, Template)>,
    body: Option<Body>,
    /// The names and values of the keys in the query.
    query_keys: Vec<(String, String)>,
    /// The keys that are cookies, each as `name=value`.
    cookie_keys: Vec<String>,
}

/// What a request has beside its arguments.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras<'a> {
    pub token: Option<&'a str>,
    /// The token that the request had before. It is not sent, but a reply may repeat it.
    pub refused_token: Option<&'a str>,
    pub idempotency_key: Option<&'a str>,
    /// A URL from an earlier page, in place of the tool's.
    pub link: Option<&'a Url>,
}

impl Blueprint {
    pub(super) fn new(http: &Http, params: &[Param], secrets: &mut Secrets) -> Result<Self> {
        let method = Method::from_bytes(http.method.as_str().as_bytes()).map_err(Error::failed)?;
        let url = UrlPattern::new(http, params, secrets)?;
        let (mut fixed_headers, mut headers) = (HeaderMap::new(), Vec::new());
        fixed_headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json, */*;q=0.8"),
        );
        fixed_headers.insert(ACCEPT_ENCODING, client::ENCODINGS);
        // The client would add these two, and grow the map for them at each call.
        fixed_headers.insert(USER_AGENT, HeaderValue::from_static(client::AGENT));
        fixed_headers.extend(
            url.plain_host()
                .and_then(|host| Some((HOST, host.parse().ok()?))),
        );
        let mut body = None;
        if let Some(planned) = &http.body {
            body = Some(Body {
                tree: read_env(&planned.tree, secrets)?,
                ..planned.clone()
            });
            let media_type = match planned.format {
                BodyFormat::Json => "application/json",
                BodyFormat::Form => "application/x-www-form-urlencoded",
                BodyFormat::Multipart | BodyFormat::Raw => "application/octet-stream",
            };
            fixed_headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        }
        let (mut query_keys, mut cookie_keys) = (Vec::new(), Vec::new());
        for auth in &http.auth {
            match auth {
                Auth::Basic(user, password) => {
                    let (value, secret) = basic_login(user, password)?;
                    secrets.add(&secret);
                    fixed_headers.extend(
                        header_value(&AUTHORIZATION, &value).map(|value| (AUTHORIZATION, value)),
                    );
                }
                Auth::Query(name, key) => {
                    let key = key.resolve()?.trim().to_owned();
                    secrets.add(&key);
                    query_keys.push((name.clone(), key));
                }
                Auth::Cookie(name, key) => {
                    let key = key.resolve()?.trim().to_owned();
                    secrets.add(&key);
                    cookie_keys.push(format!("{name}={key}"));
                }
                Auth::OAuth2(_) => {}
            }
        }
        for (name, written) in &http.headers {
            if !client::is_setting(name, written) {
                secrets.add_variables(written);
            }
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
        Ok(Self {
            method,
            url,
            fixed_headers,
            headers,
            body,
            query_keys,
            cookie_keys,
        })
    }

    pub(super) fn fill(
        &self,
        http: &Http,
        arguments: Arguments<'_>,
        cx: &ToolContext,
        extras: Extras<'_>,
    ) -> Result<Request> {
        let mut request = Request::new(self.method.clone(), self.url.fill(http, arguments)?);
        *request.headers_mut() = self.headers(http, arguments, cx, extras)?;
        move_credentials(&mut request);
        if let Some(link) = extras.link {
            let url = request.url_mut();
            url.set_path(link.path());
            url.set_query(link.query());
        }
        for (name, key) in &self.query_keys {
            // A link may have the key already.
            if !request
                .url()
                .query_pairs()
                .any(|(own, value)| own == **name && value == **key)
            {
                request.url_mut().query_pairs_mut().append_pair(name, key);
            }
        }
        if let Some(body) = &self.body {
            request = super::body::attach(request, body, http, arguments)?;
        }
        // Some servers answer 411 to a write with no length, and hyper states none for an empty body.
        if matches!(self.method, Method::POST | Method::PUT | Method::PATCH)
            && request
                .body()
                .is_none_or(|body| body.as_bytes().is_some_and(<[u8]>::is_empty))
        {
            request
                .headers_mut()
                .insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        Ok(request)
    }

    fn headers(
        &self,
        http: &Http,
        arguments: Arguments<'_>,
        cx: &ToolContext,
        extras: Extras<'_>,
    ) -> Result<HeaderMap> {
        let mut headers = self.fixed_headers.clone();
        for (name, template) in &self.headers {
            let Some(mut text) = arguments.template(template) else {
                continue;
            };
            if let [Part::Param(index)] = template.0[..]
                && let Some(encoding) = http.encodings.get(&index)
            {
                text = style::text(encoding, &arguments.json(index), str::to_owned);
            }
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
        if !http.cookies.is_empty() || !self.cookie_keys.is_empty() {
            let written = headers.get(COOKIE).and_then(|value| value.to_str().ok());
            if let Some(all) = cookies::header(written, &self.cookie_keys, http, arguments)? {
                headers.insert(
                    COOKIE,
                    header_value(&COOKIE, &all).ok_or_else(|| unsendable(&COOKIE))?,
                );
            }
        }
        if let Some((plan, key)) = http.idempotency_key.as_ref().zip(extras.idempotency_key) {
            let name = HeaderName::try_from(&plan.header).map_err(Error::failed)?;
            headers.insert(
                &name,
                header_value(&name, key).ok_or_else(|| unsendable(&name))?,
            );
        }
        let bearer = extras.token.map(|token| format!("Bearer {token}"));
        let auth = bearer.as_deref().or(cx
            .auth()
            .filter(|_| http.forward_auth)
            .map(crate::Auth::expose));
        for (name, text) in [
            (TRACE_ID, cx.trace_id()),
            (REQUEST_ID, cx.request_id()),
            (AUTHORIZATION, auth),
        ] {
            if let Some(text) = text.filter(|_| !headers.contains_key(&name)) {
                headers.insert(
                    &name,
                    header_value(&name, text).ok_or_else(|| unsendable(&name))?,
                );
            }
        }
        Ok(headers)
    }
}

/// The names and values of an argument of `param`, unless one of its keys would mean more than a key.
pub(super) fn styled_pairs(
    encoding: &Encoding,
    value: &Value,
    param: &Param,
    escape: style::Escape,
) -> Result<Vec<(String, String)>> {
    if style::has_ambiguous_key(encoding, value) {
        return Err(refusal(
            param,
            "is sent as `name[key]`, so its keys cannot hold `[` or `]`",
        ));
    }
    Ok(style::pairs(encoding, value, escape))
}

/// The value of `Authorization` for `auth: {basic: ..}`, and the secret in it.
pub(super) fn basic_login(user: &Template, password: &Template) -> Result<(String, String)> {
    let [user, password] = [user.resolve()?, password.resolve()?];
    let (user, password) = (user.trim(), password.trim_end_matches(['\r', '\n']));
    // Some APIs take their key as the user, with no password.
    let secret = if password.is_empty() { user } else { password };
    Ok((
        basic(format!("{user}:{password}").as_bytes()),
        secret.to_owned(),
    ))
}

/// The value of `Authorization` for `user:password`.
pub(super) fn basic(pair: &[u8]) -> String {
    format!("Basic {}", STANDARD.encode(pair))
}

/// Any value may be a key, so all are marked sensitive, and an error then tells which may show. A media type is none.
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
    let basic = basic(&percent_decode_str(&pair).collect::<Vec<_>>());
    if let Some(value) = header_value(&AUTHORIZATION, &basic) {
        request.headers_mut().entry(AUTHORIZATION).or_insert(value);
    }
}
