//! As much of a JSON-RPC message as it takes to route it, borrowed from its line.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::{ProtocolVersion, RequestId};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::ToolContext;
use crate::core::entries::ClosedTools;
use crate::trace::{Operation, Parent, Sort, Span};
use crate::value::ExactJson;

#[derive(Deserialize)]
pub(super) struct Message<'a, P = Params<'a>> {
    #[serde(borrow)]
    pub jsonrpc: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "present")]
    pub id: Option<&'a RawValue>,
    /// Empty in a response.
    #[serde(borrow, default)]
    pub method: Cow<'a, str>,
    params: Option<P>,
    /// Why the parameters could not be read.
    #[serde(skip)]
    params_fault: Option<serde_json::Error>,
    /// Or the `error`.
    #[serde(borrow, default, deserialize_with = "present", alias = "error")]
    pub result: Option<&'a RawValue>,
}

/// Tells `"id": null`, which is a fault, from a notification.
fn present<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    pub(super) fn is_response(&self) -> bool {
        self.method.is_empty() && self.result.is_some()
    }

    /// Reads it in one pass, unless its parameters are wrong: the answer then still needs the rest.
    pub(super) fn read(json: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json).or_else(|fault| {
            let Message::<&RawValue> {
                jsonrpc,
                id,
                method,
                result,
                ..
            } = serde_json::from_slice(json)?;
            Ok(Self {
                jsonrpc,
                id,
                method,
                params: None,
                params_fault: Some(fault),
                result,
            })
        })
    }

    pub(super) fn take_params(&mut self) -> serde_json::Result<Params<'a>> {
        self.params_fault
            .take()
            .map_or_else(|| Ok(self.params.take().unwrap_or_default()), Err)
    }
}

/// The parameters of `tools/call`, or the `_meta` of any request.
#[derive(Default, Deserialize)]
pub(super) struct Params<'a> {
    #[serde(borrow)]
    pub name: Option<Cow<'a, str>>,
    #[serde(default)]
    pub arguments: ExactJson,
    #[serde(rename = "inputResponses")]
    pub input_responses: Option<Box<Value>>,
    #[serde(rename = "requestState")]
    pub request_state: Option<String>,
    /// Those that `initialize` has.
    #[serde(borrow)]
    pub capabilities: Option<&'a RawValue>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<&'a str>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
    #[serde(rename = "toolwright/scopes")]
    scopes: Option<Vec<String>>,
    #[serde(rename = "toolwright/closedTools")]
    closed_tools: Option<Vec<String>>,
    traceparent: Option<Value>,
    tracestate: Option<Value>,
}

impl Params<'_> {
    /// Whether it names a protocol version of its own, where earlier versions rely on `initialize`.
    pub(super) fn has_version(&self) -> bool {
        self.meta
            .as_ref()
            .is_some_and(|meta| meta.version.is_some())
    }

    /// Whether it has all that the version without `initialize` asks of a request.
    pub(super) fn is_self_contained(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| {
            meta.version == Some(ProtocolVersion::V_2026_07_28.as_str())
                && meta
                    .capabilities
                    .is_some_and(|capabilities| capabilities.get().starts_with('{'))
        })
    }

    /// Whether the client says that it can put a form to its user.
    pub(super) fn can_elicit(&self) -> bool {
        let capabilities = self
            .capabilities
            .or(self.meta.as_ref().and_then(|meta| meta.capabilities));
        let capabilities =
            capabilities.and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
        let modes = capabilities
            .as_ref()
            .and_then(|all| all["elicitation"].as_object());
        modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
    }

    /// `cx` with no more rights than the caller has on whose behalf another toolwright calls this one as its plugin.
    /// A request can only give rights up in this way.
    pub(super) fn narrow(&mut self, mut cx: ToolContext) -> ToolContext {
        let Some(meta) = &mut self.meta else {
            return cx;
        };
        if let Some(scopes) = meta.scopes.take().filter(|_| cx.granted_scopes().is_none()) {
            cx = cx.with_only_scopes(scopes);
        }
        if let Some(closed) = meta.closed_tools.take() {
            cx = cx.with_extension(Arc::new(ClosedTools(closed)));
        }
        cx
    }

    /// The span of a request, in the trace that its `_meta` names, or else in the `transport`'s.
    pub(super) fn span(
        &self,
        method: &str,
        tool: Option<&str>,
        transport: Option<Parent<'_>>,
    ) -> Span {
        let own = self.meta.as_ref().map(|meta| Parent {
            traceparent: meta.traceparent.as_ref().and_then(Value::as_str),
            tracestate: meta.tracestate.as_ref().and_then(Value::as_str),
        });
        let parent = own
            .filter(|own| own.traceparent.is_some())
            .or(transport)
            .unwrap_or_default();
        Span::continuing(parent, || {
            // A client can send any word, and each would become a series of the histogram.
            let known = [
                "initialize",
                "ping",
                "server/discover",
                "tools/list",
                "tools/call",
                "subscriptions/listen",
            ];
            let method = if known.contains(&method) {
                method
            } else {
                "_OTHER"
            };
            let operation = Operation::new(
                Sort::McpRequest,
                [Some(method), tool]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" "),
            )
            .with("mcp.method.name", method)
            .with(
                "network.transport",
                if transport.is_some() { "tcp" } else { "pipe" },
            );
            tool.into_iter().fold(operation, |operation, tool| {
                operation.with("gen_ai.tool.name", tool)
            })
        })
    }
}

/// The request that a `notifications/cancelled` is about, whatever else its parameters have.
pub(super) fn cancelled(json: &[u8]) -> Option<RequestId> {
    RequestId::deserialize(&serde_json::from_slice::<Value>(json).ok()?["params"]["requestId"]).ok()
}

/// The line that refuses a request. Without an id the client cannot tell which.
pub(super) fn refusal(id: Option<impl serde::Serialize>, error: &ErrorData) -> Vec<u8> {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "error": error})).into_bytes()
}

/// The id of a message that cannot be read whole, if it comes before the fault or as the last member.
pub(super) fn salvage_id(start: &[u8], end: &[u8]) -> Option<Value> {
    struct Search<'a>(&'a mut Option<Value>);

    impl<'de> Visitor<'de> for Search<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(key) = members.next_key::<String>()? {
                match key.as_str() {
                    "id" => *self.0 = Some(members.next_value()?),
                    _ => _ = members.next_value::<IgnoredAny>()?,
                }
            }
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(Search(&mut id));
    let last = || {
        let at = end.windows(4).rposition(|window| window == br#""id""#)?;
        // An `id` inside the arguments leaves a brace too many.
        serde_json::from_slice::<Value>(&[b"{", &end[at..]].concat())
            .ok()?
            .get("id")
            .cloned()
    };
    id.or_else(last)
        .filter(|id| id.is_string() || id.is_number())
}

/// The notification that the tools are others now.
pub(super) const LIST_CHANGED: &str =
    "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n";

pub(super) fn invalid(why: impl fmt::Display) -> ErrorData {
    ErrorData::invalid_request(format!("the message is not valid: {why}"), None)
}

pub(super) fn bad_params(method: &str, why: impl fmt::Display) -> ErrorData {
    ErrorData::invalid_params(
        format!("the parameters of `{method}` are wrong: {why}"),
        None,
    )
}
