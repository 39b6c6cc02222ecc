//! A mistake in a file, as applications see it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// One mistake in a file: what is wrong, where, and what to do.
///
/// It displays as `cargo build` shows it, with the source line underlined where the program has the file's text.
#[derive(Clone)]
pub struct Diagnostic(pub(super) Arc<dyn Finding>);

/// What a [`Diagnostic`] shows. It is a trait so that a program which checks no file links none of the checker.
pub(super) trait Finding: Any + fmt::Display + Send + Sync {
    fn is_error(&self) -> bool;
    fn message(&self) -> &str;
    fn file(&self) -> Option<&str>;
    fn line(&self) -> Option<usize>;
    fn column(&self) -> Option<usize>;
    fn help(&self) -> Option<&str>;
}

impl Diagnostic {
    /// Whether it is an error, and not only a warning.
    pub fn is_error(&self) -> bool {
        self.0.is_error()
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
        self.0.line()
    }

    /// The column, from 1, in characters.
    pub fn column(&self) -> Option<usize> {
        self.0.column()
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help()
    }
}

/// As `{level, message, file, line, column, help}`, each null if there is none.
impl serde::Serialize for Diagnostic {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = serde_json::json!({
            "level": if self.is_error() { "error" } else { "warning" },
            "message": self.message(),
            "file": self.file(),
            "line": self.line(),
            "column": self.column(),
            "help": self.help(),
        });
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

#[cfg(any(feature = "load", feature = "workflow"))]
mod checker {
    use std::sync::Arc;

    use toolwright_check::{Level, Report};

    use super::{Diagnostic, Finding};

    impl Diagnostic {
        pub(crate) fn all_of(report: &Report) -> Vec<Self> {
            let all = report.diagnostics().iter();
            all.map(|found| Self(Arc::new(found.clone()))).collect()
        }

        /// The diagnostic as the checker made it, if the checker did.
        #[cfg(feature = "workflow")]
        pub(crate) fn of_checker(&self) -> Option<&toolwright_check::Diagnostic> {
            let finding: &dyn std::any::Any = &*self.0;
            finding.downcast_ref()
        }
    }

    impl Finding for toolwright_check::Diagnostic {
        fn is_error(&self) -> bool {
            self.level() == Level::Error
        }

        fn message(&self) -> &str {
            self.message()
        }

        fn file(&self) -> Option<&str> {
            self.file()
        }

        fn line(&self) -> Option<usize> {
            self.span().map(|span| span.line())
        }

        fn column(&self) -> Option<usize> {
            self.span().map(|span| span.column())
        }

        fn help(&self) -> Option<&str> {
            self.help_text()
        }
    }
}
