//! Writes a run as a chat completion, whole or in chunks.

use std::convert::Infallible;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::Json;
use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::error::Lack;
use crate::flow::workflow::{Event, Events, Outcome};
use crate::serve::runs::TrackedRun;
use crate::value::{ExactJson, Numerals};
use crate::{Error, ErrorKind, Result};

pub(super) struct Completion {
    id: String,
    created: u64,
    model: String,
    /// Whether the client asked for more than the answer.
    detail: bool,
}

impl Completion {
    pub fn new(model: &str, detail: bool) -> Self {
        let created = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |since| since.as_secs());
        Self {
            id: format!("chatcmpl-{:032x}", fastrand::u128(..)),
            created,
            model: model.to_owned(),
            detail,
        }
    }

    fn body(&self, object: &str, key: &str, message: Value, finish_reason: Option<&str>) -> Value {
        let choice = json!({"index": 0, key: message, "finish_reason": finish_reason});
        json!({"id": self.id, "object": object, "created": self.created, "model": self.model, "choices": [choice]})
    }

    pub fn whole(&self, outcome: Outcome) -> ExactJson {
        let message = json!({"role": "assistant", "content": outcome.answer});
        let mut body = self.body("chat.completion", "message", message, Some("stop"));
        if self.detail {
            body["responseData"] = json!(outcome.details);
            return with_outputs(body, outcome);
        }
        body.into()
    }

    /// The body reads the run's events only as fast as the client takes them.
    pub async fn streamed(self, mut events: TrackedRun<Events>) -> Result<Response> {
        // Wrong inputs are the first item, and can still get a status of their own.
        let first = events.next().await.transpose()?;
        let opening = self.frame(
            "answer",
            &self.chunk(json!({"role": "assistant", "content": ""}), None),
        );
        let rest = stream::iter(first.map(Ok))
            .chain(events)
            .flat_map(move |event| stream::iter(self.frames(event)));
        let frames = stream::iter([opening]).chain(rest).map(Ok::<_, Infallible>);
        Ok(Sse::new(frames)
            .keep_alive(KeepAlive::default())
            .into_response())
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        self.body("chat.completion.chunk", "delta", delta, finish_reason)
    }

    fn frame(&self, name: &str, data: &impl ToString) -> sse::Event {
        let mut frame = sse::Event::default();
        if self.detail {
            frame = frame.event(name);
        }
        frame.data(data.to_string())
    }

    fn frames(&self, event: Result<Event>) -> Vec<sse::Event> {
        match event {
            Ok(Event::Answer(text)) => {
                vec![self.frame("answer", &self.chunk(json!({"content": text}), None))]
            }
            Ok(Event::FlowResponses(outcome)) => {
                let last = self.chunk(json!({}), Some("stop"));
                let done = self.frame("answer", &"[DONE]");
                if !self.detail {
                    return vec![self.frame("answer", &last), done];
                }
                let details = self.frame("flowResponses", &json!(outcome.details));
                let last = self.frame("answer", &with_outputs(last, outcome));
                vec![last, details, done]
            }
            Ok(status) if self.detail => vec![self.frame(status.name(), &status.data())],
            Ok(_) => Vec::new(),
            Err(error) => vec![self.frame("error", &error_body(&error))],
        }
    }
}

/// `body` with the run's outputs, whose numbers stay as they were written.
fn with_outputs(mut body: Value, outcome: Outcome) -> ExactJson {
    let mut numerals = Numerals::None;
    numerals.set("outputs", outcome.numerals);
    body["outputs"] = outcome.outputs.into();
    ExactJson {
        tree: body,
        numerals,
    }
}

fn error_body(error: &Error) -> Value {
    let sort = match (error.kind(), error.lack()) {
        (ErrorKind::InvalidArguments, _) => "invalid_request_error",
        (_, Some(Lack::Scopes(_))) => "insufficient_scope",
        _ => "server_error",
    };
    let mut body = json!({"error": {"message": error.to_string(), "type": sort, "code": error.kind().as_str()}});
    if let Some(code) = error.code() {
        body["error"]["error_code"] = code.into();
    }
    if let Some(writes) = error.writes_json() {
        body["error"]["writes"] = writes;
    }
    body
}

pub(super) fn refusal(error: &Error) -> Response {
    let status = match error.kind() {
        ErrorKind::InvalidArguments => StatusCode::BAD_REQUEST,
        ErrorKind::Denied => StatusCode::FORBIDDEN,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    // OpenAI's clients would repeat a request after a 5xx, and with it the writes of the nodes that had run.
    (
        status,
        [("x-should-retry", "false")],
        Json(error_body(error)),
    )
        .into_response()
}
