//! Before protocol 2026-07-28, the server sends the client a request and waits for its response.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{ANSWER_TIME, caller, elicitation, is_yes, no_answer, random_id};
use crate::serve::mcp::budget::Outgoing;
use crate::serve::mcp::message::Message;
use crate::{Approval, Approver, Result, ToolContext};

type Questions = HashMap<String, (Value, oneshot::Sender<bool>)>;

/// The questions that are out, by the id of their request, each with the caller who may answer it.
#[derive(Default)]
pub(in crate::serve::mcp) struct Waiting(Mutex<Questions>);

impl Waiting {
    fn questions(&self) -> MutexGuard<'_, Questions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a client's response. Returns whether a question of that caller's waited for it.
    pub fn answer(&self, response: &Message<'_>, cx: &ToolContext) -> bool {
        let Some(id) = response
            .id
            .and_then(|id| serde_json::from_str::<String>(id.get()).ok())
        else {
            return false;
        };
        let mut questions = self.questions();
        if questions
            .get(&id)
            .is_none_or(|(asked, _)| *asked != caller(cx))
        {
            return false;
        }
        let answer = response
            .result
            .and_then(|result| serde_json::from_str(result.get()).ok())
            .unwrap_or_default();
        questions
            .remove(&id)
            .is_some_and(|(_, waiting)| waiting.send(is_yes(&answer)).is_ok())
    }
}

pub(in crate::serve::mcp) struct ByRequest {
    pub outbox: mpsc::Sender<Outgoing>,
    pub waiting: Arc<Waiting>,
    /// Cancelled once no answer can come any more.
    pub closing: CancellationToken,
}

/// Takes a question back when its call ends.
struct Asked<'a>(&'a Waiting, String);

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        self.0.questions().remove(&self.1);
    }
}

impl Approver for ByRequest {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        // Random, so that a replica takes no answer that was meant for another.
        let asked = Asked(&self.waiting, format!("confirm-{}", random_id()?));
        let (tell, told) = oneshot::channel();
        self.waiting
            .questions()
            .insert(asked.1.clone(), (caller(call.context()), tell));

        let mut request = elicitation(call.question());
        (request["jsonrpc"], request["id"]) = ("2.0".into(), asked.1.as_str().into());
        let answered = async {
            self.outbox
                .send(format!("{request}\n").into_bytes().into())
                .await
                .ok()?;
            tokio::time::timeout(ANSWER_TIME, told).await.ok()?.ok()
        };
        // An answer that came just before the end still counts.
        let answer = tokio::select! { biased; answer = answered => answer, () = self.closing.cancelled() => None };
        answer.ok_or_else(no_answer)
    }
}
