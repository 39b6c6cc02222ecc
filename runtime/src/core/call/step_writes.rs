//! Whether a served call has written in one of its steps, after which it must not be stopped half-way.
//!
//! A step is a workflow's node, or a call that Rust code makes. A call that has no steps is whole by itself.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::{Caller, Error, ToolContext};

/// In the context of a served call: how many of its steps are writing, have written, or may have.
#[derive(Default)]
pub(crate) struct StepWrites(AtomicUsize);

impl StepWrites {
    /// The count for a call with this context, if it is a step of a served call.
    #[inline]
    pub(crate) fn of_step(cx: &ToolContext) -> Option<&Self> {
        let is_step = cx.caller() != Caller::Mcp || cx.provenance().is_in_function;
        if is_step { cx.of_caller().extension() } else { None }
    }

    pub(crate) fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    /// Takes back a write that has failed with `error`, unless it may have been applied all the same.
    pub(super) fn failed(&self, error: &Error) {
        if !error.may_have_been_applied() {
            self.0.fetch_sub(1, SeqCst);
        }
    }

    #[allow(dead_code, reason = "only servers, which are optional, ask")]
    pub(crate) fn any(&self) -> bool {
        self.0.load(SeqCst) > 0
    }
}
