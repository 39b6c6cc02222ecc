//! What a call of a durable workflow does: it starts a run, if the program can.

use futures_util::future::BoxFuture;

use super::CompiledWorkflow;
use crate::core::call::{Invocation, PlannedSource};
use crate::core::resources::Resources;
use crate::value::Datum;
use crate::{Error, Registry, Result, ToolContext};

/// The source of a durable workflow that was compiled in the program.
pub(super) struct DurableSource(pub CompiledWorkflow);

impl PlannedSource for DurableSource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        let mut cx = call.cx.clone();
        if let Some(own) = &self.0.0.registry {
            cx = cx.with_registry(own);
        }
        Box::pin(async move { start(&self.0, call, &cx).await })
    }

    fn keeps_numbers(&self) -> bool {
        true
    }

    fn obstacle(&self, _: &Resources, registry: &Registry) -> Option<String> {
        obstacle(registry)
    }
}

#[cfg(feature = "durable")]
pub(super) async fn start(
    workflow: &CompiledWorkflow,
    call: Invocation<'_>,
    cx: &ToolContext,
) -> Result<Datum> {
    super::durable::start::call(&workflow.0, call, cx).await
}

#[cfg(not(feature = "durable"))]
pub(super) async fn start(
    _: &CompiledWorkflow,
    _: Invocation<'_>,
    _: &ToolContext,
) -> Result<Datum> {
    Err(no_engine())
}

/// Why no durable run can start under `registry`.
pub(super) fn obstacle(registry: &Registry) -> Option<String> {
    #[cfg(feature = "durable")]
    if super::durable::engine::engine_of(registry).is_some() {
        return None;
    }
    let _ = registry;
    Some(no_engine().to_string())
}

pub(super) fn no_engine() -> Error {
    Error::unavailable(if cfg!(feature = "durable") {
        "a durable workflow needs a Temporal address: pass `--temporal`, set TEMPORAL_ADDRESS, or in Rust register a `Temporal`"
    } else {
        "a durable workflow needs Temporal: build the command with its feature `temporal`, or in Rust use the crate toolwright-temporal"
    })
}
