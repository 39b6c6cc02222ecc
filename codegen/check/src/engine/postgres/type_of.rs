//! The type of an expression in a parse tree, by its number in the catalog.

use super::tree::ParseNode;

const BOOLEAN: i64 = 16;
pub(super) const BYTEA: i64 = 17;
const INTEGER: i64 = 23;
pub(super) const TEXT: i64 = 25;
/// That of a literal which nothing has given a type.
pub(super) const UNKNOWN: i64 = 705;
pub(super) const JSON: i64 = 114;
pub(super) const JSONB: i64 = 3802;
pub(super) const JSON_TYPES: [i64; 2] = [JSON, JSONB];
/// An anonymous record, and an array of them.
pub(super) const RECORD_TYPES: [i64; 2] = [2249, 2287];

pub(super) const SCALAR_SUBLINK: i64 = 4;
pub(super) const ARRAY_SUBLINK: i64 = 6;

/// Each sort of node has its own name for the field.
const TYPE_FIELDS: [&str; 14] = [
    "vartype",
    "consttype",
    "paramtype",
    "aggtype",
    "wintype",
    "funcresulttype",
    "opresulttype",
    "resulttype",
    "casetype",
    "coalescetype",
    "minmaxtype",
    "array_typeid",
    "row_typeid",
    "refrestype",
];

/// `None` for a sort of node that does not show its type.
pub(super) fn type_of(expr: &ParseNode) -> Option<i64> {
    let ty = match expr.kind() {
        "BOOLEXPR" | "NULLTEST" | "BOOLEANTEST" | "SCALARARRAYOPEXPR" | "ROWCOMPARE"
        | "ROWCOMPAREEXPR" | "JSONISPREDICATE" => BOOLEAN,
        "GROUPINGFUNC" => INTEGER,
        "SQLVALUEFUNCTION" => expr.number("type"),
        "COLLATE" | "COLLATEEXPR" => type_of(expr.get("arg"))?,
        "JSONCONSTRUCTOREXPR" | "JSONEXPR" => expr.get("returning").number("typid"),
        // Before version 14, a subscript names the types of both the array and its items.
        "ARRAYREF" | "SUBSCRIPTINGREF" if !expr.has("refrestype") => {
            if expr.has("reflowerindexpr") {
                type_of(expr.get("refexpr"))?
            } else {
                expr.number("refelemtype")
            }
        }
        "SUBLINK" => match expr.number("subLinkType") {
            SCALAR_SUBLINK => type_of(expr.get("subselect").numbered("targetList", 1).get("expr"))?,
            ARRAY_SUBLINK => return None,
            _ => BOOLEAN,
        },
        _ => expr.number(TYPE_FIELDS.into_iter().find(|field| expr.has(field))?),
    };
    Some(if ty == UNKNOWN { TEXT } else { ty })
}
