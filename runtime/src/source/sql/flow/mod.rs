//! The one transaction of a `#[flow(transaction)]`, which its first SQL call begins.
//!
//! What holds the connection runs the calls that it is sent: a task of its own, or under `call_in` the flow's own
//! future. Dropping that rolls back.

mod lent;
mod outline;
mod shared;
mod site;
mod turns;

use std::sync::Arc;

#[cfg(feature = "_sqlx")]
pub(super) use self::lent::FlowConnection;
pub use self::lent::FlowConnectionRef;
pub(crate) use self::lent::run_flow_in;
pub(super) use self::outline::Foresight;
pub use self::outline::{Callee, FlowOutline};
pub(crate) use self::shared::Reply;
pub(super) use self::shared::SharedTransaction;
pub(super) use self::site::Site;
use crate::core::call::StepWrites;
use crate::{Error, Result, ToolContext};

/// Held by the body of a `#[flow(transaction)]`.
pub struct FlowTransaction {
    shared: Arc<SharedTransaction>,
    /// Whether the transaction is that of a flow around this one.
    is_inner: bool,
    has_ended: bool,
    /// The count of writes. Only the commit adds to it, since the calls before that can still be rolled back.
    step_writes: Option<Arc<StepWrites>>,
}

impl FlowTransaction {
    /// The transaction, and the context whose SQL calls run in it.
    pub fn begin(cx: &ToolContext, outline: &'static FlowOutline) -> (Self, ToolContext) {
        let Some(outer) = SharedTransaction::of(cx) else {
            return Self::outermost(cx, SharedTransaction::new(outline, None));
        };
        outer.require(outline.isolation());
        let transaction = Self {
            shared: outer.clone(),
            is_inner: true,
            has_ended: false,
            step_writes: None,
        };
        (transaction, cx.clone())
    }

    fn outermost(cx: &ToolContext, shared: SharedTransaction) -> (Self, ToolContext) {
        let transaction = Self {
            shared: Arc::new(shared),
            is_inner: false,
            has_ended: false,
            step_writes: StepWrites::around(cx).cloned(),
        };
        let cx = cx
            .clone()
            .with_extension(Arc::new(transaction.shared.clone()));
        (transaction, cx)
    }

    /// Commits if the flow has succeeded, and else rolls back.
    pub async fn end<T, E: From<Error>>(mut self, result: Result<T, E>) -> Result<T, E> {
        if self.is_inner && result.is_ok() {
            self.has_ended = true;
            return result;
        }
        let ended = self.shared.end(result.is_ok()).await;
        self.has_ended = true;
        let ended = ended.map_err(|error| self.shared.commit_codes.apply(error));
        let has_committed = result.is_ok() && ended.is_ok() && self.shared.has_written();
        if let Some(writes) = self.step_writes.as_ref().filter(|_| has_committed) {
            writes.add();
        }
        result.and_then(|value| Ok(ended.map(|()| value)?))
    }
}

/// A flow that is dropped rolls back, even if a clone of its context lives on.
impl Drop for FlowTransaction {
    fn drop(&mut self) {
        if !self.has_ended {
            self.shared.abort();
        }
    }
}
