//! Tools that the application or another crate makes while the program runs, from JSON Schemas.

mod run;
mod spec;

use std::sync::Arc;

use serde_json::Value;

use self::run::GuardedSource;
pub use self::spec::ToolSpec;
use crate::{Result, Tool, ToolContext};

/// A kind of tool that toolwright does not have, such as a message queue or an RPC service.
///
/// One value is one tool. [`Tool::from_source`] makes that, and its calls pass the same guards as any other's.
///
/// ```
/// use toolwright::serde_json::{Value, json};
/// use toolwright::{Error, Registry, Result, Tool, ToolContext, ToolSource, ToolSpec};
///
/// /// Looks a key up in a table.
/// struct Lookup {
///     name: String,
///     table: Value,
/// }
///
/// impl ToolSource for Lookup {
///     fn spec(&self) -> ToolSpec {
///         let key = json!({"type": "string"});
///         ToolSpec::new(&self.name, "Looks a key up.")
///             .input_schema(json!({"type": "object", "properties": {"key": key}, "required": ["key"]}))
///             .read_only(true)
///     }
///
///     async fn call(&self, arguments: Value, _: &ToolContext) -> Result<Value> {
///         let key = arguments["key"].as_str().unwrap_or_default();
///         self.table.get(key).cloned().ok_or_else(|| Error::not_found("there is no such key"))
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<()> {
/// let registry = Registry::new();
/// let capitals = Lookup { name: "capital_of".into(), table: json!({"Peru": "Lima"}) };
/// registry.register(Tool::from_source(capitals)?);
/// let reply = registry.call("capital_of", json!({"key": "Peru"}), &ToolContext::new()).await?;
/// assert_eq!(reply, "Lima");
/// # Ok(()) }
/// ```
pub trait ToolSource: Send + Sync + 'static {
    /// The tool's name, schemas and guards. It is asked for once, when the tool is made.
    fn spec(&self) -> ToolSpec;

    /// Carries out one call. `arguments` is an object that fits the input schema.
    ///
    /// The future is dropped when the call times out or is cancelled, so it must not block its thread. An error is
    /// taken to mean that nothing was written, unless it is marked with [`Error::maybe_applied`](crate::Error::maybe_applied).
    fn call(
        &self,
        arguments: Value,
        cx: &ToolContext,
    ) -> impl Future<Output = Result<Value>> + Send;
}

impl Tool {
    /// The tool that `source` carries out.
    ///
    /// It is an error if the source's [`ToolSpec`] has a mistake, or a schema that cannot be enforced.
    pub fn from_source(source: impl ToolSource) -> Result<Self> {
        let spec = source.spec().check()?;
        let guarded = Arc::new(GuardedSource {
            source,
            read_only: spec.signature.read_only,
            has_own_timeout: spec.signature.timeout.is_some(),
            output: spec.enforced_output,
        });
        let tool = Self::dynamic(
            spec.signature,
            spec.input,
            spec.output,
            move |arguments, cx| {
                let guarded = guarded.clone();
                Box::pin(async move { guarded.run(arguments, cx).await })
            },
        );
        Ok(tool.edited(|tool| tool.enforced_input = Some(Arc::new(spec.enforced_input))))
    }

    /// The tool that an async closure carries out, as it would in [`ToolSource::call`].
    ///
    /// It is an error if `spec` has a mistake, or a schema that cannot be enforced.
    ///
    /// ```
    /// use toolwright::{Tool, ToolSpec, serde_json::json};
    ///
    /// let spec = ToolSpec::new("trace_id", "Gives the id of the caller's trace.").read_only(true);
    /// let tool = Tool::from_fn(spec, |_arguments, cx| async move { Ok(json!(cx.trace_id())) })?;
    /// toolwright::Registry::new().register(tool);
    /// # Ok::<(), toolwright::Error>(())
    /// ```
    pub fn from_fn<F, Fut>(spec: ToolSpec, call: F) -> Result<Self>
    where
        F: Fn(Value, ToolContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Value>> + Send,
    {
        Self::from_source(ClosureSource { spec, call })
    }
}

struct ClosureSource<F> {
    spec: ToolSpec,
    call: F,
}

impl<F, Fut> ToolSource for ClosureSource<F>
where
    F: Fn(Value, ToolContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Value>> + Send,
{
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, arguments: Value, cx: &ToolContext) -> Result<Value> {
        (self.call)(arguments, cx.clone()).await
    }
}
