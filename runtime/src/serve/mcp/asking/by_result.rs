//! From protocol 2026-07-28 on, a call ends with its questions, and the client makes it again with the answers.
//!
//! Until a call may have written, the server drops it and keeps nothing, so any replica can take the second request.
//! What was asked travels in `requestState`, sealed together with the caller and the call. After that, starting over
//! could repeat a write, so the call is held, and only this process can go on with it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::ErrorData;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::{mpsc, oneshot};

use super::state::{ApprovedIds, State, give_back_approval, take_approval};
use super::{HeldCalls, caller, elicitation, is_yes, no_answer, random_id};
use crate::core::approval::ClientUser;
use crate::serve::mcp::message::Params;
use crate::serve::mcp::reply::Reply;
use crate::{Approval, Approver, Error, Result, ToolContext};

/// One request of a client that can be asked.
pub(in crate::serve::mcp) struct ByResult {
    /// The digest of the caller and the call.
    binding: String,
    /// What the request brought back, with its answers added to `answered`.
    state: Option<State>,
    /// Those answers, in the order of the questions.
    answers: Vec<Option<bool>>,
    held: Arc<HeldCalls>,
}

/// How a request ends.
pub(in crate::serve::mcp) enum Ending {
    Reply(Reply),
    /// The result that asks the client.
    Questions(Value),
}

/// A call that has started.
pub(super) struct Running {
    pub reply: BoxFuture<'static, Result<Reply>>,
    user: Arc<ClientUser>,
    raised: mpsc::UnboundedReceiver<Question>,
    /// The questions that have no answer yet.
    open: Vec<Question>,
}

struct Question {
    digest: String,
    text: String,
    answer: oneshot::Sender<bool>,
}

struct Asker {
    /// An answer serves one call, so it is taken out.
    unused: Mutex<Vec<(String, bool)>>,
    questions: mpsc::UnboundedSender<Question>,
}

fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    URL_SAFE_NO_PAD.encode(Sha256::digest(value.to_string()))
}

/// The key of the question at `index` under `inputRequests`.
fn key(index: usize) -> String {
    if index == 0 {
        "confirm".to_owned()
    } else {
        format!("confirm_{}", index + 1)
    }
}

impl ByResult {
    pub fn new(
        params: &Params<'_>,
        cx: &ToolContext,
        held: &Arc<HeldCalls>,
    ) -> Result<Self, ErrorData> {
        let binding = digest(json!([caller(cx), params.name, params.arguments.tree]));
        let mut request = Self {
            binding,
            state: None,
            answers: Vec::new(),
            held: held.clone(),
        };
        let Some(sealed) = &params.request_state else {
            return Ok(request);
        };
        let Some(mut state) = State::open(sealed, &request.binding) else {
            let why = "`requestState` has expired, is of another caller or other arguments, or is from a server with \
                another TOOLWRIGHT_STATE_KEY; call again without it";
            return Err(ErrorData::invalid_params(why, None));
        };
        for (index, digest) in std::mem::take(&mut state.asked).into_iter().enumerate() {
            let answer = params
                .input_responses
                .as_ref()
                .and_then(|answers| answers.get(key(index)))
                .map(is_yes);
            state.answered.extend(answer.map(|answer| (digest, answer)));
            request.answers.push(answer);
        }
        request.state = Some(state);
        Ok(request)
    }

    /// Runs `call`, or the held call that the request answers, to its reply or until it has questions.
    pub async fn run(
        self,
        cx: ToolContext,
        call: impl FnOnce(ToolContext) -> BoxFuture<'static, Reply>,
    ) -> Result<Ending> {
        let mut running = match self.state.as_ref().and_then(|state| state.held_as.as_ref()) {
            Some(ticket) => self.resume(ticket)?,
            None => self.start(cx, call)?,
        };
        loop {
            if running.open.is_empty() {
                tokio::select! {
                    biased;
                    reply = &mut running.reply => return reply.map(Ending::Reply),
                    _ = running.raised.recv_many(&mut running.open, usize::MAX) => {}
                }
            }
            if running.user.has_written.load(SeqCst) && self.held.is_full() {
                // Each of their calls is denied.
                running.open.clear();
                continue;
            }
            return self.ask(running).map(Ending::Questions);
        }
    }

    /// The id of the approval, if the request has a yes.
    fn approval_id(&self) -> Option<&str> {
        let state = self.state.as_ref()?;
        state
            .answered
            .iter()
            .any(|(_, is_yes)| *is_yes)
            .then_some(&state.approval_id)
    }

    fn start(
        &self,
        mut cx: ToolContext,
        call: impl FnOnce(ToolContext) -> BoxFuture<'static, Reply>,
    ) -> Result<Running> {
        if let Some(id) = self.approval_id() {
            take_approval(id)?;
            cx = cx.with_derived_ids(Arc::new(ApprovedIds::new(id)));
        }
        let (questions, raised) = mpsc::unbounded_channel();
        let answered = self
            .state
            .as_ref()
            .map(|state| state.answered.clone())
            .unwrap_or_default();
        let approver = Arc::new(Asker {
            unused: Mutex::new(answered),
            questions,
        });
        let user = Arc::new(ClientUser {
            approver,
            has_written: false.into(),
            starts_over: true,
        });
        let reply = call(cx.with_extension(user.clone())).map(Ok).boxed();
        Ok(Running {
            reply,
            user,
            raised,
            open: Vec::new(),
        })
    }

    /// Gives a held call the request's answers.
    fn resume(&self, ticket: &str) -> Result<Running> {
        let Some(mut running) = self.held.take(ticket) else {
            let why =
                "no call waits here for this answer: it has been used, or another replica asked";
            return Err(Error::denied(why)
                .with_unknown_outcome("a write that the call made may have been applied"));
        };
        for (question, answer) in std::mem::take(&mut running.open)
            .into_iter()
            .zip(&self.answers)
        {
            match answer {
                // Its call may have ended meanwhile.
                Some(answer) => _ = question.answer.send(*answer),
                None => running.open.push(question),
            }
        }
        Ok(running)
    }

    /// The result that puts the open questions to the client.
    fn ask(self, running: Running) -> Result<Value> {
        let open = running.open.iter();
        let asked = open
            .clone()
            .map(|question| question.digest.clone())
            .collect();
        let requests: Map<_, _> = open
            .enumerate()
            .map(|(index, question)| (key(index), elicitation(&question.text)))
            .collect();
        let mut held_as = None;
        if running.user.has_written.load(SeqCst) {
            held_as = Some(self.held.hold(running)?);
        } else if let Some(id) = self.approval_id() {
            give_back_approval(id);
        }
        let state = match self.state {
            Some(earlier) => State {
                asked,
                held_as,
                ..earlier
            },
            None => State {
                approval_id: random_id()?,
                answered: Vec::new(),
                asked,
                held_as,
            },
        };
        let sealed = state.seal(&self.binding)?;
        Ok(
            json!({"resultType": "input_required", "inputRequests": requests, "requestState": sealed}),
        )
    }
}

impl Asker {
    fn take_answer(&self, digest: &str) -> Option<bool> {
        let mut unused = self.unused.lock().unwrap_or_else(PoisonError::into_inner);
        let at = unused.iter().position(|(own, _)| own == digest)?;
        Some(unused.remove(at).1)
    }
}

impl Approver for Asker {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        let digest = digest(json!([
            call.tool().name(),
            call.arguments(),
            call.question()
        ]));
        if let Some(answer) = self.take_answer(&digest) {
            return Ok(answer);
        }
        let (answer, answered) = oneshot::channel();
        let _ = self.questions.send(Question {
            digest,
            text: call.question().to_owned(),
            answer,
        });
        answered.await.map_err(|_| no_answer())
    }
}
