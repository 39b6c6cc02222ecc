//! An OpenAI-compatible chat server on loopback that says what a script tells it to, streamed or not.

use std::time::Duration;

use serde_json::{Value, json};
use toolwright::model::OpenAiModel;

use crate::server::{Reply, Request, Server};

/// The model's answer to one request.
#[derive(Clone, Debug)]
pub enum Turn {
    /// Text, streamed a word at a time.
    Say(String),
    /// Tool calls, each a name and the text of its arguments. Their ids are `call_REQUEST_POSITION`.
    Call(Vec<(String, String)>),
    /// A reply made by hand, such as an error.
    Raw(Reply),
}

impl Turn {
    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Call(
            calls
                .into_iter()
                .map(|(name, arguments)| (name.into(), arguments.to_string()))
                .collect(),
        )
    }
}

/// A running model. It refuses, as OpenAI does, a conversation in which a tool call has no result.
pub struct ScriptedModel(Server);

impl ScriptedModel {
    /// Gives these turns in order, and after them a 400.
    pub fn start(turns: impl IntoIterator<Item = Turn>) -> Self {
        let turns: Vec<_> = turns.into_iter().collect();
        Self::answering(move |number, _| {
            turns
                .get(number)
                .cloned()
                .unwrap_or_else(|| Turn::Raw(refusal("the script has ended")))
        })
    }

    /// Asks `script`, with the number of earlier requests and this one's body.
    pub fn answering(script: impl Fn(usize, &Value) -> Turn + Send + Sync + 'static) -> Self {
        Self(Server::start(move |request| {
            let body = request.json();
            if (request.method.as_str(), request.path()) != ("POST", "/v1/chat/completions") {
                return Reply::empty(404);
            }
            fault(&body).map_or_else(|| reply(request, script(request.number, &body)), refusal)
        }))
    }

    /// What `base_url` takes.
    pub fn base_url(&self) -> String {
        format!("{}/v1", self.0.url())
    }

    /// A client of it.
    pub fn client(&self) -> OpenAiModel {
        OpenAiModel::new("scripted").base_url(self.base_url())
    }

    /// The bodies of the requests so far.
    pub fn requests(&self) -> Vec<Value> {
        self.0.requests().iter().map(Request::json).collect()
    }

    /// The server, for headers and connections.
    pub fn server(&self) -> &Server {
        &self.0
    }
}

/// The text of the last message of a request's body.
pub fn last_text(body: &Value) -> &str {
    body["messages"]
        .as_array()
        .and_then(|messages| messages.last()?["content"].as_str())
        .unwrap_or_default()
}

/// The body of an event stream with this `data`.
pub fn event_stream(data: impl IntoIterator<Item = impl std::fmt::Display>) -> Reply {
    Reply::bytes(
        "text/event-stream",
        data.into_iter()
            .map(|data| format!("data: {data}\n\n"))
            .collect::<String>(),
    )
}

fn refusal(message: &str) -> Reply {
    Reply::json(json!({"error": {"message": message, "type": "invalid_request_error"}})).status(400)
}

fn fault(body: &Value) -> Option<&'static str> {
    let Some(messages) = body["messages"]
        .as_array()
        .filter(|messages| !messages.is_empty())
    else {
        return Some("`messages` is empty");
    };
    let mut waiting: Vec<&Value> = Vec::new();
    for message in messages {
        if message["role"] == "tool" {
            let Some(at) = waiting
                .iter()
                .position(|id| **id == message["tool_call_id"])
            else {
                return Some("a tool result answers no call");
            };
            waiting.remove(at);
        } else if !waiting.is_empty() {
            break;
        }
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            // Servers that apply a chat template parse the arguments of earlier calls.
            let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
            if !serde_json::from_str(arguments).is_ok_and(|parsed: Value| parsed.is_object()) {
                return Some("an earlier call's arguments are no JSON object");
            }
            waiting.push(&call["id"]);
        }
    }
    (!waiting.is_empty()).then_some("a tool call has no result")
}

fn reply(request: &Request, turn: Turn) -> Reply {
    let (message, deltas, finish_reason): (_, Vec<_>, _) = match turn {
        Turn::Raw(reply) => return reply,
        Turn::Say(text) => {
            let words = text
                .split_inclusive(' ')
                .map(|word| json!({"content": word}));
            (
                json!({"role": "assistant", "content": text}),
                words.collect(),
                "stop",
            )
        }
        Turn::Call(calls) => {
            let (mut whole, mut deltas) = (Vec::new(), Vec::new());
            for (index, (name, arguments)) in calls.iter().enumerate() {
                let id = format!("call_{}_{index}", request.number);
                let call = |text| json!({"id": id, "type": "function", "function": {"name": name, "arguments": text}});
                whole.push(call(arguments.as_str()));
                let mut first = call("");
                first["index"] = index.into();
                let (start, end) =
                    arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
                let rest = [start, end]
                    .map(|text| json!({"index": index, "function": {"arguments": text}}));
                deltas.extend(
                    [first]
                        .into_iter()
                        .chain(rest)
                        .map(|piece| json!({"tool_calls": [piece]})),
                );
            }
            (
                json!({"role": "assistant", "content": null, "tool_calls": whole}),
                deltas,
                "tool_calls",
            )
        }
    };
    let body = request.json();
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
    let framed = |object: &str, choices: Value, usage: &Value| {
        json!({
            "id": "chatcmpl-scripted", "object": object, "created": 0, "model": body["model"],
            "choices": choices, "usage": usage,
        })
    };
    if body["stream"] != true {
        let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason});
        return Reply::json(framed("chat.completion", json!([choice]), &usage));
    }
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
        framed("chat.completion.chunk", json!([choice]), &Value::Null).to_string()
    };
    let mut data = vec![chunk(json!({"role": "assistant", "content": ""}), None)];
    data.extend(deltas.into_iter().map(|delta| chunk(delta, None)));
    data.push(chunk(json!({}), Some(finish_reason)));
    if body["stream_options"]["include_usage"] == true {
        data.push(framed("chat.completion.chunk", json!([]), &usage).to_string());
    }
    data.push("[DONE]".into());
    // An odd size, so that events and characters are split between chunks.
    event_stream(data).drip(97, Duration::ZERO)
}
