//! Runs a tool that has passed the gate, and gives its result in the form that the caller wants.

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::{Success, Type};

use super::{AppConnectionRef, Terms, within};
use crate::core::tool::{Body, Relay};
use crate::value::{Datum, ExactJson};
use crate::{Result, Tool, ToolContext};

/// Runs the tool, and gives its result as a datum of its output type.
pub(super) fn run_to_datum<'a>(
    tool: &'a Tool,
    arguments: Vec<Datum>,
    cx: &'a ToolContext,
    terms: Terms<'a>,
    connection: Option<AppConnectionRef<'a>>,
) -> BoxFuture<'a, Result<Datum>> {
    match &tool.0.body {
        Body::Planned(planned) => planned.run(tool, arguments, cx, terms, connection),
        Body::Handler(_) => Box::pin(run_to_json(tool, arguments, cx, terms).map_ok(Datum::json)),
        Body::Relay(relay) => {
            Box::pin(run_relay(relay, tool, arguments, cx, terms).map_ok(ExactJson::into_datum))
        }
    }
}

/// Runs the tool, and gives its result as JSON with its numbers as they were written.
pub(super) async fn run_to_exact_json(
    tool: &Tool,
    arguments: Vec<Datum>,
    cx: &ToolContext,
    terms: Terms<'_>,
) -> Result<ExactJson> {
    match &tool.0.body {
        Body::Planned(planned) => {
            let datum = planned.run(tool, arguments, cx, terms, None).await?;
            Ok(datum.into_exact_json(output_type(tool)))
        }
        Body::Handler(_) => Ok(run_to_json(tool, arguments, cx, terms).await?.into()),
        Body::Relay(relay) => run_relay(relay, tool, arguments, cx, terms).await,
    }
}

/// Runs the tool, and gives its result as a tree, in which a number of more than 64 bits is rounded.
pub(super) async fn run_to_json(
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
                // This is boxed, since a timer is larger than all the rest of this future.
                limit => Box::pin(within(limit, call)).await?,
            };
            require_own_success(tool, &reply)?;
            Ok(reply)
        }
        Body::Relay(relay) => Ok(run_relay(relay, tool, arguments, cx, terms).await?.tree),
    }
}

/// Runs a relay, under the time limit and the condition that a `native` entry around it may have given it.
fn run_relay<'a>(
    relay: &'a Relay,
    tool: &'a Tool,
    arguments: Vec<Datum>,
    cx: &'a ToolContext,
    terms: Terms<'a>,
) -> BoxFuture<'a, Result<ExactJson>> {
    Box::pin(async move {
        let relayed = async {
            let result = relay(tool.exact_arguments(arguments), cx).await;
            // Once it has ended, the calls that it made have said what they may have written.
            terms.effect.set_sent(false);
            result
        };
        let reply = within(tool.timeout(), relayed).await?;
        require_own_success(tool, &reply.tree)?;
        Ok(reply)
    })
}

/// The JSON of a result of `tool`, with the numbers of its JSON values as they were written.
pub(crate) fn output_text(tool: &Tool, datum: Datum) -> String {
    datum.into_json_text(output_type(tool))
}

pub(super) fn output_json(tool: &Tool, datum: Datum) -> Value {
    datum.into_json(output_type(tool))
}

/// Applies the `success_condition` of a tool that is not an HTTP request, to a `reply` of the type `ty`.
pub(crate) fn require_success(success: Option<&Success>, reply: &Value, ty: &Type) -> Result<()> {
    let Some(success) = success else {
        return Ok(());
    };
    #[cfg(feature = "conditions")]
    return crate::core::condition::Condition::new(success)?.require(reply, ty);
    #[cfg(not(feature = "conditions"))]
    {
        let _ = (success, reply, ty);
        Err(super::feature_is_off("http"))
    }
}

/// Applies the `success_condition` that a `native` entry has put on a function or a relay.
pub(crate) fn require_own_success(tool: &Tool, reply: &Value) -> Result<()> {
    require_success(tool.0.success.as_ref(), reply, output_type(tool))
}

fn output_type(tool: &Tool) -> &Type {
    tool.0.output.as_ref().unwrap_or(Type::any())
}
