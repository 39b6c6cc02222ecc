//! Calls from Rust, through a placeholder or a node struct.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use super::body::{output_json, run_to_datum};
use super::gate::Checked;
use super::{AppConnectionRef, Frame, Gate, Hidden, Via, arguments};
use crate::value::{Datum, FromDatum};
use crate::{Error, Limits, Result, Tool, ToolContext};

/// A typed call. It runs when awaited; dropping it cancels it.
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<'a, T>(CallFuture<'a, T>);

enum CallFuture<'a, T> {
    Whole(BoxFuture<'a, Result<T>>),
    /// A call of a tool of a plan, with the function that turns its result into the generated type. All such tools
    /// share one future, so that it is compiled only once.
    Planned(
        BoxFuture<'a, Result<Datum>>,
        &'a Tool,
        fn(Datum) -> Result<T>,
    ),
}

impl<'a, T> Call<'a, T> {
    pub(crate) fn new(call: impl Future<Output = Result<T>> + Send + 'a) -> Self {
        Self(CallFuture::Whole(Box::pin(call)))
    }

    /// Calls a tool of a plan with the arguments of a placeholder or a node struct.
    pub(crate) fn planned(
        tool: &'a Tool,
        values: Vec<Datum>,
        cx: &'a ToolContext,
        connection: Option<AppConnectionRef<'a>>,
    ) -> Self
    where
        T: FromDatum,
    {
        Self(CallFuture::Planned(
            typed(tool, values, cx, connection),
            tool,
            T::from_datum,
        ))
    }
}

impl<T> Future for Call<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        match &mut self.0 {
            CallFuture::Whole(call) => call.as_mut().poll(cx),
            CallFuture::Planned(call, tool, convert) => call
                .as_mut()
                .poll(cx)
                .map(|datum| convert(datum?).map_err(|error| unconverted(tool, error))),
        }
    }
}

/// The error for a result that the application's own type refuses. By then the tool has made its write.
#[cold]
pub(super) fn unconverted(tool: &Tool, error: Error) -> Error {
    let error = if tool.is_read_only() {
        error
    } else {
        error.with_unknown_outcome("its write has been made")
    };
    error.in_tool(tool.name())
}

impl<T> std::fmt::Debug for Call<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Call(..)")
    }
}

/// Runs a typed call through the gate. The future is boxed here, so that it is compiled once and not for each tool.
fn typed<'a>(
    tool: &'a Tool,
    values: Vec<Datum>,
    cx: &'a ToolContext,
    connection: Option<AppConnectionRef<'a>>,
) -> BoxFuture<'a, Result<Datum>> {
    Box::pin(async move {
        let frame = Frame::default();
        let (gate, checked, limits) = check(tool, values, cx, &frame);
        let terms = frame.terms(&limits, Via::Program);
        let start = |values, cx| run_to_datum(tool, values, cx, terms, connection);
        gate.run(checked, start, |datum| output_json(tool, datum.clone()))
            .await
    })
}

/// Enters the gate, and has it check the caller's scopes and the arguments.
#[inline]
pub(super) fn check<'a>(
    tool: &'a Tool,
    values: Vec<Datum>,
    cx: &'a ToolContext,
    frame: &'a Frame,
) -> (Gate<'a>, Checked<Vec<Datum>>, Limits) {
    let (mut gate, limits) = Gate::typed(tool, cx, frame);
    let checked = gate.check(
        values,
        |values| tool.arguments_json(values.clone(), false),
        |values| arguments::from_rust(tool, values, cx, &limits),
        |values, hidden| tool.arguments_json(values.clone(), hidden == Hidden::Included),
    );
    (gate, checked, limits)
}
