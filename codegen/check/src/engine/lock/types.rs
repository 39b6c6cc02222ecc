//! A type as the lock file records it.

use serde::{Deserialize, Serialize};

/// A type as a server names it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerType {
    /// Such as `bigint` or `text[]`. A domain is named by the type that it restricts.
    #[serde(rename = "type")]
    pub name: String,
    /// The labels of an enum, or of an array's enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// The fields of a composite, or of an array's composite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<ServerField>,
}

/// A field of a composite type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerField {
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(flatten)]
    pub ty: ServerType,
}

impl ServerType {
    /// A type that is no enum and no composite.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// The type of its items, if it is an array.
    pub fn item(&self) -> Option<Self> {
        Some(Self {
            name: self.name.strip_suffix("[]")?.to_owned(),
            ..self.clone()
        })
    }
}
