//! Which JSON values count as a value of a scalar kind.

use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Number, Value};
use toolwright_plan::{Integer, Kind};

use super::Datum;

/// `value` as a `kind`, or else `value` back. A string is never altered, and a number never loses a digit.
#[inline]
pub(super) fn scalar(value: Value, kind: &Kind) -> Result<Datum, Value> {
    let datum = match (value, kind) {
        (Value::String(text), Kind::String | Kind::Scalar) => Datum::Text(text),
        (Value::String(text), Kind::Enum(variants)) if variants.contains(&text) => Datum::Text(text),
        (Value::Bool(flag), Kind::Boolean | Kind::Scalar) => Datum::Bool(flag),
        (Value::Number(number), Kind::Integer(Integer::I64)) if let Some(whole) = number.as_i64() => {
            Datum::Int(whole)
        }
        (value, kind) => return coerced(&value, kind).ok_or(value),
    };
    Ok(datum)
}

fn coerced(value: &Value, kind: &Kind) -> Option<Datum> {
    let canonical = |text: &str| crate::types::canonical(kind, text).map(Datum::Text);
    match (value, kind) {
        (_, Kind::Integer(width)) => {
            let whole = whole_number(value).filter(|whole| width.range().contains(whole))?;
            i64::try_from(whole).map(Datum::Int).or(u64::try_from(whole).map(Datum::UInt)).ok()
        }
        // A larger number may have been rounded by the client, which is what the string is there to prevent.
        (Value::Number(_), Kind::Digits) => {
            canonical(&whole_number(value).filter(|n| n.abs() < 1 << 53)?.to_string())
        }
        (_, Kind::Float) => float(value).map(Datum::Float),
        (_, Kind::Float32) => {
            float(value).filter(|n| (*n as f32).is_finite() == n.is_finite()).map(Datum::Float)
        }
        (Value::Number(number), Kind::Scalar) => number
            .as_i64()
            .map(Datum::Int)
            .or(number.as_u64().map(Datum::UInt))
            .or(float(value).map(Datum::Float)),
        (Value::String(text), Kind::Boolean) => {
            text.trim().to_ascii_lowercase().parse().ok().map(Datum::Bool)
        }
        (Value::String(text), Kind::Bytes) => STANDARD.decode(text).ok().map(Datum::Bytes),
        (Value::Number(number), Kind::Decimal) if !may_be_rounded(number) => canonical(&number.to_string()),
        (
            Value::String(text),
            Kind::Digits
            | Kind::Decimal
            | Kind::Uuid
            | Kind::Date
            | Kind::Time
            | Kind::TimeTz
            | Kind::DateTime
            | Kind::Timestamp
            | Kind::Interval,
        ) => canonical(text),
        _ => None,
    }
}

/// Whether it has more digits than a float is sure to have kept as they were written.
pub(super) fn may_be_rounded(number: &Number) -> bool {
    let digits = |float: f64| {
        format!("{float:e}").bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count()
    };
    number.as_f64().is_some_and(|float| number.is_f64() && digits(float) > f64::DIGITS as usize)
}

pub(super) fn whole_number(value: &Value) -> Option<i128> {
    // Above 2^53 a float may already have lost the digits that were sent.
    let exact = |n: &f64| n.fract() == 0.0 && n.abs() < 9_007_199_254_740_992.0;
    let written = value.as_number().and_then(Number::as_i128).or_else(|| value.as_str()?.trim().parse().ok());
    written.or_else(|| float(value).filter(exact).map(|n| n as i128))
}

fn float(value: &Value) -> Option<f64> {
    match value.as_str().map(str::trim) {
        None => value.as_f64(),
        // The spellings that results use for what JSON has no number for.
        Some(text @ ("NaN" | "Infinity" | "-Infinity")) => text.parse().ok(),
        Some(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

/// How a number stands to a bound; exactly, where both are integers.
pub(super) fn compare(datum: &Datum, bound: &Number) -> Option<Ordering> {
    let whole = match *datum {
        Datum::Int(n) => i128::from(n),
        Datum::UInt(n) => i128::from(n),
        Datum::Float(n) => return n.partial_cmp(&bound.as_f64()?),
        Datum::Text(ref decimal) => return decimal.parse::<f64>().ok()?.partial_cmp(&bound.as_f64()?),
        _ => return None,
    };
    bound.as_i128().map(|bound| whole.cmp(&bound)).or_else(|| (whole as f64).partial_cmp(&bound.as_f64()?))
}

/// Whether `value` is anything but `false`, `null`, zero or empty.
#[cfg(any(feature = "_json-path", feature = "workflow"))]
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
