//! Asks for a table's columns.

use toolwright_plan::{BindRole, Piece};

use crate::source::sql::scales::param;

/// A domain is followed down to the type that it restricts. The locale gives `money` its places.
const AROUND_TABLE: [&str; 2] = [
    "WITH RECURSIVE base (number, name, ty, modifier) AS (
         SELECT attnum, attname, atttypid, atttypmod FROM pg_catalog.pg_attribute
         WHERE attnum > 0 AND NOT attisdropped AND attrelid = pg_catalog.to_regclass(",
    ")
         UNION ALL SELECT number, name, typbasetype, typtypmod
         FROM base JOIN pg_catalog.pg_type t ON t.oid = ty WHERE typtype = 'd')
     SELECT name::text AS name,
            CASE WHEN ty IN ('money'::regtype, 'money[]'::regtype) THEN 'money(19,' || pg_catalog.length(pg_catalog.split_part(0::money::numeric::text, '.', 2)) || ')'
                 ELSE pg_catalog.format_type(ty, modifier) END AS declared
     FROM base JOIN pg_catalog.pg_type t ON t.oid = ty WHERE typtype <> 'd' ORDER BY number",
];

pub(in crate::source::sql) fn query() -> Vec<Piece> {
    let [before, after] = AROUND_TABLE.map(|text| Piece::Text(text.to_owned()));
    vec![before, Piece::Param(param::WRITTEN, BindRole::Value), after]
}
