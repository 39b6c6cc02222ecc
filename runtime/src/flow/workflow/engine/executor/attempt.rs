//! An attempt that is running, as a stream of events for the scheduler.

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use futures_util::future::BoxFuture;

use super::{invoke, without_credential};
use crate::core::call::DeriveIds;
use crate::core::node::NodeContext;
use crate::core::node::context::{Emissions, RunEnvironment, Streamed};
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::engine::scheduler::{NodeAttempt, SchedulerEvent, TaskId, TaskKey};
use crate::trace::{Operation, Sort, Span};
use crate::value::ExactJson;
use crate::{Result, ToolContext};

/// It gives any number of `TextStreamed`s, and then `AttemptEnded` or `Overflowed`. It must not be polled after those.
pub(in crate::flow::workflow) struct RunningAttempt {
    task: TaskId,
    call: BoxFuture<'static, Result<ExactJson>>,
    /// Where the node puts what it emits. A tool has none.
    node_context: Option<NodeContext>,
}

impl RunningAttempt {
    /// Runs the step at `index` of `program`.
    pub fn new(
        attempt: NodeAttempt,
        program: &Arc<Program>,
        index: usize,
        environment: &Arc<RunEnvironment>,
        cx: ToolContext,
    ) -> Self {
        let NodeAttempt {
            key,
            inputs,
            variables,
        } = attempt;
        let step = &program.graph.steps[index];
        let cx = cx.with_derived_ids(Arc::new(AttemptIds {
            key,
            counts: Mutex::default(),
        }));
        let node_context = program.runners[index]
            .node()
            .map(|_| NodeContext::for_step(step, environment.clone(), variables, cx.clone()));
        let span = Span::start(|| {
            Operation::new(Sort::Node, format!("node {}", step.name))
                .with("toolwright.node.type", &*step.type_name)
        });
        let (program, ctx) = (program.clone(), node_context.clone());
        let call = async move {
            let (step, runner) = (&program.graph.steps[index], &program.runners[index]);
            let call = pin!(invoke::run(step, runner, inputs, &cx, ctx));
            let result = span.run(call).await;
            result.map_err(|error| without_credential(error, &cx))
        };
        Self {
            task: key.task,
            call: Box::pin(call),
            node_context,
        }
    }
}

impl Stream for RunningAttempt {
    type Item = SchedulerEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<SchedulerEvent>> {
        let task = self.task;
        if let Poll::Ready(result) = self.call.as_mut().poll(cx) {
            let emissions = match &self.node_context {
                Some(ctx) => ctx.take_emissions(),
                None => Emissions::default(),
            };
            return Poll::Ready(Some(SchedulerEvent::AttemptEnded {
                task,
                result,
                emissions,
            }));
        }
        let Some(ctx) = &self.node_context else {
            return Poll::Pending;
        };
        Poll::Ready(Some(match ready!(ctx.poll_streamed(cx)) {
            Streamed::Text(text) => SchedulerEvent::TextStreamed { task, text },
            Streamed::Overflow => SchedulerEvent::Overflowed(task),
        }))
    }
}

/// The ids of the calls that one attempt makes. Each attempt counts from the start, so a retry gets the same ids.
struct AttemptIds {
    key: TaskKey,
    /// How many ids have been given out for each purpose.
    counts: Mutex<BTreeMap<String, u64>>,
}

impl DeriveIds for AttemptIds {
    fn next(&self, purpose: &str) -> u128 {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let count = counts.entry(purpose.to_owned()).or_default();
        let id = self.key.derive(purpose, *count);
        *count += 1;
        id
    }
}
