//! Calls the tool or the node behind a step.

use std::panic::AssertUnwindSafe;
use std::pin::pin;

use futures_util::FutureExt;
use serde_json::Value;
use toolwright_plan::workflow::Step;

use crate::core::call::{self, Frame, Gate, StepWrites, Via};
use crate::core::node::{NodeContext, NodeType, Values};
use crate::core::{approval, provenance};
use crate::flow::workflow::builtin;
use crate::flow::workflow::runner::Runner;
use crate::flow::workflow::waiting::no_answer_within;
use crate::value::{ExactJson, json_size};
use crate::{Error, ErrorKind, Result, Tool, ToolContext};

/// Runs the step once, within its time limit. There is a `ctx` if the runner is a node.
pub(super) async fn run(
    step: &Step,
    runner: &Runner,
    inputs: ExactJson,
    cx: &ToolContext,
    ctx: Option<NodeContext>,
) -> Result<ExactJson> {
    // All but the plain call of a tool are boxed, so that this future is not as large as the largest of them.
    match (runner, runner.node().zip(ctx)) {
        (Runner::Tool(tool), None) => match step.policy.timeout {
            None => call::exactly(tool, inputs, cx, Via::Program).await,
            Some(limit) => Box::pin(call::exactly_within(limit, tool, inputs, cx)).await,
        },
        (Runner::Tool(tool), Some((node, ctx))) => {
            let inputs = values_for(node, inputs);
            let result = Box::pin(run_guarded_node(step, tool, node, inputs, &ctx)).await?;
            Ok(result.into())
        }
        (Runner::Node(_), Some((node, ctx))) if !builtin::has(node) => {
            let inputs = values_for(node, inputs);
            let result = Box::pin(run_application_node(step, node, inputs, ctx)).await?;
            Ok(result.into())
        }
        (_, Some((node, ctx))) => {
            let result = Box::pin(supervise(step, builtin::run(node, inputs, &ctx), &ctx)).await;
            match (result, step.policy.timeout) {
                (Err(error), Some(limit))
                    if error.kind() == ErrorKind::Timeout && runner.asks_person() =>
                {
                    Err(no_answer_within(limit))
                }
                (result, _) => result,
            }
        }
        (_, None) => unreachable!("each attempt at a node has a context"),
    }
}

/// The inputs as the application's code gets them: a decimal has every digit, and any other number is the nearest.
fn values_for(node: &NodeType, mut inputs: ExactJson) -> Values {
    inputs.spell_decimal_fields(node.inputs().iter());
    match inputs.tree {
        Value::Object(values) => values,
        _ => Values::new(),
    }
}

/// Runs a node of the application's. Nothing says whether it writes, so it is taken to.
async fn run_application_node(
    step: &Step,
    node: &NodeType,
    inputs: Values,
    ctx: NodeContext,
) -> Result<Value> {
    let cx = ctx.tool_context();
    approval::note_write(cx);
    let writes = StepWrites::of_function(cx);
    let cx = cx.clone().with_step_writes(Some(writes.clone()));
    let ctx = ctx.with_tool_context(cx);
    let run = async { node.run(node.check(inputs)?, &ctx).await };
    let result = supervise(step, run, &ctx)
        .await
        .map_err(|error| writes.explain(error));
    // A server lets a run that has written go on after its client has left. The node counts as a write only from its
    // end, so that one which streams a long answer stops when nobody reads it.
    let may_have_written = match &result {
        Ok(_) => true,
        Err(error) => error.may_have_been_applied(),
    };
    if may_have_written {
        writes.add();
    }
    result
}

/// Runs a node's code within the step's time limit, and turns a panic into an error.
async fn supervise<T>(
    step: &Step,
    run: impl Future<Output = Result<T>>,
    ctx: &NodeContext,
) -> Result<T> {
    let running = provenance::run_for(Some(ctx.tool_context()), run);
    let running = pin!(AssertUnwindSafe(running).catch_unwind().map(Ok));
    let cut_off = match call::within(step.policy.timeout, running).await {
        Ok(Ok(result)) => return result,
        Ok(Err(panic)) => Error::panicked(&*panic),
        Err(late) => late,
    };
    if step.read_only {
        return Err(cut_off);
    }
    Err(cut_off.with_unknown_outcome(Error::MAY_HAVE_WRITTEN))
}

/// Runs a node that a `native` entry names. It passes the gate, and has the entry's time limit and condition.
async fn run_guarded_node(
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
    let shorter_limit = tool.timeout().into_iter().chain(step.policy.timeout).min();
    let start = |inputs, inner: &ToolContext| {
        let ctx = ctx.clone().with_tool_context(inner.clone());
        async move {
            let result = call::within(shorter_limit, node.run(inputs, &ctx)).await?;
            call::require_own_success(tool, &result)?;
            Ok(result)
        }
    };
    gate.run(checked, start, Value::clone).await
}
