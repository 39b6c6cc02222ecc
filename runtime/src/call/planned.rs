//! Hands a tool of a plan to its source. A compiled tool and a loaded one both run from here.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;
use toolwright_plan::{Action, Native, Param};

use super::{Effect, Terms, Via, arguments, require_success, within};
use crate::resources::Resources;
use crate::tool::{Body, Handler};
use crate::value::{Conformer, Datum};
use crate::{Error, Limits, Result, Tool, ToolContext};

pub(crate) struct Planned {
    pub action: Action,
    pub resources: Arc<Resources>,
    /// What runs a `native` entry.
    pub function: Option<Handler>,
    #[cfg(feature = "workflow")]
    pub bundled: crate::workflow::bundled::Bundled,
    prepared: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// One call, as a source gets it. The source returns a datum of the type `Tool::output` gives.
///
/// At the time-out, or when the caller leaves, the source's future is dropped: that must stop its work.
#[allow(dead_code, reason = "which parts are read depends on the features")]
pub(crate) struct Invocation<'a> {
    pub params: &'a [Param],
    /// One for each of `params`: checked, with defaults and hidden values filled in.
    pub arguments: Vec<Datum>,
    pub cx: &'a ToolContext,
    pub resources: &'a Arc<Resources>,
    pub limits: &'a Limits,
    pub via: Via,
    pub timeout: Duration,
    /// Whether the tool is known to change nothing.
    pub read_only: bool,
    pub effect: &'a Effect,
    prepared: &'a OnceLock<Box<dyn Any + Send + Sync>>,
}

impl<'a> Invocation<'a> {
    /// What the source works out once for this tool. A failure is not kept, so the next call tries again.
    #[allow(dead_code, reason = "only sources, which are optional, prepare anything")]
    pub(crate) fn prepared<T: Any + Send + Sync>(
        &self,
        prepare: impl FnOnce() -> Result<T>,
    ) -> Result<&'a T> {
        let any = match self.prepared.get() {
            Some(any) => any,
            None => {
                let made = prepare()?;
                self.prepared.get_or_init(|| Box::new(made))
            }
        };
        Ok(any.downcast_ref().expect("a tool has one source, which prepares one type"))
    }

    /// Runs `tool` as a part of a call that the hooks have already seen.
    pub(crate) async fn forward(tool: &Tool, arguments: Value, cx: &ToolContext) -> Result<Value> {
        let limits = cx.registry().limits();
        let (arguments, effect) = (arguments::from_json(tool, arguments, cx, &limits)?, Effect::default());
        let result =
            super::run(tool, arguments, cx, Terms { limits: &limits, via: Via::Program, effect: &effect })
                .await;
        result.map_err(|error| effect.explain(tool, error))
    }
}

impl Planned {
    pub(crate) fn new(action: Action, resources: Arc<Resources>, function: Option<Handler>) -> Self {
        Self {
            action,
            resources,
            function,
            #[cfg(feature = "workflow")]
            bundled: Default::default(),
            prepared: OnceLock::new(),
        }
    }

    pub(super) async fn run(
        &self,
        tool: &Tool,
        arguments: Vec<Datum>,
        cx: &ToolContext,
        terms: Terms<'_>,
    ) -> Result<Datum> {
        let result = self.dispatch(tool, arguments, cx, terms).await?;
        // The other sources test it themselves: a reply as it came, and a statement's result before the commit.
        let success = match &self.action {
            Action::Vector(vector) => vector.success.as_ref(),
            _ => None,
        };
        if let (Some(success), Some(output)) = (success, &tool.0.output) {
            require_success(Some(success), &result.clone().into_json(output))?;
        }
        Ok(result)
    }

    async fn dispatch(
        &self,
        tool: &Tool,
        arguments: Vec<Datum>,
        cx: &ToolContext,
        terms: Terms<'_>,
    ) -> Result<Datum> {
        let Terms { limits, via, effect } = terms;
        let timeout = tool.timeout().unwrap_or(match self.action {
            Action::Http(_) => limits.http_timeout,
            _ => limits.sql_timeout,
        });
        let params = &tool.0.signature.params;
        let (resources, prepared) = (&self.resources, &self.prepared);
        let call = Invocation {
            params,
            arguments,
            cx,
            resources,
            limits,
            via,
            timeout,
            read_only: tool.is_read_only(),
            effect,
            prepared,
        };
        // Each source's future is boxed, so that a call does not pay for the size of the others.
        match &self.action {
            Action::Native(native) => {
                Box::pin(within(tool.timeout(), self.run_native(native, tool, call))).await
            }

            // It keeps the time limit itself, since a lease must be told of a time-out.
            #[cfg(feature = "http")]
            Action::Http(http) => Box::pin(crate::http::run(http, call)).await,
            #[cfg(not(feature = "http"))]
            Action::Http(_) => Err(feature_is_off("http")),

            // It keeps to the time-out itself, so that it can have a server stop before the call returns.
            #[cfg(feature = "_sql")]
            Action::Sql(sql) => Box::pin(crate::sql::run(sql, call)).await,
            #[cfg(not(feature = "_sql"))]
            Action::Sql(_) => Err(feature_is_off("sqlite`, `postgres` or `mysql")),

            // It keeps the time limit itself, which starts once a local model is loaded.
            #[cfg(feature = "vector")]
            Action::Vector(vector) => Box::pin(crate::vector::run(vector, call)).await,
            #[cfg(not(feature = "vector"))]
            Action::Vector(_) => Err(feature_is_off("vector")),

            #[cfg(feature = "mcp")]
            Action::Mcp(mcp) => {
                Box::pin(within(Some(timeout), Box::pin(crate::mcp::client::run(mcp, call)))).await
            }
            #[cfg(not(feature = "mcp"))]
            Action::Mcp(_) => Err(feature_is_off("mcp")),

            #[cfg(feature = "workflow")]
            Action::Workflow(document) => Box::pin(self.bundled.run(document, tool, call)).await,
            #[cfg(not(feature = "workflow"))]
            Action::Workflow(_) => Err(feature_is_off("workflow")),
        }
    }

    async fn run_native(&self, native: &Native, tool: &Tool, call: Invocation<'_>) -> Result<Datum> {
        let Some(function) = &self.function else {
            return Err(Error::unavailable(format_args!(
                "this program does not contain the native function `{}::{}`. Call the tool from the program that \
                 does (`toolwright_cli::run` gives it these commands), or serve it with `toolwright mcp --plugin`",
                native.module.join("::"),
                native.function
            )));
        };
        let reply = function(call.arguments, tool, call.cx).await?;
        require_success(native.success.as_ref(), &reply)?;
        Conformer::reply(reply, &native.output)
    }
}

pub(crate) fn resources_of(tool: &Tool) -> Option<&Arc<Resources>> {
    if let Body::Planned(planned) = &tool.0.body { Some(&planned.resources) } else { None }
}

#[allow(dead_code, reason = "unused when every feature is on")]
pub(crate) fn feature_is_off(feature: &str) -> Error {
    Error::unavailable(format_args!("this program was built without toolwright's feature `{feature}`"))
}
