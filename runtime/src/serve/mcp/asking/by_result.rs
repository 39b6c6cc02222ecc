//! From protocol 2026-07-28 on, a call ends with its questions, and the client makes it again with the answers.
//!
//! The server keeps nothing in between, so any replica can take the second call. What was asked travels in
//! `requestState`, sealed together with the caller and the call.

use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rmcp::ErrorData;
use rmcp::model::{RequestStateCodec, SealOptions};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::{mpsc, oneshot};

use super::{ANSWER_TIME, caller, elicitation, is_yes};
use crate::core::approval::ClientUser;
use crate::serve::mcp::message::Params;
use crate::serve::mcp::reply::Reply;
use crate::{Approval, Approver, Error, Result, ToolContext};

/// Without the variable anyone can make a seal. That gains a client nothing: it could as well say yes for its user.
static SEAL: LazyLock<RequestStateCodec> = LazyLock::new(|| {
    let key = std::env::var("TOOLWRIGHT_STATE_KEY").unwrap_or_default();
    RequestStateCodec::try_new(Sha256::digest(format!("toolwright confirm {key}")).to_vec())
        .expect("a digest is long enough")
});

/// Each question is known by the digest of its tool, its arguments and its text.
#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    answered: Vec<(String, bool)>,
    asked: Vec<String>,
}

pub(in crate::serve::mcp) struct ByResult {
    /// The digest of the caller and the call.
    binding: String,
    answered: Vec<(String, bool)>,
}

struct Question {
    digest: String,
    text: String,
    /// Dropped if the question cannot be put.
    _waiting: oneshot::Sender<()>,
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
    if index == 0 { "confirm".to_owned() } else { format!("confirm_{}", index + 1) }
}

impl ByResult {
    pub fn new(params: &Params<'_>, cx: &ToolContext) -> Result<Self, ErrorData> {
        let binding = digest(json!([caller(cx), params.name, params.arguments]));
        let state = params
            .request_state
            .as_ref()
            .map(|sealed| SEAL.open_json_with::<State>(sealed, binding.as_bytes()));
        let State { mut answered, asked } = state.transpose().map_err(|_| {
            let why = "`requestState` has expired, or is of another caller or other arguments; call again without it";
            ErrorData::invalid_params(why, None)
        })?.unwrap_or_default();
        for (index, digest) in asked.into_iter().enumerate() {
            let answer = params.input_responses.as_ref().and_then(|answers| answers.get(key(index)));
            answered.extend(answer.map(|answer| (digest, is_yes(answer))));
        }
        Ok(Self { binding, answered })
    }

    /// Runs `call` to its reply, or until it has questions. The result that asks those is the error.
    pub async fn run(
        self,
        cx: ToolContext,
        call: impl AsyncFnOnce(ToolContext) -> Reply,
    ) -> Result<Reply, Value> {
        let (questions, mut raised) = mpsc::unbounded_channel();
        let approver = Arc::new(Asker { unused: Mutex::new(self.answered.clone()), questions });
        let user = Arc::new(ClientUser { approver, has_written: false.into(), starts_over: true });
        let mut call = pin!(call(cx.with_extension(user.clone())));
        loop {
            let mut open = Vec::new();
            tokio::select! {
                biased;
                reply = &mut call => return Ok(reply),
                _ = raised.recv_many(&mut open, usize::MAX) => {}
            }
            // The second call would repeat a write that this one has begun, so the questions are dropped.
            if !user.has_written.load(SeqCst) {
                return Err(self.asking(&open));
            }
        }
    }

    fn asking(self, open: &[Question]) -> Value {
        let state =
            State { answered: self.answered, asked: open.iter().map(|one| one.digest.clone()).collect() };
        let options = SealOptions::new().associated_data(self.binding.as_bytes()).ttl(ANSWER_TIME);
        let sealed = SEAL.seal_with(json!(state).to_string().as_bytes(), &options);
        let requests: Map<_, _> =
            open.iter().enumerate().map(|(index, one)| (key(index), elicitation(&one.text))).collect();
        json!({"resultType": "input_required", "inputRequests": requests, "requestState": sealed})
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
        let digest = digest(json!([call.tool().name(), call.arguments(), call.question()]));
        if let Some(answer) = self.take_answer(&digest) {
            return Ok(answer);
        }
        let (waiting, dropped) = oneshot::channel();
        let _ = self.questions.send(Question { digest, text: call.question().to_owned(), _waiting: waiting });
        let _ = dropped.await;
        Err(Error::denied(
            "it needs a person's approval, which cannot be asked for after a write; call this tool by itself",
        ))
    }
}
