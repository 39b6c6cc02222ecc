//! What to say of a part of a nested column that has no type.

use super::Place;
use crate::Diagnostic;
use crate::engine::shape::Gap;

/// Whether a type under `columns` can stand in for what is not known. Other gaps spoil the value itself.
pub(super) fn can_be_declared(gap: &Gap) -> bool {
    match gap {
        Gap::ComputedKey
        | Gap::Alternatives
        | Gap::TooLarge
        | Gap::Expression
        | Gap::NoTree
        | Gap::Parameter { .. } => true,
        Gap::RepeatedKey
        | Gap::Records
        | Gap::Bytes
        | Gap::Float
        | Gap::Bits
        | Gap::JsonText
        | Gap::BinaryJson => false,
    }
}

pub(super) fn error(gap: &Gap, place: &Place) -> Diagnostic {
    let (cause, remedy) = match gap {
        Gap::ComputedKey => (
            "one of its keys is not a plain string",
            "write each key as a string, with its value after it; or declare it as `any` under `columns`",
        ),
        Gap::RepeatedKey => ("it has a key twice", "give each value a key of its own"),
        Gap::Alternatives => (
            "its alternatives differ in their keys or types",
            "give each the same keys and types; beside a list write `'[]'`, and beside an object `NULL`",
        ),
        Gap::TooLarge => (
            "it is too large, or nests without end",
            "declare it as `any` under `columns`",
        ),
        Gap::Expression => (
            "its expression cannot be followed",
            "name its values in an object, cast it, or state its type under `columns`",
        ),
        Gap::NoTree => (
            "the server does not show how it has parsed the statement",
            "give the datasource a `schema`, or lock it on PostgreSQL 14 or later, as a role that may create temporary objects",
        ),
        Gap::Records => (
            "it holds records whose type has no name",
            "write `json_agg` in place of `array_agg`, or put `to_json(..)` around it",
        ),
        Gap::Parameter { parameter: name } => (
            &*format!("its type depends on that of `:{name}`"),
            &*format!(
                "cast it to a type that holds all its values: `CAST(:{name} AS DECIMAL(65, 30))` for a decimal, \
                 `DOUBLE` for a `number`, `SIGNED` for an `integer`, or `CHAR` for a `string`"
            ),
        ),
        Gap::Bytes => (
            "this database cannot write bytes in JSON",
            "write `hex(..)` around it; `{format: binary}` or `{format: uuid}` under `columns` reads that back",
        ),
        Gap::Float => (
            "a `FLOAT` loses digits in JSON",
            "write `CAST(.. AS DOUBLE)` around it",
        ),
        Gap::Bits => (
            "a `BIT` is no number in JSON",
            "write `CAST(.. AS UNSIGNED)` around it",
        ),
        Gap::JsonText => (
            "SQLite may write this JSON as a string",
            "write `json(..)` around it",
        ),
        Gap::BinaryJson => ("it is SQLite's binary JSON", "write `json(..)` around it"),
    };
    Diagnostic::error(format!("`{place}` cannot be typed, since {cause}"))
        .at(place.span())
        .help(remedy)
}
