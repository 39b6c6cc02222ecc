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
}

impl ServerType {
    /// A type that is no enum.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), values: Vec::new() }
    }
}
