//! The trait impls of generated structs and enums, as macros that keep the generated file short.

use serde::ser::{Serialize, SerializeStruct};

/// Writes a field that the JSON always has.
pub fn required<S: SerializeStruct>(
    out: &mut S,
    key: &'static str,
    value: &impl Serialize,
) -> Result<(), S::Error> {
    out.serialize_field(key, value)
}

/// Writes a field that is left out when it is absent.
pub fn optional<S: SerializeStruct>(
    out: &mut S,
    key: &'static str,
    value: &Option<impl Serialize>,
) -> Result<(), S::Error> {
    if value.is_some() {
        out.serialize_field(key, value)
    } else {
        out.skip_field(key)
    }
}

/// The value of a field that was read. If it has none, `first_fault` is set.
#[inline]
pub fn noting<T>(read: crate::Result<T>, first_fault: &mut Option<crate::Error>) -> Option<T> {
    match read {
        Ok(value) => Some(value),
        Err(fault) => {
            first_fault.get_or_insert(fault);
            None
        }
    }
}

/// `record!(Row { "Id" => id: i64, "note" as optional => note: Option<String> })`; with `argument` first, also `IntoDatum`.
///
/// A field of the application's own type has `where` and its `Codec` after that type.
#[doc(hidden)]
#[macro_export]
macro_rules! __record {
    (argument $name:ident { $($key:literal $(as $presence:ident)? => $field:ident: $ty:ty $(where $codec:ty)?),* }) => {
        $crate::__record!($name { $($key $(as $presence)? => $field: $ty $(where $codec)?),* });

        impl $crate::__private::IntoDatum for $name {
            #[inline]
            fn into_datum(self) -> $crate::__private::Datum {
                $crate::__private::Datum::Record(::std::vec![$($crate::__private::IntoDatum::into_datum($crate::__record!(@plain self.$field $(, $codec)?))),*])
            }
        }
    };
    (@plain $value:expr) => { $value };
    (@plain $value:expr, $codec:ty) => { <$codec as $crate::__private::codec::Codec>::plain($value) };
    (@shown $value:expr) => { &$value };
    (@shown $value:expr, $codec:ty) => { &$crate::__record!(@plain ::core::clone::Clone::clone(&$value), $codec) };
    (@take $fields:ident, $key:literal) => { $fields.take() };
    (@take $fields:ident, $key:literal, $codec:ty) => {
        $fields.take().and_then(|plain| $crate::__private::codec::own_value::<$codec>(plain, $key))
    };
    // With a `?` after each field, rustc would need gigabytes for a struct of a thousand.
    (@read $fields:ident as $name:ident { $($key:literal => $field:ident $(where $codec:ty)?),* }) => {{
        let mut fault = ::core::option::Option::None;
        let ($($field,)*) = ($($crate::__private::noting($crate::__record!(@take $fields, $key $(, $codec)?), &mut fault),)*);
        match fault {
            ::core::option::Option::None => ::core::result::Result::Ok($name { $($field: $crate::__private::given($field)),* }),
            ::core::option::Option::Some(fault) => ::core::result::Result::Err(fault),
        }
    }};
    (@write) => { $crate::__private::required };
    (@write optional) => { $crate::__private::optional };
    ($name:ident { $($key:literal $(as $presence:ident)? => $field:ident: $ty:ty $(where $codec:ty)?),* }) => {
        $crate::__outputs!($name { $($key => $field: $ty),* });

        impl $crate::__private::FromDatum for $name {
            #[inline]
            fn from_datum(datum: $crate::__private::Datum) -> $crate::Result<Self> {
                let mut fields = $crate::__private::Fields::of(datum)?;
                $crate::__record!(@read fields as $name { $($key => $field $(where $codec)?),* })
            }
        }

        impl $crate::__private::serde::Serialize for $name {
            fn serialize<S: $crate::__private::serde::Serializer>(
                &self,
                serializer: S,
            ) -> ::core::result::Result<S::Ok, S::Error> {
                let mut out = serializer.serialize_struct(::core::stringify!($name), <[&str]>::len(&[$($key),*]))?;
                $($crate::__record!(@write $($presence)?)(&mut out, $key, $crate::__record!(@shown self.$field $(, $codec)?))?;)*
                $crate::__private::serde::ser::SerializeStruct::end(out)
            }
        }
    };
}

/// `enumeration!(Unit { "metric" => Metric })`.
#[doc(hidden)]
#[macro_export]
macro_rules! __enumeration {
    ($name:ident { $($text:literal => $variant:ident),* }) => {
        impl $name {
            /// The value as JSON and the database write it.
            #[inline]
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }

        impl ::core::str::FromStr for $name {
            type Err = $crate::Error;

            #[inline]
            fn from_str(text: &str) -> $crate::Result<Self> {
                match text {
                    $($text => ::core::result::Result::Ok(Self::$variant),)*
                    _ => ::core::result::Result::Err($crate::__private::unknown_variant(text, &[$($text),*])),
                }
            }
        }

        impl ::core::fmt::Display for $name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl $crate::__private::IntoDatum for $name {
            #[inline]
            fn into_datum(self) -> $crate::__private::Datum {
                $crate::__private::Datum::Text(self.as_str().to_owned())
            }
        }

        impl $crate::__private::FromDatum for $name {
            #[inline]
            fn from_datum(datum: $crate::__private::Datum) -> $crate::Result<Self> {
                let text: ::std::string::String = $crate::__private::FromDatum::from_datum(datum)?;
                text.parse().map_err($crate::Error::failed)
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

/// The error of parsing a generated enum.
pub fn unknown_variant(text: &str, values: &[&str]) -> crate::Error {
    let text = crate::value::clipped(text);
    crate::Error::invalid_arguments(format_args!(
        "{text:?} is not one of `{}`",
        values.join("`, `")
    ))
}

/// Makes the builder `$call` a placeholder, and it and the struct `$node` usable in workflows.
#[doc(hidden)]
#[macro_export]
macro_rules! __planned {
    ($placeholder:ident, $node:ident, $call:ident, $wired:ident -> $output:ty { $($key:literal => $field:ident: $ty:ty $(where $codec:ty)?),* }) => {
        impl $crate::__private::Placeholder for $call {
            #[inline]
            fn tool(self) -> $crate::Tool {
                self.arguments.tool()
            }
        }

        impl $crate::__private::Mockable<$node, $output> for $call {
            #[inline]
            fn mock(self, registry: &$crate::Registry, answer: $crate::__private::Answer<$node, $output>) {
                let read = |mut fields: $crate::__private::Fields| {
                    $crate::__record!(@read fields as $node { $($key => $field $(where $codec)?),* })
                };
                $crate::__private::mock_planned(&self.arguments.tool(), registry, read, answer);
            }
        }

        $crate::__wiring!($call, $wired -> $output { $($key => $field: $ty $(where $codec)?),* } $node from $placeholder);
    };
}
