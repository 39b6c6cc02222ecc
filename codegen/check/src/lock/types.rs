//! The servers' types, and ours for them.

use serde::{Deserialize, Serialize};
use toolwright_plan::{Driver, Integer, Kind, Type};

/// A type as a server names it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerType {
    /// Such as `bigint` or `text[]`. A domain is named by the type that it restricts.
    #[serde(rename = "type")]
    pub name: String,
    /// The labels of an enum, or of an array's enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl ServerType {
    /// A type that is no enum.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), values: Vec::new() }
    }

    /// Our kind for it, if it is supported.
    pub fn kind(&self, driver: Driver) -> Option<Kind> {
        let item = self.name.strip_suffix("[]");
        let kind = match item.unwrap_or(&self.name) {
            _ if !self.values.is_empty() => Kind::Enum(self.values.clone()),
            name if driver == Driver::Postgres => postgres(name)?,
            name => mysql(name)?,
        };
        Some(if item.is_some() { Kind::array(Type::from(kind)) } else { kind })
    }
}

fn postgres(name: &str) -> Option<Kind> {
    Some(match name {
        "boolean" => Kind::Boolean,
        "smallint" => Kind::Integer(Integer::I16),
        "integer" => Kind::Integer(Integer::I32),
        "bigint" => Kind::I64,
        "oid" => Kind::Integer(Integer::U32),
        "real" => Kind::Float32,
        "double precision" => Kind::Float,
        "numeric" => Kind::Decimal,
        "text" | "character varying" | "character" | "name" | "citext" => Kind::String,
        "bytea" => Kind::Bytes,
        "uuid" => Kind::Uuid,
        // The result of a function that gives none is null.
        "json" | "jsonb" | "void" => Kind::Any,
        "date" => Kind::Date,
        "time without time zone" => Kind::Time,
        "time with time zone" => Kind::TimeTz,
        "timestamp without time zone" => Kind::DateTime,
        "timestamp with time zone" => Kind::Timestamp,
        "interval" => Kind::Interval,
        _ => return None,
    })
}

fn mysql(name: &str) -> Option<Kind> {
    Some(match name {
        "boolean" => Kind::Boolean,
        "tinyint" => Kind::Integer(Integer::I8),
        "smallint" => Kind::Integer(Integer::I16),
        "mediumint" | "int" => Kind::Integer(Integer::I32),
        "bigint" => Kind::I64,
        "tinyint unsigned" => Kind::Integer(Integer::U8),
        "smallint unsigned" | "year" => Kind::Integer(Integer::U16),
        "mediumint unsigned" | "int unsigned" => Kind::Integer(Integer::U32),
        "bigint unsigned" | "bit" => Kind::Integer(Integer::U64),
        "float" => Kind::Float32,
        "double" => Kind::Float,
        "decimal" => Kind::Decimal,
        "text" => Kind::String,
        "blob" => Kind::Bytes,
        "uuid" => Kind::Uuid,
        "json" => Kind::Any,
        "date" => Kind::Date,
        "time" => Kind::Time,
        "datetime" => Kind::DateTime,
        "timestamp" => Kind::Timestamp,
        // A bare NULL or parameter.
        "null" => Kind::Scalar,
        _ => return None,
    })
}
