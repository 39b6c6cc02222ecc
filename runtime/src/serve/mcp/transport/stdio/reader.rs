//! Passes each line of the input to the dispatcher, and runs each deferred answer in a task of its own.

use std::io;
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::lines::{InputLine, LineReader};
use crate::core::call::cleanup::Pending;
use crate::core::task::erased;
use crate::serve::intake::Intake;
use crate::serve::mcp::dispatch::{
    ClientPeer, DeferredAnswer, Dispatched, Dispatcher, Incoming, Outbox, Outgoing, too_long,
};
use crate::trace::Parent;
use crate::{Caller, ToolContext};

/// With this many requests running, reading waits for one of them to end.
const MOST_RUNNING: usize = 1024;

pub(super) struct RequestReader {
    dispatcher: Dispatcher,
    peer: ClientPeer<'static>,
    outbox: Outbox,
    intake: Intake,
    running: JoinSet<()>,
    /// The task that sends the session's notifications.
    notifier: JoinSet<()>,
}

impl RequestReader {
    pub fn new(dispatcher: Dispatcher, cx: ToolContext, outbox: Outbox) -> Self {
        let peer = ClientPeer {
            cx: cx.with_caller(Caller::Mcp),
            handshake: None,
            outbox: Some(outbox.clone()),
            cancellations: Some(Arc::default()),
            trace: Parent::default(),
            network: "pipe",
        };
        Self {
            dispatcher,
            peer,
            outbox,
            intake: Intake::default(),
            running: JoinSet::new(),
            notifier: JoinSet::new(),
        }
    }

    /// Reads until the input ends. It then cancels `closing`, and waits for the running requests.
    pub async fn run(
        mut self,
        mut lines: LineReader,
        closing: CancellationToken,
    ) -> io::Result<()> {
        while let Some(line) = lines.next().await? {
            match line {
                InputLine::Whole([]) => {}
                InputLine::Whole(line) => self.serve(line).await?,
                InputLine::TooLong { start, end, limit } => {
                    self.send(too_long(start, &end, limit)).await?;
                }
            }
        }
        closing.cancel();
        while self.running.join_next().await.is_some() {}
        Ok(())
    }

    async fn serve(&mut self, line: &[u8]) -> io::Result<()> {
        let dispatched = match Incoming::read(line) {
            Ok(incoming) => self.dispatcher.dispatch(incoming, &self.peer),
            Err(error) => Dispatched::Answered(error),
        };
        match dispatched {
            // A stray response gets no error, since the two sides could then answer each other's errors for ever.
            Dispatched::Accepted | Dispatched::Unsolicited => {}
            Dispatched::Answered(answer) => self.send(answer).await?,
            Dispatched::Initialized(answer, handshake) => {
                self.send(answer).await?;
                let is_first = self.peer.handshake.replace(handshake).is_none();
                if is_first {
                    self.start_notifier();
                }
            }
            Dispatched::Deferred(answer) => self.start(answer, line.len()).await,
        }
        Ok(())
    }

    async fn send(&self, message: Outgoing) -> io::Result<()> {
        let sent = self.outbox.send(message).await;
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn start_notifier(&mut self) {
        let Some(mut notifications) = self.dispatcher.session_notifications() else {
            return;
        };
        let outbox = self.outbox.clone();
        self.notifier.spawn(erased(async move {
            while let Some(notification) = notifications.next().await {
                let _ = outbox.send(notification).await;
            }
        }));
    }

    /// Waits until there is room for a request of `request_bytes`, and has a task send its answer.
    async fn start(&mut self, answer: DeferredAnswer, request_bytes: usize) {
        let room = self.intake.admit(request_bytes).await;
        while self.running.try_join_next().is_some() {}
        if self.running.len() >= MOST_RUNNING {
            self.running.join_next().await;
        }
        let outbox = self.outbox.clone();
        self.running.spawn(async move {
            let _room = room;
            // A call that is dropped may leave a statement to cancel, and the process must not exit before that.
            let _pending = Pending::new();
            if let Some(answer) = answer.await {
                // If the client has gone, the writer reports that.
                let _ = outbox.send(answer).await;
            }
        });
    }
}
