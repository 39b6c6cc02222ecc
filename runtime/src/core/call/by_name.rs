//! Calls with JSON arguments, under the hooks and limits of the context's registry.
//!
//! The functions differ only in the form of the result.

use std::time::Duration;

use serde_json::Value;

use super::body::{output_json, run_to_datum, run_to_exact_json, run_to_json};
use super::gate::Checked;
use super::{Frame, Gate, Hidden, Via, arguments, within};
use crate::value::{Datum, ExactJson};
use crate::{Limits, Result, Tool, ToolContext};

/// Calls `tool`, and gives its result as a tree, in which a number of more than 64 bits is rounded.
pub(crate) async fn by_name(
    tool: &Tool,
    arguments: Value,
    cx: &ToolContext,
    via: Via,
) -> Result<Value> {
    let frame = Frame::default();
    let (gate, checked, limits) = check(tool, arguments.into(), cx, &frame);
    let terms = frame.terms(&limits, via);
    let start = |arguments, cx| run_to_json(tool, arguments, cx, terms);
    gate.run(checked, start, Value::clone).await
}

/// Calls `tool` for a caller that passes the result on, and so needs its numbers as they were written.
#[allow(dead_code, reason = "only optional features pass JSON on")]
pub(crate) async fn exactly(
    tool: &Tool,
    arguments: ExactJson,
    cx: &ToolContext,
    via: Via,
) -> Result<ExactJson> {
    let frame = Frame::default();
    let (gate, checked, limits) = check(tool, arguments, cx, &frame);
    let terms = frame.terms(&limits, via);
    let start = |arguments, cx| run_to_exact_json(tool, arguments, cx, terms);
    gate.run(checked, start, |result| result.tree.clone()).await
}

/// Calls `tool` for a workflow's node that has a time limit of its own.
///
/// The limit is applied inside the gate, so that a time-out says whether the call may have written.
#[allow(dead_code, reason = "only workflows, which are optional, use this")]
pub(crate) async fn exactly_within(
    limit: Duration,
    tool: &Tool,
    arguments: ExactJson,
    cx: &ToolContext,
) -> Result<ExactJson> {
    let frame = Frame::default();
    let (gate, checked, limits) = check(tool, arguments, cx, &frame);
    let terms = frame.terms(&limits, Via::Program);
    let start = |arguments, cx| within(Some(limit), run_to_exact_json(tool, arguments, cx, terms));
    gate.run(checked, start, |result| result.tree.clone()).await
}

/// Calls `tool` for a model, on behalf of a caller that will write the result as JSON text.
pub(crate) async fn by_name_to_datum(
    tool: &Tool,
    arguments: ExactJson,
    cx: &ToolContext,
) -> Result<Datum> {
    let frame = Frame::default();
    let (gate, checked, limits) = check(tool, arguments, cx, &frame);
    // Hooks are shown the result as a tree, so with hooks a source gains nothing by writing it as text.
    let via = if gate.has_hooks() {
        Via::Name
    } else {
        Via::Server
    };
    let terms = frame.terms(&limits, via);
    let start = |arguments, cx| run_to_datum(tool, arguments, cx, terms, None);
    gate.run(checked, start, |datum| output_json(tool, datum.clone()))
        .await
}

/// Checks the caller's scopes and the arguments as a call would, and runs nothing. Gives the arguments with their defaults.
#[allow(
    dead_code,
    reason = "only workflows, which are optional, have dry runs"
)]
pub(crate) fn rehearse(tool: &Tool, arguments: ExactJson, cx: &ToolContext) -> Result<Value> {
    tool.require_scopes(cx)?;
    let limits = cx.registry().limits();
    let given = tool.sensitive_texts(&arguments.tree);
    match arguments::from_json(tool, arguments, cx, &limits) {
        Ok(values) => Ok(tool.arguments_json(values, false)),
        Err(error) => Err(error.without_all(&given).in_tool(tool.name())),
    }
}

/// Enters the gate, and has it check the caller's scopes and the arguments.
#[inline]
pub(super) fn check<'a>(
    tool: &'a Tool,
    arguments: ExactJson,
    cx: &'a ToolContext,
    frame: &'a Frame,
) -> (Gate<'a>, Checked<Vec<Datum>>, Limits) {
    let (mut gate, limits) = Gate::by_name(tool, cx, frame);
    let checked = gate.check(
        arguments,
        |arguments| arguments.tree.clone(),
        |arguments| arguments::from_json(tool, arguments, cx, &limits),
        |values, hidden| tool.arguments_json(values.clone(), hidden == Hidden::Included),
    );
    (gate, checked, limits)
}
