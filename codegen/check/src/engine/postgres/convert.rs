//! Casts around a statement, for the types that do not travel in their own binary form.
//!
//! The driver asks for every column in binary, and cannot even describe a multirange. So the server converts:
//! a parameter comes from text, and the result passes through an outer query.

use std::collections::BTreeSet;

use toolwright_plan::{BindRole, Cast, Driver, Piece, Verb};

use super::types::WireForm;
use crate::engine::lock::{COMMAND, LockedColumn, LockedParam, ServerType};
use crate::sql::lexer::tokens;

const RESULT: &str = "toolwright_result";

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string constant, which means the same whatever `standard_conforming_strings` is.
pub(super) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// The type as a cast names it. A bare `bit` or `character` would cut a value to one place.
fn target(ty: &ServerType) -> String {
    match (ty.item(), ty.name.as_str()) {
        (Some(item), _) => target(&item) + "[]",
        (None, "bit") => quoted("bit"),
        (None, "character") => "bpchar".to_owned(),
        (None, name) => name.to_owned(),
    }
}

/// The cast of a parameter's marker, if it needs one.
pub(super) fn param(param: &LockedParam) -> Option<Cast> {
    let target = target(&param.ty);
    let (sql, role) = match WireForm::of(&param.ty, false) {
        WireForm::Native(_) if !param.is_cast => return None,
        WireForm::Native(_) => (format!("::{target}"), BindRole::Value),
        WireForm::Vector => (format!("::real[]::{target}"), BindRole::Value),
        WireForm::Hstore | WireForm::Text => (format!("::text::{target}"), BindRole::Literal),
        WireForm::Composite => return Some(composite_param(&param.ty, &target)),
    };
    Some(Cast {
        prefix: String::new(),
        sql,
        role,
    })
}

/// The text of a composite has its fields by position, so it is cast only while they are in the order that was checked.
/// Otherwise a message is cast in its place, which the server refuses and repeats.
fn composite_param(ty: &ServerType, target: &str) -> Cast {
    let mut tests = BTreeSet::new();
    test_fields(ty, &mut tests);
    let tests = Vec::from_iter(tests).join(" AND ");
    let message = literal(&format!(
        "the fields of {} have changed since this tool was checked: run `{COMMAND}` and build again",
        ty.name.trim_end_matches("[]")
    ));
    Cast {
        prefix: format!("CASE WHEN {tests} THEN "),
        sql: format!("::text ELSE {message} END::{target}"),
        role: BindRole::Literal,
    }
}

/// Adds a condition for `ty` and for each composite inside it, which holds while that has the same fields in the same order.
///
/// The catalog would take a subquery, which `CALL` does not allow. So the names are read from the JSON of a value whose
/// fields are all NULL. Taken from a NULL of the type, those need not pass a domain's `NOT NULL`.
fn test_fields(ty: &ServerType, tests: &mut BTreeSet<String>) {
    if ty.fields.is_empty() {
        return;
    }
    let mut members = Vec::new();
    for field in &ty.fields {
        members.push(format!("{}:null", serde_json::json!(field.name)));
        test_fields(&field.ty, tests);
    }
    let name = ty.name.trim_end_matches("[]");
    let expected = literal(&format!("{{{}}}", members.join(",")));
    tests.insert(format!(
        "pg_catalog.row_to_json(ROW((NULL::{name}).*)::{name})::text = {expected}"
    ));
}

/// The outer query's list of columns, if one of them needs converting.
pub(super) fn select_list(columns: &[LockedColumn]) -> Option<String> {
    let is_native =
        |column: &LockedColumn| matches!(WireForm::of(&column.ty, false), WireForm::Native(_));
    if columns.iter().all(is_native) {
        return None;
    }
    let item = |column: &LockedColumn| {
        let name = quoted(&column.name);
        if is_native(column) {
            name
        } else {
            format!("{} AS {name}", readable(&name, &column.ty, 0))
        }
    };
    Some(columns.iter().map(item).collect::<Vec<_>>().join(", "))
}

/// `value` as built-in types alone, which is all that the runtime can tell apart inside a record.
fn readable(value: &str, ty: &ServerType, depth: usize) -> String {
    let item = ty.item();
    let brackets = if item.is_some() { "[]" } else { "" };
    let name = ty.name.trim_end_matches("[]");
    match WireForm::of(ty, depth > 0) {
        WireForm::Native(_) if ty.values.is_empty() && name != "citext" => {
            format!("{value}::{}", target(ty))
        }
        WireForm::Vector => format!("{value}::real[]"),
        WireForm::Hstore => format!("{value}::jsonb{brackets}"),
        // Its cast to text adds `/32` to an address.
        WireForm::Text if ty.name == "inet" => format!("abbrev({value})"),
        WireForm::Text if ty.name == "inet[]" => format!("{value}::text::text[]"),
        WireForm::Native(_) | WireForm::Text => format!("{value}::text{brackets}"),
        WireForm::Composite => {
            let converted = match item {
                Some(item) => {
                    let each = readable(&format!("toolwright_{depth}.item"), &item, depth + 1);
                    format!(
                        "ARRAY(SELECT {each} FROM (SELECT unnest({value}) AS item) AS toolwright_{depth})"
                    )
                }
                None => {
                    let fields = ty.fields.iter().map(|field| {
                        readable(
                            &format!("({value}).{}", quoted(&field.name)),
                            &field.ty,
                            depth + 1,
                        )
                    });
                    format!("ROW({})", fields.collect::<Vec<_>>().join(", "))
                }
            };
            // `IS NOT NULL` would also be false for a composite with one NULL field.
            format!("CASE WHEN {value} IS DISTINCT FROM NULL THEN {converted} END")
        }
    }
}

/// Puts the statement inside a query that selects `list` from its result.
pub(super) fn wrap(mut pieces: Vec<Piece>, verb: Verb, list: &str) -> Vec<Piece> {
    if verb == Verb::Query {
        pieces.insert(0, Piece::Text(format!("SELECT {list} FROM (")));
        pieces.push(Piece::Text(format!(") AS {RESULT}")));
        return pieces;
    }
    // A write can stand only in the outermost `WITH`, so it joins one that is there.
    match after_common_tables(&pieces) {
        Some((index, at)) if let Piece::Text(text) = &mut pieces[index] => {
            text.insert_str(at, &format!(", {RESULT} AS ("));
        }
        _ => pieces.insert(0, Piece::Text(format!("WITH {RESULT} AS ("))),
    }
    pieces.push(Piece::Text(format!(") SELECT {list} FROM {RESULT}")));
    pieces
}

/// The piece and the byte at which the main statement starts, if a `WITH` comes before it.
pub(super) fn after_common_tables(pieces: &[Piece]) -> Option<(usize, usize)> {
    let (mut depth, mut is_first) = (0, true);
    for (index, piece) in pieces.iter().enumerate() {
        let Piece::Text(text) = piece else { continue };
        for token in tokens(text, Some(Driver::Postgres)).ok()? {
            if std::mem::take(&mut is_first) && !token.is("WITH") {
                return None;
            }
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            if depth == 0 && token.is_any("SELECT VALUES TABLE INSERT UPDATE DELETE MERGE") {
                return Some((index, token.start));
            }
        }
    }
    None
}
