//! What the headers of a request say, and whether that agrees with its body.
//!
//! A proxy may route or authorize a request by its headers alone, so the two must not differ.

use axum::http::HeaderName;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::ErrorData;
use rmcp::model::ProtocolVersion;

use crate::serve::mcp::dispatch::{
    ClientMessage, ClientRequest, Handshake, Incoming, Rejection, RpcMethod, missing_metadata,
    require_supported,
};
use crate::serve::server::RequestHead;

const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(super) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

/// The server keeps no session. It gives a session id only to a client that can ask its user, and this prefix says so.
const CAN_ELICIT: &str = "elicitation-";

/// A proxy can route by this id, so that an answer reaches the replica that asked.
pub(super) fn new_session_id() -> String {
    format!("{CAN_ELICIT}{:032x}", fastrand::u128(..))
}

/// The client's `initialize`, as far as the headers show it. `None` in the versions that have no `initialize`.
pub(super) fn handshake(head: &RequestHead) -> Option<Handshake> {
    let version = head.only_value(VERSION);
    if version.is_some_and(|version| version >= ProtocolVersion::NO_INITIALIZE.as_str()) {
        return None;
    }
    let session = head.only_value(SESSION).unwrap_or_default();
    Some(Handshake {
        can_elicit: session.starts_with(CAN_ELICIT),
    })
}

pub(super) fn has_json_body(head: &RequestHead) -> bool {
    let content_type = head.only_value(CONTENT_TYPE).unwrap_or_default();
    without_parameters(content_type).eq_ignore_ascii_case("application/json")
}

/// Whether the request's `Accept` allows `media_type`. A request without that header accepts anything.
pub(super) fn accepts(head: &RequestHead, media_type: &str) -> bool {
    if !head.0.headers.contains_key(ACCEPT) {
        return true;
    }
    for line in head.0.headers.get_all(ACCEPT) {
        let mut ranges = line.to_str().unwrap_or_default().split(',');
        if ranges.any(|range| covers(without_parameters(range), media_type)) {
            return true;
        }
    }
    false
}

fn covers(range: &str, media_type: &str) -> bool {
    match range.strip_suffix('*') {
        Some("*/") => true,
        Some(prefix) => media_type.starts_with(prefix),
        None => range.eq_ignore_ascii_case(media_type),
    }
}

fn without_parameters(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

/// Checks the headers against the body.
pub(super) fn check(head: &RequestHead, incoming: &Incoming<'_>) -> Result<(), Rejection> {
    let version = header(head, VERSION)?;
    // From protocol 2026-07-28 on, the headers repeat the method and the tool.
    let repeats_body = handshake(head).is_none();
    match incoming {
        Incoming::Single(ClientMessage::Request(request)) => {
            if request.method == RpcMethod::Initialize {
                return check_initialize(head, request, version);
            }
            match request.own_version() {
                Some(own) => require_header(head, VERSION, own.as_str())?,
                None => {
                    require_supported_header(version)?;
                    if repeats_body && let Some(rejection) = missing_metadata(request) {
                        return Err(rejection);
                    }
                }
            }
            if repeats_body {
                require_header(head, METHOD, &request.method_name)?;
                let name = match request.method {
                    RpcMethod::CallTool => &request.params.name,
                    RpcMethod::GetTask | RpcMethod::UpdateTask | RpcMethod::CancelTask => {
                        &request.params.task_id
                    }
                    _ => &None,
                };
                if let Some(name) = name {
                    require_name(head, name)?;
                }
            }
        }
        Incoming::Single(ClientMessage::Notification { method, .. }) => {
            require_supported_header(version)?;
            if repeats_body {
                require_header(head, METHOD, method)?;
            }
        }
        Incoming::Single(ClientMessage::Response { .. }) => {}
        Incoming::Batch(_) => {
            require_supported_header(version)?;
            if repeats_body {
                let message = "protocol 2026-07-28 has no batches; send each message by itself";
                let error = ErrorData::invalid_request(message, None);
                return Err(Rejection::bad_request(error));
            }
        }
    }
    Ok(())
}

/// `initialize` comes before a version is agreed, so it needs none of the headers. Those that it has must be right.
fn check_initialize(
    head: &RequestHead,
    request: &ClientRequest<'_>,
    version: Option<&str>,
) -> Result<(), Rejection> {
    if version.is_some()
        && let Some(asked) = &request.params.protocol_version
    {
        require_header(head, VERSION, asked.as_str())?;
    }
    if header(head, METHOD)?.is_some() {
        require_header(head, METHOD, &request.method_name)?;
    }
    Ok(())
}

/// A request without the header is of protocol 2025-03-26.
fn require_supported_header(version: Option<&str>) -> Result<(), Rejection> {
    match version {
        Some(version) => require_supported(version),
        None => Ok(()),
    }
}

fn require_header(head: &RequestHead, name: HeaderName, expected: &str) -> Result<(), Rejection> {
    if head.only_value(&name) == Some(expected) {
        return Ok(());
    }
    Err(mismatch(format!(
        "the request needs one header `{name}: {expected}`, which agrees with its body"
    )))
}

/// A client may send a tool's name as `=?base64?..?=`.
fn require_name(head: &RequestHead, tool: &str) -> Result<(), Rejection> {
    if let Some(value) = head.only_value(NAME)
        && let Some(rest) = value.strip_prefix("=?base64?")
        && let Some(encoded) = rest.strip_suffix("?=")
        && STANDARD.decode(encoded).as_deref() == Ok(tool.as_bytes())
    {
        return Ok(());
    }
    require_header(head, NAME, tool)
}

/// The value of a header that may be absent, but not repeated.
fn header(head: &RequestHead, name: HeaderName) -> Result<Option<&str>, Rejection> {
    let value = head.only_value(&name);
    if value.is_none() && head.0.headers.contains_key(&name) {
        return Err(mismatch(format!(
            "the header `{name}` must be sent once, as text"
        )));
    }
    Ok(value)
}

fn mismatch(message: String) -> Rejection {
    Rejection::bad_request(ErrorData::header_mismatch(message, None))
}
