//! PostgreSQL's types, and ours for them.

use toolwright_plan::{Integer, Kind};

pub(super) fn kind(name: &str) -> Option<Kind> {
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
