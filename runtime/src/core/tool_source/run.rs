//! Runs a tool source's call once it has passed the gate, and checks its result.

use serde_json::Value;

use super::ToolSource;
use crate::core::call::within;
use crate::value::{EnforcedSchema, json_length};
use crate::{Error, Limits, Result, ToolContext};

/// A source, with what its calls are held to.
pub(super) struct GuardedSource<S> {
    pub source: S,
    pub read_only: bool,
    /// Whether the tool has a time limit in place of the registry's. That one is applied as it is for any handler.
    pub has_own_timeout: bool,
    pub output: Option<EnforcedSchema>,
}

impl<S: ToolSource> GuardedSource<S> {
    pub async fn run(&self, arguments: Value, cx: &ToolContext) -> Result<Value> {
        let limits = cx.registry().limits();
        let default_timeout = if self.has_own_timeout {
            None
        } else {
            Some(limits.sql_timeout)
        };
        let result = within(default_timeout, self.source.call(arguments, cx)).await?;
        match self.check_result(&result, &limits) {
            Ok(()) => Ok(result),
            Err(error) => Err(self.after_start(error)),
        }
    }

    fn check_result(&self, result: &Value, limits: &Limits) -> Result<()> {
        if json_length(result) > limits.result_bytes {
            return Err(Error::failed(format_args!(
                "the result is over the limit of {} bytes",
                limits.result_bytes
            )));
        }
        let Some(schema) = &self.output else {
            return Ok(());
        };
        schema.check(result).map_err(|fault| {
            Error::failed(format_args!(
                "the result does not match the output schema: {fault}"
            ))
        })
    }

    /// `error` as the end of a call that the source has begun, and in which it may have written.
    fn after_start(&self, error: Error) -> Error {
        if self.read_only {
            error
        } else {
            error.maybe_applied()
        }
    }
}
