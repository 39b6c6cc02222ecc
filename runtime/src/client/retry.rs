//! Whether to try a request again, and how long to wait first.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio::time::Instant;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// The retries that one call has left.
pub(crate) struct Retries {
    allowed: u32,
    used: u32,
    deadline: Option<Instant>,
}

impl Retries {
    /// At most `allowed` retries, none of which starts later than `time` from now.
    pub(crate) fn new(allowed: u32, time: Duration) -> Self {
        Self { allowed, used: 0, deadline: (allowed > 0).then(|| Instant::now().checked_add(time)).flatten() }
    }

    /// Waits for the next attempt, at least as long as the server `asked`. Returns false at once if there
    /// is to be none, so that the caller gets the real cause and not a time-out.
    pub(crate) async fn wait(&mut self, asked: Option<Duration>) -> bool {
        if self.used >= self.allowed {
            return false;
        }
        // The jitter keeps callers that failed together from returning together.
        let backoff =
            (FIRST_WAIT * (1 << self.used.min(8))).min(LONGEST_WAIT).mul_f64(0.5 + fastrand::f64() / 2.0);
        let until = Instant::now().checked_add(backoff.max(asked.unwrap_or_default()));
        let Some(until) = until.filter(|until| self.deadline.is_none_or(|deadline| *until < deadline)) else {
            return false;
        };
        self.used += 1;
        tokio::time::sleep_until(until).await;
        true
    }

    /// How many attempts have been started.
    pub(crate) fn attempts(&self) -> u64 {
        u64::from(self.used) + 1
    }
}

/// Whether the same request may get another status later.
pub(crate) fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 529)
}

/// The wait that `Retry-After` asks for, in seconds or as a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse::<f64>() {
        Ok(seconds) => {
            (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        Err(_) => {
            Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
        }
    }
}
