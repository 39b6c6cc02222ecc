//! A search in a vector store.

use serde::{Deserialize, Serialize};

use crate::{JsonTemplate, Success, is_default};

/// A search. The tool's first parameter is `query` and its second `k`, whose default is the YAML's `k`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    /// A key of [`Resources::vectorstores`](crate::Resources::vectorstores), or a registered store's name.
    pub store: String,
    /// How results are chosen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub search_type: SearchType,
    /// Metadata keys and the value each must have (of a list, any one). All must hold;
    /// one whose optional argument is absent is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filter: Vec<(String, JsonTemplate)>,
    /// What the result's JSON must satisfy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub success: Option<Success>,
    /// Whether it may search a table whose row-level security does not bind it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bypass_policies: bool,
}

/// How results are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchType {
    /// The nearest.
    #[default]
    Similarity,
    /// Maximal marginal relevance: near the query and unlike each other.
    Mmr,
}
