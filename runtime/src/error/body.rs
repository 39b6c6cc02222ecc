//! The JSON that an HTTP tool's server sent with a failure.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::Error;

/// A reply's JSON, with its secrets blanked.
pub(crate) struct Body {
    /// Valid JSON, escaped as serde_json does it, with each number as it was written.
    text: String,
    /// It takes far more memory than the text, and most errors are never asked for it.
    tree: OnceLock<Value>,
    /// The tool whose `errors` describe it, by its name in tools.yaml.
    typed_by: Option<String>,
}

impl Body {
    /// `text` is valid JSON, blanked, and escaped as serde_json does it.
    pub(crate) fn new(text: String, typed_by: Option<String>) -> Arc<Self> {
        Arc::new(Self {
            text,
            tree: OnceLock::new(),
            typed_by,
        })
    }
}

impl Error {
    /// The JSON of an HTTP tool's reply that was not a success, or that failed the tool's `success_condition`.
    ///
    /// Secrets are blanked in it as in the message. There is none if the reply is no JSON, or is over the tool's
    /// `max_bytes` or one mebibyte.
    pub fn body(&self) -> Option<&Value> {
        let body = self.0.facts.body.as_ref()?;
        let parse = || serde_json::from_str(&body.text).unwrap_or_default();
        Some(body.tree.get_or_init(parse))
    }

    /// The same JSON as [`body`](Self::body), as text. It has every digit of a number that a `Value` would round.
    pub fn body_text(&self) -> Option<&str> {
        Some(&self.0.facts.body.as_ref()?.text)
    }

    /// The tool whose `errors` describe the body.
    #[cfg(feature = "http")]
    pub(crate) fn body_typed_by(&self) -> Option<&str> {
        self.0.facts.body.as_ref()?.typed_by.as_deref()
    }

    #[cfg(feature = "http")]
    pub(crate) fn with_body(mut self, body: Option<Arc<Body>>) -> Self {
        self.0.facts.body = body;
        self
    }

    /// Replaces the text of its body, or with `None` drops the body.
    pub(crate) fn replace_body_text(&mut self, text: Option<String>) {
        let old = self.0.facts.body.take();
        self.0.facts.body = old
            .zip(text)
            .map(|(old, text)| Body::new(text, old.typed_by.clone()));
    }

    /// Blanks `secret` in its body, and tells whether it was there.
    pub(super) fn blank_in_body(&mut self, secret: &str) -> bool {
        let Some(text) = self.body_text() else {
            return false;
        };
        let quoted = Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        if !text.contains(escaped) && !text.contains(secret) {
            return false;
        }
        let mut blanked = text.replace(escaped, "[redacted]");
        if escaped != secret {
            blanked = blanked.replace(secret, "[redacted]");
        }
        // A secret that stood outside a string leaves no JSON behind.
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&blanked).is_ok();
        self.replace_body_text(is_json.then_some(blanked));
        true
    }
}
