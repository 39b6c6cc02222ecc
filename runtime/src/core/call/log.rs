//! The line that each call logs at the level `info`. It has no argument.

use std::time::Instant;

use crate::{ErrorKind, Tool, ToolContext};

/// It logs when it is dropped, so a call that is cancelled has its line too.
pub(super) struct CallLog<'a> {
    tool: &'a Tool,
    cx: &'a ToolContext,
    started: Instant,
    /// `None` for a call that has succeeded.
    pub failure: Option<ErrorKind>,
}

impl<'a> CallLog<'a> {
    /// `None` if nobody listens.
    #[inline]
    pub fn start(tool: &'a Tool, cx: &'a ToolContext) -> Option<Box<Self>> {
        tracing::enabled!(tracing::Level::INFO).then(|| {
            Box::new(Self {
                tool,
                cx,
                started: Instant::now(),
                failure: Some(ErrorKind::Cancelled),
            })
        })
    }
}

impl Drop for CallLog<'_> {
    fn drop(&mut self) {
        tracing::info!(
            tool = self.tool.name(),
            caller = self.cx.subject().as_deref(),
            outcome = self.failure.map_or("ok", ErrorKind::as_str),
            duration_ms = milliseconds(self.started.elapsed()),
            "call"
        );
    }
}

/// A duration in milliseconds, to the microsecond.
pub(crate) fn milliseconds(duration: std::time::Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
