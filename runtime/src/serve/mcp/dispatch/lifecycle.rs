//! The protocol's versions, and the two ways in which a client names its version and capabilities.

use rmcp::ErrorData;
use rmcp::model::{
    DiscoverResult, ErrorCode, InitializeRequestParams, ProtocolVersion, ServerConfig,
};
use serde_json::{Value, json};

use super::{ClientPeer, ClientRequest, Handshake, Rejection, RpcMethod};

/// Named here, so that a later release of rmcp cannot add a version that this server does not implement.
const SUPPORTED: &[ProtocolVersion] = &[
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2026_07_28,
];
const LATEST_WITH_INITIALIZE: ProtocolVersion = ProtocolVersion::V_2025_11_25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifecycle {
    /// Before protocol 2026-07-28, a client says both once, in `initialize`.
    Session,
    /// From then on, each request has both in its `_meta`.
    SelfContained,
}

impl Lifecycle {
    /// Fails if the request follows neither.
    pub fn of(request: &ClientRequest<'_>, peer: &ClientPeer<'_>) -> Result<Self, Rejection> {
        // An `initialize` that names its version only in `_meta` is no handshake, but a self-contained request.
        if request.method == RpcMethod::Initialize
            && (request.params.protocol_version.is_some() || request.own_version().is_none())
        {
            return Ok(Self::Session);
        }
        let is_self_contained = match request.own_version() {
            Some(version) => {
                require_supported(version.as_str())?;
                !version.has_initialize()
            }
            // A client may ping before it has sent `initialize`.
            None => peer.handshake.is_none() && request.method != RpcMethod::Ping,
        };
        if !is_self_contained && request.method != RpcMethod::Discover {
            return Ok(Self::Session);
        }
        match missing_metadata(request) {
            Some(rejection) => Err(rejection),
            None => Ok(Self::SelfContained),
        }
    }
}

pub(in crate::serve::mcp) fn require_supported(version: &str) -> Result<(), Rejection> {
    if SUPPORTED.iter().any(|own| own.as_str() == version) {
        return Ok(());
    }
    Err(Rejection::bad_request(ErrorData::new(
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        format!("this server does not support the protocol version `{version}`"),
        Some(json!({"requested": version, "supported": SUPPORTED})),
    )))
}

/// The error for a request that should be self-contained, if it is not.
pub(in crate::serve::mcp) fn missing_metadata(request: &ClientRequest<'_>) -> Option<Rejection> {
    let mut missing = Vec::new();
    if request.own_version().is_none() {
        missing.push("io.modelcontextprotocol/protocolVersion");
    }
    if !own_capabilities(request).is_some_and(|json| json.starts_with('{')) {
        missing.push("io.modelcontextprotocol/clientCapabilities");
    }
    if missing.is_empty() {
        return None;
    }
    let message = format!(
        "the request needs `{}` in its `_meta`; before protocol 2026-07-28, send `initialize` first",
        missing.join("` and `")
    );
    let error = ErrorData::invalid_params(message, None);
    Some(Rejection::bad_request(error))
}

/// The JSON of the capabilities in a request's `_meta`.
fn own_capabilities<'a>(request: &ClientRequest<'a>) -> Option<&'a str> {
    Some(request.params.meta.as_ref()?.capabilities?.get())
}

/// Whether a self-contained request says that its client can put a form to its user.
pub(super) fn declares_elicitation(request: &ClientRequest<'_>) -> bool {
    match own_capabilities(request).map(serde_json::from_str) {
        Some(Ok(capabilities)) => can_elicit(&capabilities),
        Some(Err(_)) | None => false,
    }
}

/// Whether a self-contained request says that its client has the extension for tasks.
#[cfg(feature = "durable")]
pub(super) fn declares_tasks(request: &ClientRequest<'_>) -> bool {
    match own_capabilities(request).map(serde_json::from_str::<Value>) {
        Some(Ok(capabilities)) => {
            capabilities["extensions"][rmcp::model::TASKS_EXTENSION_ID].is_object()
        }
        Some(Err(_)) | None => false,
    }
}

fn can_elicit(capabilities: &Value) -> bool {
    let Some(modes) = capabilities["elicitation"].as_object() else {
        return false;
    };
    // A client that names no mode supports forms.
    modes.contains_key("form") || !modes.contains_key("url")
}

/// The result of `initialize`, and what to remember of it.
pub(super) fn initialize(
    request: &ClientRequest<'_>,
    info: &ServerConfig,
) -> Result<(ServerConfig, Handshake), Rejection> {
    let params: InitializeRequestParams = request.params_as()?;
    let asked = params.protocol_version;
    let mut result = info.clone();
    result.protocol_version = if SUPPORTED.contains(&asked) && asked.has_initialize() {
        asked
    } else {
        LATEST_WITH_INITIALIZE
    };
    // The extension for tasks begins with the versions that have no `initialize`.
    result.capabilities.extensions = None;
    let can_elicit = can_elicit(&json!(params.capabilities));
    Ok((result, Handshake { can_elicit }))
}

/// The result of `server/discover`.
pub(super) fn discover(info: &ServerConfig) -> DiscoverResult {
    DiscoverResult::from_server_info(SUPPORTED.to_vec(), info.clone())
}
