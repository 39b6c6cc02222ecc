//! An agent's run as a stream.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;

use super::{AgentError, AgentRun, TracedCall};

/// A step in the progress of an agent. As JSON it is `{event, data}`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentEvent {
    /// More of what the model says, also before and between its calls.
    Text(String),
    /// A call begins, one inside a workflow too.
    #[non_exhaustive]
    CallStarted {
        /// The tool's name.
        tool: String,
        /// The arguments, without hidden ones.
        arguments: Value,
    },
    /// A call has ended, or was refused before it began.
    CallEnded(Box<TracedCall>),
    /// The last event of a run that has an answer.
    Done(Box<AgentRun>),
}

pub(super) type Sender = mpsc::UnboundedSender<AgentEvent>;

/// The events of a run, which end with [`AgentEvent::Done`] or an error. Dropping this cancels the run.
#[must_use = "a run does nothing until its events are read"]
pub struct AgentEvents<'a> {
    run: Option<BoxFuture<'a, Result<AgentRun, AgentError>>>,
    /// It stays short, since the run is polled only when it is empty.
    events: mpsc::UnboundedReceiver<AgentEvent>,
    last: Option<Result<AgentRun, AgentError>>,
}

impl<'a> AgentEvents<'a> {
    pub(super) fn of<F>(run: impl FnOnce(Sender) -> F) -> Self
    where
        F: Future<Output = Result<AgentRun, AgentError>> + Send + 'a,
    {
        let (sender, events) = mpsc::unbounded_channel();
        Self {
            run: Some(run(sender).boxed()),
            events,
            last: None,
        }
    }

    /// The next event, for code that has no `StreamExt`.
    pub async fn next_event(&mut self) -> Option<Result<AgentEvent, AgentError>> {
        self.next().await
    }
}

impl Stream for AgentEvents<'_> {
    type Item = Result<AgentEvent, AgentError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.events.is_empty()
            && let Some(Poll::Ready(result)) = self.run.as_mut().map(|run| run.poll_unpin(cx))
        {
            (self.run, self.last) = (None, Some(result));
            self.events.close();
        }
        match std::task::ready!(self.events.poll_recv(cx)) {
            Some(event) => Poll::Ready(Some(Ok(event))),
            None => Poll::Ready(
                self.last
                    .take()
                    .map(|result| result.map(|run| AgentEvent::Done(run.into()))),
            ),
        }
    }
}

impl fmt::Debug for AgentEvents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AgentEvents(..)")
    }
}
