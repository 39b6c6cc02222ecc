//! What must not appear even in a result: the credentials that a request was sent with.
//!
//! A server that echoes its requests would else show them to a model. They are fewer than an error's
//! [`Secrets`](super::Secrets), since a result is data, in which a host or a tenant's name has to stay.

use serde_json::Value;
use toolwright_plan::{Part, Template, is_secret_name};
use url::Url;

use super::secrets::{credentials_of, without_scheme};
use super::spelling::{self, Case};
use crate::error::REDACTED;
use crate::value::Datum;

/// A shorter password, such as `admin`, is also a word that data has for other reasons.
const SHORTEST: usize = 8;

/// Values to blank in a reply that has been decoded.
#[derive(Clone, Default)]
pub(crate) struct Credentials(Vec<String>);

impl Credentials {
    /// Adds `secret` without a scheme such as `Bearer`, unless it is too short to be told from data.
    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        let secret = without_scheme(secret).unwrap_or(secret);
        if secret.len() >= SHORTEST {
            self.add_token(secret);
        }
    }

    /// Adds a token that an issuer made, which is no word however short it is.
    pub(crate) fn add_token(&mut self, token: &str) {
        if !self.0.iter().any(|known| known == token) {
            self.0.push(token.to_owned());
        }
    }

    /// Adds the value of a setting that is a secret, and each variable in it.
    pub(crate) fn add_setting(&mut self, value: &Template) {
        if !value.0.iter().any(|part| matches!(part, Part::Param(_))) {
            self.add(&value.resolve().unwrap_or_default());
        }
        self.add_variables(value, |_| true);
    }

    /// Adds the setting `name`, if that or a variable in it is named as secrets are.
    pub(crate) fn add_named(&mut self, name: &str, value: &Template) {
        if is_secret_name(name) {
            self.add_setting(value);
        } else if name.to_ascii_lowercase().ends_with("key") {
            // A key that is written out is more likely a project's or a row's than a secret.
            self.add_variables(value, |_| true);
        } else {
            self.add_variables(value, is_secret_name);
        }
    }

    fn add_variables(&mut self, template: &Template, is_secret: fn(&str) -> bool) {
        for part in &template.0 {
            if let Part::Env { name, .. } = part
                && is_secret(name)
            {
                self.add(&std::env::var(name).unwrap_or_default());
            }
        }
    }

    /// Adds a URL's password, and the values in its query that are named as secrets are. Arguments are none.
    pub(crate) fn add_url(&mut self, template: &Template) {
        self.add_variables(template, is_secret_name);
        let Ok(read) = template.read_env() else {
            return;
        };
        // A digit is valid wherever an argument can stand, and too short to be added.
        let texts = read.0.iter().map(|part| {
            if let Part::Text(text) = part {
                text.trim()
            } else {
                "1"
            }
        });
        let Ok(url) = Url::parse(&texts.collect::<String>()) else {
            return;
        };
        credentials_of(&url)
            .iter()
            .for_each(|secret| self.add(secret));
        for (name, value) in url.query_pairs() {
            if is_secret_name(&name) || name == "key" {
                self.add(&value);
            }
        }
    }

    /// Blanks them in each text of a result.
    pub(crate) fn blank(&self, datum: &mut Datum) {
        if self.0.is_empty() {
            return;
        }
        match datum {
            Datum::Text(text) => self.blank_text(text),
            Datum::Bytes(bytes) => {
                // Other bytes are a file, which a replacement would break.
                if let Some(blanked) = str::from_utf8(bytes)
                    .ok()
                    .and_then(|text| self.blanked(text))
                {
                    *bytes = blanked.into_bytes();
                }
            }
            Datum::List(items) | Datum::Record(items) => {
                items.iter_mut().for_each(|item| self.blank(item))
            }
            Datum::Json(value) => self.blank_json(value),
            // A tree takes far more memory than the text, so it is made only if there is something to blank.
            Datum::JsonText(json) => {
                if self.blanked(json.as_str()).is_some() {
                    let mut value = json.to_value();
                    self.blank_json(&mut value);
                    *datum = Datum::json(value);
                }
            }
            Datum::Null | Datum::Bool(_) | Datum::Int(_) | Datum::UInt(_) | Datum::Float(_) => {}
        }
    }

    /// Blanks them in each string and each key of `value`.
    pub(crate) fn blank_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.blank_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank_json(item)),
            Value::Object(members) => {
                members
                    .values_mut()
                    .for_each(|member| self.blank_json(member));
                if members.keys().any(|key| self.blanked(key).is_some()) {
                    for (mut key, member) in std::mem::take(members) {
                        self.blank_text(&mut key);
                        members.insert(key, member);
                    }
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn blank_text(&self, text: &mut String) {
        if let Some(blanked) = self.blanked(text) {
            *text = blanked;
        }
    }

    /// `None` if `text` has none of them.
    fn blanked(&self, text: &str) -> Option<String> {
        let mut places: Vec<_> = self
            .0
            .iter()
            .flat_map(|secret| spelling::places(text, secret, Case::Same))
            .collect();
        if places.is_empty() {
            return None;
        }
        places.sort_by_key(|place| place.start);
        let (mut blanked, mut done) = (String::new(), 0);
        for place in places {
            // One secret may be a part of another.
            if place.start >= done {
                blanked.extend([&text[done..place.start], REDACTED]);
            }
            done = done.max(place.end);
        }
        Some(blanked + &text[done..])
    }
}
