//! Before protocol 2026-07-28, the server sends the client a request and waits for its response.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{ANSWER_TIME, caller_identity, elicitation, is_yes, no_answer, random_id};
use crate::core::approval::ClientUser;
use crate::serve::mcp::dispatch::{ClientPeer, Dispatcher, Outbox, Outgoing};
use crate::{Approval, Approver, Result, ToolContext};

/// The questions that have been sent and have no answer yet, by the id of their request.
#[derive(Default)]
pub(in crate::serve::mcp::dispatch) struct OpenQuestions(Mutex<HashMap<String, SentQuestion>>);

struct SentQuestion {
    /// The only caller who may answer it.
    caller: Value,
    answer: oneshot::Sender<bool>,
}

impl OpenQuestions {
    fn questions(&self) -> MutexGuard<'_, HashMap<String, SentQuestion>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.questions().is_empty()
    }

    /// Takes a client's response, and returns whether a question of that caller's waited for it.
    /// A response without a `result` is a no.
    pub fn answer(
        &self,
        id: Option<&RawValue>,
        result: Option<&RawValue>,
        cx: &ToolContext,
    ) -> bool {
        let Some(Ok(id)) = id.map(String::deserialize) else {
            return false;
        };
        let is_yes = matches!(result.map(Value::deserialize), Some(Ok(result)) if is_yes(&result));
        let caller = caller_identity(cx);
        match self.questions().entry(id) {
            Entry::Occupied(question) if question.get().caller == caller => {
                question.remove().answer.send(is_yes).is_ok()
            }
            Entry::Occupied(_) | Entry::Vacant(_) => false,
        }
    }
}

/// Puts the questions of one call to its client.
pub(in crate::serve::mcp::dispatch) struct ByRequest {
    outbox: Outbox,
    open_questions: Arc<OpenQuestions>,
    /// Cancelled once no answer can come any more.
    closing: CancellationToken,
}

impl ByRequest {
    /// `None` if that client cannot be asked.
    pub fn new(dispatcher: &Dispatcher, peer: &ClientPeer<'_>) -> Option<Self> {
        if !peer.handshake?.can_elicit {
            return None;
        }
        Some(Self {
            outbox: peer.outbox.clone()?,
            open_questions: dispatcher.open_questions.clone(),
            closing: dispatcher.closing.clone(),
        })
    }

    /// Makes this the way to the user of the calls that get `cx`.
    pub fn attach(self, cx: ToolContext) -> ToolContext {
        cx.with_extension(Arc::new(ClientUser {
            approver: Arc::new(self),
            has_written: false.into(),
            starts_over: false,
            comes_first: false,
        }))
    }
}

/// Withdraws a question when it is dropped, as it is when the call ends or is cancelled.
struct Withdrawal<'a> {
    open_questions: &'a OpenQuestions,
    id: &'a str,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.open_questions.questions().remove(self.id);
    }
}

impl Approver for ByRequest {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        // The id is random, so that a replica takes no answer that was meant for another.
        let id = format!("confirm-{}", random_id()?);
        let (answer, answered) = oneshot::channel();
        let question = SentQuestion {
            caller: caller_identity(call.context()),
            answer,
        };
        self.open_questions.questions().insert(id.clone(), question);
        let _withdrawal = Withdrawal {
            open_questions: &self.open_questions,
            id: &id,
        };

        let mut request = elicitation(call.question());
        request["jsonrpc"] = "2.0".into();
        request["id"] = id.as_str().into();
        let ask = async {
            self.outbox.send(Outgoing::message(&request)).await.ok()?;
            tokio::time::timeout(ANSWER_TIME, answered).await.ok()?.ok()
        };
        let answer = tokio::select! {
            // An answer that came just before the server stopped still counts.
            biased;
            answer = ask => answer,
            () = self.closing.cancelled() => None,
        };
        answer.ok_or_else(no_answer)
    }
}
