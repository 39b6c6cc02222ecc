//! The trait impls of generated unions, and of the structs and enums of APIs.

use serde::ser::{Serialize, SerializeMap};

/// Writes a field that the JSON always has.
pub fn required<S: SerializeMap>(
    out: &mut S,
    key: &str,
    value: &impl Serialize,
) -> Result<(), S::Error> {
    out.serialize_entry(key, value)
}

/// Writes a field that is left out when it is absent.
pub fn optional<S: SerializeMap>(
    out: &mut S,
    key: &str,
    value: &Option<impl Serialize>,
) -> Result<(), S::Error> {
    value
        .as_ref()
        .map_or(Ok(()), |value| out.serialize_entry(key, value))
}

/// Writes the members that no other field names.
pub fn rest<S: SerializeMap>(
    out: &mut S,
    _: &str,
    members: impl IntoIterator<Item = (impl Serialize, impl Serialize)>,
) -> Result<(), S::Error> {
    members
        .into_iter()
        .try_for_each(|(key, value)| out.serialize_entry(&key, &value))
}

/// `api_record!(Issue { "id" as required => id: i64 })`, where `required` is a function of this module.
#[doc(hidden)]
#[macro_export]
macro_rules! __api_record {
    ($name:ident { $($key:literal as $presence:ident => $field:ident: $ty:ty),* }) => {
        $crate::__outputs!($name { $($key => $field: $ty),* });

        impl $crate::__private::IntoDatum for $name {
            #[inline]
            fn into_datum(self) -> $crate::__private::Datum {
                $crate::__private::Datum::Record(::std::vec![$($crate::__private::IntoDatum::into_datum(self.$field)),*])
            }
        }

        impl $crate::__private::FromDatum for $name {
            #[inline]
            fn from_datum(datum: $crate::__private::Datum) -> $crate::Result<Self> {
                let mut fields = $crate::__private::Fields::of(datum)?;
                $crate::__record!(@read fields as $name { $($key => $field),* })
            }
        }

        impl $crate::__private::serde::Serialize for $name {
            fn serialize<__S: $crate::__private::serde::Serializer>(
                &self,
                serializer: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                let mut out = serializer.serialize_map(::core::option::Option::None)?;
                $($crate::__private::api::$presence(&mut out, $key, &self.$field)?;)*
                $crate::__private::serde::ser::SerializeMap::end(out)
            }
        }
    };
}

/// `api_enumeration!(State, Other { "open" => Open })`: an open enum that is also an argument and a result.
#[doc(hidden)]
#[macro_export]
macro_rules! __api_enumeration {
    ($name:ident, $other:ident { $($text:literal => $variant:ident),* }) => {
        $crate::__open_enumeration!(@text $name, $other { $($text => $variant),* });

        impl $crate::__private::IntoDatum for $name {
            #[inline]
            fn into_datum(self) -> $crate::__private::Datum {
                $crate::__private::Datum::Text(::core::convert::Into::into(self))
            }
        }

        impl $crate::__private::FromDatum for $name {
            #[inline]
            fn from_datum(datum: $crate::__private::Datum) -> $crate::Result<Self> {
                <::std::string::String as $crate::__private::FromDatum>::from_datum(datum).map(::core::convert::From::from)
            }
        }
    };
}

/// `union!(Label { 0 => String, 1 => Object })`.
#[doc(hidden)]
#[macro_export]
macro_rules! __union {
    ($name:ident { $($index:literal => $variant:ident),* }) => {
        impl $crate::__private::IntoDatum for $name {
            #[inline]
            fn into_datum(self) -> $crate::__private::Datum {
                match self {
                    $(Self::$variant(value) => $crate::__private::Datum::variant($index, $crate::__private::IntoDatum::into_datum(value)),)*
                }
            }
        }

        impl $crate::__private::FromDatum for $name {
            #[inline]
            fn from_datum(datum: $crate::__private::Datum) -> $crate::Result<Self> {
                let mut parts = $crate::__private::Fields::of(datum)?;
                match parts.take::<u32>()? {
                    $($index => parts.take().map(Self::$variant),)*
                    _ => ::core::result::Result::Err($crate::__private::Datum::Null.mismatch::<Self>()),
                }
            }
        }

        impl $crate::__private::serde::Serialize for $name {
            fn serialize<__S: $crate::__private::serde::Serializer>(
                &self,
                serializer: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                match self { $(Self::$variant(value) => $crate::__private::serde::Serialize::serialize(value, serializer),)* }
            }
        }
    };
}
