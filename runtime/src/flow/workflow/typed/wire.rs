//! What a typed node takes for an input, and the options that every typed node has.

use std::marker::PhantomData;

use serde::Serialize;

use super::Output;
use crate::IntoArg;
use crate::flow::workflow::{Input, IntoNode, NodeSpec};

/// What can be wired into an input of type `T`: a constant, an [`Output`] of that type, or an untyped [`Input`].
///
/// `Marker` only keeps the three apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "this input takes `{T}`, not `{Self}`",
    label = "expected `{T}` or `Output<{T}>`"
)]
pub trait Wire<T, Marker> {
    /// The input.
    fn into_input(self) -> Input;
}

pub struct Constant;
pub struct Reference;

#[diagnostic::do_not_recommend]
impl<T: Serialize, V: IntoArg<T>> Wire<T, Constant> for V {
    fn into_input(self) -> Input {
        // What JSON cannot hold becomes null, which `compile` then reports at this input.
        Input::constant(serde_json::to_value(self.into_arg()).unwrap_or_default())
    }
}

macro_rules! references {
    ($($from:ty => $to:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Wire<$to, Reference> for $from {
            fn into_input(self) -> Input {
                self.into()
            }
        }
    )+};
}

references!(Input => T, Output<T> => T, &Output<T> => T, Output<T> => Option<T>, &Output<T> => Option<T>);

/// A placeholder's `.node()` builder, or a generated node struct. Import it for these options.
pub trait TypedNode: Sized {
    /// The type of the node's result.
    type Output;

    /// The node without its types.
    fn into_spec(self) -> NodeSpec;

    /// Skips the node unless `condition` is true. Its result is then null.
    fn when(self, condition: impl Into<Input>) -> Configured<Self::Output> {
        Configured(self.into_spec().when(condition), PhantomData)
    }

    /// Runs the node for each entry of `list`, which its inputs name as [`list.item()`](Output::item).
    fn for_each(self, list: impl Into<Input>) -> Configured<Vec<Self::Output>> {
        Configured(self.into_spec().for_each(list), PhantomData)
    }

    /// Runs the node, or each of its items, again until a condition holds.
    fn repeat(self, repeat: crate::flow::workflow::Repeat) -> Configured<Self::Output> {
        Configured(self.into_spec().repeat(repeat), PhantomData)
    }

    /// Sets the time limit of each attempt.
    fn timeout(self, limit: std::time::Duration) -> Configured<Self::Output> {
        Configured(self.into_spec().timeout(limit), PhantomData)
    }

    /// Tries the node, or each of its items, again after a failure.
    fn retry(self, retry: crate::flow::workflow::Retry) -> Configured<Self::Output> {
        Configured(self.into_spec().retry(retry), PhantomData)
    }

    /// Sets what the run does when the last attempt has failed.
    fn on_error(self, on_error: crate::flow::workflow::OnError) -> Configured<Self::Output> {
        Configured(self.into_spec().on_error(on_error), PhantomData)
    }

    /// Sets whether its text reaches the answer, whatever its type declares.
    fn output(self, is_output: bool) -> Configured<Self::Output> {
        Configured(self.into_spec().output(is_output), PhantomData)
    }
}

/// A typed node whose inputs are all set, with a result of type `T`.
#[derive(Debug)]
#[must_use]
pub struct Configured<T>(NodeSpec, PhantomData<fn() -> T>);

impl<T> TypedNode for Configured<T> {
    type Output = T;

    fn into_spec(self) -> NodeSpec {
        self.0
    }
}

#[diagnostic::do_not_recommend]
impl<N: TypedNode> IntoNode for N {
    type Handle = Output<N::Output>;

    fn into_node(self, name: &str) -> (NodeSpec, Self::Handle) {
        (self.into_spec(), Output::of_node(name))
    }
}
