//! The ids and idempotency keys of a call.
//!
//! They are random, unless the call may be made again and must then have the same ones. That is so for an approved
//! call, which a second replica may take, and for a workflow's node, which may be retried.

use std::sync::Arc;

use crate::{Caller, Result, Tool, ToolContext};

/// Derives the ids of the calls that are made with one context.
pub(crate) trait DeriveIds: Send + Sync {
    /// The next id of the series for `purpose`. No two are the same.
    fn next(&self, purpose: &str) -> u128;
}

/// In a context: the outermost workflow's run, agent's run or function's call that its calls are a part of.
struct RunId(u64);

impl ToolContext {
    /// The id by which the audit groups calls.
    pub(crate) fn run_id(&self) -> Option<u64> {
        let RunId(id) = self.of_caller().extension().or(self.extension())?;
        Some(*id)
    }

    /// This context in the run `id`, unless it is in a run already.
    pub(crate) fn in_some_run(self, id: u64) -> Self {
        match self.run_id() {
            Some(_) => self,
            None => self.with_extension(Arc::new(RunId(id))),
        }
    }

    #[allow(
        dead_code,
        reason = "only servers and workflows, which are optional, derive ids"
    )]
    pub(crate) fn with_derived_ids(self, ids: Arc<dyn DeriveIds>) -> Self {
        self.with_id_source(Some(ids))
    }

    /// The next id for `purpose` if this context derives its ids, and otherwise a `random` one.
    #[allow(dead_code, reason = "only optional features have idempotency keys")]
    pub(crate) fn derived_or_else(
        &self,
        purpose: &str,
        random: impl FnOnce() -> Result<u128>,
    ) -> Result<u128> {
        match self.id_source() {
            Some(ids) => Ok(ids.next(purpose)),
            None => random(),
        }
    }

    /// The context that a `#[flow]` passes on, with a `flow_id` of its own.
    pub(crate) fn for_flow(self) -> Self {
        let id = match self.id_source() {
            Some(ids) => ids.next("flow"),
            None => fastrand::u128(..),
        };
        self.for_flow_with_id(id)
    }

    /// The context that the flow or the workflow's run with this `id` passes on.
    pub(crate) fn for_flow_with_id(self, id: u128) -> Self {
        self.with_caller(Caller::Flow)
            .with_flow_id(format!("{id:032x}"))
            .in_some_run(id as u64)
    }
}

impl Tool {
    /// Whether two attempts with the same arguments and ids do no more than one.
    #[allow(dead_code, reason = "only workflows, which are optional, retry a tool")]
    pub(crate) fn is_idempotent(&self) -> bool {
        self.is_read_only()
            || self
                .planned()
                .is_some_and(|planned| planned.source.is_idempotent())
    }
}
