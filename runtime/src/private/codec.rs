//! Converts between the application's own types and ours, through `Into` and `TryFrom`, also inside options and lists.

use std::fmt::Display;
use std::marker::PhantomData;

use crate::value::{Datum, FromDatum, IntoDatum};
use crate::{Error, Result};

/// How a field's type relates to the one that it would have without `types`.
pub trait Codec {
    /// The application's.
    type Own;
    /// Ours.
    type Plain;

    /// To ours.
    fn plain(own: Self::Own) -> Self::Plain;

    /// From ours. The error completes "it holds a value that ..".
    fn own(plain: Self::Plain) -> Result<Self::Own, String>;

    /// Whether a workflow's node must not get the input at all, since null would not mean the same.
    fn is_left_out(_: &Self::Own) -> bool {
        false
    }
}

/// A type of ours, as it is.
pub struct Plain<T>(PhantomData<T>);
/// `T`, made of what `C` gives.
pub struct Via<T, C>(PhantomData<(T, C)>);
/// An option of what `C` gives.
pub struct Optional<C>(PhantomData<C>);
/// A list of what `C` gives.
pub struct List<C>(PhantomData<C>);

impl<T> Codec for Plain<T> {
    type Own = T;
    type Plain = T;

    fn plain(own: T) -> T {
        own
    }

    fn own(plain: T) -> Result<T, String> {
        Ok(plain)
    }
}

impl<T: Into<C::Own> + TryFrom<C::Own, Error: Display>, C: Codec> Codec for Via<T, C> {
    type Own = T;
    type Plain = C::Plain;

    fn plain(own: T) -> C::Plain {
        C::plain(own.into())
    }

    fn own(plain: C::Plain) -> Result<T, String> {
        T::try_from(C::own(plain)?)
            .map_err(|why| format!("`{}` refuses: {why}", std::any::type_name::<T>()))
    }
}

impl<C: Codec> Codec for Optional<C> {
    type Own = Option<C::Own>;
    type Plain = Option<C::Plain>;

    fn plain(own: Self::Own) -> Self::Plain {
        own.map(C::plain)
    }

    fn own(plain: Self::Plain) -> Result<Self::Own, String> {
        plain.map(C::own).transpose()
    }
}

impl<C: Codec> Codec for List<C> {
    type Own = Vec<C::Own>;
    type Plain = Vec<C::Plain>;

    fn plain(own: Self::Own) -> Self::Plain {
        own.into_iter().map(C::plain).collect()
    }

    fn own(plain: Self::Plain) -> Result<Self::Own, String> {
        plain.into_iter().map(C::own).collect()
    }
}

/// A parameter with `send_null`: `None` leaves it out, and `Some(None)` sends null.
pub struct SendsNull<C>(PhantomData<C>);

/// The value of such a parameter.
#[derive(serde::Serialize)]
#[serde(transparent)]
pub struct Clearable<T>(Option<Option<T>>);

impl<C: Codec> Codec for SendsNull<C> {
    type Own = Option<Option<C::Own>>;
    type Plain = Clearable<C::Plain>;

    fn plain(own: Self::Own) -> Self::Plain {
        Clearable(own.map(Optional::<C>::plain))
    }

    fn own(plain: Self::Plain) -> Result<Self::Own, String> {
        plain.0.map(Optional::<C>::own).transpose()
    }

    fn is_left_out(own: &Self::Own) -> bool {
        own.is_none()
    }
}

impl<T: IntoDatum> IntoDatum for Clearable<T> {
    fn into_datum(self) -> Datum {
        self.0.map_or(Datum::Null, |given| {
            given.map_or_else(Datum::sent_null, T::into_datum)
        })
    }
}

impl<T: FromDatum> FromDatum for Clearable<T> {
    fn from_datum(datum: Datum) -> Result<Self> {
        if datum == Datum::sent_null() {
            return Ok(Self(Some(None)));
        }
        Ok(Self(Option::<T>::from_datum(datum)?.map(Some)))
    }
}

/// The application's value for the column or argument `name`.
pub fn own_value<C: Codec>(plain: C::Plain, name: &str) -> Result<C::Own> {
    C::own(plain).map_err(|why| Error::failed(format_args!("`{name}` holds a value that {why}")))
}

/// The argument `name` once it has been through the application's type, or that type's refusal.
pub fn through<C: Codec<Plain: FromDatum + IntoDatum>>(datum: Datum, name: &str) -> Result<Datum> {
    let plain = C::Plain::from_datum(datum)
        .map_err(|fault| Error::failed(format_args!("in `{name}`, {}", fault.message())))?;
    let own = own_value::<C>(plain, name)?;
    Ok(C::plain(own).into_datum())
}

/// `open_enumeration!(Status, Other { "paid" => Paid })`: an enum with a variant for the values that it does not know.
#[doc(hidden)]
#[macro_export]
macro_rules! __open_enumeration {
    ($name:ident, $other:ident { $($text:literal => $variant:ident),* }) => {
        $crate::__open_enumeration!(@text $name, $other { $($text => $variant),* });

        impl $crate::__private::Labelled for $name {
            const LABELS: &'static [&'static str] = &[$($text),*];
        }
    };
    // What an API's enum has too.
    (@text $name:ident, $other:ident { $($text:literal => $variant:ident),* }) => {
        impl $name {
            /// The value as JSON and the database write it.
            #[inline]
            pub fn as_str(&self) -> &str {
                match self { $(Self::$variant => $text,)* Self::$other(text) => text }
            }
        }

        impl ::core::convert::From<::std::string::String> for $name {
            #[inline]
            fn from(text: ::std::string::String) -> Self {
                match text.as_str() { $($text => Self::$variant,)* _ => Self::$other(text) }
            }
        }

        impl ::core::convert::From<$name> for ::std::string::String {
            #[inline]
            fn from(value: $name) -> Self {
                value.as_str().to_owned()
            }
        }

        impl ::core::fmt::Display for $name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl $crate::__private::serde::Serialize for $name {
            fn serialize<S: $crate::__private::serde::Serializer>(
                &self,
                serializer: S,
            ) -> ::core::result::Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }
    };
}
