//! Vector stores: what a `vector` tool searches, and how an application fills or replaces one.
//!
//! [`Registry::vectorstore`](crate::Registry::vectorstore) gives a store of resources.yaml, to add
//! documents to. [`Registry::register_vectorstore`](crate::Registry::register_vectorstore) puts
//! the application's own in its place:
//!
//! ```
//! use toolwright::vector::Query;
//! use toolwright::{Match, Registry};
//!
//! # #[tokio::main] async fn main() -> toolwright::Result<()> {
//! let registry = Registry::new();
//! registry.register_vectorstore("kb", |query: Query| async move {
//!     Ok(vec![Match::new("1", format!("All about {}", query.text()), 0.9)])
//! });
//! let found = registry.vectorstore("kb")?.search(Query::new("refunds")).await?;
//! assert_eq!(found[0].text, "All about refunds");
//! # Ok(()) }
//! ```

mod chroma;
mod declared;
mod embedding;
mod endpoint;
pub(crate) mod handle;
mod index;
pub(crate) mod label;
mod memory;
#[cfg(feature = "postgres")]
mod pgvector;
mod query;
mod ranking;
mod store;
mod tool;

pub use query::{Filter, Query, SearchType};
pub use store::{Document, StoreFuture, VectorStore};
pub(crate) use tool::VectorSource;

#[doc(no_inline)]
pub use crate::Match;

/// Runs arithmetic that may take long on the blocking pool.
async fn off_executor<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> crate::Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(crate::Error::failed)
}
