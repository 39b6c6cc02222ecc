//! The time that a call has left.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;

use crate::Result;
use crate::core::call::timed_out;

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub timeout: Duration,
    started: Instant,
    /// Whether the limit is for each wait of a stream, which its outlet sees to. The time left is then the first wait's.
    pub is_per_wait: bool,
}

impl Clock {
    pub fn start(timeout: Duration) -> Self {
        Self {
            timeout,
            started: Instant::now(),
            is_per_wait: false,
        }
    }

    pub fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.started.elapsed())
    }

    /// How long to wait for a lock or a connection. It ends before the time-out, so that the error names the cause.
    pub fn longest_wait(&self) -> Duration {
        self.time_left().saturating_sub(self.timeout / 10)
    }

    /// Runs `work`, and drops it at the time-out.
    pub fn within<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        let limit = if self.is_per_wait {
            Duration::MAX
        } else {
            self.time_left()
        };
        let timed = tokio::time::timeout(limit, work);
        timed.map(|result| result.unwrap_or_else(|_| Err(timed_out(self.timeout))))
    }
}
