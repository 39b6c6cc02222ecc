//! The gate that every call passes, however it was started.
//!
//! In this order it applies the scopes, the checks of the arguments, the hooks, `confirm` and `rate_limit`. It then runs
//! the tool in its span, catches a panic, and tells the log and the hooks the outcome.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::OnceLock;
use std::task::Poll;

use serde_json::Value;

use super::log::CallLog;
use super::watch::Watch;
use super::{Effect, StepWrites};
use crate::core::approval;
use crate::core::hook::Consent;
use crate::core::provenance::{self, Provenance, Starter};
use crate::trace::{Operation, Sort, Span};
use crate::{Error, Limits, Result, Tool, ToolContext};

/// What a running tool borrows, and so must outlive its [`Gate`].
#[derive(Default)]
pub(crate) struct Frame {
    pub effect: Effect,
    /// The call's context, if the code of another call made it anew.
    joined: OnceLock<ToolContext>,
    /// The context for the calls inside this one, if that differs from its own.
    inner: OnceLock<ToolContext>,
}

pub(crate) struct Gate<'a> {
    tool: &'a Tool,
    cx: &'a ToolContext,
    frame: &'a Frame,
    /// Who this call counts as started by.
    starter: Starter,
    /// The hooks and what they are told, if the registry has any.
    watch: Option<Box<Watch<'a>>>,
    /// The values of its sensitive arguments, which an error must not repeat.
    sensitive: Box<[String]>,
}

/// The outcome of [`Gate::check`]. Nothing else can make one, so no tool runs without that check.
pub(crate) struct Checked<A> {
    arguments: Result<A>,
    /// The arguments to put to a person, if one must be asked.
    unconfirmed: Option<Box<Value>>,
}

/// Whether JSON arguments have the values of hidden parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hidden {
    Included,
    LeftOut,
}

impl<'a> Gate<'a> {
    /// The gate of a call by name. That counts as a model's, unless it is inside a client's.
    #[inline]
    pub(crate) fn by_name(tool: &'a Tool, cx: &'a ToolContext, frame: &'a Frame) -> (Self, Limits) {
        let (mut gate, limits) = Self::typed(tool, cx, frame);
        if gate.starter == Starter::Application {
            gate.starter = Starter::Model;
        }
        (gate, limits)
    }

    /// The gate of a typed call. That is the application's own, unless it is inside a model's or a client's.
    #[inline]
    pub(crate) fn typed(tool: &'a Tool, cx: &'a ToolContext, frame: &'a Frame) -> (Self, Limits) {
        let cx = match cx.joined_to_running_call() {
            Some(joined) => frame.joined.get_or_init(|| joined),
            None => cx,
        };
        let settings = cx.registry().settings();
        let watch = settings
            .hooks
            .map(|hooks| Watch::new(hooks, tool, cx, &frame.effect));
        let gate = Self {
            tool,
            cx,
            frame,
            starter: cx.provenance().starter,
            watch,
            sensitive: Box::default(),
        };
        (gate, settings.limits)
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.watch.is_some()
    }

    /// Whether a person must say yes to this call.
    #[inline]
    pub(crate) fn will_ask(&self) -> bool {
        self.tool.0.signature.confirm.is_some()
            && self.starter != Starter::Application
            && !self.cx.provenance().is_approved
    }

    /// Checks the caller's scopes, and has `conform` check the `given` arguments.
    ///
    /// Hooks see what `checked_json` makes of the result, or what `given_json` makes of arguments that fail.
    #[inline]
    pub(crate) fn check<G, A>(
        &mut self,
        given: G,
        given_json: impl FnOnce(&G) -> Value,
        conform: impl FnOnce(G) -> Result<A>,
        checked_json: impl Fn(&A, Hidden) -> Value,
    ) -> Checked<A> {
        let has_sensitive = self.tool.0.signature.has_sensitive();
        if self.has_hooks() || has_sensitive {
            let json = given_json(&given);
            self.sensitive = self.tool.sensitive_texts(&json).into();
            if let Some(watch) = &mut self.watch {
                watch.info.arguments = json;
            }
        }
        let conformed = || {
            if self.starter != Starter::Application {
                self.tool.require_scopes(self.cx)?;
                self.tool.require_not_closed(self.cx)?;
                if self.may_write() {
                    self.cx.require_no_dry_run()?;
                }
            }
            conform(given)
        };
        // The check runs the application's `TryFrom`, which may panic.
        let arguments = catch_unwind(AssertUnwindSafe(conformed))
            .unwrap_or_else(|payload| Err(Error::panicked(&*payload)));
        let mut unconfirmed = None;
        if let Ok(arguments) = &arguments {
            // A tool that only passes values on leaves the rest to those that take them, so that its errors stay readable.
            if self.tool.0.only_calls_others {
                self.sensitive = Box::default();
            }
            if self.will_ask() {
                unconfirmed = Some(Box::new(checked_json(arguments, Hidden::Included)));
            }
            if let Some(watch) = &mut self.watch {
                watch.info.arguments = checked_json(arguments, Hidden::LeftOut);
            }
        }
        Checked {
            arguments,
            unconfirmed,
        }
    }

    /// Whether the tool itself may write, and not only through the tools that it calls.
    #[inline]
    fn may_write(&self) -> bool {
        !self.tool.is_read_only() && !self.tool.0.only_calls_others
    }

    /// Whether it is Rust code whose failure a model or a client will read, and so must tell of its steps' writes.
    #[inline]
    fn counts_steps(&self) -> bool {
        self.starter != Starter::Application && self.tool.runs_code() && self.may_write()
    }

    /// The count of the writes that the tool's code has made through other tools, once it has started.
    fn own_steps(&self) -> Option<&StepWrites> {
        let inner = self.frame.inner.get().filter(|_| self.counts_steps())?;
        Some(inner.step_writes()?)
    }

    /// The context that the tool passes on, which remembers who started the call, its run, and whether it was approved.
    #[inline]
    fn inner_context(&self, was_asked: bool) -> &'a ToolContext {
        let outer = self.cx.provenance();
        let inner = Provenance {
            starter: self.starter,
            is_approved: outer.is_approved || was_asked,
        };
        let run = self.watch.as_ref().and_then(|watch| watch.info.run);
        let new_run = run.filter(|_| self.cx.run_id().is_none());
        if inner == outer && !self.counts_steps() && new_run.is_none() {
            return self.cx;
        }
        self.frame.inner.get_or_init(|| {
            let mut cx = self.cx.clone().with_provenance(inner);
            if let Some(run) = new_run {
                cx = cx.in_some_run(run);
            }
            if self.counts_steps() {
                cx.with_step_writes(Some(StepWrites::of_function(self.cx)))
            } else {
                cx
            }
        })
    }

    /// Starts the tool if it passed its check, and neither a hook nor a person denies it.
    ///
    /// `start` gets the context to run it with. `show` makes the result JSON for hooks.
    pub(crate) async fn run<A, T, F: Future<Output = Result<T>>>(
        mut self,
        checked: Checked<A>,
        start: impl FnOnce(A, &'a ToolContext) -> F,
        show: impl FnOnce(&T) -> Value,
    ) -> Result<T> {
        let span = self.span();
        let mut traced = Span::start(|| {
            Operation::new(Sort::Tool, format!("execute_tool {}", self.tool.name()))
                .with("gen_ai.operation.name", "execute_tool")
                .with("gen_ai.tool.name", self.tool.name())
        });
        let log = CallLog::start(self.tool, self.cx);
        let mut counted = None;
        let result = {
            // Pinned once and polled by hand: each adapter around it would copy the whole future again.
            let mut approved = pin!(async {
                let Checked {
                    arguments,
                    unconfirmed,
                } = checked;
                let (arguments, asks) = (arguments?, unconfirmed.is_some());
                if self.has_hooks() || asks || !self.tool.0.rate_limits.is_empty() {
                    Box::pin(self.admit(unconfirmed)).await?;
                }
                if self.may_write() {
                    approval::note_write(self.cx);
                    counted = StepWrites::around(self.cx).inspect(|writes| writes.add());
                }
                let inner = self.inner_context(asks);
                provenance::run_for(
                    self.tool.runs_code().then_some(inner),
                    start(arguments, inner),
                )
                .await
            });
            poll_fn(|waker| {
                let _entered = (span.enter(), traced.enter());
                catch_unwind(AssertUnwindSafe(|| approved.as_mut().poll(waker))).unwrap_or_else(
                    |payload| {
                        Poll::Ready(Err(self
                            .frame
                            .effect
                            .cut_off(self.tool, Error::panicked(&*payload))))
                    },
                )
            })
            .await
        };
        let result = result.map_err(|error| self.failed(error, &span));
        if let Some(writes) = counted {
            let has_failed_cleanly = result
                .as_ref()
                .is_err_and(|error| !error.may_have_been_applied());
            let has_own_steps = self
                .own_steps()
                .is_some_and(|own| own.stand_for_their_function());
            if has_failed_cleanly || has_own_steps || self.frame.effect.is_provisional() {
                writes.take_back();
            }
        }
        let failure = result.as_ref().err().map(Error::kind);
        traced.end(failure.map(|kind| kind.as_str()));
        if let Some(mut log) = log {
            log.failure = failure;
        }
        if let Some(watch) = &mut self.watch {
            watch.end(result.as_ref().map(show).as_ref().map_err(|error| *error));
        }
        result
    }

    /// Asks the hooks, a person about the `unconfirmed` arguments, and the rate limit. Nothing is written meanwhile.
    async fn admit(&self, unconfirmed: Option<Box<Value>>) -> Result<()> {
        self.frame.effect.set_sent(false);
        if let Some(watch) = &self.watch {
            watch.before().await?;
        }
        if let Some(arguments) = unconfirmed {
            self.note_consent(Consent::Unanswered);
            if !approval::ask(self.tool, *arguments, self.cx).await? {
                self.note_consent(Consent::Declined);
                return Err(Error::denied(
                    "the user did not approve it, so it was not run",
                ));
            }
            self.note_consent(Consent::Approved);
        }
        // After the question, since a client may make a call twice to answer one.
        self.tool.count_against_rate_limits(self.cx)?;
        if let Some(watch) = &self.watch {
            watch.starting().await?;
        }
        self.frame.effect.forget();
        Ok(())
    }

    fn note_consent(&self, consent: Consent) {
        if let Some(watch) = &self.watch {
            watch.info.stage().consent = Some(consent);
        }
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
        let mut error = self.frame.effect.explain(self.tool, error);
        if let Some(own) = self.own_steps() {
            error = own.explain(error);
        }
        if let Some(auth) = self.cx.auth() {
            // A server may repeat the token without its scheme.
            error = error
                .without(auth.expose())
                .without(auth.expose().rsplit(' ').next().unwrap_or_default());
        }
        span.record("error", error.kind().as_str());
        error = error.without_all(&self.sensitive);
        // A message may have a part of a value, or one too short to blank.
        if !self.tool.takes_secrets() {
            tracing::debug!(parent: span, "failed: {}", error.message());
        }
        self.tool.coded(error).in_tool(self.tool.name())
    }
}
