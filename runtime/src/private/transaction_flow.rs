//! What the code beside a `#[flow(transaction)]` calls.

use std::borrow::Cow;

use serde_json::Value;

use super::function::{Shown, call_function_with};
use super::{Connection, Placeholder, database};
use crate::core::call::within;
use crate::source::sql::{Callee, FlowOutline, run_flow_in};
use crate::{Call, Result, Tool, ToolContext};

/// The hidden item of a `#[flow(transaction)]`.
pub trait TransactionFlow {
    /// What the macro has read from it.
    fn outline() -> &'static FlowOutline;
}

/// Calls a function that a flow's body names in capitals. The macro cannot tell whether that is a placeholder, so the
/// inherent methods answer where it is, and those of [`OtherName`] where it is not.
pub struct Named<F>(pub F);

impl<F: Fn() -> P, P: TransactionFlow> Named<F> {
    /// Its outline, since it is a `#[flow(transaction)]`.
    pub fn flow(&self) -> Option<&'static FlowOutline> {
        Some(P::outline())
    }
}

impl<F: Fn() -> P, P: Placeholder> Named<F> {
    /// Its tool, since it is a placeholder.
    pub fn tool(&self) -> Option<Tool> {
        Some(self.0().tool())
    }
}

/// The answers for what is no such thing.
#[allow(missing_docs)]
pub trait OtherName {
    fn flow(&self) -> Option<&'static FlowOutline> {
        None
    }

    fn tool(&self) -> Option<Tool> {
        None
    }
}

impl<F> OtherName for Named<F> {}

/// The callee, from the answers of a [`Named`].
pub fn callee(flow: Option<&'static FlowOutline>, tool: Option<Tool>) -> Callee {
    match (flow, tool) {
        (Some(flow), _) => Callee::Flow(flow),
        (None, Some(tool)) => Callee::Tool(tool),
        (None, None) => Callee::Unknown,
    }
}

/// A typed call of a flow on the application's connection. The rest is as for [`call_function`](super::call_function).
pub fn call_flow_in<'a, A, T, F>(
    (outline, connection): (
        &'static FlowOutline,
        &'a mut impl Connection<database::Unknown>,
    ),
    tool: &'static Tool,
    cx: &'a ToolContext,
    arguments: A,
    show: fn(&A) -> Shown,
    to_json: fn(&T) -> Result<Value>,
    run: fn(A, Cow<'a, ToolContext>, bool) -> F,
) -> Call<'a, T>
where
    A: Send + 'static,
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'a,
{
    let connection = connection.as_flow_connection();
    let start = move |arguments, cx: Cow<'a, ToolContext>, timeout| async move {
        let flow = |cx| within(timeout, run(arguments, Cow::Owned(cx), false));
        run_flow_in(connection, outline, &cx, timeout, flow).await
    };
    call_function_with(tool, cx, arguments, show, to_json, start)
}
