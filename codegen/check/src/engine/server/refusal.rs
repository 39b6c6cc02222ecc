//! Why a server gave no answer about a statement.

use super::{LinkError, Server};
use crate::Diagnostic;
use crate::sql::script::ScriptStatement;

/// Either the statement is at fault, or the connection is.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// The statement is wrong.
    Invalid {
        /// The server's words.
        message: String,
        /// The byte at fault.
        offset: Option<usize>,
        /// The server's advice.
        hint: Option<String>,
    },
    /// The connection failed.
    Lost(String),
}

impl Refusal {
    /// The error for a `statement` of a migration, at its place in the script.
    pub fn in_script(self, statement: &ScriptStatement, server: &dyn Server) -> Diagnostic {
        match self {
            Self::Invalid {
                message,
                offset,
                hint,
            } => statement.fault(signed(message, server), offset, hint),
            Self::Lost(why) => {
                statement.fault(format!("the server failed here: {why}"), None, None)
            }
        }
    }
}

/// The refusal for a failure that is not the statement's, such as that of a query of the catalog.
pub(crate) fn lost(error: LinkError) -> Refusal {
    Refusal::Lost(error.into_message())
}

/// Adds the server's version to its message, since another major might accept the statement.
pub(crate) fn signed(message: String, server: &dyn Server) -> String {
    match server.version() {
        Some(version) => format!("{message} ({version})"),
        None => message,
    }
}
