//! Who started the outermost call, and whether a person has approved it. A context carries that to every call inside.

use std::sync::Arc;

use crate::{Error, Result, ToolContext};

tokio::task_local! {
    /// The context of the model's or the client's call whose code is running. That code may make a context of its
    /// own for its calls, and a plain function behind a `native` entry has to.
    static RUNNING: Option<ToolContext>;
}

/// In a context that such code made: the context of the call that it runs in.
struct MadeWithin(ToolContext);

/// In a context: no call may write.
struct DryRun;

/// Runs the application's `code` for a call with the context `cx`.
#[inline]
pub(crate) fn run_for<F: Future>(
    cx: Option<&ToolContext>,
    code: F,
) -> impl Future<Output = F::Output> + use<F> {
    RUNNING.scope(cx.filter(|cx| cx.guards_typed_calls()).cloned(), code)
}

/// `work`, which is still inside the running call when another thread does it.
pub(crate) fn carried_over<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let running = RUNNING.try_get().ok().flatten();
    move || RUNNING.sync_scope(running, work)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Provenance {
    pub starter: Starter,
    /// Whether a person said yes to a tool that is running. That covers the calls which it makes.
    pub is_approved: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Starter {
    /// The application's own code, whose typed calls need no scope and no approval.
    #[default]
    Application,
    /// An agent's model, or whoever else calls by name.
    Model,
    /// A client of one of our servers, or of the command.
    Client,
}

impl ToolContext {
    /// The context for the calls that `starter` makes. No approval given so far covers them.
    pub(crate) fn started_by(self, starter: Starter) -> Self {
        self.with_provenance(Provenance {
            starter,
            is_approved: false,
        })
    }

    /// This context as a part of the running call, if that call's code made it anew.
    #[inline]
    pub(crate) fn joined_to_running_call(&self) -> Option<Self> {
        if self.guards_typed_calls() {
            return None;
        }
        let running = RUNNING.try_get().ok()??;
        let joined = self
            .clone()
            .with_provenance(running.provenance())
            .with_step_writes(running.step_writes().cloned())
            .with_id_source(self.id_source().or(running.id_source()).cloned());
        Some(joined.with_extension(Arc::new(MadeWithin(running.of_caller().clone()))))
    }

    /// The context that has the caller's scopes, and the way to ask for an approval.
    pub(crate) fn of_caller(&self) -> &Self {
        self.extension::<MadeWithin>()
            .map_or(self, |made_within| &made_within.0)
    }

    /// The context for the calls of an agent's model.
    #[allow(dead_code, reason = "agents are optional")]
    pub(crate) fn for_agent(&self) -> Self {
        let cx = self
            .joined_to_running_call()
            .unwrap_or_else(|| self.clone());
        cx.with_caller(crate::Caller::Agent)
            .started_by(Starter::Model)
            .in_some_run(fastrand::u64(..))
    }

    /// The context for the calls of a dry run.
    #[allow(dead_code, reason = "workflows are optional")]
    pub(crate) fn for_dry_run(self) -> Self {
        self.with_extension(Arc::new(DryRun))
    }

    #[inline]
    pub(crate) fn is_dry_run(&self) -> bool {
        self.extension::<DryRun>()
            .or(self.of_caller().extension())
            .is_some()
    }

    /// A dry run starts only tools that say that they read. This stops a write that such a tool makes all the same.
    #[inline]
    pub(crate) fn require_no_dry_run(&self) -> Result<()> {
        if self.is_dry_run() {
            return Err(Error::denied("it may write, and this is a dry run"));
        }
        Ok(())
    }

    /// Whether scopes and `confirm` hold for typed calls too.
    pub(crate) fn guards_typed_calls(&self) -> bool {
        self.provenance().starter != Starter::Application
    }
}
