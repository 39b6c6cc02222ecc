//! Whether a call has written in one of its steps: a workflow's nodes, or the calls that Rust code makes.
//!
//! Once it has, a server does not stop the call half-way, and a failure does not mean that nothing has happened.
//! This only counts. Which nodes of a workflow have written, and with what result, is in its scheduler's write log.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicIsize};

use crate::{Caller, Error, ToolContext};

/// How many steps of a call are writing, have written, or may have. A context has the count of the innermost call.
#[derive(Default)]
pub(crate) struct StepWrites {
    count: AtomicIsize,
    /// Whether any step has begun to write, even if the write then failed or was rolled back.
    has_begun: AtomicBool,
    /// The count of the call around this one, which every change goes into as well.
    outer: Option<Arc<Self>>,
    /// Whether it is a server's count for a whole request, and not that of one Rust function.
    is_of_request: bool,
}

impl StepWrites {
    #[allow(dead_code, reason = "only servers, which are optional, have requests")]
    pub(crate) fn of_request() -> Arc<Self> {
        Arc::new(Self {
            is_of_request: true,
            ..Self::default()
        })
    }

    /// A count for the Rust code that is called with `cx`.
    pub(crate) fn of_function(cx: &ToolContext) -> Arc<Self> {
        Arc::new(Self {
            outer: cx.step_writes().cloned(),
            ..Self::default()
        })
    }

    /// The count that a call with this context goes into. The tool that a client itself calls is no step.
    #[inline]
    pub(crate) fn around(cx: &ToolContext) -> Option<&Arc<Self>> {
        cx.step_writes()
            .filter(|writes| !(writes.is_of_request && cx.caller() == Caller::Mcp))
    }

    pub(crate) fn add(&self) {
        self.has_begun.store(true, SeqCst);
        self.change(1);
    }

    /// Stops counting a step whose write did not happen, or whose own steps are counted in its place.
    pub(super) fn take_back(&self) {
        self.change(-1);
    }

    fn change(&self, by: isize) {
        for writes in std::iter::successors(Some(self), |writes| writes.outer.as_deref()) {
            writes.count.fetch_add(by, SeqCst);
        }
    }

    /// Whether the function writes through other tools. If so, this count says what it has written, which after a
    /// rollback is nothing.
    pub(super) fn stand_for_their_function(&self) -> bool {
        self.has_begun.load(SeqCst)
    }

    pub(crate) fn any(&self) -> bool {
        self.count.load(SeqCst) > 0
    }

    /// A function's `error`, marked as possibly applied if one of its steps has written.
    pub(crate) fn explain(&self, error: Error) -> Error {
        if !self.any() {
            return error;
        }
        error.with_unknown_outcome(
            "a tool that it called may have written, so check before you repeat it",
        )
    }
}
