//! Tells a registry's hooks of one call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use super::Effect;
use crate::core::hook::{AnyHook, Consent, Stage};
use crate::{CallInfo, Error, ErrorKind, Result, Tool, ToolContext};

/// If it is dropped before the call has ended, it tells the hooks that the call was cancelled.
pub(super) struct Watch<'a> {
    hooks: Arc<[Arc<dyn AnyHook>]>,
    pub info: CallInfo<'a>,
    has_ended: bool,
}

impl<'a> Watch<'a> {
    pub fn new(
        hooks: Arc<[Arc<dyn AnyHook>]>,
        tool: &'a Tool,
        cx: &'a ToolContext,
        effect: &'a Effect,
    ) -> Box<Self> {
        let id = fastrand::u64(..);
        let stage = Stage {
            consent: cx.provenance().is_approved.then_some(Consent::Inherited),
            has_started: false,
        };
        let info = CallInfo {
            tool,
            cx,
            arguments: Value::Null,
            started: Instant::now(),
            id,
            run: cx.run_id().or(tool.has_steps().then_some(id)),
            effect,
            stage: Mutex::new(stage),
        };
        Box::new(Self {
            hooks,
            info,
            has_ended: false,
        })
    }

    pub async fn before(&self) -> Result<()> {
        for hook in self.hooks.iter() {
            hook.before(&self.info).await?;
        }
        Ok(())
    }

    pub async fn starting(&self) -> Result<()> {
        self.info.stage().has_started = true;
        for hook in self.hooks.iter() {
            hook.starting(&self.info).await?;
        }
        Ok(())
    }

    pub fn end(&mut self, result: Result<&Value, &Error>) {
        self.has_ended = true;
        for hook in self.hooks.iter() {
            // The call has happened, so a faulty audit must not make it look failed.
            if catch_unwind(AssertUnwindSafe(|| hook.after(&self.info, result))).is_err() {
                tracing::error!(
                    "a hook panicked after a call of `{}`",
                    self.info.tool.name()
                );
            }
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            let error = Error::new(ErrorKind::Cancelled, "the caller dropped the call");
            let error = self.info.effect.explain(self.info.tool, error);
            self.end(Err(&error.in_tool(self.info.tool.name())));
        }
    }
}
