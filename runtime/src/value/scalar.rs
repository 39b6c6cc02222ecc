//! Makes datums of the scalars that the plan's judge passes.

use serde_json::Value;
use toolwright_plan::Kind;
use toolwright_plan::judge::{self, Digits, Magnitude, Scalar};

use super::Datum;

/// `value` as a `kind`, or else `value` back.
#[inline]
pub(super) fn scalar(value: Value, kind: &Kind) -> Result<Datum, Value> {
    Ok(match judge::scalar(value, kind)? {
        Scalar::Bool(flag) => Datum::Bool(flag),
        Scalar::Int(number) => Datum::Int(number),
        Scalar::UInt(number) => Datum::UInt(number),
        Scalar::Float(number) => Datum::Float(number),
        Scalar::Text(text) => Datum::Text(text),
        Scalar::Formed(text) => Datum::Text(crate::types::canonical(kind, &text).ok_or(text)?),
        Scalar::Bytes(bytes) => Datum::Bytes(bytes),
    })
}

/// What bounds apply to, if `datum` is a number.
#[inline]
pub(super) fn magnitude<'a>(datum: &'a Datum, kind: &Kind) -> Option<Magnitude<'a>> {
    match datum {
        Datum::Int(number) => Some(Magnitude::Whole((*number).into())),
        Datum::UInt(number) => Some(Magnitude::Whole((*number).into())),
        Datum::Float(number) => Some(Magnitude::Float(*number)),
        Datum::Text(text) => Magnitude::of_text(text, kind),
        Datum::Bool(_) if *kind == Kind::Scalar => Some(Magnitude::NONE),
        _ => None,
    }
}

impl Datum {
    /// Its digits, if it is a finite number or the text of one. A float has the fewest that give it back.
    pub(crate) fn digits(&self, kind: &Kind) -> Option<Digits> {
        match self {
            Self::Int(number) => Digits::of(&number.to_string()),
            Self::UInt(number) => Digits::of(&number.to_string()),
            Self::Float(number) if *kind == Kind::Float32 => {
                Digits::of(&(*number as f32).to_string())
            }
            Self::Float(number) => Digits::of(&number.to_string()),
            // A parameter of unknown type can have a decimal too.
            Self::Text(text) => Digits::of(text),
            Self::Json(value) if value.is_number() => Digits::of_json(value),
            _ => None,
        }
    }
}

/// Whether `value` is anything but `false`, `null`, zero or empty.
#[cfg(any(feature = "conditions", feature = "flows"))]
pub(crate) fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
    }
}
