//! A decimal inside a template, and exact arithmetic on it. In JSON it is a string, which only its type tells from text.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use bigdecimal::{BigDecimal, RoundingMode, Signed, Zero};
use minijinja::value::{DynObject, Object, ObjectRepr, Serde};
use minijinja::{Error, State, Value};
use serde_json::{Number, Value as Json};
use toolwright_plan::Kind;
use toolwright_plan::judge::may_be_rounded;

use super::numeral;
use super::template::invalid;
use crate::types::Decimal;
use crate::value::Numerals;

/// The most digits of an operand or a result. Without it, a loop that squares a number would never end.
pub(super) const MOST_DIGITS: usize = 1000;
/// The places that a quotient is rounded to, unless its dividend has more.
const QUOTIENT_PLACES: i64 = 20;
const DIGITS_PER_FUEL: usize = 8;

#[derive(Debug)]
struct Exact(Decimal);

impl Object for Exact {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0 != Decimal::default()
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.0.cmp(&other.downcast_ref::<Self>()?.0))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

pub(super) fn to_value(decimal: Decimal) -> Value {
    Value::from_object(Exact(decimal))
}

/// `value` as a decimal, if it is one.
pub(super) fn of(value: &Value) -> Option<&Decimal> {
    value.downcast_object_ref::<Exact>().map(|exact| &exact.0)
}

/// The finite number that a string spells.
pub(super) fn spelled(value: &Value) -> Option<Decimal> {
    let text = value.as_str()?.trim();
    // An exponent would make a short text long.
    let is_plain = text.len() <= MOST_DIGITS && !text.contains(|c: char| c.is_ascii_alphabetic());
    if is_plain { Decimal::read(text) } else { None }
}

/// Any number, or a string that spells one, as a decimal.
pub(super) fn converted(value: &Value) -> Option<Decimal> {
    if let Some(decimal) = of(value).or(numeral::long(value)) {
        return Some(decimal.clone());
    }
    let value = &numeral::nearest(value);
    if value.is_integer() {
        return Decimal::read(&value.to_string());
    }
    if value.is_number() {
        return of_float(f64::try_from(value.clone()).ok()?);
    }
    spelled(value)
}

/// The 15 digits that a float is sure of, as in PostgreSQL's cast. So `1 - 0.9` is 0.1, and not 0.09999999999999998.
pub(super) fn of_float(float: f64) -> Option<Decimal> {
    // JSON has widened an `f32` of 19.99 to 19.989999771118164. No other float that long is exactly an `f32`.
    let narrow = float as f32;
    if f64::from(narrow) == float
        && float.fract() != 0.0
        && Number::from_f64(float).is_some_and(|number| may_be_rounded(&number))
    {
        return Decimal::read(&narrow.to_string());
    }
    let digits = format!("{float:.precision$e}", precision = f64::DIGITS as usize - 1);
    let shortest: f64 = digits.parse().ok()?;
    Decimal::read(&shortest.to_string())
}

/// `json` for a template, with a decimal wherever its type has one, and with its `numerals`.
pub(super) fn typed(json: &Json, numerals: &Numerals, kind: &Kind) -> Value {
    match (json, kind) {
        (_, Kind::Named(named)) => typed(json, numerals, &named.definition().ty().kind),
        (Json::String(text), Kind::Decimal) => {
            Decimal::read(text).map_or_else(|| text.into(), to_value)
        }
        (Json::Number(number), _) if !numerals.is_none() => {
            numeral::to_value(number.as_f64().unwrap_or_default(), numerals)
        }
        (Json::Array(items), _) if matches!(kind, Kind::Array(_)) || !numerals.is_none() => items
            .iter()
            .enumerate()
            .map(|(index, json)| typed(json, numerals.item(index), kind.of_item()))
            .collect(),
        (Json::Object(members), _)
            if matches!(kind, Kind::Object(_) | Kind::Map(_)) || !numerals.is_none() =>
        {
            let member = |(key, json): (&String, _)| {
                (
                    Value::from(key),
                    typed(json, numerals.member(key), kind.of_member(key)),
                )
            };
            Value::from_pairs(members.iter().map(member))
        }
        _ => Serde(json).into(),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `//`, which rounds down.
    DivideWhole,
    /// `%`, which has the sign of the divisor.
    Remainder,
}

/// `left operator right`. The result has the places that SQL would give it.
pub(super) fn apply(
    state: &State<'_, '_>,
    operator: Operator,
    left: &Decimal,
    right: &Decimal,
) -> Result<Decimal, Error> {
    let (a, b) = (operand(state, left)?, operand(state, right)?);
    let (a_places, b_places) = (i64::from(left.scale()), i64::from(right.scale()));
    let places = a_places.max(b_places);
    let (number, places) = match operator {
        Operator::Add => (a + b, places),
        Operator::Subtract => (a - b, places),
        Operator::Multiply => (a * b, a_places + b_places),
        _ if b.is_zero() => return Err(invalid("a decimal is divided by zero".into())),
        Operator::Divide => {
            let quotient = quotient(&a, &b, a_places.max(QUOTIENT_PLACES)).normalized();
            let places = quotient.fractional_digit_count().max(a_places);
            (quotient, places)
        }
        Operator::DivideWhole => (quotient(&(&a - remainder(&a, &b)), &b, 0), 0),
        Operator::Remainder => (remainder(&a, &b), places),
    };
    result(&number, places)
}

/// With `places` below zero it rounds to tens, hundreds and so on.
pub(super) fn round(
    state: &State<'_, '_>,
    decimal: &Decimal,
    places: i64,
    mode: RoundingMode,
) -> Result<Decimal, Error> {
    if places.unsigned_abs() > MOST_DIGITS as u64 {
        return Err(too_long());
    }
    state.consume_fuel(places.unsigned_abs() / DIGITS_PER_FUEL as u64)?;
    result(
        &operand(state, decimal)?.with_scale_round(places, mode),
        places.max(0),
    )
}

/// `a / b`, with a half rounded away from zero. The library's own `/` has a precision that a build can change.
fn quotient(a: &BigDecimal, b: &BigDecimal, places: i64) -> BigDecimal {
    let (divisor, divisor_places) = b.as_bigint_and_exponent();
    // One digit more than is kept tells whether the rest is a half or more.
    let (dividend, _) = a
        .with_scale(divisor_places + places + 1)
        .into_bigint_and_exponent();
    BigDecimal::new(dividend / divisor, places + 1).with_scale_round(places, RoundingMode::HalfUp)
}

fn remainder(a: &BigDecimal, b: &BigDecimal) -> BigDecimal {
    let rest = a % b;
    if !rest.is_zero() && rest.is_negative() != b.is_negative() {
        rest + b
    } else {
        rest
    }
}

fn operand(state: &State<'_, '_>, decimal: &Decimal) -> Result<BigDecimal, Error> {
    let text = decimal.as_str();
    if text.len() > MOST_DIGITS {
        return Err(too_long());
    }
    state.consume_fuel(1 + (text.len() / DIGITS_PER_FUEL) as u64)?;
    text.parse()
        .map_err(|_| invalid(format!("there is no arithmetic on the decimal {text}")))
}

fn result(number: &BigDecimal, places: i64) -> Result<Decimal, Error> {
    let text = number.with_scale(places).to_plain_string();
    Decimal::read(&text)
        .filter(|_| text.len() <= MOST_DIGITS)
        .ok_or_else(too_long)
}

fn too_long() -> Error {
    invalid(format!(
        "a decimal is past the limit of {MOST_DIGITS} digits; `round` it"
    ))
}
