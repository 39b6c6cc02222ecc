//! A list of messages in one, which protocol 2025-03-26 has. It gets one list of answers.

use futures_util::{StreamExt, stream};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, RequestId};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::budget::Outgoing;
use super::call::Call;
use super::message::{Message, bad_params, invalid, refusal, salvage_id};
use super::reply::line;
use super::served::Served;
use crate::trace::Parent;
use crate::{Dialect, ToolContext};

const MOST_MESSAGES: usize = 100;
const AT_ONCE: usize = 8;
/// The answers are held until the last has come, so with this many bytes no further call starts.
const MOST_BYTES: usize = 32 << 20;

/// The answer to the batch `text`, unless it has only notifications and responses.
pub(super) async fn answer(
    served: &Served,
    text: &[u8],
    cx: &ToolContext,
    http: Option<Parent<'_>>,
) -> Result<Option<Outgoing>, ErrorData> {
    let messages: Vec<&RawValue> = serde_json::from_slice(text).map_err(|error| {
        ErrorData::new(
            ErrorCode::PARSE_ERROR,
            format!("the batch is not JSON: {error}"),
            None,
        )
    })?;
    if !(1..=MOST_MESSAGES).contains(&messages.len()) {
        return Err(invalid(format_args!(
            "a batch has from 1 to {MOST_MESSAGES} messages"
        )));
    }
    let mut all = Vec::new();
    for some in messages.chunks(AT_ONCE) {
        let is_full = all.len() > MOST_BYTES;
        let answers: Vec<_> = some
            .iter()
            .map(|message| one(served, message.get(), cx, http, is_full))
            .collect();
        // Each is copied as it comes, since one that waits here would hold the room that another needs to start.
        let mut answers = stream::iter(answers).buffer_unordered(AT_ONCE);
        while let Some(answer) = answers.next().await {
            if let Some(answer) = answer {
                all.push(if all.is_empty() { b'[' } else { b',' });
                all.extend_from_slice(answer.bytes.trim_ascii_end());
            }
        }
    }
    Ok((!all.is_empty()).then(|| [all, b"]\n".into()].concat().into()))
}

async fn one(
    served: &Served,
    text: &str,
    cx: &ToolContext,
    http: Option<Parent<'_>>,
    is_full: bool,
) -> Option<Outgoing> {
    let refused = |error| Some(refusal(salvage_id(text.as_bytes(), &[]), &error).into());
    let mut message = match Message::read(text.as_bytes()) {
        Ok(message) if message.is_response() => {
            served.waiting.answer(&message, cx);
            return None;
        }
        Ok(message) if message.jsonrpc == "2.0" && !message.method.is_empty() => message,
        _ => return refused(invalid("it is no request of JSON-RPC 2.0")),
    };
    let id = message.id?;
    if RequestId::deserialize(id).is_err() {
        return refused(invalid("its `id` is no string or integer"));
    }
    let result = match &*message.method {
        _ if is_full => {
            return refused(invalid(
                "the answers to its batch are too large, so it was not run",
            ));
        }
        "ping" => json!({}),
        "tools/list" => {
            json!({"tools": served.catalog().listed(cx).map(|tool| tool.definition(Dialect::Mcp)).collect::<Value>()})
        }
        "tools/call" => {
            let params = message
                .take_params()
                .map_err(|error| bad_params("tools/call", error));
            return match params.and_then(|params| Call::new(served, id, params, cx.clone(), http)) {
                Ok(call) => Some(call.answer().await),
                Err(error) => refused(error),
            };
        }
        "initialize" => return refused(invalid("`initialize` cannot be in a batch")),
        other => {
            return refused(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                other.to_owned(),
                None,
            ));
        }
    };
    Some(line(id, &result).into())
}
