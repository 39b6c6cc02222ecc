//! The function that stands around both sides of a comparison with a date parameter, and the collation that
//! sorts in the same order.
//!
//! SQLite's own date functions keep only milliseconds, and give NULL for what they cannot read.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use toolwright_plan::SQLITE_INSTANT;

use crate::types::{DateTime, Timestamp};

pub(super) fn register(connection: &Connection) -> rusqlite::Result<()> {
    // Text that is no date comes last, so that a sort never fails.
    connection.create_collation(SQLITE_INSTANT, |a, b| {
        let [a, b] = [a, b].map(|text| read(text).map(sort_key).ok_or(text));
        a.cmp(&b)
    })?;
    let flags = FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    connection.create_scalar_function(SQLITE_INSTANT, 1, flags, |context| {
        let met = match context.get_raw(0) {
            ValueRef::Null => return Ok(None),
            ValueRef::Text(text) => match str::from_utf8(text).ok().and_then(read) {
                Some(instant) => return Ok(Some(sort_key(instant))),
                None => {
                    "text that is no ISO 8601 date. Mend that value, or pass over it as in `nullif(placed, '')`; \
                     to compare as text, declare the parameter as `string`"
                }
            },
            ValueRef::Integer(_) | ValueRef::Real(_) | ValueRef::Blob(_) => {
                "a value that is no text. Where a column holds seconds since 1970, compare with `unixepoch(:name)`, \
                 or declare the parameter as `integer`"
            }
        };
        Err(rusqlite::Error::UserFunctionError(format!("a date parameter is compared with {met}").into()))
    })
}

/// A time with no offset is in UTC, as it is to SQLite, and a day starts at midnight.
fn read(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    DateTime::read(text)
        .map(DateTime::and_utc)
        .or_else(|| Timestamp::read(text))
}

/// Bytes that are in the order of the instants.
fn sort_key(instant: Timestamp) -> [u8; 16] {
    let nanoseconds = match instant.unix_nanoseconds() {
        Some(nanoseconds) => nanoseconds,
        None if instant == Timestamp::INFINITY => i128::MAX,
        None if instant == Timestamp::NEG_INFINITY => i128::MIN,
        // MySQL's `0000-00-00`.
        None => i128::MIN + 1,
    };
    // With the sign bit flipped, the negative numbers come first.
    (nanoseconds ^ i128::MIN).to_be_bytes()
}
