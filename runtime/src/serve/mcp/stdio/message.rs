//! As much of a JSON-RPC message as it takes to route it, borrowed from its line.

use std::borrow::Cow;
use std::fmt;

use rmcp::ErrorData;
use rmcp::model::ProtocolVersion;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub(super) struct Message<'a> {
    #[serde(borrow)]
    pub jsonrpc: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "present")]
    pub id: Option<&'a RawValue>,
    /// Empty in a response.
    #[serde(borrow, default)]
    pub method: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present", alias = "error")]
    result: Option<&'a RawValue>,
}

/// Tells `"id": null`, which is a fault, from a notification.
fn present<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    pub(super) fn is_response(&self) -> bool {
        self.method.is_empty() && self.result.is_some()
    }

    pub(super) fn params<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.params.map_or("{}", RawValue::get))
    }
}

/// The parameters of `tools/call`.
#[derive(Deserialize)]
pub(super) struct Call<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(default)]
    pub arguments: Value,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<&'a str>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
}

impl Call<'_> {
    /// Whether it names a protocol version of its own, where earlier versions rely on `initialize`.
    pub(super) fn has_version(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| meta.version.is_some())
    }

    /// Whether it has all that the version without `initialize` asks of a request.
    pub(super) fn is_self_contained(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| {
            meta.version == Some(ProtocolVersion::V_2026_07_28.as_str())
                && meta.capabilities.is_some_and(|capabilities| capabilities.get().starts_with('{'))
        })
    }
}

/// The parameters of `notifications/cancelled`.
#[derive(Deserialize)]
pub(super) struct Cancellation<'a> {
    #[serde(borrow, rename = "requestId")]
    pub id: &'a RawValue,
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
        serde_json::from_slice::<Value>(&[b"{", &end[at..]].concat()).ok()?.get("id").cloned()
    };
    id.or_else(last).filter(|id| id.is_string() || id.is_number())
}
