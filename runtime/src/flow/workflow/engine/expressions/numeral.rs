//! A number of a JSON value inside a template, where a float would not be written as it was, such as `1.10`.
//!
//! It is an object, so that its digits go wherever the template moves it. What computes with it gets its nearest float.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{DynObject, Object, ObjectRepr, ValueKind};

use super::withheld;
use crate::types::Decimal;
use crate::value::Numerals;

#[derive(Debug)]
pub(super) struct Numeral {
    pub text: Arc<str>,
    pub nearest: f64,
    /// Its value, if the float has another.
    long: Option<Decimal>,
}

impl Object for Numeral {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.nearest != 0.0
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        let other = other.downcast_ref::<Self>()?;
        (self.nearest, &self.long).partial_cmp(&(other.nearest, &other.long))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The number that a tree has as `nearest`, beside these `numerals`.
pub(super) fn to_value(nearest: f64, numerals: &Numerals) -> Value {
    let Numerals::Number(text) = numerals else {
        return nearest.into();
    };
    // Written out, the short text 1e-99999 would be very long.
    let long = numerals
        .long_number()
        .filter(|_| nearest != 0.0)
        .and_then(Decimal::read);
    Value::from_object(Numeral {
        text: text.clone(),
        nearest,
        long,
    })
}

pub(super) fn of(value: &Value) -> Option<&Numeral> {
    value.downcast_object_ref()
}

/// The value of a numeral that no float has.
pub(super) fn long(value: &Value) -> Option<&Decimal> {
    of(value)?.long.as_ref()
}

/// The float of a numeral. Any other value stays as it is.
pub(super) fn nearest(value: &Value) -> Value {
    of(value).map_or_else(|| value.clone(), |numeral| numeral.nearest.into())
}

/// Whether `value` is a numeral, or has one at any depth. The caller has paid for looking at all of it.
pub(super) fn occurs_in(value: &Value) -> bool {
    let value = withheld::unwatched(value);
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value
            .try_iter()
            .into_iter()
            .flatten()
            .any(|item| occurs_in(&item)),
        ValueKind::Map => {
            let pairs = value.as_object().and_then(|map| map.try_iter_pairs());
            pairs
                .into_iter()
                .flatten()
                .any(|(_, member)| occurs_in(&member))
        }
        _ => of(value).is_some(),
    }
}
