//! `:name IS NULL` in a condition, which a call answers itself so that the database can use an index for the rest.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// A test for NULL of one parameter.
///
/// A call writes it as a constant. But some planners find no index in `FALSE OR a = ?`, and none makes a join of
/// `FALSE OR EXISTS (..)`. So that is written as `TRUE AND a = ?`, which has the same value whatever stands around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NullTest {
    /// The parameter.
    pub param: usize,
    /// Whether it is `NOT :name.given`, which a null that is sent does not pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks_given: bool,
    /// Whether it is `IS NOT NULL`, or `:name.given` with no `NOT`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub negated: bool,
    /// Whether it is a whole operand of an `OR`, which is then a [`Piece::Or`](crate::Piece::Or).
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_or: bool,
    /// Whether it has a cast, from which PostgreSQL may take the parameter's type. It then stays in the text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gives_type: bool,
}
