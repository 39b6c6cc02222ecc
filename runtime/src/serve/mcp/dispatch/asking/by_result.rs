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

use super::request_state::{ApprovedIds, RequestState, give_back_approval, take_approval};
use super::{HeldCalls, caller_identity, elicitation, is_yes, no_answer, random_id};
use crate::core::approval::ClientUser;
use crate::serve::mcp::dispatch::message::RequestParams;
use crate::serve::mcp::dispatch::reply::ToolReply;
use crate::value::ExactJson;
use crate::{Approval, Approver, Error, Result, ToolContext};

/// One round of a call: a request of a client that can be asked, with the answers that it brings.
pub(in crate::serve::mcp::dispatch) struct ByResult {
    /// The digest of the caller and the call.
    binding: String,
    /// What the request brought back, with its answers added to `answered`.
    state: Option<RequestState>,
    /// Those answers, in the order of the questions.
    answers: Vec<Option<bool>>,
    held: Arc<HeldCalls>,
}

/// How a round ends.
pub(in crate::serve::mcp::dispatch) enum RoundEnd {
    Reply(ToolReply),
    /// The result that asks the client.
    Questions(Value),
}

/// A call that has started.
pub(super) struct StartedCall {
    pub reply: BoxFuture<'static, Result<ToolReply>>,
    user: Arc<ClientUser>,
    raised: mpsc::UnboundedReceiver<RaisedQuestion>,
    /// The questions that have no answer yet.
    open: Vec<RaisedQuestion>,
}

struct RaisedQuestion {
    digest: String,
    text: String,
    answer: oneshot::Sender<bool>,
}

/// The approver of a started call. It uses the answers of earlier rounds, and raises the other questions.
struct QuestionCollector {
    /// The answers by their questions' digests. Each serves one inner call, and is then taken out.
    unused: Mutex<Vec<(String, bool)>>,
    questions: mpsc::UnboundedSender<RaisedQuestion>,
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
        params: &RequestParams<'_>,
        arguments: &ExactJson,
        cx: &ToolContext,
        held: &Arc<HeldCalls>,
    ) -> Result<Self, ErrorData> {
        let binding = digest(json!([caller_identity(cx), params.name, arguments.tree]));
        let mut request = Self {
            binding,
            state: None,
            answers: Vec::new(),
            held: held.clone(),
        };
        let Some(sealed) = &params.request_state else {
            return Ok(request);
        };
        let Some(mut state) = RequestState::open(sealed, &request.binding) else {
            let why = "`requestState` has expired, is of another caller or other arguments, or is from a server with \
                another TOOLWRIGHT_STATE_KEY; call again without it";
            return Err(ErrorData::invalid_params(why, None));
        };
        let responses = params.input_responses.as_ref().unwrap_or(&Value::Null);
        for (index, digest) in std::mem::take(&mut state.asked).into_iter().enumerate() {
            let answer = responses.get(key(index)).map(is_yes);
            if let Some(is_yes) = answer {
                state.answered.push((digest, is_yes));
            }
            request.answers.push(answer);
        }
        request.state = Some(state);
        Ok(request)
    }

    /// Runs `call`, or the held call that the request answers, to its reply or until it has questions.
    pub async fn run(
        self,
        cx: ToolContext,
        call: impl FnOnce(ToolContext) -> BoxFuture<'static, ToolReply>,
    ) -> Result<RoundEnd> {
        let mut running = match self.state.as_ref().and_then(|state| state.held_as.as_ref()) {
            Some(ticket) => self.resume(ticket)?,
            None => self.start(cx, call)?,
        };
        loop {
            if running.open.is_empty() {
                tokio::select! {
                    biased;
                    reply = &mut running.reply => return reply.map(RoundEnd::Reply),
                    _ = running.raised.recv_many(&mut running.open, usize::MAX) => {}
                }
            }
            if running.user.has_written.load(SeqCst) && self.held.is_full() {
                // The call cannot be held. Dropping its questions denies the inner calls that raised them.
                running.open.clear();
                continue;
            }
            return self.ask(running).map(RoundEnd::Questions);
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
        call: impl FnOnce(ToolContext) -> BoxFuture<'static, ToolReply>,
    ) -> Result<StartedCall> {
        if let Some(id) = self.approval_id() {
            take_approval(id)?;
            cx = cx.with_derived_ids(Arc::new(ApprovedIds::new(id)));
        }
        let (questions, raised) = mpsc::unbounded_channel();
        let answered = match &self.state {
            Some(state) => state.answered.clone(),
            None => Vec::new(),
        };
        let approver = Arc::new(QuestionCollector {
            unused: Mutex::new(answered),
            questions,
        });
        let user = Arc::new(ClientUser {
            approver,
            has_written: false.into(),
            starts_over: true,
            comes_first: false,
        });
        let reply = call(cx.with_extension(user.clone())).map(Ok).boxed();
        Ok(StartedCall {
            reply,
            user,
            raised,
            open: Vec::new(),
        })
    }

    /// Gives a held call the request's answers.
    fn resume(&self, ticket: &str) -> Result<StartedCall> {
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
                // The inner call that asked may have ended meanwhile.
                Some(answer) => _ = question.answer.send(*answer),
                None => running.open.push(question),
            }
        }
        Ok(running)
    }

    /// The result that puts the open questions to the client.
    fn ask(self, running: StartedCall) -> Result<Value> {
        let mut asked = Vec::new();
        let mut requests = Map::new();
        for (index, question) in running.open.iter().enumerate() {
            asked.push(question.digest.clone());
            requests.insert(key(index), elicitation(&question.text));
        }
        let mut held_as = None;
        if running.user.has_written.load(SeqCst) {
            held_as = Some(self.held.hold(running)?);
        } else if let Some(id) = self.approval_id() {
            give_back_approval(id);
        }
        let state = match self.state {
            Some(earlier) => RequestState {
                asked,
                held_as,
                ..earlier
            },
            None => RequestState {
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

impl QuestionCollector {
    fn take_answer(&self, digest: &str) -> Option<bool> {
        let mut unused = self.unused.lock().unwrap_or_else(PoisonError::into_inner);
        let at = unused.iter().position(|(own, _)| own == digest)?;
        Some(unused.remove(at).1)
    }
}

impl Approver for QuestionCollector {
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
        let _ = self.questions.send(RaisedQuestion {
            digest,
            text: call.question().to_owned(),
            answer,
        });
        answered.await.map_err(|_| no_answer())
    }
}
