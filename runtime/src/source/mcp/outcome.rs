//! Reads a remote tool's result.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use toolwright_plan::is_error_code;
use toolwright_plan::remote::{WHOLE_KEY, WRAPPER};

use crate::client::Peer;
use crate::error::{APPLIED_KEY, CODE_KEY, KIND_KEY};
use crate::{Error, ErrorKind, Result};

/// Enough for a stack trace; a server could send megabytes.
const MESSAGE_BYTES: usize = 8 << 10;

/// The structured content; else the text, as a string; else the blocks of content as MCP writes them.
///
/// Unless the result is known to be `whole`, an object with nothing but `result` stands for that member.
pub(super) fn of(result: CallToolResult, whole: bool, peer: &Peer) -> Result<Value> {
    let meta = |key: &str| result.meta.as_ref().and_then(|meta| meta.0.get(key));
    let texts = || {
        result
            .content
            .iter()
            .map(|block| ContentBlock::as_text(block).map(|text| &*text.text))
    };
    if result.is_error == Some(true) {
        use ErrorKind::*;
        let kinds = [InvalidArguments, NotFound, Denied, Unavailable, Timeout];
        let kind = kinds
            .into_iter()
            .find(|kind| meta(KIND_KEY).is_some_and(|told| told == kind.as_str()));
        let message = match (
            texts().flatten().collect::<Vec<_>>().join("\n"),
            &result.structured_content,
        ) {
            (text, _) if !text.is_empty() => text,
            (_, Some(details)) => details.to_string(),
            (_, None) => "it failed, and its server did not say why".to_owned(),
        };
        let mut error = Error::new(
            kind.unwrap_or(Failed),
            peer.secrets.blank_start(&message, MESSAGE_BYTES),
        );
        if let Some(code) = meta(CODE_KEY).and_then(Value::as_str)
            && is_error_code(code)
            && peer.secrets.blank(code) == code
        {
            error = error.with_code(code);
        }
        return Err(error.marked_as_maybe_applied(meta(APPLIED_KEY) == Some(&Value::Bool(true))));
    }
    let whole = whole || meta(WHOLE_KEY) == Some(&Value::Bool(true));
    Ok(match result.structured_content {
        Some(Value::Object(mut object)) if !whole && object.len() == 1 => object
            .shift_remove(WRAPPER)
            .unwrap_or(Value::Object(object)),
        Some(value) => value,
        None if result.content.is_empty() => Value::Null,
        None => match texts().collect::<Option<Vec<_>>>() {
            Some(texts) => texts.join("\n").into(),
            None => json!(result.content),
        },
    })
}
