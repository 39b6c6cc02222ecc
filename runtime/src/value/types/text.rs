//! What the types share: their traits, by way of their text, and the writing of fractions.

use std::fmt;

use serde::de::{self, Visitor};

/// `FromStr`, `Debug`, serde and schemars for a type that has `read` and `Display`, and is named as its `Kind`.
macro_rules! textual {
    ($name:ident) => {
        textual!($name, deserialize_str);
    };
    ($name:ident, $deserialize:ident) => {
        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(text: &str) -> crate::Result<Self> {
                Self::read(text.trim()).ok_or_else(|| {
                    let (text, kind) = (crate::value::clipped(text), toolwright_plan::Kind::$name);
                    crate::Error::invalid_arguments(format_args!("{text:?} is not {kind}"))
                })
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let visitor = super::text::Text(toolwright_plan::Kind::$name);
                let text = if deserializer.is_human_readable() {
                    deserializer.$deserialize(visitor)?
                } else {
                    deserializer.deserialize_str(visitor)?
                };
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let mut schema =
                    toolwright_plan::Type::from(toolwright_plan::Kind::$name).to_schema();
                // This tells a function's decimal from any other string. Models are not shown it.
                if toolwright_plan::Kind::$name == toolwright_plan::Kind::Decimal {
                    schema["format"] = "decimal".into();
                }
                schema.try_into().expect("a type's schema is an object")
            }
        }
    };
}

/// The conversions of typed calls, for a type whose datum is its text.
macro_rules! text_datum {
    ($name:ident) => {
        impl crate::value::IntoDatum for $name {
            fn into_datum(self) -> crate::value::Datum {
                crate::value::Datum::Text(self.to_string())
            }
        }

        impl crate::value::FromDatum for $name {
            fn from_datum(datum: crate::value::Datum) -> crate::Result<Self> {
                let read = if let crate::value::Datum::Text(text) = &datum {
                    Self::read(text)
                } else {
                    None
                };
                read.ok_or_else(|| datum.mismatch::<Self>())
            }
        }
    };
}

pub(super) use {text_datum, textual};

/// Takes a string, or the digits of a number.
pub(super) struct Text(pub toolwright_plan::Kind);

impl Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

/// Writes `.25` for 250,000,000 nanoseconds, and nothing for none.
pub(super) fn write_fraction(out: &mut impl fmt::Write, mut nanoseconds: u32) -> fmt::Result {
    if nanoseconds == 0 {
        return Ok(());
    }
    let mut places = 9;
    while nanoseconds.is_multiple_of(10) {
        (nanoseconds, places) = (nanoseconds / 10, places - 1);
    }
    write!(out, ".{nanoseconds:0places$}")
}
