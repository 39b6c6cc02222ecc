//! Values from MySQL's binary rows.

use sqlx::mysql::{MySqlRow, MySqlTypeInfo};
use sqlx::{Column, Decode, MySql, Row, TypeInfo};
use toolwright_plan::Kind;

use crate::source::sql::column::widen;
use crate::source::sql::rows::Unreadable;
use crate::types::{Date, DateTime, Decimal, Time};
use crate::value::{Datum, IntoDatum};

pub(super) const CUT_SHORT: &str =
    "a value that the server may have cut short; gather fewer rows, or raise `max_allowed_packet`";

/// Refuses a value that is as long as `max_allowed_packet`, where the server cuts an aggregate with only a warning.
pub(super) fn require_whole(
    row: &MySqlRow,
    index: usize,
    packet_bytes: u64,
) -> Result<(), Unreadable> {
    // It cuts between characters, and MariaDB then closes a JSON array.
    const SLACK: u64 = 4;
    let bytes: &[u8] = row
        .try_get_unchecked::<Option<&[u8]>, _>(index)
        .ok()
        .flatten()
        .unwrap_or_default();
    if (bytes.len() as u64).abs_diff(packet_bytes) <= SLACK {
        return Err(CUT_SHORT.to_owned().into());
    }
    Ok(())
}

/// The value, or else what it is. The session's zone is `offset` seconds east of UTC.
pub(super) fn decode(
    row: &MySqlRow,
    index: usize,
    planned: Option<&Kind>,
    offset: i32,
    room: usize,
) -> Result<Datum, Unreadable> {
    let value = row.try_get_raw(index).map_err(|error| error.to_string())?;
    // Only NULL has no bytes. sqlx's own `is_null` is also true of `0000-00-00`.
    let Ok(bytes) = <&[u8] as Decode<MySql>>::decode(value) else {
        return Ok(Datum::Null);
    };
    // No value that is not text or bytes comes near this length.
    if bytes.len() > room.max(128) {
        return Err(Unreadable::TooLarge);
    }
    let info = row.columns()[index].type_info();
    let decoded = match info.name() {
        "GEOMETRY" | "VECTOR" => Err(format!(
            "a value of the unsupported type `{}`; convert it to text",
            info.name()
        )),
        // Arithmetic with an untyped parameter is described as a float, but has the type that the argument gives it.
        "DECIMAL" if planned == Some(&Kind::Float) => {
            let number = str::from_utf8(bytes)
                .ok()
                .and_then(|text| text.parse().ok());
            number
                .map(Datum::Float)
                .ok_or_else(|| "a `DECIMAL` that is not valid".to_owned())
        }
        name => {
            value_of(bytes, info, offset).ok_or_else(|| format!("a `{name}` that is not valid"))
        }
    };
    Ok(decoded?)
}

fn value_of(bytes: &[u8], info: &MySqlTypeInfo, offset: i32) -> Option<Datum> {
    let text = || str::from_utf8(bytes).ok();
    Some(match info.name() {
        "BOOLEAN" if matches!(bytes, [0 | 1]) => Datum::Bool(bytes == [1]),
        "BOOLEAN" if <u8 as sqlx::Type<MySql>>::compatible(info) => {
            Datum::unsigned(little_endian(bytes))
        }
        "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" => {
            let unused = 64u32
                .checked_sub(8 * bytes.len() as u32)
                .filter(|bits| *bits < 64)?;
            Datum::Int((little_endian(bytes) << unused) as i64 >> unused)
        }
        name if name == "YEAR" || name.ends_with(" UNSIGNED") => {
            Datum::unsigned(little_endian(bytes))
        }
        "BIT" => Datum::unsigned(
            bytes
                .iter()
                .fold(0, |number, byte| number << 8 | u64::from(*byte)),
        ),
        "FLOAT" => Datum::Float(widen(f32::from_le_bytes(bytes.try_into().ok()?))),
        "DOUBLE" => Datum::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
        "DECIMAL" => Datum::Text(Decimal::read(text()?)?.into()),
        "JSON" => Datum::parse_json(text()?).ok()?,
        "DATE" => date_time(bytes)?.date().into_datum(),
        "DATETIME" => date_time(bytes)?.into_datum(),
        "TIMESTAMP" => super::later(date_time(bytes)?, -offset)
            .and_utc()
            .into_datum(),
        "TIME" => time(bytes)?.into_datum(),
        "ENUM" | "SET" => Datum::Text(text()?.to_owned()),
        // The name says "binary" for text with a `_bin` collation too.
        _ if <str as sqlx::Type<MySql>>::compatible(info) => Datum::Text(text()?.to_owned()),
        _ => Datum::Bytes(bytes.to_vec()),
    })
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// What follows the length, with the zeros that the server leaves off the end.
fn padded<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let (mut all, given) = ([0; N], bytes.get(1..)?);
    all.get_mut(..given.len())?.copy_from_slice(given);
    Some(all)
}

fn nanoseconds(hour: u8, minute: u8, second: u8, microseconds: [u8; 4]) -> Option<i64> {
    Some(
        Time::from_hms(hour.into(), minute, second)?.as_nanoseconds()
            + i64::from(u32::from_le_bytes(microseconds)) * 1000,
    )
}

fn date_time(bytes: &[u8]) -> Option<DateTime> {
    let [
        low,
        high,
        month,
        day,
        hour,
        minute,
        second,
        microseconds @ ..,
    ] = padded::<11>(bytes)?;
    let date = match (u16::from_le_bytes([low, high]), month, day) {
        (0, 0, 0) => Date::ZERO,
        (year, ..) => Date::from_ymd(year.into(), month, day)?,
    };
    DateTime::new(
        date,
        Time::from_nanoseconds(nanoseconds(hour, minute, second, microseconds)?)?,
    )
}

fn time(bytes: &[u8]) -> Option<Time> {
    let [
        negative,
        days,
        0,
        0,
        0,
        hour,
        minute,
        second,
        microseconds @ ..,
    ] = padded::<12>(bytes)?
    else {
        return None;
    };
    let length =
        i64::from(days) * 86_400_000_000_000 + nanoseconds(hour, minute, second, microseconds)?;
    Time::from_nanoseconds(if negative == 0 { length } else { -length })
}
