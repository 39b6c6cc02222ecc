//! Code that sees every call of a registry: approval before it, audit after it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::core::call::Effect;
use crate::{Error, Result, Tool, ToolContext};

/// Sees each call, typed or by name. Add one with [`Registry::add_hook`](crate::Registry::add_hook).
///
/// ```
/// use toolwright::{CallInfo, Error, Hook, Result};
///
/// struct ReadOnly;
///
/// impl Hook for ReadOnly {
///     async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
///         if call.tool().is_read_only() { Ok(()) } else { Err(Error::denied("this assistant only reads")) }
///     }
/// }
/// toolwright::Registry::new().add_hook(ReadOnly);
/// ```
pub trait Hook: Send + Sync + 'static {
    /// Runs once the arguments have passed their checks. An error denies the call and is its result.
    /// The tool's time-out starts afterwards, so this may wait for a person.
    fn before(&self, call: &CallInfo<'_>) -> impl Future<Output = Result<()>> + Send {
        let _ = call;
        async { Ok(()) }
    }

    /// Runs last before the tool does, once every hook, any person and the rate limit have let the call pass.
    /// An error stops the call and is its result.
    fn starting(&self, call: &CallInfo<'_>) -> impl Future<Output = Result<()>> + Send {
        let _ = call;
        async { Ok(()) }
    }

    /// Runs when the call ends, however it ends: also when its arguments were wrong, it was denied,
    /// or it was dropped. It is not async for the sake of the last, so it should not block.
    fn after(&self, call: &CallInfo<'_>, result: Result<&Value, &Error>) {
        let _ = (call, result);
    }
}

/// So that the application can keep a handle on its hook.
impl<H: Hook> Hook for Arc<H> {
    fn before(&self, call: &CallInfo<'_>) -> impl Future<Output = Result<()>> + Send {
        Hook::before(&**self, call)
    }

    fn starting(&self, call: &CallInfo<'_>) -> impl Future<Output = Result<()>> + Send {
        Hook::starting(&**self, call)
    }

    fn after(&self, call: &CallInfo<'_>, result: Result<&Value, &Error>) {
        Hook::after(&**self, call, result);
    }
}

/// A call, as a [`Hook`] sees it.
pub struct CallInfo<'a> {
    pub(crate) tool: &'a Tool,
    pub(crate) cx: &'a ToolContext,
    pub(crate) arguments: Value,
    pub(crate) started: Instant,
    /// Tells this call from others.
    pub(crate) id: u64,
    /// The run that it is a part of, or that it starts.
    pub(crate) run: Option<u64>,
    pub(crate) effect: &'a Effect,
    pub(crate) stage: Mutex<Stage>,
}

/// How far a call has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stage {
    /// `None` unless it has come to a `confirm`.
    pub consent: Option<Consent>,
    /// Whether every guard has let it pass.
    pub has_started: bool,
}

/// What became of a call's `confirm`.
#[derive(Clone, Copy)]
pub(crate) enum Consent {
    /// Nobody could be asked, or no answer has come.
    Unanswered,
    Approved,
    Declined,
    /// A person has approved the call that this one is inside.
    Inherited,
}

impl CallInfo<'_> {
    pub(crate) fn stage(&self) -> std::sync::MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The tool.
    pub fn tool(&self) -> &Tool {
        self.tool
    }

    /// The context.
    pub fn context(&self) -> &ToolContext {
        self.cx
    }

    /// The arguments as the tool gets them, without hidden ones. In a typed call of a `#[tool]`
    /// function, an argument that is not `Serialize` shows as `null`.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The time since the call began.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }
}

/// [`Hook`] as a trait object.
pub(crate) trait AnyHook: Send + Sync {
    fn before<'a>(&'a self, call: &'a CallInfo<'a>) -> BoxFuture<'a, Result<()>>;
    fn starting<'a>(&'a self, call: &'a CallInfo<'a>) -> BoxFuture<'a, Result<()>>;
    fn after(&self, call: &CallInfo<'_>, result: Result<&Value, &Error>);
}

impl<H: Hook> AnyHook for H {
    fn before<'a>(&'a self, call: &'a CallInfo<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { Hook::before(self, call).await })
    }

    fn starting<'a>(&'a self, call: &'a CallInfo<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { Hook::starting(self, call).await })
    }

    fn after(&self, call: &CallInfo<'_>, result: Result<&Value, &Error>) {
        Hook::after(self, call, result);
    }
}
