//! Runs a `native` entry with `params`: any function, whose signature the generator cannot see.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::function::on_blocking_pool;
use crate::core::tool::Handler;
use crate::value::{Datum, Fields, FromDatum};
use crate::{Error, Result};

/// Generated code that calls the function.
pub(super) type NativeFunction = fn(NativeArguments) -> BoxFuture<'static, Result<Value>>;

/// The arguments, to be taken in order.
pub struct NativeArguments(Fields);

impl NativeArguments {
    /// The next argument, ready for [`pass`].
    pub fn take<T: FromDatum>(&mut self) -> Result<Option<T>> {
        self.0.take().map(Some)
    }
}

/// Boxes the generated call.
pub fn native(
    call: impl Future<Output = Result<Value>> + Send + 'static,
) -> BoxFuture<'static, Result<Value>> {
    Box::pin(call)
}

pub(super) fn handler(function: NativeFunction) -> Handler {
    Arc::new(move |values, _, _| {
        Box::pin(async move {
            let mut call = function(NativeArguments(Fields::of(Datum::Record(values))?));
            // A sync function does all its work in the first poll, so that one is made on the blocking pool.
            let first = move || {
                (
                    call.as_mut().poll(&mut Context::from_waker(Waker::noop())),
                    call,
                )
            };
            match on_blocking_pool(first).await? {
                (Poll::Ready(result), _) => result,
                (Poll::Pending, call) => call.await,
            }
        })
    })
}

/// How the function may take a parameter that the YAML declares as `T`.
#[diagnostic::on_unimplemented(
    message = "tools.yaml declares this parameter as `{T}`, but the function takes `{Self}`",
    label = "`params` are passed in the order in which they are written"
)]
pub trait FromArgument<'a, T>: Sized {
    /// Takes or borrows the value in `slot`; `None` if it does not fit.
    fn from_argument(slot: &'a mut Option<T>) -> Option<Self>;
}

/// The argument `name`, in the form that the function takes.
pub fn pass<'a, T, P: FromArgument<'a, T>>(slot: &'a mut Option<T>, name: &str) -> Result<P> {
    let misfit = || {
        format!(
            "`{name}` is out of the range of `{}`",
            std::any::type_name::<P>()
        )
    };
    P::from_argument(slot).ok_or_else(|| Error::invalid_arguments(misfit()))
}

macro_rules! from_argument {
    ($([$($generics:tt)*] $declared:ty => $taken:ty: |$slot:ident| $convert:expr;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, $($generics)*> FromArgument<'a, $declared> for $taken {
            fn from_argument($slot: &'a mut Option<$declared>) -> Option<Self> {
                $convert
            }
        }
    )+};
}

from_argument! {
    [T] T => T: |slot| slot.take();
    [T] T => &'a T: |slot| slot.as_ref();
    [] String => &'a str: |slot| slot.as_deref();
    [] Option<String> => Option<&'a str>: |slot| slot.as_ref().map(Option::as_deref);
    [T] Vec<T> => &'a [T]: |slot| slot.as_deref();
    [] f64 => f32: |slot| slot.map(|number| number as f32);
}

macro_rules! narrow {
    ($($ty:ty),+) => {from_argument! {$(
        [] i64 => $ty: |slot| slot.take()?.try_into().ok();
        [] Option<i64> => Option<$ty>: |slot| slot.take()?.map(TryInto::try_into).transpose().ok();
    )+}};
}

narrow!(i8, i16, i32, isize, u8, u16, u32, u64, usize);
