//! CallsByTicket that wait in this process for an answer, since they may have written and so cannot start over.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::by_result::StartedCall;
use super::{ANSWER_TIME, random_id};
use crate::core::task::erased;
use crate::{Error, Result};

const MOST_HELD: usize = 1024;

/// Each held call, with the task that drops it once no answer can come any more.
type CallsByTicket = HashMap<String, (StartedCall, AbortOnDropHandle<()>)>;

#[derive(Default)]
pub(in crate::serve::mcp::dispatch) struct HeldCalls(Mutex<CallsByTicket>);

impl HeldCalls {
    fn calls(&self) -> MutexGuard<'_, CallsByTicket> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_full(&self) -> bool {
        self.calls().len() >= MOST_HELD
    }

    /// Keeps `running`, and gives the ticket that takes it out again.
    pub(super) fn hold(self: &Arc<Self>, mut running: StartedCall) -> Result<String> {
        let ticket = random_id()?;
        // What the call does beside its question goes on meanwhile, so it needs a task of its own.
        let task = AbortOnDropHandle::new(tokio::spawn(running.reply));
        running.reply = task
            .map(|reply| reply.unwrap_or_else(|fault| Err(Error::failed(fault))))
            .boxed();

        let held_calls = Arc::downgrade(self);
        let expired_ticket = ticket.clone();
        let expiry = tokio::spawn(erased(async move {
            tokio::time::sleep(ANSWER_TIME).await;
            if let Some(held_calls) = held_calls.upgrade() {
                held_calls.take(&expired_ticket);
            }
        }));
        self.calls()
            .insert(ticket.clone(), (running, AbortOnDropHandle::new(expiry)));
        Ok(ticket)
    }

    pub(super) fn take(&self, ticket: &str) -> Option<StartedCall> {
        let held = self.calls().remove(ticket);
        held.map(|(running, _)| running)
    }
}
