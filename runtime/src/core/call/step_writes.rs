//! Whether a call has written in one of its steps: a workflow's nodes, or the calls that Rust code makes.
//!
//! From then on a server does not stop it half-way, and a failure does not mean that nothing has happened.

use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::{Caller, Error, ToolContext};

/// How many steps of a call are writing, have written, or may have. A context has that of the innermost call.
#[derive(Default)]
pub(crate) struct StepWrites {
    count: AtomicIsize,
    /// That of the call around this one.
    outer: Option<Arc<Self>>,
    /// Whether it is a server's count for a whole request, and not that of one Rust function.
    is_of_request: bool,
}

/// What a step is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writer {
    /// A statement, a request or a remote tool, which is sure to be meant as a write.
    Source,
    /// Rust code that is not marked as read-only. Much of that only computes, so it casts no doubt on a failure.
    Code,
}

impl StepWrites {
    #[allow(dead_code, reason = "only servers, which are optional, have requests")]
    pub(crate) fn of_request() -> Arc<Self> {
        Arc::new(Self { is_of_request: true, ..Self::default() })
    }

    /// A count for the Rust code that is called with `cx`.
    pub(crate) fn of_function(cx: &ToolContext) -> Arc<Self> {
        Arc::new(Self { outer: cx.step_writes().cloned(), ..Self::default() })
    }

    /// The count that a call with this context goes into. The tool that a client itself calls is no step.
    #[inline]
    pub(crate) fn around(cx: &ToolContext) -> Option<&Arc<Self>> {
        cx.step_writes().filter(|writes| !(writes.is_of_request && cx.caller() == Caller::Mcp))
    }

    pub(crate) fn add(&self, writer: Writer) {
        self.change(writer, 1);
    }

    /// Takes back a write that has come to nothing.
    pub(super) fn take_back(&self, writer: Writer) {
        self.change(writer, -1);
    }

    fn change(&self, writer: Writer, by: isize) {
        for writes in std::iter::successors(Some(self), |writes| writes.outer.as_deref()) {
            if writer == Writer::Source || writes.is_of_request {
                writes.count.fetch_add(by, SeqCst);
            }
        }
    }

    pub(crate) fn any(&self) -> bool {
        self.count.load(SeqCst) > 0
    }

    /// A function's `error`, with a word on what its steps have done.
    pub(crate) fn explain(&self, error: Error) -> Error {
        if !self.any() {
            return error;
        }
        error.with_unknown_outcome("a tool that it called has written, so check before you repeat it")
    }
}
