//! Puts the type of each `$n` into the plan, so that a call behind a pooler need not ask for it.
//!
//! It uses only what every version of the lock file records.

use toolwright_plan::{CheckedTypes, MarkerType, Param, Piece, Statement, Verb};

use super::convert::after_common_tables;
use super::types::Form;
use crate::engine::findings::Findings;
use crate::engine::lock::ServerType;

/// The types that travel in their own binary form: the server's name for each, the catalog's, and its fixed number.
const BUILT_IN: [(&str, &str, u32); 22] = [
    ("boolean", "bool", 16),
    ("bytea", "bytea", 17),
    ("name", "name", 19),
    ("bigint", "int8", 20),
    ("smallint", "int2", 21),
    ("integer", "int4", 23),
    ("text", "text", 25),
    ("oid", "oid", 26),
    ("json", "json", 114),
    ("real", "float4", 700),
    ("double precision", "float8", 701),
    ("character", "bpchar", 1042),
    ("character varying", "varchar", 1043),
    ("date", "date", 1082),
    ("time without time zone", "time", 1083),
    ("timestamp without time zone", "timestamp", 1114),
    ("timestamp with time zone", "timestamptz", 1184),
    ("interval", "interval", 1186),
    ("time with time zone", "timetz", 1266),
    ("numeric", "numeric", 1700),
    ("uuid", "uuid", 2950),
    ("jsonb", "jsonb", 3802),
];

/// The type of the marker for a parameter of type `ty`, inside the cast that [`super::convert::param`] gives it.
pub(super) fn type_of(ty: &ServerType) -> Option<MarkerType> {
    let (name, is_array) = (ty.name.trim_end_matches("[]"), ty.item().is_some());
    match Form::of(ty, false) {
        Form::Native(_) if !ty.values.is_empty() || name == "citext" => Some(MarkerType {
            name: name.to_owned(),
            oid: None,
            is_array,
        }),
        Form::Native(_) => built_in(name, is_array),
        Form::Vector => built_in("real", true),
        Form::Hstore | Form::Composite | Form::Text => Some(MarkerType::text()),
    }
}

fn built_in(name: &str, is_array: bool) -> Option<MarkerType> {
    let (_, in_catalog, oid) = BUILT_IN.iter().find(|(own, ..)| *own == name)?;
    Some(MarkerType {
        name: (*in_catalog).to_owned(),
        oid: Some(*oid),
        is_array,
    })
}

pub(super) fn carry(planned: &mut Statement, params: &[Param], findings: &Findings) {
    // A call holds the server to the types with a query around the statement, which other verbs cannot have.
    if params.is_empty() || !matches!(planned.verb, Verb::Query | Verb::Write) {
        return;
    }
    let marker = |param: &Param| {
        findings
            .conversions
            .markers
            .get(&param.field.name)
            .cloned()
            .flatten()
    };
    planned.types = Some(CheckedTypes {
        params: params.iter().map(marker).collect(),
        gives_rows: findings.gives_rows,
    });

    // A write can stand only in the outermost `WITH`, so the call must know where one that is there ends.
    if planned.verb == Verb::Write
        && let Some((index, at)) = after_common_tables(&planned.pieces)
        && let Piece::Text(text) = &mut planned.pieces[index]
    {
        let main = Piece::Text(text.split_off(at));
        planned
            .pieces
            .splice(index + 1..index + 1, [Piece::AfterWith, main]);
    }
}
