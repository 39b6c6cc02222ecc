//! Runs a checked graph. A run is one stream that spawns nothing: reading it drives the nodes, and dropping it stops them.

mod answer;
mod budget;
mod decimal;
mod failure;
mod filters;
mod memory;
mod metering;
mod number_filters;
mod numeral;
mod operators;
mod outlook;
mod schedule;
mod state;
mod task;
mod template;
mod writes;

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub(crate) use budget::Nesting;
use futures_util::Stream;
use schedule::Schedule;

use super::{CompiledWorkflow, Event, Request};
use crate::{Result, ToolContext};

/// A run, as the stream of its events.
#[must_use = "a run does nothing until its events are read"]
pub struct Events {
    /// `None` once the run has ended.
    schedule: Option<Box<Schedule>>,
    last: VecDeque<Result<Event>>,
}

impl Events {
    /// Without `reports`, only the last event is made.
    pub(super) fn start(
        workflow: &CompiledWorkflow,
        request: Request,
        cx: &ToolContext,
        reports: bool,
    ) -> Self {
        match Schedule::new(workflow.0.clone(), request, cx, reports) {
            Ok(schedule) => Self {
                schedule: Some(Box::new(schedule)),
                last: VecDeque::new(),
            },
            Err(error) => Self {
                schedule: None,
                last: [Err(error)].into(),
            },
        }
    }

    /// The next event, for code that has no `StreamExt`.
    pub async fn next_event(&mut self) -> Option<Result<Event>> {
        futures_util::StreamExt::next(self).await
    }
}

impl Stream for Events {
    type Item = Result<Event>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { schedule, last } = &mut *self;
        if let Some(running) = schedule {
            match ready!(running.poll(cx)) {
                end @ (Ok(Event::FlowResponses(_)) | Err(_)) => {
                    running
                        .span
                        .end(end.as_ref().err().map(|error| error.kind().as_str()));
                    last.extend(running.events.drain(..).map(Ok).chain([end]));
                    // This cancels the nodes that still run.
                    *schedule = None;
                }
                event => return Poll::Ready(Some(event)),
            }
        }
        Poll::Ready(last.pop_front())
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Events(..)")
    }
}
