//! Whether to try a request again, and how long to wait first.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::time::Instant;

/// The first wait, the longest, and the least part of one that the jitter leaves.
#[derive(Clone, Copy)]
struct Backoff(Duration, Duration, f64);

const QUICK: Backoff = Backoff(Duration::from_millis(100), Duration::from_secs(5), 0.5);
/// That of OpenAI's and Anthropic's own SDKs.
const OF_MODELS: Backoff = Backoff(Duration::from_millis(500), Duration::from_secs(8), 0.75);

/// The retries that one call has left.
pub(crate) struct Retries {
    allowed: u32,
    used: u32,
    deadline: Option<Instant>,
    backoff: &'static Backoff,
}

impl Retries {
    /// At most `allowed` retries, none of which starts later than `time` from now.
    pub(crate) fn new(allowed: u32, time: Duration) -> Self {
        Self {
            allowed,
            used: 0,
            deadline: (allowed > 0)
                .then(|| Instant::now().checked_add(time))
                .flatten(),
            backoff: &QUICK,
        }
    }

    /// The retries for a model's server, whose rate limits take longer to pass.
    #[allow(dead_code, reason = "only optional features ask models")]
    pub(crate) fn of_models(allowed: u32, time: Duration) -> Self {
        Self {
            backoff: &OF_MODELS,
            ..Self::new(allowed, time)
        }
    }

    /// Waits for the next attempt, at least as long as the server `asked`. Returns false at once if there
    /// is to be none, so that the caller gets the real cause and not a time-out.
    pub(crate) async fn wait(&mut self, asked: Option<Duration>) -> bool {
        if self.used >= self.allowed {
            return false;
        }
        // The jitter keeps callers that failed together from returning together.
        let Backoff(first, longest, least) = *self.backoff;
        let backoff = (first * (1 << self.used.min(8)))
            .min(longest)
            .mul_f64(least + fastrand::f64() * (1.0 - least));
        let until = Instant::now().checked_add(backoff.max(asked.unwrap_or_default()));
        let Some(until) =
            until.filter(|until| self.deadline.is_none_or(|deadline| *until < deadline))
        else {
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

/// The wait that `retry-after-ms` asks for, or else `Retry-After`, in seconds or as a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| {
        text(name)?
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)
    };
    match number("retry-after-ms")
        .map(|millis| millis / 1000.0)
        .or_else(|| number("retry-after"))
    {
        Some(seconds) => Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        None => {
            let date = httpdate::parse_http_date(text("retry-after")?).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        }
    }
}

/// The wait that the body of an error asks for. Google's APIs, Gemini among them, send no header, but a
/// `google.rpc.RetryInfo` with a `retryDelay` such as `"17.5s"`.
pub(super) fn retry_delay(body: &[u8]) -> Option<Duration> {
    let body: Value = serde_json::from_slice(body).ok()?;
    // Gemini's Chat Completions have the error in a list.
    let body = body.get(0).unwrap_or(&body);
    let details = body["error"]["details"].as_array()?;
    let delay = details
        .iter()
        .find_map(|detail| detail["retryDelay"].as_str())?;
    let seconds: f64 = delay.strip_suffix('s')?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}
