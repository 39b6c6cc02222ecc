//! What follows a failed attempt, and what expressions see of a failure. Nothing here waits or draws lots.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use toolwright_plan::workflow::Retry;

use crate::Error;

/// A server that asks for a longer wait is taken to be down.
const LONGEST_ASKED: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// How long to wait before another attempt, if there is to be one after `retries` of them.
pub(super) fn next_wait(
    retry: &Retry,
    retries: u32,
    error: &Error,
    is_idempotent: bool,
) -> Option<Duration> {
    let is_safe = is_idempotent || !error.may_have_been_applied();
    let wait = retry
        .delay
        .saturating_mul(1 << retries.min(20))
        .min(LONGEST_WAIT.max(retry.delay));
    let asked = error.facts().retry_after.unwrap_or_default();
    let is_wanted =
        retries < retry.times && retry.on.iter().any(|kind| kind == error.kind().as_str());
    (is_safe && is_wanted && asked <= LONGEST_ASKED).then_some(wait.max(asked))
}

/// The value of `node | error`: the first of `errors`, which are by item, with those of all `items` in it.
pub(super) fn described(errors: &BTreeMap<usize, Error>, items: usize) -> Option<Value> {
    let one = |error: &Error| {
        json!({
            "kind": error.kind(),
            "message": error.message(),
            "status": error.status(),
            "may_have_been_applied": error.may_have_been_applied(),
        })
    };
    let mut first = one(errors.values().next()?);
    first["may_have_been_applied"] = errors.values().any(Error::may_have_been_applied).into();
    first["items"] = (0..items).map(|item| errors.get(&item).map(one)).collect();
    Some(first)
}
