//! The shapes of a statement's columns, with the types and columns that the parse tree gives by number looked up.

use super::session::PostgresSession;
use super::{describe, fetch_tree, nulls};
use crate::engine::lock::LockedValue;
use crate::engine::server::{PreparedStatement, Refusal};
use crate::engine::shape::{Form, Gap, Shape};

/// The shape of the column at `index` of `sql`, a valid statement.
pub(super) fn of_column(
    session: &mut PostgresSession,
    sql: &str,
    prepared: &PreparedStatement,
    index: usize,
) -> Result<Shape<LockedValue>, Refusal> {
    // Outside JSON, a record whose type has no name reaches a call as text.
    if prepared.columns[index].ty.name.trim_end_matches("[]") == "record" {
        return Ok(Form::from(Gap::Records).certain(false));
    }
    let Some(tree) = fetch_tree::of(session, sql)? else {
        return Ok(Form::from(Gap::NoTree).certain(false));
    };
    session.look_up(&tree)?;
    nulls::shape(&tree, index, &session.catalog).try_map(&mut |value| {
        let ty = describe::server_type(session, value.ty as u32)?;
        let (table, column) = value.origin.unwrap_or_default();
        let origin = describe::origin(session, (table as u32, column as i16))?;
        Ok(Form::Value(LockedValue::new(ty, origin.as_ref())))
    })
}
