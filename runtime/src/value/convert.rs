//! Rust values to and from [`Datum`]s. Generated structs and enums build on these.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use toolwright_plan::Type;

use super::Datum;
use crate::{Error, Result};

/// An argument of a typed call.
pub trait IntoDatum {
    /// Converts it.
    fn into_datum(self) -> Datum;
}

/// A result of a typed call.
pub trait FromDatum: Sized {
    /// Converts it. Sources check values against the plan, so a failure here means the two differ.
    fn from_datum(datum: Datum) -> Result<Self>;
}

impl Datum {
    /// The error for a value that does not have the type that was generated for it.
    pub fn mismatch<T>(&self) -> Error {
        Error::failed(format_args!(
            "a value is no `{}`",
            std::any::type_name::<T>()
        ))
    }
}

/// The fields of a record, to be taken in order.
pub struct Fields(std::vec::IntoIter<Datum>);

impl Fields {
    /// Opens a record.
    pub fn of(datum: Datum) -> Result<Self> {
        match datum {
            Datum::Record(values) => Ok(Self(values.into_iter())),
            other => Err(other.mismatch::<Self>()),
        }
    }

    /// The next field.
    pub fn take<T: FromDatum>(&mut self) -> Result<T> {
        T::from_datum(self.0.next().unwrap_or_default())
    }
}

macro_rules! convert {
    ($ty:ty: $value:ident => $into:expr, $($pattern:pat $(if $guard:expr)? => $from:expr),+) => {
        impl IntoDatum for $ty {
            #[inline]
            fn into_datum(self) -> Datum {
                let $value = self;
                $into
            }
        }

        impl FromDatum for $ty {
            #[inline]
            fn from_datum(datum: Datum) -> Result<Self> {
                match datum {
                    $($pattern $(if $guard)? => Ok($from),)+
                    #[allow(unreachable_patterns)]
                    other => Err(other.mismatch::<Self>()),
                }
            }
        }
    };
}

macro_rules! integers {
    ($($ty:ty),+) => {$(
        convert!($ty: value => Datum::Int(value.into()), Datum::Int(n) if <$ty>::try_from(n).is_ok() => n as $ty);
    )+};
}

integers!(i8, i16, i32, u8, u16, u32);
convert!(i64: value => Datum::Int(value), Datum::Int(n) => n);
convert!(u64: value => Datum::unsigned(value), Datum::Int(n @ 0..) => n as u64, Datum::UInt(n) => n);
convert!(f32: value => Datum::Float(value.into()), Datum::Float(n) => n as f32, Datum::Int(n) => n as f32);
convert!(f64: value => Datum::Float(value), Datum::Float(n) => n, Datum::Int(n) => n as f64);
convert!(bool: value => Datum::Bool(value), Datum::Bool(flag) => flag);
convert!(String: value => Datum::Text(value), Datum::Text(text) => text);
convert!(Value: value => Datum::json(value), any => any.into_json(&Type::default()));

impl IntoDatum for Map<String, Value> {
    fn into_datum(self) -> Datum {
        Datum::json(self.into())
    }
}

impl FromDatum for Map<String, Value> {
    fn from_datum(datum: Datum) -> Result<Self> {
        match Value::from_datum(datum)? {
            Value::Object(object) => Ok(object),
            other => Err(Datum::json(other).mismatch::<Self>()),
        }
    }
}

impl<T: IntoDatum> IntoDatum for Option<T> {
    fn into_datum(self) -> Datum {
        self.map_or(Datum::Null, T::into_datum)
    }
}

impl<T: FromDatum> FromDatum for Option<T> {
    fn from_datum(datum: Datum) -> Result<Self> {
        match datum {
            Datum::Null => Ok(None),
            datum => T::from_datum(datum).map(Some),
        }
    }
}

impl<T: IntoDatum> IntoDatum for Vec<T> {
    fn into_datum(self) -> Datum {
        Datum::List(self.into_iter().map(T::into_datum).collect())
    }
}

impl<T: FromDatum> FromDatum for Vec<T> {
    fn from_datum(datum: Datum) -> Result<Self> {
        let Datum::List(items) = datum else {
            return Err(datum.mismatch::<Self>());
        };
        let mut converted = Vec::with_capacity(items.len());
        for item in items {
            converted.push(T::from_datum(item)?);
        }
        Ok(converted)
    }
}

impl<T: IntoDatum> IntoDatum for Box<T> {
    fn into_datum(self) -> Datum {
        T::into_datum(*self)
    }
}

impl<T: FromDatum> FromDatum for Box<T> {
    fn from_datum(datum: Datum) -> Result<Self> {
        T::from_datum(datum).map(Box::new)
    }
}

impl<T: IntoDatum> IntoDatum for BTreeMap<String, T> {
    fn into_datum(self) -> Datum {
        Datum::List(
            self.into_iter()
                .map(|(key, value)| Datum::entry(key, value.into_datum()))
                .collect(),
        )
    }
}

impl<T: FromDatum> FromDatum for BTreeMap<String, T> {
    fn from_datum(datum: Datum) -> Result<Self> {
        let Datum::List(entries) = datum else {
            return Err(datum.mismatch::<Self>());
        };
        let entry =
            |entry| Fields::of(entry).and_then(|mut parts| Ok((parts.take()?, parts.take()?)));
        entries.into_iter().map(entry).collect()
    }
}
