//! Turns rmcp's errors into ours: with a kind, the server's name and no secret.

use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ErrorData, ServiceError};
use toolwright_plan::{McpServer, Part, Template};

use super::Remote;
use super::transport::Fault;
use crate::client::{Credentials, Peer, is_setting};
use crate::{Error, ErrorKind};

/// The server as errors speak of it, with all that it is given in confidence.
pub(super) fn peer(remote: &Remote) -> Peer {
    let named = |name: &str| format!("the MCP server `{name}`");
    let (mut peer, settings) = match &remote.server {
        McpServer::Http { url, headers } => {
            let mut peer = Peer::at(
                &remote
                    .name
                    .as_deref()
                    .map_or("the MCP server".into(), named),
                url,
            );
            if let Some(url) = url.resolve().ok().and_then(|url| url.parse().ok()) {
                peer.secrets.add_url(&url);
            }
            (peer, headers)
        }
        McpServer::Command {
            command, args, env, ..
        } => {
            let mut peer = Peer::new(named(remote.name.as_deref().unwrap_or(literal(command))));
            args.iter().for_each(|arg| peer.secrets.add_variables(arg));
            (peer, env)
        }
    };
    for (_, value) in settings
        .iter()
        .filter(|(name, value)| !is_setting(name, value))
    {
        peer.secrets.add_variables(value);
        // Short values are switches such as `1` and `true`.
        if let Some(value) = value.resolve().ok().filter(|value| value.len() >= 6) {
            peer.secrets.add(&value);
        }
    }
    peer
}

/// Those of the server's secrets that its results must not repeat either.
pub(super) fn credentials(remote: &Remote) -> Credentials {
    let mut credentials = Credentials::default();
    let settings = match &remote.server {
        McpServer::Http { url, headers } => {
            credentials.add_url(url);
            headers
        }
        McpServer::Command { args, env, .. } => {
            args.iter().for_each(|arg| credentials.add_named("", arg));
            env
        }
    };
    settings
        .iter()
        .for_each(|(name, value)| credentials.add_named(name, value));
    credentials
}

fn literal(template: &Template) -> &str {
    if let [Part::Text(text)] = &template.0[..] {
        text
    } else {
        ""
    }
}

pub(super) fn of_handshake(peer: &Peer, error: ClientInitializeError) -> Error {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(peer, &error),
        ClientInitializeError::ConnectionClosed(_) => ended(peer),
        ClientInitializeError::JsonRpcError(error) => refused(peer, &error),
        error => unexpected(peer, &error),
    }
}

pub(super) fn of_request(peer: &Peer, error: ServiceError) -> Error {
    match error {
        ServiceError::TransportSend(error) => of_transport(peer, &error),
        ServiceError::TransportClosed => ended(peer),
        ServiceError::McpError(error) => refused(peer, &error),
        ServiceError::ResponseTooLarge { max_line_length } => peer.size_error(max_line_length),
        error => unexpected(peer, &error),
    }
}

fn of_transport(peer: &Peer, error: &DynamicTransportError) -> Error {
    use StreamableHttpError::*;
    // Writing to a program fails only once it has gone.
    let Some(Fault::Http(error)) = error.error.downcast_ref() else {
        return ended(peer);
    };
    let kind = match error {
        Client(error) => return peer.transport_error(error),
        ResponseBodyTooLarge { max_size } => return peer.size_error(*max_size),
        AuthRequired(_) | InsufficientScope(_) => {
            return peer.error(
                ErrorKind::Denied,
                "wants a credential, or refused the one that it was sent",
            );
        }
        UnexpectedServerResponse(text)
            if text.starts_with("HTTP 401") || text.starts_with("HTTP 403") =>
        {
            ErrorKind::Denied
        }
        HttpStatus(_) | Io(_) | UnexpectedEndOfStream | TransportChannelClosed => {
            ErrorKind::Unavailable
        }
        _ => ErrorKind::Failed,
    };
    peer.error(
        kind,
        format_args!("failed: {}", peer.excerpt(&error.to_string())),
    )
}

fn ended(peer: &Peer) -> Error {
    peer.error(
        ErrorKind::Unavailable,
        "ended the connection before it answered",
    )
}

fn refused(peer: &Peer, error: &ErrorData) -> Error {
    let kind = match error.code {
        ErrorCode::INVALID_PARAMS => ErrorKind::InvalidArguments,
        ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY => ErrorKind::Denied,
        _ => ErrorKind::Failed,
    };
    peer.error(
        kind,
        format_args!("refused the request: {}", peer.excerpt(&error.message)),
    )
}

fn unexpected(peer: &Peer, error: &dyn std::error::Error) -> Error {
    peer.error(
        ErrorKind::Failed,
        format_args!(
            "did not answer as expected: {}",
            peer.excerpt(&error.to_string())
        ),
    )
}
