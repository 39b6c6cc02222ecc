//! What must not appear in an error, in the spellings in which a server may repeat it.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str};
use toolwright_plan::{Part, Template};
use url::Url;

use super::settings::{is_named_setting, is_public};
use super::spelling::{self, Case};
use crate::Error;
use crate::error::REDACTED;
use crate::value::rewrite_scalars;

/// All but the characters that mean nothing special anywhere in a URL.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Values to blank in text that came from outside.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Adds `secret`, and what is left of it without a scheme such as `Bearer`.
    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        for secret in [secret].into_iter().chain(without_scheme(secret)) {
            if !secret.is_empty() && !self.0.iter().any(|known| known == secret) {
                self.0.push(secret.to_owned());
            }
        }
    }

    /// Adds the `value` of a pair in a query, unless the two are those of a setting.
    pub(crate) fn add_unless_setting(&mut self, name: &str, value: &str) {
        if !is_named_setting(name, value) {
            self.add(value);
        }
    }

    /// Adds the `value` that `written` gave for the header `name`, unless that is known to be no secret.
    pub(crate) fn add_header(&mut self, name: &str, written: &Template, value: &str) {
        if !is_public(name, written, value) {
            self.add(value);
        }
    }

    /// Adds the values of the template's variables, but for settings; of one that holds a URL, also its parts.
    pub(crate) fn add_variables(&mut self, template: &Template) {
        for part in &template.0 {
            let Part::Env { name, .. } = part else {
                continue;
            };
            let Ok(value) = std::env::var(name) else {
                continue;
            };
            self.add_unless_setting(name, &value);
            if let Ok(url) = Url::parse(&value)
                && let Some(host) = url.host_str()
            {
                self.add(host);
                self.add_url(&url);
                // A webhook's token is a segment of its path; short ones are words such as `api`.
                url.path()
                    .split('/')
                    .filter(|segment| segment.len() >= 12)
                    .for_each(|segment| self.add(segment));
                url.query_pairs()
                    .for_each(|(name, value)| self.add_unless_setting(&name, &value));
            }
        }
    }

    /// Adds a URL's credentials and its query string.
    pub(crate) fn add_url(&mut self, url: &Url) {
        credentials_of(url)
            .iter()
            .for_each(|secret| self.add(secret));
        if let Some(query) = url.query() {
            self.add(query);
            self.add(&percent_decode_str(query).decode_utf8_lossy());
        }
    }

    /// `text` with `[redacted]` for each secret.
    pub(crate) fn blank(&self, text: &str) -> String {
        self.blank_start(text, text.len())
    }

    /// `error` with its message and its body blanked.
    pub(crate) fn blank_error(&self, error: &Error) -> Error {
        let mut blanked = error.reworded(self.blank(error.message()));
        blanked.replace_body_text(error.body_text().and_then(|json| self.blank_json(json)));
        blanked
    }

    /// `json` with its keys and values blanked. It is `None` if that is no JSON, or cannot be blanked and stay so.
    pub(crate) fn blank_json(&self, json: &str) -> Option<String> {
        let blanked = rewrite_scalars(json, |text| self.blank(text))?;
        // A secret that is itself JSON, such as a service account's key, may come back as a part of the tree.
        let spans_values = |secret: &String| {
            secret.len() >= 4
                && secret.contains(['"', ',', '['])
                && !spelling::places(&blanked, secret, Case::Any).is_empty()
        };
        (!self.0.iter().any(spans_values)).then_some(blanked)
    }

    /// The first `bytes` of `text`, blanked. A secret that reaches past the cut is blanked too.
    pub(crate) fn blank_start(&self, text: &str, bytes: usize) -> String {
        let in_word = |at: Option<usize>| {
            at.and_then(|at| text.as_bytes().get(at))
                .is_some_and(u8::is_ascii_alphanumeric)
        };
        let is_decimal_point = |at: Option<usize>| {
            let around = at.and_then(|at| text.as_bytes().get(at.checked_sub(1)?..at + 2));
            matches!(around, Some([b'0'..=b'9', b'.', b'0'..=b'9']))
        };
        let goes_on = |at: Option<usize>| in_word(at) || is_decimal_point(at);
        let mut hidden = vec![false; text.len()];
        for secret in &self.0 {
            for Range { start, end } in spelling::places(text, secret, Case::Any) {
                // A value as short as `7` is blanked only where it stands alone, which it does not in `7.50`.
                if secret.len() >= 4 || !(goes_on(start.checked_sub(1)) || goes_on(Some(end))) {
                    hidden[start..end].fill(true);
                }
            }
        }
        let mut shown = String::new();
        for (at, character) in text.char_indices().take_while(|(at, _)| *at < bytes) {
            if !hidden[at] {
                shown.push(character);
            } else if at == 0 || !hidden[at - 1] {
                shown.push_str(REDACTED);
            }
        }
        shown
    }
}

/// The token of a header's value such as `Bearer abc`.
pub(super) fn without_scheme(value: &str) -> Option<&str> {
    let (scheme, token) = value.split_once(' ')?;
    (scheme.bytes().all(|byte| byte.is_ascii_alphabetic()) && !token.contains(' ')).then_some(token)
}

/// What a URL's `user:password@` is as basic authentication, and its password; with no password, the user is the key.
pub(super) fn credentials_of(url: &Url) -> Vec<String> {
    if url.password().is_none() && url.username().is_empty() {
        return Vec::new();
    }
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let (user, password) = (
        decoded(url.username()),
        decoded(url.password().unwrap_or_default()),
    );
    let basic = STANDARD.encode(format!("{user}:{password}"));
    vec![
        basic,
        if password.is_empty() { user } else { password }.into_owned(),
    ]
}
