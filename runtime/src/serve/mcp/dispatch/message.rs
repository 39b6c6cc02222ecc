//! Reads JSON-RPC messages. What a message holds is borrowed from its text where that is possible.

use std::borrow::Cow;
use std::fmt;

use rmcp::ErrorData;
use rmcp::model::{ProtocolVersion, RequestId};
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Outgoing, Rejection};

const MOST_IN_BATCH: usize = 100;

/// What a transport has read in one piece.
#[allow(
    clippy::large_enum_variant,
    reason = "the large variant is the usual one"
)]
pub(in crate::serve::mcp) enum Incoming<'a> {
    Single(ClientMessage<'a>),
    /// The members are read one by one, since a wrong member gets an error of its own.
    Batch(Vec<&'a RawValue>),
}

#[allow(
    clippy::large_enum_variant,
    reason = "the large variant is the usual one"
)]
pub(in crate::serve::mcp) enum ClientMessage<'a> {
    Request(ClientRequest<'a>),
    Notification {
        method: Cow<'a, str>,
        params: Option<&'a RawValue>,
    },
    /// The client's answer to a request of the server's. An error response has no `result`.
    Response {
        id: Option<&'a RawValue>,
        result: Option<&'a RawValue>,
    },
}

pub(in crate::serve::mcp) struct ClientRequest<'a> {
    pub id: RequestId,
    pub method: RpcMethod,
    pub method_name: Cow<'a, str>,
    pub params: RequestParams<'a>,
    raw_params: Option<&'a RawValue>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::serve::mcp) enum RpcMethod {
    Initialize,
    Discover,
    Ping,
    ListTools,
    CallTool,
    Listen,
    GetTask,
    UpdateTask,
    CancelTask,
    Other,
}

/// The parameters of the frequent requests, and those that a transport's envelope may repeat.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
pub(in crate::serve::mcp) struct RequestParams<'a> {
    /// The tool of a `tools/call`.
    pub name: Option<String>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    pub input_responses: Option<Value>,
    pub request_state: Option<String>,
    /// The run that a `tasks/` request is about.
    pub task_id: Option<String>,
    /// The page of a `tools/list`.
    pub cursor: Option<String>,
    /// The version that an `initialize` asks for.
    pub protocol_version: Option<ProtocolVersion>,
    #[serde(borrow, rename = "_meta")]
    pub meta: Option<RequestMeta<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub(in crate::serve::mcp) struct RequestMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<ProtocolVersion>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<&'a RawValue>,
    #[serde(rename = "toolwright/scopes")]
    pub scopes: Option<Vec<String>>,
    #[serde(rename = "toolwright/closedTools")]
    pub closed_tools: Option<Vec<String>>,
    #[serde(rename = "toolwright/uncut")]
    pub is_uncut: Option<bool>,
    pub traceparent: Option<Value>,
    pub tracestate: Option<Value>,
}

/// The members that a message of any kind may have.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow, default)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

/// Tells a member that is `null` from one that is absent: `"id": null` is a fault, and no `id` is a notification.
fn even_if_null<'a, D: Deserializer<'a>>(member: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(member).map(Some)
}

impl<'a> Incoming<'a> {
    /// Fails with the error to send to the client.
    pub fn read(text: &'a [u8]) -> Result<Self, Outgoing> {
        if !text.trim_ascii_start().starts_with(b"[") {
            return ClientMessage::read(text).map(Self::Single);
        }
        let rejection = match serde_json::from_slice::<Vec<&RawValue>>(text) {
            Ok(members) if (1..=MOST_IN_BATCH).contains(&members.len()) => {
                return Ok(Self::Batch(members));
            }
            Ok(_) => invalid(format_args!(
                "a batch has from 1 to {MOST_IN_BATCH} messages"
            )),
            Err(fault) => not_json(&fault),
        };
        Err(Outgoing::error(&Value::Null, rejection))
    }

    /// The id for an error that refuses all of it.
    pub fn id(&self) -> Option<&RequestId> {
        match self {
            Self::Single(ClientMessage::Request(request)) => Some(&request.id),
            Self::Single(_) | Self::Batch(_) => None,
        }
    }
}

impl<'a> ClientMessage<'a> {
    /// Fails with the error to send to the client.
    pub(super) fn read(text: &'a [u8]) -> Result<Self, Outgoing> {
        Self::parse(text).map_err(|rejection| {
            let rejection = match serde_json::from_slice::<IgnoredAny>(text) {
                Ok(_) => rejection,
                Err(fault) => not_json(&fault),
            };
            Outgoing::error(&salvage_id(text, text), rejection)
        })
    }

    fn parse(text: &'a [u8]) -> Result<Self, Rejection> {
        // serde would also take a list of the members' values for a struct.
        if !text.trim_ascii_start().starts_with(b"{") {
            return Err(invalid("it is no object"));
        }
        let envelope: Envelope = serde_json::from_slice(text).map_err(invalid)?;
        if envelope.jsonrpc != "2.0" {
            return Err(invalid("its `jsonrpc` is not \"2.0\""));
        }
        if envelope.method.is_empty() {
            if envelope.result.is_none() && envelope.error.is_none() {
                return Err(invalid("it has no `method`"));
            }
            return Ok(Self::Response {
                id: envelope.id,
                result: envelope.result.filter(|_| envelope.error.is_none()),
            });
        }
        match envelope.id {
            Some(id) => {
                ClientRequest::parse(id, envelope.method, envelope.params).map(Self::Request)
            }
            None => Ok(Self::Notification {
                method: envelope.method,
                params: envelope.params,
            }),
        }
    }
}

impl<'a> ClientRequest<'a> {
    fn parse(
        id: &RawValue,
        method_name: Cow<'a, str>,
        raw_params: Option<&'a RawValue>,
    ) -> Result<Self, Rejection> {
        let Ok(id) = RequestId::deserialize(id) else {
            return Err(invalid("its `id` is no string or integer"));
        };
        let method = RpcMethod::named(&method_name);
        let params = match raw_params.map(|raw| serde_json::from_str(raw.get())) {
            None => RequestParams::default(),
            Some(Ok(params)) => params,
            // The parameters of a method that this server lacks may have any shape.
            Some(Err(_)) if method == RpcMethod::Other => RequestParams::default(),
            Some(Err(fault)) => return Err(bad_params(&method_name, fault)),
        };
        Ok(Self {
            id,
            method,
            method_name,
            params,
            raw_params,
        })
    }

    /// Reads the parameters of a method that has more than [`RequestParams`] holds.
    pub(super) fn params_as<T: DeserializeOwned>(&self) -> Result<T, Rejection> {
        let text = self.raw_params.map_or("{}", RawValue::get);
        serde_json::from_str(text).map_err(|fault| bad_params(&self.method_name, fault))
    }

    /// The protocol version that the request names in its `_meta`.
    pub fn own_version(&self) -> Option<&ProtocolVersion> {
        self.params.meta.as_ref()?.version.as_ref()
    }
}

impl RpcMethod {
    fn named(name: &str) -> Self {
        match name {
            "initialize" => Self::Initialize,
            "server/discover" => Self::Discover,
            "ping" => Self::Ping,
            "tools/list" => Self::ListTools,
            "tools/call" => Self::CallTool,
            "subscriptions/listen" => Self::Listen,
            "tasks/get" => Self::GetTask,
            "tasks/update" => Self::UpdateTask,
            "tasks/cancel" => Self::CancelTask,
            _ => Self::Other,
        }
    }
}

/// The error for a message of more than `limit` bytes, of which a transport has kept the two ends.
pub(in crate::serve::mcp) fn too_long(start: &[u8], end: &[u8], limit: usize) -> Outgoing {
    let message = format!("the message is over the limit of {limit} bytes");
    let rejection = Rejection::bad_request(ErrorData::invalid_request(message, None));
    Outgoing::error(&salvage_id(start, end), rejection)
}

/// The id of a message that cannot be read whole. It is null unless it comes before the fault or as the last member.
fn salvage_id(start: &[u8], end: &[u8]) -> Value {
    match id_before_fault(start).or_else(|| id_as_last_member(end)) {
        Some(id @ (Value::String(_) | Value::Number(_))) => id,
        _ => Value::Null,
    }
}

fn id_before_fault(start: &[u8]) -> Option<Value> {
    struct IdSearch<'a>(&'a mut Option<Value>);

    impl<'de> Visitor<'de> for IdSearch<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(key) = members.next_key::<String>()? {
                if key == "id" {
                    *self.0 = Some(members.next_value()?);
                } else {
                    members.next_value::<IgnoredAny>()?;
                }
            }
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(IdSearch(&mut id));
    id
}

fn id_as_last_member(end: &[u8]) -> Option<Value> {
    let key = end.windows(4).rposition(|window| window == br#""id""#)?;
    // If this `id` is one inside the arguments, more than one brace follows it, and the object does not parse.
    let object = [b"{", &end[key..]].concat();
    let object: Value = serde_json::from_slice(&object).ok()?;
    object.get("id").cloned()
}

fn not_json(fault: &serde_json::Error) -> Rejection {
    let message = format!("the message is not JSON: {fault}");
    Rejection::bad_request(ErrorData::parse_error(message, None))
}

pub(super) fn invalid(why: impl fmt::Display) -> Rejection {
    let message = format!("the message is not valid: {why}");
    Rejection::bad_request(ErrorData::invalid_request(message, None))
}

pub(super) fn bad_params(method: &str, why: impl fmt::Display) -> Rejection {
    let message = format!("the parameters of `{method}` are wrong: {why}");
    ErrorData::invalid_params(message, None).into()
}
