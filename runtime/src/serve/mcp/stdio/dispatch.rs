//! Routes each line: a call to a task of its own, and the rest to the session.

use std::collections::HashMap;
use std::io;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};

use super::Outbox;
use super::lines::{Line, Lines};
use super::message::{Call, Cancellation, Message, refusal, salvage_id};
use super::session::Session;
use crate::core::call::cleanup::Pending;
use crate::serve::mcp::catalog::Handler;
use crate::serve::server::Intake;

/// With this many calls running, reading waits for one of them to end.
const MAX_CALLS: usize = 1024;

pub(super) struct Dispatcher {
    handler: Handler,
    outbox: Outbox,
    session: Session,
    is_initialized: bool,
    intake: Intake,
    calls: JoinSet<()>,
    /// Searched only for a cancellation, which is rare.
    requests: HashMap<Id, (RequestId, AbortHandle)>,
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
                    refusal(salvage_id(start, &end), &ErrorData::invalid_request(message, None))
                }
            };
            self.outbox.send(refused.into()).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        while self.calls.join_next().await.is_some() {}
        Ok(())
    }

    async fn route(&mut self, line: &[u8]) -> Result<(), Stop> {
        let message = parse(line)?;
        // The server asks nothing. Answering an error with an error could go on for ever.
        if message.is_response() {
            return Ok(());
        }
        if message.method.is_empty() {
            return Err(invalid("it has no `method`"));
        }
        let Some(raw_id) = message.id else {
            if message.method == "notifications/cancelled" {
                self.cancel(&message);
            }
            // No other notification changes anything for a server that has only tools.
            return Ok(());
        };
        let id = RequestId::deserialize(raw_id).map_err(|_| invalid("its `id` is no string or integer"))?;
        if message.method == "tools/call" {
            let call: Call<'_> = message.params().map_err(|error| bad_params("tools/call", error))?;
            if call.is_self_contained() || self.is_initialized && !call.has_version() {
                return self.start(id, raw_id, call, line.len()).await;
            }
        }
        let request: ClientJsonRpcMessage = serde_json::from_slice(line).map_err(invalid)?;
        let JsonRpcMessage::Request(known) = &request else { return Err(invalid("it is no request")) };
        match (&known.request, &*message.method) {
            (ClientRequest::InitializeRequest(_), _) => self.is_initialized = true,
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
        self.session.ask(request).await.map_err(Stop::Broken)
    }

    async fn start(
        &mut self,
        id: RequestId,
        raw_id: &RawValue,
        call: Call<'_>,
        bytes: usize,
    ) -> Result<(), Stop> {
        let tool = self.handler.catalog.find(&call.name).map_err(Stop::Refused)?;
        let admitted = self.intake.admit(bytes).await;
        while let Some(ended) = match self.calls.len() {
            MAX_CALLS.. => self.calls.join_next_with_id().await,
            _ => self.calls.try_join_next_with_id(),
        } {
            self.requests.remove(&ended.as_ref().map_or_else(JoinError::id, |(task, ())| *task));
        }
        let (Handler { catalog, cx }, outbox, raw_id) =
            (self.handler.clone(), self.outbox.clone(), raw_id.to_owned());
        let (is_typed, arguments) = (call.has_version(), call.arguments);
        let task = self.calls.spawn(async move {
            // Dropped after the call, which may leave a statement to cancel.
            let _held = (admitted, Pending::new());
            let line = catalog.call(tool, arguments, &cx).await.into_line(&raw_id, is_typed);
            // The writer reports a client that has gone.
            let _ = outbox.send(line).await;
        });
        self.requests.insert(task.id(), (id, task));
        Ok(())
    }

    fn cancel(&self, message: &Message<'_>) {
        let Ok(Cancellation { id }) = message.params() else { return };
        let Ok(id) = RequestId::deserialize(id) else { return };
        self.requests.values().filter(|(request, _)| *request == id).for_each(|(_, task)| task.abort());
    }
}

fn parse(line: &[u8]) -> Result<Message<'_>, Stop> {
    let fault = match serde_json::from_slice::<Message<'_>>(line) {
        _ if line.starts_with(b"[") => invalid("batches are not supported; send one message a line"),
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
    Stop::Refused(ErrorData::invalid_request(format!("the message is not valid: {why}"), None))
}

fn bad_params(method: &str, why: impl std::fmt::Display) -> Stop {
    Stop::Refused(ErrorData::invalid_params(format!("the parameters of `{method}` are wrong: {why}"), None))
}
