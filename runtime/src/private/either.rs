//! The argument of a builder's method that takes two types: the application's, and the one that is declared.

use super::Probe;
use crate::IntoArg;
use crate::value::{Datum, IntoDatum};

/// A value of one of two types.
pub enum Either<A, B> {
    /// The application's type.
    First(A),
    /// The other.
    Second(B),
}

/// A value that can be passed for an `A` or for a `B`. `Which` only keeps the two apart, and is inferred.
///
/// It could not be inferred if the application's type were an alias of the other, so then only `A` counts.
#[diagnostic::on_unimplemented(
    message = "this argument must be `{A}` or `{B}`, not `{Self}`",
    label = "expected `{A}`"
)]
pub trait IntoEither<A, B, Which, const IS_ALIAS: bool> {
    /// Converts it.
    fn into_arg(self) -> Either<A, B>;
}

impl<T> Probe<Either<T, T>> {
    /// Whether the two types are one, as here. [`OtherType`](super::OtherType) answers for the rest.
    pub const IS_ALIAS: bool = true;
}

/// Marks an argument for the first type.
pub struct First;
/// Marks an argument for the second type.
pub struct Second;

#[diagnostic::do_not_recommend]
impl<A, B, V: IntoArg<A>, const IS_ALIAS: bool> IntoEither<A, B, First, IS_ALIAS> for V {
    fn into_arg(self) -> Either<A, B> {
        Either::First(IntoArg::into_arg(self))
    }
}

#[diagnostic::do_not_recommend]
impl<A, B, V: IntoArg<B>> IntoEither<A, B, Second, false> for V {
    fn into_arg(self) -> Either<A, B> {
        Either::Second(IntoArg::into_arg(self))
    }
}

impl<A: IntoDatum, B: IntoDatum> IntoDatum for Either<A, B> {
    fn into_datum(self) -> Datum {
        match self {
            Self::First(value) => value.into_datum(),
            Self::Second(value) => value.into_datum(),
        }
    }
}
