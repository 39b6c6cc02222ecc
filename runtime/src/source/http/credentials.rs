//! Gathers the credentials that a tool's requests have, to blank them in its results and errors.

use reqwest::header::HeaderMap;
use toolwright_plan::{Auth, ContextField, Http, JsonTemplate, Param, Part, is_secret_name};

use super::exchange::Exchange;
use super::request::{REQUEST_ID, TRACE_ID, basic_login};
use crate::Result;
use crate::client::{Credentials, Secrets, hints_at_secret};
use crate::source::arguments::Arguments;
use crate::value::Datum;

/// A tool's credentials.
pub(super) struct Sent {
    /// Those that are the same in each call.
    fixed: Credentials,
    /// The indexes of the parameters by which the context gives one.
    from_context: Vec<usize>,
}

impl Sent {
    pub(super) fn of(http: &Http, params: &[Param]) -> Result<Self> {
        let mut fixed = Credentials::default();
        fixed.add_url(&http.url);
        for auth in &http.auth {
            match auth {
                Auth::Basic(user, password) => {
                    let (header, secret) = basic_login(user, password)?;
                    fixed.add(&header);
                    fixed.add(&secret);
                }
                Auth::Query(_, key) | Auth::Cookie(_, key) => fixed.add_setting(key),
                Auth::OAuth2(_) => {}
            }
        }
        let mut in_secret_header = Vec::new();
        for (name, value) in &http.headers {
            if is_secret_name(name) || http.key_headers.contains(name) {
                fixed.add_setting(value);
                // A cookie header mostly has settings too, such as a tenant, which are told by their own names.
                in_secret_header.extend(
                    value
                        .0
                        .iter()
                        .filter(|_| !name.eq_ignore_ascii_case("cookie")),
                );
            } else {
                fixed.add_named(name, value);
            }
        }
        if let Some(body) = &http.body {
            add_members("", &body.tree, &mut fixed);
        }
        let is_credential = |index: &usize| {
            let Param { field, from } = &params[*index];
            !matches!(from, None | Some(ContextField::Nothing))
                && (is_secret_name(&field.name) || in_secret_header.contains(&&Part::Param(*index)))
        };
        Ok(Self {
            fixed,
            from_context: (0..params.len()).filter(is_credential).collect(),
        })
    }

    /// Blanks in `result` the credentials of the request that it answers.
    pub(super) fn blank(&self, exchange: &Exchange<'_>, result: &mut Datum) {
        self.fixed.blank(result);
        let mut own = Credentials::default();
        for token in [exchange.extras.token, exchange.extras.refused_token]
            .into_iter()
            .flatten()
        {
            own.add_token(token);
        }
        if let Some(auth) = exchange
            .call
            .cx
            .auth()
            .filter(|_| exchange.http.forward_auth)
        {
            own.add(auth.expose());
        }
        for &index in &self.from_context {
            own.add(&Arguments::of(exchange.call).text(index));
        }
        own.blank(result);
    }
}

/// Adds the secrets of a body's `tree`, which is the value of the member `name`.
fn add_members(name: &str, tree: &JsonTemplate, credentials: &mut Credentials) {
    match tree {
        JsonTemplate::Text(text) => credentials.add_named(name, text),
        JsonTemplate::Array(items) => items
            .iter()
            .for_each(|item| add_members(name, item, credentials)),
        JsonTemplate::Object(members) => members
            .iter()
            .for_each(|(name, member)| add_members(name, member, credentials)),
        JsonTemplate::Constant(_) | JsonTemplate::Param(_) => {}
    }
}

/// Adds to `secrets` the values of a request's `headers`, but for those that are known to be none.
pub(super) fn hide_headers(
    headers: &HeaderMap,
    http: &Http,
    params: &[Param],
    secrets: &mut Secrets,
) {
    for (name, value) in headers {
        if !value.is_sensitive() || name == TRACE_ID || name == REQUEST_ID {
            continue;
        }
        let (name, value) = (name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        let is_key = http
            .key_headers
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name));
        let may_be_secret = |part: &Part| matches!(part, Part::Param(at) if hints_at_secret(&params[*at].field.name));
        // Of two headers of one name, the later is sent.
        let written = http
            .headers
            .iter()
            .rfind(|(own, _)| own.eq_ignore_ascii_case(name));
        match written {
            Some((_, written)) if !is_key && !written.0.iter().any(may_be_secret) => {
                secrets.add_header(name, written, &value);
            }
            _ => secrets.add(&value),
        }
    }
}
