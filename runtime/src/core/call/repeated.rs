//! Calls that are attempts at one and the same thing.

#![allow(dead_code, reason = "only optional features repeat calls")]

use std::sync::{Arc, OnceLock};

use super::prepare_once;
use crate::{Result, Tool, ToolContext};

/// In the context of each attempt, so that all send the same idempotency key.
pub(crate) struct Repeated {
    /// A hook may call other tools in the same context.
    tool: Tool,
    key: OnceLock<String>,
}

impl Repeated {
    pub(crate) fn of(tool: &Tool) -> Arc<Self> {
        Arc::new(Self {
            tool: tool.clone(),
            key: OnceLock::new(),
        })
    }

    /// The key of this call of `tool`: that of its first attempt, or else a `fresh` one.
    pub(crate) fn key(
        tool: &Tool,
        cx: &ToolContext,
        fresh: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        match cx
            .extension::<Self>()
            .filter(|repeated| repeated.tool.name() == tool.name())
        {
            Some(repeated) => prepare_once(&repeated.key, fresh).cloned(),
            None => fresh(),
        }
    }
}

impl Tool {
    /// Whether two attempts do no more than one.
    pub(crate) fn is_idempotent(&self) -> bool {
        self.is_read_only()
            || self
                .planned()
                .is_some_and(|planned| planned.source.is_idempotent())
    }
}
