//! Asks for a table's columns.

use toolwright_plan::{Piece, Role};

use crate::source::sql::scales::param;

/// A domain is followed down to the type that it restricts.
const AROUND_TABLE: [&str; 2] = [
    "WITH RECURSIVE base (number, name, ty, modifier) AS (
         SELECT attnum, attname, atttypid, atttypmod FROM pg_catalog.pg_attribute
         WHERE attnum > 0 AND NOT attisdropped AND attrelid = pg_catalog.to_regclass(",
    ")
         UNION ALL SELECT number, name, typbasetype, typtypmod
         FROM base JOIN pg_catalog.pg_type t ON t.oid = ty WHERE typtype = 'd')
     SELECT name::text AS name, pg_catalog.format_type(ty, modifier) AS declared
     FROM base JOIN pg_catalog.pg_type t ON t.oid = ty WHERE typtype <> 'd' ORDER BY number",
];

pub(in crate::source::sql) fn query() -> Vec<Piece> {
    let [before, after] = AROUND_TABLE.map(|text| Piece::Text(text.to_owned()));
    vec![before, Piece::Param(param::WRITTEN, Role::Value), after]
}
