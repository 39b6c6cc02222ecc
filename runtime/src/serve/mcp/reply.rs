//! A call's outcome as MCP carries it.

use std::collections::HashMap;

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode, MetaObject};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolwright_plan::remote::{WHOLE_KEY, WRAPPER};

use super::budget::{Outgoing, Reservation};
use super::message::refusal;
use crate::core::call::output_text;
use crate::error::{APPLIED_KEY, KIND_KEY, Lack, WRITES_KEY};
use crate::interop::dialect::mcp_wraps;
use crate::value::Datum;
use crate::{Error, Result, Tool};

pub(super) struct Reply {
    /// The JSON of the structured content, or the message of a failure. A tree of it would take many times the memory.
    text: String,
    pub is_error: bool,
    /// Whether it failed, before any write, because nobody could be asked for an approval.
    pub lacks_approver: bool,
    meta: Option<Map<String, Value>>,
    pub reservation: Option<Reservation>,
}

impl Reply {
    pub(super) fn new(tool: &Tool, result: Result<Datum>) -> Self {
        let entry = |key: &str, value: Value| Map::from_iter([(key.to_owned(), value)]);
        let lacks_approver = matches!(
            result.as_ref().map_err(Error::lack),
            Err(Some(Lack::Approver))
        );
        let (is_error, text, meta) = match result {
            Ok(datum) => {
                let json = output_text(tool, datum);
                if !json.starts_with('{') || mcp_wraps(tool) {
                    (false, format!(r#"{{"{WRAPPER}":{json}}}"#), None)
                } else {
                    let meta = looks_wrapped(&json).then(|| entry(WHOLE_KEY, true.into()));
                    (false, json, meta)
                }
            }
            Err(error) => {
                // The client knows which tool it called.
                let is_own = error.tool() == Some(tool.name());
                let message = if is_own {
                    error.message().to_owned()
                } else {
                    error.to_string()
                };
                let mut meta = entry(KIND_KEY, error.kind().as_str().into());
                if error.may_have_been_applied() {
                    meta.insert(APPLIED_KEY.to_owned(), true.into());
                }
                meta.extend(
                    error
                        .writes_json()
                        .map(|writes| (WRITES_KEY.to_owned(), writes)),
                );
                (true, message, Some(meta))
            }
        };
        Self {
            text,
            is_error,
            lacks_approver,
            meta,
            reservation: None,
        }
    }

    /// About the size of its message, which has the result as text and as structured content.
    pub(super) fn size(&self) -> usize {
        self.text.len() * 9 / 4 + 192
    }

    pub(super) fn into_result(self) -> CallToolResult {
        let result = match self.is_error {
            true => CallToolResult::error(vec![ContentBlock::text(self.text)]),
            false => {
                CallToolResult::structured(serde_json::from_str(&self.text).unwrap_or_default())
            }
        };
        result.with_meta(self.meta.map(MetaObject))
    }

    /// The error by which protocol 2026-07-28 tells a client that the call needs a capability which it did not declare.
    pub(super) fn into_missing_elicitation(self, id: &RawValue) -> Outgoing {
        let message = format!(
            "{}: the client has not declared the capability `elicitation`",
            self.text
        );
        let required = json!({"requiredCapabilities": {"elicitation": {"form": {}}}});
        let error = ErrorData::new(
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            message,
            Some(required),
        );
        Outgoing {
            is_bad_request: true,
            ..refusal(Some(id), &error).into()
        }
    }

    /// The line that answers request `id`: what rmcp makes of [`Self::into_result`], but with no tree.
    /// `is_typed` is for versions that have `resultType`.
    pub(super) fn into_line(self, id: &RawValue, is_typed: bool) -> Outgoing {
        let mut line = Vec::with_capacity(self.size());
        line.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
        line.extend_from_slice(id.get().as_bytes());
        line.extend_from_slice(br#","result":{"#);
        if is_typed {
            line.extend_from_slice(br#""resultType":"complete","#);
        }
        line.extend_from_slice(br#""content":[{"type":"text","text":"#);
        if self.is_error {
            append(&mut line, &self.text);
            line.extend_from_slice(br#"}],"isError":true"#);
        } else {
            append_as_string(&mut line, &self.text);
            line.extend_from_slice(br#"}],"isError":false,"structuredContent":"#);
            line.extend_from_slice(self.text.as_bytes());
        }
        if let Some(meta) = &self.meta {
            line.extend_from_slice(br#","_meta":"#);
            append(&mut line, meta);
        }
        line.extend_from_slice(b"}}\n");
        Outgoing {
            bytes: line,
            is_bad_request: false,
            _reservation: self.reservation,
        }
    }
}

/// The line that answers request `id` with `result`.
pub(super) fn line(id: &RawValue, result: &Value) -> Vec<u8> {
    format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":{},\"result\":{result}}}\n",
        id.get()
    )
    .into_bytes()
}

/// Whether the one key of this JSON object is that in which other results are wrapped.
fn looks_wrapped(json: &str) -> bool {
    json.strip_prefix("{\"")
        .is_some_and(|rest| rest.starts_with(WRAPPER))
        && serde_json::from_str::<HashMap<String, IgnoredAny>>(json)
            .is_ok_and(|members| members.len() == 1 && members.contains_key(WRAPPER))
}

fn append(line: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(line, value).expect("strings and JSON objects can be serialized");
}

/// What [`append`] does, for a text that serde_json wrote. Such a text has no control characters, but a quote every few
/// bytes, and serde_json makes two writes for each of those.
fn append_as_string(line: &mut Vec<u8>, json: &str) {
    line.push(b'"');
    let mut end = line.len();
    // To escape a byte is then to skip one place.
    line.resize(end + 2 * json.len(), b'\\');
    let places = line.as_mut_slice();
    for &byte in json.as_bytes() {
        end += usize::from(byte == b'"') + usize::from(byte == b'\\');
        places[end] = byte;
        end += 1;
    }
    line.truncate(end);
    line.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_becomes_the_string_that_serde_json_makes_of_it() {
        let every_kind: String = ('\0'..='\u{100}')
            .chain(['\u{2028}', '\u{1f980}'])
            .collect();
        for value in [
            json!(""),
            json!("\"\\\"\\"),
            json!({&every_kind: [every_kind, 1.5, null]}),
        ] {
            let (mut ours, mut theirs) = (b"before".to_vec(), b"before".to_vec());
            append_as_string(&mut ours, &value.to_string());
            append(&mut theirs, &value.to_string());
            assert_eq!(String::from_utf8(ours), String::from_utf8(theirs));
        }
    }
}
