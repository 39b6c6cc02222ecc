//! One run of one node.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use serde_json::Value;

use crate::core::call::{self, Supervision, Via};
use crate::core::node::{NodeContext, NodeType, Values};
use crate::flow::workflow::builtin;
use crate::flow::workflow::catalog::Runner;
use crate::{Error, Result, Tool, ToolContext};

/// Calls a tool as a program does, or runs a node in `ctx`. A panic is an error.
pub(super) async fn run(
    runner: &Runner,
    inputs: Values,
    cx: &ToolContext,
    ctx: Option<&NodeContext>,
) -> Result<Value> {
    match (runner, runner.node().zip(ctx)) {
        (Runner::Tool(tool), None) => call::by_name(tool, inputs.into(), cx, Via::Program).await,
        (Runner::Tool(tool), Some((node, ctx))) => Box::pin(as_tool(tool, node, inputs, ctx)).await,
        (_, Some((node, ctx))) => {
            // Nothing says what an application's own node does.
            if !builtin::ALL.iter().any(|own| std::ptr::eq(own.declaration(), node.declaration())) {
                crate::core::approval::note_write(cx);
            }
            let caught = AssertUnwindSafe(node.run(node.check(inputs)?, ctx)).catch_unwind().await;
            caught.unwrap_or_else(|payload| Err(Error::panicked(&*payload)))
        }
        (_, None) => unreachable!("the engine gives each node a context"),
    }
}

/// A node behind a `native` entry still meets the hooks, and the entry's time limit and condition.
async fn as_tool(tool: &Tool, node: &NodeType, inputs: Values, ctx: &NodeContext) -> Result<Value> {
    let effect = crate::core::call::Effect::default();
    let (mut supervision, _) = Supervision::new(tool, ctx.tool_context(), &effect);
    supervision.show(|| inputs.clone().into());
    let start = |inputs| async {
        let result = call::within(tool.timeout(), node.run(inputs, ctx)).await?;
        call::require_success(tool.0.success.as_ref(), &result).map(|()| result)
    };
    let checked = tool.require_scopes(ctx.tool_context()).and_then(|()| node.check(inputs));
    if let Ok(checked) = &checked {
        supervision.confirm(|| checked.clone().into());
    }
    supervision.run(checked, start, Value::clone).await
}
