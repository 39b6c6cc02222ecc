//! The values of databases that Rust has no type for.
//!
//! Each is a string in JSON, and converts to and from that text with `Display` and `FromStr`.
//! That is also the way to and from the types of other crates.
//!
//! ```
//! use toolwright::types::{Date, Decimal};
//!
//! let price: Decimal = "19.90".parse()?;
//! assert_eq!((price.as_str(), price.scale()), ("19.90", 2));
//! assert_eq!("2024-02-29".parse::<Date>()?.ymd(), Some((2024, 2, 29)));
//! # Ok::<(), toolwright::Error>(())
//! ```

mod bytes;
mod date;
mod date_time;
mod decimal;
mod interval;
mod text;
mod time;
mod uuid;

pub use bytes::Bytes;
pub use date::Date;
pub use date_time::{DateTime, Timestamp};
pub use decimal::Decimal;
pub use interval::Interval;
pub use time::{Time, TimeTz};
use toolwright_plan::Kind;
pub use uuid::Uuid;

/// The canonical form of `text` as a value of `kind` (`Digits`, or `Decimal` to `Interval`), if it is one.
pub(crate) fn canonical(kind: &Kind, text: &str) -> Option<String> {
    let text = text.trim();
    Some(match kind {
        Kind::Digits => toolwright_plan::judge::forms::integer(text)?.to_string(),
        Kind::Decimal => Decimal::read(text)?.into(),
        Kind::Uuid => Uuid::read(text)?.to_string(),
        Kind::Date => Date::read(text)?.to_string(),
        Kind::Time => Time::read(text)?.to_string(),
        Kind::TimeTz => TimeTz::read(text)?.to_string(),
        Kind::DateTime => DateTime::read(text)?.to_string(),
        Kind::Timestamp => Timestamp::read(text)?.to_string(),
        Kind::Interval => Interval::read(text)?.to_string(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests;
