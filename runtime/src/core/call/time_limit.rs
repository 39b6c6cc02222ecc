//! Stops a call that takes too long.

use std::time::Duration;

use crate::{Error, ErrorKind, Result, Tool};

impl Tool {
    /// The tool's own time limit.
    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.0
            .signature
            .timeout
            .map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }
}

/// Runs `call`, and drops it, which stops its work, once `limit` has passed.
pub(crate) async fn within<T>(
    limit: Option<Duration>,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(limit) = limit else {
        return call.await;
    };
    tokio::time::timeout(limit, call)
        .await
        .unwrap_or_else(|_| Err(timed_out(limit)))
}

pub(super) const WAS_STOPPED: &str = " and was stopped";

pub(crate) fn timed_out(limit: Duration) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format_args!("it took longer than {limit:?}{WAS_STOPPED}"),
    )
}
