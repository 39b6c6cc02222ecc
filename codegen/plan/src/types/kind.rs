//! The sorts of value that a type can hold.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Field, Type};
use crate::{Named, is_default};

/// What sort of value a [`Type`] holds. From `Digits` to `Interval` the JSON form is a string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Any JSON value, `null` included. A JSON column has this kind.
    #[default]
    Any,
    /// A string, number, boolean or `null`: a SQL value whose type could not be inferred.
    Scalar,
    /// `bool`.
    Boolean,
    /// A whole number of this width.
    Integer(Integer),
    /// `f32`.
    Float32,
    /// `f64`.
    Float,
    /// `String`.
    String,
    /// One of these strings; a generated enum in Rust.
    Enum(Vec<String>),
    /// A database's integer as a string of digits, since JavaScript rounds a number past 2^53.
    Digits,
    /// Binary data; base64 in JSON.
    Bytes,
    /// An exact decimal number.
    Decimal,
    /// A UUID.
    Uuid,
    /// A calendar date.
    Date,
    /// A time of day (on MySQL, also a signed span of hours).
    Time,
    /// A time of day with an offset from UTC.
    TimeTz,
    /// A date and time with no time zone.
    DateTime,
    /// An instant: RFC 3339, with an offset.
    Timestamp,
    /// Months, days and microseconds; an ISO 8601 duration in JSON.
    Interval,
    /// A list.
    Array(Box<Type>),
    /// An object with these fields; a generated struct in Rust.
    Object(Vec<Field>),
    /// An object with any keys.
    Map(Box<Type>),
    /// One of several types; a generated enum in Rust.
    Union(Box<Union>),
    /// A type that is defined apart.
    Named(Named),
}

/// The types that a value can have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Union {
    /// The types. Of those that fit a value equally well, it has the first.
    pub variants: Vec<Variant>,
    /// The property whose value says which it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub discriminator: Option<String>,
    /// Whether an object may be of several variants at once, as under `anyOf`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_inclusive: bool,
    /// Whether `fields` has cut the variants down, so that a reply's other members are not wanted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_projected: bool,
}

/// One type of a [`Union`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// What its Rust name is made from.
    pub name: String,
    /// The type.
    #[serde(rename = "type")]
    pub ty: Type,
    /// The values of the discriminator that mean it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
}

/// The width and sign of an integer, named as in Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Integer {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl Integer {
    /// The values that fit.
    pub fn range(self) -> std::ops::RangeInclusive<i128> {
        let signed = |bits: u32| -(1i128 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1i128 << bits) - 1;
        match self {
            Self::I8 => signed(8),
            Self::I16 => signed(16),
            Self::I32 => signed(32),
            Self::I64 => signed(64),
            Self::U8 => unsigned(8),
            Self::U16 => unsigned(16),
            Self::U32 => unsigned(32),
            Self::U64 => unsigned(64),
        }
    }

    /// The Rust type.
    pub fn rust_name(self) -> &'static str {
        ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"][self as usize]
    }
}

impl Kind {
    /// The integer of YAML and of SQLite.
    pub const I64: Self = Self::Integer(Integer::I64);

    /// A list of `item`.
    pub fn array(item: impl Into<Type>) -> Self {
        Self::Array(Box::new(item.into()))
    }

    /// An object about which nothing more is known.
    pub fn any_object() -> Self {
        Self::Map(Box::default())
    }

    /// The last segment of its Rust type. An enum and an object get a name from their tool instead.
    pub fn rust_name(&self) -> &'static str {
        match self {
            Self::Any | Self::Scalar | Self::Union(_) | Self::Named(_) => "Value",
            Self::Boolean => "bool",
            Self::Integer(width) => width.rust_name(),
            Self::Float32 => "f32",
            Self::Float => "f64",
            Self::String | Self::Enum(_) | Self::Digits => "String",
            Self::Bytes => "Bytes",
            Self::Decimal => "Decimal",
            Self::Uuid => "Uuid",
            Self::Date => "Date",
            Self::Time => "Time",
            Self::TimeTz => "TimeTz",
            Self::DateTime => "DateTime",
            Self::Timestamp => "Timestamp",
            Self::Interval => "Interval",
            Self::Array(_) => "Vec",
            Self::Object(_) | Self::Map(_) => "Map",
        }
    }

    /// A word for its sort, which names a variant that has no better name.
    pub fn word(&self) -> &str {
        match self {
            Self::Boolean => "Boolean",
            Self::Integer(_) => "Integer",
            Self::Float32 | Self::Float => "Number",
            Self::Array(_) => "List",
            Self::Object(_) | Self::Map(_) => "Object",
            Self::Named(named) => named.name(),
            other => other.rust_name(),
        }
    }

    /// Itself, or for a named type a copy of what that is.
    pub fn resolved(&self) -> Cow<'_, Self> {
        match self {
            Self::Named(named) => Cow::Owned(named.definition().ty().kind.clone()),
            other => Cow::Borrowed(other),
        }
    }

    /// The kind of its items if it is a list, and else any.
    pub fn of_item(&self) -> &Self {
        match self {
            Self::Array(item) => &item.kind,
            _ => &Self::Any,
        }
    }

    /// The kind of its member `key` if it has one, and else any.
    pub fn of_member(&self, key: &str) -> &Self {
        match self {
            Self::Map(value) => &value.kind,
            Self::Object(fields) => {
                let mut fields = fields.iter();
                match fields.find(|field| field.name == key || field.ty.is_rest) {
                    Some(rest) if rest.ty.is_rest => rest.ty.kind.of_member(key),
                    Some(field) => &field.ty.kind,
                    None => &Self::Any,
                }
            }
            _ => &Self::Any,
        }
    }

    /// What a value of it can be: the variants of a union and of the unions among those, in order, or else itself.
    ///
    /// Each named type is visited once, however many ways lead to it.
    pub fn alternatives(&self) -> Vec<Self> {
        let (mut found, mut waiting, mut seen) = (Vec::new(), vec![self.clone()], HashSet::new());
        while let Some(kind) = waiting.pop() {
            let union = match kind {
                Self::Named(ref named) if !seen.insert(named.path.clone()) => continue,
                Self::Named(ref named)
                    if let Self::Union(union) = &named.definition().ty().kind =>
                {
                    union.clone()
                }
                Self::Union(union) => union,
                other => {
                    found.push(other);
                    continue;
                }
            };
            waiting.extend(
                union
                    .variants
                    .into_iter()
                    .rev()
                    .map(|variant| variant.ty.kind),
            );
        }
        found
    }

    /// Whether it is a list or an object, or a union that may be one.
    pub fn is_nested(&self) -> bool {
        match self {
            Self::Array(_) | Self::Object(_) | Self::Map(_) => true,
            Self::Union(_) => self.alternatives().iter().any(Self::is_nested),
            Self::Named(named) => named.definition().ty().kind.is_nested(),
            _ => false,
        }
    }

    /// The types that are written inside it. A named type has none.
    pub fn children(&self) -> Vec<&Type> {
        match self {
            Self::Array(item) | Self::Map(item) => vec![item],
            Self::Object(fields) => fields.iter().map(|field| &field.ty).collect(),
            Self::Union(union) => union.variants.iter().map(|variant| &variant.ty).collect(),
            _ => Vec::new(),
        }
    }

    /// The types that are written directly inside it, to change.
    pub fn children_mut(&mut self) -> Vec<&mut Type> {
        match self {
            Self::Array(item) | Self::Map(item) => vec![item],
            Self::Object(fields) => fields.iter_mut().map(|field| &mut field.ty).collect(),
            Self::Union(union) => union
                .variants
                .iter_mut()
                .map(|variant| &mut variant.ty)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it is any JSON, or any object.
    pub fn takes_any_json(&self) -> bool {
        match self {
            Self::Map(item) => item.kind == Self::Any,
            kind => *kind == Self::Any,
        }
    }

    /// Whether `null` is among its values even when the type is not marked nullable.
    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Any | Self::Scalar)
    }
}

/// Reads as a noun phrase in a message: "must be {kind}".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "any value",
            Self::Scalar => "a string, number or boolean",
            Self::Boolean => "a boolean",
            Self::Integer(_) => "an integer",
            Self::Float32 | Self::Float => "a number",
            Self::String => "a string",
            Self::Enum(variants) => return write!(f, "one of `{}`", variants.join("`, `")),
            Self::Digits => "a whole number as a string (\"123\")",
            Self::Bytes => "bytes in base64",
            Self::Decimal => "a decimal number",
            Self::Uuid => "a UUID",
            Self::Date => "a date (2024-01-31)",
            Self::Time => "a time (13:30:00)",
            Self::TimeTz => "a time with an offset (13:30:00+02:00)",
            Self::DateTime => "a date and time (2024-01-31T13:30:00)",
            Self::Timestamp => "a date and time with an offset (2024-01-31T13:30:00Z)",
            Self::Interval => "an ISO 8601 duration (P1DT2H)",
            Self::Array(_) => "an array",
            Self::Object(_) | Self::Map(_) => "an object",
            Self::Named(named) => return named.definition().ty().kind.fmt(f),
            Self::Union(_) => {
                let mut sorts: Vec<_> = self.alternatives().iter().map(Self::to_string).collect();
                let mut seen = HashSet::new();
                sorts.retain(|sort| seen.insert(sort.clone()));
                return f.write_str(&sorts.join(", or "));
            }
        })
    }
}
