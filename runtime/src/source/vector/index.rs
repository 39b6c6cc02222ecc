//! What a provider does for a declared store: it keeps vectors and finds the nearest.

use std::sync::Arc;
use std::time::Duration;

use super::{Document, Filter, StoreFuture};
use crate::core::resources::Resources;
use crate::{Error, Match, Result, ToolContext};

pub(super) trait Index: Send + Sync {
    /// Refuses a call that is sure to be refused, before a model is paid to embed its text.
    fn admit(&self, _: &StoreCall, _writes: bool) -> Result<()> {
        Ok(())
    }

    /// The nearest documents that pass the filter, scored by cosine similarity, in any order.
    fn nearest<'a>(&'a self, probe: Probe<'a>) -> StoreFuture<'a, Vec<Candidate>>;

    /// Adds or replaces `entries`, of which there is at least one, and creates the collection if there is none.
    fn upsert<'a>(&'a self, entries: Vec<Entry>, call: &'a StoreCall) -> StoreFuture<'a, ()>;

    /// The id of each document whose metadata has a string under `key`, with that string. A missing collection has none.
    fn labels<'a>(
        &'a self,
        key: &'a str,
        call: &'a StoreCall,
    ) -> StoreFuture<'a, Vec<(String, String)>>;

    /// Removes those of `ids` that it has. There is at least one.
    fn remove<'a>(&'a self, ids: &'a [String], call: &'a StoreCall) -> StoreFuture<'a, ()>;
}

/// For whom a store is searched or written.
#[cfg_attr(
    not(feature = "postgres"),
    allow(dead_code, reason = "only pgvector has a datasource")
)]
pub(super) struct StoreCall {
    /// The bundle that declares the store, and its datasource.
    pub resources: Arc<Resources>,
    pub cx: ToolContext,
    pub bypass_policies: bool,
    /// Each request to a server gets this long.
    pub timeout: Duration,
}

pub(super) struct Probe<'a> {
    pub vector: &'a [f32],
    pub count: usize,
    /// Each condition has at least one value, and only scalars.
    pub filter: &'a Filter,
    /// Whether the candidates must have their vectors.
    #[cfg_attr(
        not(feature = "postgres"),
        allow(dead_code, reason = "only pgvector saves by leaving them out")
    )]
    pub with_vectors: bool,
    #[cfg_attr(
        not(feature = "postgres"),
        allow(dead_code, reason = "only pgvector passes it to its server")
    )]
    pub call: &'a StoreCall,
}

pub(super) struct Entry {
    pub document: Document,
    pub vector: Vec<f32>,
}

pub(super) struct Candidate {
    pub found: Match,
    pub vector: Vec<f32>,
}

pub(super) fn wrong_dimension(stored: impl std::fmt::Display, given: usize) -> Error {
    Error::failed(format_args!(
        "its vectors have {stored} dimensions, but the embedding model gives {given}; \
         use the model that the collection was filled with"
    ))
}

pub(super) fn missing_collection(what: std::fmt::Arguments<'_>) -> Error {
    Error::not_found(format_args!(
        "{what}; check `collection`, or add documents, which creates it"
    ))
}
