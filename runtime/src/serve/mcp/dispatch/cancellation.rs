//! `notifications/cancelled`: stops a request by its id.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::{AbortHandle, abortable};
use rmcp::model::RequestId;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::DeferredAnswer;

/// The requests of one client that have no answer yet.
#[derive(Default)]
pub(in crate::serve::mcp) struct Cancellations(Mutex<Unanswered>);

#[derive(Default)]
struct Unanswered {
    /// By a number of our own, since a client may use one id for several requests.
    requests: HashMap<u64, (RequestId, AbortHandle)>,
    next_number: u64,
}

/// Takes a request out of its client's [`Cancellations`] when it is dropped.
struct Registered {
    cancellations: Arc<Cancellations>,
    number: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CancelledParams {
    request_id: RequestId,
}

impl Cancellations {
    fn unanswered(&self) -> MutexGuard<'_, Unanswered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes `answer` end with nothing once the client cancels `id`.
    pub(super) fn register(
        self: &Arc<Self>,
        id: RequestId,
        answer: DeferredAnswer,
    ) -> DeferredAnswer {
        let (answer, handle) = abortable(answer);
        let mut unanswered = self.unanswered();
        let number = unanswered.next_number;
        unanswered.next_number += 1;
        unanswered.requests.insert(number, (id, handle));
        let registered = Registered {
            cancellations: self.clone(),
            number,
        };
        Box::pin(async move {
            let _registered = registered;
            answer.await.unwrap_or(None)
        })
    }

    /// Takes the parameters of a notification. A notification is never answered, so wrong ones are ignored.
    pub(super) fn cancel(&self, params: Option<&RawValue>) {
        let Some(Ok(cancelled)) = params.map(CancelledParams::deserialize) else {
            return;
        };
        for (id, handle) in self.unanswered().requests.values() {
            if *id == cancelled.request_id {
                handle.abort();
            }
        }
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        let mut unanswered = self.cancellations.unanswered();
        unanswered.requests.remove(&self.number);
    }
}
