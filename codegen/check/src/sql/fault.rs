//! A mistake in SQL, placed by its bytes in the text that was checked.

use std::ops::Range;

/// The first mistake in a statement or a script.
#[derive(Clone, Debug, PartialEq)]
pub struct SqlFault {
    /// What is wrong, such as "no column `stauts` in table `orders`".
    pub message: String,
    /// The bytes at fault.
    pub range: Option<Range<usize>>,
    /// What to do, such as "did you mean `status`?".
    pub help: Option<String>,
}
