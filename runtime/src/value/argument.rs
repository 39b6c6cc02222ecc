//! What a placeholder's named argument accepts.

use serde_json::Value;

/// A value that can be passed for a parameter of type `T`: a `T` or a reference to one, a `&str`
/// for a `String`, an array or slice for a `Vec`, and any of them for an `Option`.
#[diagnostic::on_unimplemented(
    message = "this argument must be `{T}`, not `{Self}`",
    label = "expected `{T}`"
)]
pub trait IntoArg<T> {
    /// Converts it.
    fn into_arg(self) -> T;
}

macro_rules! accept {
    ($([$($generics:tt)*] $from:ty => $to:ty: |$value:ident| $convert:expr;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> IntoArg<$to> for $from {
            #[inline]
            fn into_arg(self) -> $to {
                let $value = self;
                $convert
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> IntoArg<Option<$to>> for $from {
            #[inline]
            fn into_arg(self) -> Option<$to> {
                let $value = self;
                Some($convert)
            }
        }
    )+};
}

accept! {
    [T] T => T: |value| value;
    [T: Clone] &T => T: |value| value.clone();
    [] &str => String: |text| text.to_owned();
    [] &str => std::path::PathBuf: |text| text.into();
    [] &std::path::Path => std::path::PathBuf: |path| path.into();
    [T, const N: usize] [T; N] => Vec<T>: |items| items.into();
    [T: Clone, const N: usize] &[T; N] => Vec<T>: |items| items.to_vec();
    [T: Clone] &[T] => Vec<T>: |items| items.to_vec();
    [const N: usize] [&str; N] => Vec<String>: |items| items.map(str::to_owned).into();
    [] &[&str] => Vec<String>: |items| items.iter().copied().map(str::to_owned).collect();
    [] &str => Value: |text| text.into();
    [] String => Value: |text| text.into();
    [] i64 => Value: |number| number.into();
    [] f64 => Value: |number| number.into();
    [] bool => Value: |flag| flag.into();
}
