//! One attempt at one node. Whatever waits, times out or has an effect is behind [`Task::attempt`], so
//! that the schedule only decides.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use toolwright_plan::workflow::Step;

use crate::core::call::{self, Frame, Gate, Repeated, StepWrites, Via};
use crate::core::node::{NodeContext, NodeType, Values};
use crate::core::provenance;
use crate::flow::workflow::builtin;
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::runner::Runner;
use crate::value::{ExactJson, json_size};
use crate::{Error, ErrorKind, Result, Tool, ToolContext};

/// A step, or one item of it, from its first attempt to its last.
pub(super) struct Task {
    pub step: usize,
    pub item: usize,
    /// An object.
    pub inputs: ExactJson,
    /// The context of this attempt, if the node has one or reaches the answer.
    pub ctx: Option<NodeContext>,
    /// How many attempts have failed, and the wait before this one.
    pub retries: u32,
    pub wait: Duration,
    /// Whether one of those may have written.
    pub is_in_doubt: bool,
    /// What all attempts share, if there can be several.
    pub repeated: Option<Arc<Repeated>>,
}

impl Task {
    pub async fn attempt(&mut self, program: &Program, cx: &ToolContext) -> Result<ExactJson> {
        let (step, runner) = (&program.graph.steps[self.step], &program.runners[self.step]);
        if !self.wait.is_zero() {
            // The jitter keeps items that failed together from returning together.
            Box::pin(tokio::time::sleep(
                self.wait
                    .min(Duration::from_secs(u32::MAX.into()))
                    .mul_f64(1.0 + fastrand::f64() / 4.0),
            ))
            .await;
        }
        let is_last = self.retries == step.policy.retry.times;
        let inputs = if is_last {
            std::mem::take(&mut self.inputs)
        } else {
            self.inputs.clone()
        };
        let own = self
            .repeated
            .clone()
            .map(|repeated| cx.clone().with_extension(repeated));
        let cx = own.as_ref().unwrap_or(cx);
        match (runner, runner.node().zip(self.ctx.as_ref())) {
            (Runner::Tool(tool), None) => match step.policy.timeout {
                None => call::exactly(tool, inputs, cx, Via::Program).await,
                Some(limit) => Box::pin(call::exactly_within(limit, tool, inputs, cx)).await,
            },
            (Runner::Tool(tool), Some((node, ctx))) => {
                Ok(
                    Box::pin(as_tool(step, tool, node, values_for(node, inputs), ctx))
                        .await?
                        .into(),
                )
            }
            (Runner::Node(_), Some((node, ctx))) if !builtin::has(node) => Ok(Box::pin(
                as_own_node(step, node, values_for(node, inputs), ctx),
            )
            .await?
            .into()),
            (_, Some((node, ctx))) => {
                Box::pin(as_node(step, builtin::run(node, inputs, ctx), ctx)).await
            }
            (_, None) => unreachable!("the engine gives each node a context"),
        }
    }
}

/// The inputs as the application's code gets them: a decimal has every digit, and any other number is the nearest.
fn values_for(node: &NodeType, mut inputs: ExactJson) -> Values {
    inputs.spell_decimal_fields(node.inputs().iter());
    if let Value::Object(values) = inputs.tree {
        values
    } else {
        Values::new()
    }
}

/// Runs the application's own node, of which nothing says what it does.
async fn as_own_node(
    step: &Step,
    node: &NodeType,
    inputs: Values,
    ctx: &NodeContext,
) -> Result<Value> {
    let cx = ctx.tool_context();
    crate::core::approval::note_write(cx);
    let writes = StepWrites::of_function(cx);
    let ctx = ctx
        .clone()
        .with_tool_context(cx.clone().with_step_writes(Some(writes.clone())));
    let run = async { node.run(node.check(inputs)?, &ctx).await };
    let result = as_node(step, run, &ctx)
        .await
        .map_err(|error| writes.explain(error));
    // It counts only once it has ended, since a node that streams a long answer should stop when nobody reads it.
    if result
        .as_ref()
        .err()
        .is_none_or(Error::may_have_been_applied)
    {
        writes.add();
    }
    result
}

/// A panic is an error.
async fn as_node<T>(
    step: &Step,
    run: impl Future<Output = Result<T>>,
    ctx: &NodeContext,
) -> Result<T> {
    let running = provenance::run_for(Some(ctx.tool_context()), run);
    let running = pin!(AssertUnwindSafe(running).catch_unwind().map(Ok));
    match call::within(step.policy.timeout, running).await {
        Ok(caught) => caught.unwrap_or_else(|payload| Err(Error::panicked(&*payload))),
        Err(late) if step.read_only => Err(late),
        Err(late) => Err(late.with_unknown_outcome("a write that it made may have been applied")),
    }
}

/// A node behind a `native` entry still passes the gate, and has the entry's time limit and condition.
async fn as_tool(
    step: &Step,
    tool: &Tool,
    node: &NodeType,
    inputs: Values,
    ctx: &NodeContext,
) -> Result<Value> {
    let frame = Frame::default();
    let (mut gate, limits) = Gate::by_name(tool, ctx.tool_context(), &frame);
    let as_json = |inputs: &Values| Value::Object(inputs.clone());
    let conform = |inputs: Values| {
        let bytes = inputs
            .iter()
            .map(|(name, value)| name.len() + json_size(value))
            .sum();
        call::require_size(bytes, &limits)?;
        node.check(inputs)
    };
    let checked = gate.check(inputs, as_json, conform, |inputs, _| as_json(inputs));
    let limit = tool.timeout().into_iter().chain(step.policy.timeout).min();
    let start = |inputs, inner: &ToolContext| {
        let ctx = ctx.clone().with_tool_context(inner.clone());
        async move {
            let result = call::within(limit, node.run(inputs, &ctx)).await?;
            call::require_success(tool.0.success.as_ref(), &result).map(|()| result)
        }
    };
    gate.run(checked, start, Value::clone).await
}

/// Ends with an error when a run's time is up.
pub(super) fn deadline(limit: Duration) -> impl Future<Output = Error> {
    let late = move |()| {
        Error::new(
            ErrorKind::Timeout,
            format_args!("the run took longer than {limit:?}"),
        )
    };
    // The timer is made at the first poll, where there is sure to be a runtime.
    async move { tokio::time::sleep(limit).map(late).await }
}
