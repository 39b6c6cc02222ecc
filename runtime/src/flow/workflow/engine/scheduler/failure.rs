//! How long a task waits after a failed attempt, and what expressions see of a failure.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use toolwright_plan::workflow::Retry;

use crate::Error;

/// A server whose `Retry-After` is longer than this is taken to be down.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// The delay stops doubling here.
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How long to wait after `error`, if the policy wants another attempt. The task has had `retries` retries so far.
pub(super) fn retry_delay(retry: &Retry, retries: u32, error: &Error) -> Option<Duration> {
    if retries >= retry.times || !retry.on.iter().any(|kind| kind == error.kind().as_str()) {
        return None;
    }
    let retry_after = error.facts().retry_after.unwrap_or_default();
    if retry_after > LONGEST_RETRY_AFTER {
        return None;
    }
    let doubled = retry.delay.saturating_mul(1 << retries.min(20));
    let backoff = doubled.min(LONGEST_BACKOFF.max(retry.delay));
    Some(backoff.max(retry_after))
}

/// The value of `node | error`, if a step has `errors`. It is the first of them, with each item's error under `items`.
pub(super) fn as_value(errors: &BTreeMap<usize, Error>, item_count: usize) -> Option<Value> {
    let describe = |error: &Error| {
        json!({
            "kind": error.kind(),
            "code": error.code(),
            "message": error.message(),
            "status": error.status(),
            "may_have_been_applied": error.may_have_been_applied(),
        })
    };
    let mut value = describe(errors.values().next()?);
    value["may_have_been_applied"] = errors.values().any(Error::may_have_been_applied).into();
    value["items"] = (0..item_count)
        .map(|item| errors.get(&item).map(describe))
        .collect();
    Some(value)
}
