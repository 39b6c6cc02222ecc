//! Runs a `native` entry, which names a Rust function.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use toolwright_plan::Native;

use crate::core::call::{Invocation, Planned, PlannedSource, require_success, within};
use crate::core::resources::Resources;
use crate::core::tool::{Body, Handler};
use crate::value::{Conformer, Datum};
use crate::{Error, Registry, Result, Tool};

pub(crate) struct NativeSource {
    pub native: Native,
    /// Without one, a call only says why it cannot run.
    pub function: Option<Handler>,
}

impl PlannedSource for NativeSource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(async move {
            let native = &self.native;
            let Some(function) = &self.function else {
                return Err(Error::unavailable(format_args!(
                    "this program does not contain the native function `{}::{}`. Call the tool from the program that \
                     does (`toolwright_cli::run` gives it these commands), or serve it with `toolwright mcp --plugin`",
                    native.module.join("::"),
                    native.function
                )));
            };
            // A Rust function has no time limit but its own.
            let reply = within(
                call.tool.timeout(),
                function(call.arguments, call.tool, call.cx),
            )
            .await?;
            require_success(native.success.as_ref(), &reply, &native.output)?;
            Conformer::reply(reply, &native.output)
        })
    }

    fn runs_code(&self) -> bool {
        true
    }

    fn obstacle(&self, _: &Resources, _: &Registry) -> Option<String> {
        let function = &self.native.function;
        self.function.is_none().then(|| {
            format!("neither this program nor a `--plugin` has the native function `{function}`")
        })
    }
}

impl Tool {
    /// The `native` entry that this is, if it has no function to run.
    pub(crate) fn unbound_native(&self) -> Option<&Native> {
        let source = self.source::<NativeSource>()?;
        source.function.is_none().then_some(&source.native)
    }

    /// Whether this program has the function or the feature that its calls need, and Temporal if it is durable.
    #[allow(dead_code, reason = "only optional features offer tools to a model")]
    pub(crate) fn is_in_program(&self, registry: &Registry) -> bool {
        let lacks_temporal = self.0.signature.is_durable && self.obstacle(registry).is_some();
        self.unbound_native().is_none()
            && self.missing_feature(registry).is_none()
            && !lacks_temporal
    }

    /// This unbound `native` entry, run by `function`. Without `params` it takes over that tool's signature.
    pub(crate) fn backed_by(&self, function: &Tool) -> Self {
        let (Some(native), Some(planned)) = (self.unbound_native(), self.planned()) else {
            return self.clone();
        };
        let entry = self.clone().wrapping(function);
        if native.has_params {
            let function = function.clone();
            let handler: Handler = Arc::new(move |arguments, tool, cx| {
                let (function, arguments) =
                    (function.clone(), tool.arguments_json(arguments, true));
                Box::pin(async move { Invocation::forward(&function, arguments, cx).await })
            });
            let source = Box::new(NativeSource {
                native: native.clone(),
                function: Some(handler),
            });
            let planned = Planned {
                source,
                resources: planned.resources.clone(),
            };
            return entry.edited(|tool| tool.body = Body::Planned(Arc::new(planned)));
        }
        let (rate_limits, entry) = (entry.0.rate_limits.clone(), entry.0.signature.clone());
        function.clone().edited(|tool| {
            tool.rate_limits = rate_limits;
            tool.own_name.clone_from(&self.0.own_name);
            tool.success.clone_from(&native.success);
            tool.wraps = Some(function.clone());
            let own = &mut tool.signature;
            own.name = entry.name;
            own.timeout = entry.timeout.or(own.timeout);
            own.read_only |= entry.read_only;
            own.confirm = entry.confirm;
            own.scopes = entry.scopes;
            if !entry.description.is_empty() {
                own.description = entry.description;
            }
            if !entry.tags.is_empty() {
                own.tags = entry.tags;
            }
        })
    }
}
