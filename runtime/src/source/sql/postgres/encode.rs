//! Arguments in the binary form of whichever type the server wants for them.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgTypeInfo};
use sqlx::{Encode, Postgres, TypeInfo};
use toolwright_plan::judge::is_non_finite;
use toolwright_plan::{Integer, Kind, MarkerType, Type};

use super::numeric;
use super::wire::{EPOCH_DAYS, EPOCH_NANOSECONDS, Wire};
use crate::Result;
use crate::source::sql::request::Argument;
use crate::types::{Date, DateTime, Interval, Time, TimeTz, Timestamp, Uuid};
use crate::value::{Conformer, Datum};

/// In place of a parameter's type, this leaves it to the server to infer one.
const INFERRED: PgTypeInfo = PgTypeInfo::with_oid(Oid(0));
const TEXT: u32 = 25;

pub(super) struct Encoded {
    info: PgTypeInfo,
    /// `None` is NULL.
    bytes: Option<Vec<u8>>,
}

impl Encoded {
    pub fn new(argument: &Argument, info: &PgTypeInfo) -> Result<Self> {
        let mut bytes = Vec::new();
        let is_null = write(argument, info, info.name(), &mut bytes)?.is_null();
        Ok(Self {
            info: info.clone(),
            bytes: (!is_null).then_some(bytes),
        })
    }

    /// In the form of `ty`, of which the server is not told. The statement must check that it infers the same.
    pub fn planned(argument: &Argument, ty: &MarkerType) -> Result<Self> {
        if *argument.datum == Datum::Null {
            return Ok(Self {
                info: INFERRED,
                bytes: None,
            });
        }
        let (info, mut bytes) = (
            PgTypeInfo::with_oid(Oid(ty.oid.unwrap_or(TEXT))),
            Vec::new(),
        );
        if ty.is_array {
            array(argument, &info, &ty.name, &mut bytes)?;
        } else {
            let _ = write(argument, &info, &ty.name, &mut bytes)?;
        }
        Ok(Self {
            info: INFERRED,
            bytes: Some(bytes),
        })
    }
}

impl sqlx::Type<Postgres> for Encoded {
    fn type_info() -> PgTypeInfo {
        <[u8] as sqlx::Type<Postgres>>::type_info()
    }
}

impl Encode<'_, Postgres> for Encoded {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Ok(self.bytes.as_ref().map_or(IsNull::Yes, |bytes| {
            buffer.extend_from_slice(bytes);
            IsNull::No
        }))
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(self.info.clone())
    }
}

/// `type_name` is for messages.
fn write(
    argument: &Argument,
    info: &PgTypeInfo,
    type_name: &str,
    out: &mut Vec<u8>,
) -> Result<IsNull> {
    if *argument.datum == Datum::Null {
        return Ok(IsNull::Yes);
    }
    let name = || type_name.to_lowercase();
    let Some(wire) = Wire::of(info) else {
        let (param, name) = (argument.name, name());
        return Err(crate::Error::failed(format_args!(
            "`{param}` has the unsupported type `{name}`; cast it, as in `:{param}::text::{name}`"
        )));
    };
    match (wire, argument.datum) {
        (Wire::Array(item), _) => array(argument, item, item.name(), out)?,
        (Wire::Text, Datum::Text(text)) if text.contains('\0') => {
            return Err(argument.refused("holds a NUL character, which PostgreSQL's text cannot"));
        }
        (Wire::Text, Datum::Text(text)) => out.extend(text.bytes()),
        (Wire::Text, _) => out.extend(argument.json().bytes()),
        (Wire::Json | Wire::Jsonb, datum) => {
            out.extend((wire == Wire::Jsonb).then_some(1));
            // A parameter of unknown type cannot be an object or an array, except as the text of one.
            match datum {
                Datum::Text(text) if argument.ty.kind == Kind::Scalar && is_nested_json(text) => {
                    out.extend(text.bytes())
                }
                _ => out.extend(argument.json().bytes()),
            }
        }
        _ => {
            let kind = kind(wire);
            if matches!(kind, Kind::Decimal | Kind::Float) && is_unannounced_non_finite(argument) {
                return Err(argument.refused("must be a finite number"));
            }
            // Only a decimal that was checked as one is in the form that its encoder trusts.
            let is_ready = wire != Wire::Numeric || argument.ty.kind == Kind::Decimal;
            let direct = if is_ready {
                scalar(argument.datum, wire, out)
            } else {
                None
            };
            direct
                .or_else(|| scalar(&coerce(argument, kind.clone())?, wire, out))
                .ok_or_else(|| {
                    argument.refused(format_args!(
                        "must be {kind} that PostgreSQL's `{}` can hold",
                        name()
                    ))
                })?;
        }
    }
    Ok(IsNull::No)
}

/// Whether it is NaN or an infinity that passed the gate as a string, since only the server knows that it is a number.
fn is_unannounced_non_finite(Argument { datum, ty, .. }: &Argument) -> bool {
    let is_checked = ty.kind == Kind::Decimal || ty.admits_non_finite;
    !is_checked && matches!(datum, Datum::Text(text) if is_non_finite(text))
}

fn is_nested_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn kind(wire: Wire) -> Kind {
    match wire {
        Wire::Bool => Kind::Boolean,
        Wire::Int2 | Wire::Int4 | Wire::Int8 | Wire::Oid => Kind::Integer(Integer::I64),
        Wire::Float4 | Wire::Float8 => Kind::Float,
        Wire::Numeric => Kind::Decimal,
        Wire::Bytea => Kind::Bytes,
        Wire::Uuid => Kind::Uuid,
        Wire::Date => Kind::Date,
        Wire::Time => Kind::Time,
        Wire::TimeTz => Kind::TimeTz,
        Wire::Timestamp => Kind::DateTime,
        Wire::TimestampTz => Kind::Timestamp,
        Wire::Interval => Kind::Interval,
        Wire::Text | Wire::Json | Wire::Jsonb | Wire::Void => Kind::Any,
        Wire::Array(_) | Wire::Record | Wire::TaggedArray => Kind::Any,
    }
}

/// The argument as a call by name would take it for a parameter of this kind.
fn coerce(argument: &Argument, kind: Kind) -> Option<Datum> {
    Conformer::reply(argument.datum.clone().into_json(argument.ty), &kind.into()).ok()
}

/// Writes nothing unless it succeeds.
fn scalar(datum: &Datum, wire: Wire, out: &mut Vec<u8>) -> Option<()> {
    match (wire, datum) {
        (Wire::Bool, Datum::Bool(flag)) => out.push((*flag).into()),
        (Wire::Int2, Datum::Int(number)) => out.extend(i16::try_from(*number).ok()?.to_be_bytes()),
        (Wire::Int4, Datum::Int(number)) => out.extend(i32::try_from(*number).ok()?.to_be_bytes()),
        (Wire::Int8, Datum::Int(number)) => out.extend(number.to_be_bytes()),
        (Wire::Oid, Datum::Int(number)) => out.extend(u32::try_from(*number).ok()?.to_be_bytes()),
        (Wire::Float4, Datum::Float(number))
            if (*number as f32).is_finite() == number.is_finite() =>
        {
            out.extend((*number as f32).to_be_bytes());
        }
        (Wire::Float8, Datum::Float(number)) => out.extend(number.to_be_bytes()),
        (Wire::Numeric, Datum::Text(text)) => numeric::encode(text, out)?,
        (Wire::Bytea, Datum::Bytes(bytes)) => out.extend(bytes),
        (Wire::Uuid, Datum::Text(text)) => out.extend(Uuid::read(text)?.as_bytes()),
        (Wire::Date, Datum::Text(text)) => out.extend(days(Date::read(text)?)?.to_be_bytes()),
        (Wire::Time, Datum::Text(text)) => out.extend(time(Time::read(text)?)?.to_be_bytes()),
        (Wire::TimeTz, Datum::Text(text)) => {
            let value = TimeTz::read(text)?;
            out.extend(time(value.time())?.to_be_bytes());
            out.extend((-value.offset_seconds()).to_be_bytes());
        }
        // Where one side has no zone, it is taken as UTC.
        (Wire::Timestamp | Wire::TimestampTz, Datum::Text(text)) => {
            let value =
                Timestamp::read(text).or_else(|| DateTime::read(text).map(DateTime::and_utc))?;
            out.extend(instant(value)?.to_be_bytes());
        }
        (Wire::Interval, Datum::Text(text)) => {
            let value = Interval::read(text)?;
            out.extend(value.microseconds().to_be_bytes());
            out.extend(
                [value.days(), value.months()]
                    .map(i32::to_be_bytes)
                    .as_flattened(),
            );
        }
        _ => return None,
    }
    Some(())
}

fn days(date: Date) -> Option<i32> {
    match date {
        Date::INFINITY => Some(i32::MAX),
        Date::NEG_INFINITY => Some(i32::MIN),
        _ => i32::try_from(date.unix_days()? - EPOCH_DAYS)
            .ok()
            .filter(|days| ![i32::MIN, i32::MAX].contains(days)),
    }
}

fn time(time: Time) -> Option<i64> {
    (Time::MIDNIGHT..=Time::from_hms(24, 0, 0)?)
        .contains(&time)
        .then(|| (time.as_nanoseconds() + 500) / 1000)
}

fn instant(value: Timestamp) -> Option<i64> {
    match value.unix_nanoseconds() {
        None if value == Timestamp::INFINITY => Some(i64::MAX),
        None if value == Timestamp::NEG_INFINITY => Some(i64::MIN),
        nanoseconds => i64::try_from((nanoseconds? - EPOCH_NANOSECONDS + 500).div_euclid(1000))
            .ok()
            .filter(|microseconds| ![i64::MIN, i64::MAX].contains(microseconds)),
    }
}

fn array(argument: &Argument, item: &PgTypeInfo, item_name: &str, out: &mut Vec<u8>) -> Result<()> {
    let untyped = Type {
        admits_non_finite: argument.ty.admits_non_finite,
        ..Kind::Scalar.into()
    };
    let coerced = std::cell::OnceCell::new();
    let datum = match argument.datum {
        list @ Datum::List(_) => Some(list),
        _ => coerced
            .get_or_init(|| coerce(argument, Kind::array(Kind::Scalar)))
            .as_ref(),
    };
    let Some(Datum::List(items)) = datum else {
        return Err(argument.refused("must be an array"));
    };
    let ty = if let Kind::Array(item) = &argument.ty.kind {
        item
    } else {
        &untyped
    };
    let header = [
        1,
        items.contains(&Datum::Null).into(),
        item.oid().map_or(0, |oid| oid.0),
        items.len() as u32,
        1,
    ];
    out.extend(header.map(u32::to_be_bytes).as_flattened());
    for datum in items {
        let start = out.len();
        out.extend((-1i32).to_be_bytes());
        if !write(
            &Argument {
                name: argument.name,
                datum,
                ty,
            },
            item,
            item_name,
            out,
        )?
        .is_null()
        {
            let length = (out.len() - start - 4) as u32;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
    }
    Ok(())
}
