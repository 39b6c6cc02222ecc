//! Values from PostgreSQL's binary forms.

use sqlx::TypeInfo;
use sqlx::postgres::PgTypeInfo;

use super::numeric;
use super::wire::{EPOCH_DAYS, EPOCH_NANOSECONDS, Wire, take};
use crate::source::sql::column::widen;
use crate::source::sql::rows::Unreadable;
use crate::types::{Date, Interval, Time, TimeTz, Timestamp, Uuid};
use crate::value::{Datum, IntoDatum};

/// The value, unless its length shows that it takes more than `room` bytes.
pub(super) fn within(room: usize, bytes: &[u8], info: &PgTypeInfo) -> Result<Datum, Unreadable> {
    if bytes.len() > room {
        // Text takes as many bytes as it does here, but a list of small numbers as few as an eighth.
        let is_text = matches!(
            Wire::of(info),
            Some(Wire::Text | Wire::Bytea | Wire::Json | Wire::Jsonb)
        );
        if is_text || bytes.len() / 8 > room {
            return Err(Unreadable::TooLarge);
        }
    }
    Ok(decode(bytes, info)?)
}

/// The value, or else what the bytes are.
fn decode(bytes: &[u8], info: &PgTypeInfo) -> Result<Datum, String> {
    let name = || info.name().to_lowercase();
    match Wire::of(info) {
        None => Err(format!(
            "a value of the unsupported type `{}`; cast it, as in `column::text`",
            name()
        )),
        Some(Wire::Array(item)) => array(bytes, Some(item)),
        Some(Wire::Record) => record(bytes),
        Some(wire) => {
            scalar(bytes, wire).ok_or_else(|| format!("a `{}` that cannot be read", name()))
        }
    }
}

fn scalar(mut bytes: &[u8], wire: Wire) -> Option<Datum> {
    let rest = &mut bytes;
    Some(match wire {
        Wire::Bool => Datum::Bool(take(rest)? != [0]),
        Wire::Int2 => i16::from_be_bytes(take(rest)?).into_datum(),
        Wire::Int4 => int4(rest)?.into_datum(),
        Wire::Int8 => int8(rest)?.into_datum(),
        Wire::Oid => u32::from_be_bytes(take(rest)?).into_datum(),
        Wire::Float4 => Datum::Float(widen(f32::from_be_bytes(take(rest)?))),
        Wire::Float8 => Datum::Float(f64::from_be_bytes(take(rest)?)),
        Wire::Numeric => Datum::Text(numeric::decode(rest)?),
        Wire::Text => Datum::Text(str::from_utf8(rest).ok()?.to_owned()),
        Wire::Bytea => Datum::Bytes(rest.to_vec()),
        Wire::Uuid => Uuid::from_bytes(take(rest)?).into_datum(),
        Wire::Json => Datum::parse_json(str::from_utf8(rest).ok()?).ok()?,
        Wire::Jsonb => Datum::parse_json(str::from_utf8(rest.strip_prefix(&[1])?).ok()?).ok()?,
        Wire::Date => match int4(rest)? {
            i32::MAX => Date::INFINITY.into_datum(),
            i32::MIN => Date::NEG_INFINITY.into_datum(),
            days => Date::from_unix_days(i64::from(days) + EPOCH_DAYS)?.into_datum(),
        },
        Wire::Time => time(rest)?.into_datum(),
        // The server counts offsets to the west.
        Wire::TimeTz => TimeTz::new(time(rest)?, int4(rest)?.checked_neg()?)?.into_datum(),
        Wire::Timestamp => instant(rest)?.local().into_datum(),
        Wire::TimestampTz => instant(rest)?.into_datum(),
        Wire::Interval => {
            let (microseconds, days, months) = (int8(rest)?, int4(rest)?, int4(rest)?);
            Interval::new(months, days, microseconds).into_datum()
        }
        Wire::Void => Datum::Null,
        Wire::Array(_) | Wire::Record | Wire::TaggedArray => return None,
    })
}

fn int4(bytes: &mut &[u8]) -> Option<i32> {
    take(bytes).map(i32::from_be_bytes)
}

fn int8(bytes: &mut &[u8]) -> Option<i64> {
    take(bytes).map(i64::from_be_bytes)
}

fn time(bytes: &mut &[u8]) -> Option<Time> {
    Time::from_nanoseconds(int8(bytes)?.checked_mul(1000)?)
}

fn instant(bytes: &mut &[u8]) -> Option<Timestamp> {
    match int8(bytes)? {
        i64::MAX => Some(Timestamp::INFINITY),
        i64::MIN => Some(Timestamp::NEG_INFINITY),
        microseconds => {
            Timestamp::from_unix_nanoseconds(i128::from(microseconds) * 1000 + EPOCH_NANOSECONDS)
        }
    }
}

const MALFORMED: &str = "an array or a record that cannot be read";
const MAX_DIMENSIONS: i32 = 6;

/// The number of dimensions, a flag, the items' type, each dimension's length and first index, and the items.
fn array(mut bytes: &[u8], item: Option<&PgTypeInfo>) -> Result<Datum, String> {
    let mut next = || int4(&mut bytes).ok_or(MALFORMED);
    let (dimensions, _, oid) = (next()?.min(MAX_DIMENSIONS), next()?, next()?);
    let lengths: Result<Vec<_>, _> = (0..dimensions)
        .map(|_| next().and_then(|length| next().map(|_| length)))
        .collect();
    let read = |bytes: &[u8]| match item {
        Some(item) => decode(bytes, item),
        None => tagged(bytes, oid),
    };
    match lengths?.as_slice() {
        [] => Ok(Datum::List(Vec::new())),
        lengths => items(&mut bytes, lengths, &read),
    }
}

type Reader<'a> = &'a dyn Fn(&[u8]) -> Result<Datum, String>;

fn items(bytes: &mut &[u8], lengths: &[i32], read: Reader) -> Result<Datum, String> {
    match lengths.split_first() {
        Some((length, inner)) => (0..*length)
            .map(|_| items(bytes, inner, read))
            .collect::<Result<_, _>>()
            .map(Datum::List),
        None => member(bytes, read),
    }
}

/// A length, which is negative for NULL, and that many bytes.
fn member(bytes: &mut &[u8], read: Reader) -> Result<Datum, String> {
    match usize::try_from(int4(bytes).ok_or(MALFORMED)?) {
        Ok(length) => read(bytes.split_off(..length).ok_or(MALFORMED)?),
        Err(_) => Ok(Datum::Null),
    }
}

/// The number of fields, and each one's type and value.
fn record(mut bytes: &[u8]) -> Result<Datum, String> {
    let mut values = Vec::new();
    for _ in 0..int4(&mut bytes).ok_or(MALFORMED)? {
        let oid = int4(&mut bytes).ok_or(MALFORMED)?;
        values.push(member(&mut bytes, &|bytes| tagged(bytes, oid))?);
    }
    Ok(Datum::Record(values))
}

/// A value inside a record, of whose type only the number is known.
fn tagged(bytes: &[u8], oid: i32) -> Result<Datum, String> {
    match Wire::built_in(oid.cast_unsigned()) {
        Some(Wire::Record) => record(bytes),
        Some(Wire::TaggedArray) => array(bytes, None),
        Some(wire) => scalar(bytes, wire).ok_or_else(|| MALFORMED.to_owned()),
        None => Err(
            "a record with a field of an unsupported type; cast it, as in `column::text`"
                .to_owned(),
        ),
    }
}
