//! A call's outcome as MCP carries it.

use std::collections::HashMap;

use rmcp::ErrorData;
use rmcp::model::{ErrorCode, RequestId};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use toolwright_plan::Type;
use toolwright_plan::remote::{WHOLE_KEY, WRAPPER};

use super::budget::Reservation;
use super::lifecycle::Lifecycle;
use super::{Disposition, Outgoing, Rejection};
use crate::core::fitting::Fitted;
use crate::error::{APPLIED_KEY, CODE_KEY, KIND_KEY, Lack, RETRY_AFTER_KEY, WRITES_KEY};
use crate::interop::dialect::mcp_wraps;
use crate::value::Datum;
use crate::{Error, Tool};

pub(super) struct ToolReply {
    content: ReplyContent,
    meta: Map<String, Value>,
    pub reservation: Option<Reservation>,
}

enum ReplyContent {
    /// A JSON object. It stays text, since a tree of it would take many times the memory.
    Structured(Box<RawValue>),
    Failure {
        message: String,
        /// Whether the call failed, before any write, because nobody could be asked for an approval.
        lacks_approver: bool,
    },
}

/// MCP's `CallToolResult`. rmcp's own type would need the structured content as a tree.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CallToolResult<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    content: [TextBlock<'a>; 1],
    is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<&'a RawValue>,
    #[serde(rename = "_meta", skip_serializing_if = "Map::is_empty")]
    meta: &'a Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct TextBlock<'a> {
    text: &'a str,
}

impl ToolReply {
    /// `fit` gives the result's JSON in the form that the client gets, if that is another.
    pub fn success(tool: &Tool, result: Datum, fit: impl FnOnce(&str) -> Option<Fitted>) -> Self {
        let json = result.into_raw_json(tool.0.output.as_ref().unwrap_or(Type::any()));
        let (json, is_wrapped) = match fit(json.get()) {
            Some(Fitted { json, is_wrapped }) => {
                let json = RawValue::from_string(json).expect("a fitted result is JSON");
                (json, is_wrapped)
            }
            None => (json, false),
        };
        Self::of(structured(tool, json, is_wrapped))
    }

    pub fn failure(tool: &Tool, error: &Error) -> Self {
        // The client knows which tool it called, so only an inner tool is named.
        let message = if error.tool() == Some(tool.name()) {
            error.message_with_code()
        } else {
            error.to_string()
        };
        Self::of_error(message, error)
    }

    pub fn of_error(message: String, error: &Error) -> Self {
        Self::of(failure(message, error))
    }

    #[cfg(feature = "durable")]
    pub fn of_object(json: &impl Serialize) -> Self {
        let json = to_raw_value(json).expect("JSON can be serialized");
        Self::of((ReplyContent::Structured(json), Map::new()))
    }

    /// The JSON object of a call that has succeeded.
    pub fn structured(&self) -> Option<&RawValue> {
        match &self.content {
            ReplyContent::Structured(json) => Some(json),
            ReplyContent::Failure { .. } => None,
        }
    }

    fn of((content, meta): (ReplyContent, Map<String, Value>)) -> Self {
        Self {
            content,
            meta,
            reservation: None,
        }
    }

    pub fn is_error(&self) -> bool {
        matches!(self.content, ReplyContent::Failure { .. })
    }

    fn text(&self) -> &str {
        match &self.content {
            ReplyContent::Structured(json) => json.get(),
            ReplyContent::Failure { message, .. } => message,
        }
    }

    /// About the size of its message, which has the result twice: as structured content, and escaped as text.
    pub fn size(&self) -> usize {
        self.text().len() * 9 / 4 + 192
    }

    /// If the call failed for want of someone to ask: the error by which protocol 2026-07-28 names the capability.
    pub fn missing_elicitation(&self) -> Option<Rejection> {
        let ReplyContent::Failure {
            message,
            lacks_approver: true,
        } = &self.content
        else {
            return None;
        };
        Some(Rejection::bad_request(ErrorData::new(
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            format!("{message}: the client has not declared the capability `elicitation`"),
            Some(json!({"requiredCapabilities": {"elicitation": {"form": {}}}})),
        )))
    }

    /// MCP's `CallToolResult`.
    pub fn as_result(&self, has_result_type: bool) -> impl Serialize {
        CallToolResult {
            result_type: has_result_type.then_some("complete"),
            content: [TextBlock { text: self.text() }],
            is_error: self.is_error(),
            structured_content: self.structured(),
            meta: &self.meta,
        }
    }

    pub fn into_answer(self, id: &RequestId, lifecycle: Lifecycle) -> Outgoing {
        let has_result_type = lifecycle == Lifecycle::SelfContained;
        let mut answer =
            Outgoing::result_of_size(id, &self.as_result(has_result_type), self.size());
        answer.disposition = if self.is_error() {
            Disposition::ToolFailed
        } else {
            Disposition::Served
        };
        answer.reservation = self.reservation;
        answer
    }
}

/// Structured content must be an object, so any other result is wrapped in one.
fn structured(
    tool: &Tool,
    mut json: Box<RawValue>,
    is_wrapped: bool,
) -> (ReplyContent, Map<String, Value>) {
    let mut meta = Map::new();
    if !json.get().starts_with('{') || (mcp_wraps(tool) && !is_wrapped) {
        json = to_raw_value(&ResultWrapper { result: &json }).expect("JSON can be serialized");
    } else if looks_wrapped(json.get()) {
        // This tells our own client not to unwrap it.
        meta.insert(WHOLE_KEY.to_owned(), true.into());
    }
    (ReplyContent::Structured(json), meta)
}

/// An object whose only key is [`WRAPPER`].
#[derive(Serialize)]
struct ResultWrapper<'a> {
    result: &'a RawValue,
}

/// Whether this JSON object could be taken for a [`ResultWrapper`].
fn looks_wrapped(json: &str) -> bool {
    let first_key = json.strip_prefix("{\"").unwrap_or_default();
    if !first_key.starts_with(WRAPPER) {
        return false;
    }
    let members: HashMap<String, IgnoredAny> = serde_json::from_str(json).unwrap_or_default();
    members.len() == 1 && members.contains_key(WRAPPER)
}

fn failure(message: String, error: &Error) -> (ReplyContent, Map<String, Value>) {
    let mut meta = Map::new();
    meta.insert(KIND_KEY.to_owned(), error.kind().as_str().into());
    if let Some(code) = error.code() {
        meta.insert(CODE_KEY.to_owned(), code.into());
    }
    if error.may_have_been_applied() {
        meta.insert(APPLIED_KEY.to_owned(), true.into());
    }
    if let Some(wait) = error.retry_after() {
        meta.insert(RETRY_AFTER_KEY.to_owned(), wait.as_secs_f64().into());
    }
    if let Some(writes) = error.writes_json() {
        meta.insert(WRITES_KEY.to_owned(), writes);
    }
    let content = ReplyContent::Failure {
        message,
        lacks_approver: matches!(error.lack(), Some(Lack::Approver)),
    };
    (content, meta)
}
