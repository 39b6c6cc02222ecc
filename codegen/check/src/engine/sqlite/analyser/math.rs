//! Adds SQLite's math functions to a connection.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value, ValueRef};
use toolwright_plan::sqlite_math::{Number, functions};

pub(super) fn register(connection: &mut Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    functions()
        .into_iter()
        .try_for_each(|(name, arity, function)| {
            connection.create_scalar_function(name, arity, flags, move |context| {
                let argument = |index| match context.get_raw(index) {
                    ValueRef::Integer(integer) => Some(Number::Integer(integer)),
                    ValueRef::Real(real) => Some(Number::Real(real)),
                    ValueRef::Text(text) => Number::parse(text),
                    ValueRef::Null | ValueRef::Blob(_) => None,
                };
                Ok(match function(&argument) {
                    Some(Number::Integer(integer)) => Value::Integer(integer),
                    Some(Number::Real(real)) => Value::Real(real),
                    None => Value::Null,
                })
            })
        })
}
