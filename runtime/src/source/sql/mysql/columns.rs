//! Asks for a table's columns.

use toolwright_plan::{BindRole, Piece};

use crate::source::sql::scales::param;

pub(in crate::source::sql) fn query() -> Vec<Piece> {
    let text = |text: &str| Piece::Text(text.to_owned());
    vec![
        text(
            "SELECT CAST(COLUMN_NAME AS CHAR) AS name, CAST(COLUMN_TYPE AS CHAR) AS declared
             FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = COALESCE(",
        ),
        Piece::Param(param::SCHEMA, BindRole::Value),
        text(", DATABASE()) AND TABLE_NAME = "),
        Piece::Param(param::NAME, BindRole::Value),
        // An `INSERT` that lists no columns leaves the invisible ones out.
        text(" ORDER BY EXTRA LIKE '%INVISIBLE%', ORDINAL_POSITION"),
    ]
}
