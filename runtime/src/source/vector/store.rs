//! The trait of all stores, and the documents that they hold.

use std::pin::Pin;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Query;
use crate::{Error, Match, Result};

/// What the methods of a [`VectorStore`] return: `Box::pin(async move { .. })`.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// Documents that can be searched by meaning. An async closure from a [`Query`] to its matches is a store.
#[diagnostic::on_unimplemented(
    note = "a closure needs its argument's type: `|query: Query| async move {{ Ok(matches) }}`"
)]
pub trait VectorStore: Send + Sync + 'static {
    /// The documents nearest to the query.
    ///
    /// A registry drops the matches whose metadata fails the query's filter, puts the best first
    /// and keeps `k`. So a store that ignores the filter gives too few results, never wrong ones.
    fn search(&self, query: Query) -> StoreFuture<'_, Vec<Match>>;

    /// Adds documents. One whose id is taken replaces the other.
    fn add(&self, documents: Vec<Document>) -> StoreFuture<'_, ()> {
        drop(documents);
        Box::pin(async { Err(Error::denied("this vector store can only be searched")) })
    }

    /// Removes the documents with these ids. An id that no document has is passed over.
    fn remove(&self, ids: Vec<String>) -> StoreFuture<'_, ()> {
        drop(ids);
        Box::pin(async { Err(Error::denied("this vector store cannot remove documents")) })
    }
}

impl<F, R> VectorStore for F
where
    F: Fn(Query) -> R + Send + Sync + 'static,
    R: Future<Output = Result<Vec<Match>>> + Send + 'static,
{
    fn search(&self, query: Query) -> StoreFuture<'_, Vec<Match>> {
        Box::pin(self(query))
    }
}

impl<S: VectorStore + ?Sized> VectorStore for Arc<S> {
    fn search(&self, query: Query) -> StoreFuture<'_, Vec<Match>> {
        S::search(self, query)
    }

    fn add(&self, documents: Vec<Document>) -> StoreFuture<'_, ()> {
        S::add(self, documents)
    }

    fn remove(&self, ids: Vec<String>) -> StoreFuture<'_, ()> {
        S::remove(self, ids)
    }
}

impl VectorStore for Box<dyn VectorStore> {
    fn search(&self, query: Query) -> StoreFuture<'_, Vec<Match>> {
        (**self).search(query)
    }

    fn add(&self, documents: Vec<Document>) -> StoreFuture<'_, ()> {
        (**self).add(documents)
    }

    fn remove(&self, ids: Vec<String>) -> StoreFuture<'_, ()> {
        (**self).remove(ids)
    }
}

impl std::fmt::Debug for dyn VectorStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("VectorStore(..)")
    }
}

/// A text to be found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Document {
    /// Unique in its store, across tenants.
    pub id: String,
    /// What is embedded, and what a search returns.
    pub text: String,
    /// What filters see.
    #[serde(default)]
    pub metadata: Map<String, Value>,
}

impl Document {
    /// A document with no metadata.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            text: text.into(),
            metadata: Map::new(),
        }
    }

    /// Adds an entry to its metadata.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    pub(super) fn into_match(self, score: f64) -> Match {
        Match {
            id: self.id,
            text: self.text,
            score,
            metadata: self.metadata,
        }
    }
}
