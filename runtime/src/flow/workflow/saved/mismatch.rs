//! A place where a saved workflow does not fit the signature of a Rust function.

use std::fmt;

use toolwright_plan::workflow::deferred::Position;
use toolwright_plan::workflow::typing::Complaint;

use crate::flow::diagnostic::Finding;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mismatch {
    pub position: Position,
    pub file: String,
    /// The name of the node that runs the function, or that lacks an input.
    pub node: String,
    pub complaint: Complaint,
}

/// In the style of the checker's diagnostics, but without the line's text, which the plan does not have.
impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            position,
            file,
            node,
            complaint: Complaint { message, help },
        } = self;
        write!(
            f,
            "error: {message}\n --> {file}:{position}, about the node `{node}`"
        )?;
        match help {
            Some(help) => write!(f, "\n  = help: {help}"),
            None => Ok(()),
        }
    }
}

impl Finding for Mismatch {
    fn is_error(&self) -> bool {
        true
    }

    fn message(&self) -> &str {
        &self.complaint.message
    }

    fn file(&self) -> Option<&str> {
        Some(&self.file)
    }

    fn line(&self) -> Option<usize> {
        Some(self.position.line)
    }

    fn column(&self) -> Option<usize> {
        Some(self.position.column)
    }

    fn help(&self) -> Option<&str> {
        self.complaint.help.as_deref()
    }
}
