//! Asks for a table's columns.

use toolwright_plan::{BindRole, Piece};

use crate::source::sql::scales::param;

pub(in crate::source::sql) fn query() -> Vec<Piece> {
    let before = Piece::Text("SELECT name, type AS declared FROM pragma_table_info(".to_owned());
    vec![
        before,
        Piece::Param(param::NAME, BindRole::Value),
        Piece::Text(") ORDER BY cid".to_owned()),
    ]
}
