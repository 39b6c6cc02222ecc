//! The keywords that judge one value alone, without looking into it: its type, its listed values and its limits.

use std::cmp::Ordering;

use serde_json::{Number, Value};
use toolwright_plan::Integer;
use toolwright_plan::judge::{Digits, Magnitude, Measure};

use super::{Fault, Keywords, has_format, list};

pub(super) fn require_type(value: &Value, schema: &Keywords) -> Result<(), Fault> {
    let names = match schema.get("type") {
        Some(Value::Array(names)) => names.as_slice(),
        Some(name) => std::slice::from_ref(name),
        None => return Ok(()),
    };
    let has_type = |name: &Value| match name.as_str().unwrap_or_default() {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    };
    if names.iter().any(has_type) {
        return Ok(());
    }
    let names: Vec<_> = names.iter().filter_map(Value::as_str).collect();
    Err(Fault::of_shape(format!(
        "must be of the type {}",
        names.join(" or ")
    )))
}

pub(super) fn require_listed(value: &Value, schema: &Keywords) -> Result<(), Fault> {
    if let Some(only) = schema.get("const") {
        require_among(value, std::slice::from_ref(only))?;
    }
    require_among(value, list(schema, "enum"))
}

pub(super) fn require_measure(measure: Measure<'_>, schema: &Keywords) -> Result<(), Fault> {
    match measure.broken_keyword(schema) {
        Some(limit) => Err(Fault::of_limit(format!("must {limit}"))),
        None => Ok(()),
    }
}

pub(super) fn require_bounds(magnitude: Magnitude<'_>, schema: &Keywords) -> Result<(), Fault> {
    let bound = |key| schema.get(key).and_then(Value::as_number);
    if let Some(least) =
        bound("minimum").filter(|least| magnitude.compare(least).is_some_and(|it| it.is_lt()))
    {
        return Err(Fault::of_limit(format!("must be at least {least}")));
    }
    if let Some(most) =
        bound("maximum").filter(|most| magnitude.compare(most).is_some_and(|it| it.is_gt()))
    {
        return Err(Fault::of_limit(format!("must be at most {most}")));
    }
    require_measure(Measure::Number(magnitude), schema)
}

pub(super) fn require_number_limits(number: &Number, schema: &Keywords) -> Result<(), Fault> {
    require_bounds(Magnitude::of_number(number), schema)?;
    // serde would make an infinity of it.
    if has_format(schema, "float")
        && number
            .as_f64()
            .is_some_and(|wide| (wide as f32).is_infinite())
    {
        return Err(Fault::of_limit(format!(
            "must be from {:e} to {:e}",
            f32::MIN,
            f32::MAX
        )));
    }
    if schema.contains_key("multipleOf") {
        require_multiple(&number.to_string(), schema)?;
    }
    Ok(())
}

pub(super) fn require_multiple(number: &str, schema: &Keywords) -> Result<(), Fault> {
    match Digits::of(number).and_then(|digits| digits.broken_step(schema)) {
        Some(limit) => Err(Fault::of_limit(format!("must {limit}"))),
        None => Ok(()),
    }
}

/// Holds a number to the range of a format such as `int32`.
pub(super) fn require_width(number: &Number, schema: &Keywords) -> Result<(), Fault> {
    let format = schema.get("format").and_then(Value::as_str);
    let Some(width) = format.and_then(Integer::of_format) else {
        return Ok(());
    };
    let range = width.range();
    // The cast saturates, so a huge float is out of every range.
    let whole = number
        .as_i128()
        .unwrap_or_else(|| number.as_f64().unwrap_or_default() as i128);
    if range.contains(&whole) {
        return Ok(());
    }
    Err(Fault::of_limit(format!(
        "must be from {} to {}",
        range.start(),
        range.end()
    )))
}

/// An empty list allows every value.
fn require_among(value: &Value, allowed: &[Value]) -> Result<(), Fault> {
    let is_same = |one: &Value| match (one, value) {
        // `1` and `1.0` are the same number.
        (Value::Number(one), Value::Number(number)) => {
            Magnitude::of_number(number).compare(one) == Some(Ordering::Equal)
        }
        _ => one == value,
    };
    if allowed.is_empty() || allowed.iter().any(is_same) {
        return Ok(());
    }
    let allowed: Vec<_> = allowed.iter().map(Value::to_string).collect();
    Err(Fault::of_shape(format!("must be {}", allowed.join(" or "))))
}
