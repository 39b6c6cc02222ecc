//! The one judge of whether a value has a type: for a default at build time, and for an argument at run time.
//!
//! Its callers only walk through lists and objects, since each has its own way to say where a fault is.

mod digits;
pub mod forms;
mod limits;
mod variant;

use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Number, Value};

pub(crate) use self::digits::scale_rule;
pub use self::digits::{Digits, is_non_finite};
pub use self::limits::{Measure, Pattern};
use crate::{Integer, Kind, Type};

/// A value that has passed.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    /// A boolean.
    Bool(bool),
    /// An integer of any width that fits.
    Int(i64),
    /// An integer above `i64::MAX`.
    UInt(u64),
    /// A float.
    Float(f64),
    /// A string or an enum's value.
    Text(String),
    /// A text in one of the [`forms`], as it was written.
    Formed(String),
    /// Binary data.
    Bytes(Vec<u8>),
}

/// `value` as a `kind`, or else `value` back. A string is never altered, and a number never loses a digit.
#[inline]
pub fn scalar(value: Value, kind: &Kind) -> Result<Scalar, Value> {
    let scalar = match (value, kind) {
        (Value::String(text), Kind::String | Kind::Scalar) => Scalar::Text(text),
        (Value::String(text), Kind::Enum(variants)) if variants.contains(&text) => {
            Scalar::Text(text)
        }
        (Value::Bool(flag), Kind::Boolean | Kind::Scalar) => Scalar::Bool(flag),
        (Value::Number(number), Kind::Integer(Integer::I64))
            if let Some(whole) = number.as_i64() =>
        {
            Scalar::Int(whole)
        }
        (value, kind) => return coerced(&value, kind).ok_or(value),
    };
    Ok(scalar)
}

/// Takes what models commonly send in a value's place, such as `"3"` for 3.
fn coerced(value: &Value, kind: &Kind) -> Option<Scalar> {
    let formed = |text: String| forms::fits(kind, &text)?.then_some(Scalar::Formed(text));
    let integer = |whole: i128| {
        i64::try_from(whole)
            .map(Scalar::Int)
            .or(u64::try_from(whole).map(Scalar::UInt))
            .ok()
    };
    match (value, kind) {
        (_, Kind::Integer(width)) => {
            integer(whole_number(value).filter(|whole| width.range().contains(whole))?)
        }
        // A larger number may have been rounded by the client, which is what the string is there to prevent.
        (Value::Number(_), Kind::Digits) => formed(
            whole_number(value)
                .filter(|n| n.abs() < 1 << 53)?
                .to_string(),
        ),
        (_, Kind::Float) => float(value).map(Scalar::Float),
        (_, Kind::Float32) => float(value)
            .filter(|n| (*n as f32).is_finite() == n.is_finite())
            .map(Scalar::Float),
        (Value::Number(number), Kind::Scalar) => match number.as_i128() {
            Some(whole) => integer(whole),
            None => float(value).map(Scalar::Float),
        },
        (Value::String(text), Kind::Boolean) => text
            .trim()
            .to_ascii_lowercase()
            .parse()
            .ok()
            .map(Scalar::Bool),
        (Value::String(text), Kind::Bytes) => STANDARD.decode(text).ok().map(Scalar::Bytes),
        (Value::Number(number), Kind::Decimal) if !may_be_rounded(number) => {
            formed(number.to_string())
        }
        (Value::String(text), _) => formed(text.clone()),
        _ => None,
    }
}

/// Whether it has more digits than a float is sure to have kept as they were written.
pub fn may_be_rounded(number: &Number) -> bool {
    let digits = |float: f64| {
        format!("{float:e}")
            .bytes()
            .take_while(|byte| *byte != b'e')
            .filter(u8::is_ascii_digit)
            .count()
    };
    number
        .as_f64()
        .is_some_and(|float| number.is_f64() && digits(float) > f64::DIGITS as usize)
}

/// The integer that `value` is or spells, if it is exactly one.
pub fn whole_number(value: &Value) -> Option<i128> {
    // Above 2^53 a float may already have lost the digits that were sent.
    let exact = |n: &f64| n.fract() == 0.0 && n.abs() < 9_007_199_254_740_992.0;
    let written = value
        .as_number()
        .and_then(Number::as_i128)
        .or_else(|| value.as_str()?.trim().parse().ok());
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

/// A number, to hold against bounds.
#[derive(Clone, Copy, Debug)]
pub enum Magnitude<'a> {
    /// An integer, which is compared exactly.
    Whole(i128),
    /// The text of a decimal, which is compared exactly too.
    Decimal(&'a str),
    /// Any other.
    Float(f64),
}

impl<'a> Magnitude<'a> {
    /// That of what is no number, and so is within no bound.
    pub const NONE: Self = Self::Float(f64::NAN);

    /// That of a decimal or of a string of digits. Other kinds of text have none.
    ///
    /// A database may read any string for a parameter of unknown type as a number, so each of those has one.
    pub fn of_text(text: &'a str, kind: &Kind) -> Option<Self> {
        match kind {
            Kind::Digits => forms::integer(text.trim()).map(Self::Whole),
            Kind::Decimal | Kind::Scalar => Some(Self::Decimal(text)),
            _ => None,
        }
    }

    /// That of a JSON number.
    pub fn of_number(number: &Number) -> Self {
        number.as_i128().map_or_else(
            || Self::Float(number.as_f64().unwrap_or(f64::NAN)),
            Self::Whole,
        )
    }

    /// How it stands to `bound`. NaN stands nowhere.
    pub fn compare(self, bound: &Number) -> Option<Ordering> {
        match (self, bound.as_i128()) {
            (Self::Whole(whole), Some(bound)) => Some(whole.cmp(&bound)),
            (Self::Whole(whole), None) => (whole as f64).partial_cmp(&bound.as_f64()?),
            (Self::Decimal(text), _) if is_non_finite(text) => {
                Self::Float(text.trim().parse().ok()?).compare(bound)
            }
            (Self::Decimal(text), _) => Digits::compare(text, &bound.to_string()),
            (Self::Float(float), _) => float.partial_cmp(&bound.as_f64()?),
        }
    }

    /// The bound of `ty` that it breaks, in words that follow "must be".
    #[inline]
    pub fn broken_bound(self, ty: &Type) -> Option<String> {
        let holds =
            |bound: &Number, wanted: fn(Ordering) -> bool| self.compare(bound).is_some_and(wanted);
        if let Some(least) = &ty.minimum
            && !holds(least, Ordering::is_ge)
        {
            return Some(format!("at least {least}"));
        }
        if let Some(most) = &ty.maximum
            && !holds(most, Ordering::is_le)
        {
            return Some(format!("at most {most}"));
        }
        if ty.allowed.is_empty() || ty.allowed.iter().any(|one| holds(one, Ordering::is_eq)) {
            return None;
        }
        Some(format!(
            "one of {}",
            ty.allowed
                .iter()
                .map(Number::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        ))
    }
}
