//! Routes each line: a call to a task of its own, and the rest to the session.

use std::collections::HashMap;
use std::io;

use futures_util::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};

use super::Outbox;
use super::lines::{Line, Lines};
use super::session::Session;
use crate::core::call::cleanup::Pending;
use crate::core::task::erased;
use crate::serve::mcp::asking::ByRequest;
use crate::serve::mcp::batch;
use crate::serve::mcp::budget::Outgoing;
use crate::serve::mcp::call::Call;
use crate::serve::mcp::handler::Handler;
use crate::serve::mcp::message::{self, LIST_CHANGED, Message, refusal, salvage_id};
use crate::serve::server::Intake;

/// With this many calls running, reading waits for one of them to end.
const MAX_CALLS: usize = 1024;

pub(super) struct Dispatcher {
    handler: Handler,
    outbox: Outbox,
    session: Session,
    is_initialized: bool,
    /// Whether `initialize` said that the client can ask its user.
    can_elicit: bool,
    /// Whether rmcp has a subscription, which a cancellation may be meant for.
    has_subscribed: bool,
    /// The task that tells an initialized client of new tools.
    notifier: JoinSet<()>,
    intake: Intake,
    calls: JoinSet<()>,
    /// Searched only for a cancellation, which is rare.
    requests: HashMap<Id, (Option<RequestId>, AbortHandle)>,
}

/// Why a line was not acted on.
enum Stop {
    Refused(ErrorData),
    Broken(io::Error),
}

impl Dispatcher {
    pub(super) fn new(handler: Handler, outbox: Outbox) -> Self {
        let session = Session::start(handler.clone(), outbox.clone());
        Self {
            handler,
            outbox,
            session,
            is_initialized: false,
            can_elicit: false,
            has_subscribed: false,
            notifier: JoinSet::new(),
            intake: Intake::default(),
            calls: JoinSet::new(),
            requests: HashMap::new(),
        }
    }

    pub(super) async fn run(mut self, mut lines: Lines) -> io::Result<()> {
        while let Some(line) = lines.next().await? {
            let refused = match line {
                Line::Whole([]) => continue,
                Line::Whole(line) => match self.route(line).await {
                    Ok(()) => continue,
                    Err(Stop::Refused(error)) => refusal(salvage_id(line, line), &error),
                    Err(Stop::Broken(error)) => return Err(error),
                },
                Line::TooLong { start, end, limit } => {
                    let message = format!("the message is over the limit of {limit} bytes");
                    refusal(
                        salvage_id(start, &end),
                        &ErrorData::invalid_request(message, None),
                    )
                }
            };
            self.outbox
                .send(refused.into())
                .await
                .map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        self.handler.served.closing.cancel();
        while self.calls.join_next().await.is_some() {}
        Ok(())
    }

    async fn route(&mut self, line: &[u8]) -> Result<(), Stop> {
        if line.starts_with(b"[") {
            let (Handler { served, cx }, batch) = (self.handler.clone(), line.to_vec());
            let answers = async move {
                let answered = batch::answer(&served, &batch, &cx, None).await;
                answered.unwrap_or_else(|error| Some(refusal(None::<()>, &error).into()))
            };
            self.start(None, answers, line.len()).await;
            return Ok(());
        }
        let mut message = parse(line)?;
        // One that nothing waits for gets no error, since errors could then answer each other for ever.
        if message.is_response() {
            self.handler
                .served
                .waiting
                .answer(&message, &self.handler.cx);
            return Ok(());
        }
        if message.method.is_empty() {
            return Err(invalid("it has no `method`"));
        }
        let Some(raw_id) = message.id else {
            if message.method == "notifications/cancelled" {
                self.cancel(line);
                if let Some(cancellation) = serde_json::from_slice(line)
                    .ok()
                    .filter(|_| self.has_subscribed)
                {
                    self.session
                        .tell(cancellation)
                        .await
                        .map_err(Stop::Broken)?;
                }
            }
            // No other notification changes anything for a server that has only tools.
            return Ok(());
        };
        let id = RequestId::deserialize(raw_id)
            .map_err(|_| invalid("its `id` is no string or integer"))?;
        let params = match message.take_params() {
            Err(error) if message.method == "tools/call" => {
                return Err(bad_params("tools/call", error));
            }
            params => params.unwrap_or_default(),
        };
        if message.method == "tools/call"
            && (params.is_self_contained() || self.is_initialized && !params.has_version())
        {
            let Handler { served, cx } = &self.handler;
            let mut call =
                Call::new(served, raw_id, params, cx.clone(), None).map_err(Stop::Refused)?;
            if self.can_elicit && call.may_send_requests() {
                let (outbox, waiting, closing) = (
                    self.outbox.clone(),
                    served.waiting.clone(),
                    served.closing.clone(),
                );
                call = call.asking(ByRequest {
                    outbox,
                    waiting,
                    closing,
                });
            }
            self.start(Some(id), call.answer().map(Some), line.len())
                .await;
            return Ok(());
        }
        let request: ClientJsonRpcMessage = serde_json::from_slice(line).map_err(invalid)?;
        let JsonRpcMessage::Request(known) = &request else {
            return Err(invalid("it is no request"));
        };
        match (&known.request, &*message.method) {
            (ClientRequest::InitializeRequest(_), _) => {
                (self.is_initialized, self.can_elicit) = (true, params.can_elicit());
                self.notify_of_changes();
            }
            (ClientRequest::SubscriptionsListenRequest(_), _) => self.has_subscribed = true,
            (_, "initialize") => {
                return Err(bad_params(
                    "initialize",
                    "it needs `protocolVersion`, `capabilities` and `clientInfo`",
                ));
            }
            // A call may take long, and all else is answered at once.
            (_, "tools/call") => return self.session.tell(request).await.map_err(Stop::Broken),
            _ => {}
        }
        let mut span = params.span(&message.method, None, None);
        self.session.ask(request).await.map_err(Stop::Broken)?;
        span.end(None);
        Ok(())
    }

    fn notify_of_changes(&mut self) {
        if !self.handler.served.reloads() || !self.notifier.is_empty() {
            return;
        }
        let (mut changes, outbox) = (self.handler.served.changes(), self.outbox.clone());
        self.notifier.spawn(erased(async move {
            while changes.changed().await.is_ok()
                && outbox.send(Vec::from(LIST_CHANGED).into()).await.is_ok()
            {}
        }));
    }

    /// Has a task write the `answer` to a request of so many `bytes`.
    async fn start(
        &mut self,
        id: Option<RequestId>,
        answer: impl Future<Output = Option<Outgoing>> + Send + 'static,
        bytes: usize,
    ) {
        let admitted = self.intake.admit(bytes).await;
        while let Some(ended) = match self.calls.len() {
            MAX_CALLS.. => self.calls.join_next_with_id().await,
            _ => self.calls.try_join_next_with_id(),
        } {
            self.requests.remove(
                &ended
                    .as_ref()
                    .map_or_else(JoinError::id, |(task, ())| *task),
            );
        }
        let outbox = self.outbox.clone();
        let task = self.calls.spawn(async move {
            // Dropped after the call, which may leave a statement to cancel.
            let _held = (admitted, Pending::new());
            if let Some(line) = answer.await {
                // The writer reports a client that has gone.
                let _ = outbox.send(line).await;
            }
        });
        self.requests.insert(task.id(), (id, task));
    }

    fn cancel(&self, line: &[u8]) {
        let Some(id) = message::cancelled(line) else {
            return;
        };
        self.requests
            .values()
            .filter(|(request, _)| request.as_ref() == Some(&id))
            .for_each(|(_, task)| task.abort());
    }
}

fn parse(line: &[u8]) -> Result<Message<'_>, Stop> {
    let fault = match Message::read(line) {
        Ok(message) if message.jsonrpc == "2.0" => return Ok(message),
        Ok(_) => invalid("its `jsonrpc` is not \"2.0\""),
        Err(error) => invalid(error),
    };
    Err(serde_json::from_slice::<IgnoredAny>(line).map_or_else(
        |error| {
            Stop::Refused(ErrorData::new(
                ErrorCode::PARSE_ERROR,
                format!("the line is not JSON: {error}"),
                None,
            ))
        },
        |_| fault,
    ))
}

fn invalid(why: impl std::fmt::Display) -> Stop {
    Stop::Refused(message::invalid(why))
}

fn bad_params(method: &str, why: impl std::fmt::Display) -> Stop {
    Stop::Refused(message::bad_params(method, why))
}
