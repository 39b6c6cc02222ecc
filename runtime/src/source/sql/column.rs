//! Holds a value from a database against the type that its column has in the plan.

use toolwright_plan::{Kind, Type};

use crate::types::{DateTime, Decimal, Uuid, canonical};
use crate::value::{Conformer, Datum};

/// `found` as a value of `ty`, or else what it is, in words that leave the value itself out.
#[inline]
pub(super) fn fit(found: Datum, ty: &Type) -> Result<Datum, String> {
    match (&found, &ty.kind) {
        (Datum::Int(number), Kind::Integer(width)) if width.range().contains(&(*number).into()) => {
            Ok(found)
        }
        (Datum::Text(_), Kind::String) | (Datum::Float(_), Kind::Float | Kind::Float32) => {
            Ok(found)
        }
        (Datum::Bool(_), Kind::Boolean) | (Datum::Bytes(_), Kind::Bytes) | (_, Kind::Scalar) => {
            Ok(found)
        }
        (Datum::Text(text), Kind::Decimal) if Decimal::is_canonical(text) => Ok(found),
        (Datum::Null, kind) if ty.nullable || kind.is_dynamic() => Ok(found),
        _ => convert(found, ty),
    }
}

fn convert(found: Datum, ty: &Type) -> Result<Datum, String> {
    let text = |text: &str| canonical(&ty.kind, text).map(Datum::Text);
    let converted = match (found, &ty.kind) {
        (Datum::List(items), Kind::Array(item)) => {
            let items: Result<_, _> = items.into_iter().map(|each| fit(each, item)).collect();
            return items
                .map(Datum::List)
                .map_err(|what| format!("an array with {what}"));
        }
        (Datum::Record(values), Kind::Object(fields)) if values.len() == fields.len() => {
            let values: Result<_, _> = values
                .into_iter()
                .zip(fields)
                .map(|(value, field)| fit(value, &field.ty))
                .collect();
            return values
                .map(Datum::Record)
                .map_err(|what| format!("a record with {what}"));
        }
        // SQLite and MariaDB keep JSON as text.
        (Datum::Text(text), Kind::Any) => {
            return Ok(Datum::parse_json(&text).unwrap_or(Datum::Text(text)));
        }
        (Datum::Text(text), Kind::Array(_) | Kind::Object(_) | Kind::Map(_)) => {
            return nested(
                Datum::parse_json(&text).map_err(|_| "text that is not JSON")?,
                ty,
            );
        }
        (Datum::Bytes(_), Kind::Any) => {
            return Err("bytes; if they are binary JSON, select `json(column)`".into());
        }
        (found, Kind::Any) => return Ok(found),
        (json @ (Datum::Json(_) | Datum::JsonText(_)), _) => return nested(json, ty),
        (found, _) => found,
    };
    let fitted = match (&converted, &ty.kind) {
        (Datum::Int(flag @ (0 | 1)), Kind::Boolean) => Some(Datum::Bool(*flag == 1)),
        (Datum::Bool(flag), Kind::Integer(_)) => Some(Datum::Int((*flag).into())),
        (Datum::Int(number), Kind::Float | Kind::Float32) => {
            exact_float((*number).into(), &ty.kind)
        }
        (Datum::UInt(number), Kind::Float | Kind::Float32) => {
            exact_float((*number).into(), &ty.kind)
        }
        (Datum::UInt(number), Kind::Integer(width)) => width
            .range()
            .contains(&(*number).into())
            .then_some(Datum::UInt(*number)),
        // Not even a whole one: after an overflow, SQLite's `a + 1 - a` is 0.0.
        (Datum::Float(_), Kind::Integer(_)) => None,
        (Datum::Int(number), Kind::Decimal | Kind::Digits) => text(&number.to_string()),
        (Datum::UInt(number), Kind::Decimal | Kind::Digits) => text(&number.to_string()),
        (Datum::Float(number), Kind::Decimal) => text(&number.to_string()),
        (Datum::Bytes(bytes), Kind::Uuid) => bytes[..]
            .try_into()
            .ok()
            .map(|bytes| Datum::Text(Uuid::from_bytes(bytes).to_string())),
        (Datum::Text(label), Kind::Enum(labels)) => {
            (ty.is_open || labels.contains(label)).then(|| converted.clone())
        }
        // SQLite writes an instant in UTC, with no offset.
        (Datum::Text(stored), Kind::Timestamp) => text(stored)
            .or_else(|| Some(Datum::Text(DateTime::read(stored)?.and_utc().to_string()))),
        (Datum::Text(stored), _) => text(stored),
        _ => None,
    };
    fitted.ok_or_else(|| describe(&converted, &ty.kind).to_owned())
}

/// `number` as a float of `kind`, unless that would round it.
fn exact_float(number: i128, kind: &Kind) -> Option<Datum> {
    let float = if *kind == Kind::Float32 {
        f64::from(number as f32)
    } else {
        number as f64
    };
    (float as i128 == number).then_some(Datum::Float(float))
}

/// A JSON value as the type that `columns` declares for it.
fn nested(json: Datum, ty: &Type) -> Result<Datum, String> {
    let fault = |error: crate::Error| {
        error
            .message()
            .split_once(": ")
            .map(|(_, fault)| fault.to_owned())
    };
    Conformer::exact_reply(json.into_exact_json(ty), ty).map_err(|error| {
        format!(
            "JSON of another shape ({})",
            fault(error).unwrap_or_default()
        )
    })
}

fn describe(found: &Datum, wanted: &Kind) -> &'static str {
    match (found, wanted) {
        (Datum::Null, _) => "NULL",
        (Datum::Bool(_), _) => "a boolean",
        (Datum::Int(_) | Datum::UInt(_), Kind::Integer(_)) => "an integer out of range",
        (Datum::Int(_) | Datum::UInt(_), Kind::Boolean) => {
            "an integer out of range; declare it as `integer` under `columns`"
        }
        (Datum::Int(_) | Datum::UInt(_), Kind::Float | Kind::Float32) => {
            "an integer that a float would round; cast the column to an integer, to text or to a float"
        }
        (Datum::Int(_), Kind::String) => {
            "an integer; declare a date that is stored so as `integer` under `columns`"
        }
        (Datum::Float(_), Kind::String) => {
            "a real; declare a date that is stored so as `number` under `columns`"
        }
        (Datum::Int(_) | Datum::UInt(_), _) => "an integer",
        (Datum::Float(_), Kind::Integer(_)) => {
            "a floating-point number; integer arithmetic may have overflowed, or the column needs a cast"
        }
        (Datum::Float(_), _) => "a floating-point number",
        (Datum::Text(_), Kind::Enum(_)) => "other text",
        // SQLite lets any column hold anything.
        (Datum::Text(text), _) if text.is_empty() => {
            "empty text; select `NULLIF(column, '') AS column` in its place"
        }
        (Datum::Text(_), _) => "text; select `CAST(column AS TEXT) AS column` in its place",
        (Datum::Bytes(bytes), Kind::String) if bytes.len() == 16 => {
            "bytes; declare a UUID that is stored so as `{format: uuid}` under `columns`, or select `hex(column)`"
        }
        (Datum::Bytes(_), _) => "bytes; select `hex(column) AS column` in its place",
        (Datum::List(_), _) => "an array",
        (Datum::Record(_) | Datum::Json(_) | Datum::JsonText(_), _) => "JSON",
    }
}

/// The `f64` that is written as `number` is, so that 0.1 does not show as 0.10000000149011612.
pub(super) fn widen(number: f32) -> f64 {
    number
        .to_string()
        .parse()
        .ok()
        .filter(|wide: &f64| *wide as f32 == number)
        .unwrap_or(number.into())
}
