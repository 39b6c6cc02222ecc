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

/// The cast to `kind`. Text gets none, so that it can still become an enum or another type that is written as text.
pub(super) fn cast(kind: &Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::Boolean => "::boolean",
        Kind::Integer(Integer::I16) => "::smallint",
        Kind::Integer(Integer::I32) => "::integer",
        Kind::Integer(Integer::I64 | Integer::U64) | Kind::Digits => "::bigint",
        Kind::Float32 => "::real",
        Kind::Float => "::float8",
        Kind::Decimal => "::numeric",
        Kind::Bytes => "::bytea",
        Kind::Uuid => "::uuid",
        Kind::Date => "::date",
        Kind::Time => "::time",
        Kind::TimeTz => "::timetz",
        Kind::DateTime => "::timestamp",
        Kind::Timestamp => "::timestamptz",
        Kind::Interval => "::interval",
        _ => return None,
    })
}
