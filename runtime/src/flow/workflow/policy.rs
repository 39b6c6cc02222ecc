//! When a node that is built in Rust runs again, and what it does when it fails.

use std::time::Duration;

use toolwright_check::workflow::RepeatDraft;
use toolwright_plan::workflow::{self, LONGEST_WAIT};

use super::Input;
use crate::ErrorKind;

/// When a node is tried again. A write whose outcome is unknown never is, unless its tool is idempotent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Retry(pub(super) workflow::Retry);

impl Retry {
    /// This many attempts after the first, at most 100, for errors of the kinds `Unavailable` and `Timeout`.
    pub fn times(times: u32) -> Self {
        Self(workflow::Retry {
            times: times.min(workflow::Retry::MOST),
            ..Default::default()
        })
    }

    /// Retries only errors of these kinds.
    pub fn on(self, kinds: impl IntoIterator<Item = ErrorKind>) -> Self {
        Self(workflow::Retry {
            on: kinds
                .into_iter()
                .map(|kind| kind.as_str().to_owned())
                .collect(),
            ..self.0
        })
    }

    /// The first wait: 200 ms. Each further one is twice as long, up to 30 s.
    pub fn delay(self, delay: Duration) -> Self {
        Self(workflow::Retry { delay, ..self.0 })
    }
}

/// Runs a node again until a condition holds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Repeat(pub(super) RepeatDraft);

impl Repeat {
    /// In `condition`, the node's own name is its latest result. The node fails after `max` rounds, from 1 to 10,000.
    pub fn until(condition: impl Into<Input>, max: u32) -> Self {
        Self(RepeatDraft {
            until: condition.into().0,
            every: workflow::Repeat::EVERY,
            max: max.clamp(1, workflow::Repeat::MOST),
        })
    }

    /// The wait between two rounds: 1 s by default, and at most a year.
    pub fn every(mut self, wait: Duration) -> Self {
        self.0.every = wait.min(Duration::from_secs(LONGEST_WAIT.into()));
        self
    }
}

/// What a run does when a node has failed for good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// It fails too.
    #[default]
    Fail,
    /// It goes on, and the node is null. Templates can ask `node is failed` and `node | error`.
    Continue,
}
