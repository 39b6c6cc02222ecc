//! What the checker says of a file, as applications see it.

use std::fmt;

use toolwright_check::{Level, Report};

/// One mistake in a file: what is wrong, where, and what to do.
///
/// It displays as `cargo build` shows it, with the source line underlined.
#[derive(Clone)]
pub struct Diagnostic(pub(crate) toolwright_check::Diagnostic);

impl Diagnostic {
    pub(crate) fn all_of(report: &Report) -> Vec<Self> {
        report.diagnostics().iter().cloned().map(Self).collect()
    }

    /// Whether it is an error, and not only a warning.
    pub fn is_error(&self) -> bool {
        self.0.level() == Level::Error
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        self.0.message()
    }

    /// The file, as its path was given.
    pub fn file(&self) -> Option<&str> {
        self.0.file()
    }

    /// The line, from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.span().map(|span| span.line())
    }

    /// The column, from 1, in characters.
    pub fn column(&self) -> Option<usize> {
        self.0.span().map(|span| span.column())
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help_text()
    }
}

/// As `{level, message, file, line, column, help}`, each null if there is none.
impl serde::Serialize for Diagnostic {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object: serde_json::Value = self
            .0
            .to_json()
            .parse()
            .map_err(serde::ser::Error::custom)?;
        object.serialize(serializer)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
