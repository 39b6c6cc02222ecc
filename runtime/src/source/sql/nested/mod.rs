//! Reads a column under `nested`, so that each value in it equals what the same column gives at the top level.

mod postgres_forms;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use toolwright_plan::{Driver, Field, Kind, Type};

use super::column::{fit, widen};
use crate::types::{DateTime, Timestamp};
use crate::value::Datum;

/// How one session writes values in JSON.
#[derive(Clone, Copy)]
pub(super) struct NestedReader {
    pub driver: Driver,
    /// How far east of UTC the instants are that MySQL writes, since it writes no offset.
    pub offset: i32,
}

/// A value that does not have its type.
struct Misfit {
    /// Where it is, such as `[2].price`.
    path: String,
    /// What it is, in words that leave the value itself out.
    what: String,
}

impl From<String> for Misfit {
    fn from(what: String) -> Self {
        let path = String::new();
        Self { path, what }
    }
}

impl Misfit {
    fn of(what: &str) -> Self {
        what.to_owned().into()
    }

    fn inside(mut self, step: std::fmt::Arguments<'_>) -> Self {
        self.path.insert_str(0, &step.to_string());
        self
    }
}

/// A string that is borrowed from the JSON, unless it has an escape.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::borrow::Borrow<str> for JsonString<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl NestedReader {
    /// The reader for a session in UTC.
    pub fn of(driver: Driver) -> Self {
        Self { driver, offset: 0 }
    }

    /// `found` as a value of `ty`, or else what it is.
    pub fn column(self, found: Datum, ty: &Type) -> Result<Datum, String> {
        self.datum(found, ty).map_err(|Misfit { path, what }| {
            if path.is_empty() {
                return what;
            }
            // A remedy is for a column of the result.
            let what = what.split("; ").next().unwrap_or_default();
            format!("{what} at `{path}`")
        })
    }

    /// PostgreSQL's `array_agg` gives no JSON, but a list whose items may be JSON.
    fn datum(self, found: Datum, ty: &Type) -> Result<Datum, Misfit> {
        match (found, &ty.kind) {
            (Datum::Null, _) => null(ty),
            (Datum::Json(json), _) => self.json(&json.to_string(), ty),
            (Datum::JsonText(json), _) => self.json(json.as_str(), ty),
            (Datum::Text(json), Kind::Array(_) | Kind::Object(_) | Kind::Map(_)) => {
                self.json(json.trim(), ty)
            }
            (Datum::List(items), Kind::Array(item)) => list(items, |each| self.datum(each, item)),
            (Datum::Record(values), Kind::Object(fields)) if values.len() == fields.len() => {
                let mut values = values.into_iter();
                record(fields, |field| {
                    self.datum(values.next().unwrap_or_default(), &field.ty)
                })
            }
            (found, _) => Ok(fit(found, ty)?),
        }
    }

    fn json(self, json: &str, ty: &Type) -> Result<Datum, Misfit> {
        match (json.as_bytes().first(), &ty.kind) {
            (_, Kind::Any) if !(ty.nullable && json == "null") => any(json),
            _ if json == "null" => null(ty),
            (Some(b'"'), _) => self.string(&parse::<JsonString>(json)?.0, ty),
            (Some(b'['), Kind::Array(item)) => list(parse::<Vec<&RawValue>>(json)?, |each| {
                self.json(each.get(), item)
            }),
            (Some(b'{'), Kind::Object(fields)) => {
                let members: BTreeMap<JsonString, &RawValue> = parse(json)?;
                // A key whose value is null may have been left out.
                record(fields, |field| match members.get(field.name.as_str()) {
                    Some(member) if !(field.optional && member.get() == "null") => {
                        self.json(member.get(), &field.ty)
                    }
                    _ if field.optional => Ok(Datum::Null),
                    _ => null(&field.ty),
                })
            }
            (Some(b'{'), Kind::Map(_)) | (Some(b'[' | b'{'), Kind::Scalar) => any(json),
            // SQLite and MariaDB embed text that they know to be JSON.
            (Some(b'[' | b'{'), Kind::String) => Ok(Datum::Text(json.into())),
            (_, Kind::String) if self.driver == Driver::Mysql => Ok(Datum::Text(json.into())),
            (Some(b'-' | b'0'..=b'9'), _) => Ok(fit(self.number(json, &ty.kind)?, ty)?),
            _ if matches!(json, "true" | "false") => Ok(fit(Datum::Bool(json == "true"), ty)?),
            _ => Err(Misfit::of("JSON of another shape")),
        }
    }

    /// What the database would have sent for a column with this number.
    fn number(self, number: &str, kind: &Kind) -> Result<Datum, Misfit> {
        let float = || number.parse().ok().map(Datum::Float);
        let read = match kind {
            // SQLite has only integers and reals, and writes each so that it shows which it is.
            Kind::Decimal if self.driver != Driver::Sqlite => Some(Datum::Text(number.into())),
            Kind::Float if self.driver != Driver::Sqlite => float(),
            Kind::Float32 => number.parse().ok().map(widen).map(Datum::Float),
            _ => {
                let signed = number.parse().map(Datum::Int);
                let whole = signed.or_else(|_| number.parse().map(Datum::UInt));
                whole.ok().or_else(float)
            }
        };
        read.ok_or_else(|| Misfit::of("a number that cannot be read"))
    }

    fn string(self, text: &str, ty: &Type) -> Result<Datum, Misfit> {
        let found = match (&ty.kind, self.driver) {
            // Where SQLite or MariaDB has lost track of what is JSON, it writes a list or an object as a string.
            (Kind::Array(_) | Kind::Object(_) | Kind::Map(_), _) => {
                return self.json(text.trim(), ty);
            }
            // PostgreSQL writes NaN, an infinity and an `oid` as a string, and MariaDB the result of `EXISTS`.
            (
                Kind::Float | Kind::Float32 | Kind::Integer(_) | Kind::Boolean,
                Driver::Postgres | Driver::Mysql,
            ) => self.number(text, &ty.kind)?,
            (kind, Driver::Postgres) => postgres_forms::read(text, kind)?,
            (Kind::Bytes, _) => {
                Datum::Bytes(from_hex(text).ok_or(Misfit::of("text that is not hex"))?)
            }
            (Kind::Timestamp, Driver::Mysql) if let Some(local) = DateTime::read(text) => {
                let utc = Timestamp::new(local, self.offset).map_or(local, Timestamp::utc);
                Datum::Text(utc.and_utc().to_string())
            }
            _ => Datum::Text(text.to_owned()),
        };
        Ok(fit(found, ty)?)
    }
}

/// An aggregate of no rows is NULL, and so is one that an outer join finds no row for.
fn null(ty: &Type) -> Result<Datum, Misfit> {
    match ty.kind {
        Kind::Array(_) if !ty.nullable => Ok(Datum::List(Vec::new())),
        _ => Ok(fit(Datum::Null, ty)?),
    }
}

fn list<T>(items: Vec<T>, read: impl Fn(T) -> Result<Datum, Misfit>) -> Result<Datum, Misfit> {
    let mut values = Vec::with_capacity(items.len());
    for (index, item) in items.into_iter().enumerate() {
        values.push(read(item).map_err(|misfit| misfit.inside(format_args!("[{index}]")))?);
    }
    Ok(Datum::List(values))
}

fn record(
    fields: &[Field],
    mut read: impl FnMut(&Field) -> Result<Datum, Misfit>,
) -> Result<Datum, Misfit> {
    let mut values = Vec::with_capacity(fields.len());
    for field in fields {
        values.push(read(field).map_err(|misfit| misfit.inside(format_args!(".{}", field.name)))?);
    }
    Ok(Datum::Record(values))
}

const NOT_JSON: &str = "text that is not JSON";

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Misfit> {
    serde_json::from_str(json).map_err(|_| Misfit::of(NOT_JSON))
}

fn any(json: &str) -> Result<Datum, Misfit> {
    Datum::parse_json(json).map_err(|_| Misfit::of(NOT_JSON))
}

fn from_hex(hex: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| u8::try_from(digit(pair.first()?)? << 4 | digit(pair.get(1)?)?).ok();
    hex.as_bytes().chunks(2).map(byte).collect()
}
