//! Asks what a macro cannot see in tokens: is this type a `Result`, `Serialize`, `JsonSchema`, a future?
//!
//! Each probe is an inherent item that exists only for such types, beside a trait item of the same
//! name for all types. Rust prefers the inherent one.

use std::any::Any;
use std::fmt::Display;
use std::marker::PhantomData;

use schemars::JsonSchema;
use schemars::generate::Contract;
use serde::Serialize;
use serde_json::Value;
use toolwright_plan::Type;

use super::{Categorized, Category, Port};
use crate::{Error, ErrorKind, Result};

/// A type to ask about.
pub struct Probe<T>(pub PhantomData<fn() -> T>);

impl<T, E> Probe<Result<T, E>> {
    /// Yes.
    pub const IS_RESULT: bool = true;

    /// The type of a success.
    pub fn success(self) -> Probe<T> {
        Probe(PhantomData)
    }
}

impl<T: JsonSchema> Probe<T> {
    /// The type as an output.
    pub fn output(self) -> Option<Type> {
        Some(Type::from_result_schema(
            super::function::schema_of::<T>(Contract::Serialize).as_value(),
        ))
    }
}

impl<T: super::Outputs> Probe<T> {
    /// Yes.
    pub const HAS_OUTPUTS: bool = true;

    /// The type's fields.
    pub const OUTPUTS: Option<&'static [Port]> = Some(T::PORTS);
}

impl<T: Categorized> Probe<T> {
    /// The type's category.
    pub const CATEGORY: Category = T::CATEGORY;

    /// Whether an input of the type must have a value.
    pub const NEEDS_VALUE: bool = T::NEEDS_VALUE;
}

/// A value to ask about.
pub struct Probed<T>(pub T);

impl<T, E> Probed<Result<T, E>> {
    /// The function's result as a tool's. toolwright's own error keeps its kind.
    #[inline]
    pub fn into_result(self) -> Result<T>
    where
        E: Display + 'static,
    {
        self.0.map_err(|error| {
            own_error(&error)
                .cloned()
                .unwrap_or_else(|| Error::failed(error))
        })
    }
}

impl<T, E: AsRef<dyn std::error::Error + Send + Sync> + Display + Send + Sync + 'static>
    Probed<Result<T, E>>
{
    /// An error such as anyhow's, with the kind of toolwright's own if that is its cause.
    #[inline]
    pub fn unboxed(self) -> Probed<Result<T>> {
        Probed(self.0.map_err(|error| {
            let outer: &dyn std::error::Error = error.as_ref();
            let mut causes = std::iter::successors(Some(outer), |cause| cause.source());
            match (
                outer.downcast_ref::<Error>(),
                causes.find_map(|cause| cause.downcast_ref::<Error>()),
            ) {
                (Some(own), _) => own.clone(),
                (None, inner) => {
                    let inner = inner.cloned();
                    Error::new(
                        inner.as_ref().map_or(ErrorKind::Failed, Error::kind),
                        &error,
                    )
                    .caused_by(error, inner.as_ref())
                }
            }
        }))
    }
}

impl<T, E: std::error::Error + Send + Sync + 'static> Probed<Result<T, E>> {
    /// An error type of the application's, which is kept as the source.
    #[inline]
    pub fn sourced(self) -> Probed<Result<T>> {
        Probed(self.0.map_err(|error| {
            if let Some(own) = own_error(&error) {
                return own.clone();
            }
            let mut causes = std::iter::successors(error.source(), |cause| cause.source());
            let inner = causes
                .find_map(|cause| cause.downcast_ref::<Error>())
                .cloned();
            let failed = Error::failed(&error);
            failed.caused_by(
                Box::<dyn std::error::Error + Send + Sync>::from(error),
                inner.as_ref(),
            )
        }))
    }
}

fn own_error(error: &dyn Any) -> Option<&Error> {
    error.downcast_ref().or_else(|| {
        error
            .downcast_ref::<Box<dyn std::error::Error>>()?
            .downcast_ref()
    })
}

impl<T: Serialize> Probed<&T> {
    /// Its JSON.
    pub fn shown(self) -> Option<Value> {
        serde_json::to_value(self.0).ok()
    }
}

impl<F: Future> Probed<F> {
    /// The future itself.
    pub fn awaitable(self) -> F {
        self.0
    }
}

/// The answers for every other type.
pub trait OtherType: Sized {
    /// No.
    const IS_RESULT: bool = false;

    /// No.
    const HAS_OUTPUTS: bool = false;

    /// The type names no outputs.
    const OUTPUTS: Option<&'static [Port]> = None;

    /// The type is no `Either` of one type.
    const IS_ALIAS: bool = false;

    /// The type is no generated enum.
    const LABELS: Option<&'static [&'static str]> = None;

    /// Only the type's schema can tell.
    const CATEGORY: Category = Category::Unknown;

    /// The type may be one that takes null.
    const NEEDS_VALUE: bool = false;

    /// The type itself.
    fn success(self) -> Self {
        self
    }

    /// Nothing is known.
    fn output(self) -> Option<Type> {
        None
    }
}

impl<T> OtherType for Probe<T> {}

/// The answers for every other value.
pub trait OtherValue<T>: Sized {
    /// Leaves the value as it is.
    #[inline]
    fn unboxed(self) -> Self {
        self
    }

    /// Leaves the value as it is.
    #[inline]
    fn sourced(self) -> Self {
        self
    }

    /// A success.
    fn into_result(self) -> Result<T>;
    /// It has no JSON.
    fn shown(self) -> Option<Value> {
        None
    }
    /// A future that is ready.
    fn awaitable(self) -> std::future::Ready<T>;
}

impl<T> OtherValue<T> for Probed<T> {
    #[inline]
    fn into_result(self) -> Result<T> {
        Ok(self.0)
    }

    fn awaitable(self) -> std::future::Ready<T> {
        std::future::ready(self.0)
    }
}

/// Carries [`Probe::IS_RESULT`] into a type.
pub struct Returns<const IS_RESULT: bool>;

/// The type of a success of `R`.
pub trait Success<R> {
    /// `T` for `Result<T, E>`, else `R`.
    type Ok;
}

impl<R> Success<R> for Returns<false> {
    type Ok = R;
}

impl<T, E> Success<Result<T, E>> for Returns<true> {
    type Ok = T;
}
