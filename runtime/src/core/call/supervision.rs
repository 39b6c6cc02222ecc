//! What surrounds a running tool: its span, the hooks, the time limit and the catching of panics.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Effect;
use crate::core::approval;
use crate::core::hook::AnyHook;
use crate::trace::{Operation, Sort, Span};
use crate::{CallInfo, Error, ErrorKind, Limits, Result, Tool, ToolContext};

pub(crate) struct Supervision<'a> {
    tool: &'a Tool,
    cx: &'a ToolContext,
    effect: &'a Effect,
    /// Nothing is made for hooks unless there are some.
    watch: Option<Box<Watch<'a>>>,
    /// The arguments to put to a person, if one must be asked.
    unconfirmed: Option<Box<Value>>,
}

/// Tells the hooks how the call ended; when dropped before that, that it was cancelled.
struct Watch<'a> {
    hooks: Arc<[Arc<dyn AnyHook>]>,
    info: CallInfo<'a>,
    effect: &'a Effect,
    ended: bool,
}

impl<'a> Supervision<'a> {
    #[inline]
    pub(crate) fn new(tool: &'a Tool, cx: &'a ToolContext, effect: &'a Effect) -> (Self, Limits) {
        let settings = cx.registry().settings();
        let watch = settings.hooks.map(|hooks| {
            let info = CallInfo { tool, cx, arguments: Value::Null, started: Instant::now() };
            Box::new(Watch { hooks, info, effect, ended: false })
        });
        (Self { tool, cx, effect, watch, unconfirmed: None }, settings.limits)
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.watch.is_some()
    }

    /// Sets the arguments that hooks see.
    pub(crate) fn show(&mut self, arguments: impl FnOnce() -> Value) {
        if let Some(watch) = &mut self.watch {
            watch.info.arguments = arguments();
        }
    }

    /// Has the tool's `confirm`, if it has one, asked with these arguments. A typed call is not asked.
    #[inline]
    pub(crate) fn confirm(&mut self, arguments: impl FnOnce() -> Value) {
        self.unconfirmed = self.tool.0.signature.confirm.as_ref().map(|_| Box::new(arguments()));
    }

    /// Starts the tool if its arguments passed and no hook denies it. `show` makes the result JSON for hooks.
    pub(crate) async fn run<A, T, F: Future<Output = Result<T>>>(
        mut self,
        checked: Result<A>,
        start: impl FnOnce(A) -> F,
        show: impl FnOnce(&T) -> Value,
    ) -> Result<T> {
        let (span, unconfirmed) = (self.span(), self.unconfirmed.take());
        let mut traced = Span::start(|| {
            Operation::new(Sort::Tool, format!("execute_tool {}", self.tool.name()))
                .with("gen_ai.operation.name", "execute_tool")
                .with("gen_ai.tool.name", self.tool.name())
        });
        let result = {
            // Pinned once and polled by hand: each adapter around it would copy the whole future again.
            let mut approved = pin!(async {
                let checked = checked?;
                if self.has_hooks() || unconfirmed.is_some() {
                    Box::pin(self.approve(unconfirmed)).await?;
                }
                if !self.tool.is_read_only() && !self.tool.0.only_calls_others {
                    approval::note_write(self.cx);
                }
                start(checked).await
            });
            poll_fn(|waker| {
                let _entered = (span.enter(), traced.enter());
                catch_unwind(AssertUnwindSafe(|| approved.as_mut().poll(waker)))
                    .unwrap_or_else(|payload| Poll::Ready(Err(Error::panicked(&*payload))))
            })
            .await
        };
        let result = result.map_err(|error| self.failed(error, &span));
        traced.end(result.as_ref().err().map(|error| error.kind().as_str()));
        if let Some(watch) = &mut self.watch {
            watch.end(result.as_ref().map(show).as_ref().map_err(|error| *error));
        }
        result
    }

    /// Asks the hooks, and then a person about the `unconfirmed` arguments. Nothing is written meanwhile.
    async fn approve(&self, unconfirmed: Option<Box<Value>>) -> Result<()> {
        self.effect.set_sent(false);
        if let Some(watch) = &self.watch {
            for hook in watch.hooks.iter() {
                hook.before(&watch.info).await?;
            }
        }
        if let Some(arguments) = unconfirmed {
            approval::require(self.tool, *arguments, self.cx).await?;
        }
        self.effect.forget();
        Ok(())
    }

    #[inline]
    fn span(&self) -> tracing::Span {
        tracing::info_span!(
            "tool",
            name = self.tool.name(),
            caller = self.cx.caller().as_str(),
            trace_id = self.cx.trace_id(),
            request_id = self.cx.request_id(),
            flow_id = self.cx.flow_id(),
            error = tracing::field::Empty,
        )
    }

    #[cold]
    fn failed(&self, error: Error, span: &tracing::Span) -> Error {
        let mut error = self.effect.explain(self.tool, error);
        if let Some(auth) = self.cx.auth() {
            // A server may repeat the token without its scheme.
            error =
                error.without(auth.expose()).without(auth.expose().rsplit(' ').next().unwrap_or_default());
        }
        span.record("error", error.kind().as_str());
        tracing::debug!(parent: span, "failed: {}", error.message());
        error.in_tool(self.tool.name())
    }
}

impl Watch<'_> {
    fn end(&mut self, result: Result<&Value, &Error>) {
        self.ended = true;
        for hook in self.hooks.iter() {
            // The call has happened, so a faulty audit must not make it look failed.
            if catch_unwind(AssertUnwindSafe(|| hook.after(&self.info, result))).is_err() {
                tracing::error!("a hook panicked after a call of `{}`", self.info.tool.name());
            }
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if !self.ended {
            let error = Error::new(ErrorKind::Cancelled, "the caller dropped the call");
            let error = self.effect.explain(self.info.tool, error);
            self.end(Err(&error.in_tool(self.info.tool.name())));
        }
    }
}

impl Tool {
    /// The tool's own time limit.
    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.0.signature.timeout.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }
}

/// Runs `call`, and drops it, which stops its work, once `limit` has passed.
pub(crate) async fn within<T>(limit: Option<Duration>, call: impl Future<Output = Result<T>>) -> Result<T> {
    let Some(limit) = limit else { return call.await };
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| Err(timed_out(limit)))
}

pub(super) const WAS_STOPPED: &str = " and was stopped";

pub(crate) fn timed_out(limit: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format_args!("it took longer than {limit:?}{WAS_STOPPED}"))
}
