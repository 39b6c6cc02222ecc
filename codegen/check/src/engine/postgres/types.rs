//! PostgreSQL's types, and ours for them.

use toolwright_plan::{Driver, Field, Integer, Kind, Type};

use crate::engine::lock::ServerType;
use crate::sql::lexer::{Token, tokens};

/// How the values of a type travel.
#[derive(PartialEq)]
pub(super) enum WireForm {
    /// In the type's own binary form, which the runtime knows.
    Native(Kind),
    /// pgvector's, as `real[]`.
    Vector,
    Hstore,
    Composite,
    /// As the text that the server writes and reads for it.
    Text,
}

impl WireForm {
    /// That of `ty` or, if it is an array, of its items. Within an array or a composite a vector is text.
    pub fn of(ty: &ServerType, is_nested: bool) -> Self {
        let name = ty.name.trim_end_matches("[]");
        if !ty.values.is_empty() {
            return Self::Native(Kind::Enum(ty.values.clone()));
        }
        if !ty.fields.is_empty() {
            return Self::Composite;
        }
        if let Some(kind) = native(name) {
            return Self::Native(kind);
        }
        // An extension can be installed in any schema.
        match name.rsplit('.').next() {
            Some("vector" | "halfvec") if !is_nested && name == ty.name => Self::Vector,
            Some("hstore") => Self::Hstore,
            _ => Self::Text,
        }
    }
}

/// Our type for `ty`. No constraint keeps NULL out of a composite's field, or out of an array in a result.
pub(super) fn ours(ty: &ServerType, is_result: bool, is_nested: bool) -> Type {
    if let Some(item) = ty.item() {
        return Kind::array(ours(&item, is_result, true).nullable(is_result || is_nested)).into();
    }
    match WireForm::of(ty, is_nested) {
        WireForm::Native(kind) => kind.into(),
        WireForm::Vector => Kind::array(Kind::Float32).into(),
        WireForm::Hstore => Kind::Map(Box::new(Type::from(Kind::String).nullable(true))).into(),
        WireForm::Composite => {
            let owner = bare_name(&ty.name);
            let fields = ty.fields.iter().map(|field| {
                let mut ty = ours(&field.ty, is_result, true);
                ty.origin.0 = Some(format!("{owner}.{}", field.name).into());
                if is_result {
                    Field::new(&field.name, ty.nullable(true))
                } else {
                    Field::new(&field.name, ty).optional()
                }
            });
            Kind::Object(fields.collect()).into()
        }
        WireForm::Text if is_result => Kind::String.into(),
        WireForm::Text => Type::from(Kind::String).described(text_form(&ty.name)),
    }
}

/// A type's name without its schema and quotes, as the origin of a column has a table's.
fn bare_name(name: &str) -> String {
    let tokens = tokens(name, Some(Driver::Postgres)).unwrap_or_default();
    let last = tokens.last().map_or(name, Token::name);
    last.replace("\"\"", "\"")
}

/// Tells a model how to write a value of this type.
fn text_form(name: &str) -> String {
    let example = match name {
        "inet" => "192.0.2.1",
        "cidr" => "192.0.2.0/24",
        "macaddr" => "08:00:2b:01:02:03",
        "ltree" => "top.middle.leaf",
        "bit" | "bit varying" => "1011",
        "int4range" | "int8range" | "numrange" => "[1,10)",
        "daterange" | "tsrange" | "tstzrange" => "[2024-01-01,2024-02-01)",
        "int4multirange" | "int8multirange" | "nummultirange" => "{[1,3),[5,8)}",
        "datemultirange" | "tsmultirange" | "tstzmultirange" => "{[2024-01-01,2024-02-01)}",
        _ => return format!("PostgreSQL's `{name}`, as text"),
    };
    format!("PostgreSQL's `{name}`, as in `{example}`")
}

pub(super) fn native(name: &str) -> Option<Kind> {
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
