//! Calls that wait in this process for an answer, since they may have written and so cannot start over.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::by_result::Running;
use super::{ANSWER_TIME, random_id};
use crate::core::task::erased;
use crate::{Error, Result};

const MOST_HELD: usize = 1024;

/// By their tickets, each with the task that drops it once no answer can come any more.
type Calls = HashMap<String, (Running, AbortOnDropHandle<()>)>;

#[derive(Default)]
pub(in crate::serve::mcp) struct HeldCalls(Mutex<Calls>);

impl HeldCalls {
    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_full(&self) -> bool {
        self.calls().len() >= MOST_HELD
    }

    /// Keeps `running`, and gives the ticket that takes it out again.
    pub(super) fn hold(self: &Arc<Self>, mut running: Running) -> Result<String> {
        let ticket = random_id()?;
        // What the call does beside its question goes on meanwhile, so it needs a task of its own.
        let task = AbortOnDropHandle::new(tokio::spawn(running.reply));
        running.reply = task
            .map(|reply| reply.unwrap_or_else(|fault| Err(Error::failed(fault))))
            .boxed();

        let (calls, own) = (Arc::downgrade(self), ticket.clone());
        let expiry = tokio::spawn(erased(async move {
            tokio::time::sleep(ANSWER_TIME).await;
            drop(calls.upgrade().map(|calls| calls.take(&own)));
        }));
        self.calls()
            .insert(ticket.clone(), (running, AbortOnDropHandle::new(expiry)));
        Ok(ticket)
    }

    pub(super) fn take(&self, ticket: &str) -> Option<Running> {
        let held = self.calls().remove(ticket);
        held.map(|(running, _)| running)
    }
}
