//! What `toolwright vectors add` notes in the metadata of each piece that it stores.

use std::fmt;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, Match, Result};

/// Where a piece is from, and digests of its content and of the model that embedded it. Stores keep it as `CONTENT MODEL FILE`.
#[derive(PartialEq)]
pub struct Label {
    /// The digest of its text and metadata.
    pub content: String,
    /// The digest of the model's name.
    pub model: String,
    /// The file's name in the project.
    pub file: String,
}

impl Label {
    /// The key of a piece's metadata that has its label.
    pub const KEY: &str = "toolwright_piece";

    /// Reads what a store has kept.
    pub fn read(text: &str) -> Option<Self> {
        let (content, rest) = text.split_once(' ')?;
        let (model, file) = rest.split_once(' ')?;
        Some(Self {
            content: content.to_owned(),
            model: model.to_owned(),
            file: file.to_owned(),
        })
    }

    /// The first 64 bits of the SHA-256 of `value`'s JSON, in hexadecimal.
    pub fn digest(value: &Value) -> String {
        let hash = Sha256::digest(value.to_string());
        hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.content, self.model, self.file)
    }
}

/// Fails if `found` was embedded by another model than the one with this digest. Its score would mean nothing.
pub(super) fn require_model(found: &Match, model: &str) -> Result<()> {
    let label = found.metadata.get(Label::KEY).and_then(Value::as_str);
    match label.and_then(Label::read) {
        Some(label) if label.model != model => Err(Error::failed(
            "it has pieces that another model has embedded; run `toolwright vectors add` on all of its files, \
             or use the model that it was filled with",
        )),
        _ => Ok(()),
    }
}
