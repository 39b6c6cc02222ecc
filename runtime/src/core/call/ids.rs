//! The ids and idempotency keys of a call. They are random, unless the call may be made again on another replica.

use std::sync::Arc;

use crate::ToolContext;

/// Makes the ids of an approved call of its approval, so that each replica that takes the approval makes the same.
pub(crate) trait DeriveIds: Send + Sync {
    /// Another id at each call: the next of the series for `purpose`.
    fn next(&self, purpose: &str) -> u128;
}

impl ToolContext {
    #[allow(dead_code, reason = "only a server, which is optional, has replicas")]
    pub(crate) fn with_derived_ids(self, ids: Arc<dyn DeriveIds>) -> Self {
        self.with_extension(Arc::new(ids))
    }

    /// The next id for `purpose`, unless ids are random here.
    pub(crate) fn derived_id(&self, purpose: &str) -> Option<u128> {
        self.of_caller()
            .extension::<Arc<dyn DeriveIds>>()
            .map(|ids| ids.next(purpose))
    }

    /// The context that a flow or a workflow passes on, with a `flow_id` of its own.
    pub(crate) fn for_flow(self) -> Self {
        let id = self
            .derived_id("flow")
            .unwrap_or_else(|| fastrand::u128(..));
        self.with_caller(crate::Caller::Flow)
            .with_flow_id(format!("{id:032x}"))
    }
}
