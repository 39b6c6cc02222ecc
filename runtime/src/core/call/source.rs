//! What the core knows of the built-in sources, which carry out a plan's actions.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::{BoxFuture, join_all};
use serde_json::Value;
use toolwright_plan::{Template, Type};

use super::{Effect, Outlet, Terms, Via, arguments};
use crate::core::mock::PlannedMock;
use crate::core::resources::Resources;
use crate::core::tool::Body;
use crate::value::Datum;
use crate::{Error, Limits, Registry, Result, Tool, ToolContext};

/// Carries out the action of one tool of a plan, whether that was compiled in or loaded.
pub(crate) trait PlannedSource: Any + Send + Sync {
    /// Gives a datum of the tool's output type. It keeps to `call.timeout` itself, and stops its work when dropped.
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>>;

    /// Whether a write may be sent again when nobody knows if it arrived.
    fn is_idempotent(&self) -> bool {
        false
    }

    /// The time limit of a tool that has none of its own.
    fn default_timeout(&self, limits: &Limits) -> Duration {
        limits.sql_timeout
    }

    /// Whether it is a database, which holds what a `serde_json::Value` cannot: NaN, the infinities, and JSON with numbers of any length.
    fn is_database(&self) -> bool {
        false
    }

    /// Whether it takes a JSON argument as [`Datum::JsonText`], with its numbers as the caller wrote them.
    fn keeps_numbers(&self) -> bool {
        self.is_database()
    }

    /// The type of one row, if its result is a list of rows that a caller can stream.
    fn row_type(&self) -> Option<&Type> {
        None
    }

    /// Whether a call runs the application's code, which may call any tool.
    fn runs_code(&self) -> bool {
        false
    }

    /// Whether a call reaches only the application's own data.
    fn is_closed_world(&self) -> bool {
        false
    }

    /// Why no call can succeed in this process. It connects to nothing, since a server that is down may come back.
    #[allow(
        dead_code,
        reason = "only a server, which is optional, leaves such tools out"
    )]
    fn obstacle(&self, _: &Resources, _: &Registry) -> Option<String> {
        None
    }

    /// The feature that its calls need and this program was built without.
    fn missing_feature(&self, _: &Resources, _: &Registry) -> Option<&'static str> {
        None
    }

    /// Asks its server whether the tool is safe to offer. It fails only if that is known not to be so.
    fn vet<'a>(&'a self, _: &'a Resources, _: &'a Registry) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Whether its entry says how long its list may be, so that the list is not cut for a model.
    fn has_own_limit(&self) -> bool {
        false
    }

    /// How a model gets the rest of a list that was cut, if more can be said than for any tool.
    fn way_to_the_rest(&self) -> Option<&'static str> {
        None
    }

    /// The code that the plan has for `error`, which a call of this source has met.
    fn code_for(&self, _error: &Error) -> Option<&str> {
        None
    }

    /// Fails if the tool contradicts the Rust code of this program, and so must not be registered.
    fn verify(&self) -> Result<()> {
        Ok(())
    }
}

/// A database connection or transaction of the application's, on which a typed call can run.
pub(crate) trait AppConnection: Send {
    /// Runs the call on this connection, in place of one from the source's datasource.
    fn run<'a>(
        &'a mut self,
        source: &'a dyn PlannedSource,
        call: Invocation<'a>,
    ) -> BoxFuture<'a, Result<Datum>>;
}

/// The connection that the application has passed to `call_in`, whichever database it leads to.
pub struct AppConnectionRef<'a>(pub(crate) &'a mut (dyn AppConnection + 'static));

/// A tool of a plan.
pub(crate) struct Planned {
    pub source: Box<dyn PlannedSource>,
    pub resources: Arc<Resources>,
}

/// One call, as a source gets it.
#[allow(dead_code, reason = "which parts are read depends on the features")]
pub(crate) struct Invocation<'a> {
    pub tool: &'a Tool,
    /// One for each of the tool's parameters: checked, with defaults and hidden values filled in.
    pub arguments: Vec<Datum>,
    pub cx: &'a ToolContext,
    pub resources: &'a Arc<Resources>,
    pub limits: &'a Limits,
    pub via: Via,
    pub timeout: Duration,
    pub effect: &'a Effect,
    /// Set if the caller wants the rows as they come. Those that the source puts there are left out of its result.
    pub outlet: Option<&'a Arc<Outlet>>,
}

impl<'a> Invocation<'a> {
    #[allow(dead_code, reason = "only sources, which are optional, read them")]
    pub(crate) fn params(&self) -> &'a [toolwright_plan::Param] {
        &self.tool.0.signature.params
    }

    /// Runs `tool` for the entry that wraps it, which has passed the gate with that tool's guards.
    pub(crate) async fn forward(tool: &Tool, arguments: Value, cx: &ToolContext) -> Result<Value> {
        let limits = cx.registry().limits();
        let arguments = arguments::from_json(tool, arguments.into(), cx, &limits)?;
        let effect = Effect::default();
        let terms = Terms {
            limits: &limits,
            via: Via::Program,
            effect: &effect,
            outlet: None,
        };
        super::body::run_to_json(tool, arguments, cx, terms)
            .await
            .map_err(|error| effect.explain(tool, error))
    }
}

impl Planned {
    pub(super) fn run<'a>(
        &'a self,
        tool: &'a Tool,
        arguments: Vec<Datum>,
        cx: &'a ToolContext,
        terms: Terms<'a>,
        connection: Option<AppConnectionRef<'a>>,
    ) -> BoxFuture<'a, Result<Datum>> {
        if let Some(mock) = PlannedMock::find(tool, cx) {
            return Box::pin(async move { mock.answer(tool, arguments) });
        }
        let Terms {
            limits,
            via,
            effect,
            outlet,
        } = terms;
        let timeout = tool
            .timeout()
            .unwrap_or_else(|| self.source.default_timeout(limits));
        let call = Invocation {
            tool,
            arguments,
            cx,
            resources: &self.resources,
            limits,
            via,
            timeout,
            effect,
            outlet,
        };
        match connection {
            Some(connection) => {
                effect.set_provisional();
                connection.0.run(&*self.source, call)
            }
            None => self.source.run(call),
        }
    }
}

impl Tool {
    /// Its source and resources, unless it is Rust code.
    pub(crate) fn planned(&self) -> Option<&Planned> {
        match &self.0.body {
            Body::Planned(planned) => Some(planned),
            Body::Handler(_) | Body::Relay(_) => None,
        }
    }

    /// Whether a call may run the application's code, which may call any tool.
    #[inline]
    pub(crate) fn runs_code(&self) -> bool {
        self.planned()
            .is_none_or(|planned| planned.source.runs_code())
    }

    /// Whether a call may call other tools.
    pub(crate) fn has_steps(&self) -> bool {
        self.0.only_calls_others || self.runs_code()
    }

    /// See [`PlannedSource::missing_feature`].
    pub(crate) fn missing_feature(&self, registry: &Registry) -> Option<&'static str> {
        let planned = self.planned()?;
        planned.source.missing_feature(&planned.resources, registry)
    }

    /// Why no call of it can succeed in this process, if that is known.
    #[allow(dead_code, reason = "only optional features leave such tools out")]
    pub(crate) fn obstacle(&self, registry: &Registry) -> Option<String> {
        if let Some(feature) = self.missing_feature(registry) {
            return Some(feature_is_off(feature).to_string());
        }
        let planned = self.planned()?;
        planned.source.obstacle(&planned.resources, registry)
    }

    /// See [`PlannedSource::is_database`].
    pub(crate) fn is_database(&self) -> bool {
        self.planned()
            .is_some_and(|planned| planned.source.is_database())
    }

    /// See [`PlannedSource::row_type`].
    pub(crate) fn row_type(&self) -> Option<&Type> {
        self.planned()?.source.row_type()
    }

    /// See [`PlannedSource::keeps_numbers`].
    pub(crate) fn keeps_numbers(&self) -> bool {
        match &self.0.body {
            Body::Planned(planned) => planned.source.keeps_numbers(),
            Body::Handler(_) => false,
            Body::Relay(_) => true,
        }
    }

    /// `error` as it leaves this tool: with the code that the plan has for it, and with a new code marked as this tool's.
    pub(super) fn coded(&self, mut error: Error) -> Error {
        // A hook or a mock may pass on the error of another tool.
        if error.tool().is_none()
            && let Some(code) = self.planned().and_then(|own| own.source.code_for(&error))
        {
            error = error.with_code(code);
        }
        error.with_code_owners(&[&self.0.own_name])
    }

    /// Its source, if that is an `S`.
    pub(crate) fn source<S: PlannedSource>(&self) -> Option<&S> {
        let source: &dyn Any = &*self.planned()?.source;
        source.downcast_ref()
    }
}

impl Registry {
    /// Fails if one of its tools is known to be unsafe to offer; see [`PlannedSource::vet`].
    pub(crate) async fn vet(&self) -> Result<()> {
        let tools = self.list();
        let mut checks = Vec::new();
        for tool in &tools {
            if let Some(planned) = tool.planned() {
                let check = planned.source.vet(&planned.resources, self);
                checks.push(check.map_err(|error| error.in_tool(tool.name())));
            }
        }
        join_all(checks).await.into_iter().collect()
    }
}

/// What a source works out at its first call. A failure is not kept, so the next call tries again.
#[allow(
    dead_code,
    reason = "only sources, which are optional, prepare anything"
)]
pub(crate) fn prepare_once<T>(
    cell: &OnceLock<T>,
    prepare: impl FnOnce() -> Result<T>,
) -> Result<&T> {
    if let Some(prepared) = cell.get() {
        return Ok(prepared);
    }
    let prepared = prepare()?;
    Ok(cell.get_or_init(|| prepared))
}

/// Names an environment variable that one of `templates` needs and that is not set.
#[allow(dead_code, reason = "only sources, which are optional, have templates")]
pub(crate) fn unset_variable<'a>(
    templates: impl IntoIterator<Item = &'a Template>,
) -> Option<String> {
    templates
        .into_iter()
        .find_map(|template| Some(template.read_env().err()?.to_string()))
}

#[allow(dead_code, reason = "unused when every feature is on")]
pub(crate) fn feature_is_off(feature: &str) -> Error {
    Error::unavailable(format_args!(
        "this program was built without toolwright's feature `{feature}`"
    ))
}
