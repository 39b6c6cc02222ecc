//! Reads a chat completion, whole or as server-sent events.

use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::Response;
use serde::Deserialize;
use serde_json::Value;
use sse_stream::SseStream;

use super::{ChatEvent, ChatReply, FinishReason, Usage};
use crate::client::Peer;
use crate::{Error, ErrorKind, Message, Result, ToolCall};

/// A reply as far as it has come.
#[derive(Default)]
pub(super) struct Assembly {
    has_message: bool,
    text: String,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Vec<Value>,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<Value>,
}

/// More calls than this in one message are a server gone wrong.
const MAX_CALLS: usize = 1024;

impl Assembly {
    /// Takes in a completion or a chunk of one, and returns the text that is new.
    pub(super) fn add(&mut self, peer: &Peer, json: &[u8]) -> Result<&str> {
        let fault = |what: &str| {
            let start = peer.excerpt(&String::from_utf8_lossy(json));
            peer.error(ErrorKind::Failed, format_args!("{what}: {start}"))
        };
        let malformed = || fault("sent something that is no chat completion");
        let mut chunk: Value = serde_json::from_slice(json)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(malformed)?;
        if !chunk["error"].is_null() || chunk["object"] == "error" {
            return Err(fault("reported an error"));
        }
        if let [Some(input), Some(output)] =
            ["prompt_tokens", "completion_tokens"].map(|key| chunk["usage"][key].as_u64())
        {
            self.usage = Some(Usage::new(input, output));
        }
        let known = self.text.len();
        let mut choices = chunk
            .get_mut("choices")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        let Some(choice) = choices.find(|choice| choice["index"].as_u64().unwrap_or(0) == 0) else {
            return Ok("");
        };
        if let Some(reason) = choice["finish_reason"]
            .as_str()
            .filter(|reason| !reason.is_empty())
        {
            self.finish_reason = Some(reason.to_owned());
        }
        let is_delta = choice["delta"].is_object();
        let Some(Value::Object(members)) =
            choice.get_mut(if is_delta { "delta" } else { "message" })
        else {
            return Ok("");
        };
        members.insert("role".into(), "assistant".into());
        let calls = members.remove("tool_calls").unwrap_or_default();
        let message = Message::deserialize(&*members).map_err(|_| malformed())?;
        self.text += message.text();
        if let Some(more) = &message.reasoning {
            self.reasoning.get_or_insert_default().push_str(more);
        }
        if let Some(more) = &message.reasoning_content {
            self.reasoning_content
                .get_or_insert_default()
                .push_str(more);
        }
        message
            .reasoning_details
            .into_iter()
            .for_each(|detail| self.add_detail(detail, is_delta));
        self.has_message = true;
        for call in Option::<Vec<Value>>::deserialize(calls)
            .map_err(|_| malformed())?
            .unwrap_or_default()
        {
            self.add_call(&call, is_delta);
            if self.calls.len() > MAX_CALLS {
                return Err(peer.error(
                    ErrorKind::Failed,
                    format_args!("sent over {MAX_CALLS} tool calls"),
                ));
            }
        }
        Ok(&self.text[known..])
    }

    /// OpenRouter streams a block of reasoning in pieces, and wants it back whole.
    fn add_detail(&mut self, piece: Value, is_delta: bool) {
        let is_text = piece["type"] == "reasoning.text" || piece["type"] == "reasoning.summary";
        let goes_on = |last: &&mut Value| {
            is_delta && is_text && ["type", "index"].iter().all(|key| last[key] == piece[key])
        };
        let Some(last) = self.reasoning_details.last_mut().filter(goes_on) else {
            return self.reasoning_details.push(piece);
        };
        for (key, more) in piece.as_object().into_iter().flatten() {
            match (&mut last[key], more) {
                (Value::String(text), Value::String(more)) if key == "text" || key == "summary" => {
                    text.push_str(more)
                }
                (_, more) if more.is_null() || more == "" => {}
                (place, more) => *place = more.clone(),
            }
        }
    }

    fn add_call(&mut self, piece: &Value, is_delta: bool) {
        let (index, id) = (
            piece["index"].as_u64(),
            piece["id"].as_str().unwrap_or_default(),
        );
        // Some servers give every call the index 0, or none; a new id then starts a new call.
        let begun = self.calls.iter().rposition(|call| {
            is_delta
                && call.index == index
                && (id.is_empty() || call.id.is_empty() || call.id == id)
        });
        let at = begun.unwrap_or_else(|| {
            self.calls.push(PartialCall {
                index,
                ..PartialCall::default()
            });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.id.is_empty() {
            id.clone_into(&mut call.id);
        }
        if piece["extra_content"].is_object() {
            call.extra_content = Some(piece["extra_content"].clone());
        }
        // Others repeat the name in every piece.
        if let Some(name) = piece["function"]["name"]
            .as_str()
            .filter(|name| *name != call.name)
        {
            call.name += name;
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(more) => call.arguments += more,
            object => call.arguments += &object.to_string(),
        }
    }

    pub(super) fn finish(self, peer: &Peer) -> Result<ChatReply> {
        if !self.has_message && self.finish_reason.is_none() {
            return Err(peer.error(ErrorKind::Failed, "sent a reply with no message"));
        }
        let calls = self.calls.into_iter().map(|call| {
            let id = if call.id.is_empty() {
                format!("call_{:016x}", fastrand::u64(..))
            } else {
                call.id
            };
            let mut whole = ToolCall::new(id, call.name, call.arguments);
            whole.extra_content = call.extra_content;
            whole
        });
        let mut message = Message::assistant(self.text).with_tool_calls(calls);
        message.reasoning = self.reasoning;
        message.reasoning_content = self.reasoning_content;
        message.reasoning_details = self.reasoning_details;
        let mut reply = ChatReply::new(message);
        if let Some(reason) = cut_off(self.finish_reason.as_deref().unwrap_or_default(), peer)? {
            reply = reply.with_finish_reason(reason);
        }
        Ok(self.usage.into_iter().fold(reply, ChatReply::with_usage))
    }
}

/// What cut a reply off, if its `finish_reason` says that anything did. Compatible servers have words of their
/// own, and gateways pass on those of other APIs. An unknown word is a proper end, which has as many names.
fn cut_off(finish_reason: &str, peer: &Peer) -> Result<Option<FinishReason>> {
    // Gemini adds a cause, as in `content_filter: RECITATION`.
    let word = finish_reason
        .split(':')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    match word.as_str() {
        "length"
        | "model_length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_context_window_exceeded" => Ok(Some(FinishReason::Length)),
        "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "refusal"
        | "sensitive"
        | "safety"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii" => Ok(Some(FinishReason::ContentFilter)),
        "error"
        | "abort"
        | "cancelled"
        | "timeout"
        | "network_error"
        | "insufficient_system_resource"
        | "repetition"
        | "function_call_filter"
        | "malformed_function_call"
        | "pause_turn" => {
            let shown = peer.excerpt(finish_reason);
            Err(peer.error(
                ErrorKind::Failed,
                format_args!("gave up on its reply: `{shown}`"),
            ))
        }
        _ => Ok(None),
    }
}

/// The `data` of a response's events.
pub(super) struct Pieces {
    data: BoxStream<'static, Result<String>>,
    peer: Peer,
    idle_timeout: Duration,
}

impl Pieces {
    pub(super) fn new(
        response: Response,
        peer: Peer,
        max_bytes: usize,
        idle_timeout: Duration,
    ) -> Self {
        let bytes = super::transport::chunks(response, peer.clone(), max_bytes);
        let source = peer.clone();
        let events = SseStream::from_bytes_stream(bytes).map_err(move |error| {
            if let sse_stream::Error::Body(cause) = &error
                && let Some(own) = cause.downcast_ref::<Error>()
            {
                return own.clone();
            }
            source.error(
                ErrorKind::Failed,
                format_args!("sent something that is no event stream: {error}"),
            )
        });
        let data = events
            .try_filter_map(async |event| Ok(event.data.filter(|data| !data.trim().is_empty())));
        Self {
            data: data.boxed(),
            peer,
            idle_timeout,
        }
    }

    pub(super) fn events(self) -> impl Stream<Item = Result<ChatEvent>> + Send {
        stream::try_unfold(Some((self, Assembly::default())), |state| async {
            let Some((mut pieces, mut assembly)) = state else {
                return Ok(None);
            };
            Ok(Some(match pieces.text(&mut assembly).await? {
                Some(text) => (ChatEvent::Text(text), Some((pieces, assembly))),
                None => (ChatEvent::Done(assembly.finish(&pieces.peer)?), None),
            }))
        })
    }

    /// The next text, or `None` at the proper end.
    async fn text(&mut self, assembly: &mut Assembly) -> Result<Option<String>> {
        loop {
            let next = tokio::time::timeout(self.idle_timeout, self.data.try_next())
                .await
                .map_err(|_| {
                    self.peer.error(
                        ErrorKind::Timeout,
                        format_args!("sent nothing for {:?}", self.idle_timeout),
                    )
                })?;
            match next? {
                Some(data) if data.trim() == "[DONE]" => return Ok(None),
                Some(data) => match assembly.add(&self.peer, data.as_bytes())? {
                    "" => {}
                    text => return Ok(Some(text.to_owned())),
                },
                None if assembly.finish_reason.is_some() => return Ok(None),
                None => {
                    return Err(self
                        .peer
                        .error(ErrorKind::Unavailable, "ended its stream before the reply"));
                }
            }
        }
    }
}
