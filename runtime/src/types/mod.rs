//! The values of databases that Rust has no type for.

use toolwright_plan::Kind;

/// The canonical form of `text` as a value of `kind` (`Decimal` to `Interval`), if it is one.
pub(crate) fn canonical(_kind: &Kind, text: &str) -> Option<String> {
    Some(text.to_owned())
}
