//! Passes each line of the input to the dispatcher, and runs each deferred answer in a task of its own.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::OwnedSemaphorePermit;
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
/// How long reading waits for room while a question is open.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct RequestReader {
    dispatcher: Dispatcher,
    peer: ClientPeer<'static>,
    outbox: Outbox,
    intake: Intake,
    running: JoinSet<()>,
    /// The task that sends the session's notifications.
    notifier: JoinSet<()>,
    /// Whether the last request was refused for lack of room. The next is then refused without waiting again.
    is_refusing: bool,
}

/// A request's share of the [`Intake`], which lasts until it is dropped.
type Room = Option<OwnedSemaphorePermit>;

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
            is_refusing: false,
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
            Dispatched::Deferred(answer) => match self.room_or_refusal(line.len()).await {
                Some(room) => self.start(answer, room),
                None => {
                    if let Some(refusal) = self.dispatcher.refuse_as_busy(line) {
                        self.send(refusal).await?;
                    }
                }
            },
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

    /// Waits for room, but not for long while a question is open: the running calls may all need
    /// answers that lie further on in the input. `None` if the request has to be refused.
    async fn room_or_refusal(&mut self, request_bytes: usize) -> Option<Room> {
        let mut patience = if self.is_refusing {
            Duration::ZERO
        } else {
            PATIENCE
        };
        loop {
            let room = tokio::time::timeout(patience, self.room(request_bytes))
                .await
                .ok();
            self.is_refusing = room.is_none() && self.dispatcher.has_open_question();
            if room.is_some() || self.is_refusing {
                return room;
            }
            patience = PATIENCE;
        }
    }

    /// Waits until a request of `request_bytes` can run beside the others.
    async fn room(&mut self, request_bytes: usize) -> Room {
        let room = self.intake.admit(request_bytes).await;
        while self.running.try_join_next().is_some() {}
        if self.running.len() >= MOST_RUNNING {
            self.running.join_next().await;
        }
        room
    }

    /// Has a task work out the answer and send it.
    fn start(&mut self, answer: DeferredAnswer, room: Room) {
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
