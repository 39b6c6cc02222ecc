//! MySQL's types, and ours for them.

use toolwright_plan::{Integer, Kind};

pub(super) fn kind(name: &str) -> Option<Kind> {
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
