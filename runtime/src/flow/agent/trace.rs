//! The record of what an agent called.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::events::{AgentEvent, Sender};
use crate::{CallInfo, Caller, Error, Hook, Result};

/// A call that a model asked for, or that its workflow made.
///
/// As JSON it is `{tool, caller, arguments, seconds}` with `result`, or with `error: {kind, message}`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TracedCall {
    /// The tool's name, or what the model took for one.
    pub tool: String,
    /// The agent, or a workflow.
    pub caller: Caller,
    /// The arguments without hidden ones; a string if the model wrote no JSON object.
    pub arguments: Value,
    /// The whole result, or why there is none.
    pub result: Result<Value>,
    /// The time from its start to its end, approval included.
    pub elapsed: Duration,
}

impl Serialize for TracedCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut call =
            json!({"tool": self.tool, "caller": self.caller.as_str(), "arguments": self.arguments});
        match &self.result {
            Ok(value) => call["result"] = value.clone(),
            Err(error) => {
                call["error"] = json!({"kind": error.kind().as_str(), "message": error.message()});
                if let Some(code) = error.code() {
                    call["error"]["code"] = code.into();
                }
            }
        }
        call["seconds"] = self.elapsed.as_secs_f64().into();
        call.serialize(serializer)
    }
}

/// A hook, so that it also sees the calls that a workflow makes.
#[derive(Clone)]
pub(super) struct Recorder {
    calls: Arc<Mutex<Vec<(Instant, TracedCall)>>>,
    /// Where a streamed run's events go.
    pub events: Option<Sender>,
}

impl Recorder {
    pub(super) fn new(events: Option<Sender>) -> Self {
        Self {
            calls: Arc::default(),
            events,
        }
    }

    pub(super) fn tell(&self, event: impl FnOnce() -> AgentEvent) {
        // A reader that has left wants no more.
        let _ = self.events.as_ref().map(|events| events.send(event()));
    }

    /// Notes a call that reached no tool, and so no hook.
    pub(super) fn refused(&self, tool: &str, arguments: Value, error: &Error) {
        let (tool, result) = (tool.to_owned(), Err(error.clone()));
        let call = TracedCall {
            tool,
            caller: Caller::Agent,
            arguments,
            result,
            elapsed: Duration::ZERO,
        };
        self.add(Instant::now(), call);
    }

    pub(super) fn take(&self) -> Vec<TracedCall> {
        let mut calls =
            std::mem::take(&mut *self.calls.lock().unwrap_or_else(PoisonError::into_inner));
        calls.sort_by_key(|(started, _)| *started);
        calls.into_iter().map(|(_, call)| call).collect()
    }

    fn add(&self, started: Instant, call: TracedCall) {
        self.tell(|| AgentEvent::CallEnded(call.clone().into()));
        self.calls
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((started, call));
    }
}

impl Hook for Recorder {
    async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
        self.tell(|| AgentEvent::CallStarted {
            tool: call.tool().name().to_owned(),
            arguments: call.arguments().clone(),
        });
        Ok(())
    }

    fn after(&self, call: &CallInfo<'_>, result: Result<&Value, &Error>) {
        let traced = TracedCall {
            tool: call.tool().name().to_owned(),
            caller: call.context().caller(),
            arguments: call.arguments().clone(),
            result: result.cloned().map_err(Error::clone),
            elapsed: call.elapsed(),
        };
        self.add(call.started, traced);
    }
}
