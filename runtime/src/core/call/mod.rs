//! The one path of every call: through the gate, and then to its source or its function.

mod arguments;
pub(crate) mod cleanup;
mod effect;
mod gate;
mod ids;
mod repeated;
mod source;
mod step_writes;
mod time_limit;

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::{Success, Type};

#[allow(
    unused_imports,
    reason = "only workflows, which are optional, check a node's inputs"
)]
pub(crate) use arguments::require_size;
pub(crate) use effect::Effect;
pub(crate) use gate::{Frame, Gate, Hidden};
#[allow(
    unused_imports,
    reason = "only a server, which is optional, derives ids"
)]
pub(crate) use ids::DeriveIds;
#[allow(unused_imports, reason = "only optional features repeat calls")]
pub(crate) use repeated::Repeated;
pub(crate) use source::{Invocation, Lendable, Lent, Planned, Source};
pub(crate) use step_writes::StepWrites;
pub(crate) use time_limit::within;
#[allow(unused_imports, reason = "only sources, which are optional, use these")]
pub(crate) use {
    effect::unconfirmed,
    source::{feature_is_off, prepare_once, unset_variable},
    time_limit::timed_out,
};

use self::gate::Checked;
use crate::core::tool::{Body, Relay};
use crate::value::{Datum, ExactJson, FromDatum};
use crate::{Error, Limits, Result, Tool, ToolContext};

/// A typed call. It runs when awaited; dropping it cancels it.
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<'a, T>(Running<'a, T>);

enum Running<'a, T> {
    Whole(BoxFuture<'a, Result<T>>),
    /// A call of a tool of a plan, and what makes the generated type of its result. No code is then made for each tool.
    Planned(
        BoxFuture<'a, Result<Datum>>,
        &'a Tool,
        fn(Datum) -> Result<T>,
    ),
}

impl<'a, T> Call<'a, T> {
    pub(crate) fn new(call: impl Future<Output = Result<T>> + Send + 'a) -> Self {
        Self(Running::Whole(Box::pin(call)))
    }

    /// Calls a tool of a plan with the arguments of a placeholder or a node struct.
    pub(crate) fn planned(
        tool: &'a Tool,
        values: Vec<Datum>,
        cx: &'a ToolContext,
        lent: Lent<'a>,
    ) -> Self
    where
        T: FromDatum,
    {
        Self(Running::Planned(
            typed(tool, values, cx, lent),
            tool,
            T::from_datum,
        ))
    }
}

impl<T> Future for Call<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        match &mut self.0 {
            Running::Whole(call) => call.as_mut().poll(cx),
            Running::Planned(call, tool, convert) => call
                .as_mut()
                .poll(cx)
                .map(|datum| convert(datum?).map_err(|error| unconverted(tool, error))),
        }
    }
}

/// The error for a result that the application's own type refuses, by when a write has been made.
#[cold]
fn unconverted(tool: &Tool, error: Error) -> Error {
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

/// Who reads the result, which decides whether a statement with no `row_limit` is cut short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// A model.
    Name,
    /// A model, through a caller that only passes the result's JSON on. So a source may give that as [`Datum::JsonText`].
    Server,
    /// A program: a typed call or a workflow's node.
    Program,
}

/// What a call runs under, beside its context.
#[derive(Clone, Copy)]
struct Terms<'a> {
    limits: &'a Limits,
    via: Via,
    effect: &'a Effect,
}

/// Calls `tool` with JSON arguments, under the hooks and limits of the context's registry.
pub(crate) async fn by_name(
    tool: &Tool,
    arguments: Value,
    cx: &ToolContext,
    via: Via,
) -> Result<Value> {
    let frame = Frame::default();
    let (mut gate, limits) = Gate::by_name(tool, cx, &frame);
    let checked = check_json(&mut gate, tool, arguments.into(), cx, &limits);
    let terms = Terms {
        limits: &limits,
        via,
        effect: &frame.effect,
    };
    gate.run(
        checked,
        |arguments, cx| run(tool, arguments, cx, terms),
        Value::clone,
    )
    .await
}

/// As [`by_name`], for a caller that passes the JSON on, and so keeps its numerals.
#[allow(dead_code, reason = "only optional features pass JSON on")]
pub(crate) async fn exactly(
    tool: &Tool,
    arguments: ExactJson,
    cx: &ToolContext,
    via: Via,
) -> Result<ExactJson> {
    let frame = Frame::default();
    let (mut gate, limits) = Gate::by_name(tool, cx, &frame);
    let checked = check_json(&mut gate, tool, arguments, cx, &limits);
    let terms = Terms {
        limits: &limits,
        via,
        effect: &frame.effect,
    };
    gate.run(
        checked,
        |arguments, cx| run_exactly(tool, arguments, cx, terms),
        |result| result.tree.clone(),
    )
    .await
}

/// As [`exactly`] does for a program, with one more time limit. Its error knows what the call may have written.
#[allow(dead_code, reason = "only workflows, which are optional, use this")]
pub(crate) async fn exactly_within(
    limit: std::time::Duration,
    tool: &Tool,
    arguments: ExactJson,
    cx: &ToolContext,
) -> Result<ExactJson> {
    let frame = Frame::default();
    let (mut gate, limits) = Gate::by_name(tool, cx, &frame);
    let checked = check_json(&mut gate, tool, arguments, cx, &limits);
    let terms = Terms {
        limits: &limits,
        via: Via::Program,
        effect: &frame.effect,
    };
    let start = |arguments, cx| within(Some(limit), run_exactly(tool, arguments, cx, terms));
    gate.run(checked, start, |result| result.tree.clone()).await
}

/// As [`by_name`] does for a model, but for a caller that has the arguments as text and writes the result as that.
pub(crate) async fn by_name_to_datum(
    tool: &Tool,
    arguments: ExactJson,
    cx: &ToolContext,
) -> Result<Datum> {
    let frame = Frame::default();
    let (mut gate, limits) = Gate::by_name(tool, cx, &frame);
    let checked = check_json(&mut gate, tool, arguments, cx, &limits);
    let via = if gate.has_hooks() {
        Via::Name
    } else {
        Via::Server
    };
    let terms = Terms {
        limits: &limits,
        via,
        effect: &frame.effect,
    };
    let start = |arguments, cx| run_to_datum(tool, arguments, cx, terms, None);
    gate.run(checked, start, |datum| output_json(tool, datum.clone()))
        .await
}

/// Boxed here, so that the executor is compiled once, and not for each tool.
fn typed<'a>(
    tool: &'a Tool,
    values: Vec<Datum>,
    cx: &'a ToolContext,
    lent: Lent<'a>,
) -> BoxFuture<'a, Result<Datum>> {
    Box::pin(async move {
        let frame = Frame::default();
        let (mut gate, limits) = Gate::typed(tool, cx, &frame);
        let checked = gate.check(
            values,
            |values| tool.arguments_json(values.clone(), false),
            |values| arguments::from_rust(tool, values, cx, &limits),
            |values, hidden| tool.arguments_json(values.clone(), hidden == Hidden::Included),
        );
        let terms = Terms {
            limits: &limits,
            via: Via::Program,
            effect: &frame.effect,
        };
        let start = |values, cx| run_to_datum(tool, values, cx, terms, lent);
        gate.run(checked, start, |datum| output_json(tool, datum.clone()))
            .await
    })
}

#[inline]
fn check_json(
    gate: &mut Gate<'_>,
    tool: &Tool,
    arguments: ExactJson,
    cx: &ToolContext,
    limits: &Limits,
) -> Checked<Vec<Datum>> {
    gate.check(
        arguments,
        |arguments| arguments.tree.clone(),
        |arguments| arguments::from_json(tool, arguments, cx, limits),
        |values, hidden| tool.arguments_json(values.clone(), hidden == Hidden::Included),
    )
}

fn run_to_datum<'a>(
    tool: &'a Tool,
    arguments: Vec<Datum>,
    cx: &'a ToolContext,
    terms: Terms<'a>,
    lent: Lent<'a>,
) -> BoxFuture<'a, Result<Datum>> {
    match &tool.0.body {
        Body::Planned(planned) => planned.run(tool, arguments, cx, terms, lent),
        Body::Handler(_) => Box::pin(run(tool, arguments, cx, terms).map_ok(Datum::json)),
        Body::Relay(relay) => {
            Box::pin(run_relay(relay, tool, arguments, cx).map_ok(ExactJson::into_datum))
        }
    }
}

async fn run_exactly(
    tool: &Tool,
    arguments: Vec<Datum>,
    cx: &ToolContext,
    terms: Terms<'_>,
) -> Result<ExactJson> {
    match &tool.0.body {
        Body::Planned(planned) => {
            let datum = planned.run(tool, arguments, cx, terms, None).await?;
            Ok(datum.into_exact_json(tool.0.output.as_ref().unwrap_or(Type::any())))
        }
        Body::Handler(_) => Ok(run(tool, arguments, cx, terms).await?.into()),
        Body::Relay(relay) => run_relay(relay, tool, arguments, cx).await,
    }
}

async fn run(
    tool: &Tool,
    arguments: Vec<Datum>,
    cx: &ToolContext,
    terms: Terms<'_>,
) -> Result<Value> {
    match &tool.0.body {
        Body::Planned(planned) => Ok(output_json(
            tool,
            planned.run(tool, arguments, cx, terms, None).await?,
        )),
        Body::Handler(handler) => {
            let call = handler(arguments, tool, cx);
            let reply = match tool.timeout() {
                None => call.await?,
                // Boxed, since a timer is larger than all the rest of this future.
                limit => Box::pin(within(limit, call)).await?,
            };
            require_success(tool.0.success.as_ref(), &reply)?;
            Ok(reply)
        }
        Body::Relay(relay) => Ok(run_relay(relay, tool, arguments, cx).await?.tree),
    }
}

/// A `native` entry that wraps the tool may have given it a time limit and a condition.
fn run_relay<'a>(
    relay: &'a Relay,
    tool: &'a Tool,
    arguments: Vec<Datum>,
    cx: &'a ToolContext,
) -> BoxFuture<'a, Result<ExactJson>> {
    Box::pin(async move {
        let reply = within(tool.timeout(), relay(tool.exact_arguments(arguments), cx)).await?;
        require_success(tool.0.success.as_ref(), &reply.tree)?;
        Ok(reply)
    })
}

/// The JSON of a result of `tool`, with the numbers of its JSON values as they were written.
pub(crate) fn output_text(tool: &Tool, datum: Datum) -> String {
    datum.into_json_text(tool.0.output.as_ref().unwrap_or(Type::any()))
}

fn output_json(tool: &Tool, datum: Datum) -> Value {
    match &tool.0.output {
        Some(output) => datum.into_json(output),
        None => datum.into_json(&Default::default()),
    }
}

/// Applies the `success_condition` of a tool that is not an HTTP request.
pub(crate) fn require_success(success: Option<&Success>, reply: &Value) -> Result<()> {
    let Some(success) = success else {
        return Ok(());
    };
    #[cfg(feature = "conditions")]
    return crate::core::json_path::JsonPath::new(&success.path)?
        .require(reply, success.message.as_deref());
    #[cfg(not(feature = "conditions"))]
    {
        let _ = (success, reply);
        Err(source::feature_is_off("http"))
    }
}
