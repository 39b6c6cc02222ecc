//! The values of numeric literals and of `+`, `-`, `*`, `/` and `%`.

use super::value::{INTEGERS, REALS, Value, hull};

pub(super) fn literal(text: &str) -> Value {
    let text = text.replace('_', "").to_ascii_lowercase();
    let integer = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
        None => text.parse().ok(),
    };
    match (integer, text.parse::<f64>()) {
        (Some(integer), _) => Value::integers(integer.into(), integer.into()),
        (None, Ok(real)) if real == 0.0 && !text.contains('e') => Value::reals(0.0, 0.0),
        // SQLite's reading of the digits may differ in the last place.
        (None, Ok(real)) if text.contains(['.', 'e']) => {
            Value::reals(real.next_down().next_down(), real.next_up().next_up())
        }
        // Too large for an integer, except after a minus sign.
        _ => Value::NUMBER,
    }
}

fn corners<T: Copy>(a: (T, T), b: (T, T), operation: impl Fn(T, T) -> T) -> [T; 4] {
    [
        operation(a.0, b.0),
        operation(a.0, b.1),
        operation(a.1, b.0),
        operation(a.1, b.1),
    ]
}

fn bounds<T: PartialOrd + Copy>(values: [T; 4]) -> Option<(T, T)> {
    values
        .into_iter()
        .fold(None, |all, value| hull(all, Some((value, value))))
}

fn real_corners(a: (f64, f64), b: (f64, f64), operation: impl Fn(f64, f64) -> f64) -> Value {
    let corners = corners(a, b, operation);
    if corners.iter().any(|corner| corner.is_nan()) {
        return Value::REAL.or_null(true);
    }
    Value {
        real: bounds(corners),
        ..Value::NONE
    }
}

/// Joins the result for two integers with the one for reals, which also stands in when integers overflow.
fn combine(
    a: Value,
    b: Value,
    exact: Option<(i128, i128)>,
    real: impl FnOnce((f64, f64), (f64, f64)) -> Value,
) -> Value {
    let clamp = |bound: i128| bound.clamp(INTEGERS.0, INTEGERS.1);
    let integer = exact.map(|(least, greatest)| (clamp(least), clamp(greatest)));
    let result = Value {
        integer,
        ..Value::NONE
    }
    .or_null(a.null || b.null);
    let always_overflows =
        exact.is_some_and(|(least, greatest)| least > INTEGERS.1 || greatest < INTEGERS.0);
    let is_integral = !always_overflows && !a.has_true_real() && !b.has_true_real();
    match a.as_real().zip(b.as_real()) {
        Some((x, y)) if integer != exact || a.real.is_some() || b.real.is_some() => {
            result.union(real(x, y).real_by_overflow(is_integral))
        }
        _ => result,
    }
}

fn exact(a: Value, b: Value, operation: fn(i128, i128) -> i128) -> Option<(i128, i128)> {
    bounds(corners(a.integer?, b.integer?, operation))
}

fn may_be_zero(number: Value) -> bool {
    number
        .integer
        .is_some_and(|(least, greatest)| least <= 0 && 0 <= greatest)
        || number
            .real
            .is_some_and(|(least, greatest)| least <= 0.0 && 0.0 <= greatest)
}

pub(super) fn add(a: Value, b: Value) -> Value {
    let (a, b) = (a.numeric(), b.numeric());
    combine(a, b, exact(a, b, |x, y| x + y), |x, y| {
        real_corners(x, y, |x, y| x + y)
    })
}

pub(super) fn subtract(a: Value, b: Value) -> Value {
    let (a, b) = (a.numeric(), b.numeric());
    combine(a, b, exact(a, b, |x, y| x - y), |x, y| {
        real_corners(x, y, |x, y| x - y)
    })
}

pub(super) fn multiply(a: Value, b: Value) -> Value {
    let (a, b) = (a.numeric(), b.numeric());
    let zero_times_infinity = |a: Value, b: Value| may_be_zero(a) && b.magnitude().is_infinite();
    combine(a, b, exact(a, b, |x, y| x * y), |x, y| {
        real_corners(x, y, |x, y| x * y)
    })
    .or_null(zero_times_infinity(a, b) || zero_times_infinity(b, a))
}

pub(super) fn divide(a: Value, b: Value) -> Value {
    let (a, b) = (a.numeric(), b.numeric());
    // An integer quotient is at its largest for the divisors next to zero.
    let exact = a.integer.zip(b.integer).and_then(|(x, (least, greatest))| {
        let sides = [(least, greatest.min(-1)), (least.max(1), greatest)];
        let sides = sides.into_iter().filter(|side| side.0 <= side.1);
        sides
            .fold(None, |all, side| {
                hull(all, bounds(corners(x, side, |x, y| x / y)))
            })
            .or(Some((0, 0)))
    });
    let real = |x, y: (f64, f64)| match b.real {
        _ if y.0 > 0.0 || y.1 < 0.0 => real_corners(x, y, |x, y| x / y),
        None => Value::reals(-a.magnitude(), a.magnitude()),
        Some(_) => Value::reals(REALS.0, REALS.1)
            .or_null(a.magnitude().is_infinite() && b.magnitude().is_infinite()),
    };
    combine(a, b, exact, real).or_null(may_be_zero(b))
}

/// `%` works on integers, and gives a real if either side was one.
pub(super) fn remainder(a: Value, b: Value) -> Value {
    let (a, b) = (a.numeric(), b.numeric());
    let Some((least, greatest)) = b.truncated().integer else {
        return Value::NULL;
    };
    let limit = (least.abs().max(greatest.abs()) - 1).max(0);
    let exact = a.integer.and(b.integer).map(|_| (-limit, limit));
    combine(a, b, exact, |_, _| {
        Value::reals(-limit as f64, limit as f64)
    })
    .or_null(may_be_zero(b.truncated()))
}
