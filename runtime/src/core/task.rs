//! Keeps rare tasks cheap to compile.

use futures_util::future::BoxFuture;

/// `work` as a type that other tasks have too. For each type that is spawned, tokio compiles some thousand lines anew.
pub(crate) fn erased<T>(work: impl Future<Output = T> + Send + 'static) -> BoxFuture<'static, T> {
    Box::pin(work)
}
