//! A call's outcome as MCP carries it.

use rmcp::model::{CallToolResult, ContentBlock, MetaObject};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use toolwright_plan::remote::{WHOLE_KEY, WRAPPER};
use toolwright_plan::{Kind, Type};

use crate::call::output_json;
use crate::dialect::mcp_wraps;
use crate::value::{AsJson, Datum};
use crate::{Result, Tool};

/// The entry of `_meta` that holds a failed call's [`ErrorKind`](crate::ErrorKind).
pub(super) const KIND_KEY: &str = "toolwright/errorKind";

/// The entry of `_meta` that is true if a failed call's write may have been applied.
pub(super) const APPLIED_KEY: &str = "toolwright/mayHaveBeenApplied";

pub(super) struct Reply<'a> {
    /// The structured content, or the message of a failure.
    outcome: Result<Content<'a>, String>,
    meta: Option<Map<String, Value>>,
}

enum Content<'a> {
    Json(Value),
    /// Such as rows, of which a tree would take more time and memory than the query did.
    Record(Datum, &'a Type),
}

impl<'a> Reply<'a> {
    pub(super) fn new(tool: &'a Tool, result: Result<Datum>) -> Self {
        let entry = |key: &str, value: Value| Map::from_iter([(key.to_owned(), value)]);
        let is_plain = |ty: &&Type| match &ty.kind {
            Kind::Object(fields) => fields.iter().all(|field| field.name != WRAPPER),
            _ => false,
        };
        let result = match (result, tool.0.output.as_ref().filter(is_plain)) {
            (Ok(record @ Datum::Record(_)), Some(ty)) if !mcp_wraps(tool) => {
                return Self { outcome: Ok(Content::Record(record, ty)), meta: None };
            }
            (result, _) => result.map(|datum| output_json(tool, datum)),
        };
        match result {
            Ok(value) if !value.is_object() || mcp_wraps(tool) => {
                Self { outcome: Ok(Content::Json(entry(WRAPPER, value).into())), meta: None }
            }
            Ok(value) => {
                let looks_wrapped =
                    value.as_object().is_some_and(|o| o.len() == 1 && o.contains_key(WRAPPER));
                let meta = looks_wrapped.then(|| entry(WHOLE_KEY, true.into()));
                Self { outcome: Ok(Content::Json(value)), meta }
            }
            Err(error) => {
                // The client knows which tool it called.
                let is_own = error.tool() == Some(tool.name());
                let message = if is_own { error.message().to_owned() } else { error.to_string() };
                let mut meta = entry(KIND_KEY, error.kind().as_str().into());
                if error.may_have_been_applied() {
                    meta.insert(APPLIED_KEY.to_owned(), true.into());
                }
                Self { outcome: Err(message), meta: Some(meta) }
            }
        }
    }

    pub(super) fn into_result(self) -> CallToolResult {
        let result = match self.outcome {
            Ok(Content::Json(value)) => CallToolResult::structured(value),
            Ok(Content::Record(record, ty)) => CallToolResult::structured(record.into_json(ty)),
            Err(message) => CallToolResult::error(vec![ContentBlock::text(message)]),
        };
        result.with_meta(self.meta.map(MetaObject))
    }

    /// The line that answers request `id`: what rmcp makes of [`Self::into_result`], but with the
    /// result serialized once for both of its places. `is_typed` is for versions that have `resultType`.
    pub(super) fn into_line(self, id: &RawValue, is_typed: bool) -> Vec<u8> {
        let is_error = self.outcome.is_err();
        let text = match self.outcome {
            Ok(Content::Json(value)) => serde_json::to_string(&value),
            Ok(Content::Record(record, ty)) => serde_json::to_string(&AsJson(&record, ty)),
            Err(message) => Ok(message),
        };
        let text = text.expect("a JSON value can be serialized");
        let mut line = Vec::with_capacity(text.len() * 5 / 2 + 192);
        line.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
        line.extend_from_slice(id.get().as_bytes());
        line.extend_from_slice(br#","result":{"#);
        if is_typed {
            line.extend_from_slice(br#""resultType":"complete","#);
        }
        line.extend_from_slice(br#""content":[{"type":"text","text":"#);
        append(&mut line, &text);
        if is_error {
            line.extend_from_slice(br#"}],"isError":true"#);
        } else {
            line.extend_from_slice(br#"}],"isError":false,"structuredContent":"#);
            line.extend_from_slice(text.as_bytes());
        }
        if let Some(meta) = &self.meta {
            line.extend_from_slice(br#","_meta":"#);
            append(&mut line, meta);
        }
        line.extend_from_slice(b"}}\n");
        line
    }
}

fn append(line: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(line, value).expect("strings and JSON objects can be serialized");
}
