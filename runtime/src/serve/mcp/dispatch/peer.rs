//! The client that sent a message, as its transport knows it.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::{Cancellations, Outgoing};
use crate::ToolContext;
use crate::trace::Parent;

/// Takes messages to the client. It is bounded, so a client that does not read holds its requests up.
pub(in crate::serve::mcp) type Outbox = mpsc::Sender<Outgoing>;

pub(in crate::serve::mcp) struct ClientPeer<'a> {
    /// The context of its calls.
    pub cx: ToolContext,
    /// `None` until the client has sent `initialize`, which it never does from protocol 2026-07-28 on.
    pub handshake: Option<Handshake>,
    /// For questions and notifications. `None` if the client can receive nothing but a request's answer.
    pub outbox: Option<Outbox>,
    /// `None` if the transport cannot tell one client from another, and so whose request an id names.
    pub cancellations: Option<Arc<Cancellations>>,
    /// The trace that the transport's own envelope names.
    pub trace: Parent<'a>,
    /// The `network.transport` of its requests' spans.
    pub network: &'static str,
}

/// What the server needs to remember of a client's `initialize`.
#[derive(Clone, Copy)]
pub(in crate::serve::mcp) struct Handshake {
    /// Whether the client can put a form to its user.
    pub can_elicit: bool,
}
