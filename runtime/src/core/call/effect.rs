//! What a call that is cut off may have done.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use crate::{Error, ErrorKind, Tool};

const UNTOLD: u8 = 0;
const NOTHING: u8 = 1;
const SENT: u8 = 2;

/// A source keeps this up to date, since a future that is dropped can return nothing.
#[derive(Default)]
pub(crate) struct Effect {
    state: AtomicU8,
    is_provisional: AtomicBool,
}

impl Effect {
    /// Says whether a write is now out of our hands: a commit or a request that has been sent.
    pub(crate) fn set_sent(&self, is_sent: bool) {
        self.state
            .store(if is_sent { SENT } else { NOTHING }, Relaxed);
    }

    /// Says that the tool starts, and may do anything until its source tells otherwise.
    pub(super) fn forget(&self) {
        self.state.store(UNTOLD, Relaxed);
    }

    pub(crate) fn is_sent(&self) -> bool {
        self.state.load(Relaxed) == SENT
    }

    /// Says that the call runs in its caller's transaction, so that even its success writes nothing yet.
    pub(crate) fn set_provisional(&self) {
        self.is_provisional.store(true, Relaxed);
    }

    pub(crate) fn is_provisional(&self) -> bool {
        self.is_provisional.load(Relaxed)
    }

    /// `error` with what is known of the write, if it says that a call of `tool` was cut off.
    pub(super) fn explain(&self, tool: &Tool, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Timeout | ErrorKind::Cancelled => self.cut_off(tool, error),
            _ => error,
        }
    }

    /// The `error` that has cut off a call of `tool`, with what is known of the write.
    pub(super) fn cut_off(&self, tool: &Tool, error: Error) -> Error {
        if self.is_sent() {
            unconfirmed(&error)
        } else if self.state.load(Relaxed) == UNTOLD && !tool.is_read_only() {
            error.with_unknown_outcome(Error::MAY_HAVE_WRITTEN)
        } else {
            error
        }
    }
}

/// The error for a time-out of a write that we could not stop any more.
pub(crate) fn unconfirmed(error: &Error) -> Error {
    let message = error
        .message()
        .trim_end_matches(super::time_limit::WAS_STOPPED);
    error
        .reworded(message)
        .with_unknown_outcome(Error::CHECK_BEFORE_REPEATING)
}
