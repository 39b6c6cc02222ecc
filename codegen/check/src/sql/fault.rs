//! A mistake in SQL, placed by its bytes in the text that was checked.

use std::ops::Range;

use crate::Diagnostic;
use crate::input::tree::Text;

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

impl SqlFault {
    /// It as an error at its place in `text`, the SQL that it was found in.
    pub(crate) fn error_in(self, text: &Text) -> Diagnostic {
        let span = match self.range {
            Some(range) => text.span_of(range),
            None => text.span().clone(),
        };
        Diagnostic::error(self.message)
            .at(&span)
            .maybe_help(self.help)
    }

    /// The fault of an `INSERT` that gives these `columns` no value, with its `outcome`.
    pub(crate) fn left_out(columns: &[String], outcome: &str, range: Option<Range<usize>>) -> Self {
        let (cause, help) = if columns.len() == 1 {
            (
                "is NOT NULL, has no default and is left out",
                "add it to the columns, with a value, or give it a default",
            )
        } else {
            (
                "are NOT NULL, have no default and are left out",
                "add them to the columns, with values, or give them defaults",
            )
        };
        Self {
            message: format!("`{}` {cause}, so {outcome}", columns.join("`, `")),
            range,
            help: Some(help.to_owned()),
        }
    }
}
