//! The handle of a run that a program has started.

use std::fmt;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;

use super::runs::outcome_of;
use super::start::{self, Starting};
use super::{RunStatus, Runs};
use crate::core::call::{self, Via};
use crate::flow::workflow::{CompiledWorkflow, Outcome};
use crate::value::{Datum, ExactJson, FromDatum};
use crate::{Call, Error, Result, Tool, ToolContext};

/// Makes a program's result of a run's outcome.
type Convert<T> = fn(ExactJson, &Tool) -> Result<T>;

enum Arguments {
    Typed(Vec<Datum>),
    Json(ExactJson),
}

/// A run that is about to start. Awaiting it stores the run, and gives its handle.
#[must_use = "a run does not start until this is awaited"]
pub struct Start<T> {
    tool: Result<Tool>,
    arguments: Arguments,
    cx: ToolContext,
    id: Option<String>,
    convert: Convert<T>,
}

impl<T> Start<T> {
    /// Gives the run this id, in place of a random one.
    ///
    /// While Temporal keeps a run with the id, no second one starts, and the handle is that of the first.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    pub(crate) fn typed(tool: &Tool, values: Vec<Datum>, cx: &ToolContext) -> Self
    where
        T: FromDatum,
    {
        Self {
            tool: Ok(tool.clone()),
            arguments: Arguments::Typed(values),
            cx: cx.clone(),
            id: None,
            convert: |outcome, tool| {
                T::from_datum(start::conformed(outcome, tool)?).map_err(Error::maybe_applied)
            },
        }
    }
}

impl Start<Outcome> {
    /// Starts `tool` as a call by name would.
    pub(crate) fn by_name(tool: Result<Tool>, input: ExactJson, cx: &ToolContext) -> Self {
        let durable = |tool: Tool| {
            if !tool.0.signature.is_durable {
                return Err(Error::invalid_arguments(format_args!(
                    "`{}` is no durable workflow; give its document `durable: true`",
                    tool.name()
                )));
            }
            Ok(tool)
        };
        Self {
            tool: tool.and_then(durable),
            arguments: Arguments::Json(input),
            cx: cx.clone(),
            id: None,
            convert: |outcome, _| Ok(outcome_of(outcome)),
        }
    }
}

impl CompiledWorkflow {
    /// Starts a durable run with these inputs. The workers must have its tools and nodes registered.
    pub fn start(&self, input: serde_json::Value, cx: &ToolContext) -> Start<Outcome> {
        let cx = match &self.0.registry {
            Some(own) => cx.clone().with_registry(&own.guarded_as(cx.registry())),
            None => cx.clone(),
        };
        Start::by_name(self.to_tool(), input.into(), &cx)
    }
}

impl<T: 'static> IntoFuture for Start<T> {
    type Output = Result<Run<T>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let tool = self.tool?;
            let starting = Arc::new(Starting {
                wanted_id: self.id,
                started: OnceLock::new(),
            });
            let cx = self.cx.clone().with_extension(starting.clone());
            match self.arguments {
                Arguments::Typed(values) => {
                    drop(Call::<serde_json::Value>::planned(&tool, values, &cx, None).await?)
                }
                Arguments::Json(input) => {
                    drop(call::exactly(&tool, input, &cx, Via::Program).await?)
                }
            }
            let Some((id, is_new)) = starting.started.get().cloned() else {
                return Err(Error::failed(
                    "a mock has no run to give; test with `call` in place of `start`",
                ));
            };
            Ok(Run {
                id,
                is_new,
                runs: Runs::new(&self.cx)?,
                tool,
                convert: self.convert,
            })
        })
    }
}

/// A durable run. Awaiting it gives its result, however long that takes. Dropping it does not stop the run.
pub struct Run<T> {
    id: String,
    is_new: bool,
    runs: Runs,
    tool: Tool,
    convert: Convert<T>,
}

impl<T> Run<T> {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// False if a run had the [`id`](Start::id) already. This is then that run, with the input that it was given.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// The run as it is now.
    pub async fn status(&self) -> Result<RunStatus> {
        self.runs.status(&self.id).await
    }

    /// Cancels it, as [`Runs::cancel`] does.
    pub async fn cancel(&self) -> Result<()> {
        self.runs.cancel(&self.id).await
    }
}

impl<T: 'static> IntoFuture for Run<T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'static, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let outcome = start::outcome(&self.runs.engine, &self.id).await;
            let result = outcome.and_then(|outcome| (self.convert)(outcome, &self.tool));
            result.map_err(|error| error.in_tool(self.tool.name()))
        })
    }
}

impl<T> fmt::Debug for Start<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Start(..)")
    }
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.id).finish()
    }
}
