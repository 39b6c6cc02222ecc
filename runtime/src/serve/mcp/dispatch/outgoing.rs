//! Writes JSON-RPC messages.

use rmcp::ErrorData;
use rmcp::model::RequestId;
use serde::Serialize;
use serde_json::json;

use super::budget::Reservation;

/// A message on its way to the client.
pub(in crate::serve::mcp) struct Outgoing {
    /// It has no line break.
    pub json: Vec<u8>,
    pub disposition: Disposition,
    /// A large message counts against the budget until the transport has written and dropped it.
    pub(super) reservation: Option<Reservation>,
}

/// How a request fared, for its span and for a transport that has statuses of its own.
pub(in crate::serve::mcp) enum Disposition {
    Served,
    /// The answer is a result that tells of a failed call.
    ToolFailed,
    /// The call failed because the caller lacks one of these scopes, which the called tool needs.
    LacksScopes(Vec<String>),
    /// The answer is an error, to a request that keeps the protocol's rules.
    Refused,
    /// The answer is an error, to a request that breaks the protocol's rules or lacks a capability.
    BadRequest,
    /// The answer is an error, to a self-contained request for a method that the server lacks.
    UnknownMethod,
}

/// Why a request gets a JSON-RPC error in place of a result.
pub(in crate::serve::mcp) struct Rejection {
    error: Box<ErrorData>,
    disposition: Disposition,
}

impl Rejection {
    pub(super) fn new(error: ErrorData, disposition: Disposition) -> Self {
        Self {
            error: Box::new(error),
            disposition,
        }
    }

    pub fn bad_request(error: ErrorData) -> Self {
        Self::new(error, Disposition::BadRequest)
    }
}

impl From<ErrorData> for Rejection {
    fn from(error: ErrorData) -> Self {
        Self::new(error, Disposition::Refused)
    }
}

#[derive(Serialize)]
struct ResultResponse<'a, T> {
    jsonrpc: &'static str,
    id: &'a RequestId,
    result: &'a T,
}

impl Outgoing {
    /// A message that is JSON already.
    pub(super) fn from_json(json: Vec<u8>) -> Self {
        Self {
            json,
            disposition: Disposition::Served,
            reservation: None,
        }
    }

    /// A notification, or a request of the server's own.
    pub(super) fn message(message: &serde_json::Value) -> Self {
        Self::from_json(message.to_string().into_bytes())
    }

    pub(super) fn result(id: &RequestId, result: &impl Serialize) -> Self {
        Self::result_of_size(id, result, 0)
    }

    /// A result whose message is expected to take `bytes`, so that its buffer need not grow.
    pub(super) fn result_of_size(id: &RequestId, result: &impl Serialize, bytes: usize) -> Self {
        let response = ResultResponse {
            jsonrpc: "2.0",
            id,
            result,
        };
        let mut json = Vec::with_capacity(bytes);
        serde_json::to_writer(&mut json, &response).expect("a result has only strings as keys");
        Self::from_json(json)
    }

    /// `id` is null if the request has none that can be read.
    pub fn error(id: &impl Serialize, rejection: Rejection) -> Self {
        let response = json!({"jsonrpc": "2.0", "id": id, "error": rejection.error});
        Self {
            disposition: rejection.disposition,
            ..Self::message(&response)
        }
    }
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}
