//! What must not appear in an error, in the spellings in which a server may repeat it.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use toolwright_plan::{Part, Template};
use url::Url;

use crate::Error;

/// All but the characters that mean nothing special anywhere in a URL.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Values to blank in text that came from outside.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Adds `secret` as it is, escaped for JSON, HTML and URLs, and without a scheme such as `Bearer`.
    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.is_empty() {
            return;
        }
        if let Some((scheme, token)) = secret.split_once(' ')
            && scheme.bytes().all(|byte| byte.is_ascii_alphabetic())
            && !token.contains(' ')
        {
            self.add(token);
        }
        let quoted = serde_json::Value::from(secret).to_string();
        let json = &quoted[1..quoted.len() - 1];
        let ascii_json = json.encode_utf16().fold(String::new(), |mut text, unit| {
            match u8::try_from(unit) {
                Ok(byte) if byte.is_ascii() => text.push(byte.into()),
                _ => _ = write!(text, "\\u{unit:04x}"),
            }
            text
        });
        for spelling in [
            secret.to_owned(),
            json.to_owned(),
            json.replace('/', "\\/"),
            ascii_json,
            secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
            utf8_percent_encode(secret, RESERVED).to_string(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        ] {
            let spelling = spelling.to_ascii_lowercase();
            if !self.0.contains(&spelling) {
                self.0.push(spelling);
            }
        }
    }

    /// Adds the values of the template's variables; of one that holds a URL, also its parts.
    pub(crate) fn add_variables(&mut self, template: &Template) {
        for part in &template.0 {
            let Part::Env { name, .. } = part else { continue };
            let Ok(value) = std::env::var(name) else { continue };
            self.add(&value);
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
                url.query_pairs().for_each(|(_, value)| self.add(&value));
            }
        }
    }

    /// Adds a URL's credentials and its query string.
    pub(crate) fn add_url(&mut self, url: &Url) {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        if url.password().is_some() || !url.username().is_empty() {
            let (user, password) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
            self.add(&STANDARD.encode(format!("{user}:{password}")));
            self.add(if password.is_empty() { &user } else { &password });
        }
        if let Some(query) = url.query() {
            self.add(query);
            self.add(&decoded(query));
        }
    }

    /// `text` with `[redacted]` for each secret.
    pub(crate) fn blank(&self, text: &str) -> String {
        self.blank_start(text, text.len())
    }

    /// `error` with its message blanked.
    pub(crate) fn blank_error(&self, error: &Error) -> Error {
        error.reworded(self.blank(error.message()))
    }

    /// The first `bytes` of `text`, blanked. A secret that reaches past the cut is blanked too.
    pub(crate) fn blank_start(&self, text: &str, bytes: usize) -> String {
        let lower = text.to_ascii_lowercase();
        let in_word = |at: Option<usize>| {
            at.and_then(|at| lower.as_bytes().get(at)).is_some_and(u8::is_ascii_alphanumeric)
        };
        let mut hidden = vec![false; text.len()];
        for secret in &self.0 {
            for (start, _) in lower.match_indices(secret.as_str()) {
                let end = start + secret.len();
                // A value as short as `7` is blanked only where it stands alone.
                if secret.len() >= 4 || !(in_word(start.checked_sub(1)) || in_word(Some(end))) {
                    hidden[start..end].fill(true);
                }
            }
        }
        let mut shown = String::new();
        for (at, character) in text.char_indices().take_while(|(at, _)| *at < bytes) {
            if !hidden[at] {
                shown.push(character);
            } else if at == 0 || !hidden[at - 1] {
                shown.push_str("[redacted]");
            }
        }
        shown
    }
}
