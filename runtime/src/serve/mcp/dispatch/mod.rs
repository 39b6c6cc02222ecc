//! The one way through the server: all that is decided about a message, whichever transport brought it.
//!
//! A transport reads an [`Incoming`], describes its client as a [`ClientPeer`], and acts on the [`Dispatched`] that it
//! gets back. Nothing in this folder knows of HTTP or of standard input and output.

mod asking;
mod batch;
mod budget;
mod call;
mod cancellation;
mod instructions;
mod lifecycle;
mod message;
mod outgoing;
mod peer;
mod reload;
mod reply;
mod served_tools;
mod span;
mod subscription;
#[cfg(feature = "durable")]
mod tasks;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use tokio_util::sync::CancellationToken;

use self::asking::{HeldCalls, OpenQuestions};
use self::budget::ReplyBudget;
use self::call::ClientCall;
pub(super) use self::cancellation::Cancellations;
use self::lifecycle::Lifecycle;
pub(super) use self::lifecycle::{missing_metadata, require_supported};
pub(super) use self::message::{ClientMessage, ClientRequest, Incoming, RpcMethod, too_long};
pub(super) use self::outgoing::{Disposition, Outgoing, Rejection};
pub(super) use self::peer::{ClientPeer, Handshake, Outbox};
use self::reload::CurrentTools;
use self::served_tools::ServedTools;
use super::Server;
use crate::Registry;
use crate::serve::runs::Runs;

/// What all requests to one running server share.
pub(super) struct Dispatcher {
    tools: CurrentTools,
    budget: Arc<ReplyBudget>,
    open_questions: Arc<OpenQuestions>,
    held_calls: Arc<HeldCalls>,
    runs: Runs,
    /// Cancelled when the server stops. That ends the subscriptions, and the questions that wait for an answer.
    closing: CancellationToken,
}

/// What became of a message, and so what its transport has to do.
pub(super) enum Dispatched {
    /// It needs no answer.
    Accepted,
    /// It is a response, but no question of that caller's waits for it in this process.
    Unsolicited,
    /// Send this answer.
    Answered(Outgoing),
    /// Send this answer to `initialize`, and give the handshake with the client's later messages.
    Initialized(Outgoing, Handshake),
    /// Run this, and send the answer that it gives. Meanwhile it may put messages in the peer's outbox.
    Deferred(DeferredAnswer),
}

/// Gives no answer if the client has cancelled the request. Dropping it cancels the request too.
pub(super) type DeferredAnswer = BoxFuture<'static, Option<Outgoing>>;

impl Dispatcher {
    pub fn new(server: Server, closing: CancellationToken) -> Self {
        Self {
            runs: server.runs.clone(),
            tools: CurrentTools::new(server),
            budget: Arc::default(),
            open_questions: Arc::default(),
            held_calls: Arc::default(),
            closing,
        }
    }

    /// The application's tools, as they are served now.
    pub fn registry(&self) -> Registry {
        self.tools.get().registry.clone()
    }

    /// Whether a call may come to a question for the client's user, now or after a reload.
    pub fn may_ask(&self) -> bool {
        self.tools.get().may_ask || self.tools.can_change()
    }

    /// Whether a call waits for a client's response to a question.
    pub fn has_open_question(&self) -> bool {
        !self.open_questions.is_empty()
    }

    /// The errors for the requests in `text`, which a transport has no room to run. `None` if it has no request.
    pub fn refuse_as_busy(&self, text: &[u8]) -> Option<Outgoing> {
        let refusal = |message: ClientMessage<'_>| {
            let ClientMessage::Request(request) = message else {
                return None;
            };
            let why = "the server is full, so the request was not run; answer its open questions, and send it again";
            let error = ErrorData::internal_error(why, None);
            Some(Outgoing::error(&request.id, error.into()))
        };
        match Incoming::read(text).ok()? {
            Incoming::Single(message) => refusal(message),
            Incoming::Batch(members) => batch::answer_each(self, &members, refusal),
        }
    }

    /// Never waits, so messages take effect in the order in which a transport passes them.
    pub fn dispatch(&self, incoming: Incoming<'_>, peer: &ClientPeer<'_>) -> Dispatched {
        match incoming {
            Incoming::Single(message) => self.dispatch_one(message, peer),
            Incoming::Batch(members) => batch::dispatch(self, &members, peer),
        }
    }

    fn dispatch_one(&self, message: ClientMessage<'_>, peer: &ClientPeer<'_>) -> Dispatched {
        match message {
            ClientMessage::Request(request) => self.dispatch_request(request, peer),
            ClientMessage::Notification { method, params } => {
                // No other notification changes anything for a server that has only tools.
                if method == "notifications/cancelled"
                    && let Some(cancellations) = &peer.cancellations
                {
                    cancellations.cancel(params);
                }
                Dispatched::Accepted
            }
            ClientMessage::Response { id, result } => {
                if self.open_questions.answer(id, result, &peer.cx) {
                    Dispatched::Accepted
                } else {
                    Dispatched::Unsolicited
                }
            }
        }
    }

    /// Routes a request inside its span, and lets the client cancel it.
    fn dispatch_request(&self, request: ClientRequest<'_>, peer: &ClientPeer<'_>) -> Dispatched {
        let tools = self.tools.get();
        let id = request.id.clone();
        let mut span = span::start(&request, peer, &tools);
        let dispatched = match self.route(request, peer, &tools) {
            Ok(dispatched) => dispatched,
            Err(rejection) => Dispatched::Answered(Outgoing::error(&id, rejection)),
        };
        match dispatched {
            Dispatched::Deferred(mut deferred) => {
                if let Some(cancellations) = &peer.cancellations {
                    deferred = cancellations.register(id, deferred);
                }
                Dispatched::Deferred(Box::pin(async move {
                    let answer = span.around(deferred).await?;
                    span::end(&mut span, &answer);
                    Some(answer)
                }))
            }
            Dispatched::Answered(ref answer) | Dispatched::Initialized(ref answer, _) => {
                span::end(&mut span, answer);
                dispatched
            }
            Dispatched::Accepted | Dispatched::Unsolicited => dispatched,
        }
    }

    fn route(
        &self,
        request: ClientRequest<'_>,
        peer: &ClientPeer<'_>,
        tools: &ServedTools,
    ) -> Result<Dispatched, Rejection> {
        let lifecycle = Lifecycle::of(&request, peer)?;
        let id = &request.id;
        let dispatched = match (request.method, lifecycle) {
            (RpcMethod::Initialize, Lifecycle::Session) => {
                let (result, handshake) = lifecycle::initialize(&request, &tools.info)?;
                Dispatched::Initialized(Outgoing::result(id, &result), handshake)
            }
            (RpcMethod::Discover, _) => {
                Dispatched::Answered(Outgoing::result(id, &lifecycle::discover(&tools.info)))
            }
            (RpcMethod::Ping, Lifecycle::Session) => {
                Dispatched::Answered(Outgoing::result(id, &serde_json::Map::new()))
            }
            (RpcMethod::ListTools, _) => {
                let result = tools.list(&request.params, lifecycle, &peer.cx)?;
                Dispatched::Answered(Outgoing::result(id, &result))
            }
            (RpcMethod::CallTool, _) => {
                let call = ClientCall::new(self, tools, request, lifecycle, peer)?;
                Dispatched::Deferred(Box::pin(async move { Some(call.answer().await) }))
            }
            (RpcMethod::Listen, Lifecycle::SelfContained) if self.tools.can_change() => {
                Dispatched::Deferred(self.listen(&request, peer, &tools.info)?)
            }
            #[cfg(feature = "durable")]
            (
                RpcMethod::GetTask | RpcMethod::UpdateTask | RpcMethod::CancelTask,
                Lifecycle::SelfContained,
            ) if tools.info.capabilities.supports_tasks() => {
                Dispatched::Deferred(tasks::answer(request, peer, tools)?)
            }
            (
                RpcMethod::Initialize
                | RpcMethod::Ping
                | RpcMethod::Listen
                | RpcMethod::GetTask
                | RpcMethod::UpdateTask
                | RpcMethod::CancelTask
                | RpcMethod::Other,
                _,
            ) => {
                return Err(unknown_method(&request.method_name, lifecycle));
            }
        };
        Ok(dispatched)
    }
}

fn unknown_method(name: &str, lifecycle: Lifecycle) -> Rejection {
    let message = format!("this server has no method `{name}`");
    let error = ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None);
    let disposition = match lifecycle {
        Lifecycle::SelfContained => Disposition::UnknownMethod,
        // Over HTTP, the status 404 would tell such a client that its session has ended.
        Lifecycle::Session => Disposition::Refused,
    };
    Rejection::new(error, disposition)
}
