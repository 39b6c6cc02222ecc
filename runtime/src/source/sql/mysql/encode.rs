//! Arguments as MySQL takes them. Dates and times travel as text, which the server converts exactly.

use std::sync::OnceLock;

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::mysql::{MySqlArguments, MySqlTypeInfo};
use sqlx::{Arguments, Encode, MySql};
use toolwright_plan::Kind;

use crate::Result;
use crate::source::sql::request::Argument;
use crate::types::{Date, DateTime, Timestamp};
use crate::value::Datum;

/// sqlx names this type only with a decimal crate, so it is taken from a server's first answer.
pub(super) static DECIMAL: OnceLock<MySqlTypeInfo> = OnceLock::new();

/// Sent as a string, a decimal would be compared and summed as a float.
struct Decimal<'a>(&'a str);

impl sqlx::Type<MySql> for Decimal<'_> {
    fn type_info() -> MySqlTypeInfo {
        DECIMAL
            .get()
            .cloned()
            .unwrap_or_else(<str as sqlx::Type<MySql>>::type_info)
    }
}

impl Encode<'_, MySql> for Decimal<'_> {
    fn encode_by_ref(&self, buffer: &mut Vec<u8>) -> Result<IsNull, BoxDynError> {
        <&str as Encode<MySql>>::encode(self.0, buffer)
    }
}

/// The server would round or clip a longer decimal without a word.
const MAX_DIGITS: usize = 66;

/// An untyped number or boolean is sent as text, unless its place `takes_number`.
/// An instant is sent as the time in the session's zone, `offset` seconds east of UTC.
pub(super) fn add(
    arguments: &mut MySqlArguments,
    argument: &Argument,
    takes_number: bool,
    offset: i32,
) -> Result<()> {
    let beyond = || {
        argument.refused(format_args!(
            "must be {} that MySQL can hold",
            argument.ty.kind
        ))
    };
    let is_held = |date: Date| {
        date == Date::ZERO
            || date
                .ymd()
                .is_some_and(|(year, ..)| (0..=9999).contains(&year))
    };
    let added = match (argument.datum, &argument.ty.kind) {
        (Datum::Null, _) => arguments.add(None::<&str>),
        (Datum::Float(number), _) if !number.is_finite() => return Err(beyond()),
        (Datum::Bool(flag), Kind::Scalar) if !takes_number => {
            arguments.add(u8::from(*flag).to_string())
        }
        (Datum::Int(number), Kind::Scalar) if !takes_number => arguments.add(number.to_string()),
        (Datum::UInt(number), Kind::Scalar) if !takes_number => arguments.add(number.to_string()),
        (Datum::Float(number), Kind::Scalar) if !takes_number => arguments.add(number.to_string()),
        (Datum::Bool(flag), _) => arguments.add(flag),
        (Datum::Int(number), _) => arguments.add(number),
        (Datum::UInt(number), _) => arguments.add(number),
        (Datum::Float(number), Kind::Float32) => arguments.add(*number as f32),
        (Datum::Float(number), _) => arguments.add(number),
        (Datum::Text(text), Kind::Decimal) => match text.bytes().filter(u8::is_ascii_digit).count()
        {
            1..=MAX_DIGITS => arguments.add(Decimal(text)),
            _ => return Err(beyond()),
        },
        (Datum::Text(text), Kind::Date) if !Date::read(text).is_some_and(is_held) => {
            return Err(beyond());
        }
        (Datum::Text(text), Kind::DateTime | Kind::Timestamp) => {
            let value = DateTime::read(text)
                .or_else(|| Some(super::later(Timestamp::read(text)?.utc(), offset)));
            let value = value
                .filter(|value| is_held(value.date()))
                .ok_or_else(beyond)?;
            arguments.add(format!("{} {}", value.date(), value.time()))
        }
        (Datum::Text(text), _) => arguments.add(text.as_str()),
        (Datum::Bytes(bytes), _) => arguments.add(bytes.as_slice()),
        (Datum::List(_) | Datum::Record(_) | Datum::Json(_) | Datum::JsonText(_), _) => {
            arguments.add(argument.json())
        }
    };
    added.map_err(|error| argument.refused(error))
}
