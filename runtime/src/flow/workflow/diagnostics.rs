//! The mistakes in a workflow, as text and as data.

use std::fmt;

use serde::Serialize;

use crate::{Diagnostic, Error};

/// Every mistake in a workflow. It prints in rustc's style, derefs to a slice, and serializes as a list.
///
/// Those of a workflow that was built in Rust have no positions, and name their node instead.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Diagnostics(pub(super) Vec<Diagnostic>);

impl Diagnostics {
    #[cfg(feature = "workflow")]
    pub(super) fn of(mut report: toolwright_check::Report) -> Self {
        report.finish(false);
        Self(Diagnostic::all_of(&report))
    }

    /// The first few, and how many more there are. Thousands would fill a model's context and teach it no more.
    pub(crate) fn first_few(&self) -> (Self, usize) {
        const SHOWN: usize = 10;
        let mut errors_first: Vec<_> = self.iter().collect();
        errors_first.sort_by_key(|diagnostic| !diagnostic.is_error());
        (
            Self(errors_first.into_iter().take(SHOWN).cloned().collect()),
            self.len().saturating_sub(SHOWN),
        )
    }

    /// The first few as text, and how many more there are.
    pub(crate) fn for_model(&self) -> String {
        match self.first_few() {
            (all, 0) => all.to_string(),
            (first, more) => format!("{first}\n\nand {more} more"),
        }
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .iter()
                .map(Diagnostic::to_string)
                .collect::<Vec<_>>()
                .join("\n\n"),
        )
    }
}

/// Reads like `Display`, since this is what `fn main() -> Result` and `unwrap` print.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostics {}

impl From<Diagnostics> for Error {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::invalid_arguments(diagnostics.for_model())
    }
}
