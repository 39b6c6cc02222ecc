//! A tool's `rate_limit`, which is counted for each caller in a registry and its views.

use toolwright_plan::{RateLimit, Signature};

use crate::{Result, Tool, ToolContext};

/// A limit, with the name that it is counted under. So a prefix, a wrapping entry and a reload all go on with one count.
#[derive(Clone, PartialEq)]
pub(crate) struct NamedRateLimit {
    name: String,
    limit: RateLimit,
}

impl NamedRateLimit {
    pub(crate) fn of(signature: &Signature) -> Option<Self> {
        let limit = signature.rate_limit?;
        let name = format!("{} {limit}", signature.name);
        Some(Self { name, limit })
    }

    #[cfg(feature = "rate-limits")]
    fn count(&self, cx: &ToolContext) -> Result<()> {
        let registered = cx.of_caller().registry().registered();
        let counter = registered.get_or_insert_with(&self.name, || Counter::new(self.limit));
        let Some(wait) = counter.count(cx.subject().map(String::from)) else {
            return Ok(());
        };
        let seconds = wait.as_secs_f64().ceil();
        let unit = if seconds == 1.0 { "second" } else { "seconds" };
        let error = crate::Error::unavailable(format_args!(
            "it was not run, since its rate limit is {}; try again in {seconds} {unit}",
            self.limit
        ));
        Err(error.with_retry_after(wait))
    }

    #[cfg(not(feature = "rate-limits"))]
    fn count(&self, _: &ToolContext) -> Result<()> {
        Err(super::call::feature_is_off("rate-limits"))
    }
}

impl Tool {
    /// Counts a call, or refuses it if its caller has made too many.
    pub(crate) fn count_against_rate_limits(&self, cx: &ToolContext) -> Result<()> {
        for limit in &self.0.rate_limits {
            limit.count(cx)?;
        }
        Ok(())
    }
}

#[cfg(feature = "rate-limits")]
use counter::Counter;

#[cfg(feature = "rate-limits")]
mod counter {
    use std::num::NonZeroU32;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::Duration;

    use governor::clock::Clock;
    use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
    use toolwright_plan::RateLimit;

    /// After this many calls, the callers who have their whole allowance again are forgotten.
    const CALLS_BETWEEN_SWEEPS: usize = 4096;

    /// The calls under one limit, by the token's subject. Callers with none share one count.
    pub(super) struct Counter {
        limiter: DefaultKeyedRateLimiter<Option<String>>,
        calls: AtomicUsize,
    }

    impl Counter {
        pub fn new(limit: RateLimit) -> Self {
            let calls = NonZeroU32::new(limit.calls).unwrap_or(NonZeroU32::MIN);
            let interval = Duration::from_secs(limit.seconds.into()) / calls.get();
            let quota = Quota::with_period(interval).unwrap_or(Quota::per_second(calls));
            Self {
                limiter: RateLimiter::keyed(quota.allow_burst(calls)),
                calls: AtomicUsize::new(0),
            }
        }

        /// Counts a call, or gives how long it is until one would be allowed.
        pub fn count(&self, subject: Option<String>) -> Option<Duration> {
            if self
                .calls
                .fetch_add(1, Relaxed)
                .is_multiple_of(CALLS_BETWEEN_SWEEPS)
            {
                self.limiter.retain_recent();
            }
            let refusal = self.limiter.check_key(&subject).err()?;
            Some(refusal.wait_time_from(self.limiter.clock().now()))
        }
    }
}
