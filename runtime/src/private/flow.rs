//! What the body of a `#[flow]` calls.

use std::marker::PhantomData;

use serde_json::Value;

use super::{Set, Unset};
use crate::core::call::{Via, by_name};
use crate::{Call, IntoArg, ToolContext};

/// The context that a flow passes on.
pub fn flow_context(cx: &ToolContext) -> ToolContext {
    cx.clone().for_flow()
}

/// Takes a reference to a context, however many references deep, without a lint at the user's call.
#[inline]
pub fn context(cx: &ToolContext) -> &ToolContext {
    cx
}

/// Calls a tool of the context's registry by name: `TOOL().action("get_user").params(json!({"id": 7}))`.
///
/// In a `#[flow]` it is written `TOOL(action = .., params = ..)`, and needs no import.
#[allow(non_snake_case)]
pub fn TOOL() -> ToolCall {
    ToolCall {
        action: String::new(),
        params: Value::Null,
        state: PhantomData,
    }
}

/// The arguments of [`TOOL`], as they are given.
#[must_use]
pub struct ToolCall<Action = Unset, Params = Unset> {
    action: String,
    params: Value,
    state: PhantomData<(Action, Params)>,
}

#[diagnostic::on_unimplemented(
    message = "missing argument `action`",
    label = "give `action` before this call"
)]
pub trait HasAction {}

#[diagnostic::do_not_recommend]
impl HasAction for Set {}

#[diagnostic::on_unimplemented(
    message = "this argument is given twice",
    label = "given again here"
)]
pub trait NotYetGiven {}

#[diagnostic::do_not_recommend]
impl NotYetGiven for Unset {}

impl<Action, Params> ToolCall<Action, Params> {
    /// The tool's name.
    pub fn action(self, name: impl IntoArg<String>) -> ToolCall<Set, Params>
    where
        Action: NotYetGiven,
    {
        ToolCall {
            action: name.into_arg(),
            params: self.params,
            state: PhantomData,
        }
    }

    /// Its arguments, as a JSON object.
    pub fn params(self, arguments: impl IntoArg<Value>) -> ToolCall<Action, Set>
    where
        Params: NotYetGiven,
    {
        ToolCall {
            action: self.action,
            params: arguments.into_arg(),
            state: PhantomData,
        }
    }

    /// Runs the tool. Like any typed call, it gets every row.
    pub fn call(self, cx: &ToolContext) -> Call<'_, Value>
    where
        Action: HasAction,
    {
        let Self { action, params, .. } = self;
        Call::new(async move {
            by_name(&cx.registry().find(&action, cx)?, params, cx, Via::Program).await
        })
    }
}
